// Memory that is not the pool's, and is released by a call on the host.
#pragma once

#include <functional>

#include <kiln/runtime/memory/allocate.hpp>
#include <kiln/runtime/memory/buffer.hpp>

namespace kiln::detail {

/// A record for memory that cannot be freed in stream order, so that the host waits first.
inline Allocation& freed_by_host(void* memory, std::size_t bytes,
                                 std::function<void(NativeStream)> release) {
  Allocation& block = process_wide<Allocations>().add(memory, bytes);
  block.is_freed_by_host = true;
  block.release = std::move(release);
  return block;
}

inline Buffer hold(void* memory, std::size_t bytes, MemorySpace space,
                   std::function<void(NativeStream)> release) {
  StreamState& stream = current_stream();
  Allocation& block = freed_by_host(memory, bytes, std::move(release));
  return {*make_block(stream, stream.device.captures.on(stream).get(),
                      [&](NativeStream) { return &block; }),
          space};
}

}  // namespace kiln::detail
