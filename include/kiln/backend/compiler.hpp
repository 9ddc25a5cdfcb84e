// Text in, machine code out.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include <kiln/core/resources.hpp>

namespace kiln::detail {

struct Binary {
  std::string image;  ///< A cubin, or a shared object.
  std::string ptx;
  Resources resources;
};

/// A compiler and its flags. With a source, they settle the binary, so they are the cache's key.
struct Compiler {
  std::string identity;
  std::vector<std::string> command;
  Binary (*run)(const Compiler& self, const std::string& source) = nullptr;
  std::shared_ptr<const void> context{};  ///< For `run`. It adds nothing to the key.
};

}  // namespace kiln::detail
