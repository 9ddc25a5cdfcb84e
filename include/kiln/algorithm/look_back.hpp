// How the blocks of one launch learn the total of all that comes before them.
//
// This is Merrill and Garland's decoupled look-back, arranged so that timing cannot change a
// result. A tile waits for the totals of the earlier tiles in its group of 32, and scans them in a
// fixed tree. The totals of groups are folded strictly from the left, so a tile may start from
// whichever finished prefix it finds. As in CUB, blocks are taken to start in the order of their
// numbers.
#pragma once

#include <array>
#include <cstdint>

#include <kiln/kiln.hpp>

namespace kiln::detail {

/// The operation of a scan. A block's tile may end in padding, which comes after all real values
/// and so cannot change them. An operation that could fail on padding must skip it all the same.
template <class T, class Op>
struct PaddedOp {
  const Op& op;
  bool skips_padding = false;

  /// The operation, for a right operand that holds no padding if `is_real`.
  auto when(const Var<bool>& is_real) const {
    return [this, &is_real](const Var<T>& a, Var<T> b) -> Var<T> {
      if (!skips_padding) return op(a, b);
      if_(is_real, [&] { b = op(a, b); });
      return b;
    };
  }
};

/// As `warp_scan`, with no test of whether all lanes are there.
template <class T, class Op>
Var<T> scan_lanes(Var<T> value, const Op& op) {
  for (int step = 1; step < warp_size; step *= 2) {
    const Var<T> below = shfl_up(value, step);
    if_(lane_id() >= step, [&] { value = op(below, value); });
  }
  return value;
}

/// Slots through which blocks pass values. Each word holds a piece of a value and its own copy of
/// the status, so no fence is needed.
template <class T>
class Mailboxes {
  using Piece =
      std::conditional_t<sizeof(T) % 4 == 0, std::uint32_t,
                         std::conditional_t<sizeof(T) % 2 == 0, std::uint16_t, std::uint8_t>>;

 public:
  static constexpr int pieces = sizeof(T) / sizeof(Piece);
  static constexpr unsigned empty = 0, own_total = 1, running_total = 2;

  explicit Mailboxes(const Span<std::uint64_t>& words) : words_(words) {
    Builder::current().program().waits_only_for_itself = true;
  }

  void post(const Var<int>& slot, const Var<T>& value, unsigned status) const {
    const Var<Pieces> parts = kiln::bit_cast<Pieces>(value);
    for (const auto k : range(pieces).unroll())
      atomic_store(words_[slot * pieces + k], std::uint64_t{status} << 32 | parts[k]);
  }

  /// Returns the status. A slot that is being written counts as empty.
  Var<unsigned> read(const Var<int>& slot, Var<T>& value) const {
    Var<Pieces> parts;
    Var<unsigned> status = own_total | running_total;
    for (const auto k : range(pieces).unroll()) {
      const Var<std::uint64_t> word = atomic_load(words_[slot * pieces + k]);
      parts[k] = kiln::cast<Piece>(word);
      status &= kiln::cast<unsigned>(word >> 32);
    }
    value = kiln::bit_cast<T>(parts);
    return status;
  }

 private:
  using Pieces = std::array<Piece, pieces>;

  Span<std::uint64_t> words_;
};

/// The look-back of one block, which has tile number `tile` of the `tiles` in its line.
template <class T, class Op>
class LookBack {
  using Mail = Mailboxes<T>;
  static constexpr int window = 8;  ///< The groups that a tile looks back over.

 public:
  /// The memory for some lines, each of which needs one row.
  static Array<std::uint64_t, 2> allocate(Index lines, Index tiles, SourceLocation where) {
    const Index slots = tiles > 1 ? tiles + tiles / warp_size : 0;
    return zeroed(Array<std::uint64_t, 2>({lines, slots * Mail::pieces}, where));
  }

