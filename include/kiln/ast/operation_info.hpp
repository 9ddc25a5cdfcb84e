// What passes know of each operation: its types, its effects, and which threads agree on its value.
#pragma once

#include <optional>
#include <string_view>

#include <kiln/ast/operation.hpp>
#include <kiln/core/geometry.hpp>

namespace kiln::detail {

/// A set of the flags in `effect`.
using Effects = unsigned;

namespace effect {
inline constexpr Effects none = 0;
inline constexpr Effects reads = 1;         ///< Its value depends on memory.
inline constexpr Effects writes = 2;        ///< It changes memory, or has some other side effect.
inline constexpr Effects communicates = 4;  ///< Other threads' writes may show after it.
inline constexpr Effects waits = 8;         ///< It waits for other threads of its block.
inline constexpr Effects raises = 16;       ///< It may report an error and end its thread.
inline constexpr Effects cooperates = 32;   ///< It waits for the whole grid.
inline constexpr Effects convergent = 64;   ///< A GPU faults or hangs if a thread ends before it.
inline constexpr Effects acquires = 128;    ///< Writes from outside the kernel may show after it.
inline constexpr Effects escapes = 256;     ///< It reaches outside its block by means of its own.
inline constexpr Effects warp_wide = 512;   ///< All lanes of a warp run it as one instruction.

/// With any of these, it is never moved or removed.
inline constexpr Effects side_effects = writes | communicates | waits;

// The sets that several operations have.
inline constexpr Effects atomic = reads | writes | communicates;
inline constexpr Effects failing = writes | raises;
inline constexpr Effects waiting = communicates | waits;
inline constexpr Effects meeting = waiting | convergent;
inline constexpr Effects lockstep = meeting | warp_wide;
inline constexpr Effects unknown = reads | side_effects | acquires | escapes;
}  // namespace effect

/// How scalar operands are converted when a node is made, and what type it then has.
enum class Typing : std::uint8_t {
  free,        ///< Whoever makes the node chooses the types.
  arithmetic,  ///< Both operands go to their common type, which is the result's.
  comparison,  ///< Both go to their common type, and the result is a `bool`.
  promoting,   ///< Each is promoted on its own, and the first gives the result its type.
  converting,  ///< All go to the result's type.
  real,        ///< All have the result's type already.
  test,        ///< The result is a `bool`.
  statement    ///< There is no result.
};

/// The groups of operations that passes treat alike.
enum class Category : std::uint8_t {
  plain,
  library,      ///< A function of the math library.
  division,     ///< Its last operand must not be 0.
  position,     ///< Tells a thread about its place in the launch.
  requirement,  ///< Raises unless its first operand holds.
  inert,        ///< It must run, but it changes nothing that the kernel can see.
  opaque,       ///< If it writes, it may write through any pointer that it is given.
  vote,
  collective,
  tile,
  fence,
  block_barrier,
  warp_barrier,
  warpgroup_barrier,
  grid_barrier,
  // Accesses to the address that is their first operand. The race checker has the same order.
  read,
  write,
  atomic_load,
  atomic_store,
  atomic_swap,
  atomic_update,
  atomic_bound  ///< An update that changes nothing when it is repeated, as `atomic_max`.
};

/// The largest group in which all threads have the same value.
enum class Uniformity : std::uint8_t {
  grid,
  block,
  warp,
  thread,
  operands  ///< For an operation: whichever its operands allow.
};

struct OpInfo {
  static constexpr int any = -1;

  std::string_view name;
  Typing typing;
  int operands;  ///< How many, or `any`.
  Category category;
  Uniformity uniformity;
  Effects effects;
  Arch arch{};                 ///< The oldest architecture with it, or with a suffix the only one.
  std::string_view feature{};  ///< What a user knows it as, if that is not its name.
  std::optional<Op> last_wait{};  ///< Must run before any thread of the kernel ends.
};

namespace op_table {
using namespace effect;
inline constexpr int any = OpInfo::any;

inline constexpr OpInfo rows[] = {
#define KILN_OP(op, rule, count, group, agreement, flags, ...) \
  {.name = {#op, sizeof #op - 1},                              \
   .typing = Typing::rule,                                     \
   .operands = count,                                          \
   .category = Category::group,                                \
   .uniformity = Uniformity::agreement,                        \
   .effects = flags,                                           \
   __VA_ARGS__},
#include <kiln/ast/operation_list.hpp>
};
}  // namespace op_table

inline constexpr std::size_t op_count = std::size(op_table::rows);

constexpr const OpInfo& info(Op op) { return op_table::rows[static_cast<std::size_t>(op)]; }

constexpr bool has_common_type(Op op) {
  return info(op).typing == Typing::arithmetic || info(op).typing == Typing::comparison;
}

/// For messages.
constexpr std::string_view feature_of(Op op) {
  return info(op).feature.empty() ? info(op).name : info(op).feature;
}

}  // namespace kiln::detail
