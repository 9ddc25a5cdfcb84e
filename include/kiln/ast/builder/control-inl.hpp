#pragma once

#include <utility>

#include <kiln/ast/builder/control.hpp>
#include <kiln/ast/builder/trace.hpp>
#include <kiln/ast/lint/probe.hpp>
#include <kiln/core/warning.hpp>

namespace kiln::detail {

KILN_API ScopedArm::ScopedArm(Mark statement, Arm arm)
    : trace_(Trace::active()), where_(trace_->where()) {
  trace_->statements.enter(statement, arm, where_);
}

KILN_API ScopedArm::ScopedArm(Mark statement, Arm arm, Mark mark)
    : trace_(Trace::active()), where_(trace_->where()) {
  trace_->statements.enter_with(statement, arm, mark, where_);
}

KILN_API ScopedArm::~ScopedArm() {
  if (!is_open()) return;
  trace_->defer_error(where_,
                      {"a C++ break, return, goto or exception left this device block. Those "
                       "act once, while tracing: use break_(), return_() or throw_<E>()"});
  close();
}

KILN_API void ScopedArm::close() { std::exchange(trace_, nullptr)->statements.leave(); }

KILN_API void record_branch(NodeId condition, Callback<void()> body, Callback<void()> otherwise) {
  const Mark branch =
      Builder::current().trace().record({.kind = Statement::Kind::branch, .value = condition});
  for (const Arm side : {Arm::body, Arm::otherwise}) {
    ScopedArm arm(branch, side);
    side == Arm::body ? body() : otherwise();
    arm.close();
  }
}

KILN_API NodeId select_by_branch(NodeId condition, const Type& type, NodeId initial,
                                 Callback<NodeId()> chosen, Callback<NodeId()> otherwise) {
  const Builder builder = Builder::current();
  const NodeId result = builder.declare(type, initial);
  const auto take = [&](ProbedBlock::Kind kind, Callback<NodeId()> arm) {
    run_block(builder.trace(), kind, [&] {
      if (const NodeId value = arm(); value != no_node) builder.assign(result, value);
    });
  };
  record_branch(
      condition, [&] { take(ProbedBlock::Kind::arm, chosen); },
      [&] { take(ProbedBlock::Kind::else_arm, otherwise); });
  return result;
}

KILN_API ShortCircuit::ShortCircuit(NodeId left)
    : left_(left), mark_(Trace::active()->statements.mark()) {}

KILN_API NodeId ShortCircuit::join(Op op, NodeId right) const {
  const Builder builder = Builder::current();
  Trace& trace = builder.trace();
  if (!trace.statements.has_statements_after(mark_))
    return builder.apply(op, types::boolean, {left_.take(), right});

  // The right operand recorded statements, so they go under `if (left)` or `if (!left)`.
  const NodeId result = left_.place(Role::temporary);
  const NodeId test =
      op == Op::logical_and ? result : builder.apply(Op::logical_not, types::boolean, {result});
  trace.limits.count_statement(trace.program, trace.where());
  trace.statements.replace(
      mark_, {.kind = Statement::Kind::branch, .value = test, .where = trace.where()});
  ScopedArm arm(mark_, Arm::body, mark_);
  builder.assign(result, right);
  arm.close();
  return result;
}

KILN_API LoopBounds::LoopBounds(NodeId start, NodeId stop, NodeId step)
    : start_(start), stop_(stop), step_(step) {
  if (Builder::current().known_integer(step) == 0) {
    fail<TraceError>(step_.where(),
                     {"the step of this range is 0. Give a positive or a negative step"});
  }
}

KILN_API void LoopBounds::set_unroll(int factor) {
  if (factor < 1)
    fail<TraceError>(start_.where(), {"cannot unroll by ", factor, ". Give 1 or more"});
  unroll_ = factor;
}

KILN_API Mark LoopBounds::record(NodeId& counter) const {
  Trace& trace = Builder::current(start_.where()).trace();
  const NodeId step = step_.place(Role::temporary);
  const NodeId stop = stop_.place(Role::temporary);
  const NodeId start = start_.place(Role::temporary);
  counter = make_variable(trace.program, {&trace.program.type(start), Role::counter});
  return trace.record({Statement::Kind::for_loop, counter, start, stop, step, unroll_});
}

KILN_API LoopCursor::LoopCursor(const LoopBounds& bounds)
    : arm_(bounds.record(counter_), Arm::body),
      start_(Trace::active()->now()),
      where_(Trace::active()->where()),
      runs_left_(count_runs(*Trace::active(), ProbedBlock::Kind::loop)) {
  if (runs_left_ == 0) arm_.close();
}

KILN_API void LoopCursor::operator++() {
  Trace& trace = Builder::current().trace();
  if (--runs_left_ > 0) return record_probe_marker(trace);
  if (trace.is_fresh(start_)) {
    warn(where_, {"this loop does nothing in the kernel. Host variables change once, while "
                  "tracing: use a Var"});
  }
  arm_.close();
}

KILN_API void record_while(Callback<NodeId()> condition, Callback<void()> body,
                           SourceLocation where) {
  const Builder builder = Builder::current(where);
  const SourceLocation start = builder.where();
  ScopedArm loop(builder.trace().record({.kind = Statement::Kind::loop}), Arm::body);
  const NodeId is_done = builder.apply(Op::logical_not, types::boolean, {condition()});
  record_branch(is_done, [] { record_jump(Jump::break_loop, {}); }, [] {});
  // The body may be empty: the condition can do all the work.
  run_block(Builder::current(start).trace(), ProbedBlock::Kind::loop, body);
  loop.close();
}

KILN_API void record_jump(Jump jump, SourceLocation where) {
  using Kind = Statement::Kind;
  Trace& trace = Builder::current(where).trace();
  demand(jump == Jump::return_ || trace.statements.scope().is_in_loop, {},
         {jump == Jump::break_loop ? "break_()" : "continue_()",
          " is not inside a device loop, or would leave the function of a map, a reduction or a "
          "scan. A plain C++ loop is unrolled while tracing: write for (auto i : range(n)) or "
          "while_"});
  trace.record({.kind = jump == Jump::return_      ? Kind::return_
                        : jump == Jump::break_loop ? Kind::break_loop
                                                   : Kind::continue_loop});
}

}  // namespace kiln::detail
