// Which kernels can run as loops over their threads. The others need fibers.
#pragma once

#include <algorithm>

#include <kiln/ast/cpu/queries.hpp>

namespace kiln::detail {

/// Whether the operation can run in a loop over threads. It cannot if it may call the fibers'
/// scheduler, or tells the time of one thread.
inline bool has_loop_form(const Node& node) {
  constexpr Op on_fibers[] = {Op::active_mask,  Op::match_any,    Op::match_all,
                              Op::warp_uniform, Op::warpgroup_id, Op::allocate};
  if (node.is(Op::print) || node.is(Op::wide_atomic_cas)) return true;
  return !node.has(effect::convergent | effect::cooperates) && info(node.op).arch == Arch{} &&
         !node.is(Category::inert) && !node.is(Category::opaque) &&
         std::ranges::count(on_fibers, node.op) == 0;
}

/// Whether all threads that a wait names are certain to come to that same wait, or to have ended.
/// Only fibers can match threads that wait in different places, and tell that they never will.
inline bool are_waits_convergent(const Program& program) {
  const Uniformities levels = race_free_uniformities(program);
  bool are_all = true;
  std::size_t number = 0;
  for_each_statement(program.kernel().body, [&](const Statement& statement) {
    const Uniformity control = levels.control(number++);
    if (!is_wait(program, statement)) return;
    const Node& wait = program[statement.value];
    are_all &= is_block_wide(wait) ? control <= Uniformity::block
                                   : control <= Uniformity::warp &&
                                         integer_value(program[wait.operands[0]]) == all_lanes;
    if (!wait.is(Category::collective)) return;
    const NodeIds& arguments = program[wait.operands.back()].operands;
    for (std::size_t k = 2; k < arguments.size(); ++k)
      are_all &= levels[arguments[k]] <= Uniformity::block;
  });
  return are_all;
}

/// Where the kernel ends in a branch with waits in one arm, the threads that take the other arm
/// return, and the waits move out of the branch.
inline void return_before_last_branch(Program& program) {
  const Maker make(program);
  Region& body = program.kernel().body;
  while (!body.empty() && body.back().kind == Statement::Kind::branch) {
    Statement& last = body.back();
    const bool waits_if_true = holds_wait(program, last.body);
    if (waits_if_true == holds_wait(program, last.otherwise)) return;
    if (waits_if_true) {
      last.value = make.negation(last.value);
      last.body.swap(last.otherwise);
    }
    last.body.push_back({.kind = Statement::Kind::return_, .where = last.where});
    append_statements(body, std::exchange(last.otherwise, {}));
  }
}

}  // namespace kiln::detail
