#pragma once

#include <kiln/algorithm/matmul/core_kernel.hpp>
#include <kiln/algorithm/matmul/operands.hpp>
#include <kiln/algorithm/matmul/planner.hpp>
#include <kiln/algorithm/matmul/tile_product.hpp>
#include <kiln/array/general_plan.hpp>
#include <kiln/core/small_buffer.hpp>
#include <kiln/runtime/memory/reach.hpp>

namespace kiln::detail::gemm {

KILN_API Target Target::current() {
  const DeviceInfo& device = planned_device();
  return {device.arch, device.processors, device.max_shared_bytes, device.wants_core_plans};
}

/// The kernels that one line of the user's has needed, for one type of factor and one of result.
class Kernels {
 public:
  /// Traces the epilogue by itself, as a loop over c, to learn what it does.
  Kernels(const Product& product, Tracing tracing) : tracing_(tracing) {
    if (product.epilogue == nullptr) return;
    loop = inspect_function("matmul", 3, product.where, tracing, [&] {
      NodeId result = no_node;
      product.epilogue->declare([&](Epilogue::Function function) {
        const auto index = [] { return FromNode{Builder::current().add_parameter(types::i64)[0]}; };
        const FromNode batch = index(), row = index(), column = index();
        result = function({declare_any_value(sum_type(*product.a.input.type))}, batch, row, column);
      });
      return result;
    });
    has_effects = has_side_effects(*loop);
  }

  friend bool is_reusable(const Kernels& kernels) {
    return !kernels.loop || detail::is_reusable(*kernels.loop);
  }

  std::shared_ptr<TracedKernel> find(const Plan& plan, const Product& product,
                                     const Operands& operands) {
    const auto make = [&] { return trace(plan, product, operands); };
    // A factor's function may have reached an array that is no argument, which could go stale.
    std::shared_ptr<TracedKernel> made;
    const auto& kept = kernels_.find_or_make(
        plan, [&] { return detail::is_reusable(*(made = make())) ? made : nullptr; });
    return kept ? kept : made ? made : make();
  }

  std::shared_ptr<ParallelLoop> loop;  ///< Null if there is no epilogue.
  bool has_effects = false;

 private:
  /// Its parameters are in the order in which `launch_product` gives them.
  std::shared_ptr<TracedKernel> trace(const Plan& plan, const Product& product,
                                      const Operands& operands) const {
    using namespace untyped::matmul;
    const Tiling& tiling = plan.tiling;
    KernelOptions options{.name = "matmul", .max_threads = 1};
    if (tiling.method != Method::core) {
      options = {.name = "matmul",
                 .max_threads = 1024,
                 .min_blocks = tiling.blocks,
                 .cluster = tiling.cluster,
                 .warps = tiling.warps,
                 .stages = tiling.stages,
                 .kind = &tile_kind()};
    }
    return trace_kernel(options, product.where, tracing_, [&] {
      Output c(*product.c.type, plan);
      const TileScheduler scheduler(plan);
      const PartialSums partial_sums(sum_type(*product.a.input.type));
      const FactorSpan a(operands.a->input(), plan.a), b(operands.b->input(), plan.b);
      const auto record = [&] {
        if (tiling.method == Method::core) return multiply_on_core(plan, a, b, c, scheduler);
        TileProduct(plan, a, b, c, scheduler).record(partial_sums);
      };
      if (product.epilogue == nullptr) return record();
      product.epilogue->declare([&](Epilogue::Function function) {
        const TracedEpilogue epilogue{function, product.epilogue->result,
                                      !tolerates_padding(*loop)};
        c.epilogue = &epilogue;
        record();
      });
    });
  }

