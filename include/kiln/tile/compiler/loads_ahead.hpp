// The factors that no asynchronous copy can fetch, such as halves in rows of an odd length. They
// come to registers a trip ahead, so that they travel while the trip before is multiplied.
#pragma once

#include <kiln/tile/compiler/global_memory.hpp>
#include <kiln/tile/compiler/plan.hpp>
#include <kiln/tile/compiler/replay.hpp>

namespace kiln::detail::untyped::tile_compiler {

class LoadsAhead {
 public:
  LoadsAhead(const Analysis& analysis, const Plan& plan)
      : analysis_(analysis), graph_(analysis.graph), plan_(plan) {}

  /// Before a loop: starts the loads of its first trip.
  void start(StepId loop) {
    for (const VariableId tile : plan_.loaded_ahead) {
      if (loop_of(tile) != loop) continue;
      const Access& load = *analysis_.load_of(tile);
      words_.try_emplace(tile, load, load.route(*plan_.layouts[tile]).first);
      spent_.insert(tile);
    }
    fetch(loop, graph_[loop].statement.value, 0);
  }

  Registers take(VariableId tile) {
    spent_.insert(tile);
    return words_.at(tile).unpack();
  }

  /// Starts the next trip's loads of the tiles that have been taken. Once this trip's tiles are in
  /// shared memory, the loads can reuse their registers.
  void refill(StepId loop) {
    if (loop != no_step) fetch(loop, graph_[loop].statement.target, 1);
  }

 private:
  StepId loop_of(VariableId tile) const { return graph_[graph_.flow(tile).definition].parent; }

  void fetch(StepId loop, NodeId counter, int trips) {
    Slice slice(analysis_, loop);
    std::set<StepId> loads;
    std::erase_if(spent_, [&](VariableId tile) {
      if (loop_of(tile) != loop) return false;
      const StepId step = graph_.flow(tile).definition;
      slice.add(step, graph_.operation(step).operands);
      loads.insert(step);
      return true;
    });
    if (loads.empty()) return;
    replay_later_trip(graph_, slice, loop, counter, trips, [&](StepId step, Replay& replay) {
      if (!loads.contains(step)) return;
      Access load = replay.copy(analysis_.accesses.at(step));
      load.last = replay.copy(load.last);
      const LoadedWords& words = words_.at(graph_.target(step));
      Window(load, words.layout(), {plan_.predicates, true}).load(words);
    });
  }

  const Analysis& analysis_;
  const TileGraph& graph_;
  const Plan& plan_;
  std::map<VariableId, LoadedWords> words_;
  std::set<VariableId> spent_;
};

}  // namespace kiln::detail::untyped::tile_compiler
