// What the tile compiler can fetch asynchronously. `matmul` plans by these rules too.
#pragma once

#include <kiln/tile/untyped/wgmma.hpp>

namespace kiln::detail::tiles {

/// Whether `cp.async` copies single elements of this type, so that rows need no alignment.
constexpr bool can_copy_singly(const Type& element) {
  return element.size >= 4 && element.size <= 8;
}

/// Whether a block with that many consumer threads can be warp-specialised.
constexpr bool can_have_producer(int sm, int threads) {
  return sm == 90 && threads % untyped::warpgroup_size == 0;
}

}  // namespace kiln::detail::tiles
