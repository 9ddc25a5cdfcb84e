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

/// A tile of pairs in the threads' registers. In each pass, all threads call `count`, and then
/// `scatter_keys`. The values follow through the same shared memory.
class SortTile {
 public:
  /// The places in the sorted tile of the keys that have one digit.
  struct Run {
    Value start, length;
  };

  /// A thread has room for `room` pairs, and uses `used` of them.
  SortTile(const KeyOrder& order, const Type* value, int room, const Value& used)
      : order_(order),
        own_(order.type, value, [&](const Type& type) { return local(type, {room}); }),
        sorted_(share_buffer(order.type, value, room * threads)),
        places_(local(types::i32, {room})),
        room_(room),
        used_(used),
        thread_(thread_idx()),
        words_(shared(types::i32, {teams, digit_count})),
        team_words_(words_.row(thread_ / team_size)) {}

  Value capacity() const { return used_ * threads; }

  /// Reads `size` keys from `start` on, and pads the tile with keys that sort last.
  void load_keys(const Pairs& from, const Value& start, const Value& size) const {
    load(own_.keys, from.keys, start, size, order_.last());
  }
  void load_values(const Pairs& from, const Value& start, const Value& size) const {
    if (from.values)
      load(*own_.values, *from.values, start, size, zero(from.values->element_type()));
  }

  /// Gives each key its position for a value.
  void number_values(const Value& start) const {
    for_each_item(
        [&](const Value& k) { (*own_.values)[k] = start + (first_own() + k * team_size); });
  }

  /// After `scatter_keys`, takes the sorted pairs back into registers.
  void reload() const {
    syncthreads();
    load_keys(sorted_, Index{0}, capacity());
    scatter_values();
    load_values(sorted_, Index{0}, capacity());
  }

  /// Writes the first `size` pairs from registers to where they were loaded from.
  void store_in_place(const Pairs& to, const Value& size) const {
    for_each_item([&](const Value& k) {
      const Value place = first_own() + k * team_size;
      if_(place < size, [&] {
        to.keys[place] = own_.keys[k];
        if (to.values) (*to.values)[place] = (*own_.values)[k];
      });
    });
  }

  /// After `scatter_keys` and a barrier, writes the first `size` sorted pairs. `shifts` has for
  /// each digit the distance from a place in the tile to one in `to`.
  void store(const Pairs& to, const Value& size, const Value& pass, const Span& shifts) const {
    constexpr int per_word = 32 / digit_bits;
    const Span digits = local(types::u32, {blocks_for(room_, per_word)});
    for (const Value k : range(digits.size()).unroll()) digits[k] = 0U;
    for_each_sorted(size, [&](const Value& k, const Value& place) {
      const Value key = sorted_.keys[place], digit = order_.digit(key, pass);
      to.keys[shifts[digit] + place] = key;
      if (to.values) digits[k / per_word] |= as_unsigned(digit) << k % per_word * digit_bits;
    });
    if (!to.values) return;
    scatter_values();
    for_each_sorted(size, [&](const Value& k, const Value& place) {
      const Value digit = digits[k / per_word] >> k % per_word * digit_bits & (digit_count - 1U);
      (*to.values)[shifts[digit] + place] = (*sorted_.values)[place];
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

  /// Puts the keys in order in shared memory.
  void scatter_keys(const Value& pass) const {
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
      sorted_.keys[place] = own_.keys[k];
      if (own_.values) places_[k] = place;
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

 private:
  static constexpr int teams = threads / team_size;

  static Pairs share_buffer(const Type& key, const Type* value, int count) {
    const std::size_t size = std::max(key.size, value != nullptr ? value->size : 0);
    const Span bytes = shared(types::u8, {count * static_cast<Index>(size)},
                              std::max(widest_vector, value != nullptr ? value->alignment : 1));
    return {key, value, [&](const Type& type) {
              return Span(Shape::row_major(node_of(cast(pointer_to(type), bytes.data())),
                                           {Builder::current().integer(count)}));
            }};
  }

  /// The values overwrite the sorted keys in shared memory.
  void scatter_values() const {
    if (!own_.values) return;
    syncthreads();
    for_each_item([&](const Value& k) { (*sorted_.values)[places_[k]] = (*own_.values)[k]; });
    syncthreads();
  }

  void for_each_sorted(const Value& size,
                       Callback<void(const Value& k, const Value& place)> visit) const {
    const auto visit_all = [&] {
      for_each_item([&](const Value& k) { visit(k, thread_ + k * threads); });
    };
    if_(size == capacity(), visit_all, [&] {
      for_each_item([&](const Value& k) {
        if_(thread_ + k * threads < size, [&] { visit(k, thread_ + k * threads); });
      });
    });
  }

  /// Each team takes a consecutive run, in which its lanes take turns.
  Value first_own() const { return (thread_ & -team_size) * used_ + (thread_ & (team_size - 1)); }

  /// The loop is unrolled, so that `own_` stays in registers.
  void for_each_item(Callback<void(const Value&)> visit) const {
    for (const Value k : range(room_).unroll()) if_(k < used_, [&] { visit(k); });
  }

  void load(const Span& own, const Span& from, const Value& start, const Value& size,
            const Value& padding) const {
    const Value first = first_own();
    const auto read = [&](const Value& k) { own[k] = from[start + (first + k * team_size)]; };
    const auto read_or_pad = [&](const Value& k) {
      own[k] = padding;
      if_(first + k * team_size < size, [&] { read(k); });
    };
    if_(size == capacity(), [&] { for_each_item(read); }, [&] { for_each_item(read_or_pad); });
  }

  KeyOrder order_;
  Pairs own_, sorted_;
  Span places_;  ///< Of the own keys, in the sorted tile.
  int room_;
  Value used_, thread_;
  /// For each team and digit, first a count. Later the place of the next key, above a lane mask.
  Span words_, team_words_;
};

}  // namespace kiln::detail::untyped::radix
