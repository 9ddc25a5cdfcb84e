// A stable radix sort, after Adinets and Merrill's Onesweep. One launch counts all digits. Then
// each digit takes one more, which reads and writes every key once.
#pragma once

#include <kiln/algorithm/assign.hpp>
#include <kiln/algorithm/histogram.hpp>
#include <kiln/algorithm/shared_elements.hpp>
#include <kiln/algorithm/sort_tile.hpp>

namespace kiln {
namespace detail {

/// `Values` is one type or none.
template <class Key, class... Values>
struct SortShape {
  static constexpr int items() {
    constexpr int bytes = static_cast<int>((sizeof(Key) + ... + sizeof(Values)));
    return std::clamp(sort_tuning::thread_bytes / bytes, 1, sort_tuning::most_items);
  }
  static constexpr int tile() { return items() * sort_tuning::threads; }
};

/// One block does all passes, in place.
template <class Key, class... Values>
struct SortOneTile {
  using Shape = SortShape<Key, Values...>;

  void operator()(const auto& from, Span<Key> keys, Span<Values>... values) const {
    const Var<int> used = ceil_div(kiln::cast<int>(keys.size()), sort_tuning::threads);
    run(from, keys, values..., TileOf<Key>(Shape::items(), used),
        TileOf<Values>(Shape::items(), used)...);
  }

  static void run(const auto& from, const Span<Key>& keys, const Span<Values>&... values,
                  const TileOf<Key>& key_tile, const TileOf<Values>&... value_tiles) {
    const Var<int> size = kiln::cast<int>(keys.size());
    key_tile.load(from, 0, size, Radix<Key>::last());
    (value_tiles.load(values, 0, size), ...);
    for (const auto pass : range(Radix<Key>::passes).unroll(1)) {
      const DigitRanks<Key> ranks(key_tile, pass);
      ranks.count([](const Var<int>& /*length*/) {});
      ranks.move(value_tiles...);
      syncthreads();
      key_tile.load(key_tile.sorted, 0, key_tile.capacity());
      (value_tiles.load(value_tiles.sorted, 0, key_tile.capacity()), ...);
    }
    key_tile.for_each_place(size, [&](const Var<int>& place) {
      keys[place] = key_tile.sorted[place];
      ((values[place] = value_tiles.sorted[place]), ...);
    });
  }
};

/// A thread's look-back for one digit. A word holds a count above two bits of status. The status
/// counts on from pass to pass, so the words are cleared only once.
template <class Word>
class DigitLookBack {
 public:
  static constexpr int status_bits = 2;

  DigitLookBack(const Span<Word, 2>& mail, const Var<int>& pass)
      : mail_(mail), tile_(block_idx().x), digit_(thread_idx().x), stale_(pass % 2 * 2) {
    Builder::current().program().waits_only_for_itself = true;
  }

  void announce(const Var<Word>& length) const {
    if_(tile_ > 0, [&] { post(length, announced()); });
  }

  /// Where the tile's keys with this digit go. The first tile gives that, and others give 0.
  Var<Word> find_start(const Var<Word>& length, Var<Word> start) const {
    const auto words = local<Word>(sort_tuning::batch);
    Var<int> tile = tile_ - 1;  // The next to add. It goes below 0 when there is none.
    const auto add_batch = [&] {
      for (const auto k : range(sort_tuning::batch).unroll())
        words[k] = atomic_load(mail_(kiln::max(tile - k, 0), digit_));
      Var<bool> goes_on = true;
      for (const auto k : range(sort_tuning::batch).unroll()) {
        const Var<Word> status = words[k] % (1U << status_bits);
        if_(goes_on && status != stale_, [&] {
          start += words[k] >> status_bits;
          tile = kiln::select(status == finished(), -1, tile - 1);
        });
        goes_on = goes_on && status == announced();
      }
    };
    while_([&] { return tile >= 0; }, add_batch);
    post(start + length, finished());
    return start;
  }

 private:
  Var<Word> announced() const { return stale_ + 1; }
  Var<Word> finished() const { return stale_ ^ 2U; }
  void post(const Var<Word>& count, const Var<Word>& status) const {
    atomic_store(mail_(tile_, digit_), count << status_bits | status);
  }

