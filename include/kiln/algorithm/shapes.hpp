// What array expressions need to know about layouts.
#pragma once

#include <algorithm>
#include <array>
#include <cstdlib>
#include <numeric>
#include <optional>
#include <span>

#include <kiln/core/layout.hpp>

namespace kiln::detail {

/// Widens `extents` so that `other`, which has no more axes, broadcasts to it.
inline void broadcast_with(std::span<Index> extents, std::span<const Index> other,
                           SourceLocation where) {
  const std::span<Index> shared = extents.last(other.size());
  for (std::size_t axis = 0; axis < other.size(); ++axis) {
    if (shared[axis] == other[axis] || shared[axis] == 1 || other[axis] == 1) continue;
    const auto first =
        std::find_if(extents.begin(), extents.end() - 1, [](Index n) { return n != 1; });
    fail<ShapeError>(where, {"cannot broadcast the shapes ", describe({first, extents.end()}),
                             " and ", describe(other),
                             " together: counted from the last axis, extents must be equal or 1"});
  }
  for (std::size_t axis = 0; axis < other.size(); ++axis) {
    if (other[axis] != 1) shared[axis] = other[axis];
  }
}

/// The one stride that walks the elements in row-major order, if there is one.
inline std::optional<Index> even_spacing(LayoutRef layout) {
  Index spacing = 1;
  Index inner = 1;
  for (std::size_t axis = layout.extents.size(); axis-- > 0;) {
    if (layout.extents[axis] == 1) continue;
    if (inner == 1) spacing = layout.strides[axis];
    if (layout.strides[axis] != spacing * inner) return std::nullopt;
    inner *= layout.extents[axis];
  }
  return spacing;
}

/// The axes from the longest stride to the shortest. Equal ones keep their order.
template <int N>
auto axes_by_stride(const Layout<N>& layout) {
  std::array<std::size_t, N> axes{};
  std::iota(axes.begin(), axes.end(), 0);
  const auto is_outer = [&](std::size_t a, std::size_t b) {
    return std::abs(layout.strides[a]) > std::abs(layout.strides[b]);
  };
  for (auto next = axes.begin(); next != axes.end(); ++next)  // std::stable_sort would allocate.
    std::rotate(std::upper_bound(axes.begin(), next, *next, is_outer), next, next + 1);
  return axes;
}

}  // namespace kiln::detail
