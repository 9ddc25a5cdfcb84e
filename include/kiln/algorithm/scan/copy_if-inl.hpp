// The kernel of `copy_if`: a scan of how many elements are kept, which gives each its place.
#pragma once

#include <kiln/algorithm/scan.hpp>
#include <kiln/algorithm/scan/look_back.hpp>
#include <kiln/array/copy.hpp>
#include <kiln/core/abi/site.hpp>

namespace kiln::detail {
namespace untyped {

inline constexpr std::uint32_t value_field = 0, tag_field = 1;  ///< Of `Tagged`.

inline void deliver_count(const Span& count, const Value& kept, const Span& to) {
  count() = kept;
  if_(kept > to.size(), [] {
    Builder::current().require(
        Op::require, node_of(false), raise_as<ShapeError>,
        "copy_if keeps more elements than its output holds. Size it with count first");
  });
}

/// A block for each tile, in which each of the `threads` takes `items` elements.
inline void record_copy_if(const Lines& lines, const Type& element, Conversion to_output,
                           int threads, int items) {
  const Span to = span_parameter(element, 1), count = span_parameter(types::i64, 0);
  const Span status = span_parameter(types::u64, 2);
  const Line line(lines, 0);
  const Share share = Share::striped(as_index(block_idx()) * (threads * items), items, 1);
  const Span values = local(line.type(), {items});
  for (const Value k : range(items).unroll()) values[k] = line.padded(share.position(k));

  const Span kept = local(types::u32, {items});
  Value warp_count = 0;
  for (const Value k : range(items).unroll()) {
    kept[k] = ballot(values[k].field(tag_field) && share.position(k) < line.size());
    warp_count += count_bits(Op::popc, kept[k]);
  }
  const LookBack look_back(addition_of(types::i64), status.row(0), block_idx(), grid_dim());
  Value next = look_back.before_warp(as_index(warp_count), threads / warp_size);
  if_(block_idx() == 0 && thread_idx() < warp_size, [&] { next = 0; });

  for (const Value k : range(items).unroll()) {
    const Value place = next + count_bits(Op::popc, kept[k] & lanemask_lt());
    if_((kept[k] & apply(Op::lanemask_eq, types::u32)) != 0 && place < to.size(),
        [&] { to[place] = value_of(to_output(node_of(values[k].field(value_field)))); });
    next += count_bits(Op::popc, kept[k]);
  }
  if_(block_idx() == grid_dim() - 1 && thread_idx() == threads - 1,
      [&] { deliver_count(count, next, to); });
}

inline void copy_by_tiles(const Lines& lines, const AnyView& to, const AnyView& count,
                          Conversion to_output) {
  constexpr int threads = 256;
  const int items = std::clamp(static_cast<int>(64 / to.element_size()), 1, 16);
  const Index tiles = blocks_for(lines.size(), threads * items);
  const AnyArray status = TileStatus::allocate(types::i64, 1, tiles, lines.where);
  lines.launch({}, {.name = "copy_if", .max_threads = threads},
               {.grid = tiles, .block = threads, .origin = {lines.where}},
               {to.argument(), count.argument(), status.argument()},
               [&] { record_copy_if(lines, *to.type, to_output, threads, items); });
}

/// A thread for each part. Where there are several, a first launch counts what each keeps. That
/// reads the input twice, so not if that would show.
inline void copy_on_cores(const Lines& lines, const AnyView& output, const AnyView& count,
                          Conversion to_output) {
  constexpr Index shortest_part = 1 << 14, most_parts = 256;
  const Index parts =
      lines.has_side_effects() ? 1 : std::clamp<Index>(lines.size() / shortest_part, 1, most_parts);
  const AnyArray counts = new_array({parts}, types::i64, lines.where);
  const auto launch = [&](int stage, std::initializer_list<Argument> arguments,
                          Callback<void()> record) {
    lines.launch({stage}, {.name = "copy_if"}, {.grid = parts, .block = 1, .origin = {lines.where}},
                 arguments, record);
  };
  if (parts > 1) {
    launch(1, {counts.argument()}, [&] {
      const Span kept = span_parameter(types::i64, 1);
      const Line line(lines, 0);
      Value total = Index{0};
      for (const Value k : own_part(line.size())) total += line[k].field(tag_field);
      kept[block_idx()] = total;
    });
  }
  launch(2, {counts.argument(), output.argument(), count.argument()}, [&] {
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
    if_(block_idx() == grid_dim() - 1, [&] { deliver_count(total, next, to); });
  });
}

}  // namespace untyped

KILN_API void copy_tagged(const AnyView& output, const AnyView& count, const Input& input,
                          std::span<const Index> extents, Conversion to_output,
                          SourceLocation where) {
  untyped::Lines lines(input, extents, where);
  if (lines.size() == 0) return zero_bytes(count.target(), count.size_bytes());
  const bool is_staged = lines.may_alias(output, false);
  const AnyArray staged = is_staged ? AnyArray(output, where) : AnyArray();
  // The elements after those that are kept must stay as they were.
  if (is_staged) copy_views(staged, output, where);
  lines.choose_axes(every_axis);
  const auto copy = untyped::wants_core_plans() ? untyped::copy_on_cores : untyped::copy_by_tiles;
  copy(lines, is_staged ? staged : output, count, to_output);
  if (is_staged) copy_views(output, staged, where);
}

}  // namespace kiln::detail
