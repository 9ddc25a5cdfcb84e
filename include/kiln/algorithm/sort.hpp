// `sort`: a stable radix sort of keys, and of values with them.
#pragma once

#include <kiln/algorithm/expression/erased.hpp>
#include <kiln/lang/math/reductions.hpp>

namespace kiln {
namespace detail {

/// Both have rank 1, and the keys are numbers. To sort keys alone, give values with no `type`.
KILN_API void sort_views(const AnyView& keys, const AnyView& values, SourceLocation where);

/// Keys as the numbers that have their bits and their order.
template <int ValueRank = 1, class Key, int N>
AnyView erase_keys(const View<Key, N>& keys) {
  static_assert(check_order<Key>());
  static_assert(N == 1 && ValueRank == 1,
                "kiln: sort takes arrays of rank 1. Give it a row, or reshape the array");
  return {keys, &type_of<KeyOf<Key>>()};
}

template <class Keys, class Values>
void sort_pairs(Keys& keys, Values& values, SourceLocation where) {
  if (keys.size() != values.size()) {
    fail<ShapeError>(where, {"cannot sort ", keys.size(), " keys with ", values.size(),
                             " values. Give one value for each key"});
  }
  const AnyView key_view = erase_keys<Values::rank>(writable_view(keys, where));
  sort_views(key_view, {writable_view(values, where), &type_of<element_t<Values>>()}, where);
}

}  // namespace detail

/// Sorts in place, from the least to the greatest, with NaNs last. It does not wait.
template <detail::DeviceArray Keys>
void sort(Keys&& keys, detail::SourceLocation where = detail::SourceLocation::current()) {
  detail::sort_views(detail::erase_keys(detail::writable_view(keys, where)), {}, where);
}

/// Also moves each value with its key. Pairs with equal keys keep their order.
template <detail::DeviceArray Keys, detail::DeviceArray Values>
void sort(Keys&& keys, Values&& values,
          detail::SourceLocation where = detail::SourceLocation::current()) {
  detail::sort_pairs(keys, values, where);
}

// These outrank <algorithm>'s, which takes any two arguments of one type.

template <class T>
void sort(Array<T>& keys, Array<T>& values,
          detail::SourceLocation where = detail::SourceLocation::current()) {
  detail::sort_pairs(keys, values, where);
}

template <class T>
void sort(View<T> keys, View<T> values,
          detail::SourceLocation where = detail::SourceLocation::current()) {
  detail::sort_pairs(keys, values, where);
}

}  // namespace kiln