  Span<Word, 2> mail_;
  Var<int> tile_, digit_;
  Var<Word> stale_;  ///< What the last pass left.
};

/// A block for each tile.
template <class Word, class Key, class... Values>
struct SortByDigit {
  using Shape = SortShape<Key, Values...>;

  void operator()(const auto& from, Var<int> pass, Span<Word, 2> counts, Span<Word, 2> mail,
                  Span<Key> to, Span<Values>... values_to, Span<Values>... values) const {
    run(from, pass, counts[pass], mail, to, values_to..., values...,
        TileOf<Key>(Shape::items(), Shape::items()),
        TileOf<Values>(Shape::items(), Shape::items())...);
  }

  template <class From>  // With `auto`, nvcc cannot match the packs.
  static void run(const From& from, const Var<int>& pass, const Span<Word>& counts,
                  const Span<Word, 2>& mail, const Span<Key>& to, const Span<Values>&... values_to,
                  const Span<Values>&... values, const TileOf<Key>& key_tile,
                  const TileOf<Values>&... value_tiles) {
    const Var<int> thread = thread_idx().x;
    const Var<Index> start = kiln::cast<Index>(block_idx().x) * Shape::tile();
    const Var<int> size = kiln::cast<int>(kiln::min(to.size() - start, Shape::tile()));
    key_tile.load(from, start, size, Radix<Key>::last());
    (value_tiles.load(values, start, size), ...);

    const DigitRanks<Key> ranks(key_tile, pass);
    const DigitLookBack<Word> look_back(mail, pass);
    // The keys with smaller digits enter the look-back as if they came before the first tile.
    Var<Word> earlier = 0;
    if_(block_idx().x == 0, [&] { earlier = ranks.total_of_smaller_digits(counts[thread]); });
    const auto run = ranks.count([&](const Var<int>& length) { look_back.announce(length); });
    ranks.move(value_tiles...);

    const auto shifts = shared<Word>(digit_count);  // From a place in the tile to one in `to`.
    shifts[thread] = look_back.find_start(run.length, earlier) - run.start;
    syncthreads();

    key_tile.for_each_place(size, [&](const Var<int>& place) {
      const Var<Key> key = key_tile.sorted[place];
      const Var<Word> target = shifts[Radix<Key>::digit(key, pass)] + place;
      to[target] = key;
      ((values_to[target] = value_tiles.sorted[place]), ...);
    });
  }
};

template <class Body, class Key, class... Args>
void launch_sort(Index tiles, const View<Key>& from, SourceLocation where, const Args&... args) {
  launch_fused(
      {.name = "sort", .max_threads = sort_tuning::threads, .min_blocks = sort_tuning::min_blocks},
      {.grid = tiles, .block = sort_tuning::threads, .origin = {where}}, fuse(from, where), Body{},
      args...);
}

/// An array that is being sorted, and the one that the next pass writes.
template <class T>
struct PingPong {
  PingPong(const View<T>& array, SourceLocation where)
      : spare({array.size()}, where), from(array), to(spare) {}

