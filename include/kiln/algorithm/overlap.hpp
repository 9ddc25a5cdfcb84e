// The outputs of algorithms, and when they share memory with the inputs.
#pragma once

#include <algorithm>
#include <bit>

#include <kiln/algorithm/fused_view.hpp>
#include <kiln/array/copy.hpp>

namespace kiln::detail {

/// The view of an algorithm's output.
template <DeviceArray To>
auto writable_view(To& to, SourceLocation where) {
  require_reachable(residence_of(view_of(to)), where);
  return destination(to, where);
}

template <class T, int N>
LeafArgument<N> leaf_of(const View<T, N>& view) {
  return {view.data(), layout_of(view), sizeof(T), LeafKind::array};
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

/// Whether writing `to` could change what another index of `input` reads.
template <class T, int N, class E, int M>
bool disturbs(const View<T, N>& to, const FusedView<E, M>& input, bool may_be_in_place) {
  if (to.size() == 0 || input.size() == 0) return false;
  const LeafArgument<N> output = leaf_of(to);
  return std::any_of(input.leaves.begin(), input.leaves.end(), [&](const LeafArgument<M>& leaf) {
    if constexpr (N == M) {
      if (may_be_in_place && are_same_elements(output, leaf)) return false;
    }
    return may_share_memory(output, leaf);
  });
}

}  // namespace kiln::detail