  Tracing tracing_;
  Cache<Plan, std::shared_ptr<TracedKernel>> kernels_;
};

/// `extra` are the epilogue's arguments.
inline void launch_product(const Target& target, const Product& product, Operands& operands,
                           Kernels& kernels, ArgumentList extra) {
  const Extents extents = operands.c.extents();
  const Type& type = *product.a.input.type;
  const bool is_general = wants_general_plan();
  if (is_general) {  // b keeps its layout, since copying weights would dominate a thin product.
    operands.a->standardise(false);
    operands.b->standardise(type.size > 1 && rehearse_both(operands.b->describe().is_transposed));
  }
  Problem problem{target.arch.sm,
                  target.processors,
                  target.shared_bytes,
                  target.wants_core_plans,
                  &type,
                  product.c.type,
                  {extents[0] * extents[1], extents[2], extents[3], product.a.extents.back()},
                  operands.a->describe(),
                  operands.b->describe()};
  if (operands.stacking != Stacking::none &&
      (operands.stacking == Stacking::rows) != operands.is_swapped)
    problem.stacked = operands.inner_batches;
  problem.is_general = is_general;
  Decision decision = target.decision ? *target.decision : plan_product(problem);
  if (is_rehearsal()) {
    if (is_general) decision.tiling = rehearse_tilings(problem, *planning().choices);
    decision.split = {problem.sizes.tiles(decision.tiling)};  // No counter would be cleared.
  }
  if (decision.copies_a) operands.a->repack(), problem.a = operands.a->describe();
  if (decision.copies_b) operands.b->repack(), problem.b = operands.b->describe();

  const Tiling& tiling = decision.tiling;
  if (problem.sizes.tiles(tiling) > INT32_MAX / 2) {
    fail<ShapeError>(
        product.where,
        {"cannot multiply ", problem.sizes.batches, " matrices of ", problem.sizes.rows, " x ",
         problem.sizes.columns,
         " at once, since they make more than 2^30 tiles. Multiply slices of the batch"});
  }
  const bool has_epilogue = product.epilogue != nullptr;
  const bool has_user_code =
      has_epilogue || operands.a->is_expression() || operands.b->is_expression();
  const bool has_tma = problem.sm == 90 && problem.has_vectors();
  // Persistent blocks gain from a producer warp, which fetches a tile during the epilogue of the
  // tile before. They are still correct if the tile compiler gives them no producer.
  const bool is_persistent = tiling.method == Method::mma &&
                             tiles::can_have_producer(problem.sm, tiling.warps * warp_size) &&
                             (problem.has_vectors() || tiles::can_copy_singly(type));
  const Plan plan{tiling,
                  operands.a->prepare_for_launch(tiling),
                  operands.b->prepare_for_launch(tiling),
                  !is_general && operands.c.strides()[3] == 1,
                  is_persistent,
                  is_fp8(type) && !has_tma,
                  has_user_code && operands.is_swapped,
                  has_epilogue ? operands.stacking : Stacking::none,
                  !problem.is_core ? 0
                  : is_general     ? fewest_vector_registers
                                   : host_instructions().vector_registers};
  const auto kernel = kernels.find(plan, product, operands);

  const untyped::matmul::SchedulerArguments jobs(problem.sizes, tiling, decision.split);
  const untyped::matmul::SplitArguments split(sum_type(type), tiling, decision.split,
                                              jobs.split_tiles, product.where);
  const std::initializer_list<Argument> own{operands.c.argument(),
                                            {&operands.inner_batches},
                                            {&operands.stacked_lines},
                                            {&jobs.depth},
                                            {&jobs.part_depth},
                                            {&jobs.down},
                                            {&jobs.across},
                                            {&jobs.whole_tiles},
                                            {&jobs.split_tiles},
                                            {&jobs.parts},
                                            split.sums(),
                                            split.counters(),
                                            {&split.fan_in},
                                            {&split.first_ticket}};
  const std::size_t count = count_arguments(*kernel);
  const SmallBuffer<Argument> list(count);
  Argument* next = std::ranges::copy(own, list.data()).out;
  for (const Factor* factor : {operands.a, operands.b}) {
    for (const AnyView& leaf : factor->input().leaves) {
      if (leaf.kind != AnyView::Kind::unused) *next++ = leaf.argument();
    }
  }
  std::copy_n(extra, list.data() + count - next, next);

  const Index resident = std::max(target.processors * tiling.blocks / tiling.cluster, 1);
  // Blocks that share a multiprocessor overlap anyway, and the GPU spreads a few waves more evenly.
  constexpr Index many_waves = 8;
  const bool loops =
      plan.is_persistent && (tiling.blocks == 1 || jobs.jobs() >= many_waves * resident);
  const Index clusters = loops ? std::min(jobs.jobs(), resident) : jobs.jobs();
  launch_kernel(*kernel, {.grid = clusters * tiling.cluster, .block = 1, .origin = {product.where}},
                list.data());
}

KILN_API void run_product(const Target& target, const Product& product) {
  const SourceLocation where = product.where;
  const Epilogue* const epilogue = product.epilogue;
  AnyView c = product.c;
  const Sizes sizes = checked_sizes(c.extents(), product.a.extents, product.b.extents, where);
  if (c.size() == 0) return;
  require_usable(c.provenance, where);
  check_destination(c.ref(), c.provenance, where);

  const CallKey key{where,
                    {static_cast<int>(product.a.input.type->id), static_cast<int>(c.type->id)},
                    epilogue != nullptr ? epilogue->address : nullptr};
  const auto kernels = trace_for(product.sites, key, [&](Tracing tracing) {
    return std::make_shared<Kernels>(product, tracing);
  });
  const auto run = [&](ArgumentList arguments) {
    bool is_staged = false;
    if (const ParallelLoop* loop = kernels->loop.get()) {
      check_accesses(*loop, Indices<3>{sizes.batches, sizes.rows, sizes.columns}, arguments, where,
                     c.extents());
      // The epilogue must not read an element that another thread has already overwritten.
      is_staged = captures_may_reach(*loop, c.ref()) ||
                  arguments_may_reach(*loop, arguments, c.ref(), true);
    }
    const Writes writes{c, kernels->has_effects ? kernels->loop.get() : nullptr, arguments};
    Factor a(product.a, false, writes, where), b(product.b, true, writes, where);
    const bool has_many_axes = merge_batches(c, a, b) > 2;
    StagedOutput out(c, is_staged || has_many_axes, true, where);
    if (has_many_axes) {
      a.copy(sizes.depth), b.copy(sizes.depth);
      merge_batches(out, a, b);
    }
    const auto multiply = [&](Factor& first, Factor& second) {
      // An epilogue's code shows whether the matrices are stacked or swapped.
      Operands operands(out, first, second, epilogue == nullptr || !wants_general_plan());
      launch_product(is_rehearsal() ? Target::current() : target, product, operands, *kernels,
                     arguments);
    };
    const auto multiply_copies = [&] {
      Factor first = a.borrowed(), second = b.borrowed();
      multiply(first, second);
    };
    uses_bundles() ? plan_and_launch({}, multiply_copies) : multiply(a, b);
    out.copy_back();
  };
  epilogue != nullptr ? epilogue->bind(body_of(*kernels->loop), run) : run(nullptr);
}

}  // namespace kiln::detail::gemm
