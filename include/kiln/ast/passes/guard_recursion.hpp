// Makes recursion that is too deep an error. Left alone, it would overrun the thread's stack, which
// ruins the process's CUDA context, or on the CPU device crashes the process.
#pragma once

#include <kiln/ast/passes/runtime_calls.hpp>
#include <kiln/core/error.hpp>
#include <kiln/core/options.hpp>

namespace kiln::detail {

/// The greatest `.stack_bytes` of the program's functions, or 0 if none recurses.
inline int stack_option(const Program& program) {
  bool recurses = false;
  int bytes = 0;
  for (const Function& function : program.functions) {
    recurses |= function.is_recursive;
    bytes = std::max(bytes, function.stack_bytes);
  }
  return recurses ? bytes : 0;
}

/// The stack that recursion may use. The host's frames are larger than a GPU's, and what runs on a
/// GPU must run on the CPU device.
inline std::size_t recursion_bytes(const Program& program, const Modes& modes) {
  constexpr std::size_t host_factor = 32;
  return static_cast<std::size_t>(stack_option(program)) * (modes.on_cpu ? host_factor : 1);
}

/// Raises, and returns from `function`, if the stack is used up. The return is for threads that go
/// on after they have failed. A compiler may turn the recursion into a loop, which takes no stack,
/// so `depth` counts too.
inline Statement make_stack_check(Program& program, const Function& function, NodeId depth,
                                  std::size_t limit) {
  constexpr std::size_t least_frame = 8;
  const SourceLocation where = function.where;
  const NodeId site =
      make_site(program, {where,
                          "this function's recursion is too deep for a stack of {} bytes. Check "
                          "that it ends, or raise the option .stack_bytes of its device_function",
                          true, raise_as<OutOfMemory>});
  Statement check{.kind = Statement::Kind::branch,
                  .value = make_operation(program, Op::lacks_stack, types::boolean,
                                          {make_constant(program, types::u32, limit), depth,
                                           make_constant(program, types::u32, limit / least_frame)},
                                          where),
                  .where = where};
  const NodeId option = make_integer(program, types::i64, stack_option(program));
  check.body.push_back(
      make_effect(program, Op::require,
                  {make_constant(program, types::boolean, 0), site, option, option}, where));
  const bool has_result = *function.result != types::nothing;
  check.body.push_back(
      {.kind = Statement::Kind::return_,
       .value = has_result ? make_operation(program, Op::no_result, *function.result, {}) : no_node,
       .where = where});
  return check;
}

/// Needs each call to be a statement of its own, as it was traced.
/// Leaves each device function with one more parameter, which counts the recursive calls under way,
/// and a check at the start of each recursive one.
inline void guard_recursion(Program& program, const Modes& modes) {
  const std::size_t limit = recursion_bytes(program, modes);
  if (limit == 0) return;
  for (Function& function : program.functions) {
    NodeId depth = make_integer(program, types::u32, 0);
    if (&function != &program.kernel()) {
      depth = make_variable(program, {&types::u32, Role::parameter});
      function.parameters.push_back({program[depth].variable()});
    }
    if (function.is_recursive) {
      function.inlining = Inlining::never;  // So that one frame holds its arrays only once.
      prepend(function.body, make_stack_check(program, function, depth, limit));
      depth = make_operation(program, Op::add, types::u32,
                             {depth, make_integer(program, types::u32, 1)});
    }
    for_each_region(function.body, [&](Region& block) {
      for (Statement& statement : block) {
        if (!value_is(program, statement, Op::call)) continue;
        Node call = program[statement.value];
        call.operands.push_back(depth);
        statement.value = add_node(program, std::move(call));
      }
    });
  }
  call_at_start(program, Op::note_stack);
}

}  // namespace kiln::detail