  Array<T> spare;
  View<T> from, to;
};

/// `Word` holds any count of keys, and a status.
template <class Word, class Key, class... Values>
void sort_tiles(SourceLocation where, PingPong<Key> keys, PingPong<Values>... values) {
  constexpr int passes = Radix<Key>::passes;
  const Index tiles = blocks_for(keys.from.size(), SortShape<Key, Values...>::tile());
  auto scratch = zeroed(Array<Word, 2>({passes + tiles, digit_count}, where));
  const View<Word, 2> counts = scratch.slice(0, passes);
  count_in_bins<Radix<Key>>(counts.reshape(-1), fuse(keys.from, where), where);
  for (int pass = 0; pass < passes; ++pass) {
    launch_sort<SortByDigit<Word, Key, Values...>>(tiles, keys.from, where, pass, counts,
                                                   scratch.slice(passes, none), keys.to,
                                                   values.to..., values.from...);
    std::swap(keys.from, keys.to);
    (std::swap(values.from, values.to), ...);
  }
  if constexpr (passes % 2 == 1) {
    kiln::copy(keys.to, keys.from, where);
    (kiln::copy(values.to, values.from, where), ...);
  }
}

template <class Key, int N, class... Values, int... M>
void sort_views(SourceLocation where, const View<Key, N>& keys, const View<Values, M>&... values) {
  static_assert(check_order<Key>());
  static_assert(((N == 1) && ... && (M == 1)),
                "kiln: sort takes arrays of rank 1. Give it a row, or reshape the array");
  const Index size = keys.size();
  if (size <= 1) return;
  if (size <= SortShape<Key, Values...>::tile()) {
    launch_sort<SortOneTile<Key, Values...>>(1, keys, where, keys, values...);
  } else if (size <= UINT32_MAX >> DigitLookBack<std::uint32_t>::status_bits) {
    sort_tiles<std::uint32_t>(where, PingPong(keys, where), PingPong(values, where)...);
  } else {
    sort_tiles<std::uint64_t>(where, PingPong(keys, where), PingPong(values, where)...);
  }
}

struct NumberPlaces {
  void operator()(const auto& /*input*/, Span<Index> places) const {
    if_(global_id() < places.size(), [&] { places[global_id()] = global_id(); });
  }
};

struct GatherValues {
  template <class T>
  void operator()(const auto& from, Span<T> to, Span<Index> places) const {
    if_(global_id() < to.size(), [&] { to[global_id()] = from[places[global_id()]]; });
  }
};

/// A tile of large values would not fit every GPU's shared memory. So their places are sorted with
/// the keys, and each value moves once.
template <class Key, int N, class Value, int M>
  requires(N == 1 && M == 1 && sizeof(Key) + sizeof(Value) > sort_tuning::thread_bytes)
void sort_views(SourceLocation where, const View<Key, N>& keys, const View<Value, M>& values) {
  if (keys.size() <= 1) return;
  Array<Index> places({keys.size()}, where);
  const Launch each_value = cover(keys.size(), {}, where);
  launch_fused({.name = "sort"}, each_value, fuse(keys, where), NumberPlaces{}, places);
  sort_views(where, keys, view_of(places));
  const auto unsorted = kiln::eval(values, where);
  launch_fused({.name = "sort"}, each_value, fuse(unsorted, where), GatherValues{}, values, places);
}

template <class Keys, class Values>
void sort_pairs(Keys& keys, Values& values, SourceLocation where) {
  if (keys.size() != values.size()) {
    fail<ShapeError>(where, {"cannot sort ", keys.size(), " keys with ", values.size(),
                             " values. Give one value for each key"});
  }
  const auto key_view = writable_view(keys, where);
  const auto value_view = writable_view(values, where);
  if (!disturbs(key_view, fuse(value_view, where), false))
    return sort_views(where, key_view, value_view);
  require_separate_outputs(erased(key_view), erased(value_view), 1,
                           "the keys and the values of sort", where);
  auto staged = kiln::eval(value_view, where);
  sort_views(where, key_view, view_of(staged));
  kiln::copy(value_view, staged, where);
}

}  // namespace detail

/// Sorts in place, from the least to the greatest, with NaNs last. It does not wait.
template <detail::DeviceArray Keys>
void sort(Keys&& keys, detail::SourceLocation where = detail::SourceLocation::current()) {
  detail::sort_views(where, detail::writable_view(keys, where));
}

/// Also moves each value with its key. Pairs with equal keys keep their order.
template <detail::DeviceArray Keys, detail::DeviceArray Values>
void sort(Keys&& keys, Values&& values,
          detail::SourceLocation where = detail::SourceLocation::current()) {
  detail::sort_pairs(keys, values, where);
}

// These outrank <algorithm>'s, which takes any two arguments of one type.

template <class T>
void sort(Array<T>& keys, Array<T>& values,
          detail::SourceLocation where = detail::SourceLocation::current()) {
  detail::sort_pairs(keys, values, where);
}

template <class T>
void sort(View<T> keys, View<T> values,
          detail::SourceLocation where = detail::SourceLocation::current()) {
  detail::sort_pairs(keys, values, where);
}

}  // namespace kiln
