// A stable radix sort, after Adinets and Merrill's Onesweep. One launch counts all digits. Then
// each digit takes one more, which reads and writes every key once.
#pragma once

#include <kiln/algorithm/expression/separate_outputs.hpp>
#include <kiln/algorithm/histogram/count_in_bins.hpp>
#include <kiln/algorithm/sort.hpp>
#include <kiln/algorithm/sort/digit_look_back.hpp>
#include <kiln/algorithm/sort/rows.hpp>
#include <kiln/algorithm/sort/short_rows.hpp>
#include <kiln/algorithm/sort/sort_parts.hpp>
#include <kiln/array/copy.hpp>

namespace kiln::detail {
namespace untyped::radix {

/// Sorts each row of a matrix of keys, which has at most `most_rows` rows. An array of values that
/// has no `type` stands for none. With `makes_places`, the values start as the keys' positions.
class Sort {
 public:
  /// The bytes of keys, or of values, that a thread keeps in registers.
  static constexpr int thread_bytes = 160;

  Sort(const AnyView& keys, const AnyView& values, bool descends, bool makes_places,
       SourceLocation where)
      : keys_(keys),
        values_(values),
        order_{*keys.type, descends},
        value_(values.type),
        where_(where),
        rows_(keys.extents()[0]),
        length_(keys.extents()[1]),
        makes_places_(makes_places) {
    const auto bytes =
        static_cast<int>(std::max(order_.type.size, value_ != nullptr ? value_->size : 0));
    items_ = std::clamp(thread_bytes / bytes, 1, value_ != nullptr ? most_pairs : most_keys);
  }

  /// Long rows lie along a grid's second axis.
  static Index most_rows(Index length) {
    return length <= longest_counted ? largest_grid.x : largest_grid.y;
  }

  void run() const {
    plan_and_launch({}, [&] {
      if (!wants_core_plans() && rehearse_both(is_by_tiles())) return run_by_tiles();
      if (makes_places_) number_values();
      if (rehearse_both(length_ == 1)) return;
      if (rehearse_both(rows_ > 1 && length_ <= longest_counted)) return run_by_counting();
      if (wants_core_plans()) return run_on_cores();
      launch(Stage::one_tile, types::nothing, tiles(1), {keys_.argument(), argument_of(values_)},
             [&] { record_one_tile(); });
    });
  }

  /// A tile of large values would not fit every GPU's shared memory. So their places are sorted
  /// with the keys, and each value moves once, from `unsorted`.
  void run_by_places(const AnyView& unsorted) const {
    const AnyArray order = new_array({rows_, length_}, types::i64, where_);
    sort_with_places(keys_, order, {order_.descends}, where_);
    launch(Stage::gather, types::nothing, cover(keys_.size(), {}, where_),
           {values_.argument(), order.argument(), unsorted.argument()}, [&] {
             const Span to = span_parameter(*value_, 2), places = span_parameter(types::i64, 2);
             const Span from = span_parameter(*value_, 2);
             return_if(global_id() >= to.size());
             const Value row = global_id() / to.extent(1), column = global_id() % to.extent(1);
             to(row, column) = from(row, places(row, column));
           });
  }

 private:
  /// Items for each thread. Pairs do better in two large tiles for each multiprocessor than in
  /// three.
  static constexpr int most_keys = 32, most_pairs = 40;
  static constexpr int longest_counted = 128;

  enum class Stage { one_tile, one_pass, counting, gather, count_parts, scatter_parts };

  /// A block that does all passes holds its keys, its values and their places at once.
  int one_tile_items() const { return value_ != nullptr ? std::max(items_ * 2 / 3, 1) : items_; }
  bool is_by_tiles() const {
    return !wants_core_plans() && length_ > Index{one_tile_items()} * threads;
  }
  int tile_size() const { return items_ * threads; }
  Launch tiles(Index count) const {
    return {.grid = {count, rows_}, .block = threads, .origin = {where_}};
  }
  Argument argument_of(const AnyView& values) const {
    return value_ != nullptr ? values.argument() : Argument{};
  }
  /// The block's own row of an array.
  static Span row_parameter(const Type& type, int rank = 1) {
    return span_parameter(type, rank + 1).row(block_idx(1));
  }
  Pairs pairs_parameter() const {
    return {order_.type, value_, [](const Type& type) { return row_parameter(type); }};
  }

  void launch(Stage stage, const Type& word, const Launch& shape,
              std::initializer_list<Argument> arguments, Callback<void()> record) const {
    KernelOptions options{.name = "sort"};
    if (stage == Stage::one_tile || stage == Stage::one_pass) {
      options.max_threads = threads;
      options.min_blocks = value_ != nullptr ? 2 : 3;
    }
    launch_recorded(
        {.sites = call_sites<true, Stage>()},
        {static_cast<int>(stage), static_cast<int>(word.id), static_cast<int>(order_.type.id),
         value_ != nullptr ? static_cast<int>(value_->id) : 0, order_.descends, makes_places_},
        options, shape, arguments, record);
  }

