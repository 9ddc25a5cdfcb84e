#pragma once

#include <kiln/algorithm/matmul/core_kernel.hpp>
#include <kiln/algorithm/matmul/fma_kernel.hpp>
#include <kiln/algorithm/matmul/operands.hpp>
#include <kiln/algorithm/matmul/tensor_core_kernels.hpp>
#include <kiln/core/small_buffer.hpp>
#include <kiln/runtime/device/devices.hpp>
#include <kiln/runtime/memory/reach.hpp>

namespace kiln::detail::gemm {

KILN_API Target Target::current() {
  const DeviceInfo& device = current_device().backend.info();
  return {device.arch, device.is_gpu, device.processors, {}, device.wants_core_plans};
}

KILN_API std::span<const Tiling> tilings_for(const Type& type, const Target& target,
                                             const Sizes& sizes) {
  if (target.wants_core_plans) return core_tilings;
  if (!target.is_gpu) return plain_tilings;
  // The largest tiles need more shared memory than there was before sm_80.
  const std::size_t first = target.arch.sm < 80 ? 1 : 0;
  if (type == types::f32) return std::span(float_tilings).subspan(first);
  // TMA counts in 32 bits, and a tile may reach past the edge.
  constexpr Index longest = INT32_MAX - 1024;
  if (sizes.depth == 0 || target.arch < info(untyped::mma_for(type)).arch ||
      std::max({sizes.batches, sizes.rows, sizes.columns, sizes.depth}) > longest)
    return plain_tilings;
  if (type == types::f64) return double_tilings;
  if (target.arch.sm == 90) return wgmma_tilings;
  return std::span(mma_tilings).subspan(first);
}

/// The kernels that one line of the user's has needed, for one type of factor and one of result.
class Kernels {
 public:
  /// Traces the epilogue by itself, as a loop over c, to learn what it does.
  Kernels(const Type& factor, const Epilogue* epilogue, SourceLocation where, Tracing tracing)
      : tracing_(tracing) {
    if (epilogue == nullptr) return;
    loop = inspect_function("matmul", 3, where, tracing, [&] {
      NodeId result = no_node;
      epilogue->declare([&](Epilogue::Function function) {
        const auto index = [] { return FromNode{Builder::current().add_parameter(types::i64)[0]}; };
        const FromNode batch = index(), row = index(), column = index();
        result =
            function({declare_any_value(untyped::matmul::sum_type(factor))}, batch, row, column);
      });
      return result;
    });
  }

  friend bool is_reusable(const Kernels& kernels) {
    return !kernels.loop || detail::is_reusable(*kernels.loop);
  }

  /// The parameters are a, b and c, and then the epilogue's, whose arguments are `extra`. For
  /// `wgmma` the three are tensor maps, and c follows once more as a view.
  void launch(const Plan& plan, const Launch& launch, const AnyView& a, const AnyView& b,
              const AnyView& c, const Epilogue* epilogue, ArgumentList extra) {
    const SourceLocation where = launch.origin.where;
    const TracedKernel& kernel = *kernels_.find_or_make(
        plan, [&] { return trace(plan, *a.type, *c.type, epilogue, where); });
    const std::size_t count = count_arguments(kernel);
    const SmallBuffer<Argument> list(count);
    const auto run = [&](std::initializer_list<Argument> own) {
      std::copy_n(extra, count - own.size(), std::copy(own.begin(), own.end(), list.data()));
      launch_kernel(kernel, launch, list.data());
    };
    if (plan.tiling.path != Path::wgmma) return run({a.argument(), b.argument(), c.argument()});
    const auto map = [&](const AnyView& view, std::size_t index) {
      return pack_tensor_map(view.ref(), view.provenance, {kernel, where, index, &launch.stream});
    };
    run({as_argument(map(a, 0)), as_argument(map(b, 1)), as_argument(map(c, 2)), c.argument()});
  }

  std::shared_ptr<ParallelLoop> loop;  ///< Null if there is no epilogue.

 private:
  std::shared_ptr<TracedKernel> trace(const Plan& plan, const Type& factor, const Type& result,
                                      const Epilogue* epilogue, SourceLocation where) const {
    using untyped::matmul::Output;
    const auto with_output = [&](Callback<void(const Output&)> use) {
      const untyped::Span c = untyped::span_parameter(result, 3);
      if (epilogue == nullptr) return use({c, plan, nullptr, false});
      epilogue->declare([&](Epilogue::Function function) {
        use({c, plan, &function, !tolerates_padding(*loop)});
      });
    };
    const Tiling& tiling = plan.tiling;
    const KernelOptions options{.name = "matmul",
                                .max_threads = tiling.threads(),
                                .min_blocks = tiling.blocks,
                                .cluster = tiling.cluster};
    return trace_kernel(options, where, tracing_, [&] {
      if (tiling.path == Path::wgmma) {
        const untyped::TensorMap a(3), b(3), c_map(3);
        return with_output(
            [&](const Output& c) { multiply_by_wgmma(plan, factor, a, b, c_map, c); });
      }
      const untyped::Span a = untyped::span_parameter(factor, 3, true);
      const untyped::Span b = untyped::span_parameter(factor, 3, true);
      with_output([&](const Output& c) {
        if (tiling.path == Path::core) return multiply_on_core(plan, a, b, c);
        tiling.path == Path::mma ? multiply_by_mma(plan, a, b, c) : multiply_by_fma(plan, a, b, c);
      });
    });
  }

