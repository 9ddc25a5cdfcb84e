// How the threads of a launch are laid out as loops.
#pragma once

#include <cstdlib>

#include <kiln/ast/analysis/affine.hpp>
#include <kiln/ast/analysis/cost.hpp>
#include <kiln/ast/cpu/queries.hpp>

namespace kiln::detail {

/// Whether the node is a thread's index along the axis, plus an offset that its whole row shares.
inline bool is_place_along(const Node& node, int axis) {
  if (node.is(Op::thread_rank) || node.is(Op::lane_id)) return axis == 0;
  return (node.is(Op::thread_idx) || node.is(Op::global_id) || node.is(Op::narrow_global_id)) &&
         node.get<Axis>().number == axis;
}

/// How the threads that are neighbours along one axis of a block go through memory.
class AccessPatterns {
 public:
  struct Counts {
    int contiguous = 0, strided = 0;  ///< An access at one address for all is neither.
  };

  AccessPatterns(const Program& program, int axis)
      : program_(program),
        steps_(program, true, [axis](const Node& node) { return is_place_along(node, axis); }),
        is_data_dependent_(program.nodes.size()) {
    const Definitions definitions(program);
    for_each_node(program, [&](NodeId id, const Node& node) {
      if (steps_[id].is_affine()) return;
      const NodeId value =
          node.is(Op::variable) ? definitions.fixed_value(node.variable()) : no_node;
      is_data_dependent_[id] =
          value < id ? is_data_dependent_[value] : node.operands.empty() || node.effects != 0;
      for (const NodeId operand : node.operands)
        is_data_dependent_[id] |= is_data_dependent_[operand];
    });
  }

  Counts count(const Region& region) const {
    Counts counts;
    for_each_statement(region, [&](const Statement& statement) {
      for_each_operand(program_, statement, [&](NodeId id) {
        if (!program_[id].is(Op::element) || is_part(program_, program_[id])) return;
        // A clamped or a wrapped index tends to be affine for long stretches.
        if (!steps_[id].is_invariant() && (steps_[id].is_affine() || is_data_dependent_[id] != 0))
          ++(is_contiguous(id) ? counts.contiguous : counts.strided);
      });
    });
    return counts;
  }

 private:
  /// A last stride that is not known is taken to be 1.
  bool is_contiguous(NodeId element) const {
    constexpr std::int64_t near = 4;
    const NodeIds& operands = program_[element].operands;
    Step step = steps_[element];
    if (step.kind == Step::Kind::linear && operands.size() > 1 &&
        !program_[operands.back()].is(Op::constant))
      step = steps_[operands.end()[-3]];
    return step.kind == Step::Kind::constant && step.size != 0 && std::abs(step.size) <= near;
  }

  const Program& program_;
  AffineSteps steps_;
  Table is_data_dependent_;  ///< Whether a value depends on memory, or on a variable that changes.
};

/// Whether the kernel could not tell several blocks along the axis from one long block: it has no
/// shared memory, and uses its block's and its thread's index only as the global id.
inline bool can_join_blocks(const Program& program, int axis) {
  const Definitions definitions(program);
  const auto resolved = [&](NodeId id) -> const Node& {
    while (program[id].is(Op::variable) && definitions.fixed_value(program[id].variable()) < id)
      id = definitions.fixed_value(program[id].variable());
    return program[id];
  };
  const auto is_position = [&](NodeId id, Op op) {
    const Node* node = &resolved(id);
    while (node->is(Op::cast) && node->type->is_integer() && node->type->size >= 4)
      node = &resolved(node->operands[0]);
    return node->is(op) && node->get<Axis>().number == axis;
  };
  const auto is_block_start = [&](NodeId id) {
    const Node& node = resolved(id);
    const auto has = [&](Op op) {
      return is_position(node.operands[0], op) || is_position(node.operands[1], op);
    };
    return node.is(Op::multiply) && has(Op::block_idx) && has(Op::block_dim);
  };
  const auto is_global_id = [&](const Node& node) {
    const auto is_sum = [&](std::size_t k) {
      return is_block_start(node.operands[k]) && is_position(node.operands[1 - k], Op::thread_idx);
    };
    return node.is(Op::add) && node.type->is_integer() && (is_sum(0) || is_sum(1));
  };

  bool can_join = true;
  Table reveals_block(program.nodes.size());  // Whether its value would show where the blocks part.
  for_each_node(program, [&](NodeId id, const Node& node) {
    if (node.is(Op::variable)) {
      const Role role = program.variables[node.variable()].role;
      can_join &= role != Role::shared_array && role != Role::dynamic_array;
      if (const NodeId value = definitions.fixed_value(node.variable()); value < id)
        reveals_block[id] = reveals_block[value];
    } else if (node.is(Op::thread_idx) || node.is(Op::block_idx)) {
      reveals_block[id] = node.get<Axis>().number == axis;
    } else if (node.is(Category::position)) {
      reveals_block[id] = info(node.op).uniformity == Uniformity::thread &&
                          !std::holds_alternative<Axis>(node.attribute);
    } else if (!is_global_id(node)) {
      for (const NodeId operand : node.operands) reveals_block[id] |= reveals_block[operand];
      can_join &= reveals_block[id] == 0 || node.is(Op::cast) || node.is(Op::multiply);
    }
  });
  for_each_statement(program, [&](const Statement& statement) {
    const bool only_names = statement.kind == Statement::Kind::declare &&
                            definitions.is_fixed(program[statement.target].variable());
    for (const NodeId id : operands_of(statement))
      can_join &= only_names || id == no_node || reveals_block[id] == 0;
  });
  return can_join;
}

/// Needs the kernel before its loops are put in lockstep.
inline LoopLayout choose_layout(const Program& program, bool has_short_rows) {
  const Region& body = program.kernel().body;
  LoopLayout layout{.instructions = Costs(program).of(body).instructions};
  if (holds_wait(program, body)) return layout;
  const auto merit = [&](int axis) {
    const auto [contiguous, strided] = AccessPatterns(program, axis).count(body);
    return contiguous > 0 ? contiguous - strided : INT32_MIN;
  };
  const bool has_rows = any_node(program, [](const Node& node) { return is_place_along(node, 1); });
  layout.axis = has_rows && (has_short_rows || merit(1) > merit(0)) ? 1 : 0;
  // Loops across short rows come back to the same cache lines, so their runs stay short. Any other
  // run need only fit an `int`.
  const int longest_run = has_short_rows ? most_block_threads : 1 << 24;
  if (can_join_blocks(program, layout.axis)) layout.longest_run = longest_run;
  return layout;
}

}  // namespace kiln::detail
