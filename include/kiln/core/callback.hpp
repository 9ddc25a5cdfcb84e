// A borrowed callable.
#pragma once

#include <type_traits>

namespace kiln::detail {

template <class Signature>
class Callback;

/// Lets an ordinary function take a lambda. It owns nothing, so use it only as a parameter.
template <class Result, class... Args>
class Callback<Result(Args...)> {
 public:
  template <class F>
    requires(!std::is_same_v<F, Callback>)
  Callback(const F& callable) : callable_(&callable), call_(call<F>) {}

  Result operator()(Args... args) const { return call_(callable_, static_cast<Args&&>(args)...); }

 private:
  /// A lambda would cost the compiler three functions for each `F`.
  template <class F>
  static Result call(const void* callable, Args... args) {
    return (*static_cast<const F*>(callable))(static_cast<Args&&>(args)...);
  }

  const void* callable_;
  Result (*call_)(const void*, Args...);
};

}  // namespace kiln::detail