  Tracing tracing_;
  Cache<Plan, std::shared_ptr<TracedKernel>> kernels_;
};

/// Chooses a tiling, and lays the factors out for it. `c` has rank 3.
inline Plan make_plan(const Target& target, const Sizes& sizes, StoredFactor& a, StoredFactor& b,
                      const AnyView& c, bool is_swapped, SourceLocation where) {
  const Tiling tiling = target.tiling.value_or(
      quickest(tilings_for(*a.view.type, target, sizes), sizes, target.processors));
  // The FMA kernel copies single elements, and `cp.async` takes none of under 4 bytes.
  const bool has_async_copies = target.arch >= info(Op::copy_async).arch &&
                                (tiling.path != Path::fma || a.view.element_size() >= 4);
  // The FMA kernel copies b in whole chunks only if its columns are neighbours in memory.
  constexpr Index rows_to_repay_a_transpose = 2048;
  if (tiling.path == Path::fma && target.is_gpu && !b.storage.is_transposed &&
      sizes.rows >= rows_to_repay_a_transpose && sizes.columns >= tiling.columns)
    b.repack(true, where);
  for (StoredFactor* factor : {&a, &b}) {
    const bool must_align = (tiling.path == Path::mma || tiling.path == Path::wgmma) &&
                            has_async_copies && !factor->storage.is_aligned;
    if (must_align || factor->view.ref().bytes().meets(c.ref().bytes()))
      factor->repack(false, where);
  }
  if (tiling.path == Path::core)
    return {tiling, {a.storage.is_transposed}, {b.storage.is_transposed}, false, is_swapped};
  const bool c_is_aligned = suits_tma(c, tiling.path == Path::wgmma);
  return {tiling, a.storage, b.storage, c_is_aligned, is_swapped, has_async_copies};
}

KILN_API void multiply_views(const Target& target, const AnyView& c, AnyView a, AnyView b,
                             const Epilogue* epilogue, SourceLocation where) {
  Sizes sizes = checked_sizes(c.extents(), a.extents(), b.extents(), where);
  if (c.size() == 0) return;
  require_usable(c.provenance, where);
  check_destination(c.ref(), c.provenance, where);
  b.swap_axes(b.rank() - 2, b.rank() - 1);

  const CallKey key{where,
                    {static_cast<int>(a.type->id), static_cast<int>(c.type->id)},
                    epilogue != nullptr ? epilogue->address : nullptr};
  const auto kernels =
      trace_for(epilogue != nullptr ? epilogue->sites : call_sites<true, Kernels>(), key,
                [&](Tracing tracing) {
                  return std::make_shared<Kernels>(*a.type, epilogue, where, tracing);
                });

  const auto run = [&](ArgumentList arguments) {
    AnyView out = c;
    bool is_staged = !merge_batches(out);
    if (const ParallelLoop* loop = kernels->loop.get()) {
      check_accesses(*loop, Indices<3>{sizes.batches, sizes.rows, sizes.columns}, arguments, where);
      // The epilogue must not read an element that another thread has already overwritten.
      is_staged = is_staged || captures_may_reach(*loop, out.ref()) ||
                  arguments_may_reach(*loop, arguments, out.ref());
    }
    AnyArray staged;
    if (is_staged) merge_batches(out = staged = {c, where});

    const bool is_swapped = make_row_major(out);
    if (is_swapped) std::swap(sizes.rows, sizes.columns);
    StoredFactor left(is_swapped ? b : a, c.extents(), where);
    StoredFactor right(is_swapped ? a : b, c.extents(), where);
    const Plan plan = make_plan(target, sizes, left, right, out, is_swapped, where);
    const Launch launch{.grid = sizes.blocks(plan.tiling, target.processors),
                        .block = plan.tiling.threads(),
                        .origin = {where}};
    kernels->launch(plan, launch, left.view, right.view, out, epilogue, arguments);
    if (is_staged) copy_views(c, staged, where);
  };
  epilogue != nullptr ? epilogue->bind(body_of(*kernels->loop), run) : run(nullptr);
}

}  // namespace kiln::detail::gemm
