// Which kernels can run as loops over their threads, and what the passes that make those ask of a
// node.
#pragma once

#include <algorithm>

#include <kiln/ast/analysis/uniformity.hpp>
#include <kiln/ast/maker.hpp>

namespace kiln::detail {

/// The most threads in a block, and so in a row whose values are kept in arrays.
inline constexpr int most_block_threads = 1024;

/// Whether lowering may check the operation's divisor. `checks` is the mode of that name.
inline bool is_checked_division(const Program& program, const Node& node, bool checks) {
  if (!checks || !node.is(Category::division) || node.type->is_float()) return false;
  return integer_value(program[node.operands.back()]).value_or(0) == 0;
}

/// Whether lowering may give the operation any check.
inline bool may_be_checked(const Program& program, const Node& node, bool checks) {
  return node.is(Op::element) || is_checked_division(program, node, checks);
}

/// Whether evaluating the expression could raise an error, in some mode, or change anything.
inline bool may_act(const Program& program, NodeId value) {
  bool acts = false;
  for_each_operand(program, value, [&](NodeId id) {
    acts |= program[id].has(effect::side_effects) || may_be_checked(program, program[id], true);
  });
  return acts;
}

/// Whether the node names an array that is not each thread's own.
inline bool names_shared_array(const Program& program, const Node& node) {
  if (!node.is(Op::variable)) return false;
  const Variable& variable = program.variables[node.variable()];
  return variable.is_array() && variable.role != Role::local_array;
}

/// Whether it is a local array whose copies for a whole block would not stay in a cache.
inline bool is_large_array(const Variable& variable) {
  constexpr std::size_t most_bytes = 1024;
  return variable.role == Role::local_array &&
         variable.count * variable.type->element->size > most_bytes;
}

/// Whether the statement itself waits for other threads.
inline bool is_wait(const Program& program, const Statement& statement) {
  return statement.value != no_node && program[statement.value].has(effect::waits);
}

inline bool holds_wait(const Program& program, const Region& region) {
  bool found = false;
  for_each_statement(region, [&](const Statement& each) { found |= is_wait(program, each); });
  return found;
}

/// Whether it waits for the whole block, and not only for a warp.
inline bool is_block_wide(const Node& wait) {
  return wait.is(Category::block_barrier) || wait.is(Op::block_reduce) || wait.is(Op::block_scan) ||
         wait.is(Op::block_exclusive_scan);
}

/// Some operations may call the fibers' scheduler, or tell the time of one thread.
inline bool has_loop_form(const Node& node) {
  constexpr Op on_fibers[] = {Op::active_mask,  Op::match_any,    Op::match_all,
                              Op::warp_uniform, Op::warpgroup_id, Op::allocate};
  if (node.is(Op::print) || node.is(Op::wide_atomic_cas)) return true;
  return !node.has(effect::convergent | effect::cooperates) && info(node.op).arch == Arch{} &&
         !node.is(Category::inert) && !node.is(Category::opaque) &&
         std::ranges::count(on_fibers, node.op) == 0;
}

/// Threads of a loop cannot race with each other, so they agree on what they read at one address.
inline Uniformities find_agreement(const Program& program) {
  return {program, Uniformities::Memory::race_free};
}

/// Whether all threads that a wait names are certain to come to that same wait, or to have ended.
/// Only fibers can match threads that wait in different places, and tell that they never will.
inline bool are_waits_convergent(const Program& program) {
  const Uniformities levels = find_agreement(program);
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
