// What a kernel's fast variant assumes. Each launch checks these before it picks that variant.
#pragma once

#include <optional>

#include <kiln/ast/analysis/definitions.hpp>
#include <kiln/ast/analysis/fact_graph.hpp>
#include <kiln/ast/vectors.hpp>

namespace kiln::detail {

/// Visits each test of whether a whole view or array is aligned for a vector, with its pointer.
inline void for_each_alignment_test(const Program& program, const Definitions& definitions,
                                    Callback<void(NodeId, VariableId)> visit) {
  Table is_view(program.variables.size()), roots(program.nodes.size(), no_node);
  for (const Parameter& parameter : program.kernel().parameters)
    is_view[parameter.first] = parameter.is_view();
  for_each_node(program, [&](NodeId id, const Node& node) {
    if (node.is(Op::variable) && definitions.is_fixed(node.variable())) {
      const VariableId pointer = node.variable();
      const NodeId value = definitions.fixed_value(pointer);
      roots[id] = is_view[pointer] != 0 || program.variables[pointer].is_array() ? pointer
                  : value < id                                                   ? roots[value]
                                                                                 : no_node;
    } else if (node.is(Op::bit_and) && program[node.operands[0]].is(Op::address_bits)) {
      const Node& mask = program[node.operands[1]];
      const VariableId root = roots[program[node.operands[0]].operands[0]];
      if (root != no_node && mask.is(Op::constant) && mask.bits() < widest_vector) visit(id, root);
    }
  });
}

/// The blocks that the fast variant needs. A cooperative kernel takes any, since users ask one
/// variant how many blocks of any shape fit.
inline BlockShape wanted_blocks(const Program& program) {
  constexpr Op lane_positions[] = {Op::lane_id,     Op::lanemask_eq, Op::lanemask_lt,
                                   Op::lanemask_le, Op::lanemask_gt, Op::lanemask_ge};
  bool uses_lanes = false, uses_block = false, uses_rows = false;
  for_each_node(program, [&](NodeId, const Node& node) {
    const bool is_warp_operation = node.has(effect::waits) && !node.has(effect::convergent) &&
                                   !node.is(Category::block_barrier) && !node.is(Category::opaque);
    uses_lanes |= is_warp_operation || std::ranges::count(lane_positions, node.op) != 0;
    uses_block |=
        node.is(Op::block_reduce) || node.is(Op::block_scan) || node.is(Op::block_exclusive_scan);
    if (node.is(Op::thread_idx) || node.is(Op::global_id)) uses_rows |= node.get<Axis>().number > 0;
  });
  if (!uses_lanes || has_effects(program, effect::cooperates)) return BlockShape::any;
  return uses_block && !uses_rows ? BlockShape::one_row : BlockShape::whole_warps;
}

/// An integer argument or an extent that is worth assuming to be from `least` to `most_extent`.
struct SizeArgument {
  std::uint32_t parameter;
  VariableId variable;
  std::int64_t least;
};

/// Finds the arguments whose unknown size keeps arithmetic in 64 bits: the factors in a subscript,
/// as `n` is in `x[i * n + j]`, and all that goes into a division of indices, as in `(i + k) % n`.
class SizeFinder {
 public:
  static std::vector<SizeArgument> find(const Program& program, const Definitions& definitions) {
    return SizeFinder(program, definitions).run();
  }

 private:
  SizeFinder(const Program& program, const Definitions& definitions)
      : program_(program), definitions_(definitions) {}

  /// The nodes that an integer is computed from. Null if it comes from memory, or changes.
  std::optional<NodeIds> sources(const Node& node) const {
    if (!node.type->is_integer()) return {};
    if (node.is(Op::variable)) {
      if (!definitions_.is_fixed(node.variable())) return {};
      const auto [start, stop, step] = definitions_.bounds(node.variable());
      const NodeId value = definitions_.fixed_value(node.variable());
      return value != no_node   ? NodeIds{value}
             : start != no_node ? NodeIds{start, stop}
                                : NodeIds{};
    }
    const bool computes = node.is(Op::cast) || node.is(Op::negate) || node.is(Category::division) ||
                          info(node.op).typing == Typing::arithmetic;
    if (computes || node.is(Op::constant) || node.is(Category::position)) return node.operands;
    return {};
  }

  /// For each node and variable, whether it goes into one of `results` through casts, copies and
  /// `ops`.
  Table inputs_of(const NodeIds& results, std::initializer_list<Op> ops) const {
    FactGraph graph(program_.nodes.size() + program_.variables.size());
    for (const NodeId result : results) graph.start(result);
    for (NodeId id = 0; !results.empty() && id < program_.nodes.size(); ++id) {
      const Node& node = program_[id];
      if (node.is(Op::variable) && definitions_.is_fixed(node.variable())) {
        graph.link(id, vertex_of(program_, node.variable()));
        if (const NodeId value = definitions_.fixed_value(node.variable()); value != no_node)
          graph.link(id, value);
      } else if (node.type->is_integer() &&
                 (node.is(Op::cast) || std::ranges::count(ops, node.op) != 0)) {
        for (const NodeId operand : node.operands) graph.link(id, operand);
      }
    }
    return graph.spread();
  }

  std::vector<SizeArgument> run() const {
    Table is_index(program_.nodes.size());
    NodeIds divisions, divisors, subscripts, products;
    for_each_node(program_, [&](NodeId id, const Node& node) {
      if (node.is_flat_element()) subscripts.push_back(node.operands[1]);
      const auto from = sources(node);
      is_index[id] =
          from && std::ranges::all_of(*from, [&](NodeId source) { return is_index[source] != 0; });
      if (is_index[id] == 0 || !node.is(Category::division) || node.type->size != 8 ||
          program_[node.operands.back()].is(Op::constant))
        return;
      divisions.insert(divisions.end(), node.operands.begin(), node.operands.end());
      divisors.push_back(node.operands.back());
    });
    const Table in_subscript = inputs_of(subscripts, {Op::add, Op::subtract, Op::multiply});
    bool has_wide_subscript = false;
    for (NodeId id = 0; id < program_.nodes.size(); ++id) {
      if (in_subscript[id] == 0 || !has_common_type(program_[id].op)) continue;
      has_wide_subscript |= program_.type(id).size == 8;
      if (program_[id].is(Op::multiply)) products.push_back(id);
    }
    const Table is_factor = inputs_of(has_wide_subscript ? products : NodeIds{}, {Op::multiply});
    const Table is_divided =
        inputs_of(divisions, {Op::add, Op::subtract, Op::multiply, Op::divide, Op::modulo});
    const Table is_divisor = inputs_of(divisors, {Op::multiply});

    std::vector<SizeArgument> sizes;
    const auto& parameters = program_.kernel().parameters;
    for (std::uint32_t k = 0; k < parameters.size(); ++k) {
      for (VariableId id = parameters[k].first; id < parameters[k].stride(0); ++id) {
        const Variable& variable = program_.variables[id];
        const std::uint32_t vertex = vertex_of(program_, id);
        if (!variable.type->is_integer() || variable.type->size < 4) continue;
        if (is_divisor[vertex] != 0 ||
            (!variable.most && (is_factor[vertex] != 0 || is_divided[vertex] != 0)))
          sizes.push_back({k, id, is_divisor[vertex] != 0 ? 1 : 0});
      }
    }
    return sizes;
  }

  const Program& program_;
  const Definitions& definitions_;
};

}  // namespace kiln::detail
