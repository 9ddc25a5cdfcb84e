// The GPU's approximations of `float` functions. The host and the CPU device use the full ones.
#pragma once

#include <type_traits>
#include <utility>

#include <kiln/lang/math/real.hpp>

// clang-format off
/// The functions that PTX has an instruction for, beside those of `KILN_FAST_MATH`.
#define KILN_FAST_INSTRUCTIONS(X) X(exp2, 1) X(tanh, 1) X(sqrt, 1) X(rsqrt, 1) X(rcp, 1)
// clang-format on

namespace kiln {
namespace detail {

/// The result is a `float`, or a 16-bit float if the operands are. A kernel's `double` is refused.
template <class... Xs>
struct FastReal {
  static_assert(!((KernelValue<Xs> && std::is_same_v<element_t<Xs>, double>) || ...),
                "kiln: the fast:: functions take float, Half, BFloat16 and integers. For a double, "
                "use the full function, or cast<float>(x)");
  using type = std::conditional_t<HalfFloat<Real<Xs...>>, Real<Xs...>, float>;
};

template <class... Xs>
using Fast = typename FastReal<Xs...>::type;

template <Op Opcode, class... Xs>
auto call_fast(SourceLocation where, Xs&&... operands) {
  return call_as<Opcode, Fast<Xs...>>(where, std::forward<Xs>(operands)...);
}

}  // namespace detail

#define KILN_FUNCTION(name, count) KILN_ON_HOST(fast_##name, kiln::name)
KILN_FAST_MATH(KILN_FUNCTION)
KILN_ON_HOST(fast_divide, std::divides<>{})
KILN_ON_HOST(fast_sincos, OnHost<Op::sincos>::call)
#undef KILN_FUNCTION

namespace fast {

#define KILN_FUNCTION(name, count)                                    \
  KILN_DEFINE_MATH_##count(name, Scalars, call_fast<Op::fast_##name>) \
      KILN_REFUSE_OTHER_TYPES(name, count)
KILN_FAST_MATH(KILN_FUNCTION)
KILN_FAST_INSTRUCTIONS(KILN_FUNCTION)
KILN_FUNCTION(divide, 2)
#undef KILN_FUNCTION

KILN_DEFINE_MATH_1(sincos, Scalars, call_pair<Op::fast_sincos, Fast<X>>)
KILN_REFUSE_OTHER_TYPES(sincos, 1)

}  // namespace fast
}  // namespace kiln
