#pragma once

#include <kiln/ast/builder/trace.hpp>
#include <kiln/ast/lint/probe.hpp>
#include <kiln/core/warning.hpp>
#include <kiln/lang/control/branch.hpp>

namespace kiln::detail {

/// Traces an arm into the current block, and objects if it is empty.
inline void trace_arm(ProbedBlock::Kind kind, Callback<void()> body, bool captures_nothing) {
  Trace& trace = Builder::current().trace();
  const SourceLocation where = trace.where();
  const InsertionPoint start = trace.now();
  run_block(trace, kind, body);
  if (!trace.is_fresh(start)) return;
  if (captures_nothing) {
    fail<TraceError>(where, {"this block does nothing. A C++ return leaves only the lambda: to end "
                             "the thread, call return_()"});
  }
  warn(where, {"this block does nothing in the kernel. Host variables change once, while tracing: "
               "use a Var, or return_() to end the thread"});
}

/// The innermost branch of a chain, whose `else` is where the chain goes on.
struct Branch::LastArm {
  void record(Trace& trace, NodeId condition, Callback<void()> body, bool captures_nothing) {
    statement = trace.record({.kind = Statement::Kind::branch, .value = condition});
    ScopedArm arm(statement, Arm::body);
    trace_arm(ProbedBlock::Kind::arm, body, captures_nothing);
    arm.close();
  }

  void mark_end(Trace& trace) {
    point = trace.now();
    end = trace.statements.mark();
  }

  void check_continues(const Trace& trace) const {
    demand(!has_else, {}, {"this if_ already has an else_. That must be its last arm"});
    trace.check_visible(point, trace.where());
  }

  Mark statement = 0;
  Mark end = 0;  ///< What is recorded after this belongs to the condition of an `else_if_`.
  InsertionPoint point{};
  bool has_else = false;
};

KILN_API Branch::Branch(const Condition& condition, Callback<void()> body, bool captures_nothing)
    : Branch(std::make_shared<LastArm>(), condition) {
  Trace& trace = Builder::current(condition.handle().where()).trace();
  last_->record(trace, condition.handle().take(), body, captures_nothing);
  last_->mark_end(trace);
}

KILN_API Branch Branch::extend(const Condition& condition, Callback<void()> body,
                               bool captures_nothing) const {
  Trace& trace = Builder::current(condition.handle().where()).trace();
  last_->check_continues(trace);
  // Within one C++ statement, all that follows the last arm belongs to the new condition.
  demand(
      !user_statement_.expired() || !trace.statements.has_effects_after(trace.program, last_->end),
      {},
      {"other statements stand between this else_if_ or case_ and the arm before it. Move them "
       "before the chain or into an arm. If they are part of this condition, as a call of a device "
       "function is, write the whole chain as one expression"});
  const NodeId test = condition.handle().take();
  ScopedArm arm(last_->statement, Arm::otherwise, last_->end);
  last_->record(trace, test, body, captures_nothing);
  arm.close();
  last_->mark_end(trace);
  return {last_, condition};
}

KILN_API void Branch::finish(Callback<void()> body, bool captures_nothing,
                             SourceLocation where) const {
  Trace& trace = Builder::current(where).trace();
  last_->check_continues(trace);
  demand(trace.is_fresh(last_->point), {},
         {"other statements stand between this else_ or default_ and the arm before it. Move them "
          "before the chain, into an arm, or after the chain"});
  last_->has_else = true;
  ScopedArm arm(last_->statement, Arm::otherwise, last_->end);
  trace_arm(ProbedBlock::Kind::else_arm, body, captures_nothing);
  arm.close();
}

}  // namespace kiln::detail
