// The one kernel that writes each element of an array from the same element of an input. Copies,
// fills and assignments all run it.
#pragma once

#include <algorithm>
#include <array>
#include <memory>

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
    merge_axes(to, input.leaves, AxisOrder::memory);
    const CallKey key{is_builtin ? SourceLocation::current() : where,
                      {static_cast<int>(to.rank()), static_cast<int>(to.type->id)}};
    loop_ = trace_for(input.sites, key, [&](Tracing tracing) {
      KernelOptions options{.name = name};
      if (is_builtin) options.debug = options.checks = false;
      auto loop = make_loop(trace_kernel(options, key.where, tracing, [&] { record(to); }),
                            static_cast<int>(loop_rank(to)));
      refuse_returns(*loop);
      return loop;
    });
  }

  const ParallelLoop& loop() const { return *loop_; }

  /// `to` has the merged shape.
  void run(const AnyView& to, SourceLocation where) const {
    const std::size_t rank = loop_rank(to), inner = rank - 1;
    std::array<Index, most_loop_axes> extents{element_count(to.extents().first(to.rank() - inner))};
    std::copy_n(to.extents().last(inner).begin(), inner, extents.begin() + 1);
    run_loop(*loop_, {extents.data(), rank}, Arguments({to.argument()}, input_), where);
  }

 private:
  /// The loop's first index walks all axes that come before its last two.
  static constexpr std::size_t most_loop_axes = 3;
  static std::size_t loop_rank(const AnyView& to) { return std::min(to.rank(), most_loop_axes); }

  void record(const AnyView& to) const {
    const Builder builder = Builder::current();
    const Shape output =
        Shape::from_parts(builder.add_parameter(pointer_to(*to.type), static_cast<int>(to.rank())));
    const InputSpan from(input_);
    NodeIds indices;
    while (indices.size() < loop_rank(to)) indices.push_back(builder.add_parameter(types::i64)[0]);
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
  std::shared_ptr<ParallelLoop> loop_;
};

}  // namespace kiln::detail::untyped
