// Records a slice of a tile kernel a second time: for the producer, for a later trip of a loop, or
// for another block.
#pragma once

#include <kiln/tile/compiler/slices.hpp>

namespace kiln::detail::untyped::tile_compiler {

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

  /// Records the slice's steps from `first` to `end`, and calls `visit` in place of each other one.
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
