// Visiting and rewriting a program. Everything here takes time in proportion to its size.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <utility>
#include <vector>

#include <kiln/ast/build.hpp>
#include <kiln/core/callback.hpp>

namespace kiln::detail {

/// One small number for each node or variable. It is the type of `NodeIds`, to spare the compiler.
using Table = std::vector<std::uint32_t>;

inline std::array<NodeId*, 4> operands_of(Statement& statement) {
  return {&statement.target, &statement.value, &statement.stop, &statement.step};
}

inline std::array<NodeId, 4> operands_of(const Statement& statement) {
  return {statement.target, statement.value, statement.stop, statement.step};
}

/// Whether the statement has a value, and that value is of this `Op` or `Category`.
bool value_is(const Program& program, const Statement& statement, auto kind) {
  return statement.value != no_node && program[statement.value].is(kind);
}

/// Visits inner blocks before the block that holds them. `visit` may change its block.
inline void for_each_region(Region& block, Callback<void(Region&)> visit) {
  for (Statement& statement : block) {
    if (!statement.body.empty()) for_each_region(statement.body, visit);
    if (!statement.otherwise.empty()) for_each_region(statement.otherwise, visit);
  }
  visit(block);
}

inline void for_each_region(Program& program, Callback<void(Region&)> visit) {
  for (Function& function : program.functions) for_each_region(function.body, visit);
}

/// Visits statements in the order in which they are written.
inline void for_each_statement(const Region& block, Callback<void(const Statement&)> visit) {
  for (const Statement& statement : block) {
    visit(statement);
    for_each_statement(statement.body, visit);
    for_each_statement(statement.otherwise, visit);
  }
}

inline void for_each_statement(const Program& program, Callback<void(const Statement&)> visit) {
  for (const Function& function : program.functions) for_each_statement(function.body, visit);
}

/// Whether `test` holds for a statement of the region, at any depth.
inline bool any_statement(const Region& region, Callback<bool(const Statement&)> test) {
  for (const Statement& each : region) {
    if (test(each) || any_statement(each.body, test) || any_statement(each.otherwise, test))
      return true;
  }
  return false;
}

inline bool any_statement(const Program& program, Callback<bool(const Statement&)> test) {
  for (const Function& function : program.functions) {
    if (any_statement(function.body, test)) return true;
  }
  return false;
}

/// Visits the nodes of an expression, operands first, as often as each would be printed. `visit`
/// may add nodes.
inline void for_each_operand(const Program& program, NodeId id, Callback<void(NodeId)> visit) {
  for (std::size_t k = 0; k < program[id].operands.size(); ++k)
    for_each_operand(program, program[id].operands[k], visit);
  visit(id);
}

/// Visits the nodes of all expressions of a statement, but not those in its regions.
inline void for_each_operand(const Program& program, const Statement& statement,
                             Callback<void(NodeId)> visit) {
  for (const NodeId id : operands_of(statement)) {
    if (id != no_node) for_each_operand(program, id, visit);
  }
}

/// Rebuilds one block: `expand` moves into `out` whatever should stand for each statement.
inline void rebuild(Region& block, Callback<void(Statement&, Region& out)> expand) {
  Region out;
  out.reserve(block.size());
  for (Statement& statement : block) expand(statement, out);
  block.swap(out);
}

/// Rebuilds every block, inner ones first.
inline void replace_statements(Program& program, Callback<void(Statement&, Region& out)> expand) {
  for_each_region(program, [&](Region& block) { rebuild(block, expand); });
}

inline void prepend(Region& block, Statement statement) {
  block.push_back(std::move(statement));
  for (std::size_t k = block.size() - 1; k > 0; --k) std::swap(block[k], block[k - 1]);
}

/// Whether the statement is a return, or holds one.
inline bool may_return(const Statement& statement) {
  const auto returns = [](const Statement& each) { return each.kind == Statement::Kind::return_; };
  return returns(statement) || any_statement(statement.body, returns) ||
         any_statement(statement.otherwise, returns);
}

/// The `c` of a statement that is `if (!c) break;`, with which a `while` loop starts. For any other
/// statement it is `no_node`.
inline NodeId while_condition(const Program& program, const Statement& statement) {
  const bool only_breaks = statement.kind == Statement::Kind::branch &&
                           statement.otherwise.empty() && statement.body.size() == 1 &&
                           statement.body[0].kind == Statement::Kind::break_loop;
  return only_breaks && value_is(program, statement, Op::logical_not)
             ? program[statement.value].operands[0]
             : no_node;
}

/// How often each node would be printed in `scope`, which is a region or the whole program.
Table count_uses(const Program& program, const auto& scope) {
  // Counts stop here, since each shared node may double them.
  constexpr std::uint32_t many = 1 << 20;
  Table uses(program.nodes.size());
  for_each_statement(scope, [&](const Statement& statement) {
    for (const NodeId operand : operands_of(statement)) {
      if (operand != no_node) ++uses[operand];
    }
  });
  for (std::size_t id = uses.size(); id-- > 0;) {
    for (const NodeId operand : program.nodes[id].operands) {
      uses[operand] = std::min(uses[operand] + uses[id], many);
    }
  }
  return uses;
}
inline Table count_uses(const Program& program) { return count_uses(program, program); }

/// How often each variable's name would be printed, counting its declaration.
inline Table count_mentions(const Program& program) {
  const Table uses = count_uses(program);
  Table mentions(program.variables.size());
  for (NodeId id = 0; id < uses.size(); ++id) {
    if (program[id].is(Op::variable)) mentions[program[id].variable()] += uses[id];
  }
  return mentions;
}

/// Visits each node that a statement uses, operands first.
inline void for_each_node(const Program& program, Callback<void(NodeId, const Node&)> visit) {
  const Table uses = count_uses(program);
  for (NodeId id = 0; id < uses.size(); ++id) {
    if (uses[id] != 0) visit(id, program[id]);
  }
}

/// Whether `test` holds for a node that a statement uses. It is given unused nodes too, so that the
/// uses need not be counted in the usual case, where it holds for none.
bool any_node(const Program& program, std::predicate<const Node&> auto test) {
  NodeId id = 0;
  while (id < program.nodes.size() && !test(program[id])) ++id;
  if (id == program.nodes.size()) return false;
  for (const Table uses = count_uses(program); id < uses.size(); ++id) {
    if (uses[id] != 0 && test(program[id])) return true;
  }
  return false;
}

/// Rebuilds all expressions from the leaves up, and drops the nodes that nothing uses.
class Rewriter {
 public:
  explicit Rewriter(Program& program) : program_(program) {}

