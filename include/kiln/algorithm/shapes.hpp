// What array expressions need to know about layouts.
#pragma once

#include <algorithm>
#include <array>
#include <cstdlib>
#include <numeric>
#include <optional>
#include <span>

#include <kiln/core/layout.hpp>

namespace kiln::detail {

/// The one stride that walks the elements in row-major order, if there is one.
inline std::optional<Index> even_spacing(LayoutRef layout) {
  Index spacing = 1;
  Index inner = 1;
  for (std::size_t axis = layout.extents.size(); axis-- > 0;) {
    if (layout.extents[axis] == 1) continue;
    if (inner == 1) spacing = layout.strides[axis];
    if (layout.strides[axis] != spacing * inner) return std::nullopt;
    inner *= layout.extents[axis];
  }
  return spacing;
}

}  // namespace kiln::detail
