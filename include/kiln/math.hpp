// The math that few programs need: arithmetic that names its rounding, and norms of whole arrays.
#pragma once

#include <kiln/array/operands.hpp>
#include <kiln/kiln.hpp>
#include <kiln/lang/math/norm.hpp>
#include <kiln/lang/math/rounded.hpp>

namespace kiln {

#define KILN_LIFT_MODE(mode)                                                      \
  KILN_DEFINE_ELEMENTWISE_OF(add_##mode, 2)                                       \
  KILN_DEFINE_ELEMENTWISE_OF(sub_##mode, 2)                                       \
  KILN_DEFINE_ELEMENTWISE_OF(mul_##mode, 2)                                       \
  KILN_DEFINE_ELEMENTWISE_OF(div_##mode, 2)                                       \
  KILN_DEFINE_ELEMENTWISE_OF(fma_##mode, 3)                                       \
  KILN_DEFINE_ELEMENTWISE_OF(rcp_##mode, 1)                                       \
  KILN_DEFINE_ELEMENTWISE_OF(sqrt_##mode, 1)                                      \
  namespace detail::elementwise {                                                 \
  template <class To>                                                             \
  KILN_DEFINE_FUNCTOR(cast_##mode##_to, return kiln::cast_##mode<To>)             \
  }                                                                               \
  template <class To, detail::Elementwise X>                                      \
  auto cast_##mode(X&& x) {                                                       \
    return detail::apply_elementwise(detail::elementwise::cast_##mode##_to<To>{}, \
                                     std::forward<X>(x));                         \
  }
KILN_LIFT_MODE(rn)
KILN_LIFT_MODE(rz)
KILN_LIFT_MODE(ru)
KILN_LIFT_MODE(rd)
KILN_DEFINE_ELEMENTWISE_OF(rsqrt_rn, 1)
#undef KILN_LIFT_MODE

}  // namespace kiln
