// What a kernel's fast variant would like to take for granted. The launch checks the same.
#pragma once

#include <optional>

#include <kiln/ast/analysis/definitions.hpp>
#include <kiln/ast/analysis/fact_graph.hpp>
#include <kiln/ast/vectors.hpp>

namespace kiln::detail {

/// The view's pointer or the array whose address `node` tests for the alignment of a vector.
inline std::optional<VariableId> find_alignment_test(const Program& program,
                                                     const Definitions& definitions,
                                                     const Node& node) {
  if (!node.is(Op::bit_and) || !program[node.operands[0]].is(Op::address_bits)) return {};
  const Node& mask = program[node.operands[1]];
  if (!mask.is(Op::constant) || mask.bits() >= widest_vector) return {};
  for (NodeId id = program[node.operands[0]].operands[0];
       id != no_node && program[id].is(Op::variable);) {
    const VariableId pointer = program[id].variable();
    if (program.variables[pointer].is_array()) return pointer;
    id = definitions.fixed_value(pointer);
    if (id != no_node || !definitions.is_fixed(pointer)) continue;
    for (const Parameter& parameter : program.kernel().parameters) {
      if (parameter.is_view() && parameter.first == pointer) return pointer;
    }
  }
  return {};
}

/// The blocks that the fast variant needs. A cooperative kernel takes any, since users ask one
/// variant how many blocks of any shape fit.
inline BlockShape wanted_blocks(const Program& program) {
  bool uses_lanes = false, uses_block = false, uses_rows = false;
  for_each_node(program, [&](NodeId, const Node& node) {
    uses_lanes |=
        node.is(Category::collective) || (node.op >= Op::lane_id && node.op <= Op::lanemask_ge);
    uses_block |=
        node.is(Op::block_reduce) || node.is(Op::block_scan) || node.is(Op::block_exclusive_scan);
    if (node.is(Op::thread_idx) || node.is(Op::global_id)) uses_rows |= node.get<Axis>().number > 0;
  });
  if (!uses_lanes || has_effects(program, effect::cooperates)) return BlockShape::any;
  return uses_block && !uses_rows ? BlockShape::one_row : BlockShape::whole_warps;
}

/// For each variable, whether it is an integer argument that is a size, as `n` is in `(i + n - 1) %
/// n`. That is, it goes into a 64-bit division by no constant, of numbers that come from no memory.
inline Table find_size_arguments(const Program& program, const Definitions& definitions) {
  Table is_index(program.nodes.size());
  FactGraph divided(program.nodes.size() + program.variables.size());
  for_each_node(program, [&](NodeId id, const Node& node) {
    if (!node.type->is_integer()) return;
    NodeIds sources = node.operands;
    if (node.is(Op::variable)) {
      if (!definitions.is_fixed(node.variable())) return;
      divided.link(id, vertex_of(program, node.variable()));
      const auto [start, stop, step] = definitions.bounds(node.variable());
      const NodeId value = definitions.fixed_value(node.variable());
      sources = value != no_node   ? NodeIds{value}
                : start != no_node ? NodeIds{start, stop}
                                   : NodeIds{};
    } else if (!node.is(Op::cast) && !node.is(Op::negate) && !node.is(Op::constant) &&
               !node.is(Category::position) && !node.is(Category::division) &&
               info(node.op).typing != Typing::arithmetic) {
      return;
    }
    is_index[id] =
        std::ranges::all_of(sources, [&](NodeId source) { return is_index[source] != 0; });
    for (const NodeId source : sources) divided.link(id, source);
    if (is_index[id] != 0 && node.is(Category::division) && node.type->size == 8 &&
        !program[node.operands.back()].is(Op::constant))
      divided.start(id);
  });
  const Table is_divided = divided.spread();
  Table result(program.variables.size());
  for (const Parameter& parameter : program.kernel().parameters) {
    const Variable& argument = program.variables[parameter.first];
    result[parameter.first] = argument.type->size >= 4 && !argument.most &&
                              is_divided[vertex_of(program, parameter.first)] != 0;
  }
  return result;
}

}  // namespace kiln::detail
