// Tables that are compiled into a kernel.
#pragma once

#include <iterator>
#include <string>
#include <vector>

#include <kiln/lang/memory/span.hpp>

namespace kiln {
namespace detail {

/// The elements of a host range, or of nested ones, in row-major order.
class HostTable {
 public:
  HostTable(const Type& pointer, SourceLocation where) : pointer_(pointer), where_(where) {}

  template <class Range>
  void add(const Range& range, std::size_t axis = 0);

  /// Declares the table in the kernel.
  KILN_API Shape declare(std::size_t rank) const;

 private:
  KILN_API void add_extent(std::size_t axis, Index extent);
  KILN_API void add_element(const void* element);

  const Type& pointer_;
  SourceLocation where_;
  std::vector<Index> extents_;
  std::string bytes_;
};

template <class X>
struct Nesting {
  using Item = X;
  static constexpr int rank = 0;
};

template <class Range>
  requires requires(const Range& range) { std::begin(range) != std::end(range); }
struct Nesting<Range> {
  using Inner = Nesting<std::iter_value_t<decltype(std::begin(std::declval<const Range&>()))>>;
  using Item = typename Inner::Item;
  static constexpr int rank = 1 + Inner::rank;
};

template <class Range>
void HostTable::add(const Range& range, std::size_t axis) {
  add_extent(axis, std::distance(std::begin(range), std::end(range)));
  for (const auto& part : range) {
    if constexpr (Nesting<Range>::rank > 1) {
      add(part, axis + 1);
    } else {
      typename Nesting<Range>::Item element = part;  // `part` may be a proxy.
      clear_padding(element);
      add_element(&element);
    }
  }
}

}  // namespace detail

/// A read-only copy of a host range, as it is while the kernel is traced. Ranges of ranges give a
/// higher rank.
template <class Range>
  requires(detail::Nesting<Range>::rank > 0)
auto constant(const Range& range,
              detail::SourceLocation where = detail::SourceLocation::current()) {
  using namespace detail;
  using T = typename Nesting<Range>::Item;
  static_assert(check_element<T>());
  HostTable table(type_of<T*>(), where);
  table.add(range);
  return Span<const T, Nesting<Range>::rank>(table.declare(Nesting<Range>::rank));
}

template <class T>
auto constant(std::initializer_list<T> values,
              detail::SourceLocation where = detail::SourceLocation::current()) {
  return constant<std::initializer_list<T>>(values, where);
}

}  // namespace kiln
