// The kernel of `copy_if`: a scan of how many elements are kept, which gives each its place.
#pragma once

#include <kiln/algorithm/lines/batch.hpp>
#include <kiln/algorithm/scan/look_back.hpp>
#include <kiln/algorithm/scan/output.hpp>

namespace kiln::detail {
namespace untyped {

inline constexpr const char* too_many_kept =
    "copy_if keeps more elements than its output holds. Size it with count first";

enum class CopyStage { by_tiles, count_parts, copy_parts };

/// A block for each tile. Each warp packs what it keeps in shared memory, which leaves its stores
/// no gaps.
class CopyByTiles {
 public:
  CopyByTiles(const Lines& lines, const Type& element, Conversion to_output)
      : lines_(lines),
        element_(element),
        to_output_(to_output),
        value_(*lines.input.type->fields[value_field].type),
        width_(choose_width()),
        runs_(std::clamp(packed_bytes / static_cast<int>(value_.size) / width_, 1,
                         width_ > 1 ? 10 : 20)),
        reads_(lines, {width_}) {}

  void run(const AnyView& to, const AnyView& count) const {
    const Index tiles = blocks_for(lines_.size(), warps * stretch());
    const AnyArray status = TileStatus::allocate(types::i64, 1, tiles, lines_.where);
    lines_.launch(
        {static_cast<int>(CopyStage::by_tiles), width_},
        {.name = "copy_if", .max_threads = warps * warp_size, .min_blocks = min_blocks},
        {.grid = tiles, .block = warps * warp_size, .origin = {lines_.where}},
        {to.argument(), count.argument(), status.argument()}, [&] { record(); }, reads_.key());
  }

 private:
  static constexpr int warps = 8, min_blocks = 5;
  static constexpr int packed_bytes = 160;  ///< For each thread.

  using Visitor = Callback<void(const Value& is_kept, const Value& place, const Value& value)>;

  int choose_width() const {
    const int width = lines_.contiguous_width();
    const bool fits = width * static_cast<int>(value_.size) <= packed_bytes;
    return fits && lines_.has_runs(width) && lines_.has_aligned_starts({width}) ? width : 1;
  }

  /// The elements of a warp.
  int stretch() const { return warp_size * runs_ * width_; }

  /// Small values that are dropped go to a slot of the lane's own, which takes no branch.
  int spare_slots() const { return value_.size <= 8 ? warp_size : 0; }
  Value converted(const Value& value) const { return value_of(to_output_(node_of(value))); }

  void record() const {
    const Span to = span_parameter(element_, 1), count = span_parameter(types::i64, 0),
               status = span_parameter(types::u64, 2);
    const Line line(lines_, 0);
    const Value warp = own_warp(), origin = (as_index(block_idx()) * warps + warp) * stretch();
    const Value size = as_int(min(max(line.size() - origin, 0), stretch())), whole = size & -width_;

    // A large element is a thread's only one, and waits in its registers.
    const bool is_packed = static_cast<int>(value_.size) <= packed_bytes;
    const Span packed = is_packed ? shared(value_, {warps, stretch() + spare_slots()}).row(warp)
                                  : local(value_, {1});
    Value kept = 0, own_place = -1;
    const auto pack = [&](const Value& is_kept, const Value& place, const Value& value) {
      if (!is_packed) {
        packed[0] = value, own_place = select(is_kept, place, -1);
      } else if (spare_slots() != 0) {
        packed[select(is_kept, place, stretch() + lane_id())] = value;
      } else {
        if_(is_kept, [&] { packed[place] = value; });
      }
    };
    if_(whole > 0, [&] {
      for_each_element(line,
                       {origin, lane_id() * width_, warp_size * width_, runs_, {width_}, whole},
                       kept, pack);
    });
    if (width_ > 1)
      if_(whole < size,
          [&] { for_each_element(line, {origin, whole + lane_id(), 0, 1, {}, size}, kept, pack); });

    const Value before = total_before_warp(addition_of(types::i64), as_index(kept), false, warps,
                                           status, block_idx(), grid_dim(), block_idx());
    const Value start = select(origin == 0, 0, before),
                fitting = as_int(max(min(to.size() - start, kept), 0));
    if (is_packed) {
      for (const Value k : range(lane_id(), fitting, warp_size).unroll(4))
        to[start + k] = converted(packed[k]);
    } else {
      if_(own_place >= 0 && own_place < fitting,
          [&] { to[start + own_place] = converted(packed[0]); });
    }
    if_(block_idx() == grid_dim() - 1 && thread_idx() == block_dim() - 1,
        [&] { deliver_count(count, start + kept, to, too_many_kept); });
  }

