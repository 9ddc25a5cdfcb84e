// How large tiles may be. The limits are those of the largest GPUs, on every device, so that a
// kernel that is written on the CPU device meets them there.
#pragma once

#include <kiln/ast/type.hpp>
#include <kiln/core/geometry.hpp>

namespace kiln::detail::tiles {

inline constexpr Index register_file_bytes = 256 * 1024;
inline constexpr Index most_factor_bytes = 224 * 1024;  ///< Of one product, in shared memory.
inline constexpr Index most_live_bytes = register_file_bytes + most_factor_bytes;

inline constexpr const char* advice_on_size =
    " for a block's registers and shared memory. Loop over parts of the data, with smaller tiles";

constexpr int elements_in(const TileShape& shape) { return shape[0] * shape[1] * shape[2]; }

constexpr Index bytes_in(const Type& tile) {
  return elements_in(tile.shape) * static_cast<Index>(tile.element->size);
}

}  // namespace kiln::detail::tiles
