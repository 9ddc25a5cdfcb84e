// What the passes of ast/cpu/ ask of a node, a variable or a region.
#pragma once

#include <kiln/ast/analysis/uniformity.hpp>
#include <kiln/ast/maker.hpp>

namespace kiln::detail {

/// Whether lowering may check the operation's divisor. `checks` is the mode of that name.
inline bool is_checked_division(const Program& program, const Node& node, bool checks) {
  if (!checks || !node.is(Category::division) || node.type->is_float()) return false;
  return integer_value(program[node.operands.back()]).value_or(0) == 0;
}

/// Whether lowering may give the operation any check.
inline bool may_be_checked(const Program& program, const Node& node, bool checks) {
  return node.is(Op::element) || is_checked_division(program, node, checks);
}

/// Whether evaluating the expression could raise an error, in some mode, or change anything.
inline bool may_act(const Program& program, NodeId value) {
  bool acts = false;
  for_each_operand(program, value, [&](NodeId id) {
    acts |= program[id].has(effect::side_effects) || may_be_checked(program, program[id], true);
  });
  return acts;
}

/// Whether the node names an array that is not each thread's own.
inline bool names_shared_array(const Program& program, const Node& node) {
  if (!node.is(Op::variable)) return false;
  const Variable& variable = program.variables[node.variable()];
  return variable.is_array() && variable.role != Role::local_array;
}

/// Whether the variable is a local array whose copies for a whole block would not stay in a cache.
inline bool is_large_array(const Variable& variable) {
  constexpr std::size_t most_bytes = 1024;
  return variable.role == Role::local_array &&
         variable.count * variable.type->element->size > most_bytes;
}

/// Whether the statement itself waits for other threads.
inline bool is_wait(const Program& program, const Statement& statement) {
  return statement.value != no_node && program[statement.value].has(effect::waits);
}

inline bool holds_wait(const Program& program, const Region& region) {
  return any_statement(region, [&](const Statement& each) { return is_wait(program, each); });
}

/// Whether the wait is for the whole block, and not only for a warp.
inline bool is_block_wide(const Node& wait) {
  return wait.is(Category::block_barrier) || wait.is(Op::block_reduce) || wait.is(Op::block_scan) ||
         wait.is(Op::block_exclusive_scan);
}

/// Threads of a loop cannot race with each other, so they agree on what they read at one address.
inline Uniformities race_free_uniformities(const Program& program) {
  return {program, Uniformities::Memory::race_free};
}

}  // namespace kiln::detail
