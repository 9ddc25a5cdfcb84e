// `matmul`: the product of matrices, on the fastest units that the device has.
#pragma once

#include <memory>
#include <optional>
#include <type_traits>

#include <kiln/algorithm/matmul/batches.hpp>
#include <kiln/algorithm/matmul/fma_kernel.hpp>
#include <kiln/algorithm/matmul/mma_kernel.hpp>
#include <kiln/algorithm/matmul/operands.hpp>
#include <kiln/algorithm/matmul/wgmma_kernel.hpp>
#include <kiln/algorithm/outputs.hpp>
#include <kiln/core/cache.hpp>

namespace kiln {
namespace detail::gemm {

/// What a device offers. Tests give others than the true one.
struct Target {
  Arch arch;
  bool is_gpu;
  int processors;
  std::optional<Tiling> tiling{};  ///< In place of the quickest.

  static Target current() {
    const Device device = Device::current();
    return {device.arch(), device.is_gpu(), device.processors()};
  }
};

template <class T>
std::span<const Tiling> tilings_for(const Target& target, const Sizes& sizes) {
  if (!target.is_gpu) return plain_tilings;
  // The largest tiles need more shared memory than there was before sm_80.
  const std::size_t first = target.arch.sm < 80 ? 1 : 0;
  if (std::is_same_v<T, float>) return std::span(float_tilings).subspan(first);
  // The copy engine counts in 32 bits, and a tile may reach past the edge.
  constexpr Index longest = INT32_MAX - 1024;
  if (sizes.depth == 0 || target.arch < info(TensorCore<T>::mma).arch ||
      std::max({sizes.batches, sizes.rows, sizes.columns, sizes.depth}) > longest)
    return plain_tilings;
  if (std::is_same_v<T, double>) return double_tilings;
  if (target.arch.sm == 90) return wgmma_tilings;
  return std::span(mma_tilings).subspan(first);
}

struct KeepSum {
  template <class Sum>
  Var<Sum> operator()(const Var<Sum>& sum) const {
    return sum;
  }
};

/// The kernels that one call of matmul has needed. `Params` are those of the epilogue's arguments.
template <class T, class Out, class Finish, class... Params>
class Kernels {
  using Sum = SumOf<T>;
  using Input = Span<const T, 3>;
  using InputMap = TensorMap<const T, 3>;

 public:
  static constexpr bool has_epilogue = !std::is_same_v<Finish, KeepSum>;

  /// Traces the epilogue by itself, as a loop over c.
  template <class... Args>
  Kernels([[maybe_unused]] const Finish& finish, [[maybe_unused]] SourceLocation where,
          [[maybe_unused]] const Args&... args) {
    if constexpr (has_epilogue) {
      Lengths lengths;
      (measure_argument<Params>(args, lengths), ...);
      epilogue_ = inspect_function("matmul", 3, where, [&] {
        [[maybe_unused]] const std::size_t* unread = lengths.data();
        boost::hana::basic_tuple<Params...> params{declare_parameter<Params>(unread)...};
        const Var<Index> batch = Binding<Var<Index>>::declare();
        const Var<Index> row = Binding<Var<Index>>::declare();
        const Var<Index> column = Binding<Var<Index>>::declare();
        const Var<Sum> sum(FromNode{declare_any_value(type_of<Sum>())});
        return node_of(boost::hana::unpack(params, [&](Params&... each) {
          return apply(finish, sum, batch, row, column, each...);
        }));
      });
    }
  }

  friend bool is_reusable(const Kernels& kernels) {
    return !kernels.epilogue_ || detail::is_reusable(*kernels.epilogue_);
  }

  /// Checks the epilogue's accesses, and says whether it may read what others write to `c`.
  template <class... Args>
  bool epilogue_may_reach(const View<Out, 3>& c, SourceLocation where, Args&... args) const {
    const auto check = [&](ArgumentList list) {
      const ViewRef output = erased(c);
      check_accesses(*epilogue_, c.extents(), list, where);
      return captures_may_reach(*epilogue_, output) ||
             arguments_may_reach(*epilogue_, list, output);
    };
    return Signature<Params...>::bind(body_of(*epilogue_), where, check, args...);
  }

  template <class... Args>
  void launch(const Plan& plan, const Launch& launch, const Finish& finish, View<const T, 3> a,
              View<const T, 3> b, View<Out, 3> c, Args&... args) {
    const Entry& entry =
        entries_.find_or_make(plan, [&] { return trace(plan, finish, launch.origin.where); });
    if (entry.on_spans) return entry.on_spans(launch, a, b, c, args...);
    entry.on_maps(launch, a, b, c, c, args...);
  }

 private:
  /// Only one is set.
  struct Entry {
    Kernel<void(Input, Input, Span<Out, 3>, Params...)> on_spans{};
    Kernel<void(InputMap, InputMap, TensorMap<Out, 3>, Span<Out, 3>, Params...)> on_maps{};
  };

