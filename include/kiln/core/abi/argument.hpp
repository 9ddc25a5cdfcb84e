// A launch's arguments, with their types erased.
#pragma once

#include <bit>
#include <cstdint>

#include <kiln/core/layout.hpp>

namespace kiln::detail {

struct Provenance;

/// What work does with an array, from the least to the most that other streams must wait for.
enum class Use : std::uint8_t {
  poll,  ///< It reads what another stream is expected to write while it runs.
  read,
  write
};

struct Argument {
  const void* bytes = nullptr;  ///< A view's are its address, extents and strides, as `Index`es.
  const Provenance* memory = nullptr;  ///< Null unless it is an array.
};

/// One for each parameter.
using ArgumentList = const Argument*;

inline ViewRef unpack_view(const Argument& view, std::size_t rank, Index element_size) {
  const auto* const words = static_cast<const Index*>(view.bytes);
  return {std::bit_cast<const void*>(words[0]),
          {{words + 1, rank}, {words + 1 + rank, rank}},
          element_size};
}

}  // namespace kiln::detail
