// What a load needs if it is to run ahead of its place: the statements that give its corner, and
// for TMA, the argument that its span is a part of.
#pragma once

#include <optional>
#include <set>

#include <kiln/tile/compiler/analysis.hpp>
#include <kiln/tile/untyped/tma.hpp>

namespace kiln::detail::untyped::tile_compiler {

/// A span as TMA sees it: some axes of an argument, with an index for each but the last two.
struct MapSource {
  std::size_t parameter = 0;
  std::vector<unsigned> axes{};  ///< The last has a stride of 1.
  NodeIds corner{};
};

/// For a load of rank 2 whose rows are aligned.
inline std::optional<MapSource> find_map_source(const Analysis& analysis, const Access& load) {
  const Program& program = analysis.program;
  const TileGraph& graph = analysis.graph;
  const std::size_t inner = load.axis, outer = 3 - inner;
  NodeIds corner{load.corner[outer], load.corner[inner]};
  NodeIds extents{load.extents[outer], load.extents[inner]},
      strides{load.strides[outer], load.strides[inner]};
  const auto add_axis = [&](NodeId index, NodeId extent, NodeId stride) {
    corner.insert(corner.begin(), index);
    extents.insert(extents.begin(), extent);
    strides.insert(strides.begin(), stride);
  };
  if (!load.is_whole[0]) add_axis(load.corner[0], load.extents[0], load.strides[0]);
  NodeId pointer = graph.resolve(load.data);
  while (program[pointer].is(Op::address) &&
         program[program[pointer].operands[0]].is_flat_element()) {
    const NodeIds& row = program[program[pointer].operands[0]].operands;
    add_axis(row[1], row[2], row[3]);
    pointer = graph.resolve(row[0]);
  }

  const auto names = [&](NodeId id, VariableId variable) {
    const Node& node = program[graph.resolve(id)];
    return node.is(Op::variable) && node.variable() == variable &&
           graph.definitions().is_fixed(variable);
  };
  // An index is computed again where the load is.
  bool is_stable = true;
  for (std::size_t k = 0; k + 2 < corner.size(); ++k) {
    is_stable &= analysis.is_repeatable(analysis.behaviours.of(corner[k]));
    for_each_operand(program, corner[k], [&](NodeId id) {
      is_stable &=
          !program[id].is(Op::variable) || graph.definitions().is_fixed(program[id].variable());
    });
  }
  const auto& parameters = program.kernel().parameters;
  const auto view = std::ranges::find_if(
      parameters, [&](const Parameter& each) { return names(pointer, each.first); });
  if (view == parameters.end() || !is_stable || corner.size() > most_map_axes) return std::nullopt;

  MapSource source{static_cast<std::size_t>(view - parameters.begin()), {}, corner};
  const ArgumentFacts& facts = analysis.target.arguments[source.parameter];
  for (std::size_t k = 0; k < corner.size(); ++k) {
    unsigned axis = 0;
    while (axis < view->axes() && !names(extents[k], view->extent(axis))) ++axis;
    if (axis == view->axes() || std::ranges::count(source.axes, axis) != 0) return std::nullopt;
    if (k + 1 == corner.size() ? !facts.is_unit(*view, axis)
                               : !names(strides[k], view->stride(axis)))
      return std::nullopt;
    source.axes.push_back(axis);
  }
  return facts.is_mappable ? std::optional(source) : std::nullopt;
}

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
      const bool may_hide_one = node.is(Op::call) || node.is(Category::opaque);
      if (blocks_along(node) > 1 || may_hide_one) ++uses_of_rank_;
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

/// Records a copy of a slice, with variables of its own.
class Replay {
 public:
  Replay(const TileGraph& graph, const Slice& slice)
      : graph_(graph), slice_(slice), cloner_(Builder::current().program()) {}

  void replace(VariableId variable, NodeId value) { cloner_.replace_variable(variable, value); }
  void replace_nodes(const NodeIds& nodes, NodeId value) { replaced_ = {nodes, value}; }
  NodeId copy(NodeId value) { return cloner().copy_expression(value); }
  Access copy(Access load) {
    load.data = copy(load.data);
    for (auto* nodes : {&load.corner, &load.extents, &load.strides}) {
      for (NodeId& node : *nodes) node = copy(node);
    }
    return load;
  }

  /// Of the steps from `first` to `end`. `visit` gets each that is not the slice's, in its place.
  void run(StepId first, StepId end, Callback<void(StepId)> visit) {
    Trace& trace = Builder::current().trace();
    for (StepId step = first; step < end; step = graph_[step].end) {
      const Statement& old = graph_[step].statement;
      trace.reach(old.where);
      if (!slice_.has(step)) {
        visit(step);
        continue;
      }
      Region head;
      cloner().copy({head_of(old)}, head);
      if (old.is_loop()) head.front().unroll = 1;
      const Mark mark = trace.record(std::move(head.front()));
      const auto run_arm = [&](Arm side, StepId from, StepId to) {
        if (from >= to) return;
        ScopedArm arm(mark, side);
        run(from, to, visit);
        arm.close();
      };
      if (graph_[step].end == step + 1) continue;
      run_arm(Arm::body, step + 1, graph_[step].otherwise);
      run_arm(Arm::otherwise, graph_[step].otherwise, graph_[step].end);
    }
  }

 private:
  Cloner& cloner() {
    for (const NodeId node : replaced_.first) cloner_.replace_node(node, replaced_.second);
    return cloner_;
  }

  const TileGraph& graph_;
  const Slice& slice_;
  Cloner cloner_;
  std::pair<NodeIds, NodeId> replaced_;
};

/// Replays a slice of a loop for the trip that comes `trips` after the one whose counter is
/// `counter`, if there is one.
inline void replay_later_trip(const TileGraph& graph, const Slice& slice, StepId loop,
                              NodeId counter, const Value& trips,
                              Callback<void(StepId, Replay&)> visit) {
  const Statement& head = graph[loop].statement;
  const Value now = value_of(counter), stop = value_of(head.stop), step = value_of(head.step);
  const Value distance = trips * step;
  const auto is_left = [&](const Value& from, const Value& to, const Value& length) {
    return from < to && cast(types::u64, to) - cast(types::u64, from) > cast(types::u64, length);
  };
  if_(select(step > 0, is_left(now, stop, distance), is_left(stop, now, -distance)), [&] {
    Replay replay(graph, slice);
    replay.replace(graph.target(loop),
                   Builder::current().snapshot(node_of(cast(now.type(), now + distance))));
    replay.run(loop + 1, graph[loop].end, [&](StepId each) { visit(each, replay); });
  });
}

}  // namespace kiln::detail::untyped::tile_compiler