  /// `replace` gets a node's old id and the node with new operands, and adds what stands for it.
  void run(Callback<NodeId(NodeId, Node&)> replace) {
    const Table uses = count_uses(program_);
    std::vector<Node> old;
    old.swap(program_.nodes);
    program_.nodes.reserve(old.size() + old.size() / 8);  // Most passes add a few.
    new_ids_.assign(old.size(), no_node);
    for (NodeId id = 0; id < old.size(); ++id) {
      if (uses[id] == 0) continue;
      for (NodeId& operand : old[id].operands) operand = new_ids_[operand];
      new_ids_[id] = replace(id, old[id]);
    }
    for_each_region(program_, [&](Region& block) {
      for (Statement& statement : block) {
        for (NodeId* operand : operands_of(statement)) *operand = new_id(*operand);
      }
    });
  }

  /// What an old node became, or `no_node` if it has not been reached.
  NodeId new_id(NodeId old) const { return old == no_node ? no_node : new_ids_[old]; }

 private:
  Program& program_;
  NodeIds new_ids_;
};

/// Whether an operation of the program has any of these effects.
inline bool has_effects(const Program& program, Effects any) {
  return any_node(program, [any](const Node& node) { return node.has(any); });
}

/// Whether `node` is a field or an element of its first operand itself, not of what that points to.
inline bool is_part(const Program& program, const Node& node) {
  if (node.is(Op::member) || node.is(Op::guarded_place)) return true;
  return node.is_subscript() && program.type(node.operands[0]).is_array();
}

/// The variable or the element of memory that a place is part of.
inline NodeId id_of_whole(const Program& program, NodeId place) {
  while (is_part(program, program[place])) place = program[place].operands[0];
  return place;
}

inline const Node& whole_of(const Program& program, NodeId place) {
  return program[id_of_whole(program, place)];
}

/// Whether the node is a place that a pointer or a reference parameter leads to.
inline bool is_in_memory(const Program& program, NodeId place) {
  const Node& whole = whole_of(program, place);
  if (whole.is(Op::variable)) return program.variables[whole.variable()].is_reference;
  return whole.is_subscript();
}

/// Visits each operand of a call, with the variable of the callee that receives it.
inline void for_each_argument(const Program& program, const Node& call,
                              Callback<void(NodeId, VariableId)> visit) {
  const NodeId* argument = call.operands.data();
  for (const Parameter& parameter : program.functions[call.callee()].parameters) {
    for (VariableId id = parameter.first; id < parameter.end(); ++id) visit(*argument++, id);
  }
}

/// Visits the operands that `node` reads, as opposed to the places that it only names.
void for_each_read_operand(const Program& program, const Node& node,
                           std::invocable<std::size_t> auto visit) {
  if (node.operands.empty()) return;
  std::size_t k = 0;
  if (node.is(Op::call)) {
    return for_each_argument(program, node, [&](NodeId, VariableId parameter) {
      if (!program.variables[parameter].is_reference) visit(k);
      ++k;
    });
  }
  const bool names_first = node.is(Op::address) || node.is(Op::load) || node.is(Op::guarded_read) ||
                           node.is(Op::checker_use) || node.is(Op::changing) ||
                           is_part(program, node);
  for (k = names_first ? 1 : 0; k < node.operands.size(); ++k) visit(k);
}

/// Whether the node evaluates its operands after the first only in some cases.
inline bool is_lazy(const Node& node) {
  return node.is(Op::select) || node.is(Op::logical_and) || node.is(Op::logical_or);
}

/// Copies regions. The variables that they declare get copies too.
class Cloner {
 public:
  explicit Cloner(Program& program) : program_(program) { make_room(); }

