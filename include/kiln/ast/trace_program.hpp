// From a lambda to a finished tree: the steps that see a whole program once, in their order.
#pragma once

#include <string>
#include <utility>

#include <kiln/ast/builder/trace.hpp>
#include <kiln/ast/captures/pass_captures.hpp>
#include <kiln/ast/checks/explicit_accesses.hpp>
#include <kiln/ast/checks/lifetimes.hpp>
#include <kiln/ast/checks/sink_into_arms.hpp>

namespace kiln::detail {

/// Runs `body`, which declares a kernel's parameters and records its statements.
inline Program record_program(std::string name, SourceLocation where, Callback<void()> body) {
  Program program;
  // A short lambda that is traced at each call would otherwise spend its time growing these.
  program.nodes.reserve(64);
  program.variables.reserve(24);
  program.functions.push_back({.name = std::move(name), .where = where});
  program.kernel().parameters.reserve(8);
  Trace trace(program, where);
  body();
  trace.finish();
  return program;
}

/// Looks for the user's mistakes in a recorded program, and readies it for the passes.
inline void finish_program(Program& program) {
  for (const auto& hook : program.hooks) hook->on_finish(program);
  check_lifetimes(program);
  sink_into_arms(program);
  pass_captures(program);
  make_accesses_explicit(program);
}

inline Program trace_program(std::string name, SourceLocation where, Callback<void()> body) {
  Program program = record_program(std::move(name), where, body);
  finish_program(program);
  return program;
}

}  // namespace kiln::detail
