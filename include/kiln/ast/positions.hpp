// The operations that tell a thread where it is.
#pragma once

#include <cstdint>

#include <kiln/ast/operators.hpp>

namespace kiln::detail::ops {

/// The payload of a `thread_position`: the least and the greatest value that it can have.
constexpr std::uint64_t position_bounds(std::uint64_t least, std::uint64_t greatest) {
  return least << 32 | greatest;
}

#define KILN_EACH_AXIS(X, ...) \
  { X(x, __VA_ARGS__), X(y, __VA_ARGS__), X(z, __VA_ARGS__) }
#define KILN_BUILTIN(axis, name) \
  prefix(#name "." #axis, "(int)" #name "." #axis, Code::thread_position)
#define KILN_ID(axis, open, close, precedence, code)                                               \
  infix("global_id." #axis,                                                                        \
        open "blockIdx." #axis " * blockDim." #axis " + threadIdx." #axis close, precedence, code, \
        Conversion::none)
#define KILN_SIZE(axis, open, close, precedence, code)                                            \
  infix("global_size." #axis, open "gridDim." #axis " * blockDim." #axis close, precedence, code, \
        Conversion::none)

inline constexpr Operation builtin_positions[4][3] = {
    KILN_EACH_AXIS(KILN_BUILTIN, threadIdx), KILN_EACH_AXIS(KILN_BUILTIN, blockIdx),
    KILN_EACH_AXIS(KILN_BUILTIN, blockDim), KILN_EACH_AXIS(KILN_BUILTIN, gridDim)};

/// The id, then the size. The payload of each is its index here, as 3 * row + axis.
inline constexpr Operation global_positions[2][3] = {
    KILN_EACH_AXIS(KILN_ID, "(long long)", "", Precedence::additive, Code::global_position),
    KILN_EACH_AXIS(KILN_SIZE, "(long long)", "", Precedence::multiplicative,
                   Code::global_position)};

/// The same for a launch of at most `most_narrow_threads` along each axis.
inline constexpr Operation narrow_global_positions[2][3] = {
    KILN_EACH_AXIS(KILN_ID, "int(", ")", Precedence::postfix, Code::thread_position),
    KILN_EACH_AXIS(KILN_SIZE, "int(", ")", Precedence::postfix, Code::thread_position)};

/// It leaves room, so that an id plus the grid's size, or plus a halo, still fits an `int`.
inline constexpr std::int64_t most_narrow_threads = (std::int64_t{1} << 30) - 1;

#undef KILN_SIZE
#undef KILN_ID
#undef KILN_BUILTIN
#undef KILN_EACH_AXIS

}  // namespace kiln::detail::ops
