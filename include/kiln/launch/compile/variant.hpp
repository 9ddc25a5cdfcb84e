// Looks at a launch and its views, to see which variant may run.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <vector>

#include <kiln/ast/analysis/assumptions.hpp>
#include <kiln/ast/analysis/pointers.hpp>
#include <kiln/core/abi/argument.hpp>
#include <kiln/core/options.hpp>
#include <kiln/core/small_buffer.hpp>
#include <kiln/launch/launch.hpp>

namespace kiln::detail {

/// The most threads along an axis of the launch, whatever block is chosen for it.
inline Index longest_axis(const Launch& launch, Index cluster_blocks) {
  const auto threads = [&](Index grid, Index block) {
    if (grid > INT32_MAX || block > most_block_threads) return Index{INT32_MAX};
    return launch.origin.counts_threads ? grid + most_block_threads * cluster_blocks : grid * block;
  };
  return std::max({threads(launch.grid.x, launch.block.x), threads(launch.grid.y, launch.block.y),
                   threads(launch.grid.z, launch.block.z)});
}

class VariantChooser {
 public:
  explicit VariantChooser(const Program& program, int max_threads = 0)
      : cluster_blocks_(volume(program.cluster)),
        blocks_(wanted_blocks(program)),
        chooses_warps_(max_threads == 0 || max_threads >= warp_size) {
    Pointers pointers(program);
    const Definitions definitions(program);
    uses_global_ids_ = any_node(program, [](const Node& node) {
      return node.is(Op::global_id) || node.is(Op::global_size);
    });
    Table is_aligned(program.variables.size());
    for_each_alignment_test(program, definitions,
                            [&](NodeId, VariableId data) { is_aligned[data] = 1; });

    const auto& parameters = program.kernel().parameters;
    for (const auto [k, id, least] : SizeFinder::find(program, definitions))
      sizes_.push_back(
          {k, sizeof(Index) * (id - parameters[k].first), program.variables[id].type->size, least});
    for (std::uint32_t k = 0; k < parameters.size(); ++k) {
      const VariableId data = parameters[k].first;
      if (!parameters[k].is_view()) continue;
      views_.push_back(
          {k, parameters[k].axes(), static_cast<Index>(program.variables[data].type->element->size),
           is_aligned[data] != 0 ? Index{widest_vector - 1} : 0, pointers.may_be_written(data)});
    }
  }

  [[gnu::always_inline]] Variant choose(const Launch& launch, ArgumentList arguments) const {
    const Index threads = uses_global_ids_ ? longest_axis(launch, cluster_blocks_) : 0;
    if (threads > most_threads(Variant::compact)) return Variant::general;
    bool is_fast = threads <= most_threads(Variant::fast) &&
                   (blocks_ == BlockShape::any || has_wanted_blocks(launch));
    for (const SizeUse& use : sizes_) {
      Index size = 0;  // A negative `int` comes out huge.
      std::memcpy(&size, static_cast<const std::byte*>(arguments[use.argument].bytes) + use.offset,
                  use.bytes);
      is_fast &= size >= use.least && size <= most_extent(Variant::fast);
    }
    const SmallBuffer<Range> ranges(views_.size());
    Range* end = ranges.data();
    for (const ViewUse& use : views_) {
      const ViewRef view = unpack_view(arguments[use.argument], use.rank, use.element_size);
      if (!is_narrow(view.layout, is_fast)) return Variant::general;
      is_fast &= (view.address() & use.low_bits) == 0;
      const auto [lowest, past] = view.bytes();
      if (past - lowest > most_elements * use.element_size) return Variant::general;
      end->bytes.first = lowest;
      end->bytes.end = past;
      (end++)->is_written = use.is_written;
    }
    if (may_alias(ranges.data(), end)) return Variant::general;
    return is_fast ? Variant::fast : Variant::compact;
  }

  /// Whether no view that is written overlaps another.
  bool are_disjoint(ArgumentList arguments) const {
    const SmallBuffer<Range> ranges(views_.size());
    Range* end = ranges.data();
    for (const ViewUse& use : views_)
      *end++ = {unpack_view(arguments[use.argument], use.rank, use.element_size).bytes(),
                use.is_written};
    return !may_alias(ranges.data(), end);
  }

