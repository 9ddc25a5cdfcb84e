// Copies and assignments from an array whose axes are in another order than the output's. Each
// block takes a box. It reads that in the order of the array, and through shared memory writes it
// in the order of the output.
#pragma once

#include <functional>
#include <optional>

#include <kiln/array/permute_box.hpp>
#include <kiln/runtime/bundle/rehearsal.hpp>

namespace kiln::detail::untyped {

class PermuteKernel {
 public:
  /// Merges the axes of both sides. Gives nothing where `ElementwiseKernel` would be as fast. The
  /// parameters are as in that class's constructor.
  static std::optional<PermuteKernel> try_on(const char* name, bool is_builtin, AnyView& to,
                                             Input& input) {
    constexpr Index least_size = 1024, long_run_bytes = 512, largest_element = 16;
    const auto is_plain = [](const AnyView& leaf) {
      return leaf.kind != AnyView::Kind::positions && leaf.kind != AnyView::Kind::table;
    };
    if (wants_general_plan() || to.rank() < 2 || to.size() < least_size || input.has_user_code() ||
        !std::ranges::all_of(input.leaves, is_plain))
      return {};
    merge_all_axes(to, input.leaves);
    for (std::size_t staged_leaf = 0; to.rank() > 1 && staged_leaf < input.leaves.size();
         ++staged_leaf) {
      const AnyView& leaf = input.leaves[staged_leaf];
      if (!leaf.is_shaped() || std::ranges::count(leaf.strides(), 0) != 0 ||
          leaf.element_size() > largest_element || !std::has_single_bit(leaf.type->size))
        continue;
      // Most leaves are in the output's order, which takes no sorting to see.
      if (std::ranges::is_sorted(leaf.strides(), std::greater{},
                                 [](Index stride) { return std::abs(stride); }))
        continue;
      Index run_bytes = leaf.element_size();
      std::size_t shared_axes = 0;
      for (const std::size_t axis : axes_by_stride(leaf)) {
        if (axis != to.rank() - 1 - shared_axes) break;
        run_bytes *= to.extents()[axis];
        ++shared_axes;
      }
      if (run_bytes < long_run_bytes) return PermuteKernel(name, is_builtin, input, staged_leaf);
    }
    return {};
  }

  /// `to` has the merged shape.
  void run(const AnyView& to, SourceLocation where) const {
    const AnyView& from = input_.leaves[staged_leaf_];
    const PermutePlan plan(to, from, PermuteBox::capacity(*from.type));
    const bool is_on_cores = planned_device().wants_core_plans;
    const Type& offset_type =
        has_narrow_offsets(to) && std::ranges::all_of(input_.leaves, has_narrow_offsets)
            ? types::u32
            : types::u64;

    CallKey key{is_builtin_ ? SourceLocation::current() : where,
                {static_cast<int>(to.rank()), static_cast<int>(to.type->id),
                 static_cast<int>(offset_type.id)}};
    constexpr Index short_loop = 8;
    const std::size_t innermost =
        plan.box.back() < short_loop ? plan.reading.axes[0] : to.rank() - 1;
    if (is_on_cores) {
      key.name = concat({"cores ", innermost});
    } else {
      key.plan[3] = static_cast<int>(staged_leaf_), key.plan[4] = plan.reading.width,
      key.plan[5] = plan.writing.width;
      for (const std::size_t axis : plan.reading.axes) key.name += static_cast<char>('a' + axis);
    }
    const auto kernel = trace_for(input_.sites, key, [&](Tracing tracing) {
      KernelOptions options{.name = name_, .max_threads = PermuteBox::threads, .min_blocks = 6};
      if (is_builtin_) options.debug = options.checks = false;
      return trace_kernel(options, key.where, tracing, [&] {
        const PermuteBox box(plan, input_, staged_leaf_, offset_type);
        is_on_cores ? box.record_for_one_thread(innermost) : box.record();
      });
    });
    launch_kernel(*kernel,
                  {.grid = element_count(plan.counts),
                   .block = is_on_cores ? 1 : PermuteBox::threads,
                   .origin = {where}},
                  Arguments({to.argument(), {plan.box.data()}, {plan.counts.data()}}, input_));
  }

 private:
  PermuteKernel(const char* name, bool is_builtin, const Input& input, std::size_t staged_leaf)
      : name_(name), is_builtin_(is_builtin), input_(input), staged_leaf_(staged_leaf) {}

  const char* name_;
  bool is_builtin_;
  const Input& input_;
  std::size_t staged_leaf_;  ///< The leaf that passes through shared memory.
};

}  // namespace kiln::detail::untyped
