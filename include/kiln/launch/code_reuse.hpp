// Lets code that makes the same kernels again and again pay only for tracing them.
#pragma once

#include <memory>
#include <utility>

#include <kiln/core/config.hpp>

namespace kiln::detail {

/// The code of the kernels traced under a `CodeReuse`, keyed by their trees and host numbers.
class CodeStore;
KILN_API std::shared_ptr<CodeStore> make_code_store();

/// While it lives, a kernel that this thread traces takes the code of an equal one from `store`.
class CodeReuse : Immovable {
 public:
  explicit CodeReuse(CodeStore& store) : outer_(std::exchange(current(), &store)) {}
  ~CodeReuse() { current() = outer_; }

  /// Null if there is none.
  KILN_API static CodeStore*& current();

 private:
  CodeStore* const outer_;
};

}  // namespace kiln::detail
