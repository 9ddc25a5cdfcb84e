// Cheaper forms of atomics. On a CPU an atomic takes tens of cycles, and far more if cores share
// its address.
#pragma once

#include <utility>

#include <kiln/ast/cpu/queries.hpp>

namespace kiln::detail {

/// Needs threads to be loops, so that only one thread of the host uses a block's shared memory.
/// Leaves that memory as local arrays, and the common atomics on it as plain loads and stores.
inline void make_shared_memory_local(Program& program) {
  constexpr std::pair<Op, Op> plain_forms[] = {
      {Op::atomic_add, Op::add},   {Op::atomic_sub, Op::subtract}, {Op::atomic_and, Op::bit_and},
      {Op::atomic_or, Op::bit_or}, {Op::atomic_xor, Op::bit_xor},  {Op::atomic_min, Op::min},
      {Op::atomic_max, Op::max}};
  Pointers pointers(program);
  Maker make(program);
  replace_statements(program, [&](Statement& statement, Region& out) {
    const Node node = statement.value != no_node ? program[statement.value] : Node();
    const auto* const form = std::ranges::find(plain_forms, node.op, &std::pair<Op, Op>::first);
    if (form != std::end(plain_forms) && pointers.is_own(node.operands[0]) &&
        (node.type->is_integer() || (node.type->is_float() && node.is(Op::atomic_add)))) {
      make.where = statement.where;
      const Node& pointer = program[node.operands[0]];
      const NodeId place = pointer.is(Op::address)
                               ? pointer.operands[0]
                               : make.element(node.operands[0], make.integer(0));
      const NodeId value = make.declare(out, node.operands[1]);
      statement.value = make.declare(out, make.operation(Op::load, *node.type, {place}));
      make.assign(out, place, make.apply(form->second, statement.value, value));
      if (statement.kind == Statement::Kind::evaluate) return;
    }
    out.push_back(std::move(statement));
  });
  for (Variable& variable : program.variables) {
    if (variable.role == Role::shared_array) variable.role = Role::local_array;
  }
}

/// Needs views that are disjoint, and threads that are not yet loops.
/// Leaves a `deferred_add` for each `atomic_add` to a total of the whole grid, if nothing in the
/// kernel could tell that it comes late.
inline void defer_adds(Program& program) {
  if (!has_effects(program, effect::communicates) || has_effects(program, effect::acquires)) return;
  Pointers pointers(program);
  if (pointers.reads_unknown_memory()) return;
  const Uniformities levels = race_free_uniformities(program);
  const auto is_candidate = [&](const Statement& statement) {
    if (statement.kind != Statement::Kind::evaluate) return false;
    const Node& node = program[statement.value];
    return node.is(Op::atomic_add) && node.type->is_arithmetic() &&
           node.get<AtomicOptions>().scope != MemoryScope::system &&
           levels[node.operands[0]] == Uniformity::grid &&
           program[node.operands[0]].is(Op::address) && pointers.is_global(node.operands[0]);
  };
  // For each array, its elements that stand anywhere but as the target of such an add.
  std::vector<int> others(program.variables.size() + 1);
  for_each_statement(program, [&](const Statement& statement) {
    for_each_operand(program, statement, [&](NodeId id) {
      const Node& node = program[id];
      if (node.is_access() || (node.is(Op::element) && !is_part(program, node)))
        ++others[pointers.alias_set(node.operands[0])];
    });
    if (is_candidate(statement))  // The add and its element have just been counted.
      others[pointers.alias_set(program[statement.value].operands[0])] -= 2;
  });
  Maker make(program);
  replace_statements(program, [&](Statement& statement, Region& out) {
    if (!is_candidate(statement) ||
        others[pointers.alias_set(program[statement.value].operands[0])] != 0)
      return out.push_back(std::move(statement));
    make.where = statement.where;
    make.perform(out, Op::deferred_add, program[statement.value].operands);
  });
}

}  // namespace kiln::detail
