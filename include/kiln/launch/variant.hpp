// Looks at a launch's views, to see whether the fast variant may run.
#pragma once

#include <cstdint>
#include <cstring>
#include <vector>

#include <kiln/ast/pointers.hpp>
#include <kiln/ast/positions.hpp>
#include <kiln/core/layout.hpp>
#include <kiln/core/options.hpp>
#include <kiln/launch/launch.hpp>

namespace kiln::detail {

/// Whether the launch's global ids suit the fast variant, whatever block is chosen for it.
inline bool has_narrow_ids(const Launch& launch) {
  constexpr Index widest_block = 1024;
  const auto fits = [&](Index grid, Index block) {
    if (grid > ops::most_narrow_threads || block > widest_block) return false;
    return (launch.origin.counts_threads ? grid + widest_block : grid * block) <=
           ops::most_narrow_threads;
  };
  return fits(launch.grid.x, launch.block.x) && fits(launch.grid.y, launch.block.y) &&
         fits(launch.grid.z, launch.block.z);
}

class VariantChooser {
 public:
  explicit VariantChooser(const Program& program) {
    for_each_node(program, [&](NodeId, const Node& node) {
      uses_global_ids_ |= node.is(Code::global_position);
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

  Variant choose(const Launch& launch, const void* const* arguments) const {
    if (uses_global_ids_ && !has_narrow_ids(launch)) return Variant::general;
    auto* const bytes = static_cast<Bytes*>(__builtin_alloca(views_.size() * sizeof(Bytes)));
    for (std::size_t k = 0; k < views_.size(); ++k) {
      if (!measure(views_[k], arguments[views_[k].argument], bytes[k])) return Variant::general;
      for (std::size_t other = 0; other < k; ++other) {
        const bool overlaps =
            bytes[k].first < bytes[other].end && bytes[other].first < bytes[k].end;
        if (overlaps && (views_[k].is_written || views_[other].is_written)) return Variant::general;
      }
    }
    return Variant::fast;
  }

 private:
  struct ViewUse {
    std::uint32_t argument;
    std::uint32_t rank;
    Index element_size;
    bool is_written;
  };

  struct Bytes {
    Index first, end;
  };

  /// Finds the addresses that a view spans. Returns whether its layout suits the fast variant.
  static bool measure(const ViewUse& view, const void* argument, Bytes& bytes) {
    const Index* words = static_cast<const Index*>(argument);
    const LayoutRef layout{{words + 1, view.rank}, {words + 1 + view.rank, view.rank}};
    for (std::size_t k = 1; k <= 2 * std::size_t{view.rank}; ++k) {
      if (words[k] > INT32_MAX || words[k] < -INT32_MAX) return false;
    }
    if (view.rank > 0 && layout.strides.back() != 1) return false;
    bytes = {0, 0};
    if (element_count(layout.extents) == 0) return true;
    const auto [lowest, highest] = reach(layout);
    bytes = {words[0] + lowest * view.element_size, words[0] + (highest + 1) * view.element_size};
    return highest - lowest <= INT32_MAX;
  }

  std::vector<ViewUse> views_;
  bool uses_global_ids_ = false;
};

}  // namespace kiln::detail
