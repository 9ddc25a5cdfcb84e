// What the runtime must know about a launch, a copy or anything else that goes on a stream.
#pragma once

#include <span>

#include <kiln/core/abi/argument.hpp>
#include <kiln/runtime/memory/allocation.hpp>
#include <kiln/runtime/memory/reach.hpp>

namespace kiln::detail {

struct MemoryUse {
  bool has_suspects() const { return memory->block != nullptr && memory->block->has_suspects; }

  const Provenance* memory;
  Use use;
};

struct Work {
  std::span<const MemoryUse> arrays{};
  /// It may use any memory besides, as through a raw pointer. No block is reused before it ends.
  bool is_opaque = false;
  bool polls = false;    ///< It may wait for later work, so that work must not wait for it.
  bool is_wait = false;  ///< For an event, or for another library's work.
  bool is_callback = false;

  /// Whether later work is ordered as if this wrote every array.
  bool is_barrier() const { return is_opaque && !polls; }
};

}  // namespace kiln::detail
