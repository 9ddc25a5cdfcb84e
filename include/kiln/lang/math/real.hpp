// Functions from floats to a float or a truth value. The standard library's overloads are brought
// in beside kiln's, so a call means the same with or without `using namespace std`.
#pragma once

#include <cmath>
#include <cstdlib>
#include <limits>
#include <utility>

#include <kiln/core/numbers/special_functions.hpp>
#include <kiln/lang/math/function.hpp>

namespace kiln {
namespace detail {
namespace portable {

// The C library's extensions have no overloads. These are templates, to give way to nvcc's.
#define KILN_OVERLOAD(name, count) \
  template <std::same_as<float> T> \
  float name(T x) {                \
    return ::name##f(x);           \
  }                                \
  using ::name;
KILN_C_LIBRARY_MATH(KILN_OVERLOAD)
#undef KILN_OVERLOAD
}  // namespace portable

/// For a function whose `float` form would not round to the right 16-bit float: `HalfOp` does that.
template <Op Opcode, Op HalfOp, class Host, class HalfHost, class... Xs>
constexpr auto call_exact(Host host, HalfHost half_host, SourceLocation where, Xs&&... operands) {
  using T = Real<Xs...>;
  if constexpr (!HalfFloat<T>) {
    return call_real<Opcode>(host, where, std::forward<Xs>(operands)...);
  } else if constexpr ((KernelValue<Xs> || ...)) {
    return make_expression<HalfOp, T>(where, std::forward<Xs>(operands)...);
  } else {
    return static_cast<T>(half_host(operands...));
  }
}

}  // namespace detail

#define KILN_STANDARD(name, count) \
  using std::name;                 \
  KILN_DEFINE_MATH_##count(name, ScalarsBeyondStd, std::name, detail::call_real<detail::Op::name>)
#define KILN_EXTENSION(name, count)                               \
  KILN_DEFINE_MATH_##count(name, Scalars, detail::portable::name, \
                           detail::call_real<detail::Op::name>)
#define KILN_TEST_OF(name, count, operation)                  \
  using std::name;                                            \
  KILN_DEFINE_MATH_##count(name, ScalarsBeyondStd, std::name, \
                           detail::call_real_to<detail::operation, bool>)
#define KILN_TEST(name, count) KILN_TEST_OF(name, count, Op::name)
KILN_STANDARD_MATH(KILN_STANDARD)
KILN_C_LIBRARY_MATH(KILN_EXTENSION)
KILN_SPECIAL_MATH(KILN_EXTENSION)
KILN_FLOAT_TESTS(KILN_TEST)
KILN_TEST_OF(isless, 2, Op::less)
KILN_TEST_OF(islessequal, 2, Op::less_equal)
KILN_TEST_OF(isgreater, 2, Op::greater)
KILN_TEST_OF(isgreaterequal, 2, Op::greater_equal)
KILN_TEST_OF(islessgreater, 2, Op::islessgreater)
KILN_TEST_OF(isunordered, 2, Op::isunordered)
#undef KILN_TEST
#undef KILN_TEST_OF
#undef KILN_EXTENSION
#undef KILN_STANDARD

using std::fma, std::fmax, std::fmin, std::isnormal, std::nextafter;

KILN_DEFINE_MATH_2(fmin, ScalarsBeyondStd, kiln::min, detail::call_real<detail::Op::min>)
KILN_DEFINE_MATH_2(fmax, ScalarsBeyondStd, kiln::max, detail::call_real<detail::Op::max>)
KILN_DEFINE_MATH_3(hypot, ScalarsBeyondStd, detail::portable::norm3d,
                   detail::call_real<detail::Op::norm3d>)

template <class X, class Y, class Z>
  requires detail::ScalarsBeyondStd<X, Y, Z>
constexpr auto fma(X&& x, Y&& y, Z&& z, KILN_WHERE) {
  return detail::call_exact<detail::Op::fma, detail::Op::half_fma>(
      KILN_ON_HOST(std::fma), KILN_ON_HOST(detail::portable::sticky_fma), where, std::forward<X>(x),
      std::forward<Y>(y), std::forward<Z>(z));
}

template <class X, class Y>
  requires detail::ScalarsBeyondStd<X, Y>
constexpr auto nextafter(X&& x, Y&& toward, KILN_WHERE) {
  return detail::call_exact<detail::Op::nextafter, detail::Op::next_half>(
      KILN_ON_HOST(std::nextafter), KILN_ON_HOST(detail::portable::kiln_next_half), where,
      std::forward<X>(x), std::forward<Y>(toward));
}

template <detail::ScalarsBeyondStd X>
constexpr auto isnormal(X&& x, KILN_WHERE) {
  return detail::call_real_to<detail::Op::isnormal, bool>(
      KILN_ON_HOST(detail::portable::kiln_isnormal), where, std::forward<X>(x),
      std::numeric_limits<detail::Real<X>>::min());
}

}  // namespace kiln
