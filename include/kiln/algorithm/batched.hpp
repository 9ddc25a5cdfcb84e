// `map_batched`: a function of sub-arrays, applied along the axes in front of them.
#pragma once

#include <array>
#include <tuple>
#include <utility>

#include <kiln/algorithm/assign.hpp>
#include <kiln/algorithm/batched/core_shapes.hpp>
#include <kiln/algorithm/outputs.hpp>

namespace kiln {
namespace detail {

/// What one parameter of a batched function takes.
template <class P>
struct Core {
  static_assert(always_false<P>,
                "kiln: the function of map_batched takes Var<T>, Span<const T, N> and Span<T, N>");
};

template <class T>
struct Core<Var<T>> {
  static constexpr int rank = 0;
  static constexpr bool is_output = false;

  template <class U>
  static Var<T> item(const Var<U>& scalar, const NodeIds& /*outer*/) {
    return scalar;
  }

  template <class U, int N>
  static Var<T> item(const Span<U, N>& all, const NodeIds& outer) {
    return refer_to<std::remove_const_t<U>>(shape_of(all).element(outer));
  }
};

template <class T, int N>
struct Core<Span<T, N>> {
  static constexpr int rank = N;
  static constexpr bool is_output = !std::is_const_v<T>;

  template <int Whole>
  static Span<T, N> item(const Span<T, Whole>& all, const NodeIds& outer) {
    Shape shape = shape_of(all);
    for (const NodeId index : outer) shape = shape.row(index);
    return Span<T, N>(shape);
  }
};

/// One call. `Outer` is the number of axes in front of the sub-arrays.
template <int Outer, class... Params>
class Batch {
 public:
  template <class... Args>
  explicit Batch(const CoreShapes::Text& layout, const Args&... args)
      : shapes_(layout, parameters), where_(layout.where) {
    extents_.fill(1);
    [&]<std::size_t... K>(std::index_sequence<K...>) { (match<K>(args), ...); }
    (std::index_sequence_for<Args...>{});
  }

  template <std::size_t K>
  auto allocate() const {
    static_assert(CoreAt<K>::is_output, "kiln: map_batched needs an argument for each input");
    Indices<Outer + CoreAt<K>::rank> extents{};
    std::copy(extents_.begin(), extents_.end(), extents.begin());
    shapes_.derive(K, std::span(extents).subspan(Outer));
    return Array<element_t<std::tuple_element_t<K, std::tuple<Params...>>>,
                 Outer + CoreAt<K>::rank>(extents, where_);
  }

  template <class F, class... Args>
  void run(F& function, Args&... args) const {
    const auto meets_output = [&](const auto& input) {
      return ((Core<Params>::is_output && overwrites(args, input)) || ...);
    };
    launch(function, prepare<Params>(args, meets_output)...);
  }

 private:
  template <std::size_t K>
  using CoreAt = Core<std::tuple_element_t<K, std::tuple<Params...>>>;

  static constexpr std::array<CoreShapes::Parameter, sizeof...(Params)> parameters{
      {{Core<Params>::rank, Core<Params>::is_output}...}};

  template <std::size_t K, class X>
  void match(const X& argument) {
    static_assert(DeviceArray<X> || (HostValue<X> && CoreAt<K>::rank == 0),
                  "kiln: map_batched takes Arrays, Views and scalars. Use eval on an expression, "
                  "and to_device on host data");
    static_assert(rank_of<X> >= CoreAt<K>::rank,
                  "kiln: an argument of map_batched has fewer axes than its parameter");
    if constexpr (DeviceArray<X>) {
      const auto extents = layout_of(view_of(argument)).extents;
      const std::span<const Index> all = extents;
      broadcast_with(extents_, all.first(X::rank - CoreAt<K>::rank), where_);
      shapes_.match(K, all.last(CoreAt<K>::rank));
    }
  }

