// How one block puts a tile of keys in the order of one digit, keeping equals in their order.
#pragma once

#include <bit>
#include <climits>
#include <cstdint>
#include <limits>

#include <kiln/algorithm/look_back.hpp>

namespace kiln::detail {

inline constexpr int digit_bits = 8;
inline constexpr int digit_count = 1 << digit_bits;

namespace sort_tuning {

inline constexpr int threads = digit_count;  ///< Each also keeps the counts of one digit.
inline constexpr int min_blocks = 3;
inline constexpr int most_items = 32;     ///< For each thread.
inline constexpr int thread_bytes = 160;  ///< Of keys and values that it keeps in registers.
inline constexpr int batch = 4;           ///< The tiles that it looks back over at once.

}  // namespace sort_tuning

/// Keys are ranked by half warps, whose lane mask leaves room in a word for a place in the tile.
inline constexpr int team_size = warp_size / 2;

/// Keys as unsigned numbers that have their order.
template <class Key>
struct Radix {
  using Stored = std::conditional_t<
      sizeof(Key) == 1, std::uint8_t,
      std::conditional_t<sizeof(Key) == 2, std::uint16_t,
                         std::conditional_t<sizeof(Key) == 4, std::uint32_t, std::uint64_t>>>;
  using Bits = std::common_type_t<Stored, unsigned>;
  using Number = KeyOf<Key>;
  static constexpr int passes = sizeof(Key) * CHAR_BIT / digit_bits;
  static constexpr Bits ones = std::numeric_limits<Stored>::max();
  static constexpr Bits sign = ones / 2 + 1;

  /// No key sorts after it.
  static Key last() {
    using Limits = std::numeric_limits<Number>;
    return std::bit_cast<Key>(Floating<Number> ? Limits::quiet_NaN() : Limits::max());
  }

  /// The two zeros are equal. So are all NaNs, which come last.
  static Var<Bits> ordered(const Var<Key>& key) {
    const Var<Bits> bits = kiln::bit_cast<Stored>(key);
    if constexpr (Floating<Number>) {
      return kiln::select(key != key, ones,
                          kiln::select(bits >= sign, ones - bits + 1, bits + sign));
    } else {
      return bits ^ (std::is_signed_v<Number> ? sign : 0);
    }
  }

  static Var<int> digit(const Var<Key>& key, const Var<int>& pass) {
    if constexpr (std::is_same_v<Key, bool>) {
      return key;
    } else {
      return kiln::cast<int>(ordered(key) >> (pass * digit_bits) & (digit_count - 1U));
    }
  }

  /// For `CountInBins`, with a row of bins for each pass.
  static void each_bin(const Var<Key>& key, const auto& visit) {
    for (int pass = 0; pass < passes; ++pass)
      visit(Var<unsigned>(kiln::cast<unsigned>(pass * digit_count + digit(key, pass))));
  }
};

/// A tile of keys or of values: in the threads' registers, and then sorted in shared memory.
template <class T>
struct TileOf {
  /// A thread has room for `room` items, and uses `used` of them.
  TileOf(int room, const Var<int>& used)
      : own(local<T>(room)),
        sorted(shared<T>(room * sort_tuning::threads)),
        room_(room),
        used_(used) {}

  Var<int> capacity() const { return used_ * sort_tuning::threads; }

  /// The loop is unrolled, so that `own` stays in registers.
  void for_each_item(const auto& visit) const {
    for (const auto k : range(room_).unroll()) if_(k < used_, [&] { visit(k); });
  }

  /// Each team takes a consecutive run, in which its lanes take turns. Places from `size` on get
  /// `padding`.
  void load(const auto& from, const Var<Index>& start, const Var<int>& size,
            const T& padding = {}) const {
    const Var<int> thread = thread_idx().x;
    const Var<int> first = (thread & -team_size) * used_ + (thread & (team_size - 1));
    const auto read = [&](const Var<int>& k) { own[k] = from[start + (first + k * team_size)]; };
    if_(size == capacity(), [&] { for_each_item(read); }).else_([&] {
      for_each_item([&](const Var<int>& k) {
        own[k] = padding;
        if_(first + k * team_size < size, [&] { read(k); });
      });
    });
  }

