// Leaves a kernel whose device functions only compute. All that threads do is then in its own body.
#pragma once

#include <kiln/ast/analysis/fact_graph.hpp>
#include <kiln/ast/cpu/remove_jumps.hpp>

namespace kiln::detail {

/// Whether lowering may give the operation a check. `checks` is the mode of that name.
inline bool may_be_checked(const Program& program, const Node& node, bool checks) {
  if (node.is(Op::element)) return true;
  if (!checks || !node.is(Category::division) || node.type->is_float()) return false;
  return integer_value(program[node.operands.back()]).value_or(0) == 0;
}

/// Whether the node names an array that is not each thread's own.
inline bool names_shared_array(const Program& program, const Node& node) {
  if (!node.is(Op::variable)) return false;
  const Variable& variable = program.variables[node.variable()];
  return variable.is_array() && variable.role != Role::local_array;
}

/// Needs the program as it was traced.
/// Leaves each collective with no region. Its last operand is a call that combines `left_operand`
/// with `right_operand`. Returns false if a region changes a variable of the code around it.
inline bool outline_combiners(Program& program) {
  using Kind = Statement::Kind;
  const Maker make(program);
  std::vector<Function> combiners;
  bool are_pure = true;
  replace_statements(program, [&](Statement& statement, Region& out) {
    if (statement.value == no_node || !program[statement.value].is(Category::collective))
      return out.push_back(std::move(statement));
    Node collective = program[statement.value];
    Region region = std::exchange(statement.body, {});
    region.back() = {.kind = Kind::return_, .value = region.back().value};

    Function combiner{.name = "combine", .result = collective.type, .where = statement.where};
    Cloner cloner(program);
    NodeIds arguments;
    Table is_bound(program.variables.size()), is_own(program.variables.size());
    const auto bind = [&](VariableId variable, NodeId argument) {
      combiner.parameters.push_back(make_parameter(program, program.type(argument)));
      cloner.replace_variable(variable, make_name(program, combiner.parameters.back().first));
      arguments.push_back(argument);
      is_bound[variable] = 1;
    };
    const VariableId left = collective.get<Collective>().left;
    bind(left, make.operation(Op::left_operand, *collective.type));
    bind(left + 1, make.operation(Op::right_operand, *collective.type));
    is_own[left] = is_own[left + 1] = 1;
    for_each_statement(region, [&](const Statement& each) {
      if (each.kind == Kind::declare || each.kind == Kind::for_loop)
        is_own[program[each.target].variable()] = 1;
      if (each.changes_target()) {
        const Node& whole = whole_of(program, each.target);
        are_pure &= whole.is(Op::variable) && is_own[whole.variable()] != 0;
      }
      for_each_operand(program, each, [&](NodeId id) {
        if (!program[id].is(Op::variable)) return;
        const VariableId variable = program[id].variable();
        if (is_own[variable] != 0 || is_bound[variable] != 0) return;
        are_pure &= !program.variables[variable].is_reference;
        bind(variable, id);
      });
    });
    cloner.copy(region, combiner.body);

    const Callee callee{static_cast<std::uint32_t>(program.functions.size() + combiners.size())};
    combiners.push_back(std::move(combiner));
    collective.operands.push_back(
        add_node(program, {Op::call, collective.type, std::move(arguments), callee}));
    statement.value = add_node(program, std::move(collective));
    out.push_back(std::move(statement));
  });
  for (Function& combiner : combiners) program.functions.push_back(std::move(combiner));
  return are_pure;
}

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
    bool is_complete = true;
    for_each_node(program_, [&](NodeId, const Node& node) { is_complete &= !is_inlined(node); });
    return is_complete;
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
