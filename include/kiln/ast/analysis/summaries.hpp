// What a call of each device function may do, through all that it calls in turn.
#pragma once

#include <vector>

#include <kiln/ast/walk.hpp>

namespace kiln::detail {

struct FunctionSummary {
  Effects effects = 0;         ///< Of all its operations.
  bool changes_state = false;  ///< It writes memory or waits. Raising an error does not count.
  Table callers{};
};

inline bool changes_state(const Node& node) {
  return node.has(effect::side_effects) && !node.is(Category::requirement) && !node.is(Op::check);
}

/// One for each function, the kernel included. References must have been marked.
inline std::vector<FunctionSummary> summarise_functions(const Program& program) {
  std::vector<FunctionSummary> summaries(program.functions.size());
  Table pending;
  for (std::uint32_t function = 0; function < summaries.size(); ++function) {
    FunctionSummary& own = summaries[function];
    for_each_statement(program.functions[function].body, [&](const Statement& statement) {
      if (statement.changes_target() && is_in_memory(program, statement.target)) {
        own.effects |= effect::writes;
        own.changes_state = true;
      }
      for_each_operand(program, statement, [&](NodeId id) {
        const Node& node = program[id];
        if (node.is(Op::call)) return summaries[node.callee()].callers.push_back(function);
        own.effects |= node.effects;
        own.changes_state |= changes_state(node);
      });
    });
    pending.push_back(function);
  }

  // A summary can grow only once for each of its flags, so this is linear even if calls recurse.
  while (!pending.empty()) {
    const FunctionSummary& callee = summaries[pending.back()];
    pending.pop_back();
    for (const std::uint32_t function : callee.callers) {
      FunctionSummary& caller = summaries[function];
      if ((callee.effects & ~caller.effects) != 0 ||
          (callee.changes_state && !caller.changes_state))
        pending.push_back(function);
      caller.effects |= callee.effects;
      caller.changes_state |= callee.changes_state;
    }
  }
  return summaries;
}

}  // namespace kiln::detail
