// Backward slices of a tile kernel: the statements that give a load its corner, which the load
// needs if it is to run ahead of its place.
#pragma once

#include <set>

#include <kiln/tile/compiler/analysis.hpp>

namespace kiln::detail::untyped::tile_compiler {

/// The steps that some values depend on. They can run by themselves if it `is_possible`.
class Slice {
 public:
  /// With a `loop`, the slice is for another trip of that loop, and takes what lies outside as it
  /// is.
  explicit Slice(const Analysis& analysis, StepId loop = no_step)
      : analysis_(analysis), graph_(analysis.graph), loop_(loop), has_step_(graph_.size()) {}

  bool is_possible() const { return is_possible_; }
  bool has(StepId step) const { return has_step_[step] != 0; }

  bool has_jumps() const { return has_jumps_; }
  /// Whether it is certain to do the same in all blocks of a cluster.
  bool is_same_in_cluster() const { return uses_of_rank_ == 0; }
  /// Its nodes for `block_idx().x`.
  const NodeIds& block_indices() const { return block_indices_; }

  /// Adds what it takes to reach a step, and to compute `values` there.
  void add(StepId step, const NodeIds& values) {
    for (const NodeId value : values) need_operands(value);
    need(graph_[step].parent);
    if (loop_ == no_step) need_returns_before(step);
    while (!pending_.empty()) {
      const StepId next = pending_.back();
      pending_.pop_back();
      follow(next);
    }
  }

 private:
  using Kind = Statement::Kind;

  void need(StepId step) {
    if (step != no_step && step != loop_ && std::exchange(has_step_[step], 1) == 0)
      pending_.push_back(step);
  }

  void need_operands(NodeId value) {
    for_each_operand(analysis_.program, value, [&](NodeId id) {
      const Node& node = analysis_.program[id];
      if (node.is(Op::variable)) need_variable(node.variable());
      if (node.is(Op::block_idx) && node.get<Axis>().number == 0) block_indices_.push_back(id);
      const bool may_hide_block_idx = node.is(Op::call) || node.is(Category::opaque);
      if (blocks_along(node) > 1 || may_hide_block_idx) ++uses_of_rank_;
      if (!node.is(Op::divide)) return;
      // A quotient by the cluster's extent no longer shows the block's place in it.
      const Index blocks = blocks_along(analysis_.program[node.operands[0]]);
      const Index divisor = integer_value(analysis_.program[node.operands[1]]).value_or(1);
      if (blocks > 1 && divisor % blocks == 0) --uses_of_rank_;
    });
  }

  /// The cluster's extent along the axis of a `block_idx`, and 1 for any other node.
  Index blocks_along(const Node& node) const {
    if (!node.is(Op::block_idx)) return 1;
    const Dim3& cluster = analysis_.program.cluster;
    const auto axis = node.get<Axis>().number;
    return axis == 0 ? cluster.x : axis == 1 ? cluster.y : cluster.z;
  }

  void need_variable(VariableId variable) {
    if (!variables_.insert(variable).second) return;
    const Flow& flow = graph_.flow(variable);
    is_possible_ &= !graph_.definitions().is_pointed_to(variable);
    if (loop_ != no_step && !graph_.contains(loop_, flow.definition)) {
      is_possible_ &= std::ranges::none_of(
          flow.writers, [&](StepId step) { return graph_.contains(loop_, step); });
      return;
    }
    need(flow.definition);
    for (const StepId writer : flow.writers) need(writer);
  }

  void need_returns_before(StepId step) {
    while (graph_[step].loop != no_step) step = graph_[step].loop;
    for (StepId earlier = 0; earlier < graph_[step].end; ++earlier) {
      if (graph_[earlier].statement.kind == Kind::return_) need(earlier);
    }
  }

  void follow(StepId step) {
    is_possible_ &= !graph_.works_on_tiles(step) && analysis_.is_repeatable(graph_[step].behaviour);
    if (!is_possible_) return;
    need(graph_[step].parent);
    has_jumps_ |= graph_[step].statement.is_jump();
    for (const NodeId operand : operands_of(graph_[step].statement)) {
      if (operand != no_node) need_operands(operand);
    }
    for (StepId inner = step + 1; inner < graph_[step].end; ++inner) {
      if (graph_[inner].statement.is_jump() && graph_[inner].loop == step) need(inner);
    }
  }

  const Analysis& analysis_;
  const TileGraph& graph_;
  StepId loop_;
  Table has_step_, pending_;
  std::set<VariableId> variables_;
  NodeIds block_indices_;
  int uses_of_rank_ = 0;  ///< Of a block's place in its cluster.
  bool is_possible_ = true, has_jumps_ = false;
};

/// Whether what a load in a loop will read in a later trip can be known in this one.
inline bool can_run_ahead(const Analysis& analysis, StepId load) {
  const TileGraph& graph = analysis.graph;
  const StepId loop = graph[load].loop;
  if (graph[load].parent != loop || graph[loop].statement.kind != Statement::Kind::for_loop ||
      !graph.definitions().is_fixed(graph.target(loop)) || graph.has_jumps(loop))
    return false;
  Slice slice(analysis, loop);
  slice.add(load, graph.operation(load).operands);
  return slice.is_possible();
}

}  // namespace kiln::detail::untyped::tile_compiler
