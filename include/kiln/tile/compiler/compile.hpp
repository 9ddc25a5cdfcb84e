// From a tile kernel's program to an ordinary one, for one target.
#pragma once

#include <kiln/ast/checks/explicit_accesses.hpp>
#include <kiln/ast/passes/place_arrays.hpp>
#include <kiln/tile/compiler/lowering.hpp>
#include <kiln/tile/compiler/planner.hpp>
#include <kiln/tile/compiler/simplify.hpp>

namespace kiln::detail::untyped::tile_compiler {

struct ThreadProgram {
  Program program;
  int threads = 0, blocks = 0;
  std::vector<MapArgument> maps{};  ///< Its last parameters.
};

/// Takes a copy, since the arrays may be placed for good only after the other passes.
inline Index used_shared_bytes(Program program) {
  const Footprint footprint = place_arrays(program);
  return static_cast<Index>(
      round_up(footprint.static_shared + footprint.reserved_shared, greatest_alignment));
}

inline ThreadProgram lower_with(Program tiles, const Target& target, const KernelOptions& options,
                                const Modes& modes, int most_stages) {
  ThreadProgram result{std::move(tiles)};
  Program& program = result.program;
  const Analysis analysis(program, target);
  const Plan plan = Planner(analysis, options, modes, most_stages).run();
  result.threads = plan.threads + plan.producer_threads();
  result.blocks = plan.blocks;
  program.waits_only_for_itself = analysis.may_read_ahead;

  if (!plan.multicasts()) program.cluster = {};
  Trace trace(program, program.kernel().where);
  result.maps = Lowering(analysis, plan).run();
  trace.finish();
  make_accesses_explicit(program);
  return result;
}

/// Needs a program that has passed the checks of check.hpp. Leaves no tiles.
inline ThreadProgram lower_tiles(const Program& traced, const Target& target,
                                 const KernelOptions& options, const Modes& modes) {
  const Program tiles = simplified(traced, target);
  // Only the finished code shows how much of the shared memory is left for stages.
  for (int stages = wanted_stages(options);; --stages) {
    ThreadProgram result = lower_with(tiles, target, options, modes, stages);
    const Index bytes = used_shared_bytes(result.program);
    if (bytes <= target.max_shared_bytes) return result;
    if (stages > 0) continue;
    fail<TraceError>(traced.kernel().where,
                     {"this kernel's tiles need ", bytes, " bytes of shared memory, of which ",
                      describe(target.arch), " has ", target.max_shared_bytes,
                      ". They are too large", tiles::advice_on_size});
  }
}

}  // namespace kiln::detail::untyped::tile_compiler
