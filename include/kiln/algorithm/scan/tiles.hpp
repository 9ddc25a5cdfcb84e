// The usual kernel of a scan on a GPU. It lays lines end to end and cuts the whole into tiles, so
// that their length does not matter. Interleaved lines stay side by side, as the columns of the
// tiles.
#pragma once

#include <kiln/algorithm/scan/look_back.hpp>
#include <kiln/algorithm/scan/share.hpp>

namespace kiln::detail::untyped {

/// The code of one block.
class ScanTile {
 public:
  ScanTile(const ScanWork& work, const ScanPlan& plan, const LeafReads& reads)
      : op_(work.scan.op),
        is_exclusive_(work.is_exclusive()),
        plan_(plan),
        status_(span_parameter(types::u64, 2)),
        tiles_(parameter(types::i32)),
        length_(parameter(types::i64)),
        across_(plan.has_columns ? parameter(types::i32) : Value(1)),
        strips_(plan.has_columns ? parameter(types::i32) : Value(1)),
        writer_(work),
        rows_(warp_size / across_),
        row_(lane_id() / across_),
        column_(lane_id() % across_),
        tile_(block_idx() / strips_),  // Strips vary fastest, so that neighbours meet in the cache.
        strip_(find_strip()),
        is_spare_(plan.has_columns ? row_ >= rows_ || column_ >= strip_.count : Value(false)),
        line_(work.lines, strip_.first + strip_.own),
        spacing_(rows_ * plan.width),
        stretch_(spacing_ * plan.runs),
        warp_start_(own_warp() * stretch_),
        tile_length_(block_dim() / warp_size * stretch_),
        origin_(as_index(tile_) * tile_length_),
        size_(as_int(min(line_.size() - origin_, tile_length_))),
        share_(line_, reads,
               {origin_,
                warp_start_ + min(row_, rows_ - 1) * plan.width,
                spacing_,
                plan.runs,
                {plan.width}},
               size_, warp_start_ + stretch_ <= size_) {}

  void record() const {
    share_.load(is_spare_);
    prefetch();
    const Value total = scan_warp();

    // The warp's first `open` elements belong to a line that started before it.
    Value open = select(origin_ + warp_start_ > 0, stretch_, 0), needed = tile_;
    if (plan_.has_heads) {
      const Value passed = (origin_ + warp_start_) % length_;
      open = select(passed == 0, 0, as_int(min(length_ - passed, stretch_)));
      if (plan_.skips_padding) open = min(open, size_ - warp_start_);
      needed = as_int(apply(Op::ceil_div, types::i64, {origin_ % length_, as_index(tile_length_)}));
    }
    const Value before =
        total_before_warp(op_, total, plan_.has_heads ? open < stretch_ : Value(false),
                          plan_.most_warps, status_, tile_, tiles_, needed, strip_);
    if_(open > 0 && !is_spare_, [&] {
      share_.for_each([&](const Value& run, const Value& k) {
        Value& own = share_.values(run, k);
        const auto add = [&] {
          if_(!plan_.has_heads || share_.place(run, k) < warp_start_ + open,
              [&] { own = apply(op_, before, own); });
        };
        if_(is_exclusive_ && run == 0 && k == 0 && row_ == 0, [&] { own = before; }, add);
      });
    });
    store();
  }

 private:
  Strip find_strip() const {
    if (!plan_.has_columns) return {};
    const Value first = as_index(block_idx() % strips_) * across_,
                count = as_int(min(status_.extent(0) - first, across_));
    return {warp_size, first, count, min(column_, count - 1)};
  }

  /// Asks the L2 cache for a later block's tile, which keeps memory busy while blocks look back.
  /// Several strips do that for each other.
  void prefetch() const {
    constexpr int tiles_ahead = 128;
    if (!line_.lines().lead()) return;
    const Value shift = as_index(tile_length_) * tiles_ahead;
    if_(strips_ == 1 && origin_ + shift + tile_length_ <= line_.size(), [&] {
      // Neighbouring columns share sectors, so they take turns.
      const int step = plan_.has_columns && plan_.width > 1 ? 4 : plan_.width;
      for (int run = 0; run < plan_.runs; ++run) {
        for (int k = 0; k + step <= plan_.width; k += step)
          line_.prefetch(share_.position(run, k + column_ % step) + shift);
      }
    });
  }

  Value from_row(const Value& value, const Value& row) const {
    return shuffle(Op::shfl, value, row * across_ + column_);
  }
  Value from_rows_before(const Value& value, int count) const {
    return shuffle(Op::shfl_up, value, as_unsigned(min(count * across_, warp_size - 1)));
  }

