// How the blocks of one launch learn the total of all that comes before them.
//
// This is Merrill and Garland's decoupled look-back, arranged so that timing cannot change a
// result. A tile waits for the totals of the earlier tiles in its group of 32, and scans them in a
// fixed tree. The totals of groups are folded strictly from the left, so a tile may start from
// whichever finished prefix it finds. As in CUB, blocks are taken to start in numerical order.
//
// A scan may start again at some elements, which are heads. Nothing is combined across a head, and
// no tile waits for what lies before one.
#pragma once

#include <cstdint>

#include <kiln/algorithm/lines/line.hpp>

namespace kiln::detail::untyped {

inline Operation addition_of(const Type& type) {
  return {&type, [](const void* /*function*/, NodeId a, NodeId b) {
            return node_of(value_of(a) + value_of(b));
          }};
}

/// This warp's number in the block. It comes from a shuffle, so that ptxas knows it to be the same
/// in all lanes. Shuffles after a branch that may diverge take several times the instructions.
inline Value own_warp() { return shuffle(Op::shfl, thread_idx() / warp_size, 0); }

/// An inclusive scan of a whole warp, in which a lane's total takes in the `reach` lanes below it.
inline Value scan_lanes(const Value& own, const Operation& op, const Value& reach = lane_id()) {
  Value value = own;
  for (int step = 1; step < warp_size; step *= 2) {
    const Value below = shuffle(Op::shfl_up, value, step);
    if_(reach >= step, [&] { value = apply(op, below, value); });
  }
  return value;
}

/// The slots in which tiles and groups publish their totals. Each 64-bit word holds a piece of a
/// value and its own copy of the status, so no fence is needed.
class TileStatus {
 public:
  static constexpr unsigned empty = 0, own_total = 1, running_total = 2;

  /// The memory for some lines, a row for each.
  static AnyArray allocate(const Type& type, Index lines, Index tiles, SourceLocation where) {
    const Index slots = tiles > 1 ? tiles + tiles / warp_size : 0;
    AnyArray words = new_array({lines, slots * piece_count(type)}, types::u64, where);
    zero_bytes(words.target(), words.size_bytes());
    return words;
  }

  TileStatus(const Type& type, const Span& row)
      : words_(row),
        count_(piece_count(type)),
        pieces_(array_type(piece_of(type), static_cast<std::size_t>(count_))) {
    Builder::current().program().waits_only_for_itself = true;
  }

  void publish(const Value& slot, const Value& value, const Value& status) const {
    const Value pieces = bit_cast(pieces_, value);
    for (const Value k : range(count_).unroll())
      atomic(Op::atomic_store, words_[slot * count_ + k],
             {cast(types::u64, status) << 32 | pieces[k]});
  }

  /// Returns the status. A slot that is being written counts as empty.
  Value read(const Value& slot, Value& value) const {
    const Value pieces = zero(pieces_);
    Value status = own_total | running_total;
    for (const Value k : range(count_).unroll()) {
      const Value word = atomic(Op::atomic_load, words_[slot * count_ + k]);
      pieces[k] = word;
      status &= as_unsigned(word >> 32);
    }
    value = bit_cast(value.type(), pieces);
    return status;
  }

 private:
  static const Type& piece_of(const Type& type) {
    return type.size % 4 == 0 ? types::u32 : type.size % 2 == 0 ? types::u16 : types::u8;
  }
  static int piece_count(const Type& type) {
    return static_cast<int>(type.size / piece_of(type).size);
  }

  Span words_;
  int count_;
  const Type& pieces_;
};

/// The look-back of one tile of one line, which one warp does.
class LookBack {
 public:
  /// The tile is number `tile` of `tiles`, and its first element needs the totals of `needed` of
  /// those before it. `row` is the line's, from `TileStatus::allocate`.
  LookBack(const Operation& op, const Span& row, const Value& tile, const Value& tiles,
           const Value& needed)
      : op_(op),
        status_(*op.type, row),
        tile_(tile),
        tiles_(tiles),
        needed_(needed),
        lane_(lane_id()) {}

