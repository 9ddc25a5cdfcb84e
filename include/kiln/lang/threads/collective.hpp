// Reductions and scans over a warp or a block.
//
// `op` must be associative, and need not be commutative: values are combined in the order of their
// threads. Threads that have returned are left out. Each collective has a quick path for when all
// are there, and a compact one for the rest.
#pragma once

#include <bit>
#include <string>  // Brings std::plus, at no further cost.
#include <utility>

#include <kiln/lang/memory/arrays.hpp>
#include <kiln/lang/threads/atomic.hpp>
#include <kiln/lang/threads/warp.hpp>

namespace kiln {
namespace detail {
namespace ops {

inline constexpr Operation thread_rank{
    .name = "thread_rank", .spelling = "kiln_thread_rank()", .needs = &rank_snippet};
inline constexpr Operation block_threads{
    .name = "block_threads", .spelling = "kiln_block_threads()", .needs = &rank_snippet};

}  // namespace ops

/// The number of the highest lane in a mask, or -1 if it has none.
template <class X>
auto last_of_mask(X&& mask) {
  return warp_size - 1 - kiln::clz(std::forward<X>(mask));
}

/// `Dependent<int, T>` is `Var<int>`, but code that uses it is compiled only with its template.
template <class U, class T>
using Dependent = Var<std::conditional_t<always_false<T>, T, U>>;

/// The type in which values are combined. As in C++, a sum of narrow integers is an `int`.
template <class X, class Op, class T = element_t<X>>
using Combined = std::conditional_t<
    std::is_same_v<Op, std::plus<>> && std::is_integral_v<T> && sizeof(T) < sizeof(int), int, T>;

/// The lanes of a warp that are there, in groups of `width`.
template <class T, class Op>
class WarpCollective {
  static_assert(std::is_invocable_v<Op&, Var<T>, Var<T>>,
                "kiln: the operation must take two kernel values and return one, as std::plus<>{} "
                "or [](auto a, auto b) { return max(a, b); } does");
  using Int = Dependent<int, T>;
  using Mask = Dependent<unsigned, T>;

 public:
  WarpCollective(Op& op, const ShuffleOptions& options, SourceLocation where)
      : op_(op),
        where_(where),
        width_(checked_width(options.width, where)),
        lane_(lane_id(where)),
        present_(vote<typename Mask::value_type, bool>(ops::ballot, true, {options.mask}, where)),
        group_(width_ == warp_size
                   ? present_
                   : Mask(present_ & all_lanes >> (warp_size - width_) << (lane_ & -width_))) {}

  Var<T> combine(Var<T> left, Var<T> right) const { return Var<T>(op_(left, right)); }

  Var<T> reduce(Var<T> value) const {
    if (width_ == 1) return value;
    if_(present_ == all_lanes, [&] { butterfly(value); }).else_([&] {
      scan_present(value);
      value = from_lane(value, last_lane());
    });
    return value;
  }

  Var<T> scan(Var<T> value) const {
    if (width_ == 1) return value;
    if_(present_ == all_lanes, [&] {
      for (int step = 1; step < width_; step *= 2) scan_step(value, step);
    }).else_([&] { scan_present(value); });
    return value;
  }

  /// One step of a scan, for when no lane that is there has one below it that is not. A lane
  /// that is not `needed` combines nothing.
  void scan_step(Var<T>& value, int step, const Dependent<bool, T>& needed = true) const {
    const Var<T> below = shfl_up(value, step, {.width = width_}, where_);
    if_((lane_ & (width_ - 1)) >= step && needed, [&] { value = combine(below, value); });
  }

  template <class U>
  Var<U> from_lane(const Var<U>& value, const Int& lane) const {
    return shfl(value, lane, {.mask = present_}, where_);
  }

  /// -1 in the first lane of a group.
  Int previous_lane() const { return last_of_mask(group_ & lanemask_lt()); }
  Int last_lane() const { return last_of_mask(group_); }
  const Int& lane() const { return lane_; }

 private:
  void butterfly(Var<T>& value) const {
    for (int step = 1; step < width_; step *= 2) {
      const Var<T> other = shfl_xor(value, step, {}, where_);
      if constexpr (std::is_same_v<Op, std::plus<>> && std::is_arithmetic_v<T>) {
        value = combine(value, other);
      } else {
        const auto is_upper = (lane_ & step) != 0;
        value = combine(select(is_upper, other, value), select(is_upper, value, other));
      }
    }
  }

  /// Each step doubles how far back a lane has gathered, and how far back it points.
  void scan_present(Var<T>& value) const {
    Int previous = previous_lane();
    const Int steps = std::countr_zero(static_cast<unsigned>(width_));
    for ([[maybe_unused]] const auto step : range(steps).unroll(1)) {
      const Var<T> below = from_lane(value, previous);
      const Int further = from_lane(previous, previous);
      if_(previous >= 0, [&] {
        value = combine(below, value);
        previous = further;
      });
    }
  }

  Op& op_;
  SourceLocation where_;
  int width_;
  Int lane_;
  Mask present_, group_;
};

/// Scans the totals of a block's warps. Two barriers part its writes from its reads, so it can be
/// called again at once.
template <class T, class Op>
class BlockCollective {
  using Int = Dependent<int, T>;
  using Mask = Dependent<unsigned, T>;

 public:
  BlockCollective(Op& op, SourceLocation where)
      : warp(op, {}, where),
        where_(where),
        index_(Int(thread_property<int>(ops::thread_rank, where)) >> 5),
        totals_(shared<T>(warp_size)),
        scanned_(shared<T>(warp_size)) {}

