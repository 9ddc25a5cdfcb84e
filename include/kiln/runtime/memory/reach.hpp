// Which devices can use a view's memory, and on which stream.
#pragma once

#include <kiln/core/abi/argument.hpp>
#include <kiln/runtime/memory/residence.hpp>
#include <kiln/runtime/stream/stream_ref.hpp>

namespace kiln::detail {

struct DeviceState;

/// For a pointer, which may or may not be into one of kiln's arrays.
KILN_API Residence locate(const void* memory);

/// The device of its home, or else the current one.
KILN_API DeviceState& owner_of(const Residence& memory);

/// Whether kernels on the current device can use the memory.
KILN_API bool is_reachable(const Residence& memory);

/// Throws a `LaunchError` if its array is gone.
KILN_API void require_alive(const Residence& memory, SourceLocation where);
/// The same, or if it is not reachable.
KILN_API void require_usable(const Residence& memory, SourceLocation where);

/// Makes the current stream wait as it would before work that uses the memory so. It is for a
/// caller that then waits for that stream, and uses the memory itself.
KILN_API void order_for(const Residence& memory, Use use);

/// The memory with `stream` as its home. The work so far there counts as kiln's, whoever queued it.
KILN_API Residence rehome(const Residence& memory, const StreamRef& stream, bool is_bound,
                          SourceLocation where);

/// While it lives, another stream stands in for the current one, whose earlier work comes before
/// the stand-in's, and whose later work comes after.
class Detour : Immovable {
 public:
  /// Given null, it does nothing.
  KILN_API explicit Detour(StreamState* stand_in);
  KILN_API ~Detour();

 private:
  StreamState* replaced_ = nullptr;
  StreamState* outer_ = nullptr;
};

/// Switches to the device that owns the memory, if the current device cannot reach it.
struct HomeScope : Detour {
  KILN_API explicit HomeScope(const Residence& memory);
};

/// If the default stream is current, switches to the one that `bound_to` gave either side.
struct BoundScope : Detour {
  KILN_API explicit BoundScope(const Residence& to, const Residence& from = {});
};

}  // namespace kiln::detail
