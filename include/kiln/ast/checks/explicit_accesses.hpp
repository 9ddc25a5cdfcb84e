// Tracing cannot know whether `x[i]` will be read, written or passed by reference, so it records
// only places. This step says what happens to each.
#pragma once

#include <utility>

#include <kiln/ast/walk.hpp>

namespace kiln::detail {

/// Needs the references among the parameters marked. Leaves a `load` around each place in memory
/// that is read, and makes a `store` of each assignment to one. Running it again changes nothing.
inline void make_accesses_explicit(Program& program) {
  Table is_read(program.nodes.size());
  bool reads_any = false;
  const auto note_read = [&](NodeId id) {
    if (id == no_node || !is_in_memory(program, id)) return;
    is_read[id] = 1;
    reads_any = true;
  };
  for (const Node& node : program.nodes)
    for_each_read_operand(program, node, [&](std::size_t k) { note_read(node.operands[k]); });
  for_each_region(program, [&](Region& region) {
    for (Statement& statement : region) {
      for (const NodeId operand : {statement.value, statement.stop, statement.step})
        note_read(operand);
      if (statement.kind == Statement::Kind::assign && is_in_memory(program, statement.target))
        statement.kind = Statement::Kind::store;
    }
  });
  if (!reads_any) return;

  // The load of a place is the node after it.
  const auto read = [&](NodeId& id) { id += id != no_node && is_in_memory(program, id) ? 1 : 0; };
  Rewriter(program).run([&](NodeId id, Node& node) {
    for_each_read_operand(program, node, [&](std::size_t k) { read(node.operands[k]); });
    const NodeId place = add_node(program, std::move(node));
    if (is_read[id] != 0)
      add_node(program, {Op::load, &program.type(place), {place}, {}, program[place].where});
    return place;
  });
  for_each_region(program, [&](Region& region) {
    for (Statement& statement : region) {
      for (NodeId* operand : {&statement.value, &statement.stop, &statement.step}) read(*operand);
    }
  });
}

}  // namespace kiln::detail
