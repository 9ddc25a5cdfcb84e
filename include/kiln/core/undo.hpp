// Actions at the end of a scope.
#pragma once

#include <exception>
#include <utility>

#include <kiln/core/error.hpp>

namespace kiln::detail {

/// Calls `action` if an exception leaves its scope.
template <class Action>
class Undo : Immovable {
 public:
  explicit Undo(Action action) : action_(std::move(action)) {}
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

/// Calls `action`, which must not throw, however its scope ends.
template <class Action>
class Finally : Immovable {
 public:
  explicit Finally(Action action) : action_(std::move(action)) {}
  ~Finally() { action_(); }

 private:
  Action action_;
};

}  // namespace kiln::detail