  /// Scans the warp's values in place, and returns their total since the last head. An exclusive
  /// scan leaves no meaning in the very first, unless that is a head.
  Value scan_warp() const {
    const int last = plan_.width - 1;
    Heads heads(plan_, share_, length_, spacing_, is_spare_);
    const auto put_in_front = [&](const Value& condition, const Value& earlier, Value& own) {
      if_(condition, [&] { own = apply(op_, earlier, own); });
    };
    Value total = zero(*op_.type);
    // NVRTC would unswitch a loop of the kernel's on the lane, and so make the shuffles diverge.
    for (int run = 0; run < plan_.runs; ++run) {
      heads.enter(run);
      const Span own = share_.values.row(run);
      for (int k = 0; k <= last; ++k) {
        if (is_exclusive_) put_in_front(heads.is_head(run, k), writer_.init, own[k]);
        if (k > 0) put_in_front(heads.follows(k), own[k - 1], own[k]);
      }
      for (int step = 1; step < warp_size / (plan_.has_columns ? 2 : 1); step *= 2)
        put_in_front(row_ >= step && heads.reaches(last, (step - 1) * plan_.width + 1),
                     from_rows_before(own[last], step), own[last]);
      if (run > 0) put_in_front(heads.reaches(last, row_ * plan_.width + 1), total, own[last]);

      Value before = total;
      if (is_exclusive_ || last > 0) {
        const Value below = from_rows_before(own[last], 1);
        before = select(row_ == 0, total, below);
      }
      total = from_row(own[last], rows_ - 1);
      for (int k = 0; k < last; ++k)
        put_in_front((run > 0 || row_ > 0) && heads.reaches(k, 1), before, own[k]);
      for (int k = last; is_exclusive_ && k >= 0; --k)
        own[k] = select(heads.is_head(run, k), writer_.init, k > 0 ? own[k - 1] : before);
    }
    return total;
  }

  void store() const {
    if (plan_.stages_stores) return store_through_shared_memory();
    const auto singly = [&] {
      share_.for_each([&](const Value& run, const Value& k) {
        if_(share_.exists(run, k),
            [&] { writer_.write(line_, share_.position(run, k), share_.values(run, k)); });
      });
    };
    const auto by_runs = [&] {
      for (int run = 0; run < plan_.runs; ++run)
        line_.store(writer_.output, share_.position(run), {plan_.width}, plan_.stores_vectors,
                    [&](int k) { return writer_.converted(share_.values(run, k)); });
    };
    return_if(is_spare_);
    plan_.has_runs && !plan_.is_by_key ? if_(share_.is_whole(), by_runs, singly) : singly();
  }

  void store_through_shared_memory() const {
    const Span staged =
        shared(writer_.output.element_type(), {plan_.most_warps, warp_size, plan_.width | 1})
            .row(thread_idx() / warp_size);
    for (const Value run : range(plan_.runs).unroll()) {
      syncwarp();
      for (int k = 0; k < plan_.width; ++k)
        staged(lane_id(), k) = writer_.converted(share_.values(run, k));
      syncwarp();
      for (int k = 0; k < plan_.width; ++k) {
        const Value in_run = k * warp_size + lane_id(),
                    place = warp_start_ + run * spacing_ + in_run;
        if_(place < size_, [&] {
          line_.element(writer_.output, origin_ + place) =
              staged(in_run / plan_.width, in_run % plan_.width);
        });
      }
    }
  }

  const Operation& op_;
  bool is_exclusive_;
  const ScanPlan& plan_;
  Span status_;
  Value tiles_, length_, across_, strips_;
  ScanWriter writer_;
  Value rows_, row_, column_, tile_;
  Strip strip_;
  Value is_spare_;
  Line line_;
  Value spacing_;  ///< Between a lane's runs.
  Value stretch_;  ///< The positions of a warp.
  Value warp_start_, tile_length_, origin_, size_;
  Share share_;
};

/// With `has_columns`, the lines along the last outer axis stay side by side.
inline void scan_by_tiles(const ScanWork& work, bool has_columns, bool skips_padding) {
  Lines& lines = work.lines;
  const Index length = lines.length();
  const AxisSet side_by_side = has_columns ? AxisSet{1} << (lines.rank() - lines.inner() - 1) : 0;
  if (!lines.is_one_line()) lines.choose_axes(~side_by_side, &work.output);
  const ScanPlan plan(work, length, has_columns, skips_padding);
  const LeafReads reads(lines, {plan.reads_vectors ? plan.width : 1});
  const AnyArray status = TileStatus::allocate(work.type(), lines.count(), plan.tiles, lines.where);
  work.launch(
      ScanStage::by_tiles, plan.key(),
      {.max_threads = plan.most_warps * warp_size, .min_blocks = plan.blocks},
      {.grid = Index{plan.strips} * plan.tiles,
       .block = plan.warps * warp_size,
       .origin = {lines.where}},
      {status.argument(), Argument{&plan.tiles}, Argument{&length},
       Argument{has_columns ? &plan.across : nullptr},
       Argument{has_columns ? &plan.strips : nullptr}},
      [&] { ScanTile(work, plan, reads).record(); }, reads.key());
}

}  // namespace kiln::detail::untyped
