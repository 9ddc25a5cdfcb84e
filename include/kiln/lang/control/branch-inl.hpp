#pragma once

#include <kiln/ast/builder/trace.hpp>
#include <kiln/core/warning.hpp>
#include <kiln/lang/control/branch.hpp>

namespace kiln::detail {

KILN_API void trace_body(Callback<void()> body, bool captures_nothing) {
  Trace& trace = Builder::current().trace();
  const SourceLocation where = trace.where();
  const InsertionPoint start = trace.now();
  body();
  if (!trace.is_fresh(start)) return;
  if (captures_nothing) {
    fail<TraceError>(where, {"this block does nothing. A C++ return leaves only the lambda: to end "
                             "the thread, call return_()"});
  }
  warn(where, {"this block does nothing in the kernel. Host variables change once, while tracing: "
               "use a Var, or return_() to end the thread"});
}

KILN_API Branch::Branch(const Condition& condition, Callback<void()> body, bool captures_nothing)
    : Branch(Builder::current(condition.handle().where()).trace(), condition.handle().take(), body,
             captures_nothing) {
  user_statement_ = condition.lifetime();
}

KILN_API Branch::Branch(Trace& trace, NodeId condition, Callback<void()> body,
                        bool captures_nothing)
    : statement_(trace.record({.kind = Statement::Kind::branch, .value = condition})) {
  ScopedArm arm(statement_, Arm::body);
  trace_body(body, captures_nothing);
  arm.close();
  mark_end(trace);
}

KILN_API void Branch::mark_end(Trace& trace) {
  point_ = trace.now();
  end_ = trace.statements.mark();
}

KILN_API void Branch::check_continues(Trace& trace) {
  trace.check_visible(point_, trace.where());
  demand(!std::exchange(is_continued_, true), {}, {"this if_ already has an else_ or an else_if_"});
}

KILN_API Branch Branch::extend(const Condition& condition, Callback<void()> body,
                               bool captures_nothing) {
  Trace& trace = Builder::current(condition.handle().where()).trace();
  check_continues(trace);
  // Within one C++ statement, all that follows the last arm belongs to the new condition.
  demand(!user_statement_.expired() || !trace.statements.has_effects_after(trace.program, end_), {},
         {"other statements stand between this else_if_ or case_ and the arm before it. "
          "Write the whole chain as one expression"});
  const NodeId test = condition.handle().take();
  ScopedArm arm(statement_, Arm::otherwise, end_);
  Branch next(trace, test, body, captures_nothing);
  arm.close();
  next.mark_end(trace);
  next.user_statement_ = condition.lifetime();
  return next;
}

KILN_API void Branch::finish(Callback<void()> body, bool captures_nothing, SourceLocation where) {
  Trace& trace = Builder::current(where).trace();
  check_continues(trace);
  if (!trace.is_fresh(point_)) {
    fail<TraceError>(where, {"other statements stand between this else_ and its if_. Write "
                             "if_(...).else_(...) as one expression"});
  }
  ScopedArm arm(statement_, Arm::otherwise, end_);
  trace_body(body, captures_nothing);
  arm.close();
}

}  // namespace kiln::detail