  template <class A, class B>
  bool overwrites(const A& output, const B& input) const {
    require_usable(residence_of(input), where_);
    if constexpr (DeviceArray<A>)
      return erased(view_of(output)).bytes().meets(erased(input).bytes());
    return false;
  }

  /// A view with all the outer axes. An input that an output may overwrite is copied first.
  template <class P, class X>
  auto prepare(X& argument, const auto& meets_output) const {
    if constexpr (!DeviceArray<X>) {
      return argument;
    } else {
      using T = std::conditional_t<Core<P>::is_output, element_t<X>, const element_t<X>>;
      static_assert(std::is_convertible_v<ViewOf<X>, View<T, X::rank>>,
                    "kiln: an output of map_batched cannot be a const array");
      Prepared<T, Outer + Core<P>::rank, X::rank> result;
      View<T, X::rank> view = view_of(argument);
      if constexpr (!Core<P>::is_output) {
        if (meets_output(view)) view = view_of(result.copy = kiln::eval(view, where_));
      }
      Layout<Outer + Core<P>::rank> layout;
      const auto core = std::copy(extents_.begin(), extents_.end(), layout.extents.begin());
      std::copy_n(layout_of(view).extents.end() - Core<P>::rank, Core<P>::rank, core);
      broadcast(layout_of(view), layout.extents, layout.strides, where_);
      if (Core<P>::is_output) require_distinct_elements(layout, where_);
      result.view = {view.data(), layout, residence_of(view)};
      return result;
    }
  }

  template <class T, int N, int Given>
  struct Prepared {
    View<T, N> view;
    Array<std::remove_const_t<T>, Given> copy;
    View<T, N> output;  ///< Where an output that has been moved to `copy` belongs.
  };

  /// An output that the function may reach in another way is written to a copy first.
  template <class P, class X>
  void stage_output([[maybe_unused]] X& prepared, [[maybe_unused]] const ParallelLoop& loop) const {
    if constexpr (Core<P>::is_output) {
      const auto& view = prepared.view;
      if (view.size() == 0 || !captures_may_reach(loop, erased(view))) return;
      Indices<decltype(prepared.copy)::rank> extents{};
      std::copy(view.extents().end() - extents.size(), view.extents().end(), extents.begin());
      prepared.copy = {extents, where_};
      prepared.output = view;
      prepared.view = {prepared.copy.data(), row_major<Outer + Core<P>::rank>(view.extents()),
                       residence_of(view_of(prepared.copy))};
      assign_view(prepared.view, prepared.output, true, where_);
    }
  }

  template <class P, class X>
  void deliver_output([[maybe_unused]] const X& prepared) const {
    if constexpr (Core<P>::is_output) {
      if (prepared.output.data() != nullptr)
        assign_view(prepared.output, prepared.view, true, where_);
    }
  }

  template <class... Xs>
  void check_outputs(const Xs&... prepared) const {
    std::array<ViewRef, sizeof...(Xs)> outputs{};
    std::size_t count = 0;
    const auto add = [&]<class P>(std::type_identity<P>, [[maybe_unused]] const auto& each) {
      if constexpr (Core<P>::is_output) {
        outputs[count] = {each.view.data(), layout_of(each.view), sizeof(element_t<P>)};
        for (std::size_t k = 0; k < count; ++k)
          require_separate_outputs(outputs[k], outputs[count], Outer, "two outputs of map_batched",
                                   where_);
        ++count;
      }
    };
    (add(std::type_identity<Params>{}, prepared), ...);
  }

  template <class X>
  static auto argument_of(const X& prepared) {
    if constexpr (HostValue<X>) {
      return prepared;
    } else {
      return prepared.view;
    }
  }

  /// A host scalar is checked against its parameter, as at any launch.
  template <class P, class X>
  using ParameterFor =
      std::conditional_t<HostValue<X>, P, ParameterOf<decltype(argument_of(std::declval<X>()))>>;

