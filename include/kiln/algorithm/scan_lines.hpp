// The kernels of scans. Those here read and write every element once. An exclusive scan is one that
// is given an `init`.
#pragma once

#include <kiln/algorithm/lines.hpp>
#include <kiln/algorithm/look_back.hpp>
#include <kiln/algorithm/scan_large.hpp>

namespace kiln::detail {
namespace scan_tuning {

inline constexpr int threads = 256;
inline constexpr int min_blocks = 3;
inline constexpr int thread_bytes = 192;   ///< Of values that a thread keeps in registers.
inline constexpr int serial_length = 16;   ///< What one thread scans faster than a warp.
inline constexpr int serial_lines = 8192;  ///< Enough to fill a device with a thread for each.

}  // namespace scan_tuning

/// A block for each tile of each line. `T` is the type that `Op` works in. A thread takes `Words`
/// runs of `Width` elements.
template <class T, class Op, int Inner, int Width, int Words>
struct ScanByBlocks {
  template <class Input, class Out, class... Init>
  void operator()(const Input& input, const Span<Out, Input::rank>& output,
                  const Span<std::uint64_t, 2>& mail, Var<int> tiles, Var<bool> has_words,
                  const Init&... init) const {
    constexpr bool is_exclusive = sizeof...(Init) != 0;
    // Lines vary fastest, so that interleaved ones meet in the cache.
    const Var<int> lines = Input::rank == Inner ? Var<int>(1) : Var<int>(mail.extent(0));
    const Var<int> number = block_idx().x % lines;
    const Var<int> tile = block_idx().x / lines;
    const Line<Input, Inner> line(input, number);
    const PaddedOp<T, Op> padded{
        op, !tolerates_padding(*inspect_operation<T>(op, 0, Builder::current().where()))};
    const Var<Index> start = kiln::cast<Index>(tile) * (block_dim().x * (Words * Width));
    const LookBack<T, Op> look_back(
        padded, mail[number], tile, tiles,
        kiln::cast<int>(kiln::min((line.size() - start) / (warp_size * Words * Width), warp_size)));
    const auto share = Share<Width>::striped(start, Words);
    const auto op_at = [&](const Var<int>& word, const Var<int>& k, const Var<T>& a,
                           const Var<T>& b) {
      return padded.when(share.position(word, k) < line.size())(a, b);
    };
    const Var<bool> is_whole = has_words && share.lies_within(line.size());

    const Span<T, 2> values = load(line, share, is_whole);
    if constexpr (is_exclusive)
      if_(share.first == 0, [&] { values(0, 0) = op(init..., values(0, 0)); });
    const Var<T> before = look_back.before_warp(scan_warp(values, is_exclusive, op_at),
                                                scan_tuning::threads / warp_size);
    const Var<bool> has_before = tile > 0 || thread_idx().x >= warp_size;
    if_(has_before, [&] {
      for_each_place(
          [&](auto word, auto k) { values(word, k) = op_at(word, k, before, values(word, k)); });
    });
    if constexpr (is_exclusive) {
      if_(thread_idx().x % warp_size == 0,
          [&] { values(0, 0) = kiln::select(has_before, before, init...); });
    }
    store(line, share, is_whole, values, output);
  }

  static void for_each_place(const auto& visit) {
    for (const auto word : range(Words).unroll()) {
      for (const auto k : range(Width).unroll()) visit(word, k);
    }
  }

  /// Places past the end of the line get padding, since `op` need have no identity.
  static Span<T, 2> load(const auto& line, const Share<Width>& share, const Var<bool>& is_whole) {
    const auto values = local<T>(Words, Width);
    if_(is_whole, [&] {
      for (const auto word : range(Words).unroll()) {
        const auto loaded = line.template load<Width>(share.position(word));
        for (std::size_t k = 0; k < Width; ++k) values(word, k) = kiln::cast<T>(loaded[k]);
      }
    }).else_([&] {
      for_each_place([&](auto word, auto k) {
        values(word, k) = kiln::cast<T>(line.padded(share.position(word, k), line.size()));
      });
    });
    return values;
  }

  template <class Out, int N>
  static void store(const auto& line, const Share<Width>& share, const Var<bool>& is_whole,
                    const Span<T, 2>& values, const Span<Out, N>& output) {
    if_(is_whole, [&] {
      for (const auto word : range(Words).unroll()) {
        line.template store<Width>(output, share.position(word),
                                   [&](int k) { return kiln::cast<Out>(values(word, k)); });
      }
    }).else_([&] {
      for_each_place([&](auto word, auto k) {
        const Var<Index> position = share.position(word, k);
        if_(position < line.size(),
            [&] { line.element(output, position) = kiln::cast<Out>(values(word, k)); });
      });
    });
  }

