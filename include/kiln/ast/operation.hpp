// What a node of the tree does. One constant gives an operation its name, its effects and its
// spelling on both devices, so any header can add one.
#pragma once

#include <cstdint>
#include <string_view>

#include <kiln/ast/snippet.hpp>
#include <kiln/core/geometry.hpp>

namespace kiln::detail {

/// A set of the flags in `effect`.
using Effects = unsigned;

namespace effect {
inline constexpr Effects reads = 1;         ///< Its value depends on memory.
inline constexpr Effects writes = 2;        ///< It changes memory, or has some other side effect.
inline constexpr Effects communicates = 4;  ///< Other threads' writes may show after it.
inline constexpr Effects waits = 8;         ///< It waits for other threads of its block.
inline constexpr Effects raises = 16;       ///< It may report an error and end its thread.
inline constexpr Effects cooperates = 32;   ///< It waits for the whole grid.
inline constexpr Effects binds = 64;        ///< A GPU faults or hangs if a thread ends before it.
inline constexpr Effects acquires = 128;    ///< Writes from outside the kernel may show after it.
inline constexpr Effects escapes = 256;     ///< It reaches outside its block by means of its own.
inline constexpr Effects converges = 512;   ///< All lanes of a warp run it as one instruction.
inline constexpr Effects stays = writes | communicates | waits;  ///< Never moved or removed.
}  // namespace effect

/// How tightly a spelling binds, as in C++.
enum class Precedence : std::uint8_t {
  any,
  conditional,
  logical_or,
  logical_and,
  bit_or,
  bit_xor,
  bit_and,
  equality,
  relational,
  shift,
  additive,
  multiplicative,
  prefix,
  postfix
};

/// What happens to operands of built-in arithmetic types when a node is recorded.
enum class Conversion : std::uint8_t {
  none,
  usual,     ///< Both go to their common type.
  promote,   ///< Each is promoted on its own.
  to_result  ///< All go to the node's type.
};

/// The operations that passes know. Every other one is `other`.
enum class Code : std::uint8_t {
  other,
  constant,
  variable,
  call,
  cast,
  element,
  index,
  member,
  guarded,  ///< The place that is its first operand, which a failed thread may not write.
  address,
  add,
  subtract,
  multiply,
  divide,
  remainder,
  negate,
  shift_left,
  shift_right,
  bit_and,
  less,
  less_equal,
  greater,
  greater_equal,
  equal,
  not_equal,
  logical_and,
  logical_or,
  logical_not,
  select,
  min,
  max,
  rounded_divide,
  thread_position,
  global_position,
  group_position,  ///< A thread's place in its warp, its warpgroup's in the block, and the like.
  dynamic_shared_bytes,
  allocate,
  inert,   ///< It must run, but it changes nothing that the kernel can see.
  access,  ///< An atomic operation, or a hinted load or store. The payload is an `Access`.
  fence,
  barrier,
  warp_barrier,
  warpgroup_barrier,
  grid_barrier,
  require,
  check
};

struct Operation {
  std::string_view name;
  /// CUDA C++, in which `$0` to `$9` and `${10}` are operands, `$*` is all of them, `$T` is the
  /// node's type, `$f` is "f" if the first operand is a `float`, and `$$` is a dollar sign.
  std::string_view spelling{};
  Conversion conversion = Conversion::none;
  Effects effects = 0;
  const Snippet* needs = nullptr;
  Precedence precedence = Precedence::postfix;
  Code code = Code::other;
  Arch arch{};                           ///< The oldest that has it. With a suffix, the only one.
  const Operation* last_wait = nullptr;  ///< Runs before any thread of the kernel ends.
};

namespace ops {

/// A call that a pass adds.
constexpr Operation hook(std::string_view name, std::string_view spelling, const Snippet& needs,
                         Effects effects = effect::writes) {
  return {
      .name = name, .spelling = spelling, .effects = effects, .needs = &needs, .code = Code::inert};
}

}  // namespace ops
}  // namespace kiln::detail
