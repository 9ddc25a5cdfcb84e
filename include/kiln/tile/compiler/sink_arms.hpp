// `select` evaluates only the arm that it chooses. But operations on tiles are statements, so those
// of an arm have been recorded before it.
#pragma once

#include <kiln/tile/compiler/behaviour.hpp>

namespace kiln::detail::untyped::tile_compiler {

class ArmSinker {
 public:
  /// Needs a pruned program. Leaves a branch for each `select` with an arm that loads a tile.
  static void run(Program& program) { ArmSinker(program).visit(program.kernel().body); }

 private:
  using Kind = Statement::Kind;

  explicit ArmSinker(Program& program)
      : program_(program), behaviours_(program, false), uses_(program.variables.size()) {
    for_each_statement(program, [&](const Statement& each) { count_reads(each, uses_); });
  }

  void count_reads(NodeId value, Table& counts) const {
    for_each_operand(program_, value, [&](NodeId id) {
      if (program_[id].is(Op::variable)) ++counts[program_[id].variable()];
    });
  }

  void count_reads(const Statement& statement, Table& counts) const {
    for (const NodeId operand : operands_of(statement)) {
      const bool is_declared = statement.kind == Kind::declare && operand == statement.target;
      if (operand != no_node && !is_declared) count_reads(operand, counts);
    }
  }

  void visit(Region& region) {
    Region done;
    for (Statement& statement : region) {
      if (statement.value != no_node && !statement.is_loop()) find_selects(statement.value, done);
      if (statement.is_loop() || statement.kind == Kind::branch) {
        visit(statement.body);
        visit(statement.otherwise);
      }
      done.push_back(std::move(statement));
    }
    region = std::move(done);
  }

  /// Those that are evaluated for certain.
  void find_selects(NodeId id, Region& before) {
    const Node node = program_[id];
    const bool is_lazy = node.is(Op::select) || node.is(Op::logical_and) || node.is(Op::logical_or);
    for (std::size_t k = 0; k < (is_lazy ? 1 : node.operands.size()); ++k)
      find_selects(node.operands[k], before);
    if (!node.is(Op::select)) return;
    Statement branch{.kind = Kind::branch, .value = node.operands[0], .where = node.where};
    branch.body = take_statements(node.operands[1], before);
    branch.otherwise = take_statements(node.operands[2], before);
    if (branch.body.empty() && branch.otherwise.empty()) return;

    const NodeId result = make_variable(program_, {node.type});
    uses_.resize(program_.variables.size());
    const auto finish = [&](Region& arm, NodeId value) {
      arm.push_back({.kind = Kind::assign, .target = result, .value = value, .where = node.where});
      visit(arm);
    };
    finish(branch.body, node.operands[1]);
    finish(branch.otherwise, node.operands[2]);
    before.push_back({.kind = Kind::declare, .target = result, .where = node.where});
    before.push_back(std::move(branch));
    program_.nodes[id] = program_[result];
  }

  /// The declarations since the last effect that only `arm` needs, if one of them loads a tile.
  Region take_statements(NodeId arm, Region& before) const {
    Table needs(uses_.size()), places;
    count_reads(arm, needs);
    bool loads = false;
    for (auto k = static_cast<std::uint32_t>(before.size()); k-- > 0;) {
      const Statement& statement = before[k];
      if (statement.kind != Kind::declare || behaviours_.of(statement).has_side_effects) break;
      const VariableId variable = program_[statement.target].variable();
      if (needs[variable] == 0 || needs[variable] != uses_[variable]) continue;
      places.push_back(k);
      loads |= statement.value != no_node && program_[statement.value].is(Op::load_tile);
      count_reads(statement, needs);
      for_each_statement(statement.body, [&](const Statement& each) { count_reads(each, needs); });
    }
    Region taken;
    if (!loads) return taken;
    for (const std::uint32_t k : places) {
      taken.insert(taken.begin(), std::move(before[k]));
      before.erase(before.begin() + k);
    }
    return taken;
  }

  Program& program_;
  Behaviours behaviours_;
  Table uses_;
};

}  // namespace kiln::detail::untyped::tile_compiler
