// Fused attention, forward, for sm_90: out = softmax(q k' / sqrt(size)) v, with no matrix of scores
// in memory. A block takes 128 queries. One thread streams keys and values through two pipelines,
// and two warpgroups keep a running softmax of 64 queries each.
#pragma once

#include <cmath>
#include <limits>
#include <numbers>

#include <kiln/tile.hpp>

namespace example {

using namespace kiln;

/// For arrays of {heads, length, head size}, where `heads` counts those of all batches.
class Attention {
 public:
  /// If it `is_causal`, a query sees no key that comes after it. `head_size` is 64 or 128.
  Attention(int head_size, bool is_causal)
      : kernel_([=](Output out, Input q, Input k,
                    Input v) { attend(out, q, k, v, head_size, is_causal); },
                {.name = "attention", .max_threads = threads, .min_blocks = 1}) {}

  void operator()(View<BFloat16, 3> out, View<const BFloat16, 3> q, View<const BFloat16, 3> k,
                  View<const BFloat16, 3> v) const {
    if (out.size() > 0)
      kernel_({{ceil_div(q.extent(1), tile), q.extent(0)}, threads}, out, q, k, v);
  }

 private:
  using Input = TensorMap<const BFloat16, 3>;
  using Output = Span<BFloat16, 3>;

  static constexpr int tile = 128, stages = 2, warps = 8, threads = 3 * warpgroup_size;
  static constexpr float infinity = std::numeric_limits<float>::infinity();

  /// The softmax so far of one of a lane's two rows.
  struct Row {
    Var<float> largest = -infinity;
    Var<float> total = 0;  ///< Of this lane's columns only.

    /// Turns new scores into weights, and scales what came before down to the new largest score.
    void absorb(int which, FragmentC<float>& scores, FragmentC<float>& sums, float scale) {
      Var<float> next = largest;
      scores.for_each_in_row(which, [&](auto& x) { next = max(next, x); });
      next = warp_reduce(next, [](auto a, auto b) { return max(a, b); }, {.width = 4});
      const Var<float> shrink = fast::exp2((largest - next) * scale), shift = next * scale;
      largest = next;
      total *= shrink;
      scores.for_each_in_row(which, [&](auto& x) { total += x = fast::exp2(x * scale - shift); });
      sums.for_each_in_row(which, [&](auto& x) { x *= shrink; });
    }
  };

  static void attend(Output out, Input q, Input k, Input v, int size, bool is_causal) {
    const auto queries = shared_tile<BFloat16>(tile, size);
    const SharedTiles<BFloat16> keys(stages, tile, size), values(stages, tile, size);
    const Barriers has_queries(1, 1);
    Pipeline key_pipe({.stages = stages, .consumer_warps = warps});
    Pipeline value_pipe({.stages = stages, .consumer_warps = warps});

    // The last queries have the most work under a causal mask, so they start first.
    const Var<int> head = block_idx().y, first = (grid_dim().x - 1 - block_idx().x) * tile;
    const Var<int> length = cast<int>(k.extent(1));
    const Var<int> end = is_causal ? min(length, first + tile) : length;

    const auto produce = [&] {
      tma_load(queries, q, {head, first, 0}, has_queries[0]);
      has_queries[0].arrive();
      for (const auto start : range(0, end, tile)) {
        key_pipe.produce([&](auto stage, const Barrier& full) {
          tma_load(keys[stage], k, {head, start, 0}, full);
        });
        value_pipe.produce([&](auto stage, const Barrier& full) {
          tma_load(values[stage], v, {head, start, 0}, full);
        });
      }
    };

    const Var<int> group = warpgroup_id() - 1;
    const auto consume = [&] {
      const auto scale = static_cast<float>(std::numbers::log2e / std::sqrt(size));
      const Var<int> top = first + 16 * (thread_idx().x / warp_size - 4);
      FragmentC<float> sums(16, size);
      Row rows[2];
      has_queries[0].wait(0);
      for (const auto start : range(0, end, tile)) {
        FragmentC<float> scores(16, tile);
        const Var<int> key_stage = key_pipe.wait();
        warpgroup_mma(scores, queries.subtile(64, size, group, 0), keys[key_stage].transpose(),
                      false);
        warpgroup_wait(scores);
        key_pipe.release(key_stage);

        if_(start + tile >= end, [&] {
          scores.for_each([&](auto& x, auto i, auto j) {
            x = select(start + j >= length || (is_causal && start + j > top + i), -infinity, x);
          });
        });
        for (const int which : {0, 1}) rows[which].absorb(which, scores, sums, scale);

        const Var<int> value_stage = value_pipe.wait();
        warpgroup_mma(sums, FragmentA<BFloat16>(scores), values[value_stage]);
        warpgroup_wait(sums);
        value_pipe.release(value_stage);
      }
      for (const int which : {0, 1}) {
        const Var<float> norm = 1 / warp_reduce(rows[which].total, std::plus<>{}, {.width = 4});
        sums.for_each_in_row(which, [&](auto& x) { x *= norm; });
      }
      sums.store(out[head].slice(top, none));
    };

    if_(group < 0, [&] {
      release_registers(24);
      if_(thread_idx().x == 0, produce);
    }).else_([&] {
      claim_registers(240);
      consume();
    });
  }

  Kernel<void(Output, Input, Input, Input)> kernel_;
};

}  // namespace example
