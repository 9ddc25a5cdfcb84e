// Chooses the tiles of a scan on a GPU. The order of its operations depends only on types, shapes
// and strides.
#pragma once

#include <kiln/algorithm/scan/output.hpp>

namespace kiln::detail::untyped {

/// A tile is `across` columns of the lines. Each warp has as many rows of lanes as fit, and each
/// lane takes `runs` runs of `width` positions.
struct ScanPlan {
  /// The lines have been laid end to end, and each had `length` elements.
  ScanPlan(const ScanWork& work, Index length, bool with_columns, bool must_skip_padding)
      : has_columns(with_columns),
        skips_padding(must_skip_padding),
        has_heads(skips_padding || work.lines.is_general() || length < work.lines.length()),
        is_by_key(work.runs != nullptr),
        most_warps(has_columns ? 16 : 8),
        blocks(has_columns ? 2 : 3) {
    const Lines& lines = work.lines;
    if (has_columns) choose_strips(lines.count(), work.output);
    choose_runs(work);
    const int warp_length = warp_size / across * runs * width;
    warps = static_cast<int>(std::min<Index>(blocks_for(lines.length(), warp_length), most_warps));
    tiles = static_cast<int>(blocks_for(lines.length(), Index{warps} * warp_length));

    has_runs = lines.has_runs(width);
    const bool may_have_vectors =
        !lines.is_general() && has_runs && std::has_single_bit(static_cast<unsigned>(width));
    reads_vectors = may_have_vectors && lines.has_aligned_starts({width});
    stores_vectors =
        may_have_vectors && !is_by_key &&
        has_aligned_rows(work.output.data(), work.output.layout(), work.output.type->size,
                         vector_bytes(work.output.type->size, width));
    stages_stores = !stores_vectors && !is_by_key && !has_columns && width > 1;
  }

  /// What a kernel depends on.
  int key() const {
    int bits = runs << 6 | width;
    for (const bool flag : {has_columns, has_heads, has_runs, stores_vectors})
      bits = 2 * bits + int{flag};
    return bits;
  }

  bool has_columns;
  bool skips_padding;  ///< Whether the operation must see only real elements.
  bool has_heads;      ///< Whether the scan starts again anywhere, or must at padding.
  bool is_by_key;      ///< Whether it is a `reduce_by_key`.
  int most_warps;
  int blocks;  ///< The blocks that a multiprocessor should hold.
  int across = 1, strips = 1;
  int runs = 1, width = 1;
  int warps = 1, tiles = 1;
  bool has_runs = false;  ///< As `Lines::has_runs`.
  bool reads_vectors = false, stores_vectors = false;
  /// Whether results pass through shared memory, so that each store of a warp has no gaps.
  bool stages_stores = false;

 private:
  /// One warp does the look-back of a column, so a strip is best with as many columns as warps. But
  /// it is slow for two blocks to write parts of one sector, so strips end at whole sectors, or
  /// else are wider.
  void choose_strips(Index columns, const AnyView& output) {
    constexpr Index many_columns = 128;
    const bool has_whole_sectors =
        output.strides().back() * output.element_size() % sector_bytes == 0;
    const Index widest = has_whole_sectors || columns < many_columns ? most_warps : warp_size;
    const Index even = blocks_for(columns, blocks_for(columns, widest));
    across = static_cast<int>(has_whole_sectors && columns > widest ? widest : even);
    strips = static_cast<int>(blocks_for(columns, across));
  }

  void choose_runs(const ScanWork& work) {
    constexpr int wide_row = 8, longest_vector = 4;
    const Lines& lines = work.lines;
    const auto value_bytes = static_cast<int>(std::max(work.type().size, sizeof(int)));
    const bool is_contiguous = !has_columns && !lines.is_general() && lines.inner() == 1 &&
                               lines.shape().strides().back() == 1;
    // The bytes of values in a lane's registers. Single accesses need more registers for addresses.
    const int bytes = is_contiguous ? 192 : has_columns && across < wide_row ? 96 : 128;
    const int values = std::max(bytes / value_bytes, 1);
    if (has_columns) {
      // The lanes of a wide row fill sectors by themselves, so each may take one long run.
      width = across >= wide_row ? values : 1;
    } else if (value_bytes <= int{widest_vector}) {
      width = std::min(lines.vector_width(work.output.type->size), longest_vector);
    }
    runs = values / width;
  }
};

}  // namespace kiln::detail::untyped