  /// The totals of the block's first `whole_warps` hold no padding.
  LookBack(const PaddedOp<T, Op>& op, const Span<std::uint64_t>& row, const Var<int>& tile,
           const Var<int>& tiles, const Var<int>& whole_warps = warp_size)
      : op_(op),
        whole_warps_(whole_warps),
        mail_(row),
        tile_(tile),
        tiles_(tiles),
        lane_(thread_idx().x % warp_size) {}

  /// All threads give their warp's total, and get the total of all earlier warps of the line. What
  /// the line's first warp gets has no meaning.
  Var<T> before_warp(const Var<T>& warp_total, int most_warps) const {
    const auto totals = shared<T>(most_warps);
    const Var<int> warp = thread_idx().x / warp_size;
    if_(lane_ == 0, [&] { totals[warp] = warp_total; });
    syncthreads();
    if_(warp == 0, [&] {
      const Var<int> last = block_dim().x / warp_size - 1;
      const Var<int> whole = kiln::min(whole_warps_, last + 1);
      const Var<T> scanned = scan_lanes(totals[kiln::min(lane_, last)], op_.when(lane_ < whole));
      Var<T> before = shfl_up(scanned, 1);
      if_(tiles_ > 1, [&] {
        const Var<T> earlier = before_tile(shfl(scanned, last), whole > last);
        if_(lane_ == 0, [&] { before = earlier; }).else_if_(tile_ > 0, [&] {
          before = op_.when(lane_ <= whole)(earlier, before);
        });
      });
      syncwarp();
      if_(lane_ <= last, [&] { totals[lane_] = before; });
    });
    syncthreads();
    return totals[warp];
  }

 private:
  Var<T> before_tile(const Var<T>& total, const Var<bool>& is_whole) const {
    const Var<int> group = tile_ / warp_size;
    const Var<int> place = tile_ % warp_size;
    if_(lane_ == 0, [&] { mail_.post(tile_, total, Mail::own_total); });
    Var<T> value = total;
    if_(lane_ < place, [&] {
      Var<unsigned> status = Mail::empty;
      while_([&] { return status == Mail::empty; },
             [&] { status = mail_.read(tile_ - place + lane_, value); });
    });
    const Var<bool> is_real = lane_ < place || (lane_ == place && is_whole);
    value = scan_lanes(value, op_.when(is_real));
    Var<T> before = shfl(value, place - 1);

    // In the last lane of the group's last tile, `value` is the group's total.
    const Var<bool> ends_group = place == warp_size - 1 && lane_ == place;
    if_(group > 0, [&] {
      if_(ends_group, [&] { mail_.post(tiles_ + group, value, Mail::own_total); });
      const Var<T> earlier = before_group(group, value, is_real);
      if_(place > 0, [&] { before = op_.op(earlier, before); }).else_([&] { before = earlier; });
    });
    if_(ends_group, [&] { mail_.post(tiles_ + group, value, Mail::running_total); });
    return before;
  }

  /// Also puts the result in front of `own`. One loop does both, so that they round alike.
  Var<T> before_group(const Var<int>& group, Var<T>& own, const Var<bool>& is_real) const {
    Var<T> seen = own;
    Var<int> nearest = 0;
    Var<bool> is_waiting = true;
    const auto poll = [&] {
      Var<unsigned> status = Mail::empty;
      if_(lane_ < kiln::min(group, int{window}),
          [&] { status = mail_.read(tiles_ + group - 1 - lane_, seen); });
      nearest = kiln::ffs(ballot(status != Mail::own_total)) - 1;
      is_waiting = shfl(status, nearest) == Mail::empty;
    };
    while_([&] { return is_waiting; }, poll);

    Var<T> running = shfl(seen, nearest);
    Var<T> before = running;
    for (const auto lane : range(nearest - 1, -2, -1).unroll(1)) {
      const Var<T> next = shfl(seen, lane);
      before = running;
      running = op_.when(lane >= 0 || is_real)(running, kiln::select(lane < 0, own, next));
    }
    own = running;
    return before;
  }

  PaddedOp<T, Op> op_;
  Var<int> whole_warps_;
  Mail mail_;
  Var<int> tile_, tiles_, lane_;
};

}  // namespace kiln::detail
