#pragma once

#include <kiln/core/warning.hpp>
#include <kiln/lang/control/branch.hpp>

namespace kiln {
namespace detail {

KILN_API void trace_body(Callback<void()> body, bool captures_nothing) {
  const Trace& trace = Trace::current();
  const SourceLocation where = trace.where();
  const Point start = trace.now();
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
    : Branch(Trace::current(condition.handle().where()), condition.handle().take(), body,
             captures_nothing) {
  user_statement_ = condition.lifetime();
}

KILN_API Branch::Branch(Trace& trace, NodeId condition, Callback<void()> body,
                        bool captures_nothing)
    : statement_(trace.record({.kind = Statement::Kind::branch, .value = condition})) {
  ScopedArm arm(trace, statement_, Trace::Arm::body);
  trace_body(body, captures_nothing);
  arm.close();
  mark_end(trace);
}

KILN_API void Branch::mark_end(Trace& trace) {
  point_ = trace.now();
  end_ = trace.mark();
}

KILN_API void Branch::check_continues(Trace& trace) {
  trace.check_visible(point_, trace.where());
  if (std::exchange(is_continued_, true)) {
    fail<TraceError>(trace.where(), {"this if_ already has an else_ or an else_if_"});
  }
}

KILN_API Branch Branch::extend(const Condition& condition, Callback<void()> body,
                               bool captures_nothing) {
  Trace& trace = Trace::current(condition.handle().where());
  check_continues(trace);
  // Within one C++ statement, all that follows the last arm belongs to the new condition.
  if (user_statement_.expired() && trace.has_effects_after(end_)) {
    fail<TraceError>(
        trace.where(),
        {"other statements stand between this else_if_ or case_ and the arm before it. "
         "Write the whole chain as one expression"});
  }
  const NodeId test = condition.handle().take();
  ScopedArm arm(trace, statement_, Trace::Arm::otherwise, end_);
  Branch next(trace, test, body, captures_nothing);
  arm.close();
  next.mark_end(trace);
  next.user_statement_ = condition.lifetime();
  return next;
}

KILN_API void Branch::finish(Callback<void()> body, bool captures_nothing, SourceLocation where) {
  Trace& trace = Trace::current(where);
  check_continues(trace);
  if (!trace.is_fresh(point_)) {
    fail<TraceError>(where, {"other statements stand between this else_ and its if_. Write "
                             "if_(...).else_(...) as one expression"});
  }
  ScopedArm arm(trace, statement_, Trace::Arm::otherwise, end_);
  trace_body(body, captures_nothing);
  arm.close();
}

KILN_API NodeId Guard::join(const Operation& operation, NodeId right) const {
  Trace& trace = Trace::current();
  const Handle& left = condition_.handle();
  if (!trace.has_statements_after(mark_)) {
    return trace.apply(operation, types::boolean, {left.take(), right});
  }

  // The right operand recorded statements, so they go under `if (left)` or `if (!left)`.
  const NodeId result = left.place(Variable::Role::temporary);
  const bool is_and = operation.code == Code::logical_and;
  const NodeId test = is_and ? result : trace.apply(ops::logical_not, types::boolean, {result});
  trace.record_at(mark_, {.kind = Statement::Kind::branch, .value = test});
  ScopedArm arm(trace, mark_, Trace::Arm::body, mark_);
  trace.assign(result, right);
  arm.close();
  return result;
}

}  // namespace detail

KILN_API void return_(detail::SourceLocation where) {
  detail::Trace::current(where).record({.kind = detail::Statement::Kind::leave});
}

KILN_API void return_if(const detail::Condition& condition) {
  if_(condition, [] { return_(); });
}

}  // namespace kiln
