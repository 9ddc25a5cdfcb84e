// Moves a temporary into the next statement when that is its only use, so that the printed source
// has the user's statements and no others.
#pragma once

#include <kiln/ast/analysis/definitions.hpp>

namespace kiln::detail {

class TemporaryInliner {
 public:
  explicit TemporaryInliner(Program& program)
      : program_(program), definitions_(program), mentions_(count_mentions(program)) {}

  void run() {
    replace_statements(program_, [&](Statement& statement, Region& out) {
      while (!out.empty() && absorb(out.back(), statement)) out.pop_back();
      out.push_back(std::move(statement));
    });
  }

 private:
  /// Keeps lines readable, and the pass linear.
  static constexpr int most_nodes = 48;

  struct Survey {
    VariableId temporary;
    int nodes = 0;
    Effects effects = 0;
    bool found = false;
    bool is_conditional = false;
  };

  bool absorb(const Statement& earlier, Statement& statement) {
    if (earlier.kind != Statement::Kind::declare || earlier.value == no_node) return false;
    if (statement.kind == Statement::Kind::for_loop || statement.value == no_node) return false;
    const VariableId temporary = program_[earlier.target].variable();
    constexpr unsigned declaration_and_use = 2;
    if (program_.variables[temporary].role != Role::temporary ||
        !definitions_.is_fixed(temporary) || mentions_[temporary] != declaration_and_use) {
      return false;
    }

    Survey moved{temporary}, rest{temporary};
    survey(earlier.value, false, moved);
    survey(statement.value, false, rest);
    if (statement.changes_target()) {
      for (const NodeId operand : program_[statement.target].operands) survey(operand, false, rest);
    }
    if (!rest.found || moved.nodes + rest.nodes > most_nodes) return false;
    if ((moved.effects & effect::side_effects) != 0 && (rest.effects != 0 || rest.is_conditional))
      return false;
    if (moved.effects != 0 && (rest.effects & effect::side_effects) != 0) return false;

    statement.value = substitute(statement.value, temporary, earlier.value);
    if (statement.target != no_node)
      statement.target = substitute(statement.target, temporary, earlier.value);
    return true;
  }

  void survey(NodeId id, bool is_conditional, Survey& result) const {
    const Node& node = program_[id];
    if (!node.is(Op::load) && ++result.nodes > most_nodes) return;
    result.effects |= node.effects;
    if (node.is(Op::variable) && definitions_.is_pointed_to(node.variable())) {
      result.effects |= effect::reads;
    }
    if (node.is(Op::variable) && node.variable() == result.temporary) {
      result.found = true;
      result.is_conditional = is_conditional;
    }

    for (std::size_t k = 0; k < node.operands.size(); ++k) {
      survey(node.operands[k], is_conditional || (is_lazy(node) && k > 0), result);
    }
  }

  NodeId substitute(NodeId id, VariableId temporary, NodeId value) {
    Node node = program_[id];
    if (node.is(Op::variable)) return node.variable() == temporary ? value : id;
    for (NodeId& operand : node.operands) operand = substitute(operand, temporary, value);
    return node.operands == program_[id].operands ? id : add_node(program_, std::move(node));
  }

  Program& program_;
  Definitions definitions_;
  Table mentions_;
};

/// Needs unused variables to be pruned, since it counts their uses too.
/// Leaves effects in the same order, but no longer each in a statement of its own.
inline void inline_temporaries(Program& program) { TemporaryInliner(program).run(); }

}  // namespace kiln::detail