  /// Scans the values of a warp in place, and returns their total. An exclusive scan leaves the
  /// very first as it is. `op_at(word, k, a, b)` is the operation for a `b` that ends at that
  /// place.
  static Var<T> scan_warp(const Span<T, 2>& values, bool is_exclusive, const auto& op_at) {
    const Var<int> lane = thread_idx().x % warp_size;
    Var<T> total;
    for (const auto word : range(Words).unroll()) {
      const Span<T> own = values[word];
      for (int k = 1; k < Width; ++k) own[k] = op_at(word, k, own[k - 1], own[k]);
      const auto op_at_last = [&](const Var<T>& a, const Var<T>& b) {
        return op_at(word, Width - 1, a, b);
      };
      Var<T> scanned = scan_lanes(own[Width - 1], op_at_last);
      if_(word > 0, [&] { scanned = op_at_last(total, scanned); });
      const Var<T> below = shfl_up(scanned, 1);
      const Var<T> before = kiln::select(lane == 0, total, below);
      total = shfl(scanned, warp_size - 1);

      if (is_exclusive) {
        for (int k = Width - 1; k > 0; --k) own[k] = own[k - 1];
      }
      if_(word > 0 || lane > 0, [&] {
        for (int k = 0; k < Width; ++k)
          own[k] = is_exclusive && k == 0 ? before : op_at(word, k, before, own[k]);
      });
    }
    return total;
  }

  [[no_unique_address]] Op op;
};

/// A thread for each line.
template <class T, class Op>
struct ScanByThreads {
  template <class Input, class Out, class... Init>
  void operator()(const Input& input, const Span<Out, Input::rank>& output, Var<Index> lines,
                  const Init&... init) const {
    constexpr bool is_exclusive = sizeof...(Init) != 0;
    constexpr int batch = 8;  // Read together, since a read cannot pass a write to the same array.
    const Var<Index> number = global_id();
    return_if(number >= lines);
    const Line<Input, 1> line(input, number);
    const auto values = local<T>(batch);
    Var<T> total;
    ((total = init), ...);
    for (const auto start : range(0, line.size(), batch)) {
      for (const auto k : range(batch).unroll())
        values[k] = kiln::cast<T>(line.padded(start + k, line.size()));
      for (const auto k : range(batch).unroll()) {
        if_(start + k < line.size(), [&] {
          Var<T> next = values[k];
          if_(start + k > 0 || is_exclusive, [&] { next = op(total, next); });
          line.element(output, start + k) = kiln::cast<Out>(is_exclusive ? total : next);
          total = next;
        });
      }
    }
  }

  [[no_unique_address]] Op op;
};

template <int Inner, class T, int Width, int Words, class Op, class Out, class E, int N,
          class... Init>
void scan_by_blocks(const char* name, const View<Out, N>& output, const FusedView<E, N>& input,
                    const Op& op, SourceLocation where, const Init&... init) {
  namespace tuning = scan_tuning;
  const auto lines = lines_of<Inner>(input);
  const Index shares = blocks_for(lines.length(), Index{Words} * Width);
  const int threads = whole_warps(shares, tuning::threads);
  const Index tiles = blocks_for(shares, threads);
  auto mail = LookBack<T, Op>::allocate(lines.count(), tiles, where);
  const bool has_words =
      lines.has_words(Width) && has_aligned_rows(output.data(), layout_of(output), sizeof(Out),
                                                 vector_bytes(sizeof(Out), Width));
  launch_fused({.name = name, .max_threads = tuning::threads, .min_blocks = tuning::min_blocks},
               {.grid = lines.count() * tiles, .block = threads, .origin = {where}}, input,
               ScanByBlocks<T, Op, Inner, Width, Words>{op}, output, mail, static_cast<int>(tiles),
               has_words, init...);
}

template <int Inner, class T, class Op, class Out, class E, int N, class... Init>
void scan_small_values(const char* name, const View<Out, N>& output, const FusedView<E, N>& input,
                       const Op& op, SourceLocation where, const Init&... init) {
  namespace tuning = scan_tuning;
  constexpr std::size_t value_bytes = std::max(sizeof(T), sizeof(int));  // In registers.
  constexpr int width = word_width(std::max(widest_leaf<E>, value_bytes));
  constexpr int words = std::max(tuning::thread_bytes / (width * static_cast<int>(value_bytes)), 1);
  if constexpr (Inner < N) {
    const auto lines = lines_of<Inner>(input);
    const Index count = lines.count();
    if (lines.length() <= tuning::serial_length ||
        (count >= tuning::serial_lines && lines.are_interleaved())) {
      return launch_fused({.name = name}, cover(count, {}, where), input, ScanByThreads<T, Op>{op},
                          output, count, init...);
    }
    if (lines.length() <= Index{tuning::threads} * width)
      return scan_by_blocks<Inner, T, width, 1>(name, output, input, op, where, init...);
  }
  scan_by_blocks<Inner, T, width, words>(name, output, input, op, where, init...);
}

/// Scans each line, which is the last `Inner` axes of `input`, into the same line of `output`.
template <int Inner, class T, class Op, class Out, class E, int N, class... Init>
void scan_lines(const View<Out, N>& output, const FusedView<E, N>& input, const Op& op,
                SourceLocation where, const Init&... init) {
  const char* const name = sizeof...(Init) == 0 ? "inclusive_scan" : "exclusive_scan";
  if constexpr (is_large_value<T>) {
    scan_large_values<Inner, T>(name, output, input, op, where, init...);
  } else {
    scan_small_values<Inner, T>(name, output, input, op, where, init...);
  }
}

}  // namespace kiln::detail