  /// Visits this lane's elements, with their places among those that the warp keeps. Places start
  /// at `kept`, which it advances.
  void for_each_element(const Line& line, const Batch::Places& places, Value& kept,
                        Visitor visit) const {
    Batch batch(line, reads_, places);
    batch.read(lines_.input);
    for (int run = 0; run < places.runs; ++run) {
      const Span values = local(value_, {places.run.width});
      Value flags = 0U;
      for (int k = 0; lines_.has_side_effects() && k < places.run.width; ++k)
        values[k] = zero(value_);
      const auto evaluate = [&] {
        int k = 0;
        for (const NodeId node : batch.evaluate(lines_.input, run)) {
          const Value element = value_of(node);
          values[k] = element.field(value_field);
          flags |= as_unsigned(element.field(tag_field)) << k++;
        }
      };
      if (lines_.has_side_effects()) {
        if_(batch.exists(run), evaluate);
        syncwarp();
      } else {
        evaluate();
        if_(!batch.exists(run), [&] { flags = 0U; });
      }
      const Value own = count_bits(Op::popc, flags);
      const Value through =
          places.run.width > 1
              ? scan_lanes(own, addition_of(types::i32))
              : count_bits(Op::popc, ballot(own) & apply(Op::lanemask_le, types::u32));
      Value place = kept + through - own;
      kept += shuffle(Op::shfl, through, warp_size - 1);
      for (int k = 0; k < places.run.width; ++k) {
        const Value is_kept = (flags >> k & 1U) != 0;
        visit(is_kept, place, values[k]);
        place += as_int(is_kept);
      }
    }
  }

  const Lines& lines_;
  const Type& element_;
  Conversion to_output_;
  const Type& value_;  ///< Of the input.
  int width_, runs_;
  LeafReads reads_;
};

/// A thread for each part. Where there are several, a first launch counts what each keeps. That
/// reads the input twice, so an input with side effects is one part.
inline void copy_on_cores(const Lines& lines, const AnyView& output, const AnyView& count,
                          Conversion to_output) {
  constexpr Index shortest_part = 1 << 14, most_parts = 256;
  const Index parts =
      lines.has_side_effects() ? 1 : std::clamp<Index>(lines.size() / shortest_part, 1, most_parts);
  const AnyArray counts = new_array({parts}, types::i64, lines.where);
  const auto launch = [&](CopyStage stage, std::initializer_list<Argument> arguments,
                          Callback<void()> record) {
    lines.launch({static_cast<int>(stage)}, {.name = "copy_if"},
                 {.grid = parts, .block = 1, .origin = {lines.where}}, arguments, record);
  };
  if (!lines.has_side_effects() && rehearse_both(parts > 1)) {
    launch(CopyStage::count_parts, {counts.argument()}, [&] {
      const Span kept = span_parameter(types::i64, 1);
      const Line line(lines, 0);
      Value total = Index{0};
      for (const Value k : own_part(line.size())) total += line[k].field(tag_field);
      kept[block_idx()] = total;
    });
  }
  launch(CopyStage::copy_parts, {counts.argument(), output.argument(), count.argument()}, [&] {
    const Span kept = span_parameter(types::i64, 1), to = span_parameter(*output.type, 1);
    const Span total = span_parameter(types::i64, 0);
    const Line line(lines, 0);
    Value next = Index{0};
    for (const Value part : range(block_idx())) next += kept[part];
    for (const Value k : own_part(line.size())) {
      const Value element = line[k];
      if_(element.field(tag_field), [&] {
        if_(next < to.size(),
            [&] { to[next] = value_of(to_output(node_of(element.field(value_field)))); });
        next += 1;
      });
    }
    if_(block_idx() == grid_dim() - 1, [&] { deliver_count(total, next, to, too_many_kept); });
  });
}

}  // namespace untyped

KILN_API void copy_tagged(const AnyView& output, const AnyView& count, const Input& input,
                          std::span<const Index> extents, Conversion to_output,
                          SourceLocation where) {
  untyped::Lines lines(input, extents, where);
  if (lines.size() == 0) return zero_bytes(count.target(), count.size_bytes());
  const StagedOutput to(output, lines.may_alias(output, false), false, where);
  lines.plan([&](untyped::Lines& own) {
    own.choose_axes(every_axis);
    if (untyped::wants_core_plans()) return untyped::copy_on_cores(own, to, count, to_output);
    untyped::CopyByTiles(own, *to.type, to_output).run(to, count);
  });
  to.copy_back();
}

}  // namespace kiln::detail
