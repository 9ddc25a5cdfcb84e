// Short ways for a pass to write new expressions and statements.
#pragma once

#include <utility>

#include <kiln/ast/fold.hpp>
#include <kiln/ast/walk.hpp>

namespace kiln::detail {

class Maker {
 public:
  explicit Maker(Program& target) : program(target), where(target.kernel().where) {}

  NodeId integer(std::int64_t value, const Type& type = types::i32) const {
    return make_integer(program, type, value);
  }
  NodeId truth(bool holds) const { return make_constant(program, types::boolean, holds ? 1 : 0); }
  NodeId cast(NodeId value, const Type& to) const { return make_cast(program, value, to); }

  NodeId operation(Op op, const Type& type, NodeIds operands = {}) const {
    return make_operation(program, op, type, std::move(operands), where);
  }

  /// An operator, with C++'s conversions. Constants are folded.
  NodeId apply(Op op, NodeId a, NodeId b) const {
    return folded(operation(op, result_type(op, program.type(a), program.type(b)), {a, b}));
  }
  NodeId negation(NodeId test) const {
    return folded(operation(Op::logical_not, types::boolean, {test}));
  }
  NodeId select(NodeId test, NodeId a, NodeId b) const {
    return folded(operation(Op::select, program.type(a), {test, a, b}));
  }

  /// `pointer[index]`, with no check.
  NodeId element(NodeId pointer, NodeId index) const {
    return operation(Op::element, *program.type(pointer).element,
                     {pointer, cast(index, types::i64), integer(unknown_extent, types::i64),
                      integer(1, types::i64)});
  }
  NodeId address(NodeId place) const {
    return operation(Op::address, pointer_to(program.type(place)), {place});
  }

  // These add a statement to `out`. Those that declare a variable return a node that names it.

  NodeId declare(Region& out, Variable variable, NodeId value = no_node) const {
    const NodeId name = make_variable(program, std::move(variable));
    out.push_back({.kind = Kind::declare, .target = name, .value = value, .where = where});
    return name;
  }
  NodeId declare(Region& out, NodeId value) const {
    return declare(out, {&program.type(value), Role::temporary}, value);
  }

  void assign(Region& out, NodeId target, NodeId value) const {
    out.push_back({.kind = is_in_memory(program, target) ? Kind::store : Kind::assign,
                   .target = target,
                   .value = value,
                   .where = where});
  }

  void perform(Region& out, Op op, NodeIds operands = {}) const {
    out.push_back(make_effect(program, op, std::move(operands), where));
  }

  void branch(Region& out, NodeId test, Region body, Region otherwise = {}) const {
    out.push_back({.kind = Kind::branch,
                   .value = test,
                   .where = where,
                   .body = std::move(body),
                   .otherwise = std::move(otherwise)});
  }

  void break_if(Region& out, NodeId test) const {
    branch(out, test, {{.kind = Kind::break_loop, .where = where}});
  }

  /// A loop whose body is yet to be written. Its `target` is the counter.
  Statement count(NodeId start, NodeId stop) const {
    const NodeId counter = make_variable(program, {&program.type(stop), Role::counter});
    return {Kind::for_loop, counter, start, stop, integer(1), 0, {}, where};
  }

  Program& program;
  SourceLocation where;  ///< Of all that it makes.

 private:
  using Kind = Statement::Kind;

  NodeId folded(NodeId id) const {
    Node node = program[id];
    return fold(program, node);
  }
};

inline void append_statements(Region& to, Region statements) {
  for (Statement& statement : statements) to.push_back(std::move(statement));
}

}  // namespace kiln::detail
