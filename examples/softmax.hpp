// Softmax along rows, as a tile kernel. A block holds one row, so each element is read and written
// once.
#pragma once

#include <cmath>

#include <kiln/tile_kernel.hpp>

namespace example {

using namespace kiln;

/// For rows of up to `width` elements. Launch a block for each.
template <class T = float>
auto softmax(Index width, const KernelOptions& options = {}) {
  return tile_kernel(
      [=](Span<T, 2> out, Span<const T, 2> in) {
        const auto row = block_idx().x;
        const auto x = cast<float>(load_tile(in[row], {0}, {width}, -INFINITY));
        const auto e = exp(x - max(x));
        store_tile(out[row], {0}, e / sum(e));
      },
      options);
}

}  // namespace example
