#pragma once

#include <utility>

#include <kiln/ast/builder/trace.hpp>
#include <kiln/launch/loops/loop_plan.hpp>

namespace kiln::detail {

inline void refuse_returns(const Program& program) {
  for_each_statement(program.kernel().body, [](const Statement& statement) {
    if (statement.kind != Statement::Kind::return_) return;
    fail<TraceError>(
        statement.where,
        {"return_ would leave the algorithm without this function's value. Give a value on "
         "every path, with select or a Var, or make this a device_function"});
  });
}

class ParallelLoop {
 public:
  std::shared_ptr<TracedKernel> body;
  LoopPlan& plan;  ///< The body's code owns it.
};

inline LoopPlan& loop_plan_of(KernelCode& code, int rank) {
  return *code.loop_plans.find_or_make(rank, [&] {
    require_independent_iterations(code.program());
    return std::make_shared<LoopPlan>(code, static_cast<std::size_t>(rank));
  });
}

KILN_API std::shared_ptr<ParallelLoop> make_loop(std::shared_ptr<TracedKernel> body, int rank) {
  LoopPlan& plan = loop_plan_of(*body->code, rank);
  return std::make_shared<ParallelLoop>(ParallelLoop{std::move(body), plan});
}

KILN_API const TracedKernel& body_of(const ParallelLoop& loop) { return *loop.body; }

[[gnu::noinline]] inline void check_choice(const ThreadChoice& choice, std::size_t rank,
                                           SourceLocation where) {
  constexpr int most_iterations = 64;
  if (choice.per_thread < 0 || choice.per_thread > most_iterations) {
    fail<LaunchError>(where,
                      {"the option .per_thread is ", choice.per_thread, ", but it takes 1 to ",
                       most_iterations, ", or 0 to let kiln choose"});
  }
  const Dim3 largest{most_block_threads, rank > 1 ? most_block_threads : 1,
                     rank > 2 ? most_block_threads : 1};
  if (choice.block != Dim3(0) && (least(choice.block) < 1 || !is_within(choice.block, largest) ||
                                  volume(choice.block) > most_block_threads)) {
    fail<LaunchError>(
        where, {"the option .block is ", describe(choice.block), ", but a block has 1 to ",
                most_block_threads, " threads, and no more axes than the loop, which has ", rank});
  }
}

KILN_API void run_loop(const ParallelLoop& loop, std::span<const Index> extents,
                       ArgumentList arguments, SourceLocation where, const ThreadChoice& choice) {
  if (choice.per_thread != 0 || choice.block != Dim3(0))
    check_choice(choice, extents.size(), where);
  bool is_empty = false;
  for (const Index extent : extents) {
    if (extent < 0) {
      fail<LaunchError>(where, {"cannot run parallel_for over ", describe(extents),
                                ": each extent must be 0 or more"});
    }
    is_empty |= extent == 0;
  }
  if (is_empty) return;
  const TracedKernel& body = *loop.body;
  launch_some_form(body, {}, where, [&](const TracedKernel& each, const Form& form) {
    const bool is_own = &each == &body;
    LoopPlan& plan =
        is_own ? loop.plan : loop_plan_of(*each.code, static_cast<int>(extents.size()));
    return each.captures.append_to(
        arguments, each.argument_count() - extents.size(), [&](ArgumentList all) {
          if (is_own && form.least == Variant::fast) plan.checks().run(extents, all, where);
          return plan.run(form, extents, all, body.captures, choice, where);
        });
  });
}

KILN_API std::shared_ptr<ParallelLoop> inspect_function(const char* name, int rank,
                                                        SourceLocation where, Tracing tracing,
                                                        Callback<NodeId()> body) {
  auto traced = trace_kernel({.name = name}, where, tracing,
                             [&] { Builder::current().trace().record({.value = body()}); });
  refuse_returns(program_of(*traced));
  return make_loop(std::move(traced), rank);
}

KILN_API void refuse_returns(const ParallelLoop& loop) { refuse_returns(program_of(*loop.body)); }

KILN_API NodeId declare_any_value(const Type& type) {
  return Builder::current().trace().declare({&type});
}

KILN_API void check_accesses(const ParallelLoop& loop, std::span<const Index> extents,
                             ArgumentList arguments, SourceLocation where,
                             std::span<const Index> shape) {
  if (element_count(extents) == 0) return;
  loop.body->captures.append_to(
      arguments, loop.body->argument_count() - extents.size(),
      [&](ArgumentList all) { loop.plan.checks().run(extents, all, where, shape); });
}

KILN_API bool has_side_effects(const ParallelLoop& loop) {
  return has_side_effects(loop.plan.program());
}

KILN_API bool tolerates_padding(const ParallelLoop& loop) {
  return !has_side_effects(loop) &&
         !may_fail_on_any_data(loop.plan.program(), loop.plan.modes().debug);
}

KILN_API bool is_repeatable(const ParallelLoop& loop) {
  return loop.plan.unrepeatable() == nullptr;
}

KILN_API void require_repeatable(const ParallelLoop& loop, const char* reason) {
  if (const Node* node = loop.plan.unrepeatable())
    fail<TraceError>(node->where, {feature_of(node->op), " cannot be used in ", reason});
}

KILN_API bool captures_may_reach(const ParallelLoop& loop, const ViewRef& output) {
  return loop.plan.uses_raw_pointers() || loop.body->captures.overlaps(output.bytes());
}

KILN_API bool arguments_may_reach(const ParallelLoop& loop, ArgumentList arguments,
                                  const ViewRef& output, bool may_be_in_place) {
  return loop.plan.arguments_may_reach(arguments, output, may_be_in_place);
}

}  // namespace kiln::detail
