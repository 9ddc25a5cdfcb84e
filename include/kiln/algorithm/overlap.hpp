// The outputs of algorithms, and when they share memory with the inputs.
#pragma once

#include <algorithm>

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

/// Whether the bytes from the first element to the last of two arrays meet.
template <int N, int M>
bool may_share_memory(const LeafArgument<N>& a, const LeafArgument<M>& b) {
  return a.kind != LeafKind::host_scalar && b.kind != LeafKind::host_scalar &&
         a.erased().bytes().meets(b.erased().bytes());
}

/// Whether writing `to` could change what another index of `input` reads, or what its functions do.
template <class T, int N, class E, int M>
bool disturbs(const View<T, N>& to, const FusedView<E, M>& input, bool may_be_in_place) {
  if (to.size() == 0 || input.size() == 0) return false;
  const LeafArgument<N> output = leaf_of(to);
  if (input.user_code && captures_may_reach(*input.user_code, output.erased())) return true;
  return std::any_of(input.leaves.begin(), input.leaves.end(), [&](const LeafArgument<M>& leaf) {
    if constexpr (N == M) {
      if (may_be_in_place && output.erased().has_same_elements(leaf.erased())) return false;
    }
    return may_share_memory(output, leaf);
  });
}

}  // namespace kiln::detail
