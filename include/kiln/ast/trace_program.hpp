// From a lambda to a finished tree: the steps that see a whole program once, in their order.
#pragma once

#include <string>
#include <utility>

#include <kiln/ast/analysis/pointers.hpp>
#include <kiln/ast/builder/trace.hpp>
#include <kiln/ast/checks/explicit_accesses.hpp>
#include <kiln/ast/checks/lifetimes.hpp>
#include <kiln/ast/checks/sink_into_arms.hpp>

namespace kiln::detail {

/// Runs `body`, which declares a kernel's parameters and records its statements.
inline Program trace_program(std::string name, SourceLocation where, Callback<void()> body) {
  Program program;
  program.functions.push_back({.name = std::move(name), .where = where});
  Trace trace(program, where);
  body();
  trace.finish();
  for (const auto& hook : program.hooks) hook->on_finish(program);
  check_lifetimes(program);
  sink_into_arms(program);
  program.uses_other_arrays = trace.has_used_arrays();
  for (const Node& node : program.nodes)
    program.uses_other_arrays |= constant_address(program, node).value_or(0) != 0;
  make_accesses_explicit(program);
  return program;
}

}  // namespace kiln::detail
