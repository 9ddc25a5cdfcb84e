// Visiting and rewriting a program. Everything here takes time in proportion to its size.
#pragma once

#include <algorithm>
#include <array>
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

/// Visits inner blocks before the block that holds them. `visit` may change its block.
inline void for_each_block(Block& block, Callback<void(Block&)> visit) {
  for (Statement& statement : block) {
    if (!statement.body.empty()) for_each_block(statement.body, visit);
    if (!statement.otherwise.empty()) for_each_block(statement.otherwise, visit);
  }
  visit(block);
}

inline void for_each_block(Program& program, Callback<void(Block&)> visit) {
  for (Function& function : program.functions) for_each_block(function.body, visit);
}

/// Visits statements in the order in which they are written.
inline void for_each_statement(const Block& block, Callback<void(const Statement&)> visit) {
  for (const Statement& statement : block) {
    visit(statement);
    for_each_statement(statement.body, visit);
    for_each_statement(statement.otherwise, visit);
  }
}

inline void for_each_statement(const Program& program, Callback<void(const Statement&)> visit) {
  for (const Function& function : program.functions) for_each_statement(function.body, visit);
}

/// Rebuilds one block: `expand` moves into `out` whatever should stand for each statement.
inline void rebuild(Block& block, Callback<void(Statement&, Block& out)> expand) {
  Block out;
  out.reserve(block.size());
  for (Statement& statement : block) expand(statement, out);
  block.swap(out);
}

/// Rebuilds every block, inner ones first.
inline void replace_statements(Program& program, Callback<void(Statement&, Block& out)> expand) {
  for_each_block(program, [&](Block& block) { rebuild(block, expand); });
}

inline void prepend(Block& block, Statement statement) {
  block.push_back(std::move(statement));
  for (std::size_t k = block.size() - 1; k > 0; --k) std::swap(block[k], block[k - 1]);
}

/// Whether the statement is a return, or holds one.
inline bool may_leave(const Statement& statement) {
  bool result = statement.kind == Statement::Kind::leave;
  const auto note = [&](const Statement& inner) { result |= inner.kind == Statement::Kind::leave; };
  for_each_statement(statement.body, note);
  for_each_statement(statement.otherwise, note);
  return result;
}

/// How often each node would be printed, counted up to `many`.
inline Table count_uses(const Program& program) {
  constexpr std::uint32_t many = 1000;
  Table uses(program.nodes.size());
  for_each_statement(program, [&](const Statement& statement) {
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

/// Visits each node that a statement uses, operands first.
inline void for_each_node(const Program& program, Callback<void(NodeId, const Node&)> visit) {
  const Table uses = count_uses(program);
  for (NodeId id = 0; id < uses.size(); ++id) {
    if (uses[id] != 0) visit(id, program[id]);
  }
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
    program_.nodes.reserve(old.size());
    new_ids_.assign(old.size(), no_node);
    for (NodeId id = 0; id < old.size(); ++id) {
      if (uses[id] == 0) continue;
      for (NodeId& operand : old[id].operands) operand = new_ids_[operand];
      new_ids_[id] = replace(id, old[id]);
    }
    for_each_block(program_, [&](Block& block) {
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

/// The effects of every operation in the program.
inline Effects effects_of(const Program& program) {
  Effects effects = 0;
  for_each_node(program, [&](NodeId, const Node& node) { effects |= node.operation->effects; });
  return effects;
}

inline bool is_division(const Node& node) {
  return node.is(Code::divide) || node.is(Code::remainder) || node.is(Code::rounded_divide);
}

/// Whether `node` is a field or an element of its first operand itself, not of what that points to.
inline bool is_part(const Program& program, const Node& node) {
  if (node.is(Code::member) || node.is(Code::guarded)) return true;
  return (node.is(Code::element) || node.is(Code::index)) &&
         program.type(node.operands[0]).is_array();
}

/// The variable or the element of memory that a place is part of.
inline const Node& whole_of(const Program& program, NodeId place) {
  while (is_part(program, program[place])) place = program[place].operands[0];
  return program[place];
}

/// Visits each operand of a call, with the variable of the callee that receives it.
inline void for_each_argument(const Program& program, const Node& call,
                              Callback<void(NodeId, VariableId)> visit) {
  const NodeId* argument = call.operands.data();
  for (const Parameter& parameter : program.functions[call.payload].parameters) {
    for (VariableId id = parameter.first; id < parameter.end(); ++id) visit(*argument++, id);
  }
}

/// For each operand, whether it is a place that `node` names but does not read.
inline Table named_operands(const Program& program, const Node& node) {
  Table is_named(node.operands.size());
  if (node.is(Code::address) || is_part(program, node)) is_named[0] = 1;
  if (node.is(Code::call)) {
    std::size_t k = 0;
    for_each_argument(program, node, [&](NodeId, VariableId parameter) {
      is_named[k++] = program.variables[parameter].is_reference ? 1 : 0;
    });
  }
  return is_named;
}

}  // namespace kiln::detail
