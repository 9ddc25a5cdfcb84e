// The functions of <cmath> and of libdevice. Each takes kernel values and host values alike.
#pragma once

#include <kiln/lang/math/extremes.hpp>
#include <kiln/lang/math/fast.hpp>

// clang-format off
/// The functions that other kinds of value can apply element by element.
#define KILN_ELEMENTWISE_MATH(X) \
  KILN_STANDARD_MATH(X) KILN_C_LIBRARY_MATH(X) KILN_SPECIAL_MATH(X) KILN_FLOAT_TESTS(X) \
  X(fma, 3) X(fmin, 2) X(fmax, 2) X(nextafter, 2) X(isnormal, 1) X(isunordered, 2) \
  X(abs, 1) X(min, 2) X(max, 2) X(minimum, 2) X(maximum, 2) X(clamp, 3) X(saturate, 1) \
  X(ldexp, 2) X(scalbn, 2) X(ilogb, 1) X(jn, 2) X(yn, 2) X(powi, 2) X(degrees, 1) X(radians, 1) \
  X(lround, 1) X(llround, 1) X(lrint, 1) X(llrint, 1) X(floor_div, 2) X(floor_mod, 2) X(ceil_div, 2) \
  X(popc, 1) X(clz, 1) X(ffs, 1) X(brev, 1) X(mulhi, 2)
/// Element-wise too, but only with this many operands, since programs may overload other counts.
#define KILN_FIXED_ARITY_MATH(X) \
  X(isless, 2) X(islessequal, 2) X(isgreater, 2) X(isgreaterequal, 2) X(islessgreater, 2) \
  X(hadd, 2) X(rhadd, 2) X(mul24, 2) X(sad, 3) X(byte_perm, 3)
/// The functions that give two results, as a `std::pair`.
#define KILN_PAIR_MATH(X) X(frexp, 1) X(modf, 1) X(remquo, 2) X(sincos, 1) X(sincospi, 1)
// clang-format on

namespace kiln {

KILN_ELEMENTWISE_MATH(KILN_REFUSE_OTHER_TYPES)
KILN_FIXED_ARITY_MATH(KILN_REFUSE_OTHER_TYPES)
KILN_PAIR_MATH(KILN_REFUSE_OTHER_TYPES)

}  // namespace kiln
