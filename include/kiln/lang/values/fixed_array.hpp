// `std::array` as a kernel value, and what `Vec` shares with it. Arrays of characters take strings.
#pragma once

#include <array>
#include <initializer_list>
#include <string_view>
#include <type_traits>
#include <utility>

#include <kiln/lang/control/branch.hpp>
#include <kiln/lang/values/var.hpp>

namespace kiln {
namespace detail {

/// A built-in array becomes a `std::array`, which has its layout and can be copied.
template <class T>
struct ValueForm : std::remove_cv<T> {};

template <class T, std::size_t N>
struct ValueForm<T[N]> {
  using type = std::array<typename ValueForm<T>::type, N>;
};

template <class T>
using ValueFormOf = typename ValueForm<T>::type;

/// Records a host value, which may be a built-in array.
template <class T>
NodeId constant_of(const T& value) {
  return Element<ValueFormOf<T>>::constant(value);
}

/// The `Element` of a `T` that is `N` items in a row.
template <class T, class Item, std::size_t N>
struct ArrayElement {
  static constexpr bool is_number = false;

  template <class Items>
  static NodeId constant(const Items& items) {
    NodeIds parts;
    for (std::size_t k = 0; k < N; ++k) parts.push_back(constant_of(items[k]));
    return Builder::current().assemble(type_of<T>(), std::move(parts));
  }
};

/// The `Members` of a value that is `N` items in a row. Indices are checked as those of a `Span`
/// are.
template <class Item, std::size_t N>
class Items {
 public:
  explicit Items(const Handle& whole) : whole_(whole) {}

  static constexpr int size() { return static_cast<int>(N); }

  Var<Item>& operator[](const Subscript& index) { return item(index); }
  const Var<Item>& operator[](const Subscript& index) const { return item(index); }

  /// An item of nested arrays, given one index for each level.
  template <class... Rest>
  auto& operator()(const Subscript& first, Rest&&... rest) {
    return descend(item(first), std::forward<Rest>(rest)...);
  }
  template <class... Rest>
  const auto& operator()(const Subscript& first, Rest&&... rest) const {
    return descend(item(first), std::forward<Rest>(rest)...);
  }

  /// For structured bindings.
  template <std::size_t K>
  Var<Item>& get() {
    return item(K);
  }
  template <std::size_t K>
  const Var<Item>& get() const {
    return item(K);
  }

 private:
  Var<Item>& item(const Subscript& index) const {
    const NodeId number = index.take();
    return refer_to<Item>(Builder::current().item(whole_.place(Role::temporary), number));
  }

  template <class... Rest>
  static auto& descend(Var<Item>& item, Rest&&... rest) {
    if constexpr (sizeof...(Rest) == 0) {
      return item;
    } else {
      return item(std::forward<Rest>(rest)...);
    }
  }

  const Handle& whole_;
};

template <Storable T, std::size_t N>
  requires(N > 0)
struct Element<std::array<T, N>> : ArrayElement<std::array<T, N>, T, N> {
  static constexpr Type type{.kind = Type::Kind::array,
                             .size = sizeof(T) * N,
                             .alignment = alignof(T),
                             .element = &description_of<T>};
};

template <class T, std::size_t N>
inline constexpr bool copies_as_bytes<std::array<T, N>> = copies_as_bytes<T>;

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
  Fields(std::initializer_list<Var<T>> items, KILN_WHERE) : Stored(from_items(items, where)) {}

  /// Padded with zeros. A string that fills the array has none at its end.
  template <detail::StringOf<T> Text>
  Fields(const Text& text, KILN_WHERE)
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
    demand(
        items.size() <= N, where,
        {items.size(), Character<T> ? " characters" : " items", " do not fit in an array of ", N});
    NodeIds parts;
    for (const auto& item : items) parts.push_back(node_of(std::move(item)));
    if constexpr (!std::is_trivially_default_constructible_v<T> &&
                  std::is_default_constructible_v<T>) {
      if (parts.size() < N) parts.resize(N, node_of(default_value<T>()));
    }
    return {Builder::current().assemble(type_of<std::array<T, N>>(), std::move(parts))};
  }
};

}  // namespace kiln

template <class T, std::size_t N>
struct std::tuple_size<kiln::Var<std::array<T, N>>> : std::integral_constant<std::size_t, N> {};

template <std::size_t K, class T, std::size_t N>
struct std::tuple_element<K, kiln::Var<std::array<T, N>>> : std::type_identity<kiln::Var<T>> {};