  /// The last lane of each warp gives that warp's total.
  void gather(const Var<T>& total) {
    const Dependent<bool, T> is_last = warp.lane() == warp.last_lane();
    const Int threads = thread_property<int>(ops::block_threads, where_);
    if_(is_last, [&] { totals_[index_] = total; });
    if_(syncthreads_count(Dependent<bool, T>(true), where_) == threads, [&] {
      scan_all((threads - 1) >> 5);
    }).else_([&] { scan_present(is_last); });
    syncthreads(where_);
  }

  Var<T> total() const { return scanned_[last_of_mask(present_)]; }

  /// Puts the total of the earlier warps, if there are any, in front of `value`.
  void prepend_earlier(Var<T>& value) const {
    if_(previous(index_) >= 0, [&] { value = warp.combine(scanned_[previous(index_)], value); });
  }

  /// As `prepend_earlier`, but puts that total behind `value`.
  void append_earlier(Var<T>& value) const {
    if_(previous(index_) >= 0, [&] { value = warp.combine(value, scanned_[previous(index_)]); });
  }

  const WarpCollective<T, Op> warp;

 private:
  Int previous(const Int& index) const { return last_of_mask(present_ & ~(all_lanes << index)); }

  void scan_all(const Int& last) {
    present_ = all_lanes >> (warp_size - 1 - last);
    if_(index_ == 0, [&] {
      Var<T> value = totals_[kiln::min(warp.lane(), last)];
      // The other lanes hold copies, on which only a plain sum may run unnoticed.
      Dependent<bool, T> needed = true;
      if constexpr (!std::is_same_v<Op, std::plus<>>) needed = warp.lane() <= last;
      for (const int step : {1, 2, 4}) warp.scan_step(value, step, needed);
      if_(last >= 8, [&] {
        for (const int step : {8, 16}) warp.scan_step(value, step, needed);
      });
      scanned_[warp.lane()] = value;
    });
  }

  void scan_present(const Dependent<bool, T>& is_last) {
    const auto warps = shared<typename Mask::value_type>(1);
    if_(is_last, [&] { atomic_store(warps[0], 0); });
    syncthreads(where_);
    if_(is_last, [&] { atomic_or(warps[0], 1U << index_); });
    syncthreads(where_);
    present_ = warps[0];
    if_(is_last && index_ == last_of_mask(present_), [&] {
      for (const auto k : range(index_ + 1).unroll(1)) {
        if_(present_ >> k & 1U, [&] {
          scanned_[k] = totals_[k];
          if_(previous(k) >= 0,
              [&] { scanned_[k] = warp.combine(scanned_[previous(k)], totals_[k]); });
        });
      }
    });
  }

  SourceLocation where_;
  Int index_;
  Span<T> totals_, scanned_;
  Mask present_;  ///< The warps that still have threads.
};

}  // namespace detail

/// Combines the values of a warp's lanes, and gives each the result.
template <detail::AnyValue X, class Op = std::plus<>>
Var<detail::Combined<X, Op>> warp_reduce(
    X&& value, Op op = {}, const ShuffleOptions& options = {},
    detail::SourceLocation where = detail::SourceLocation::current()) {
  const Var<detail::Combined<X, Op>> own(std::forward<X>(value), where);
  return detail::WarpCollective<detail::Combined<X, Op>, Op>(op, options, where).reduce(own);
}

/// Combines the values of a warp's lanes, up to and including this one's.
template <detail::AnyValue X, class Op = std::plus<>>
Var<detail::Combined<X, Op>> warp_scan(
    X&& value, Op op = {}, const ShuffleOptions& options = {},
    detail::SourceLocation where = detail::SourceLocation::current()) {
  const Var<detail::Combined<X, Op>> own(std::forward<X>(value), where);
  return detail::WarpCollective<detail::Combined<X, Op>, Op>(op, options, where).scan(own);
}

/// Combines the values of a block's threads, and gives each the result.
template <detail::AnyValue X, class Op = std::plus<>>
Var<detail::Combined<X, Op>> block_reduce(
    X&& value, Op op = {}, detail::SourceLocation where = detail::SourceLocation::current()) {
  const Var<detail::Combined<X, Op>> own(std::forward<X>(value), where);
  detail::BlockCollective<detail::Combined<X, Op>, Op> block(op, where);
  block.gather(block.warp.reduce(own));
  return block.total();
}

/// Combines the values of a block's threads, up to and including this one's.
template <detail::AnyValue X, class Op = std::plus<>>
Var<detail::Combined<X, Op>> block_scan(
    X&& value, Op op = {}, detail::SourceLocation where = detail::SourceLocation::current()) {
  Var<detail::Combined<X, Op>> result(std::forward<X>(value), where);
  detail::BlockCollective<detail::Combined<X, Op>, Op> block(op, where);
  result = block.warp.scan(result);
  block.gather(result);
  block.prepend_earlier(result);
  return result;
}

/// Combines `first` and the values of the block's threads before this one.
template <detail::AnyValue X, detail::ConvertsTo<element_t<X>> First, class Op = std::plus<>>
Var<detail::Combined<X, Op>> block_exclusive_scan(
    X&& value, First&& first, Op op = {},
    detail::SourceLocation where = detail::SourceLocation::current()) {
  using T = detail::Combined<X, Op>;
  const Var<T> own(std::forward<X>(value), where);
  Var<T> result(std::forward<First>(first), where);
  detail::BlockCollective<T, Op> block(op, where);
  const Var<T> scanned = block.warp.scan(own);
  const auto previous = block.warp.previous_lane();
  const Var<T> below = block.warp.from_lane(scanned, previous);
  block.gather(scanned);
  block.append_earlier(result);
  if_(previous >= 0, [&] { result = block.warp.combine(result, below); });
  return result;
}

}  // namespace kiln
