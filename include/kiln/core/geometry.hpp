// Indices, sizes of grids and blocks, and GPU architectures.
#pragma once

#include <algorithm>
#include <bit>
#include <compare>
#include <concepts>
#include <cstdint>
#include <string>
#include <type_traits>

#include <kiln/core/text.hpp>

namespace kiln {

/// The threads in a warp, on every device. A block fills its warps along x, then y, then z.
inline constexpr int warp_size = 32;

/// The type of extents, strides and global thread ids.
using Index = std::int64_t;

/// One to three sizes: an integer, `{x, y}` or `{x, y, z}`.
struct Dim3 {
  Index x = 1, y = 1, z = 1;

  constexpr Dim3() = default;
  template <std::integral X, std::integral Y = int, std::integral Z = int>
  constexpr Dim3(X along_x, Y along_y = 1, Z along_z = 1)
      : x(static_cast<Index>(along_x)),
        y(static_cast<Index>(along_y)),
        z(static_cast<Index>(along_z)) {}

  friend constexpr bool operator==(const Dim3&, const Dim3&) = default;
};

/// A compute capability: `Arch{90}` is sm_90, and `Arch{90, 'a'}` is sm_90a.
struct Arch {
  int sm = 0;
  char suffix = '\0';

  // nvcc would declare the == that <=> implies, and never define it.
  friend constexpr bool operator==(const Arch& a, const Arch& b) {
    return a.sm == b.sm && a.suffix == b.suffix;
  }
  // NOLINTNEXTLINE(modernize-use-nullptr): it sees the 0 that the compiler compares the result to.
  friend constexpr auto operator<=>(const Arch&, const Arch&) = default;
};

namespace detail {

constexpr int log2_floor(int value) {
  return static_cast<int>(std::bit_width(static_cast<unsigned>(value))) - 1;
}

template <std::integral T>
constexpr T round_up(T value, std::type_identity_t<T> multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

/// The most shared memory that a block can have, for where no device can be asked.
constexpr Index max_shared_bytes_of(Arch arch) {
  const int sm = arch.sm;
  return Index{1024} * (sm < 80                ? 64
                        : sm == 80 || sm == 87 ? 163
                        : sm >= 90 && sm < 120 ? 227
                                               : 99);
}

/// CUDA's limits on a launch, which are the same on every GPU that kiln supports.
inline constexpr int most_block_threads = 1024;
inline constexpr Dim3 largest_block{most_block_threads, most_block_threads, 64};
inline constexpr Dim3 largest_grid{INT32_MAX, 65535, 65535};

constexpr Index volume(const Dim3& size) { return size.x * size.y * size.z; }

constexpr bool is_within(const Dim3& size, const Dim3& limit) {
  return size.x <= limit.x && size.y <= limit.y && size.z <= limit.z;
}

constexpr Index least(const Dim3& size) { return std::min({size.x, size.y, size.z}); }

inline std::string describe(const Dim3& size) {
  if (size.y == 1 && size.z == 1) return concat({size.x});
  return concat({"{", size.x, ", ", size.y, ", ", size.z, "}"});
}

inline std::string describe(Arch arch) {
  return concat({"sm_", arch.sm, std::string_view(&arch.suffix, arch.suffix != '\0' ? 1 : 0)});
}

template <class T>
constexpr bool check_index_width() {
  static_assert(
      !Integer128<T>,
      "kiln: an index or an extent has at most 64 bits. Convert it with cast<Index>(...)");
  return true;
}

/// An integer argument that brings the caller's line, for functions that end with a pack.
struct HostIndex {
  /// An `enum class` is left for other overloads.
  template <class X>
    requires(!std::is_enum_v<X> || std::is_convertible_v<X, Index>)
  HostIndex(X number, SourceLocation place = SourceLocation::current()) : where(place) {
    if constexpr (std::is_convertible_v<X, Index> && !std::is_floating_point_v<X>) {
      static_assert(check_index_width<X>());
      value = static_cast<Index>(number);
    } else {
      static_assert(always_false<X>,
                    "kiln: this must be a host integer, not a float or a kernel value. "
                    "Shared memory that is sized at launch is dynamic_shared<T>(), and .item() "
                    "fetches an element");
    }
  }

  Index value = 0;
  SourceLocation where;
};

}  // namespace detail
}  // namespace kiln
