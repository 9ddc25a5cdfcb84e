// Inlines the device functions that wait, may fail or ask which thread they are in, so that the
// later passes need look only at the kernel's body.
#pragma once

#include <kiln/ast/analysis/fact_graph.hpp>
#include <kiln/ast/cpu/queries.hpp>
#include <kiln/ast/cpu/remove_jumps.hpp>

namespace kiln::detail {

class Inliner {
 public:
  Inliner(Program& program, bool checks)
      : program_(program),
        make_(program),
        cloner_(program),
        most_nodes_(3 * program.nodes.size() + 20000) {
    FactGraph callers(program.functions.size());
    for (std::uint32_t function = 1; function < program.functions.size(); ++function) {
      for_each_statement(program.functions[function].body, [&](const Statement& statement) {
        for_each_operand(program, statement, [&](NodeId id) {
          const Node& node = program[id];
          if (node.is(Op::call)) callers.link(node.callee(), function);
          if (node.is(Category::position) || node.has(effect::raises | effect::waiting) ||
              may_be_checked(program, node, checks) || names_shared_array(program, node))
            callers.start(function);
        });
      });
    }
    is_inlined_ = callers.spread();
  }

  bool run() {
    expand(program_.kernel().body);
    for (std::size_t k = 1; k < is_inlined_.size(); ++k) {
      if (is_inlined_[k] != 0) program_.functions[k] = {};
    }
    return !any_node(program_, [&](const Node& node) { return is_inlined(node); });
  }

 private:
  using Kind = Statement::Kind;

  bool is_inlined(const Node& node) const {
    return node.is(Op::call) && is_inlined_[node.callee()] != 0;
  }

  void expand(Region& region) {
    rebuild(region, [&](Statement& statement, Region& out) {
      expand(statement.body);
      expand(statement.otherwise);
      if (statement.value != no_node && is_inlined(program_[statement.value]) &&
          program_.nodes.size() < most_nodes_) {
        statement.value = expand_call(Node(program_[statement.value]), out);
        if (statement.kind == Kind::evaluate) return;
      }
      out.push_back(std::move(statement));
    });
  }

  /// Returns the call's value.
  NodeId expand_call(const Node& call, Region& out) {
    make_.where = call.where;
    for_each_argument(program_, call, [&](NodeId argument, VariableId parameter) {
      cloner_.replace_variable(parameter, pass(argument, program_.variables[parameter], out));
    });
    Region body;
    cloner_.copy(program_.functions[call.callee()].body, body);

    NodeId result = no_node;
    if (count_jumps(body, Kind::return_) == 1 && body.back().kind == Kind::return_) {
      const NodeId value = body.back().value;
      body.pop_back();
      if (value != no_node) result = make_.declare(body, value);
    } else {
      if (*call.type != types::nothing) result = make_.declare(out, Variable{call.type});
      remove_jumps(program_, body, Kind::return_, [&](const Statement& jump, Region& region) {
        if (jump.value != no_node) make_.assign(region, result, jump.value);
      });
    }
    expand(body);
    append_statements(out, std::move(body));
    return result;
  }

  /// What stands for the parameter in the copy of its function.
  NodeId pass(NodeId argument, Variable parameter, Region& out) const {
    if (!parameter.is_reference) {
      parameter.role = Role::local;
      parameter.name.clear();
      return make_.declare(out, std::move(parameter), argument);
    }
    if (!whole_of(program_, argument).is(Op::variable) && !is_in_memory(program_, argument))
      argument = make_.declare(out, argument);
    return make_.element(make_.declare(out, make_.address(argument)), make_.integer(0));
  }

  Program& program_;
  Maker make_;
  Cloner cloner_;
  std::size_t most_nodes_;  ///< Beyond this, the copies would take too long to compile.
  Table is_inlined_;
};

/// Declares the arrays that all threads share at the top of the kernel, so that the copies of a
/// function share them too.
inline void hoist_shared_arrays(Program& program) {
  Region top;
  replace_statements(program, [&](Statement& statement, Region& out) {
    const bool is_shared = statement.kind == Statement::Kind::declare &&
                           names_shared_array(program, program[statement.target]);
    (is_shared ? top : out).push_back(std::move(statement));
  });
  append_statements(top, std::move(program.kernel().body));
  program.kernel().body = std::move(top);
}

/// Needs no recursion, and collectives with no region.
/// Leaves calls only of functions that never fail, wait or ask which thread they are in. Returns
/// false if it cannot.
inline bool inline_functions(Program& program, bool checks) {
  hoist_shared_arrays(program);
  return program.functions.size() == 1 || Inliner(program, checks).run();
}

}  // namespace kiln::detail
