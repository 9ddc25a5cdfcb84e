// How one block puts a tile of keys in the order of one digit, keeping equals in their order.
#pragma once

#include <cstdint>
#include <optional>

#include <kiln/algorithm/scan/look_back.hpp>
#include <kiln/algorithm/sort/key_order.hpp>

namespace kiln::detail::untyped::radix {

inline constexpr int threads = digit_count;  ///< Of a block. Each keeps the counts of one digit.

/// Keys are ranked by half warps, whose lane mask leaves room in a word for a place in the tile.
inline constexpr int team_size = warp_size / 2;

/// Keys, and perhaps values that move with them.
struct Pairs {
  Span keys;
  std::optional<Span> values;

  /// Calls `make` with each type.
  Pairs(const Type& key, const Type* value, Callback<Span(const Type&)> make) : keys(make(key)) {
    if (value != nullptr) values.emplace(make(*value));
  }
};

/// A tile of pairs: in the threads' registers, and then sorted in shared memory. In each pass, all
/// threads call `count`, and then `scatter`.
class SortTile {
 public:
  /// The places in `sorted` of the keys that have one digit.
  struct Run {
    Value start, length;
  };

  /// A thread has room for `room` pairs, and uses `used` of them.
  SortTile(const KeyOrder& order, const Type* value, int room, const Value& used)
      : sorted(order.type, value, [&](const Type& type) { return shared(type, {room * threads}); }),
        order_(order),
        own_(order.type, value, [&](const Type& type) { return local(type, {room}); }),
        room_(room),
        used_(used),
        thread_(thread_idx()),
        words_(shared(types::i32, {teams, digit_count})),
        team_words_(words_.row(thread_ / team_size)) {}

  Value capacity() const { return used_ * threads; }

  /// Reads `size` pairs from `start` on, and pads the tile with keys that sort last.
  void load(const Pairs& from, const Value& start, const Value& size) const {
    load(own_.keys, from.keys, start, size, order_.last());
    if (from.values)
      load(*own_.values, *from.values, start, size, zero(from.values->element_type()));
  }

  /// Writes the first `size` of `sorted` to the indices that `target(place, key)` gives.
  void store(const Pairs& to, const Value& size,
             Callback<Value(const Value&, const Value&)> target) const {
    const auto write = [&](const Value& place) {
      const Value key = sorted.keys[place];
      const Value index = target(place, key);
      to.keys[index] = key;
      if (to.values) (*to.values)[index] = (*sorted.values)[place];
    };
    const auto write_all = [&] {
      for_each_item([&](const Value& k) { write(thread_ + k * threads); });
    };
    if_(size == capacity(), write_all, [&] {
      for (const Value place : range(thread_, size, threads).unroll(1)) write(place);
    });
  }

  /// Gives each thread the run of the digit that is its number. Calls `announce(length)` as early
  /// as that is known.
  Run count(const Value& pass, Callback<void(const Value&)> announce) const {
    for (const Value team : range(teams).unroll()) words_(team, thread_) = 0;
    syncthreads();
    for_each_item([&](const Value& k) {
      atomic(Op::atomic_add, team_words_[order_.digit(own_.keys[k], pass)], {1});
    });
    syncthreads();

    Run run{0, 0};
    for (const Value team : range(teams).unroll()) run.length += words_(team, thread_);
    announce(run.length);
    run.start = total_of_smaller_digits(run.length);
    Value next = run.start;
    for (const Value team : range(teams).unroll()) {
      const Value length = words_(team, thread_);  // Read again, since registers are short.
      words_(team, thread_) = next << team_size;
      next += length;
    }
    syncthreads();
    return run;
  }

  /// Fills `sorted`. A barrier must come before it is read.
  void scatter(const Value& pass) const {
    constexpr int all_of_team = (1 << team_size) - 1;
    const Value own_bit = 1 << thread_ % team_size;
    for_each_item([&](const Value& k) {
      // Lanes with one digit meet in its word. That takes far fewer instructions than a ballot for
      // each bit, and `match_any` is slow when values differ.
      Value& word = team_words_[order_.digit(own_.keys[k], pass)];
      atomic(Op::atomic_or, word, {own_bit});
      syncwarp();
      const Value seen = word;
      const Value place = (seen >> team_size) + count_bits(Op::popc, seen & (own_bit - 1));
      const Value is_last = (seen & (all_of_team & -2 * own_bit)) == 0;
      syncwarp();
      if_(is_last, [&] { word = (place + 1) << team_size; });
      syncwarp();
      sorted.keys[place] = own_.keys[k];
      if (own_.values) (*sorted.values)[place] = (*own_.values)[k];
    });
  }

  /// As `block_exclusive_scan`, with one barrier, since all threads are there.
  Value total_of_smaller_digits(const Value& count) const {
    constexpr int warps = threads / warp_size;
    const Span totals = shared(count.type(), {warps});
    const Value own_warp = thread_ / warp_size;
    Value total = scan_lanes(count, addition_of(count.type()));
    if_(thread_ % warp_size == warp_size - 1, [&] { totals[own_warp] = total; });
    syncthreads();
    for (const Value warp : range(warps - 1).unroll())
      if_(warp < own_warp, [&] { total += totals[warp]; });
    return total - count;
  }

  Pairs sorted;

 private:
  static constexpr int teams = threads / team_size;

  /// The loop is unrolled, so that `own_` stays in registers.
  void for_each_item(Callback<void(const Value&)> visit) const {
    for (const Value k : range(room_).unroll()) if_(k < used_, [&] { visit(k); });
  }

  /// Each team takes a consecutive run, in which its lanes take turns.
  void load(const Span& own, const Span& from, const Value& start, const Value& size,
            const Value& padding) const {
    const Value first = (thread_ & -team_size) * used_ + (thread_ & (team_size - 1));
    const auto read = [&](const Value& k) { own[k] = from[start + (first + k * team_size)]; };
    const auto read_or_pad = [&](const Value& k) {
      own[k] = padding;
      if_(first + k * team_size < size, [&] { read(k); });
    };
    if_(size == capacity(), [&] { for_each_item(read); }, [&] { for_each_item(read_or_pad); });
  }

  KeyOrder order_;
  Pairs own_;
  int room_;
  Value used_, thread_;
  /// For each team and digit, first a count. Later the place of the next key, above a lane mask.
  Span words_, team_words_;
};

}  // namespace kiln::detail::untyped::radix
