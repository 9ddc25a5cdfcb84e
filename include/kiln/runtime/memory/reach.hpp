// Where a view's memory is and whose it is, and so which devices and streams can use it.
#pragma once

#include <cstdint>

#include <kiln/core/abi/argument.hpp>
#include <kiln/core/memory_kinds.hpp>
#include <kiln/runtime/stream/stream_ref.hpp>

namespace kiln::detail {

struct Allocation;
struct StreamState;

/// A view's memory space, stream and block. The records that it points to are reused and never
/// freed. A changed generation shows that the stream or the memory is gone.
struct Provenance {
  MemorySpace space = MemorySpace::unknown;
  bool is_bound = false;  ///< Copies and fills that name no stream run on `home`.
  std::uint32_t home_generation = 0;
  StreamState* home = nullptr;  ///< The stream that made it. Memory on a device always has one.
  Allocation* block = nullptr;  ///< Null for pageable memory that is not an array's.
  std::uint64_t generation = 0;

  bool is_on_host() const { return space == MemorySpace::pinned || space == MemorySpace::pageable; }
  bool operator==(const Provenance&) const = default;
};

struct DeviceState;

/// For a pointer, which may or may not be into one of kiln's arrays.
KILN_API Provenance locate(const void* memory);

/// The device of its home, or else the current one.
KILN_API DeviceState& owner_of(const Provenance& memory);

/// Whether kernels on the current device can use the memory.
KILN_API bool is_reachable(const Provenance& memory);

/// Throws a `LaunchError` if its array is gone.
KILN_API void require_alive(const Provenance& memory, SourceLocation where);
/// Throws a `LaunchError` if its array is gone, or the current device cannot reach it.
KILN_API void require_usable(const Provenance& memory, SourceLocation where);

/// Makes the current stream wait as it would before work with this `use` of the memory. It is for a
/// caller that then waits for that stream, and uses the memory itself.
KILN_API void order_for(const Provenance& memory, Use use);

/// The memory with `stream` as its home. The work so far there counts as kiln's, whoever queued it.
KILN_API Provenance rehome(const Provenance& memory, const StreamRef& stream, bool is_bound,
                           SourceLocation where);

/// While it lives, another stream stands in for the current one, whose earlier work comes before
/// the stand-in's, and whose later work comes after.
class StandInScope : Immovable {
 public:
  /// Given null, it does nothing.
  KILN_API explicit StandInScope(StreamState* stand_in);
  KILN_API ~StandInScope();

 private:
  StreamState* replaced_ = nullptr;
  StreamState* outer_ = nullptr;
};

/// Switches to the device that owns the memory, if the current device cannot reach it.
struct HomeScope : StandInScope {
  KILN_API explicit HomeScope(const Provenance& memory);
};

/// If the default stream is current, switches to the one that `bound_to` gave either side.
struct BoundScope : StandInScope {
  KILN_API explicit BoundScope(const Provenance& to, const Provenance& from = {});
};

}  // namespace kiln::detail
