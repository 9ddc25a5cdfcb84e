// Tracing cannot know whether `x[i]` will be read, written or passed by reference, so it records
// only places. This step says what happens to each.
#pragma once

#include <utility>

#include <kiln/ast/walk.hpp>

namespace kiln::detail {

/// Needs the references among the parameters marked. Leaves a `load` around each place in memory
/// that is read, and makes a `store` of each assignment to one. Running it again changes nothing.
inline void make_accesses_explicit(Program& program) {
  std::vector<Node>& nodes = program.nodes;
  Table is_read(nodes.size());
  const auto note_read = [&](NodeId id) {
    if (id != no_node && is_in_memory(program, id)) is_read[id] = 1;
  };
  for (const Node& node : nodes)
    for_each_read_operand(program, node, [&](std::size_t k) { note_read(node.operands[k]); });
  for_each_statement(program, [&](const Statement& statement) {
    for (const NodeId id : {statement.value, statement.stop, statement.step}) note_read(id);
  });

  // Nodes move up, from the last down, to make room for each load straight after its place.
  NodeIds first(nodes.size() + 1);
  for (NodeId id = 0; id < nodes.size(); ++id) first[id + 1] = first[id] + 1 + is_read[id];
  for_each_region(program, [&](Region& region) {
    for (Statement& statement : region) {
      if (statement.kind == Statement::Kind::assign && is_in_memory(program, statement.target))
        statement.kind = Statement::Kind::store;
      for (NodeId* id : operands_of(statement)) {
        if (*id != no_node) *id = first[*id] + (id != &statement.target ? is_read[*id] : 0);
      }
    }
  });
  nodes.resize(first.back());
  Table loads;
  for (std::size_t id = is_read.size(); id-- > 0;) {
    Node node = std::move(nodes[id]);
    loads.assign(node.operands.size(), 0);
    for_each_read_operand(program, node,
                          [&](std::size_t k) { loads[k] = is_read[node.operands[k]]; });
    for (std::size_t k = 0; k < loads.size(); ++k)
      node.operands[k] = first[node.operands[k]] + loads[k];

    if (is_read[id] != 0) nodes[first[id] + 1] = {Op::load, node.type, {first[id]}, {}, node.where};
    nodes[first[id]] = std::move(node);
  }
}

}  // namespace kiln::detail
