// The operations that tell a thread where it is.
#pragma once

#include <cstdint>

#include <kiln/ast/build.hpp>

namespace kiln::detail {
namespace ops {

/// The payload of a `thread_position`: the least and the greatest value that it can have.
constexpr std::uint64_t position_bounds(std::uint64_t least, std::uint64_t greatest) {
  return least << 32 | greatest;
}

#define KILN_EACH_AXIS(X, ...) {X(x, __VA_ARGS__), X(y, __VA_ARGS__), X(z, __VA_ARGS__)}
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

}  // namespace ops

/// In the order of `builtin_positions`.
enum class Builtin { thread_idx, block_idx, block_dim, grid_dim };

inline NodeId make_position(Program& program, Builtin builtin, int axis, SourceLocation where) {
  const bool is_size = builtin == Builtin::block_dim || builtin == Builtin::grid_dim;
  const bool is_in_block = builtin == Builtin::thread_idx || builtin == Builtin::block_dim;
  const std::uint64_t limit = is_in_block ? 1024 : axis == 0 ? INT32_MAX : 65535;
  const std::uint64_t bounds =
      is_size ? ops::position_bounds(1, limit) : ops::position_bounds(0, limit - 1);
  return add_node(
      program,
      {&ops::builtin_positions[static_cast<int>(builtin)][axis], &types::i32, {}, bounds, where});
}

}  // namespace kiln::detail
