// A stable radix sort, after Adinets and Merrill's Onesweep. One launch counts all digits. Then
// each digit takes one more, which reads and writes every key once.
#pragma once

#include <kiln/algorithm/histogram/count_in_bins.hpp>
#include <kiln/algorithm/sort.hpp>
#include <kiln/algorithm/sort/sort_parts.hpp>
#include <kiln/array/copy.hpp>

namespace kiln::detail {
namespace untyped::radix {

/// A thread's look-back for one digit. A tile's word holds a count above two bits of status. The
/// status counts on from pass to pass, so the words are cleared only once.
class DigitLookBack {
 public:
  static constexpr int status_bits = 2;

  DigitLookBack(const Span& words, const Value& pass)
      : words_(words), tile_(block_idx()), digit_(thread_idx()), stale_(as_word(pass % 2 * 2)) {
    Builder::current().program().waits_only_for_itself = true;
  }

  void announce(const Value& length) const {
    if_(tile_ > 0, [&] { publish(as_word(length), announced()); });
  }

  /// Where the tile's keys with this digit go. The first tile gives that as `first`, and others 0.
  Value find_start(const Value& length, const Value& first) const {
    constexpr int batch = 4;  // The tiles that it looks back over at once.
    const Span seen = local(words_.element_type(), {batch});
    Value start = first;
    Value tile = tile_ - 1;  // The next to add. It goes below 0 when there is none.
    const auto add_batch = [&] {
      for (const Value k : range(batch).unroll())
        seen[k] = atomic(Op::atomic_load, words_(max(tile - k, 0), digit_));
      Value goes_on = true;
      for (const Value k : range(batch).unroll()) {
        const Value status = seen[k] % (1U << status_bits);
        if_(goes_on && status != stale_, [&] {
          start += seen[k] >> status_bits;
          tile = select(status == finished(), -1, tile - 1);
        });
        goes_on = goes_on && status == announced();
      }
    };
    while_([&] { return tile >= 0; }, add_batch);
    publish(start + length, finished());
    return start;
  }

 private:
  Value as_word(const Operand& number) const { return cast(words_.element_type(), number); }
  Value announced() const { return stale_ + 1; }
  Value finished() const { return stale_ ^ 2U; }
  void publish(const Value& count, const Value& status) const {
    atomic(Op::atomic_store, words_(tile_, digit_), {count << status_bits | status});
  }

  Span words_;
  Value tile_, digit_;
  Value stale_;  ///< The status that the last pass left.
};

/// Sorts at least two keys. An array of values that has no `type` stands for none.
class Sort {
 public:
  /// Of keys and values that a thread keeps in registers.
  static constexpr int thread_bytes = 160;

  Sort(const AnyView& keys, const AnyView& values, SourceLocation where)
      : keys_(keys), values_(values), key_(*keys.type), value_(values.type), where_(where) {
    const auto pair_bytes = static_cast<int>(key_.size + (value_ != nullptr ? value_->size : 0));
    items_ = std::clamp(thread_bytes / pair_bytes, 1, most_items);
  }

  void run() const {
    if (wants_core_plans()) return run_on_cores();
    if (keys_.size() > tile_size()) return run_by_tiles();
    launch(Stage::one_tile, types::nothing, tiles(1), {keys_.argument(), argument_of(values_)},
           [&] { record_one_tile(); });
  }

  /// A tile of large values would not fit every GPU's shared memory. So their places are sorted
  /// with the keys, and each value moves once, from `unsorted`.
  void run_by_places(const AnyView& unsorted) const {
    const AnyArray order = new_array({keys_.size()}, types::i64, where_);
    const Launch each_value = cover(keys_.size(), {}, where_);
    launch(Stage::number, types::nothing, each_value, {order.argument()}, [] {
      const Span places = span_parameter(types::i64, 1);
      if_(global_id() < places.size(), [&] { places[global_id()] = global_id(); });
    });
    Sort(keys_, order, where_).run();
    launch(Stage::gather, types::nothing, each_value,
           {values_.argument(), order.argument(), unsorted.argument()}, [&] {
             const Span to = span_parameter(*value_, 1), places = span_parameter(types::i64, 1);
             const Span from = span_parameter(*value_, 1);
             if_(global_id() < to.size(), [&] { to[global_id()] = from[places[global_id()]]; });
           });
  }

