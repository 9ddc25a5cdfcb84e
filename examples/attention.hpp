// Fused attention, forward, as a tile kernel: out = softmax(q k' / sqrt(size)) v, for arrays of
// {heads, length, size}, with no matrix of scores in memory.
#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>

#include <kiln/tile_kernel.hpp>

namespace example {

using namespace kiln;

/// A block takes `rows` queries of one head, and meets the keys `columns` at a time, with a running
/// softmax. Its grid is {heads in a group, tiles of queries, groups}.
inline auto flash_attention(int size, bool is_causal, int rows, int columns,
                            const KernelOptions& options = {}) {
  using Heads = Span<const BFloat16, 3>;
  const auto scale = static_cast<float>(std::numbers::log2e / std::sqrt(size));
  return tile_kernel(
      [=](Span<BFloat16, 3> out, Heads q, Heads k, Heads v) {
        // Under a causal mask the last queries have the most work, so they start first.
        const Var<int> head = block_idx().z * grid_dim().x + block_idx().x;
        const Var<int> first = (grid_dim().y - 1 - block_idx().y) * rows;
        const Var<int> length = cast<int>(k.extent(1));
        return_if(head >= q.extent(0));
        const auto queries = load_tile(q[head], {first, 0}, {rows, size});
        const auto last_key = is_causal ? unsqueeze<1>(min(first + iota_tile(rows), length - 1))
                                        : full_tile(length - 1, rows, 1);
        auto sums = full_tile(0.0f, rows, size);
        auto top = full_tile(-INFINITY, rows, 1), total = full_tile(0.0f, rows, 1);
        for (const auto start : range(0, is_causal ? min(length, first + rows) : length, columns)) {
          auto scores = full_tile(0.0f, rows, columns);
          mma(scores, queries, load_tile(k[head], {start, 0}, {columns, size}).transpose());
          if_(start + columns > (is_causal ? min(length, first) : length),
              [&] { scores = select(start + iota_tile(columns) <= last_key, scores, -INFINITY); });
          const auto next = max(top, unsqueeze<1>(max<1>(scores)) * scale);
          const auto weights = fast::exp2(scores * scale - next), shrink = fast::exp2(top - next);
          total = total * shrink + unsqueeze<1>(sum<1>(weights));
          top = next;
          sums *= shrink;
          mma(sums, cast<BFloat16>(weights), load_tile(v[head], {start, 0}, {columns, size}));
        }
        store_tile(out[head], {first, 0}, sums * (1 / total));
      },
      options);
}

/// Chooses the tiles and the grid for each length.
class Attention {
 public:
  Attention(int size, bool is_causal) : size_(size), is_causal_(is_causal) {}

  void operator()(View<BFloat16, 3> out, View<const BFloat16, 3> q, View<const BFloat16, 3> k,
                  View<const BFloat16, 3> v) const {
    const Index heads = q.extent(0), length = q.extent(1);
    if (heads == 0 || length == 0) return;
    // The blocks of as many heads as the L2 cache holds start together, the longest first.
    constexpr Index cached_bytes = 24 << 20;
    const Index groups = ceil_div(heads, std::max<Index>(cached_bytes / (4 * length * size_), 1));
    const Tiles& tiles = length >= 2560 ? long_ : short_;
    tiles.kernel({ceil_div(heads, groups), ceil_div(length, tiles.rows), groups}, out, q, k, v);
  }

 private:
  struct Tiles {
    int rows;
    decltype(flash_attention(0, false, 0, 0)) kernel;
  };

  Tiles tiles(int rows, int columns, const KernelOptions& options = {}) const {
    return {rows, flash_attention(size_, is_causal_, rows, columns, options)};
  }

  int size_;
  bool is_causal_;
  // With small heads the softmax takes as long as the products, and a third warpgroup hides more of
  // it. Short sequences lose more than that to the padding of such tall tiles.
  Tiles long_ = size_ > 64 ? tiles(128, 128) : tiles(192, 128);
  Tiles short_ = size_ > 64 ? long_ : tiles(64, 96, {.max_threads = 256, .min_blocks = 3});
};

}  // namespace example
