// How a host argument becomes a kernel's parameter.
#pragma once

#include <bit>
#include <limits>
#include <type_traits>
#include <utility>

#include <kiln/lang/memory/span.hpp>
#include <kiln/launch/traced_kernel.hpp>
#include <kiln/runtime/memory/array.hpp>

namespace kiln::detail {

/// What an argument's error message needs.
struct ArgumentPlace {
  const TracedKernel& kernel;
  SourceLocation where;
  std::size_t index;
  const StreamRef* stream = nullptr;  ///< Null if no launch will follow.
};

/// What `pack` gives for an array.
template <class Bytes>
struct ArrayArgument {
  Bytes bytes;
  Provenance memory;
};

template <class Bytes>
Argument as_argument(const Bytes& bytes) {
  return {&bytes};
}

template <class Bytes>
Argument as_argument(const ArrayArgument<Bytes>& array) {
  return {&array.bytes, &array.memory};
}

/// Specialised for each kind of parameter, with:
///  - `declare()`, which adds it to the current trace;
///  - `pack(argument, place)`, which checks a host argument and gives the bytes to launch with.
template <class P>
struct Binding {
  static_assert(always_false<P>,
                "kiln: a kernel's parameters must be Var<T>, Span<T, N>, tuples or vectors of "
                "those, or auto. "
                "Write Var<float> for float, and Span<float> for an array or a pointer");
  static P declare();
};

template <class T, class Host>
void check_range(Host value, const ArgumentPlace& place) {
  using Limits = std::numeric_limits<T>;
  if (fits<T>(value)) return;
  fail<LaunchError>(place.where, {"argument ", place.index + 1, " of ", label_of(place.kernel),
                                  " is ", decimal(+value), ", but its parameter holds ",
                                  decimal(+Limits::min()), " to ", decimal(+Limits::max())});
}

template <class T>
struct Binding<Var<T>> {
  static Var<T> declare() {
    return Var<T>(FromNode{Builder::current().add_parameter(type_of<T>())[0]});
  }

  template <class Host>
  static T pack(const Host& argument, const ArgumentPlace& place) {
    if constexpr (Floating<Host> && (std::is_integral_v<T> || Integer128<T>)) {
      static_assert(
          always_false<Host>,
          "kiln: a floating-point argument cannot go to an integer parameter. Round it first");
      return T{};
    } else if constexpr (is_untyped<Host>) {
      static_assert(
          always_false<Host>,
          "kiln: an AnyScalar needs an AnyVar parameter. In the kernel, cast<T>(v) gives a Var<T>");
      return T{};
    } else if constexpr (!std::is_convertible_v<const Host&, T> || DeviceArray<Host>) {
      static_assert(
          always_false<Host>,
          "kiln: this argument does not convert to its Var<T> parameter. An array needs a Span");
      return T{};
    } else {
      if constexpr (IntegerLikeOrWide<Host> && IntegerLikeOrWide<T> && !std::is_enum_v<T>)
        check_range<T>(argument, place);
      return static_cast<T>(argument);
    }
  }
};

template <class T, int N>
struct Binding<Span<T, N>> {
  using Words = Indices<1 + 2 * N>;

  static Span<T, N> declare() {
    return Span<T, N>(
        Shape::from_parts(Builder::current().add_parameter(type_of<T*>(), N, std::is_const_v<T>)));
  }

  template <class Host>
  static ArrayArgument<Words> pack(Host& argument, const ArgumentPlace& /*place*/) {
    if constexpr (requires { argument.template typed<int>(); }) {
      static_assert(
          always_false<Host>,
          "kiln: an AnyView needs an AnySpan parameter. For a Span<int>, pass view.typed<int>()");
    } else if constexpr (!DeviceArray<Host>) {
      static_assert(
          always_false<Host>,
          "kiln: a Span parameter needs an Array or a View. Copy host data with to_device first");
    } else if constexpr (!std::is_same_v<element_t<Host>, std::remove_const_t<T>>) {
      static_assert(always_false<Host>,
                    "kiln: the array's element type is not that of its Span parameter");
    } else if constexpr (Plain<Host>::rank != N) {
      static_assert(always_false<Host>,
                    "kiln: the array's rank is not that of its Span parameter. Write Span<T, 2> "
                    "for a matrix, or reshape the array");
    } else if constexpr (!std::is_convertible_v<ViewOf<Host>, View<T, N>>) {
      static_assert(always_false<Host>, "kiln: a const array needs a Span<const T> parameter");
    } else {
      const View<T, N> view = view_of(argument);
      return [&]<std::size_t... K>(std::index_sequence<K...>) -> ArrayArgument<Words> {
        return {{std::bit_cast<Index>(view.data()), layout_of(view).extents[K]...,
                 layout_of(view).strides[K]...},
                provenance_of(view)};
      }(std::make_index_sequence<N>{});
    }
    return {};
  }
};

/// The parameter that an `auto` becomes, given its argument.
template <class Host>
struct ParameterFor {
  static_assert(Storable<std::remove_const_t<Host>>,
                "kiln: a kernel takes scalars, registered structs, Arrays and Views. Copy host "
                "data with to_device first");
  using type =
      Var<std::conditional_t<Storable<std::remove_const_t<Host>>, std::remove_const_t<Host>, int>>;
};

template <DeviceArray Host>
struct ParameterFor<Host> {
  using type = Span<std::remove_pointer_t<decltype(std::declval<Host&>().data())>, Host::rank>;
};

template <class Host>
using ParameterOf = typename ParameterFor<std::remove_reference_t<Host>>::type;

}  // namespace kiln::detail