  /// A kernel with a `std::vector` parameter runs its lambda later, so that holds no local by
  /// reference.
  Entry trace(const Plan& plan, const Finish& finish, SourceLocation where) const {
    const Tiling& tiling = plan.tiling;
    const KernelOptions options{.name = "matmul",
                                .max_threads = tiling.threads(),
                                .min_blocks = tiling.blocks,
                                .cluster = tiling.cluster};
    const bool skips_padding = epilogue_ && !tolerates_padding(*epilogue_);
    const auto with_result = [plan, skips_padding, &finish](const Span<Out, 3>& c, const auto& use,
                                                            Params&... params) {
      const auto epilogue = [&](const Var<Sum>& sum, const Var<Index>& batch, const Var<Index>& i,
                                const Var<Index>& j) {
        return apply(finish, sum, batch, plan.is_swapped ? j : i, plan.is_swapped ? i : j,
                     params...);
      };
      use(Result<Sum, Out>(c, epilogue, skips_padding, plan.tiling));
    };
    Entry entry;
    if (tiling.path != Path::wgmma) {
      const auto body = [=](Input a, Input b, Span<Out, 3> c, Params... params) {
        with_result(
            c,
            [&](const Result<Sum, Out>& result) {
              if constexpr (!std::is_same_v<T, float>) {
                if (plan.tiling.path == Path::mma) return multiply_by_mma(plan, a, b, result);
              }
              multiply_by_fma(plan, a, b, result);
            },
            params...);
      };
      entry.on_spans = kernel(body, options, where);
    } else if constexpr (HalfFloat<T>) {
      const auto body = [=](InputMap a, InputMap b, TensorMap<Out, 3> c_map, Span<Out, 3> c,
                            Params... params) {
        with_result(
            c,
            [&](const Result<Sum, Out>& result) { multiply_by_wgmma(plan, a, b, c_map, result); },
            params...);
      };
      entry.on_maps = kernel(body, options, where);
    }
    return entry;
  }

  /// The epilogue gets copies, so that it may change them.
  static Var<Sum> apply(const Finish& finish, Var<Sum> sum, Var<Index> batch, Var<Index> row,
                        Var<Index> column, Params... params) {
    using Place = Var<Index>&;
    const TraceContext::Iteration iteration;
    if constexpr (std::is_invocable_v<const Finish&, Var<Sum>&, Params&...>) {
      return value_of([&] { return finish(sum, params...); });
    } else if constexpr (std::is_invocable_v<const Finish&, Var<Sum>&, Place, Place, Params&...>) {
      return value_of([&] { return finish(sum, row, column, params...); });
    } else {
      static_assert(
          std::is_invocable_v<const Finish&, Var<Sum>&, Place, Place, Place, Params&...>,
          "kiln: the epilogue of matmul takes the sum; then nothing, or its row and "
          "column, or its batch, row and column; and then one parameter for each argument");
      return value_of([&] { return finish(sum, batch, row, column, params...); });
    }
  }

  template <class Call>
  static Var<Sum> value_of(const Call& call) {
    static_assert(NumberValue<decltype(call())>,
                  "kiln: the epilogue of matmul must return the number to store");
    return Var<Sum>(call());
  }

