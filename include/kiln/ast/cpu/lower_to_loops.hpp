// The order of the passes for a kernel that the CPU device runs as loops over its threads.
#pragma once

#include <optional>

#include <kiln/ast/captures/pin_rounding.hpp>
#include <kiln/ast/cpu/atomics.hpp>
#include <kiln/ast/cpu/count_loops.hpp>
#include <kiln/ast/cpu/inline_functions.hpp>
#include <kiln/ast/cpu/outline_combiners.hpp>
#include <kiln/ast/cpu/split_ranges.hpp>
#include <kiln/ast/cpu/splittable.hpp>
#include <kiln/ast/cpu/thread_loops.hpp>
#include <kiln/ast/lower.hpp>

namespace kiln::detail {

/// Makes a traced program ready to print as loops, unless it needs fibers. It must not poll memory.
/// `reserved_shared` is what a launch adds to the user's dynamic shared memory.
inline std::optional<LoopLayout> lower_to_loops(
    Program& program, Variant variant, const LaunchPattern& pattern, const Modes& modes,
    std::size_t reserved_shared, Callback<void(const char* pass)> after = [](const char*) {}) {
  const AfterPass done{program, modes, after};

  if (volume(program.cluster) != 1 || program.links_code ||
      std::ranges::any_of(program.functions, &Function::is_recursive) ||
      any_node(program, [](const Node& node) { return !has_loop_form(node); }))
    return std::nullopt;
  const bool is_compact = variant != Variant::general;
  if (is_compact) program.most_threads = most_threads(variant);
  if (variant == Variant::fast) program.blocks = wanted_blocks(program);
  if (variant == Variant::fast) KILN_PASS(assume_usual_arguments);
  if (is_compact) KILN_PASS(assume_compact_views, variant);
  if (!is_compact) KILN_PASS(assume_strides, pattern);
  const bool are_disjoint = is_compact || pattern.are_disjoint;
  KILN_PASS(settle_checks, modes.checks);

  if (!outline_combiners(program) || !inline_functions(program, modes.checks)) return std::nullopt;
  done("inline_functions");
  KILN_PASS(copy_changed_parameters);
  if (modes.fma && modes.host_fuses) KILN_PASS(fuse_products);
  KILN_PASS(propagate);
  KILN_PASS(prune);

  KILN_PASS(count_loops);
  KILN_PASS(propagate);

  const bool waits = holds_wait(program, program.kernel().body);
  if (!waits) remove_jumps(program, program.kernel().body, Statement::Kind::return_);
  if (waits && !are_waits_convergent(program)) {
    KILN_PASS(return_before_last_branch);
    if (!are_waits_convergent(program)) return std::nullopt;
  }
  if (are_disjoint) KILN_PASS(defer_adds);
  LoopLayout layout = choose_layout(program, pattern.has_short_rows);
  KILN_PASS(put_loops_in_lockstep, layout.axis);
  KILN_PASS(make_thread_loops, layout, waits, modes.checks);
  KILN_PASS(make_shared_memory_local);
  KILN_PASS(lower_atomics);
  KILN_PASS(propagate);
  KILN_PASS(prune);
  KILN_PASS(narrow, true);
  KILN_PASS(split_ranges, are_disjoint, modes);

  KILN_PASS(lower_elements, modes.bounds, Offsets::wide);
  KILN_PASS(guard_arithmetic, modes);
  KILN_PASS(lower_loops, modes);
  KILN_PASS(propagate);
  KILN_PASS(prune);
  KILN_PASS(drop_idle_attempts);
  KILN_PASS(inline_temporaries);
  KILN_PASS(qualify_pointers, are_disjoint);
  KILN_PASS(find_constant_arguments);
  KILN_PASS(pass_errors);
  if (reserved_shared != 0) KILN_PASS(hide_reserved_bytes, reserved_shared);
  layout.stack_bytes = place_arrays(program).local;
  return layout;
}

}  // namespace kiln::detail
