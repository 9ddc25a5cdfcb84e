// The order of the passes. Every variant of a kernel comes from the one traced tree.
#pragma once

#include <kiln/ast/hook.hpp>
#include <kiln/ast/passes/add_last_waits.hpp>
#include <kiln/ast/passes/contain_failures.hpp>
#include <kiln/ast/passes/errors.hpp>
#include <kiln/ast/passes/guard_arithmetic.hpp>
#include <kiln/ast/passes/guard_recursion.hpp>
#include <kiln/ast/passes/guard_waits.hpp>
#include <kiln/ast/passes/inline_temporaries.hpp>
#include <kiln/ast/passes/lower_atomics.hpp>
#include <kiln/ast/passes/lower_elements.hpp>
#include <kiln/ast/passes/lower_loops.hpp>
#include <kiln/ast/passes/narrow.hpp>
#include <kiln/ast/passes/pack_pixels.hpp>
#include <kiln/ast/passes/place_arrays.hpp>
#include <kiln/ast/passes/propagate.hpp>
#include <kiln/ast/passes/prune.hpp>
#include <kiln/ast/passes/qualifiers.hpp>
#include <kiln/ast/passes/sanitize.hpp>
#include <kiln/ast/passes/specialize.hpp>
#include <kiln/ast/verify.hpp>
#include <kiln/core/options.hpp>

namespace kiln::detail {

/// What follows each pass: the verifier, if it is on, and then an observer.
struct AfterPass {
  const Program& program;
  const Modes& modes;
  Callback<void(const char* pass)> observer;

  void operator()(const char* pass) const {
    if (modes.verify) verify(program, pass);
    observer(pass);
  }
};

/// Runs a pass on the local variable `program`, and then calls `done`, a local `AfterPass`.
#define KILN_PASS(name, ...) name(program __VA_OPT__(, ) __VA_ARGS__), done(#name)

/// Makes a traced program ready to print. `after` sees it between the passes.
inline Footprint lower(
    Program& program, Variant variant, const Modes& modes,
    Callback<void(const char* pass)> after = [](const char*) {}) {
  const AfterPass done{program, modes, after};

  done("tracing");
  if (modes.debug) variant = Variant::general;  // A debugger shows views as the host has them.
  const bool is_compact = variant != Variant::general;
  if (is_compact) program.most_threads = most_threads(variant);
  // A check may end any thread, and so break up its warp.
  if (variant == Variant::fast && !modes.bounds && !modes.checks && !modes.sanitize)
    program.blocks = wanted_blocks(program);
  if (variant == Variant::fast) KILN_PASS(assume_usual_arguments);
  // A hook may add hooks as it records statements. The new ones come too late to lower anything.
  for (const auto& hook : std::vector(program.hooks)) {
    if (const char* pass = hook->on_lower(program)) done(pass);
  }
  KILN_PASS(lower_atomics);
  if (is_compact) KILN_PASS(assume_compact_views, variant);
  if (modes.debug) KILN_PASS(keep_named_spans);
  KILN_PASS(guard_recursion, modes);
  KILN_PASS(propagate);
  if (!modes.debug) KILN_PASS(narrow, modes.bounds);
  KILN_PASS(contain_failures, modes);
  KILN_PASS(lower_elements, modes.bounds,
            is_compact ? Offsets::narrow_in_views_too : Offsets::narrow_in_arrays);
  KILN_PASS(guard_arithmetic, modes);
  KILN_PASS(settle_checks, modes.checks);
  KILN_PASS(lower_loops, modes);
  KILN_PASS(propagate);
  KILN_PASS(prune);
  if (!modes.sanitize) KILN_PASS(inline_temporaries);

  if (!modes.debug) KILN_PASS(pack_pixels);
  KILN_PASS(qualify_pointers, is_compact);
  if (!modes.is_exported) KILN_PASS(mark_global_hints);
  if (!modes.debug && !modes.is_exported) KILN_PASS(find_constant_arguments);
  if (modes.sanitize) KILN_PASS(sanitize);
  KILN_PASS(guard_waits, modes);
  if (!modes.on_cpu) KILN_PASS(add_last_waits);
  KILN_PASS(pass_errors);
  const Footprint footprint = place_arrays(program);
  done("place_arrays");
  return footprint;
}

}  // namespace kiln::detail
