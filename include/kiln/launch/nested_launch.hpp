// A launch from inside a lambda that is being traced. It may change only arrays of that trace.
#pragma once

#include <vector>

#include <kiln/ast/addresses.hpp>
#include <kiln/ast/pointers.hpp>
#include <kiln/ast/threads.hpp>
#include <kiln/core/layout.hpp>
#include <kiln/core/trace_context.hpp>
#include <kiln/launch/traced_kernel.hpp>

namespace kiln::detail {

/// `Pointers` cannot tell raw pointers apart. So in this copy of the launched program, each of them
/// becomes a variable of its own.
[[gnu::cold, gnu::noinline]] inline void check_nested_launch(TraceContext& trace, Program program,
                                                             ArgumentList arguments,
                                                             SourceLocation where) {
  static constexpr Operation plain_load{.name = "load", .effects = effect::reads};
  struct Target {
    VariableId pointer;
    Index address;
  };
  trace.check_work(where);

  std::vector<Target> targets;
  bool computes_addresses = false;
  for_each_node(program, [&](NodeId id, const Node& node) {
    if (node.operation->name == "print") trace.refuse("this launches a kernel that prints,", where);
    computes_addresses |= is_computed_address(program, node);
    if (const auto address = constant_address(program, node)) {
      targets.push_back({static_cast<VariableId>(program.variables.size()), *address});
      program.variables.push_back({node.type});
      program.nodes[id] = {&ops::variable, node.type, {}, targets.back().pointer};
    } else if (node.is(Code::access)) {
      const Access::Kind kind = Access::of(node.payload).kind;
      if (kind == Access::Kind::read || kind == Access::Kind::atomic_load)
        program.nodes[id].operation = &plain_load;
    }
  });
  for (Parameter& parameter : program.kernel().parameters) {
    const auto* words = static_cast<const Index*>(*arguments++);
    if (parameter.is_const || !program.variables[parameter.first].type->is_pointer()) continue;
    if (!parameter.is_view()) parameter.rank = 0;
    if (element_count({words + 1, parameter.axes()}) != 0)
      targets.push_back({parameter.first, words[0]});
  }

  Pointers pointers(program);
  if (computes_addresses && pointers.writes_unknown_memory())
    trace.refuse("this launches a kernel that writes through a raw pointer,", where);
  for (const auto& [pointer, address] : targets) {
    if (pointers.may_be_written(pointer))
      trace.check_write(std::bit_cast<const void*>(address), where);
  }
}

}  // namespace kiln::detail