  /// Takes the tile's total since its last head, and gives that of the tiles that it needs. The
  /// result has no meaning if it needs none.
  Value before_tile(const Value& total, const Value& has_head) const {
    const Value group = tile_ / warp_size, place = tile_ % warp_size,
                first = max(place - needed_, 0);
    if_(lane_ == 0, [&] { status_.publish(tile_, total, TileStatus::own_total); });
    Value value = total;
    if_(lane_ >= first && lane_ < place, [&] {
      Value status = TileStatus::empty;
      while_([&] { return status == TileStatus::empty; },
             [&] { status = status_.read(tile_ - place + lane_, value); });
    });
    value = scan_lanes(value, op_, select(lane_ < place + !has_head, lane_ - first, 0));
    Value before = shuffle(Op::shfl, value, place - 1);

    // In the last lane of the group's last tile, `value` is the group's total.
    const Value ends_group = place == warp_size - 1 && lane_ == place;
    const Value lacks_earlier = ends_group && needed_ > place && !has_head;
    if_(ends_group, [&] {
      status_.publish(tiles_ + group, value,
                      select(lacks_earlier, TileStatus::own_total, TileStatus::running_total));
    });
    if_(needed_ > place, [&] {
      const Value earlier = before_group(group, value, lacks_earlier);
      if_(lacks_earlier,
          [&] { status_.publish(tiles_ + group, value, TileStatus::running_total); });
      if_(place > 0, [&] { before = apply(op_, earlier, before); }, [&] { before = earlier; });
    });
    return before;
  }

 private:
  static constexpr int window = 8;  ///< The groups that a tile looks back over.

  /// The total of the groups before `group`. Where `extends` is true, `own` becomes the total
  /// through this group. One loop finds both, so that they round alike.
  Value before_group(const Value& group, Value& own, const Value& extends) const {
    Value seen = own, nearest = 0, is_waiting = true;
    const auto poll = [&] {
      Value status = TileStatus::empty;
      if_(lane_ < min(group, window),
          [&] { status = status_.read(tiles_ + group - 1 - lane_, seen); });
      nearest = count_bits(Op::ffs, ballot(status != TileStatus::own_total)) - 1;
      is_waiting = shuffle(Op::shfl, status, nearest) == TileStatus::empty;
    };
    while_([&] { return is_waiting; }, poll);

    Value running = shuffle(Op::shfl, seen, nearest);
    Value before = running;
    for (const Value lane : range(nearest - 1, -2, -1).unroll(1)) {
      const Value next = shuffle(Op::shfl, seen, lane);
      before = running;
      if_(lane >= 0 || extends,
          [&] { running = apply(op_, running, select(lane < 0, own, next)); });
    }
    own = running;
    return before;
  }

  Operation op_;
  TileStatus status_;
  Value tile_, tiles_, needed_, lane_;
};

/// The neighbouring lines of which a block has one tile each.
struct Strip {
  int most = 1;
  Value first = 0, count = 1;
  Value own = 0;  ///< This thread's, counted from the first.
};

/// All threads give their warp's total since its last head, and get the total that the warp's first
/// element needs, if it needs any. `status` has a row for each line. `needed` is as in `LookBack`.
inline Value total_before_warp(const Operation& op, const Value& total, const Value& has_head,
                               int most_warps, const Span& status, const Value& tile,
                               const Value& tiles, const Value& needed, const Strip& strip = {}) {
  const Span totals = shared(*op.type, {strip.most, most_warps | 1}),
             heads = shared(types::boolean, {most_warps});
  const Value lane = lane_id(), warp = own_warp(), last = block_dim() / warp_size - 1;
  if_(lane < strip.count, [&] { totals(lane, warp) = total; });
  if_(lane == 0, [&] { heads[warp] = has_head; });
  syncthreads();
  for (const Value line : range(warp, strip.count, last + 1).unroll(1)) {
    const Value with_head = ballot(lane <= last && heads[min(lane, last)]);
    const Value latest = warp_size - 1 - count_bits(Op::clz, (with_head & ((2U << lane) - 1)) | 1U);
    const Value scanned =
        scan_lanes(totals(line, min(lane, last)), op, select(lane <= last, lane - latest, 0));
    Value before = shuffle(Op::shfl_up, scanned, 1);
    if_(tiles > 1, [&] {
      const Value earlier = LookBack(op, status.row(strip.first + line), tile, tiles, needed)
                                .before_tile(shuffle(Op::shfl, scanned, last), with_head != 0);
      const auto add_earlier = [&] {
        if_(needed > 0 && lane <= last && (with_head & lanemask_lt()) == 0,
            [&] { before = apply(op, earlier, before); });
      };
      if_(lane == 0, [&] { before = earlier; }, add_earlier);
    });
    syncwarp();
    if_(lane <= last, [&] { totals(line, lane) = before; });
  }
  syncthreads();
  return totals(strip.own, warp);
}

}  // namespace kiln::detail::untyped
