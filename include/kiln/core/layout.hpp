// Extents and strides on the host. The functions take any rank, so they are not templates.
#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <string>

#include <kiln/core/error.hpp>
#include <kiln/core/geometry.hpp>

namespace kiln::detail {

/// Extents and strides of any rank, borrowed from a `Layout`.
struct LayoutRef {
  std::span<const Index> extents;
  std::span<const Index> strides;
};

template <int N>
using Indices = std::array<Index, static_cast<std::size_t>(N)>;

/// Strides count elements, and may be negative or zero.
template <int N>
struct Layout {
  Indices<N> extents{};
  Indices<N> strides{};

  operator LayoutRef() const { return {extents, strides}; }
};

inline Index element_count(std::span<const Index> extents) {
  std::size_t count = 1;  // Unsigned, since large extents may come before a zero.
  for (const Index extent : extents) count *= static_cast<std::size_t>(extent);
  return static_cast<Index>(count);
}

/// The addresses from `first` to before `end`.
struct ByteRange {
  Index first = 0, end = 0;

  bool meets(const ByteRange& other) const { return first < other.end && other.first < end; }
  bool operator==(const ByteRange&) const = default;
};

/// A borrowed view, with its element type and its rank erased. `AnyView` owns its layout.
struct ViewRef {
  const void* data;
  LayoutRef layout;
  Index element_size;

  Index address() const { return reinterpret_cast<Index>(data); }

  /// From its first byte to its last.
  ByteRange bytes() const {
    if (element_count(layout.extents) == 0) return {};
    ByteRange range{address(), address() + element_size};
    for (std::size_t axis = 0; axis < layout.extents.size(); ++axis) {
      const Index farthest = (layout.extents[axis] - 1) * layout.strides[axis] * element_size;
      (farthest < 0 ? range.first : range.end) += farthest;
    }
    return range;
  }

  /// Whether each index names the same bytes in both. A lower rank takes the last indices.
  bool has_same_elements(const ViewRef& other) const {
    for (std::size_t back = 1; back <= layout.extents.size(); ++back) {
      const Index stride =
          back <= other.layout.strides.size() ? other.layout.strides.last(back)[0] : 0;
      if (layout.extents.last(back)[0] != 1 && layout.strides.last(back)[0] != stride) return false;
    }
    return data == other.data && element_size == other.element_size;
  }
};

/// As in `{3, 4}`.
KILN_API std::string describe(std::span<const Index> extents);

/// The bytes that an array needs. Throws if an extent is negative or the size overflows.
KILN_API std::size_t byte_count(std::span<const Index> extents, std::size_t element_size,
                                SourceLocation where);

KILN_API void set_row_major(std::span<const Index> extents, std::span<Index> strides);

/// Whether the elements lie in row-major order with no gaps.
KILN_API bool is_row_major(LayoutRef layout);

/// Throws unless the layout is row-major. `user` names what needs that.
KILN_API void require_row_major(LayoutRef layout, const char* user, SourceLocation where);

/// Replaces an extent of -1 and sets the strides. Throws if the new shape would need a copy.
KILN_API void reshape(LayoutRef from, std::span<Index> extents, std::span<Index> strides,
                      SourceLocation where);

/// Sets the strides that repeat `from` to fill `extents`, by NumPy's rules.
KILN_API void broadcast(LayoutRef from, std::span<const Index> extents, std::span<Index> strides,
                        SourceLocation where);

/// Widens `extents` so that `other`, which has no more axes, broadcasts to it.
KILN_API void broadcast_with(std::span<Index> extents, std::span<const Index> other,
                             SourceLocation where);

/// Sets the extents and strides whose axis k is axis `axes[k]` of `from`.
KILN_API void permute(LayoutRef from, std::span<const Index> axes, std::span<Index> extents,
                      std::span<Index> strides, SourceLocation where);

/// Changes a layout in place, to count the same bytes in elements of another size.
KILN_API void resize_elements(std::span<Index> extents, std::span<Index> strides, Index old_size,
                              Index new_size, SourceLocation where);

/// Refuses an output in which two indices name one element.
KILN_API void require_distinct_elements(LayoutRef layout, SourceLocation where);

}  // namespace kiln::detail
