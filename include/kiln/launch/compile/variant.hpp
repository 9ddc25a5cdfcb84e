// Looks at a launch's views, to see whether the fast variant may run.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include <kiln/ast/analysis/pointers.hpp>
#include <kiln/ast/build.hpp>
#include <kiln/core/abi/argument.hpp>
#include <kiln/core/options.hpp>
#include <kiln/core/small_buffer.hpp>
#include <kiln/launch/launch.hpp>

namespace kiln::detail {

/// Whether the launch's global ids suit the fast variant, whatever block is chosen for it.
inline bool has_narrow_ids(const Launch& launch) {
  constexpr Index widest_block = 1024;
  const auto fits = [&](Index grid, Index block) {
    if (grid > most_narrow_threads || block > widest_block) return false;
    return (launch.origin.counts_threads ? grid + widest_block : grid * block) <=
           most_narrow_threads;
  };
  return fits(launch.grid.x, launch.block.x) && fits(launch.grid.y, launch.block.y) &&
         fits(launch.grid.z, launch.block.z);
}

class VariantChooser {
 public:
  explicit VariantChooser(const Program& program) {
    for_each_node(program, [&](NodeId, const Node& node) {
      uses_global_ids_ |= node.is(Op::global_id) || node.is(Op::global_size);
    });
    Pointers pointers(program);
    const auto& parameters = program.kernel().parameters;
    for (std::uint32_t k = 0; k < parameters.size(); ++k) {
      if (!parameters[k].is_view()) continue;
      views_.push_back(
          {k, parameters[k].axes(),
           static_cast<Index>(program.variables[parameters[k].first].type->element->size),
           pointers.may_be_written(parameters[k].first)});
    }
  }

  [[gnu::always_inline]] Variant choose(const Launch& launch, ArgumentList arguments) const {
    if (uses_global_ids_ && !has_narrow_ids(launch)) return Variant::general;
    const SmallBuffer<Range> ranges(views_.size());
    Range* end = ranges.data();
    for (const ViewUse& use : views_) {
      const ViewRef view = unpack_view(arguments[use.argument], use.rank, use.element_size);
      if (!is_narrow(view.layout)) return Variant::general;
      const auto [lowest, past] = view.bytes();
      if (past - lowest > most_elements * use.element_size) return Variant::general;
      end->bytes.first = lowest;
      end->bytes.end = past;
      (end++)->is_written = use.is_written;
    }
    return may_alias(ranges.data(), end) ? Variant::general : Variant::fast;
  }

 private:
  struct ViewUse {
    std::uint32_t argument;
    std::uint32_t rank;
    Index element_size;
    bool is_written;
  };

  struct Range {
    ByteRange bytes;
    bool is_written;
  };

  static constexpr Index most_elements = Index{INT32_MAX} + 1;

  /// Whether its extents and strides fit 32 bits, and its rows have no gaps.
  static bool is_narrow(LayoutRef layout) {
    for (std::size_t axis = 0; axis < layout.extents.size(); ++axis) {
      const Index stride = layout.strides[axis];
      if (layout.extents[axis] > INT32_MAX || stride > INT32_MAX || stride < -INT32_MAX)
        return false;
    }
    return layout.strides.empty() || layout.strides.back() == 1;
  }

  /// Whether one that is written meets another.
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

  /// In order of address, each need only be compared with the one before it that reaches farthest.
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
  bool uses_global_ids_ = false;
};

}  // namespace kiln::detail