  /// Calls `visit` with those places of `sorted` that are this thread's and are below `size`.
  void for_each_place(const Var<int>& size, const auto& visit) const {
    const Var<int> thread = thread_idx().x;
    if_(size == capacity(), [&] {
      for_each_item([&](const Var<int>& k) { visit(thread + k * sort_tuning::threads); });
    }).else_([&] {
      for (const auto place : range(thread, size, sort_tuning::threads).unroll(1)) visit(place);
    });
  }

  Span<T> own, sorted;

 private:
  int room_;
  Var<int> used_;
};

/// Finds where each key of a tile goes. All threads call `count`, and then `move`.
template <class Key>
class DigitRanks {
 public:
  /// The places of the keys that have one digit.
  struct Run {
    Var<int> start, length;
  };

  DigitRanks(const TileOf<Key>& keys, const Var<int>& pass)
      : keys_(keys),
        pass_(pass),
        thread_(thread_idx().x),
        words_(shared<int>(teams, digit_count)),
        own_words_(words_[thread_ / team_size]) {}

  /// Gives each thread the run of the digit that is its number. Calls `announce(length)` as early
  /// as that is known.
  Run count(const auto& announce) const {
    for (const auto team : range(teams).unroll()) words_(team, thread_) = 0;
    syncthreads();
    keys_.for_each_item([&](const Var<int>& k) { atomic_add(own_words_[digit(k)], 1); });
    syncthreads();

    Run run;
    for (const auto team : range(teams).unroll()) run.length += words_(team, thread_);
    announce(run.length);
    run.start = total_of_smaller_digits(run.length);
    Var<int> next = run.start;
    for (const auto team : range(teams).unroll()) {
      const Var<int> length = words_(team, thread_);  // Read again, since registers are short.
      words_(team, thread_) = next << team_size;
      next += length;
    }
    syncthreads();
    return run;
  }

  /// Fills `sorted`, of the keys and of any values. A barrier must come before it is read.
  void move(const auto&... values) const {
    constexpr int all_of_team = (1 << team_size) - 1;
    const Var<int> own_bit = 1 << thread_ % team_size;
    keys_.for_each_item([&](const Var<int>& k) {
      // Lanes with one digit meet in its word. That takes far fewer instructions than a ballot for
      // each bit, and `match_any` is slow when values differ.
      Var<int>& word = own_words_[digit(k)];
      atomic_or(word, own_bit);
      syncwarp();
      const Var<int> seen = word;
      const Var<int> place = (seen >> team_size) + popc(seen & (own_bit - 1));
      const Var<bool> is_last = (seen & (all_of_team & -2 * own_bit)) == 0;
      syncwarp();
      if_(is_last, [&] { word = (place + 1) << team_size; });
      syncwarp();
      keys_.sorted[place] = keys_.own[k];
      ((values.sorted[place] = values.own[k]), ...);
    });
  }

  /// As `block_exclusive_scan`, with one barrier, since all threads are there.
  template <class T>
  Var<T> total_of_smaller_digits(const Var<T>& count) const {
    constexpr int warps = digit_count / warp_size;
    const auto totals = shared<T>(warps);
    const Var<int> own_warp = thread_ / warp_size;
    Var<T> total = scan_lanes(count, std::plus<>{});
    if_(thread_ % warp_size == warp_size - 1, [&] { totals[own_warp] = total; });
    syncthreads();
    for (const auto warp : range(warps - 1).unroll())
      if_(warp < own_warp, [&] { total += totals[warp]; });
    return total - count;
  }

 private:
  static constexpr int teams = sort_tuning::threads / team_size;

  Var<int> digit(const Var<int>& k) const { return Radix<Key>::digit(keys_.own[k], pass_); }

  const TileOf<Key>& keys_;
  Var<int> pass_, thread_;
  /// For each team and digit, first a count. Later the place of the next key, above a lane mask.
  Span<int, 2> words_;
  Span<int> own_words_;
};

}  // namespace kiln::detail
