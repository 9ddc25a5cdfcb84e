// `parallel_for`: independent iterations, on a schedule that kiln picks.
#pragma once

#include <array>
#include <type_traits>

#include <kiln/core/geometry.hpp>
#include <kiln/launch/kernel.hpp>
#include <kiln/launch/loops/call_sites.hpp>
#include <kiln/launch/loops/parallel_loop.hpp>

namespace kiln {
namespace detail {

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

template <int Rank, class F, class... Params>
constexpr bool takes_indices() {
  if constexpr (Rank == 0) {
    return std::is_invocable_v<F&, Params&...>;
  } else {
    return takes_indices<Rank - 1, F, Var<Index>, Params...>();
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

template <std::size_t Rank, class F, class... Params, class... Args>
void run_parallel(Signature<Params...> /*parameters*/, const std::array<Index, Rank>& extents,
                  SourceLocation where, F& body, Args&&... args) {
  if constexpr (!takes_indices<Rank, F, Params...>()) {
    static_assert(always_false<F>,
                  "kiln: the lambda of parallel_for takes one index for each extent, and then one "
                  "parameter for each argument: parallel_for(n, [](auto i, auto x) { ... }, x)");
  } else {
    const auto trace = [&] {
      const auto call = [&](Params&... parameters) {
        with_indices<Rank>([&](auto&... indices) {
          static_assert(
              std::is_void_v<decltype(body(indices..., parameters...))>,
              "kiln: the lambda of parallel_for returns nothing. Write its result to a Span");
          body(indices..., parameters...);
        });
      };
      const auto traced = Signature<Params...>::trace(call, {}, where);
      if constexpr (std::is_same_v<decltype(*traced), TracedKernel&>) {
        return make_loop(traced, Rank);
      } else {
        return make_loop(Signature<Params...>::kernel_for(*traced, args...), Rank);
      }
    };
    constexpr bool is_kept =
        (is_stateless<F> || FunctionPointer<F>) && !(HasLengths<Params> || ...);
    const auto loop = trace_for(call_sites<is_kept, decltype(trace)>(),
                                {where, {}, function_address(body)}, trace);
    const auto run = [&](ArgumentList list) { run_loop(*loop, extents, list, where); };
    Signature<Params...>::bind(body_of(*loop), where, run, args...);
  }
}

}  // namespace detail

/// Runs `body(i, args...)` for each `i` from 0 to `count - 1`, in any order or all at once. A
/// lambda with anything in its `[]` is traced again at each call.
template <class F, class... Args>
void parallel_for(detail::HostIndex count, F body, Args&&... args) {
  detail::run_parallel(detail::loop_signature<1, F, Args...>(), detail::Indices<1>{count.value},
                       count.where, body, detail::rewritten(args)...);
}

/// The same over `{rows, columns}` or `{planes, rows, columns}`, with one index for each. The last
/// index should be the one that walks through memory.
template <std::size_t Rank, class F, class... Args>
  requires(Rank > 1)
void parallel_for(const detail::HostIndex (&extents)[Rank], F body, Args&&... args) {
  static_assert(Rank <= 3,
                "kiln: parallel_for takes 1 to 3 extents. Merge some, or loop in the body");
  detail::Indices<Rank> sizes{};
  for (std::size_t axis = 0; axis < Rank; ++axis) sizes[axis] = extents[axis].value;
  detail::run_parallel(detail::loop_signature<Rank, F, Args...>(), sizes, extents[0].where, body,
                       detail::rewritten(args)...);
}

}  // namespace kiln
