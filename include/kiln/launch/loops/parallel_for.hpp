// `parallel_for`: independent iterations, on a schedule that kiln picks.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <type_traits>

#include <kiln/core/callable.hpp>
#include <kiln/core/geometry.hpp>
#include <kiln/launch/kernel.hpp>
#include <kiln/launch/loops/call_sites.hpp>
#include <kiln/launch/loops/parallel_loop.hpp>

namespace kiln {

/// May come first in a call of `parallel_for`.
struct LoopOptions {
  std::string name{};            ///< For messages, profilers and debuggers.
  std::optional<bool> checks{};  ///< Unset, it follows the environment.
  bool fast_math = false;
  Dim3 block = 0;      ///< Its x goes along the last index. 0 lets kiln choose.
  int per_thread = 0;  ///< Iterations. 0 lets kiln choose.
  StreamRef stream{};
};

namespace detail {

template <class X>
inline constexpr bool is_std_array = false;
template <class T, std::size_t N>
inline constexpr bool is_std_array<std::array<T, N>> = true;

/// A count, `{rows, columns}`, `{planes, rows, columns}` or an array's `extents()`, with the
/// caller's line.
template <std::size_t Rank>
struct LoopExtents {
  template <class X>
    requires(Rank == 1 && !is_std_array<X> && !std::is_same_v<X, LoopOptions>)
  LoopExtents(X count, KILN_WHERE) : sizes{HostIndex(count).value}, call(where) {}

  LoopExtents(HostIndex rows, HostIndex columns)
    requires(Rank == 2)
      : sizes{rows.value, columns.value}, call(rows.where) {}

  LoopExtents(HostIndex planes, HostIndex rows, HostIndex columns)
    requires(Rank == 3)
      : sizes{planes.value, rows.value, columns.value}, call(planes.where) {}

  template <std::integral X>
  LoopExtents(const std::array<X, Rank>& extents, KILN_WHERE) : call(where) {
    for (std::size_t axis = 0; axis < Rank; ++axis) sizes[axis] = static_cast<Index>(extents[axis]);
  }

