#pragma once

#include <kiln/ast/build.hpp>
#include <kiln/core/warning.hpp>
#include <kiln/lang/control/loop.hpp>

namespace kiln {
namespace detail {

KILN_API Bounds::Bounds(NodeId start, NodeId stop, NodeId step)
    : start_(start), stop_(stop), step_(step) {
  if (integer_value(Trace::current().program()[step]) == 0) {
    fail<TraceError>(step_.where(),
                     {"the step of this range is 0. Give a positive or a negative step"});
  }
}

KILN_API void Bounds::set_unroll(int factor) {
  if (factor < 1)
    fail<TraceError>(start_.where(), {"cannot unroll by ", factor, ". Give 1 or more"});
  unroll_ = factor;
}

KILN_API Trace::Mark Bounds::record(NodeId& counter) const {
  Trace& trace = Trace::current(start_.where());
  const NodeId step = step_.place(Variable::Role::temporary);
  const NodeId stop = stop_.place(Variable::Role::temporary);
  const NodeId start = start_.place(Variable::Role::temporary);
  counter = trace.variable({&trace.program().type(start), Variable::Role::counter});
  return trace.record({Statement::Kind::count, counter, start, stop, step, unroll_});
}

KILN_API void LoopCursor::operator++() {
  if (Trace::current().is_fresh(start_)) {
    warn(where_, {"this loop does nothing in the kernel. Host variables change once, while "
                  "tracing: use a Var"});
  }
  arm_.close();
}

KILN_API void trace_while(Callback<NodeId()> condition, Callback<void()> body,
                          SourceLocation where) {
  Trace& trace = Trace::current(where);
  ScopedArm loop(trace, trace.record({.kind = Statement::Kind::loop}), Trace::Arm::body);
  const NodeId is_done = trace.apply(ops::logical_not, types::boolean, {condition()});
  ScopedArm exit(trace, trace.record({.kind = Statement::Kind::branch, .value = is_done}),
                 Trace::Arm::body);
  trace.record({.kind = Statement::Kind::break_loop});
  exit.close();
  body();  // It may be empty: the condition can do all the work.
  loop.close();
}

inline void record_jump(Statement::Kind kind, const char* name, SourceLocation where) {
  Trace& trace = Trace::current(where);
  if (!trace.is_in_loop()) {
    fail<TraceError>(trace.where(), {name,
                                     " is not inside a device loop. A plain C++ loop is unrolled "
                                     "while tracing: write for (auto i : range(n)) or while_"});
  }
  trace.record({.kind = kind});
}

}  // namespace detail

KILN_API void break_(detail::SourceLocation where) {
  detail::record_jump(detail::Statement::Kind::break_loop, "break_()", where);
}

KILN_API void continue_(detail::SourceLocation where) {
  detail::record_jump(detail::Statement::Kind::continue_loop, "continue_()", where);
}

}  // namespace kiln
