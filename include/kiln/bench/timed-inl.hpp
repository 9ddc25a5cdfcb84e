#pragma once

#include <kiln/ast/builder/trace.hpp>
#include <kiln/ast/passes/fence_timed_regions.hpp>
#include <kiln/bench/timed.hpp>
#include <kiln/bench/timing/cycles.hpp>
#include <kiln/core/undo.hpp>
#include <kiln/lang/math/extremes.hpp>
#include <kiln/lang/threads/collective.hpp>
#include <kiln/launch/arguments/captured_array.hpp>

namespace kiln::bench::detail {

KILN_API NodeId record_timed(Callback<void()> body, SourceLocation where) {
  struct Fencing final : Hook {
    bool has_state() const override { return false; }
    void on_finish(Program& program) const override { check_timed_regions(program); }
    const char* on_lower(Program& program) const override {
      fence_timed_regions(program);
      return "fence_timed_regions";
    }
  };
  struct Regions {
    int depth = 0;
  };
  const Builder builder = Builder::current(where);
  const Trace& trace = builder.trace();
  Regions& regions = builder.state<Regions>();
  demand(trace.function() == 0 && !trace.is_in_iteration(), where,
         {"timed works in the body of a kernel, and not in a device function, a parallel_for or "
          "an algorithm's function. Write a kernel, and call the function inside timed"});
  builder.state<Fencing>();

  const bool is_outermost = regions.depth++ == 0;
  const Finally leave([&] { --regions.depth; });
  const bool has_whole_block = is_outermost && !trace.position().is_nested;
  // A warp goes on past one barrier until it needs memory, and so would read the clock early.
  for (int k = 0; k < 2 && has_whole_block; ++k) syncthreads(where);
  const NodeId number = builder.constant(types::i32, 0);
  const Var<std::int64_t> start = perform<std::int64_t>(Op::start_timing, {number}, where);
  body();
  const Var<std::int64_t> stop =
      perform<std::int64_t>(Op::stop_timing, {number, node_of(start)}, where);

  if (is_outermost) {
    // The other warps may keep one from issuing its first instruction for a long time.
    const auto earlier = [](const Var<std::int64_t>& a, const Var<std::int64_t>& b) {
      return min(a, b);
    };
    const Var<std::int64_t> span =
        stop - (has_whole_block ? Var<std::int64_t>(block_reduce(start, earlier, where)) : start);
    const View<std::int64_t, 0> total = cycle_total();
    perform(Op::note_cycles, {captured(total).shape(where).data, node_of(span)}, where);
  }
  return builder.snapshot(node_of(stop - start));
}

}  // namespace kiln::bench::detail