  void number_values() const {
    AnyView numbers = row_major_view(nullptr, keys_.extents().last(1), 1, {}, &types::i64);
    numbers.kind = AnyView::Kind::positions;
    Input input{.leaves = {&numbers, 1}, .sites = call_sites<true, SortOptions>()};
    assign_input(values_, input, true, where_);
  }

  void run_by_counting() const {
    launch(Stage::counting, types::nothing, ShortRows::launch(rows_, length_, where_),
           {keys_.argument(), argument_of(values_)}, [&] {
             const Pairs all(order_.type, value_,
                             [](const Type& type) { return span_parameter(type, 2); });
             const ShortRows own(all.keys);
             Value value = zero(value_ != nullptr ? *value_ : types::boolean);
             if (all.values) if_(own.exists, [&] { value = (*all.values)(own.row, thread_idx()); });
             const Value place = own.find_place(order_);
             if_(own.exists, [&] {
               all.keys(own.row, place) = own.key;
               if (all.values) (*all.values)(own.row, place) = value;
             });
           });
  }

  /// One block does all passes, in place.
  void record_one_tile() const {
    const Pairs pairs = pairs_parameter();
    const Value size = as_int(pairs.keys.size());
    const SortTile tile(order_, value_, one_tile_items(),
                        apply(Op::ceil_div, types::i32, {size, threads}));
    tile.load_keys(pairs, Index{0}, size);
    tile.load_values(pairs, Index{0}, size);
    for (const Value pass : range(order_.passes()).unroll(1)) {
      tile.count(pass, [](const Value& /*length*/) {});
      tile.scatter_keys(pass);
      tile.reload();
    }
    tile.store_in_place(pairs, size);
  }

  /// The keys and the values, or their spare copies.
  struct Side {
    Argument keys, values;
  };

  /// Each pass moves the pairs to the other side.
  void for_each_pass(Callback<void(const int& pass, Side to, Side from)> run_pass) const {
    const AnyArray spare_keys(keys_, where_);
    const AnyArray spare_values = value_ != nullptr ? AnyArray(values_, where_) : AnyArray();
    const int passes = order_.passes();
    // Places that the first pass makes may start on either side, and so end on the right one.
    const bool ends_in_values = passes % 2 == 0 || (makes_places_ && is_by_tiles());
    Side sides[] = {{keys_.argument(), argument_of(values_)},
                    {spare_keys.argument(), argument_of(spare_values)}};
    if (passes % 2 != 0 && ends_in_values) std::swap(sides[0].values, sides[1].values);
    for (int pass = 0; pass < passes; ++pass) run_pass(pass, sides[1 - pass % 2], sides[pass % 2]);
    if (passes % 2 != 0) copy_views(keys_, spare_keys, where_);
    if (value_ != nullptr && !ends_in_values) copy_views(values_, spare_values, where_);
  }

  void run_on_cores() const {
    constexpr Index shortest_part = 1 << 13;
    const Index parts = std::clamp<Index>(
        length_ / shortest_part, 1, blocks_for(Index{4} * Device::current().processors(), rows_));
    const Launch each_part{.grid = {parts, rows_}, .block = 1, .origin = {where_}};
    const AnyArray counts =
        new_array({rows_, parts > 1 ? parts : 0, digit_count}, types::i64, where_);
    const bool counts_parts = rehearse_both(parts > 1);
    for_each_pass([&](const int& pass, Side to, Side from) {
      if (counts_parts) {
        launch(Stage::count_parts, types::nothing, each_part,
               {{&pass}, counts.argument(), from.keys}, [&] {
                 const Value place = parameter(types::i32);
                 const Span rows = row_parameter(types::i64, 2);
                 const Span own = count_part(order_, row_parameter(order_.type), place);
                 for (const Value digit : range(digit_count)) rows(block_idx(), digit) = own[digit];
               });
      }
      launch(Stage::scatter_parts, types::nothing, each_part,
             {{&pass}, counts.argument(), to.keys, to.values, from.keys, from.values}, [&] {
               const Value place = parameter(types::i32);
               const Span rows = row_parameter(types::i64, 2);
               const Pairs sorted = pairs_parameter();
               scatter_part(order_, sorted, pairs_parameter(), rows, place);
             });
    });
  }