  std::shared_ptr<ParallelLoop> epilogue_;  ///< Null if there is none.
  Cache<Plan, Entry> entries_;
};

template <class T, class Out, class Finish, class... Args>
void multiply_batches(const Target& target, SourceLocation where, Sizes sizes, View<Out, 3> c,
                      const View<const T, 3>& left, const View<const T, 3>& right,
                      const Finish& finish, Args&... args) {
  using Cached = Kernels<T, Out, Finish, ParameterOf<Args>...>;
  const auto make = [&] { return std::make_shared<Cached>(finish, where, args...); };
  constexpr bool is_kept =
      (is_stateless<Finish> || FunctionPointer<Finish>) && !(HasLengths<ParameterOf<Args>> || ...);
  const auto kernels =
      trace_for(call_sites<is_kept, decltype(make)>(), {where, {}, function_address(finish)}, make);
  [[maybe_unused]] const View<Out, 3> output = c;
  Array<Out, 3> staged;
  if constexpr (Cached::has_epilogue) {
    if (kernels->epilogue_may_reach(c, where, args...)) c = staged = {c.extents(), where};
  }

  StoredFactor<T> a(left), b(right.permute(0, 2, 1));
  const bool is_swapped = is_column_major(c);
  if (is_swapped) {
    c = c.permute(0, 2, 1);
    std::swap(a, b);
    std::swap(sizes.rows, sizes.columns);
  }
  c = with_plain_strides(c);

  const Tiling tiling =
      target.tiling.value_or(quickest(tilings_for<T>(target, sizes), sizes, target.processors));
  const bool has_async_copies = target.arch >= info(Op::copy_async).arch;
  // For plain arithmetic, only a b that is stored across moves in whole chunks.
  constexpr Index rows_to_repay_a_transpose = 2048;
  if (tiling.path == Path::fma && target.is_gpu && !b.storage.is_across &&
      sizes.rows >= rows_to_repay_a_transpose && sizes.columns >= tiling.columns) {
    b.turn();
    b.repack(where);
  }
  for (StoredFactor<T>* factor : {&a, &b}) {
    const bool must_align =
        tiling.path != Path::fma && has_async_copies && !factor->storage.is_aligned;
    if (must_align || (sizes.depth > 0 && bytes_of(factor->view).meets(bytes_of(c))))
      factor->repack(where);
  }

  // Those of sm_90 stay, and take one tile after another.
  const Index resident = std::max(target.processors / tiling.cluster, 1) * Index{tiling.cluster};
  const Index blocks =
      tiling.path == Path::wgmma ? std::min(sizes.tiles(tiling), resident) : sizes.tiles(tiling);
  const Plan plan{tiling,     a.storage,
                  b.storage,  fits_tensor_map(c, tiling.path == Path::wgmma),
                  is_swapped, has_async_copies};
  kernels->launch(plan, {.grid = blocks, .block = tiling.threads(), .origin = {where}}, finish,
                  a.view, b.view, c, args...);
  if constexpr (Cached::has_epilogue) {
    if (staged.size() != 0) kiln::copy(output, staged, where);
  }
}

template <class C, class A, class B, class Finish, class... Args>
void multiply(const Target& target, SourceLocation where, C& c, const A& a, const B& b,
              const Finish& finish, Args&... args) {
  using T = element_t<A>;
  constexpr int rank = C::rank;
  constexpr bool has_one_type =
      std::is_same_v<T, element_t<B>> && Floating<T> && Floating<element_t<C>>;
  constexpr bool has_matrices = rank >= 2 && A::rank >= 2 && B::rank >= 2;
  static_assert(has_one_type,
                "kiln: matmul multiplies two arrays of one type, which is float, double, Half or "
                "BFloat16, into an array of any of those. Convert with eval(cast<T>(x))");
  static_assert(has_matrices,
                "kiln: matmul takes matrices, or batches of them. Reshape a vector to one row or "
                "one column");
  if constexpr (has_one_type && has_matrices) {
    const Sizes sizes = checked_sizes(c.extents(), a.extents(), b.extents(), where);
    if (c.size() == 0) return;
    Batch product(writable_view(c, where), where);
    Batch<const T, rank> left(spread<rank>(view_of(a), c.extents()), where);
    Batch<const T, rank> right(spread<rank>(view_of(b), c.extents()), where);
    multiply_batches(target, where, sizes, product.view(), left.view(), right.view(), finish,
                     args...);
    product.copy_back(where);
  }
}

}  // namespace detail::gemm

/// Sets `c` to the product of `a` and `b`. Axes before the last two count matrices, and the
/// factors broadcast along them. 16-bit factors add up in `float`.
template <detail::DeviceArray C, detail::DeviceArray A, detail::DeviceArray B>
void matmul(C&& c, const A& a, const B& b,
            detail::SourceLocation where = detail::SourceLocation::current()) {
  using namespace detail::gemm;
  multiply(Target::current(), where, c, a, b, KeepSum{});
}

// No default argument can follow a pack, so each number of arguments has an overload.
#define KILN_MATMUL(...)                                                         \
  template <detail::DeviceArray C, detail::DeviceArray A, detail::DeviceArray B, \
            class Epilogue __VA_OPT__(, ) __VA_ARGS__>

/// The same, but stores `epilogue(sum)`, `epilogue(sum, row, column)` or
/// `epilogue(sum, batch, row, column)`. One with anything in its `[]` is traced again at each call.
KILN_MATMUL()
void matmul(C&& c, const A& a, const B& b, Epilogue epilogue,
            detail::SourceLocation where = detail::SourceLocation::current()) {
  detail::gemm::multiply(detail::gemm::Target::current(), where, c, a, b, epilogue);
}

/// Up to three arguments follow those, as a kernel would get them. More go in a `std::tuple`.
KILN_MATMUL(class X)
void matmul(C&& c, const A& a, const B& b, Epilogue epilogue, X&& x,
            detail::SourceLocation where = detail::SourceLocation::current()) {
  detail::gemm::multiply(detail::gemm::Target::current(), where, c, a, b, epilogue, x);
}

KILN_MATMUL(class X, class Y)
void matmul(C&& c, const A& a, const B& b, Epilogue epilogue, X&& x, Y&& y,
            detail::SourceLocation where = detail::SourceLocation::current()) {
  detail::gemm::multiply(detail::gemm::Target::current(), where, c, a, b, epilogue, x, y);
}

KILN_MATMUL(class X, class Y, class Z)
void matmul(C&& c, const A& a, const B& b, Epilogue epilogue, X&& x, Y&& y, Z&& z,
            detail::SourceLocation where = detail::SourceLocation::current()) {
  detail::gemm::multiply(detail::gemm::Target::current(), where, c, a, b, epilogue, x, y, z);
}

#undef KILN_MATMUL

}  // namespace kiln