  /// What the CPU device's loops may assume. A small launch gets none of it, to save a compile.
  [[gnu::noinline]] LaunchPattern find_pattern(Variant variant, const Launch& launch,
                                               ArgumentList arguments) const {
    constexpr Index least_elements = 1 << 14, short_row = 8;
    const Dim3 block = launch.origin.counts_threads ? Dim3(1) : launch.block;
    const bool has_short_rows =
        launch.grid.x < short_row && block.x < short_row && launch.grid.x * block.x < short_row &&
        launch.grid.y >= least_elements / short_row / std::max<Index>(block.y, 1);
    LaunchPattern pattern{.has_short_rows = has_short_rows};
    if (variant != Variant::general) return pattern;
    bool is_large = false;
    for (std::size_t k = 0; k < views_.size(); ++k) {
      const ViewRef view =
          unpack_view(arguments[views_[k].argument], views_[k].rank, views_[k].element_size);
      is_large |= element_count(view.layout.extents) >= least_elements;
      const auto strides = view.layout.strides;
      if (k >= LaunchPattern::most_views || strides.empty()) continue;
      const auto unit = std::find(strides.rbegin(), strides.rend(), 1);
      if (unit != strides.rend())
        pattern.unit_axes[k] = static_cast<std::uint8_t>(unit - strides.rbegin() + 1);
      if (strides.back() == 0) pattern.broadcasts |= static_cast<std::uint16_t>(1U << k);
    }
    pattern.are_disjoint = are_disjoint(arguments);
    return is_large || has_short_rows ? pattern : LaunchPattern();
  }

 private:
  struct ViewUse {
    std::uint32_t argument;
    std::uint32_t rank;
    Index element_size;
    Index low_bits;  ///< The bits of its address that the fast variant takes to be 0.
    bool is_written;
  };

  struct SizeUse {
    std::uint32_t argument;
    std::size_t offset, bytes;
    Index least;
  };

  struct Range {
    ByteRange bytes;
    bool is_written;
  };

  static constexpr Index most_elements = Index{INT32_MAX} + 1;

  /// `choose_block` makes rows of whole warps, unless the work is very narrow or very tall.
  bool has_wanted_blocks(const Launch& launch) const {
    const Dim3& size = launch.origin.counts_threads ? launch.grid : launch.block;
    const Index rows = std::max(size.y, size.z);
    if (rows > 1 && blocks_ == BlockShape::one_row) return false;
    if (!launch.origin.counts_threads) return size.x % warp_size == 0;
    return chooses_warps_ && (rows == 1 || (size.x >= warp_size && rows <= largest_grid.y));
  }

  /// Whether the extents and strides fit 32 bits, and the rows have no gaps. Clears `is_fast` if an
  /// extent is too large for the fast variant.
  static bool is_narrow(LayoutRef layout, bool& is_fast) {
    for (std::size_t axis = 0; axis < layout.extents.size(); ++axis) {
      const Index extent = layout.extents[axis], stride = layout.strides[axis];
      if (extent > most_extent(Variant::compact) || stride > INT32_MAX || stride < -INT32_MAX)
        return false;
      is_fast &= extent <= most_extent(Variant::fast);
    }
    return layout.strides.empty() || layout.strides.back() == 1;
  }

  /// Whether a range that is written overlaps another.
  static bool may_alias(Range* first, Range* end) {
    constexpr std::ptrdiff_t few = 8;
    if (end - first > few) return sweep(first, end);
    for (const Range* a = first; a != end; ++a) {
      for (const Range* b = first; b != a; ++b) {
        if ((a->is_written || b->is_written) && a->bytes.meets(b->bytes)) return true;
      }
    }
    return false;
  }

  /// Sorted by address, a range need only be compared with the earlier one that reaches farthest.
  [[gnu::noinline]] static bool sweep(Range* first, Range* end) {
    std::sort(first, end,
              [](const Range& a, const Range& b) { return a.bytes.first < b.bytes.first; });
    ByteRange farthest, farthest_written;
    for (const auto& [bytes, is_written] : std::span(first, end)) {
      if (bytes.meets(is_written ? farthest : farthest_written)) return true;
      if (bytes.end > farthest.end) farthest = bytes;
      if (is_written) farthest_written = bytes;
    }
    return false;
  }

  std::vector<ViewUse> views_;
  std::vector<SizeUse> sizes_;
  bool uses_global_ids_ = false;
  Index cluster_blocks_;
  BlockShape blocks_;
  bool chooses_warps_;  ///< Whether the options let `cover` choose a warp or more.
};

}  // namespace kiln::detail
