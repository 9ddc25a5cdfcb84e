// Where a view's memory is, and whose it is.
#pragma once

#include <cstdint>

#include <kiln/core/memory_kinds.hpp>

namespace kiln::detail {

struct Allocation;
struct StreamState;

/// The records that it points to are reused and never freed. A changed generation shows that the
/// stream or the memory is gone.
struct Residence {
  MemorySpace space = MemorySpace::unknown;
  bool is_bound = false;  ///< Copies and fills that name no stream run on `home`.
  std::uint32_t home_generation = 0;
  StreamState* home = nullptr;  ///< The stream that made it. Memory on a device always has one.
  Allocation* block = nullptr;  ///< Null for pageable memory that is not an array's.
  std::uint64_t generation = 0;

  bool is_on_host() const { return space == MemorySpace::pinned || space == MemorySpace::pageable; }
  bool operator==(const Residence&) const = default;
};

}  // namespace kiln::detail
