#pragma once

#include <utility>

#include <kiln/ast/walk.hpp>
#include <kiln/lang/handle.hpp>

namespace kiln::detail {

KILN_API Handle::Handle(NodeId value, SourceLocation where) : node_(value) {
  Trace& trace = Trace::current(where);
  point_ = trace.note_made();
  where_ = trace.where();
}

KILN_API Handle::Handle(const void* tree, Lower lower, SourceLocation where)
    : Handle(no_node, where) {
  tree_ = tree;
  lower_ = lower;
}

KILN_API Handle::Handle(ElementTag, NodeId place) : Handle(place) { state_ = State::element; }

KILN_API Handle::Handle(const Handle& other) : Handle(other.place(Variable::Role::temporary)) {}

KILN_API Handle::~Handle() {
  if (Trace* trace = Trace::active()) trace->note_destroyed(point_, where_);
}

KILN_API Trace& Handle::visit() const {
  Trace& trace = Trace::current(Trace::active() == nullptr ? where_ : SourceLocation{});
  trace.check_visible(point_, where_);
  return trace;
}

KILN_API NodeId Handle::expression() const {
  if (node_ != no_node) return node_;
  const SourceLocation resume = Trace::current().where();
  node_ = lower_(tree_);
  Trace::current(resume);
  return node_;
}

KILN_API NodeId Handle::place(Variable::Role role) const {
  if (state_ == State::field) {
    const NodeId whole = whole_->place();
    Trace& trace = Trace::current();
    return trace.apply(ops::member, *trace.program().type(whole).fields[node_].type, {whole},
                       node_);
  }
  Trace& trace = visit();
  if (state_ == State::element) {
    if (trace.is_fresh(point_) && !std::exchange(is_spent_, true)) return node_;
    node_ = freeze_place(trace, node_);
  } else if (state_ == State::pending) {
    const NodeId value = expression();
    node_ = trace.declare(point_, {&trace.program().type(value), role}, value, where_);
  }
  state_ = State::settled;
  return node_;
}

KILN_API bool Handle::take_inline() const {
  return state_ == State::pending && visit().is_fresh(point_) && !std::exchange(is_spent_, true);
}

KILN_API NodeId Handle::take() const {
  return take_inline() ? expression() : place(Variable::Role::temporary);
}

KILN_API NodeId Handle::take_as_arm(bool is_rvalue) const {
  if (state_ == State::element || (state_ == State::pending && is_rvalue)) {
    Trace& trace = visit();
    if (!trace.is_fresh(point_) && !trace.has_written_since(point_) &&
        !std::exchange(is_spent_, true)) {
      return freeze_variables(trace, expression());
    }
  }
  return is_rvalue ? take() : place();
}

KILN_API void Handle::declare_as(std::string name) const {
  Program& program = visit().program();
  const NodeId variable = place();
  program.variables[program[variable].variable()].name = std::move(name);
}

KILN_API NodeId Handle::copy_at_point(Trace& trace, NodeId value) const {
  const Node& node = trace.program()[value];
  if (node.is(Code::constant)) return value;
  return trace.declare(point_, {node.type, Variable::Role::temporary}, value, where_);
}

/// The same place, with its pointer and indices as they were at the point.
KILN_API NodeId Handle::freeze_place(Trace& trace, NodeId place) const {
  Node node = trace.program()[place];
  if (node.is(Code::variable)) return place;
  const bool has_whole = is_part(trace.program(), node);
  for (std::size_t k = node.operands.size(); k-- > 0;) {
    NodeId& operand = node.operands[k];
    operand = k == 0 && has_whole ? freeze_place(trace, operand) : copy_at_point(trace, operand);
  }
  return add_node(trace.program(), std::move(node));
}

/// The same expression, with its variables as they were at the point.
KILN_API NodeId Handle::freeze_variables(Trace& trace, NodeId value) const {
  Node node = trace.program()[value];
  if (node.is(Code::variable)) return copy_at_point(trace, value);
  for (NodeId& operand : node.operands) operand = freeze_variables(trace, operand);
  return add_node(trace.program(), std::move(node));
}

KILN_API NodeId lower_operation(const Operation& operation, const Type& type,
                                std::initializer_list<NodeId> operands, SourceLocation where) {
  return Trace::current(where).apply(operation, type, operands);
}

}  // namespace kiln::detail
