// Branches: `if_`, `&&`, `||` and `return_`. Each runs only the side that C++ would.
#pragma once

#include <memory>
#include <type_traits>
#include <utility>

#include <kiln/ast/builder/control.hpp>
#include <kiln/core/callback.hpp>
#include <kiln/lang/values/var.hpp>

namespace kiln {
namespace detail {

/// A truth value, on the host or in the kernel, with the user's line.
class Condition {
 public:
  template <NumberValue X>
  Condition(X&& value, KILN_WHERE) : handle_(node_as<bool>(std::forward<X>(value), where)) {}

  template <TileValue X>
  Condition(const X& tile) : Condition(static_cast<bool>(tile)) {}  // Tile's cast has the error.

  const Handle& handle() const { return handle_; }

  /// Expires with this temporary, at the end of the user's full expression.
  std::weak_ptr<void> lifetime() const { return lifetime_ = std::make_shared<char>(); }

 private:
  Handle handle_;
  mutable std::shared_ptr<void> lifetime_;
};

/// A lambda with no parameters. Spans have an `operator()` too, and are excluded.
template <class F>
concept NullaryLambda = !requires { Plain<F>::rank; } && std::is_invocable_v<F&>;

template <class F>
concept ValueLambda = NullaryLambda<F> && AnyValue<std::invoke_result_t<F&>>;

/// Refuses a body of the wrong form, with one error.
template <class F>
auto checked_body(F& body) {
  if constexpr (!std::is_invocable_v<F&>) {
    static_assert(always_false<F>,
                  "kiln: the body must be a lambda with no parameters: [&] { ... }");
  } else {
    static_assert(std::is_void_v<std::invoke_result_t<F&>>,
                  "kiln: the body must return nothing. To choose a value, use select(c, a, b)");
  }
  return [&body] {
    if constexpr (std::is_invocable_v<F&>) body();
  };
}

/// What `if_` returns, so that `else_` and `else_if_` can follow. All its copies stand for one
/// chain, so a host loop may keep the result of `else_if_` or drop it.
class Branch {
 public:
  KILN_API Branch(const Condition& condition, Callback<void()> body, bool captures_nothing);

  // A copy belongs to no C++ statement. There is no move, which would leave an empty `Branch`.
  Branch(const Branch& other) : last_(other.last_) {}
  Branch& operator=(Branch other) {
    last_ = std::move(other.last_);
    user_statement_.reset();
    return *this;
  }

  template <class F>
  Branch else_if_(const Condition& condition, F&& body) const {
    return extend(condition, checked_body(body), std::is_empty_v<Plain<F>>);
  }

  template <class F>
  void else_(F&& body, KILN_WHERE) const {
    finish(checked_body(body), std::is_empty_v<Plain<F>>, where);
  }

 private:
  friend class Cases;
  struct LastArm;

  Branch(std::shared_ptr<LastArm> last, const Condition& condition)
      : last_(std::move(last)), user_statement_(condition.lifetime()) {}

  KILN_API Branch extend(const Condition& condition, Callback<void()> body,
                         bool captures_nothing) const;
  KILN_API void finish(Callback<void()> body, bool captures_nothing, SourceLocation where) const;

  std::shared_ptr<LastArm> last_;
  std::weak_ptr<void> user_statement_;  ///< The C++ statement that made this object.
};

/// The left operand of `&&` or `||`.
class Guard : public ShortCircuit {
 public:
  template <NumberValue X>
  Guard(X&& value, KILN_WHERE) : ShortCircuit(node_as<bool>(std::forward<X>(value), where)) {
    check_overload<rules::logical_and, element_t<X>, element_t<X>>();
    check_overload<rules::logical_or, element_t<X>, element_t<X>>();
  }
};

template <NumberValue Right>
Var<bool> operator&&(const Guard& left, Right&& right) {
  return Var<bool>(FromNode{left.join(Op::logical_and, node_as<bool>(std::forward<Right>(right)))});
}

template <NumberValue Right>
Var<bool> operator||(const Guard& left, Right&& right) {
  return Var<bool>(FromNode{left.join(Op::logical_or, node_as<bool>(std::forward<Right>(right)))});
}

}  // namespace detail

/// Runs `body` in the threads for which `condition` holds.
template <class F>
detail::Branch if_(const detail::Condition& condition, F&& body) {
  return {condition, detail::checked_body(body), std::is_empty_v<detail::Plain<F>>};
}

/// Ends this thread.
inline void return_(KILN_WHERE) { detail::record_jump(detail::Jump::return_, where); }

/// Ends the threads for which `condition` holds.
inline void return_if(const detail::Condition& condition) {
  if_(condition, [] { return_(); });
}

}  // namespace kiln