 private:
  static constexpr int most_items = 32;  ///< For each thread.
  static constexpr int min_blocks = 3;

  enum class Stage { one_tile, one_pass, number, gather, count_parts, scatter_parts };

  int tile_size() const { return items_ * threads; }
  Launch tiles(Index count) const { return {.grid = count, .block = threads, .origin = {where_}}; }
  Argument argument_of(const AnyView& values) const {
    return value_ != nullptr ? values.argument() : Argument{};
  }
  Pairs pairs_parameter() const {
    return {key_, value_, [](const Type& type) { return span_parameter(type, 1); }};
  }

  void launch(Stage stage, const Type& word, const Launch& shape,
              std::initializer_list<Argument> arguments, Callback<void()> record) const {
    KernelOptions options{.name = "sort"};
    if (stage == Stage::one_tile || stage == Stage::one_pass) {
      options.max_threads = threads;
      options.min_blocks = min_blocks;
    }
    launch_recorded({.sites = call_sites<true, Stage>()},
                    {static_cast<int>(stage), static_cast<int>(word.id), static_cast<int>(key_.id),
                     value_ != nullptr ? static_cast<int>(value_->id) : 0},
                    options, shape, arguments, record);
  }

  /// One block does all passes, in place.
  void record_one_tile() const {
    const Pairs pairs = pairs_parameter();
    const Value size = as_int(pairs.keys.size());
    const SortTile tile(key_, value_, items_, apply(Op::ceil_div, types::i32, {size, threads}));
    tile.load(pairs, Index{0}, size);
    for (const Value pass : range(pass_count(key_)).unroll(1)) {
      tile.count(pass, [](const Value& /*length*/) {});
      tile.scatter(pass);
      syncthreads();
      tile.load(tile.sorted, Index{0}, tile.capacity());
    }
    tile.store(pairs, size, [](const Value& place, const Value& /*key*/) { return place; });
  }

  /// The keys and the values, or their spare copies.
  struct Side {
    Argument keys, values;
  };

  /// Each pass moves the pairs to the other side.
  void for_each_pass(Callback<void(const int& pass, Side to, Side from)> run_pass) const {
    const AnyArray spare_keys(keys_, where_);
    const AnyArray spare_values = value_ != nullptr ? AnyArray(values_, where_) : AnyArray();
    const Side sides[] = {{keys_.argument(), argument_of(values_)},
                          {spare_keys.argument(), argument_of(spare_values)}};
    const int passes = pass_count(key_);
    for (int pass = 0; pass < passes; ++pass) run_pass(pass, sides[1 - pass % 2], sides[pass % 2]);
    if (passes % 2 == 0) return;
    copy_views(keys_, spare_keys, where_);
    if (value_ != nullptr) copy_views(values_, spare_values, where_);
  }

  void run_on_cores() const {
    constexpr Index shortest_part = 1 << 13;
    const Index parts = std::clamp<Index>(keys_.size() / shortest_part, 1,
                                          Index{4} * Device::current().processors());
    const Launch each_part{.grid = parts, .block = 1, .origin = {where_}};
    const AnyArray counts = new_array({parts, digit_count}, types::i64, where_);
    for_each_pass([&](const int& pass, Side to, Side from) {
      if (parts > 1) {
        launch(Stage::count_parts, types::nothing, each_part,
               {{&pass}, counts.argument(), from.keys}, [&] {
                 const Value place = parameter(types::i32);
                 const Span rows = span_parameter(types::i64, 2);
                 const Span own = count_part(span_parameter(key_, 1), place);
                 for (const Value digit : range(digit_count)) rows(block_idx(), digit) = own[digit];
               });
      }
      launch(Stage::scatter_parts, types::nothing, each_part,
             {{&pass}, counts.argument(), to.keys, to.values, from.keys, from.values}, [&] {
               const Value place = parameter(types::i32);
               const Span rows = span_parameter(types::i64, 2);
               const Pairs sorted = pairs_parameter();
               scatter_part(sorted, pairs_parameter(), rows, place);
             });
    });
  }

