// The outputs of algorithms, and when they share memory with the inputs.
#pragma once

#include <algorithm>

#include <kiln/algorithm/fused_view.hpp>
#include <kiln/array/copy.hpp>

namespace kiln::detail {

/// The view of an algorithm's output.
template <DeviceArray To>
auto writable_view(To& to, SourceLocation where) {
  require_usable(residence_of(view_of(to)), where);
  return destination(to, where);
}

/// Whether writing `to` could change what another index of `input` reads, or what its functions do.
template <class T, int N, class E, int M>
bool disturbs(const View<T, N>& to, const FusedView<E, M>& input, bool may_be_in_place) {
  if (to.size() == 0 || input.size() == 0) return false;
  const ViewRef output = erased(to);
  if (input.user_code && captures_may_reach(*input.user_code, output)) return true;
  return std::any_of(input.leaves.begin(), input.leaves.end(), [&](const LeafArgument<M>& leaf) {
    if constexpr (N == M) {
      if (may_be_in_place && output.has_same_elements(leaf.erased())) return false;
    }
    return leaf.kind != LeafKind::host_scalar && output.bytes().meets(leaf.erased().bytes());
  });
}

}  // namespace kiln::detail
