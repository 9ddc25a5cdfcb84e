// The threads that a kernel runs on.
#pragma once

#include <concepts>

#include <kiln/core/geometry.hpp>
#include <kiln/runtime/stream/stream.hpp>

namespace kiln {
namespace detail {

/// A number of bytes, from any integer type. It is signed, so that a mistake shows as one.
struct ByteCount {
  ByteCount() = default;
  template <std::integral X>
  ByteCount(X bytes) : value(static_cast<Index>(bytes)) {}
  operator Index() const { return value; }

  Index value = 0;
};

/// What a `Launch` holds for kiln's own use.
struct LaunchOrigin {
  /// As a member's default, g++ gives this default argument the user's line, but not a plain call.
  LaunchOrigin(SourceLocation place = SourceLocation::current(), bool grid_counts_threads = false)
      : where(place), counts_threads(grid_counts_threads) {}

  SourceLocation where;
  bool counts_threads;  ///< `grid` counts threads, and the block is still to be chosen.
};

constexpr Index blocks_for(Index threads, Index block) {
  return threads <= 0 || block <= 0 ? threads : (threads - 1) / block + 1;
}

constexpr Dim3 blocks_for(const Dim3& threads, const Dim3& block) {
  return {blocks_for(threads.x, block.x), blocks_for(threads.y, block.y),
          blocks_for(threads.z, block.z)};
}

}  // namespace detail

/// The first argument of a kernel: `{grid, block}`, or what `cover` returns.
struct Launch {
  Dim3 grid{};                       ///< Blocks.
  Dim3 block{};                      ///< Threads in each.
  detail::ByteCount shared_bytes{};  ///< For `dynamic_shared`.
  StreamRef stream{};
  detail::LaunchOrigin origin{};
};

struct CoverOptions {
  Dim3 block = 0;  ///< 0 lets kiln choose one that fills the device.
  detail::ByteCount shared_bytes{};
  StreamRef stream{};
};

/// A launch of at least that many threads along each axis.
inline Launch cover(const Dim3& threads, const CoverOptions& options = {},
                    detail::SourceLocation where = detail::SourceLocation::current()) {
  return {detail::blocks_for(threads, options.block),
          options.block,
          options.shared_bytes,
          options.stream,
          {where, options.block == Dim3(0)}};
}

namespace detail {

/// What a kernel of this type takes before its arguments.
template <class AnyKernel>
struct LaunchOf {
  using type = Launch;
};

}  // namespace detail
}  // namespace kiln
