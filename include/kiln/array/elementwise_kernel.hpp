// The one kernel that writes each element of an array from the same element of an input. Copies,
// fills and assignments all run it.
#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

#include <kiln/array/general_plan.hpp>
#include <kiln/array/input_span.hpp>

namespace kiln::detail::untyped {

class ElementwiseKernel {
 public:
  /// Merges the axes of both sides, which have one shape that is not empty. With `is_builtin`, the
  /// kernel is shared by all callers, and has no checks in any mode. If `to` has no memory, the
  /// input is evaluated only for its effects.
  ElementwiseKernel(const char* name, bool is_builtin, AnyView& to, Input& input,
                    SourceLocation where)
      : input_(input) {
    merge_all_axes(to, input.leaves);
    rank_ = wants_general_plan() ? general_rank : to.rank();
    if (rank_ > to.rank()) {
      for (AnyView* view : ShapedViews({&to}, input.leaves)) view->set_rank(rank_);
    }
    const CallKey key{is_builtin ? SourceLocation::current() : where,
                      {static_cast<int>(rank_), static_cast<int>(to.type->id)}};
    loop_ = trace_for(input.sites, key, [&](Tracing tracing) {
      KernelOptions options{.name = name};
      if (is_builtin) options.debug = options.checks = false;
      auto loop = make_loop(trace_kernel(options, key.where, tracing, [&] { record(to); }),
                            static_cast<int>(loop_rank()));
      refuse_returns(*loop);
      return loop;
    });
  }

  const ParallelLoop& loop() const { return *loop_; }

  /// `to` has the merged shape.
  void run(const AnyView& to, SourceLocation where) const { run(to, input_, where); }

 private:
  /// The loop's first index walks all axes that come before its last two.
  static constexpr std::size_t most_loop_axes = 3;
  /// The rank of the general plan's views. The host loops over any more axes.
  static constexpr std::size_t general_rank = 4;

  std::size_t loop_rank() const { return std::min(rank_, most_loop_axes); }

  /// Applies `change` to copies of the output and of the shaped leaves, and passes those to `use`.
  static void with_changed(AnyView to, Input input, Callback<void(AnyView&)> change,
                           Callback<void(const AnyView&, const Input&)> use) {
    std::vector<AnyView> leaves(input.leaves.begin(), input.leaves.end());
    input.leaves = leaves;
    for (AnyView* view : ShapedViews({&to}, leaves)) change(*view);
    use(to, input);
  }

  void run(const AnyView& to, const Input& input, SourceLocation where) const {
    if (to.rank() > rank_) return run_in_slices(to, input, where);
    const std::size_t rank = loop_rank(), inner = rank - 1;
    std::array<Index, most_loop_axes> extents{element_count(to.extents().first(to.rank() - inner))};
    std::copy_n(to.extents().last(inner).begin(), inner, extents.begin() + 1);
    run_loop(*loop_, {extents.data(), rank}, Arguments({to.argument()}, input), where);
  }

  void run_in_slices(const AnyView& to, const Input& input, SourceLocation where) const {
    const auto extents = to.extents();
    const auto axis = static_cast<std::size_t>(std::ranges::min_element(extents) - extents.begin());
    for (Index k = 0; k < extents[axis]; ++k) {
      with_changed(
          to, input, [&](AnyView& view) { view.slice(axis, k, 1), view.remove_axis(axis); },
          [&](const AnyView& part, const Input& leaves) { run(part, leaves, where); });
    }
  }

  void record(const AnyView& to) const {
    if (to.rank() == rank_) return record(to, input_);
    with_changed(
        to, input_, [&](AnyView& view) { view.set_rank(rank_); },
        [&](const AnyView& part, const Input& input) { record(part, input); });
  }

  void record(const AnyView& to, const Input& input) const {
    const Builder builder = Builder::current();
    const Shape output =
        Shape::from_parts(builder.add_parameter(pointer_to(*to.type), static_cast<int>(to.rank())));
    const InputSpan from(input);
    NodeIds indices;
    while (indices.size() < loop_rank()) indices.push_back(builder.add_parameter(types::i64)[0]);
    if (to.rank() > most_loop_axes) {
      const NodeIds outer =
          unravel(value_of(indices[0]), {output.extents.begin(), output.extents.end() - 2});
      indices.erase(indices.begin());
      indices.insert(indices.begin(), outer.begin(), outer.end());
    }
    const TraceContext::Iteration iteration;
    const NodeId value = from.at(indices).handle().take();
    if (to.has_memory()) builder.assign(output.element(indices), value);
  }

  const Input& input_;
  std::size_t rank_;  ///< Of the views that the kernel takes.
  std::shared_ptr<ParallelLoop> loop_;
};

}  // namespace kiln::detail::untyped
