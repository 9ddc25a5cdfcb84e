#pragma once

#include <utility>
#include <vector>

#include <kiln/ast/builder/handle.hpp>
#include <kiln/ast/builder/trace.hpp>

namespace kiln::detail {

/// A container that grows copies its values, and destroys the old ones at once. Inside a branch,
/// each copy must then be the old variable, as it is for the threads that skip the branch.
struct Relocations {
  struct Copy {
    const Handle* handle = nullptr;  ///< Only compared.
    InsertionPoint point{};          ///< The copy's, or the original's once that is destroyed.
    bool replaces_original = false;
  };

  /// The latest copy of a variable, unless that has been used.
  static Copy& latest(const Trace& trace, VariableId variable) {
    std::vector<Copy>& copies = Builder::current().state<Relocations>().copies;
    if (copies.size() <= variable) copies.resize(trace.program.variables.size());
    return copies[variable];
  }

  std::vector<Copy> copies;
};

KILN_API Handle::Handle(NodeId value, SourceLocation where) : node_(value) {
  Trace& trace = Builder::current(where).trace();
  trace.limits.count_value(trace.program, trace.where());
  point_ = trace.now();
  where_ = trace.where();
  if (const VariableId original = variable_in(trace);
      original != no_node && trace.statements.scope_id() != 0) {
    Relocations::Copy& copy = Relocations::latest(trace, original);
    if (!copy.replaces_original) copy = {this, point_};
  }
}

KILN_API Handle::Handle(const void* tree, Lower lower, SourceLocation where)
    : Handle(no_node, where) {
  tree_ = tree;
  lower_ = lower;
}

KILN_API Handle::Handle(ElementTag, NodeId place) : Handle(place) { state_ = State::element; }

KILN_API Handle::Handle(const Handle& other) : Handle(other.place(Role::temporary)) {}

KILN_API Handle::~Handle() {
  Trace* trace = Trace::active();
  if (trace == nullptr || !trace->made(point_)) return;
  end_as_copy(*trace);
  const VariableId variable = state_ == State::settled ? variable_in(*trace) : no_node;
  if (!trace->is_outside_region(point_)) {
    if (variable != no_node) trace->release(variable);
    return;
  }
  if (variable != no_node) {
    Relocations::Copy& copy = Relocations::latest(*trace, variable);
    if (copy.handle != nullptr && trace->is_fresh(copy.point)) {
      copy = {copy.handle, point_, true};
      return;
    }
  }
  trace->defer_error(trace->where(),
                     {"a value that was made at ", where_,
                      " is destroyed inside a device branch or loop, which happens once, while "
                      "tracing. Assign to the value instead of removing or replacing it"});
}

/// The variable that the value is, or is still only a copy of. Else `no_node`.
KILN_API VariableId Handle::variable_in(const Trace& trace) const {
  const std::vector<Node>& nodes = trace.program.nodes;
  return node_ < nodes.size() && nodes[node_].is(Op::variable) ? nodes[node_].variable() : no_node;
}

/// Once it is used, a copy stands for its original only if the original is already destroyed.
KILN_API void Handle::end_as_copy(Trace& trace) const {
  const bool may_replace = state_ != State::settled && trace.statements.has_blocks();
  const VariableId original = may_replace ? variable_in(trace) : no_node;
  if (original == no_node) return;
  Relocations::Copy& copy = Relocations::latest(trace, original);
  if (copy.handle != this) return;
  if (copy.replaces_original) {
    point_ = copy.point;
    state_ = State::settled;
  }
  copy = {};
}

KILN_API Trace& Handle::visit() const {
  Trace& trace = Builder::current(Trace::active() == nullptr ? where_ : SourceLocation{}).trace();
  if (trace.made(point_)) end_as_copy(trace);
  trace.check_visible(point_, where_);
  return trace;
}

KILN_API NodeId Handle::expression() const {
  if (node_ != no_node) return node_;
  const SourceLocation resume = Builder::current().where();
  node_ = lower_(tree_);
  Builder::current(resume);
  return node_;
}

KILN_API NodeId Handle::place(Role role) const {
  if (state_ == State::field) return Builder::current().member(whole_->place(role), node_);
  Trace& trace = visit();
  if (state_ == State::element) {
    if (trace.is_fresh(point_) && !std::exchange(is_spent_, true)) return node_;
    node_ = freeze_place(trace, node_);
  } else if (state_ == State::pending) {
    const NodeId value = expression();
    node_ = trace.declare(point_, {&trace.program.type(value), role}, value, where_);
  }
  state_ = State::settled;
  return node_;
}

KILN_API bool Handle::take_inline() const {
  if (state_ != State::pending) return false;
  const Trace& trace = visit();
  return state_ == State::pending && trace.is_fresh(point_) && !std::exchange(is_spent_, true);
}

KILN_API NodeId Handle::take() const {
  if (take_inline()) return expression();
  const NodeId value = place(Role::temporary);
  Trace& trace = Builder::current().trace();
  const Node& whole = whole_of(trace.program, value);
  if (whole.is(Op::variable)) trace.release(whole.variable());
  return value;
}

KILN_API const Type& Handle::type() const {
  return state_ == State::field ? *whole_->type().fields[node_].type
                                : Builder::current().type(expression());
}

KILN_API void Handle::alias() const {
  visit();
  state_ = State::settled;
}

KILN_API void Handle::declare_as(std::string name) const {
  Program& program = visit().program;
  const NodeId variable = place();
  program.variables[program[variable].variable()].name = std::move(name);
}

KILN_API NodeId Handle::copy_at_point(Trace& trace, NodeId value) const {
  const Node& node = trace.program[value];
  if (node.is(Op::constant)) return value;
  return trace.declare(point_, {node.type, Role::temporary}, value, where_);
}

/// A copy of `place`, with its pointer and indices as they were when this handle was made.
KILN_API NodeId Handle::freeze_place(Trace& trace, NodeId place) const {
  Node node = trace.program[place];
  if (node.is(Op::variable)) return place;
  const bool has_whole = is_part(trace.program, node);
  for (std::size_t k = node.operands.size(); k-- > 0;) {
    NodeId& operand = node.operands[k];
    operand = k == 0 && has_whole ? freeze_place(trace, operand) : copy_at_point(trace, operand);
  }
  return add_node(trace.program, std::move(node));
}

}  // namespace kiln::detail
