// `std::array` as a kernel value. Arrays of characters also take strings.
#pragma once

#include <array>
#include <initializer_list>
#include <string_view>

#include <kiln/lang/control/branch.hpp>
#include <kiln/lang/values/aggregate.hpp>

namespace kiln {
namespace detail {

template <Storable T, std::size_t N>
  requires(N > 0)
struct Element<std::array<T, N>> : ArrayElement<std::array<T, N>, T, N> {
  static constexpr Type type{.kind = Type::Kind::array,
                             .size = sizeof(T) * N,
                             .alignment = alignof(T),
                             .element = &description_of<T>};
};

template <class T, std::size_t N>
struct Members<std::array<T, N>> : Items<T, N> {
  using Items<T, N>::Items;
};

template <class T>
concept Character =
    std::is_same_v<T, char> || std::is_same_v<T, wchar_t> || std::is_same_v<T, char8_t> ||
    std::is_same_v<T, char16_t> || std::is_same_v<T, char32_t>;

template <class Text, class T>
concept StringOf = Character<T> && std::is_convertible_v<const Text&, std::basic_string_view<T>>;

}  // namespace detail

template <class T, std::size_t N>
struct Fields<std::array<T, N>> : detail::Stored<std::array<T, N>> {
  using Stored = detail::Stored<std::array<T, N>>;
  using Stored::Stored;

  /// Items that are left out at the end are `T{}`.
  Fields(std::initializer_list<Var<T>> items,
         detail::SourceLocation where = detail::SourceLocation::current())
      : Stored(from_items(items, where)) {}

  /// Padded with zeros. A string that fills the array has none at its end.
  template <detail::StringOf<T> Text>
  Fields(const Text& text, detail::SourceLocation where = detail::SourceLocation::current())
      : Stored(from_items(std::basic_string_view<T>(text), where)) {}

  /// Compares all items, padding included.
  friend Var<bool> operator==(const Var<std::array<T, N>>& a, const Var<std::array<T, N>>& b) {
    Var<bool> are_equal = a[0] == b[0];
    for (std::size_t k = 1; k < N; ++k) are_equal = are_equal && a[k] == b[k];
    return are_equal;
  }
  friend Var<bool> operator!=(const Var<std::array<T, N>>& a, const Var<std::array<T, N>>& b) {
    return !(a == b);
  }

 private:
  template <class Range>
  static detail::FromNode from_items(const Range& items, detail::SourceLocation where) {
    using namespace detail;
    const Builder builder = Builder::current(where);
    if (items.size() > N) {
      fail<TraceError>(builder.where(), {items.size(), Character<T> ? " characters" : " items",
                                         " do not fit in an array of ", N});
    }
    NodeIds parts;
    for (const auto& item : items) parts.push_back(node_of(std::move(item)));
    if constexpr (!std::is_trivially_default_constructible_v<T> &&
                  std::is_default_constructible_v<T>) {
      if (parts.size() < N) parts.resize(N, node_of(T{}));
    }
    return {Builder::current().assemble(type_of<std::array<T, N>>(), std::move(parts))};
  }
};

}  // namespace kiln

template <class T, std::size_t N>
struct std::tuple_size<kiln::Var<std::array<T, N>>> : std::integral_constant<std::size_t, N> {};

template <std::size_t K, class T, std::size_t N>
struct std::tuple_element<K, kiln::Var<std::array<T, N>>> : std::type_identity<kiln::Var<T>> {};
