// A random program as plain data: its code, its arguments and how it is launched.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "codegen/random/numbers.hpp"

namespace random_programs {

using Index = std::int64_t;

/// `listing.hpp` shows what each means. A node's parts are evaluated in their order.
// clang-format off
enum class Kind {
  // Values. Each can be assigned to, but only the first four are places that outlive it.
  variable, element, cell, transposed_cell,
  constant, position, size, unary, binary, both, either, convert, bits, clamp, select, select_lambdas,
  increment, atomic_xor, kept_during, call,
  // Spans of rank 1.
  span_variable, vector, row, slice, every_other, local, shared, dynamic_shared,
  // Statements.
  block, declare, declare_named, refer, declare_span, declare_named_span,
  assign, update, swap, assign_span, swap_spans, assertion,
  branch, count, loop, break_loop, continue_loop, leave, barrier
};

enum Position {
  thread_x, thread_y, block_x, block_y, threads_x, threads_y, blocks_x,
  global_x, global_y, global_size_x,  // These are 64 bits wide.
  position_count
};
// clang-format on

/// The names that every program starts with. A kernel declares the first itself.
enum Slot { own_row, own_column, int_argument, wide_argument, first_free_slot };

struct Node;
using Nodes = std::vector<Node>;

struct Node {
  Kind kind = Kind::block;
  Type type = Type::i32;  ///< Of a value, or of a span's elements.
  Nodes parts{};
  int number = 0;  ///< The slot that it names or declares, its `Position`, or its length.
  Op op = Op::add;
  Exact value = 0;
  bool may_raise = false;  ///< If its check fails, that is an error to expect, and no accident.

  bool is_value() const { return kind <= Kind::call; }
  bool is_span() const { return !is_value() && kind < Kind::block; }
};

inline Node constant(Number number) {
  return {.kind = Kind::constant, .type = number.type, .value = number.value};
}

inline Node constant(Index value, Type type = Type::i32) {
  return constant(convert({Type::i64, static_cast<Exact>(value)}, type));
}

inline Node converted(Node value, Type type) {
  return value.type == type ? std::move(value) : Node{Kind::convert, type, {std::move(value)}};
}

inline Node variable(int slot, Type type = Type::i64) { return {Kind::variable, type, {}, slot}; }

inline Node unary(Op op, Node operand) {
  const Type type = operand.type;
  if (op == Op::bit_not && (is_float(type) || type == Type::boolean)) op = Op::negate;
  const Type result = op == Op::logical_not ? Type::boolean : promoted(type);
  return {.kind = Kind::unary, .type = result, .parts = {std::move(operand)}, .op = op};
}

inline Node binary(Op op, Nodes operands) {
  const Type type =
      is_comparison(op) ? Type::boolean : operand_type(op, operands[0].type, operands[1].type);
  return {.kind = Kind::binary, .type = type, .parts = std::move(operands), .op = op};
}

inline Node statement(Kind kind, Nodes parts = {}, int slot = 0) {
  return {.kind = kind, .parts = std::move(parts), .number = slot};
}

/// Every operator for every pair of types would take the host compiler minutes. So operands of two
/// types meet as they are under this operator, and the others get the casts that C++ implies.
constexpr Op mixed_operator(Type a, Type b) {
  const Op end = is_float(a) || is_float(b) ? Op::remainder : Op::less;
  return static_cast<Op>((static_cast<int>(a) + 3 * static_cast<int>(b)) % static_cast<int>(end));
}

/// One buffer, which the kernel sees through a matrix and through a vector. They may overlap.
struct Argument {
  Type type;
  bool is_read_only = false;
  Index matrix_start = 0, row_stride = 0, column_stride = 1, vector_start = 0;
  std::vector<Number> elements{};
};

enum class Form { kernel, loop_1d, loop_2d };
enum class Mode { unchecked, checked, debug, sanitized };

struct Program {
  Form form = Form::kernel;
  Mode mode = Mode::unchecked;
  std::array<Index, 2> grid{1, 1}, block{1, 1};  ///< Of a kernel.
  Index shared_bytes = 0;
  /// Of each matrix. A thread or an iteration owns a row, or in `loop_2d` a cell.
  Index rows = 1, columns = 1;
  Number int_value{}, wide_value{};
  std::vector<Argument> arguments{};  ///< At most one of each type.
  int slots = first_free_slot;
  Node body{};

  Index block_threads() const { return block[0] * block[1]; }
  Index vector_size() const { return form == Form::loop_2d ? columns : rows * columns; }
  bool has_checks() const { return mode == Mode::checked || mode == Mode::debug; }
};

enum class Raised { nothing, bounds_error, division_error, assertion_error };

/// What a run leaves behind. After an error, the buffers are not compared.
struct Outcome {
  Raised raised = Raised::nothing;
  std::vector<std::vector<Number>> buffers{};
};

}  // namespace random_programs