  std::array<Index, Rank> sizes{};
  SourceLocation call;
};

/// Declares the indices of a loop, after its other parameters, and calls `use` with them.
template <int Rank, class Use>
void with_indices(const Use& use) {
  if constexpr (Rank == 0) {
    const TraceContext::Iteration iteration;
    use();
  } else {
    Var<Index> first = Binding<Var<Index>>::declare();
    with_indices<Rank - 1>([&](auto&... rest) { use(first, rest...); });
  }
}

template <int Rank, class Whole>
struct AfterIndices : std::type_identity<Whole> {};
template <int Rank, class First, class... Rest>
  requires(Rank > 0)
struct AfterIndices<Rank, Signature<First, Rest...>> : AfterIndices<Rank - 1, Signature<Rest...>> {
};

template <class... Params>
Signature<Params...> signature_with(void (*)(Params...));

template <std::size_t Axis>
using IndexFor = std::conditional_t<true, Index, std::index_sequence<Axis>>;

/// The parameters after the indices: those that `F` names, or else those that suit the arguments.
template <int Rank, class F, class... Args>
auto loop_signature() {
  if constexpr (requires { typename SignatureOf<F>; }) {
    using Whole = decltype(signature_with(std::declval<SignatureOf<F>*>()));
    return typename AfterIndices<Rank, Whole>::type{};
  } else {
    return []<std::size_t... Axis>(std::index_sequence<Axis...>) {
      using Whole = SignatureFor<F, IndexFor<Axis>..., Args...>;
      return typename AfterIndices<Rank, Whole>::type{};
    }(std::make_index_sequence<Rank>{});
  }
}

template <std::size_t... Axis, class F, class... Params, class... Args,
          std::size_t Rank = sizeof...(Axis)>
void run_parallel(std::index_sequence<Axis...> /*axes*/, Signature<Params...> /*parameters*/,
                  const LoopOptions& options, const LoopExtents<sizeof...(Axis)>& extents, F& body,
                  Args&&... args) {
  if constexpr (cannot_take<F, Var<IndexFor<Axis>>&..., Params&...>()) {
    static_assert(
        always_false<F>,
        "kiln: the lambda of parallel_for takes one index for each extent, as an auto, "
        "and then one parameter for each argument: parallel_for(n, [](auto i, auto x) { ... }, x)");
  } else if constexpr (!std::is_void_v<decltype(body(std::declval<Var<IndexFor<Axis>>&>()...,
                                                     std::declval<Params&>()...))>) {
    static_assert(always_false<F>,
                  "kiln: the lambda of parallel_for returns nothing. Write its result to an array");
  } else {
    const SourceLocation where = extents.call;
    const auto trace = [&](Tracing tracing) {
      const auto call = [&](Params&... parameters) {
        with_indices<Rank>([&](auto&... indices) { body(indices..., parameters...); });
      };
      const auto traced = Signature<Params...>::trace(
          call, {.name = options.name, .checks = options.checks, .fast_math = options.fast_math},
          where, tracing);
      if constexpr (std::is_same_v<decltype(*traced), TracedKernel&>) {
        return make_loop(traced, Rank);
      } else {
        return make_loop(Signature<Params...>::kernel_for(*traced, args...), Rank);
      }
    };
    constexpr bool is_kept = (is_stateless<F> || FunctionPointer<F>) && !(HasKey<Params> || ...);
    const std::array<int, 6> modes{options.checks.has_value(), options.checks == true,
                                   options.fast_math};
    const auto loop = trace_for(call_sites<is_kept, decltype(trace)>(),
                                {where, modes, function_address(body), options.name}, trace);
    const auto run = [&](ArgumentList list) {
      run_loop(*loop, extents.sizes, list, where, {options.block, options.per_thread});
    };
    Signature<Params...>::bind(body_of(*loop), where, run, args...);
  }
}

}  // namespace detail

// Each rank has overloads of its own, since C++ cannot deduce a rank from `{rows, columns}` for a
// parameter that also takes a count or a `std::array`.

/// Runs `body(i, args...)` for each `i` from 0 to `n - 1`, in any order or all at once. A lambda
/// with anything in its `[]` is traced again at each call.
template <class F, class... Args>
void parallel_for(const detail::LoopExtents<1>& extents, F body, Args&&... args) {
  detail::run_parallel(std::make_index_sequence<1>{}, detail::loop_signature<1, F, Args...>(), {},
                       extents, body, detail::rewritten(args)...);
}

/// With several extents there is an index for each. The last should walk through memory.
template <class F, class... Args>
void parallel_for(const detail::LoopExtents<2>& extents, F body, Args&&... args) {
  detail::run_parallel(std::make_index_sequence<2>{}, detail::loop_signature<2, F, Args...>(), {},
                       extents, body, detail::rewritten(args)...);
}

template <class F, class... Args>
void parallel_for(const detail::LoopExtents<3>& extents, F body, Args&&... args) {
  detail::run_parallel(std::make_index_sequence<3>{}, detail::loop_signature<3, F, Args...>(), {},
                       extents, body, detail::rewritten(args)...);
}

template <class F, class... Args>
void parallel_for(const LoopOptions& options, const detail::LoopExtents<1>& extents, F body,
                  Args&&... args) {
  const StreamScope scope(options.stream, {}, extents.call);
  detail::run_parallel(std::make_index_sequence<1>{}, detail::loop_signature<1, F, Args...>(),
                       options, extents, body, detail::rewritten(args)...);
}

template <class F, class... Args>
void parallel_for(const LoopOptions& options, const detail::LoopExtents<2>& extents, F body,
                  Args&&... args) {
  const StreamScope scope(options.stream, {}, extents.call);
  detail::run_parallel(std::make_index_sequence<2>{}, detail::loop_signature<2, F, Args...>(),
                       options, extents, body, detail::rewritten(args)...);
}

template <class F, class... Args>
void parallel_for(const LoopOptions& options, const detail::LoopExtents<3>& extents, F body,
                  Args&&... args) {
  const StreamScope scope(options.stream, {}, extents.call);
  detail::run_parallel(std::make_index_sequence<3>{}, detail::loop_signature<3, F, Args...>(),
                       options, extents, body, detail::rewritten(args)...);
}

template <std::size_t Rank, class... Args>
  requires(Rank > 3)
void parallel_for(const detail::HostIndex (& /*extents*/)[Rank], Args&&... /*args*/) {
  static_assert(Rank <= 3,
                "kiln: parallel_for takes 1 to 3 extents. Merge some, or loop in the body");
}

template <std::size_t Rank, class... Args>
  requires(Rank == 0 || Rank > 3)
void parallel_for(const std::array<Index, Rank>& /*extents*/, Args&&... /*args*/) {
  static_assert(detail::always_false<Args...>,
                "kiln: parallel_for takes 1 to 3 extents. Reshape the array, or loop in the body");
}

}  // namespace kiln
