#pragma once

#include <kiln/lang/control/select.hpp>

namespace kiln::detail {

KILN_API NodeId select_by_branch(NodeId condition, const Type& type, NodeId initial,
                                 Callback<NodeId()> chosen, Callback<NodeId()> otherwise) {
  Trace& trace = Trace::current();
  const NodeId result =
      trace.declare(trace.now(), {&type, Variable::Role::temporary}, initial, trace.where());
  const Trace::Mark branch = trace.record({.kind = Statement::Kind::branch, .value = condition});
  for (const Trace::Arm side : {Trace::Arm::body, Trace::Arm::otherwise}) {
    ScopedArm arm(trace, branch, side);
    const NodeId value = side == Trace::Arm::body ? chosen() : otherwise();
    if (value != no_node) trace.assign(result, value);
    arm.close();
  }
  return result;
}

}  // namespace kiln::detail
