// Which statements of a kernel are cut apart, which run once for the block, and which run in each
// thread.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include <kiln/ast/analysis/fact_graph.hpp>
#include <kiln/ast/cpu/queries.hpp>

namespace kiln::detail {

/// Which statements of a kernel must be taken apart, and which of the others are *scalar*: they
/// compute only with what all threads share, and can neither fail nor read memory.
class Placement {
 public:
  Placement(const Program& program, bool checks)
      : program_(program), levels_(race_free_uniformities(program)) {
    const Region& body = program.kernel().body;
    std::size_t statements = 0;
    for_each_statement(body, [&](const Statement&) { ++statements; });
    next_vertex_ = vertex_of(program, static_cast<VariableId>(program.variables.size()));
    FactGraph per_thread(next_vertex_ + statements);
    for_each_node(program, [&](NodeId id, const Node& node) {
      if (node.effects != 0 || !is_uniform(id) || may_be_checked(program, node, checks))
        per_thread.start(id);
      if (node.is(Op::variable)) per_thread.link(vertex_of(program, node.variable()), id);
      for (const NodeId operand : node.operands) per_thread.link(operand, id);
    });
    has_waits_ = survey(body).waits;
    link(body, per_thread);
    is_per_thread_ = per_thread.spread();
  }

  bool is_uniform(NodeId id) const { return levels_[id] <= Uniformity::block; }
  bool has_waits() const { return has_waits_; }
  bool is_scalar(NodeId id) const { return is_per_thread_[id] == 0; }
  bool is_scalar(const Statement& statement) const {
    return has_waits_ && is_per_thread_[vertices_.at(&statement)] == 0;
  }

  /// Whether the statement is cut apart. Ask only if all statements around it are.
  bool is_split(const Statement& statement) const { return split_.contains(&statement); }

 private:
  using Kind = Statement::Kind;

  struct Contents {
    bool waits = false, leaves_loop = false, returns = false;
  };

  Contents survey(const Region& region) {
    Contents all;
    for (const Statement& statement : region) {
      const Contents a = survey(statement.body), b = survey(statement.otherwise);
      const bool is_return = statement.kind == Kind::return_;
      const Contents own{is_wait(program_, statement) || a.waits || b.waits,
                         statement.is_jump()
                             ? !is_return
                             : !statement.is_loop() && (a.leaves_loop || b.leaves_loop),
                         is_return || a.returns || b.returns};
      const bool may_end_block = is_return || (own.returns && statement.kind == Kind::branch &&
                                               is_uniform(statement.value));
      if (own.waits || own.leaves_loop || may_end_block) split_.insert(&statement);
      all = {all.waits || own.waits, all.leaves_loop || own.leaves_loop,
             all.returns || own.returns};
    }
    return all;
  }

  void link(const Region& region, FactGraph& per_thread) {
    for (const Statement& statement : region) {
      if (is_split(statement)) {
        link(statement.body, per_thread);
        link(statement.otherwise, per_thread);
        if (statement.kind == Kind::declare && !is_uniform(statement.value))
          per_thread.start(vertex_of(program_, program_[statement.target].variable()));
        continue;
      }
      const std::uint32_t vertex = vertices_[&statement] = next_vertex_++;
      const auto link_one = [&](const Statement& each) {
        if (each.kind == Kind::return_) per_thread.start(vertex);
        for (const NodeId id : operands_of(each)) {
          if (id != no_node) per_thread.link(id, vertex);
        }
        const Node* const whole =
            each.target != no_node ? &whole_of(program_, each.target) : nullptr;
        if (whole != nullptr && whole->is(Op::variable))
          per_thread.link(vertex, vertex_of(program_, whole->variable()));
      };
      link_one(statement);
      for_each_statement(statement.body, link_one);
      for_each_statement(statement.otherwise, link_one);
    }
  }

  const Program& program_;
  Uniformities levels_;
  std::unordered_set<const Statement*> split_;
  std::unordered_map<const Statement*, std::uint32_t> vertices_;
  std::uint32_t next_vertex_ = 0;
  Table is_per_thread_;
  bool has_waits_ = false;
};

}  // namespace kiln::detail
