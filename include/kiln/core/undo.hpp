// Takes back one step of a job whose later steps can throw.
#pragma once

#include <exception>
#include <utility>

#include <kiln/core/error.hpp>

namespace kiln::detail {

/// Calls `action` if an exception leaves its scope.
template <class Action>
class Undo {
 public:
  explicit Undo(Action action) : action_(std::move(action)) {}
  Undo(const Undo&) = delete;
  Undo& operator=(const Undo&) = delete;
  ~Undo() {
    try {
      if (std::uncaught_exceptions() > earlier_) action_();
    } catch (const Error&) {
      return;  // The first error says more.
    }
  }

 private:
  Action action_;
  int earlier_ = std::uncaught_exceptions();
};

}  // namespace kiln::detail
