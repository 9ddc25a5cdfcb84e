// The kernel of `copy_if`: a scan of how many elements are kept, which gives each its place.
#pragma once

#include <kiln/algorithm/scan.hpp>
#include <kiln/algorithm/scan/look_back.hpp>
#include <kiln/array/copy.hpp>
#include <kiln/core/abi/site.hpp>

namespace kiln::detail {
namespace untyped {

/// A block for each tile, in which each of the `threads` takes `items` elements.
inline void record_copy_if(const Lines& lines, const Type& element, Conversion to_output,
                           int threads, int items) {
  constexpr std::uint32_t value_field = 0, tag_field = 1;  // Of `Tagged`.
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
  if_(block_idx() == grid_dim() - 1 && thread_idx() == threads - 1, [&] {
    count() = next;
    if_(next > to.size(), [] {
      Builder::current().require(
          Op::require, node_of(false), raise_as<ShapeError>,
          "copy_if keeps more elements than its output holds. Size it with count first");
    });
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
  constexpr int threads = 256;
  const int items = std::clamp(static_cast<int>(64 / output.element_size()), 1, 16);
  const Index tiles = blocks_for(lines.size(), threads * items);
  const AnyArray status = untyped::TileStatus::allocate(types::i64, 1, tiles, where);
  lines.choose_axis(all_axes);
  lines.launch(
      {}, {.name = "copy_if", .max_threads = threads},
      {.grid = tiles, .block = threads, .origin = {where}},
      {is_staged ? staged.argument() : output.argument(), count.argument(), status.argument()},
      [&] { untyped::record_copy_if(lines, *output.type, to_output, threads, items); });
  if (is_staged) copy_views(output, staged, where);
}

}  // namespace kiln::detail
