// A stable radix sort of keys and of values with them, and `argsort` and `top_k`, which give
// places.
#pragma once

#include <tuple>

#include <kiln/algorithm/assign.hpp>
#include <kiln/lang/math/reductions.hpp>

namespace kiln {

struct SortOptions {
  bool descending = false;  ///< Equal keys still keep their order, and NaNs still come last.
};

namespace detail {

// These three take keys from `erase_keys`.

/// To sort keys alone, give values with no `type`.
KILN_API void sort_views(AnyView keys, AnyView values, std::size_t axis, SortOptions options,
                         SourceLocation where);

/// Sorts along the last axis, and sets the new array `places` to where each key was.
KILN_API void sort_with_places(const AnyView& keys, const AnyView& places, SortOptions options,
                               SourceLocation where);

/// Fills two new arrays with the greatest keys along the last axis, and with their places.
KILN_API void find_greatest(const AnyView& greatest, const AnyView& places, const AnyView& keys,
                            SourceLocation where);

/// Keys as the numbers that have their bits and their order.
template <DeviceArray Keys>
AnyView erase_keys(const Keys& keys) {
  static_assert(check_order<element_t<Keys>>());
  static_assert(rank_of<Keys> > 0, "kiln: an array of rank 0 has no axis to sort along");
  return {view_of(keys), &type_of<KeyOf<element_t<Keys>>>()};
}

template <int Axis, int Rank>
constexpr std::size_t sorted_axis() {
  static_assert(Axis != no_axis_given || Rank <= 1,
                "kiln: say which axis to sort along: sort<-1>(keys) sorts each row");
  return Rank > 0 ? counted_from_front<Axis == no_axis_given ? 0 : Axis, std::max(Rank, 1)>() : 0;
}

template <int Axis, int Rank>
constexpr void require_last_axis() {
  static_assert(Axis == -1 || Axis == Rank - 1,
                "kiln: argsort and top_k work along the last axis. Move the axis there, as in "
                "argsort(m.transpose())");
}

template <int Axis, class Keys, class Values>
void sort_pairs(Keys& keys, Values& values, SortOptions options, SourceLocation where) {
  static_assert(Keys::rank == Values::rank,
                "kiln: sort takes keys and values of one rank. Reshape one of them");
  sort_views(erase_keys(writable_view(keys, where)),
             {writable_view(values, where), &type_of<element_t<Values>>()},
             sorted_axis<Axis, Keys::rank>(), options, where);
}

}  // namespace detail

/// Sorts in place along an axis, from the least to the greatest, with NaNs last. It does not wait.
template <int Axis = detail::no_axis_given, detail::DeviceArray Keys>
void sort(Keys&& keys, SortOptions options = {}, KILN_WHERE) {
  using namespace detail;
  sort_views(erase_keys(writable_view(keys, where)), {}, sorted_axis<Axis, rank_of<Keys>>(),
             options, where);
}

/// Also moves each value with its key. Pairs with equal keys keep their order.
template <int Axis = detail::no_axis_given, detail::DeviceArray Keys, detail::DeviceArray Values>
void sort(Keys&& keys, Values&& values, SortOptions options = {}, KILN_WHERE) {
  detail::sort_pairs<Axis>(keys, values, options, where);
}

// These outrank <algorithm>'s, which takes any two arguments of one type.

template <int Axis = detail::no_axis_given, class T, int N>
void sort(Array<T, N>& keys, Array<T, N>& values, SortOptions options = {}, KILN_WHERE) {
  detail::sort_pairs<Axis>(keys, values, options, where);
}

template <int Axis = detail::no_axis_given, class T, int N>
void sort(View<T, N> keys, View<T, N> values, SortOptions options = {}, KILN_WHERE) {
  detail::sort_pairs<Axis>(keys, values, options, where);
}

/// The places along the last axis that would sort it.
template <int Axis = -1, detail::Elementwise E>
[[nodiscard]] Array<Index, E::rank> argsort(const E& values, SortOptions options = {}, KILN_WHERE) {
  detail::require_last_axis<Axis, E::rank>();
  Array<element_t<E>, E::rank> keys(detail::extents_of(where, values), where);
  if constexpr (detail::Composite<E>) {
    detail::assign_view(view_of(keys), values, true, where);
  } else {
    kiln::copy(keys, values, where);
  }
  Array<Index, E::rank> places(keys.extents(), where);
  detail::sort_with_places(detail::erase_keys(keys), {view_of(places), &detail::type_of<Index>()},
                           options, where);
  return places;
}

/// The `count` greatest along the last axis, from the greatest down, and their places. The first of
/// equals wins, and NaNs lose.
template <int Axis = -1, detail::Elementwise E>
[[nodiscard]] std::tuple<Array<element_t<E>, E::rank>, Array<Index, E::rank>> top_k(
    const E& values, detail::HostIndex count) {
  using namespace detail;
  require_last_axis<Axis, E::rank>();
  const SourceLocation where = count.where;
  auto extents = extents_of(where, values);
  if (count.value < 0 || count.value > extents.back()) {
    fail<ShapeError>(where, {"top_k cannot take ", count.value, " from the last axis of the shape ",
                             describe(extents), ". Give from 0 to ", extents.back()});
  }
  extents.back() = count.value;
  Array<element_t<E>, E::rank> greatest(extents, where);
  Array<Index, E::rank> places(extents, where);
  const auto find_in = [&](const auto& keys) {
    find_greatest(erase_keys(greatest), {view_of(places), &detail::type_of<Index>()},
                  erase_keys(keys), where);
  };
  if constexpr (Composite<E>) {
    find_in(kiln::eval(values, where));
  } else {
    find_in(values);
  }
  return {std::move(greatest), std::move(places)};
}

}  // namespace kiln
