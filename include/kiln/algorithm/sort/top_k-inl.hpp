// `top_k`: a radix select. A block finds the last key that it keeps, a digit at a time, and then
// copies out those that it keeps, in their order. A long row is cut into parts, and what they keep
// is selected from again. Only the final few are sorted.
#pragma once

#include <kiln/algorithm/sort/sort-inl.hpp>

namespace kiln::detail {
namespace untyped::radix {

/// The code of one block, which takes one part of one row.
class Selection {
 public:
  /// On the CPU device's cores, a block and a warp are one thread.
  Selection(const KeyOrder& order, const Span& keys, const Value& start, const Value& size,
            bool is_on_cores)
      : order_(order),
        keys_(keys),
        start_(start),
        size_(size),
        lanes_(is_on_cores ? 1 : warp_size),
        threads_(is_on_cores ? 1 : threads) {}

  /// Calls `keep(place, position)` for the first `count` in the sorted order. Places follow the
  /// order of positions.
  void run(const Value& count, Callback<void(const Value&, const Value&)> keep) const {
    Value limit = zero(order_.bits_type()), ties = count;
    find_limit(limit, ties);

    // Each warp takes a stretch of its own, so it need only know what those before it have.
    const int warps = threads_ / lanes_;
    const Span counts = shared(types::i32, {warps, 2});
    const Value warp = thread_idx() / lanes_;
    Value better = 0, equal = 0;
    const auto walk =
        [&](Callback<void(const Value& position, const Value& betters, const Value& equals)>
                visit) {
          const Value each = apply(Op::ceil_div, types::i32, {size_, warps}),
                      stop = min((warp + 1) * each, size_);
          for (const Value first : range(warp * each, stop, lanes_).unroll(4)) {
            const Value k = first + thread_idx() % lanes_, bits = bits_at(min(k, stop - 1));
            const Value betters = vote(k < stop && bits < limit),
                        equals = vote(k < stop && bits == limit);
            visit(start_ + k, betters, equals);
            better += count_bits(Op::popc, betters);
            equal += count_bits(Op::popc, equals);
          }
        };
    walk([](const Value& /*position*/, const Value& /*betters*/, const Value& /*equals*/) {});
    if_(thread_idx() % lanes_ == 0, [&] { counts(warp, 0) = better, counts(warp, 1) = equal; });
    syncthreads();
    better = 0, equal = 0;
    for (const Value earlier : range(warp))
      better += counts(earlier, 0), equal += counts(earlier, 1);
    walk([&](const Value& position, const Value& betters, const Value& equals) {
      const Value own = 1U << thread_idx() % lanes_;
      const Value earlier_ties = equal + count_bits(Op::popc, equals & (own - 1));
      if_((betters & own) != 0 || ((equals & own) != 0 && earlier_ties < ties), [&] {
        keep(better + count_bits(Op::popc, betters & (own - 1)) + min(earlier_ties, ties),
             position);
      });
    });
  }

 private:
  Value bits_at(const Value& k) const { return order_.bits(keys_[start_ + k]); }
  Value vote(const Value& holds) const { return lanes_ == 1 ? as_unsigned(holds) : ballot(holds); }

  /// Makes `limit` the bits of the key that is number `wanted` in the sorted order, and `wanted`
  /// its number among those that are equal to it.
  void find_limit(Value& limit, Value& wanted) const {
    const Span counts = shared(types::i32, {digit_count}), chosen = shared(types::i32, {2});
    for (const Value pass : range(order_.passes() - 1, -1, -1).unroll(1)) {
      for (const Value digit : range(thread_idx(), digit_count, threads_)) counts[digit] = 0;
      syncthreads();
      for (const Value k : range(thread_idx(), size_, threads_).unroll(4)) {
        const Value leading = bits_at(k) >> (pass * digit_bits);
        if_(leading >> digit_bits == limit,
            [&] { atomic(Op::atomic_add, counts[leading & (digit_count - 1U)], {1}); });
      }
      syncthreads();
      if_(thread_idx() == 0, [&] {
        Value total = 0, digit = 0, smaller = 0;
        for (const Value k : range(digit_count).unroll(16)) {
          total += counts[k];
          digit = select(total < wanted, k + 1, digit);
          smaller = select(total < wanted, total, smaller);
        }
        chosen[0] = digit, chosen[1] = smaller;
      });
      syncthreads();
      limit = limit << digit_bits | as_unsigned(chosen[0]);
      wanted -= chosen[1];
    }
  }

