// How the blocks of one launch learn the total of all that comes before them.
//
// This is Merrill and Garland's decoupled look-back, arranged so that timing cannot change a
// result. A tile waits for the totals of the earlier tiles in its group of 32, and scans them in a
// fixed tree. The totals of groups are folded strictly from the left, so a tile may start from
// whichever finished prefix it finds. As in CUB, blocks are taken to start in numerical order.
#pragma once

#include <cstdint>

#include <kiln/algorithm/lines/line.hpp>

namespace kiln::detail::untyped {

/// The operation of a scan. A block's tile may end in padding, which comes after all real values
/// and so cannot change them. An operation that could fail on padding must skip it all the same.
struct PaddedOperation : Operation {
  bool skips_padding = false;

  /// The operation, for a `b` that holds no padding if `is_real`.
  Value when(const Value& is_real, const Value& a, const Value& b) const {
    if (!skips_padding) return apply(*this, a, b);
    Value result = b;
    if_(is_real, [&] { result = apply(*this, a, result); });
    return result;
  }
};

inline PaddedOperation addition_of(const Type& type) {
  return {{&type, [](const void* /*function*/, NodeId a, NodeId b) {
             return node_of(value_of(a) + value_of(b));
           }}};
}

/// As `warp_scan`, with no test of whether all lanes are there.
inline Value scan_lanes(const Value& own, const PaddedOperation& op, const Value& is_real = true) {
  Value value = own;
  for (int step = 1; step < warp_size; step *= 2) {
    const Value below = shuffle(Op::shfl_up, value, step);
    if_(lane_id() >= step, [&] { value = op.when(is_real, below, value); });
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

  void publish(const Value& slot, const Value& value, unsigned status) const {
    const Value pieces = bit_cast(pieces_, value);
    for (const Value k : range(count_).unroll())
      atomic(Op::atomic_store, words_[slot * count_ + k],
             {std::uint64_t{status} << 32 | pieces[k]});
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

/// The look-back of one block, which has tile number `tile` of the `tiles` in its line.
class LookBack {
 public:
  /// `row` is the line's, from `TileStatus::allocate`.
  LookBack(const PaddedOperation& op, const Span& row, const Value& tile, const Value& tiles)
      : op_(op),
        status_(*op.type, row),
        tile_(tile),
        tiles_(tiles),
        lane_(thread_idx() % warp_size) {}

  /// All threads give their warp's total, and get the total of all earlier warps of the line. What
  /// the line's first warp gets has no meaning. The block's first `full_warps` hold no padding.
  Value before_warp(const Value& warp_total, int most_warps,
                    const Value& full_warps = warp_size) const {
    const Span totals = shared(*op_.type, {most_warps});
    const Value warp = thread_idx() / warp_size;
    if_(lane_ == 0, [&] { totals[warp] = warp_total; });
    syncthreads();
    if_(warp == 0, [&] {
      const Value last = block_dim() / warp_size - 1;
      const Value full = min(full_warps, last + 1);
      const Value scanned = scan_lanes(totals[min(lane_, last)], op_, lane_ < full);
      Value before = shuffle(Op::shfl_up, scanned, 1);
      if_(tiles_ > 1, [&] {
        const Value earlier = before_tile(shuffle(Op::shfl, scanned, last), full > last);
        const auto add_earlier = [&] {
          if_(tile_ > 0, [&] { before = op_.when(lane_ <= full, earlier, before); });
        };
        if_(lane_ == 0, [&] { before = earlier; }, add_earlier);
      });
      syncwarp();
      if_(lane_ <= last, [&] { totals[lane_] = before; });
    });
    syncthreads();
    return totals[warp];
  }

 private:
  static constexpr int window = 8;  ///< The groups that a tile looks back over.

  Value before_tile(const Value& total, const Value& is_full) const {
    const Value group = tile_ / warp_size;
    const Value place = tile_ % warp_size;
    if_(lane_ == 0, [&] { status_.publish(tile_, total, TileStatus::own_total); });
    Value value = total;
    if_(lane_ < place, [&] {
      Value status = TileStatus::empty;
      while_([&] { return status == TileStatus::empty; },
             [&] { status = status_.read(tile_ - place + lane_, value); });
    });
    const Value is_real = lane_ < place || (lane_ == place && is_full);
    value = scan_lanes(value, op_, is_real);
    Value before = shuffle(Op::shfl, value, place - 1);

    // In the last lane of the group's last tile, `value` is the group's total.
    const Value ends_group = place == warp_size - 1 && lane_ == place;
    if_(group > 0, [&] {
      if_(ends_group, [&] { status_.publish(tiles_ + group, value, TileStatus::own_total); });
      const Value earlier = before_group(group, value, is_real);
      if_(place > 0, [&] { before = apply(op_, earlier, before); }, [&] { before = earlier; });
    });
    if_(ends_group, [&] { status_.publish(tiles_ + group, value, TileStatus::running_total); });
    return before;
  }

  /// Also puts the result in front of `own`. One loop does both, so that they round alike.
  Value before_group(const Value& group, Value& own, const Value& is_real) const {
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
      running = op_.when(lane >= 0 || is_real, running, select(lane < 0, own, next));
    }
    own = running;
    return before;
  }

  PaddedOperation op_;
  TileStatus status_;
  Value tile_, tiles_, lane_;
};

}  // namespace kiln::detail::untyped
