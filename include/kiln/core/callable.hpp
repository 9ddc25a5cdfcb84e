// Whether a lambda takes some arguments, found without compiling its body. `std::is_invocable`
// would compile it, so that any mistake in it came with a dozen lines about the standard library.
#pragma once

#include <concepts>
#include <type_traits>

namespace kiln::detail {

struct NoMatch {};

/// The fallback is a better match than the lambda for the object, and a worse one for the
/// arguments. So a call is ambiguous if the lambda takes them.
template <class F>
struct WithFallback : F {
  using F::operator();
  NoMatch operator()(...);
};

template <class F, class... Args>
constexpr bool cannot_take() {
  if constexpr (std::is_class_v<F> && !std::is_final_v<F> && sizeof...(Args) > 0) {
    return requires(WithFallback<F>& both, Args&&... args) {
      { both(static_cast<Args&&>(args)...) } -> std::same_as<NoMatch>;
    };
  } else {
    return !std::is_invocable_v<F&, Args...>;
  }
}

}  // namespace kiln::detail