  void run_by_tiles() const {
    const Index tile_count = blocks_for(length_, tile_size());
    const int passes = order_.passes();
    // A word holds any count of keys, and a status.
    const bool is_narrow =
        !wants_general_plan() && length_ <= UINT32_MAX >> DigitLookBack::status_bits;
    const Type& word = is_narrow ? types::u32 : types::u64;
    const AnyArray scratch = new_array({rows_, passes + tile_count, digit_count}, word, where_);
    zero_bytes(scratch.target(), scratch.size_bytes());
    AnyView counts = scratch, status = scratch;
    counts.slice(1, 0, passes);
    status.slice(1, passes, tile_count);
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

  /// `counts` has bins for each row and each pass.
  void count_digits(AnyView counts) const {
    counts.extents()[2] *= counts.extents()[1];
    counts.remove_axis(1);
    AnyView keys = keys_;
    Lines samples(keys,
                  order_.descends ? call_sites<true, Sort, KeyOrder>() : call_sites<true, Sort>(),
                  where_);
    samples.choose_axes(0b10);
    BinCounter::run(counts, samples, [&](const Value& key, BinCounter::Visitor visit) {
      for (int pass = 0; pass < order_.passes(); ++pass)
        visit(as_unsigned(pass * digit_count + order_.digit(key, pass)));
    });
  }

  /// A block for each tile.
  void record_pass(const Type& word) const {
    const Value pass = parameter(types::i32);
    const Span all_counts = row_parameter(word, 2), status = row_parameter(word, 2);
    const Pairs to = pairs_parameter(), from = pairs_parameter();
    const Span counts = all_counts.row(pass);
    const Value thread = thread_idx();
    const Value start = as_index(block_idx()) * tile_size();
    const Value size = as_int(min(to.keys.size() - start, tile_size()));
    const SortTile tile(order_, value_, items_, items_);
    tile.load_keys(from, start, size);

    const DigitLookBack look_back(status, pass);
    // The keys with smaller digits enter the look-back as if they came before the first tile.
    Value earlier = zero(word);
    if_(block_idx() == 0, [&] { earlier = tile.total_of_smaller_digits(counts[thread]); });
    const auto run = tile.count(pass, [&](const Value& length) { look_back.announce(length); });
    tile.scatter_keys(pass);
    const auto load_values = [&] { tile.load_values(from, start, size); };
    makes_places_ ? if_(pass == 0, [&] { tile.number_values(start); }, load_values) : load_values();

    const Span shifts = shared(word, {digit_count});
    shifts[thread] = look_back.find_start(run.length, earlier) - run.start;
    syncthreads();
    tile.store(to, size, pass, shifts);
  }

  const AnyView &keys_, &values_;
  KeyOrder order_;
  const Type* value_;
  SourceLocation where_;
  Index rows_, length_;
  bool makes_places_;
  int items_;  ///< For each thread.
};

/// Keys and values are matrices, and the rows of the keys lie in the order of their addresses.
inline void sort_rows(const AnyView& keys, const AnyView& values, bool descends, bool makes_places,
                      SourceLocation where) {
  const bool has_values = values.type != nullptr;
  const Index rows = keys.extents()[0], most = Sort::most_rows(keys.extents()[1]);
  for (Index first = 0; first < rows; first += most) {
    AnyView some_keys = keys, some_values = values;
    some_keys.slice(0, first, std::min(most, rows - first));
    if (has_values) some_values.slice(0, first, std::min(most, rows - first));
    const Sort sort(some_keys, some_values, descends, makes_places, where);
    if (!has_values || values.element_size() <= Sort::thread_bytes) {
      sort.run();
      continue;
    }
    const AnyArray unsorted(some_values, where);
    copy_on_device(unsorted, some_values, where);
    sort.run_by_places(unsorted);
  }
}

}  // namespace untyped::radix

KILN_API void sort_views(AnyView keys, AnyView values, std::size_t axis, SortOptions options,
                         SourceLocation where) {
  using namespace untyped::radix;
  const bool has_values = values.type != nullptr;
  if (has_values && !std::ranges::equal(keys.extents(), values.extents())) {
    const auto count = [](const AnyView& view, const char* noun) {
      return view.rank() == 1 ? counted(view.size(), noun)
                              : concat({describe(view.extents()), " ", noun, "s"});
    };
    fail<ShapeError>(where, {"cannot sort ", count(keys, "key"), " with ", count(values, "value"),
                             ". Give one value for each key"});
  }
  const bool overlaps = has_values && keys.ref().bytes().meets(values.ref().bytes());
  if (overlaps)
    require_separate_outputs(keys.ref(), values.ref(), keys.rank(),
                             "the keys and the values of sort", where);
  if (keys.size() == 0 || (keys.extents()[axis] == 1 && !settings::is_bundling())) return;
  keys.move_axis(axis, keys.rank() - 1);
  const Rows key_rows(keys, false, where);
  if (!has_values) {
    sort_rows(key_rows, {}, options.descending, false, where);
    return key_rows.copy_back();
  }
  // The values are read before any key moves, since the keys may lie inside them.
  values.move_axis(axis, values.rank() - 1);
  const Rows value_rows(values, overlaps, where);
  sort_rows(key_rows, value_rows, options.descending, false, where);
  key_rows.copy_back();
  value_rows.copy_back();
}

KILN_API void sort_with_places(const AnyView& keys, const AnyView& places, SortOptions options,
                               SourceLocation where) {
  using namespace untyped::radix;
  if (keys.size() == 0) return;
  const Rows key_rows(keys, false, where);
  sort_rows(key_rows, Rows(places, false, where), options.descending, true, where);
  key_rows.copy_back();
}

}  // namespace kiln::detail
