// Softmax along rows. A block keeps one row in registers, so each element is read and written once.
#pragma once

#include <algorithm>
#include <limits>
#include <vector>

#include <kiln/kiln.hpp>

namespace example {

using namespace kiln;

/// For matrices in row-major order whose rows have a given length.
class Softmax {
 public:
  explicit Softmax(Index columns)
      : threads_(std::clamp<Index>(32 * ceil_div(columns, 32 * per_thread), 32, 1024)),
        kernel_(columns % 4 == 0 ? make<4>(columns / 4, threads_) : make<1>(columns, threads_)) {}

  void operator()(View<float, 2> out, View<const float, 2> in) const {
    kernel_({in.extent(0), threads_}, out, in);
  }

 private:
  using RowKernel = Kernel<void(Span<float, 2>, Span<const float, 2>)>;
  static constexpr int per_thread = 16;

  /// A row is `words` accesses of `Width` floats. The C++ loops unroll while tracing.
  template <int Width>
  static RowKernel make(Index words, Index threads) {
    using Word = Vec<float, Width>;
    const auto body = [=](Span<float, 2> out, Span<const float, 2> in) {
      const auto from = as<Word>(in[block_idx().x]);
      const auto to = as<Word>(out[block_idx().x]);
      constexpr float lowest = -std::numeric_limits<float>::infinity();

      std::vector<Var<Word>> held(static_cast<std::size_t>(ceil_div(words, threads)));
      const auto for_each_word = [&](auto action) {
        for (std::size_t k = 0; k < held.size(); ++k) {
          const auto at = thread_idx().x + static_cast<Index>(k) * threads;
          const bool all_fit = static_cast<Index>(k + 1) * threads <= words;
          if_(all_fit || at < words, [&] { action(held[k], at); });
        }
      };

      for_each_word([&](auto& word, auto at) { word = from[at]; });
      Var<float> largest = lowest;
      for_each_word([&](auto& word, auto) {
        for (int lane = 0; lane < Width; ++lane) largest = max(largest, word[lane]);
      });
      largest = block_reduce(largest, [](auto a, auto b) { return max(a, b); });

      Var<float> total = 0;
      for_each_word([&](auto& word, auto) {
        for (int lane = 0; lane < Width; ++lane) total += word[lane] = exp(word[lane] - largest);
      });
      const auto scale = 1 / block_reduce(total);
      for_each_word([&](auto& word, auto at) { to[at] = word * scale; });
    };
    return kernel(body, {.name = "softmax", .max_threads = static_cast<int>(threads)});
  }

  Index threads_;
  RowKernel kernel_;
};

}  // namespace example