  KeyOrder order_;
  Span keys_;
  Value start_, size_;
  int lanes_, threads_;
};

/// Keys, and the places that they had at first. If `places` has no columns, the keys have not
/// moved.
struct Candidates {
  AnyView keys, places;
};

/// Each of `parts` of each row of `from` fills as large a part of `to`.
inline void select_parts(const Candidates& to, const Candidates& from, Index parts,
                         SourceLocation where) {
  const KeyOrder order{*from.keys.type, true};
  const bool is_on_cores = wants_core_plans();
  const auto record = [&] {
    const Value count = parameter(types::i64), row = block_idx() / count,
                part = block_idx() % count;
    const auto own_row = [&](const Type& type) { return span_parameter(type, 2).row(row); };
    const Span kept = own_row(order.type), kept_places = own_row(types::i64),
               keys = own_row(order.type), places = own_row(types::i64);
    const Value start = part * keys.size() / count, each = kept.size() / count;
    Selection(order, keys, start, as_int((part + 1) * keys.size() / count - start), is_on_cores)
        .run(as_int(each), [&](const Value& place, const Value& position) {
          kept[part * each + place] = keys[position];
          if_(
              places.size() == 0, [&] { kept_places[part * each + place] = position; },
              [&] { kept_places[part * each + place] = places[position]; });
        });
  };
  launch_recorded({.sites = call_sites<true, Selection>()},
                  {static_cast<int>(order.type.id), is_on_cores},
                  {.name = "top_k", .max_threads = threads},
                  {.grid = from.keys.extents()[0] * parts,
                   .block = is_on_cores ? 1 : threads,
                   .origin = {where}},
                  {{&parts},
                   to.keys.argument(),
                   to.places.argument(),
                   from.keys.argument(),
                   from.places.argument()},
                  record);
}

inline void select_first(const Candidates& to, const Candidates& from, SourceLocation where) {
  constexpr Index wanted_blocks = 1024, shortest_part = 8192, longest_part = 1 << 30;
  const Index rows = from.keys.extents()[0], length = from.keys.extents()[1],
              count = to.keys.extents()[1];
  const Index parts = std::max(
      std::min(blocks_for(wanted_blocks, rows), length / std::max(shortest_part, 8 * count)),
      blocks_for(length, longest_part));
  if (parts == 1) return select_parts(to, from, 1, where);
  const AnyArray keys = new_array({rows, parts * count}, *to.keys.type, where),
                 places = new_array({rows, parts * count}, types::i64, where);
  select_parts({keys, places}, from, parts, where);
  select_first(to, {keys, places}, where);
}

/// Selects from short rows, and leaves the results sorted.
inline void select_by_counting(const Candidates& to, const AnyView& keys, SourceLocation where) {
  const KeyOrder order{*keys.type, true};
  launch_recorded({.sites = call_sites<true, ShortRows>()}, {static_cast<int>(order.type.id)},
                  {.name = "top_k"}, ShortRows::launch(keys.extents()[0], keys.extents()[1], where),
                  {to.keys.argument(), to.places.argument(), keys.argument()}, [&] {
                    const Span kept = span_parameter(order.type, 2),
                               places = span_parameter(types::i64, 2);
                    const ShortRows own(span_parameter(order.type, 2));
                    const Value place = own.find_place(order);
                    if_(own.exists && place < kept.extent(1), [&] {
                      kept(own.row, place) = own.key;
                      places(own.row, place) = thread_idx();
                    });
                  });
}

inline void plan_selection(const AnyView& greatest, const AnyView& places, const AnyView& keys,
                           SourceLocation where) {
  constexpr Index most_selected = 1 << 24;
  const Index length = keys.extents().back(), count = greatest.extents().back();
  const bool is_short = rehearse_both(length <= ShortRows::longest);
  const bool sorts_all = !is_short && rehearse_both(count > std::min(length / 4, most_selected));
  const Rows rows(keys, sorts_all, where), to(greatest, false, where),
      to_places(places, false, where);
  if (is_short) return select_by_counting({to, to_places}, rows, where);
  const AnyArray order = new_array({rows.extents()[0], sorts_all ? length : 0}, types::i64, where);
  if (!sorts_all) {
    select_first({to, to_places}, {rows, order}, where);
    return sort_views(to, to_places, 1, {.descending = true}, where);
  }
  sort_with_places(rows, order, {.descending = true}, where);
  const auto copy_first = [&](const AnyView& target, AnyView all) {
    all.slice(1, 0, count);
    copy_views(target, all, where);
  };
  copy_first(to, rows);
  copy_first(to_places, order);
}

}  // namespace untyped::radix

KILN_API void find_greatest(const AnyView& greatest, const AnyView& places, const AnyView& keys,
                            SourceLocation where) {
  require_usable(keys.provenance, where);
  if (greatest.size() != 0)
    plan_and_launch({}, [&] { untyped::radix::plan_selection(greatest, places, keys, where); });
}

}  // namespace kiln::detail
