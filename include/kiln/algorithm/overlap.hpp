// When elements share memory.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <numeric>
#include <span>

#include <kiln/algorithm/fused_view.hpp>

namespace kiln::detail {

/// The axes from the longest stride to the shortest. Equal ones keep their order.
template <int N>
auto axes_by_stride(const Layout<N>& layout) {
  std::array<std::size_t, N> axes{};
  std::iota(axes.begin(), axes.end(), 0);
  const auto is_outer = [&](std::size_t a, std::size_t b) {
    return std::abs(layout.strides[a]) > std::abs(layout.strides[b]);
  };
  for (auto next = axes.begin(); next != axes.end(); ++next)
    std::rotate(std::upper_bound(axes.begin(), next, *next, is_outer), next, next + 1);
  return axes;
}

/// Whether the bytes from the first element to the last of two arrays, neither empty, meet.
template <int N, int M>
bool may_share_memory(const LeafArgument<N>& a, const LeafArgument<M>& b) {
  if (a.kind == LeafKind::host_scalar || b.kind == LeafKind::host_scalar) return false;
  const auto bytes = [](const auto& leaf) {
    const auto [lowest, highest] = reach(leaf.layout);
    const auto start = std::bit_cast<Index>(leaf.data);
    const auto size = static_cast<Index>(leaf.element_size);
    return Reach{start + lowest * size, start + (highest + 1) * size - 1};
  };
  return bytes(a).lowest <= bytes(b).highest && bytes(b).lowest <= bytes(a).highest;
}

/// Whether each index names the same bytes in two arrays of one shape.
template <int N>
bool are_same_elements(const LeafArgument<N>& a, const LeafArgument<N>& b) {
  for (std::size_t axis = 0; axis != N; ++axis) {
    if (a.layout.extents[axis] != 1 && a.layout.strides[axis] != b.layout.strides[axis])
      return false;
  }
  return a.data == b.data && a.element_size == b.element_size;
}

}  // namespace kiln::detail