  /// In the next copy, `with` stands for the variable, or for the node.
  void replace_variable(VariableId id, NodeId with) {
    make_room();
    variables_[id] = with;
  }
  void replace_node(NodeId id, NodeId with) {
    nodes_[id] = with;
    copied_.push_back(id);
  }

  void copy(const Region& region, Region& out) {
    make_room();
    copy_statements(region, out);
    for (const NodeId id : std::exchange(copied_, {})) nodes_[id] = no_node;
  }

  /// The copy shares its nodes with those of earlier calls.
  NodeId copy_expression(NodeId id) {
    make_room();
    return copy(id);
  }

 private:
  void make_room() {
    nodes_.resize(program_.nodes.size(), no_node);
    variables_.resize(program_.variables.size(), no_node);
  }

  void copy_statements(const Region& region, Region& out) {
    for (const Statement& old : region) {
      Statement statement{old.kind,       no_node,    copy(old.value), copy(old.stop),
                          copy(old.step), old.unroll, old.counting,    old.where};
      if (old.defines_target()) {
        const VariableId id = program_[old.target].variable();
        variables_[id] = make_variable(program_, program_.variables[id]);
      }
      statement.target = copy(old.target);
      copy_statements(old.body, statement.body);
      copy_statements(old.otherwise, statement.otherwise);
      out.push_back(std::move(statement));
    }
  }

  NodeId copy(NodeId id) {
    if (id == no_node) return no_node;
    if (nodes_[id] != no_node) return nodes_[id];
    Node node = program_[id];
    if (node.is(Op::variable))
      return variables_[node.variable()] != no_node ? variables_[node.variable()] : id;
    for (NodeId& operand : node.operands) operand = copy(operand);
    replace_node(id, add_node(program_, std::move(node)));
    return nodes_[id];
  }

  Program& program_;
  NodeIds nodes_, variables_;
  NodeIds copied_;  ///< Where `nodes_` is set.
};

}  // namespace kiln::detail
