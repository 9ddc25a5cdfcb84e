// What a node of the tree does, and the names by which nodes and variables are known.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <vector>

// clang-format off
/// Each row is a name and a number of operands. These are in <cmath>,
#define KILN_STANDARD_MATH(X) \
  X(sin, 1) X(cos, 1) X(tan, 1) X(asin, 1) X(acos, 1) X(atan, 1) X(atan2, 2) \
  X(sinh, 1) X(cosh, 1) X(tanh, 1) X(asinh, 1) X(acosh, 1) X(atanh, 1) \
  X(exp, 1) X(exp2, 1) X(expm1, 1) X(log, 1) X(log2, 1) X(log10, 1) X(log1p, 1) X(logb, 1) \
  X(pow, 2) X(sqrt, 1) X(cbrt, 1) X(hypot, 2) X(erf, 1) X(erfc, 1) X(tgamma, 1) X(lgamma, 1) \
  X(floor, 1) X(ceil, 1) X(trunc, 1) X(round, 1) X(rint, 1) X(nearbyint, 1) \
  X(fabs, 1) X(copysign, 2) X(fmod, 2) X(remainder, 2) X(fdim, 2)
/// these are extensions of the C library,
#define KILN_C_LIBRARY_MATH(X) X(exp10, 1) X(j0, 1) X(j1, 1) X(y0, 1) X(y1, 1)
/// and these only libdevice has.
#define KILN_SPECIAL_MATH(X) \
  X(rsqrt, 1) X(rcbrt, 1) X(rhypot, 2) X(norm3d, 3) X(rnorm3d, 3) X(norm4d, 4) X(rnorm4d, 4) \
  X(sinpi, 1) X(cospi, 1) X(erfinv, 1) X(erfcinv, 1) X(erfcx, 1) X(normcdf, 1) X(normcdfinv, 1) \
  X(cyl_bessel_i0, 1) X(cyl_bessel_i1, 1)
/// These give a truth value.
#define KILN_FLOAT_TESTS(X) X(isnan, 1) X(isinf, 1) X(isfinite, 1) X(signbit, 1)
/// CUDA has an approximation of each of these.
#define KILN_FAST_MATH(X) X(sin, 1) X(cos, 1) X(tan, 1) X(exp, 1) X(exp10, 1) X(log, 1) X(log2, 1) X(log10, 1) X(pow, 2)

/// Each row is a name and its group in the prelude. These take and give a complex number,
#define KILN_COMPLEX_MATH(X) \
  X(conj, parts) X(proj, parts) X(sqrt, powers) X(exp, powers) X(log, powers) X(log10, powers) \
  X(sin, waves) X(cos, waves) X(tan, waves) X(sinh, waves) X(cosh, waves) X(tanh, waves) \
  X(asin, inverses) X(acos, inverses) X(atan, inverses) X(asinh, inverses) X(acosh, inverses) X(atanh, inverses)
/// these a real one,
#define KILN_COMPLEX_MEASURES(X) X(abs, parts) X(arg, parts) X(norm, parts)
/// and these a truth value, which joins those of the two parts.
#define KILN_COMPLEX_TESTS(X) X(isnan, ||) X(isinf, ||) X(isfinite, &&)
// clang-format on

namespace kiln {

/// The threads for which an atomic operation is atomic, and which it orders memory for.
enum class MemoryScope : std::uint8_t { block, device, system };

/// The last argument of an atomic operation. The defaults are CUDA's.
struct AtomicOptions {
  std::memory_order order = std::memory_order_relaxed;
  MemoryScope scope = MemoryScope::device;
};

namespace detail {

enum class Op : std::uint16_t {
#define KILN_OP(name, ...) name,
#include <kiln/ast/operation_list.hpp>
};

using NodeId = std::uint32_t;
using VariableId = std::uint32_t;
using NodeIds = std::vector<NodeId>;
inline constexpr NodeId no_node = ~NodeId{0};

/// The extent of an axis whose indices are never checked.
inline constexpr long long unknown_extent = -1;

/// The mask of a whole warp.
inline constexpr unsigned all_lanes = ~0U;

/// The rank of a parameter that is one value.
inline constexpr int not_a_view = -1;
/// The unroll factor that unrolls a whole loop.
inline constexpr int full_unroll = -1;

/// The text of an operation that is known only while tracing.
struct InlineCode {
  std::string spelling;  ///< As in codegen/spellings.hpp.
  /// A definition for the prelude, if it has a `name`. The same name means the same text.
  std::string name{}, cuda{}, cpu{};
};

/// What a variable is for.
enum class Role : std::uint8_t {
  parameter,
  local,      ///< A value that has a name in the user's code.
  temporary,  ///< A value that has no name, so passes may fold it away.
  counter,
  operand,       ///< An input or the result of an operation's region.
  shared_array,  ///< An array's type is a pointer to its elements.
  local_array,
  dynamic_array,   ///< Lies in the shared memory that a launch asks for.
  constant_array,  ///< Its declaration has its contents as a value.
  global_array     ///< A constant array that does not fit in constant memory.
};

}  // namespace detail
}  // namespace kiln