  template <class F, class... Xs>
  void launch(F& function, Xs... prepared) const {
    check_outputs(prepared...);
    using Parameters = Signature<ParameterFor<Params, Xs>...>;
    const auto trace = [&] {
      const auto body = [&](ParameterFor<Params, Xs>&... all) {
        with_indices<1>([&](const Var<Index>& position) {
          const NodeIds outer = unravel_node(node_of(position), outer_extents(all...));
          boost::hana::basic_tuple<Params...> items{Core<Params>::item(all, outer)...};
          boost::hana::unpack(items, function);
        });
      };
      return make_loop(Parameters::trace(body, {.name = "map_batched"}, where_), 1);
    };
    const auto loop =
        trace_for(call_sites<(is_stateless<F> || FunctionPointer<F>), decltype(trace)>(),
                  {where_, {}, function_address(function)}, trace);
    (stage_output<Params>(prepared, *loop), ...);
    const Index count = element_count(extents_);
    const auto run = [&](ArgumentList list) { run_loop(*loop, {&count, 1}, list, where_); };
    [&](auto... args) {
      Parameters::bind(body_of(*loop), where_, run, args...);
    }(argument_of(prepared)...);
    (deliver_output<Params>(prepared), ...);
  }

  /// The last parameter is an output, and so a span.
  static NodeIds outer_extents(const auto&... all) {
    NodeIds extents = shape_of(std::get<sizeof...(all) - 1>(std::tie(all...))).extents;
    extents.resize(Outer);
    return extents;
  }

  CoreShapes shapes_;
  SourceLocation where_;
  Indices<Outer> extents_{};
};

template <class... Params, class F, class... Args, std::size_t... Given, std::size_t... Omitted>
auto run_batched(void (* /*signature*/)(Params...), std::index_sequence<Given...> /*given*/,
                 std::index_sequence<Omitted...> /*omitted*/, const CoreShapes::Text& layout,
                 F& function, Args&... args) {
  static_assert((Core<Params>::is_output || ...),
                "kiln: the function of map_batched needs an output, which is a Span<T, N>");
  constexpr std::array<int, sizeof...(Params)> ranks{Core<Params>::rank...};
  const Batch<std::max({0, (rank_of<Args> - ranks[Given])...}), Params...> batch(layout, args...);
  std::tuple outputs{batch.template allocate<sizeof...(Args) + Omitted>()...};
  batch.run(function, args..., std::get<Omitted>(outputs)...);
  if constexpr (sizeof...(Omitted) == 1) {
    return std::get<0>(std::move(outputs));
  } else if constexpr (sizeof...(Omitted) > 1) {
    return outputs;
  }
}

template <class... Params>
constexpr std::size_t count_parameters(void (* /*signature*/)(Params...)) {
  return sizeof...(Params);
}

}  // namespace detail

/// Calls `function` on the sub-arrays that `layout` describes, as in "(m,n),(n)->(m)", once for
/// each index of the axes in front of them. Those axes broadcast. Outputs that are left off the
/// end of `args` are allocated and returned: one as an `Array`, several as a `std::tuple`.
template <class F, class... Args>
auto map_batched(detail::CoreShapes::Text layout, F function, Args&&... args) {
  if constexpr (!requires { typename detail::SignatureOf<F>; }) {
    static_assert(detail::always_false<F>,
                  "kiln: the function of map_batched needs typed parameters, such as "
                  "Span<const float, 2>, so that kiln knows their ranks");
  } else {
    constexpr detail::SignatureOf<F>* signature = nullptr;
    constexpr std::size_t count = detail::count_parameters(signature);
    static_assert(sizeof...(Args) <= count,
                  "kiln: map_batched has more arguments than its function has parameters");
    return detail::run_batched(signature, std::index_sequence_for<Args...>{},
                               std::make_index_sequence<count - std::min(count, sizeof...(Args))>{},
                               layout, function, args...);
  }
}

}  // namespace kiln
