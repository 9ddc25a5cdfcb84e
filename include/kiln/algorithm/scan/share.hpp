// What one lane has of a scan's tile.
#pragma once

#include <kiln/algorithm/lines/batch.hpp>
#include <kiln/algorithm/scan/plan.hpp>

namespace kiln::detail::untyped {

/// A lane's share of a tile: `runs` runs of `width` elements, which it keeps in registers.
class Share {
 public:
  /// The tile starts at `origin`, and the line has `size` elements in it. Other places are
  /// `int`s that count from the origin.
  Share(const Line& line, const LeafReads& reads, const Batch::Places& places, const Value& size,
        const Value& is_whole)
      : values(local(line.type(), {places.runs, places.run.width})),
        line_(line),
        reads_(reads),
        places_(places),
        size_(size),
        is_whole_(is_whole) {}

  int runs() const { return places_.runs; }
  const Value& size() const { return size_; }
  int width() const { return places_.run.width; }
  Value place(const Operand& run, const Operand& k = 0) const {
    return places_.first + (run * places_.spacing + k);
  }
  Value position(const Operand& run, const Operand& k = 0) const {
    return places_.origin + place(run, k);
  }
  Value exists(const Operand& run, const Operand& k) const { return place(run, k) < size_; }
  /// Whether all lanes of the warp have all their elements.
  const Value& is_whole() const { return is_whole_; }

  /// Calls `visit(run, k)` for each of its elements, in unrolled loops.
  void for_each(Callback<void(const Value&, const Value&)> visit) const {
    for (const Value run : range(runs()).unroll()) {
      for (const Value k : range(width()).unroll()) visit(run, k);
    }
  }

  /// Fills `values`. What lies past the end has no meaning, nor has anything in a spare lane.
  void load(const Value& is_spare) const {
    const Input& input = line_.lines().input;
    const bool is_guarded = line_.lines().has_side_effects();
    const auto by_runs = [&] {
      Batch batch(line_, reads_, places_);
      batch.read(input);
      for (int run = 0; run < runs(); ++run) {
        int k = 0;
        for (const NodeId value : batch.evaluate(input, run)) values(run, k++) = value_of(value);
      }
    };
    const auto singly = [&] {
      for_each([&](const Value& run, const Value& k) {
        values(run, k) = zero(line_.type());
        if_(!is_spare && exists(run, k), [&] { values(run, k) = line_[position(run, k)]; });
      });
    };
    line_.lines().has_runs(width())
        ? if_(is_guarded ? !is_spare && is_whole() : Value(is_whole()), by_runs, singly)
        : singly();
    if (is_guarded) syncwarp();  // A warp that has not converged shuffles many times as slowly.
  }

  Span values;

 private:
  const Line& line_;
  const LeafReads& reads_;
  Batch::Places places_;
  Value size_, is_whole_;
};

/// Where the scan starts again in a lane's share. Padding that the operation must not see counts
/// too.
class Heads {
 public:
  /// Heads are `length` positions apart.
  Heads(const ScanPlan& plan, const Share& share, const Value& length, const Value& spacing,
        const Value& is_spare)
      : plan_(plan),
        share_(share),
        is_spare_(is_spare),
        length_(as_int(min(length, 2 * far))),
        step_(spacing % length_),
        next_(distance_at(share.position(0), length)) {
    for (int span = 1; span < plan.width; span *= 2)
      if_(length_ < blocks_for(warp_size, span), [&] { pattern_ |= pattern_ << span * length_; });
  }

  /// Call it for each run in turn.
  void enter(int run) {
    if (!plan_.has_heads) return;
    const Value ahead = select(next_ == 0, 0, length_ - next_);
    first_ = next_;
    heads_ = breaks_ = select(ahead < plan_.width, pattern_ << ahead, 0U);
    if (plan_.skips_padding) {
      const Value real = select(is_spare_, 0, share_.size() - share_.place(run));
      const Value padding = select(real < plan_.width, ~0U << max(real, 0), 0U);
      heads_ &= ~padding, breaks_ |= padding;
    }
    next_ += step_;
    if_(next_ >= length_, [&] { next_ -= length_; });
  }

  /// Whether the total of element `k` of this run takes in the element before it.
  Value follows(int k) const { return plan_.has_heads ? (breaks_ >> k & 1U) == 0 : Value(true); }
  /// Whether the total of element `k` takes in the element that is `back` before the run.
  Value reaches(int k, const Operand& back) const {
    return plan_.has_heads ? (breaks_ & ((2U << k) - 1)) == 0 && first_ >= back : Value(true);
  }
  Value is_head(int run, int k) const {
    if (plan_.has_heads) return (heads_ >> k & 1U) != 0;
    return k == 0 && run == 0 ? share_.position(0) == 0 : Value(false);
  }

 private:
  static constexpr Index far = 1 << 29;

  /// The distance of a position from the head before it. Where heads are more than a tile away, it
  /// need not be exact.
  static Value distance_at(const Value& position, const Value& length) {
    const Value exact = position % length;
    return as_int(max(min(exact, far), exact - max(length - 2 * far, 0)));
  }

  const ScanPlan& plan_;
  const Share& share_;
  Value is_spare_, length_, step_;
  Value next_, first_ = 0;  ///< The distances of the next run and of this one.
  // A bit for each element of a run.
  Value pattern_ = 1U;              ///< The heads of a run that starts with one.
  Value heads_ = 0U, breaks_ = 0U;  ///< This run's, without and with padding.
};

}  // namespace kiln::detail::untyped
