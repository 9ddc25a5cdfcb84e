// The math that few programs need: arithmetic that names its rounding, and norms of whole arrays.
#pragma once

#include <kiln/array/operands.hpp>
#include <kiln/kiln.hpp>
#include <kiln/lang/math/norm.hpp>
#include <kiln/lang/math/rounded.hpp>

namespace kiln {

#define KILN_LIFT_ROUNDED(name, mode, count) KILN_DEFINE_ELEMENTWISE_OF(name##_##mode, count)
#define KILN_LIFT_MODE(mode)                                                                 \
  KILN_ROUNDED_MATH(KILN_LIFT_ROUNDED, mode)                                                 \
  namespace detail::elementwise {                                                            \
  template <class To>                                                                        \
  KILN_DEFINE_FUNCTOR(cast_##mode##_to, return kiln::cast_##mode<To>)                        \
  }                                                                                          \
  template <class To, detail::Elementwise X>                                                 \
  auto cast_##mode(X&& x) {                                                                  \
    return detail::combine(detail::elementwise::cast_##mode##_to<To>{}, std::forward<X>(x)); \
  }
KILN_LIFT_MODE(rn)
KILN_LIFT_MODE(rz)
KILN_LIFT_MODE(ru)
KILN_LIFT_MODE(rd)
KILN_DEFINE_ELEMENTWISE_OF(rsqrt_rn, 1)
#undef KILN_LIFT_MODE
#undef KILN_LIFT_ROUNDED

}  // namespace kiln
