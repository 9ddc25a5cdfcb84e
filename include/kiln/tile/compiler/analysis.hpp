// All that is known of a tile kernel for one target, before anything is chosen.
#pragma once

#include <map>

#include <kiln/ast/analysis/outside_writes.hpp>
#include <kiln/tile/compiler/access.hpp>

namespace kiln::detail::untyped::tile_compiler {

struct Analysis : Immovable {
  /// It refers to the program, whose nodes may be added to.
  Analysis(const Program& analysed, const Target& given)
      : program(analysed),
        target(given),
        behaviours(program, target.views_are_disjoint),
        graph(program, behaviours),
        zeros(program, graph, target),
        may_read_ahead(!sees_outside_writes(program)) {
    const Intervals intervals(program);
    for (StepId step = 0; step < graph.size(); ++step) {
      if (graph.accesses_tile(step))
        accesses.try_emplace(step, program, graph.operation(step), zeros, intervals);
      if (graph.does(step, Op::mma_tile)) products.push_back(step);
    }
    // Sums that took many rounds through the scratch memory would be in registers twice.
    for (auto& [step, access] : accesses)
      access.may_pass_through_shared =
          products.empty() || bytes_in(*access.tile) <= scratch_bytes();
  }

  /// The shared memory for exchanges. Products need most of it for their stages.
  int scratch_bytes() const { return (products.empty() ? 32 : 8) * 1024; }

  /// Null unless a load defines the tile.
  const Access* load_of(VariableId tile) const {
    const auto found = accesses.find(graph.flow(tile).definition);
    return found != accesses.end() ? &found->second : nullptr;
  }

  /// Whether code with this behaviour gives one result, whichever thread runs it and when.
  bool is_repeatable(const Behaviour& behaviour) const {
    return !behaviour.has_side_effects && !behaviour.reads_locals &&
           (behaviour.reads == 0 ||
            (may_read_ahead && (behaviour.reads & behaviours.written()) == 0));
  }

  const Program& program;
  const Target& target;
  Behaviours behaviours;
  TileGraph graph;
  Divisibility zeros;
  bool may_read_ahead;  ///< Memory that the kernel does not write stays the same while it runs.
  std::map<StepId, Access> accesses;
  Table products;  ///< The steps that are an `mma`.
};

}  // namespace kiln::detail::untyped::tile_compiler
