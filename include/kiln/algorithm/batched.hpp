// `map_batched`: a function of sub-arrays, applied along the axes in front of them.
#pragma once

#include <algorithm>
#include <string_view>
#include <tuple>
#include <utility>

#include <kiln/array/expression.hpp>
#include <kiln/array/input.hpp>
#include <kiln/launch/kernel.hpp>
#include <kiln/launch/loops/parallel_for.hpp>

namespace kiln {
namespace detail {

/// A layout such as "(m,n),(n)->(m)", with the caller's line.
struct BatchLayout {
  template <std::convertible_to<std::string_view> X>
  BatchLayout(const X& layout, SourceLocation place = SourceLocation::current())
      : text(layout), where(place) {}

  std::string_view text;
  SourceLocation where;
};

/// A parameter of a batched function, and its argument.
struct BatchOperand {
  std::size_t rank;  ///< Of the sub-array that the parameter takes.
  bool is_output;
  AnyView view{};   ///< The argument, or a host scalar.
  AnyView shape{};  ///< The outer extents, and then the sub-array's.
  AnyArray copy{};  ///< Stands in for an argument that would otherwise race.
};

/// Sets each `shape`, from the first `given` views. The sub-arrays have `outer` axes in front.
KILN_API void match_shapes(const BatchLayout& layout, std::span<BatchOperand> operands,
                           std::size_t given, std::size_t outer);

/// Runs a loop of rank 1 over the outer axes.
KILN_API void run_batch(ParallelLoop& loop, std::span<BatchOperand> operands, std::size_t outer,
                        SourceLocation where);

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

template <class P, class X>
AnyView erase_argument(X& argument) {
  static_assert(DeviceArray<X> || (HostValue<X> && Core<P>::rank == 0),
                "kiln: map_batched takes Arrays, Views and scalars. Use eval on an expression, "
                "and to_device on host data");
  static_assert(rank_of<X> >= Core<P>::rank,
                "kiln: an argument of map_batched has fewer axes than its parameter");
  if constexpr (DeviceArray<X>) {
    static_assert(
        !Core<P>::is_output || std::is_convertible_v<ViewOf<X>, View<element_t<X>, X::rank>>,
        "kiln: an output of map_batched cannot be a const array");
    return view_of(argument);
  }
  return {};
}

template <class P, int Outer>
auto allocate_output(BatchOperand& operand, SourceLocation where) {
  static_assert(Core<P>::is_output, "kiln: map_batched needs an argument for each input");
  Indices<Outer + Core<P>::rank> extents{};
  std::copy_n(operand.shape.extents().begin(), extents.size(), extents.begin());
  Array<element_t<P>, Outer + Core<P>::rank> output(extents, where);
  operand.view = view_of(output);
  return output;
}

/// The loop's parameter for `P`: a span that also has the outer axes, unless `X` is a host scalar.
template <int Outer, class P, class X, class T = element_t<X>>
using WholeParameter = std::conditional_t<
    HostValue<X>, P,
    Span<std::conditional_t<Core<P>::is_output, T, const T>, Outer + Core<P>::rank>>;

/// A host scalar is checked against its parameter, as at any launch.
template <class P, class X>
auto pack_scalar([[maybe_unused]] X& argument, [[maybe_unused]] const ArgumentPlace& place) {
  if constexpr (HostValue<X>) {
    return Binding<P>::pack(argument, place);
  } else {
    return nullptr;
  }
}

template <int Outer, class... Params, std::size_t... K, class F, class... Args>
void launch_batch(std::index_sequence<K...> /*numbers*/, std::span<BatchOperand> operands,
                  SourceLocation where, F& function, Args&... args) {
  const auto trace = [&](Tracing tracing) {
    const auto body = [&](WholeParameter<Outer, Params, Args>&... all) {
      with_indices<1>([&](const Var<Index>& position) {
        // The last parameter is an output, and so a span.
        NodeIds extents = shape_of(std::get<sizeof...(K) - 1>(std::tie(all...))).extents;
        extents.resize(Outer);
        const NodeIds outer = unravel_node(node_of(position), extents);
        boost::hana::basic_tuple<Params...> items{Core<Params>::item(all, outer)...};
        boost::hana::unpack(items, function);
      });
    };
    using Parameters = Signature<WholeParameter<Outer, Params, Args>...>;
    return make_loop(Parameters::trace(body, {.name = "map_batched"}, where, tracing), 1);
  };
  const auto loop =
      trace_for(call_sites<(is_stateless<F> || FunctionPointer<F>), decltype(trace)>(),
                {where, {}, function_address(function)}, trace);
  const std::tuple scalars{pack_scalar<Params>(args, {body_of(*loop), where, K})...};
  const auto bind = [&]<class T>(BatchOperand& operand, const T& value) {
    if constexpr (!std::is_null_pointer_v<T>)
      operand.view = AnyView::scalar(std::addressof(value), type_of<T>(), sizeof value);
  };
  (bind(operands[K], std::get<K>(scalars)), ...);
  run_batch(*loop, operands, Outer, where);
}

template <class... Params, class F, class... Args, std::size_t... Given, std::size_t... Omitted>
auto run_batched(void (* /*signature*/)(Params...), std::index_sequence<Given...> /*given*/,
                 std::index_sequence<Omitted...> /*omitted*/, const BatchLayout& layout,
                 F& function, Args&... args) {
  static_assert((Core<Params>::is_output || ...),
                "kiln: the function of map_batched needs an output, which is a Span<T, N>");
  using All = std::tuple<Params...>;
  constexpr std::size_t given = sizeof...(Args);
  constexpr int outer =
      std::max({0, (rank_of<Args> - Core<std::tuple_element_t<Given, All>>::rank)...});
  static_assert(
      ((outer + Core<Params>::rank < int{AnyView::most_axes}) && ...),
      "kiln: map_batched takes at most 32 axes, those of a sub-array included. Reshape the arrays");
  BatchOperand operands[]{{Core<Params>::rank, Core<Params>::is_output}...};
  ((operands[Given].view = erase_argument<std::tuple_element_t<Given, All>>(args)), ...);
  match_shapes(layout, operands, given, outer);
  std::tuple outputs{allocate_output<std::tuple_element_t<given + Omitted, All>, outer>(
      operands[given + Omitted], layout.where)...};
  launch_batch<outer, Params...>(std::index_sequence_for<Params...>{}, operands, layout.where,
                                 function, args..., std::get<Omitted>(outputs)...);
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
auto map_batched(detail::BatchLayout layout, F function, Args&&... args) {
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