  void run_by_tiles() const {
    const Index size = keys_.size(), tile_count = blocks_for(size, tile_size());
    const int passes = pass_count(key_);
    // A word holds any count of keys, and a status.
    const Type& word = size <= UINT32_MAX >> DigitLookBack::status_bits ? types::u32 : types::u64;
    const AnyArray scratch = new_array({passes + tile_count, digit_count}, word, where_);
    zero_bytes(scratch.target(), scratch.size_bytes());
    AnyView counts = scratch, status = scratch;
    counts.slice(0, 0, passes);
    status.slice(0, passes, tile_count);
    count_digits(counts);
    for_each_pass([&](const int& pass, Side to, Side from) {
      launch(Stage::one_pass, word, tiles(tile_count),
             {{&pass},
              counts.argument(),
              status.argument(),
              to.keys,
              to.values,
              from.keys,
              from.values},
             [&] { record_pass(word); });
    });
  }

  /// `counts` has a row of bins for each pass.
  void count_digits(AnyView counts) const {
    merge_axes(counts, {}, AxisOrder::kept);
    AnyView keys = keys_;
    Lines samples(keys, call_sites<true, Sort>(), where_);
    BinCounter::run(counts, samples, [&](const Value& key, BinCounter::Visitor visit) {
      for (int pass = 0; pass < pass_count(key_); ++pass)
        visit(as_unsigned(pass * digit_count + digit_of(key, pass)));
    });
  }

  /// A block for each tile.
  void record_pass(const Type& word) const {
    const Value pass = parameter(types::i32);
    const Span all_counts = span_parameter(word, 2), status = span_parameter(word, 2);
    const Pairs to = pairs_parameter(), from = pairs_parameter();
    const Span counts = all_counts.row(pass);
    const Value thread = thread_idx();
    const Value start = as_index(block_idx()) * tile_size();
    const Value size = as_int(min(to.keys.size() - start, tile_size()));
    const SortTile tile(key_, value_, items_, items_);
    tile.load(from, start, size);

    const DigitLookBack look_back(status, pass);
    // The keys with smaller digits enter the look-back as if they came before the first tile.
    Value earlier = zero(word);
    if_(block_idx() == 0, [&] { earlier = tile.total_of_smaller_digits(counts[thread]); });
    const auto run = tile.count(pass, [&](const Value& length) { look_back.announce(length); });
    tile.scatter(pass);

    const Span shifts = shared(word, {digit_count});  // From a place in the tile to one in `to`.
    shifts[thread] = look_back.find_start(run.length, earlier) - run.start;
    syncthreads();
    tile.store(to, size, [&](const Value& place, const Value& key) {
      return shifts[digit_of(key, pass)] + place;
    });
  }

  const AnyView &keys_, &values_;
  const Type& key_;
  const Type* value_;
  SourceLocation where_;
  int items_;  ///< For each thread.
};

}  // namespace untyped::radix

KILN_API void sort_views(const AnyView& keys, const AnyView& values, SourceLocation where) {
  using untyped::radix::Sort;
  const bool has_values = values.type != nullptr;
  const bool overlaps = has_values && keys.ref().bytes().meets(values.ref().bytes());
  if (overlaps)
    require_separate_outputs(keys.ref(), values.ref(), 1, "the keys and the values of sort", where);
  if (keys.size() <= 1) return;
  const bool is_large =
      has_values && keys.element_size() + values.element_size() > Sort::thread_bytes;
  if (!overlaps && !is_large) return Sort(keys, values, where).run();

  // The values are read before any key moves, since the keys may lie inside them.
  const AnyArray staged(values, where);
  copy_on_device(staged, values, where);
  if (is_large) return Sort(keys, values, where).run_by_places(staged);
  Sort(keys, staged, where).run();
  copy_views(values, staged, where);
}

}  // namespace kiln::detail
