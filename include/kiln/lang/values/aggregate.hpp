// What records, fixed-size arrays and vectors have in common: they are made of parts.
#pragma once

#include <array>
#include <type_traits>
#include <utility>

#include <kiln/lang/values/var.hpp>

namespace kiln::detail {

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
  if constexpr (std::is_array_v<T>) {
    return Element<ValueFormOf<T>>::constant(value);
  } else {
    return Element<T>::constant(value);
  }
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

/// The `Members` of such a `T`. Indices are checked as those of a `Span` are.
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

}  // namespace kiln::detail
