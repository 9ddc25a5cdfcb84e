#pragma once

#include <utility>

#include <kiln/runtime/memory/reach.hpp>
#include <kiln/runtime/memory/usable.hpp>
#include <kiln/runtime/stream/submission.hpp>

namespace kiln::detail {

/// Any GPU knows the memory of all. Until one is open, kiln takes all memory for the host's.
inline PointerInfo ask_devices(const void* memory) {
  DeviceState* asked = &current_device();
  devices().for_each([&](DeviceState& device) {
    if (ordinal_of(*asked) == cpu_ordinal) asked = &device;
  });
  return asked->memory.locate(memory);
}

KILN_API Provenance locate(const void* memory) {
  if (memory == nullptr || !can_use_devices()) return {};
  const PointerInfo info = ask_devices(memory);
  Allocations& allocations = process_wide<Allocations>();
  Provenance found{.space = info.space, .block = allocations.find(memory)};
  if (info.space == MemorySpace::device) found.home = &devices().open(info.ordinal).default_stream;
  if (found.block != nullptr) {
    found.generation = found.block->generation;
  } else if (info.space != MemorySpace::pageable) {
    found.block = &allocations.foreign(info.start);
  }
  return found;
}

KILN_API DeviceState& owner_of(const Provenance& memory) {
  return memory.home != nullptr ? reopened(memory.home->device) : current_device();
}

KILN_API bool is_reachable(const Provenance& memory) { return can_reach(current_device(), memory); }

KILN_API void require_alive(const Provenance& memory, SourceLocation where) {
  if (!is_alive(memory)) refuse_memory(current_device(), memory, {"a view here"}, where);
}

KILN_API void require_usable(const Provenance& memory, SourceLocation where) {
  const DeviceState& device = current_device();
  if (!can_use(device, memory))
    refuse_memory(device, memory, {is_alive(memory) ? "an array here" : "a view here"}, where);
}

KILN_API void order_for(const Provenance& memory, Use use) {
  const MemoryUse array{&memory, use};
  Submission(current_stream()).run({.arrays = {&array, 1}}, [](NativeStream) {});
}

KILN_API Provenance rehome(const Provenance& memory, const StreamRef& stream, bool is_bound,
                           SourceLocation where) {
  require_alive(memory, where);
  StreamState& home = resolve(stream);
  const bool is_elsewhere = memory.space == MemorySpace::device &&
                            ordinal_of(memory.home->device) != ordinal_of(home.device);
  if (is_elsewhere || !can_reach(home.device, memory)) {
    fail<DeviceError>(where, {"this array is in ",
                              memory.home != nullptr ? label_of(memory.home->device) : "pageable",
                              " memory, but the stream is on ", label_of(home.device),
                              ". Give a stream of the device that holds the array"});
  }
  // The new home must come after the old, which the result no longer names.
  const MemoryUse use{&memory, Use::poll};
  Submission(home).run({.arrays = {&use, 1}, .is_wait = true}, [](NativeStream) {});
  Provenance moved = memory;
  moved.home = &home;
  moved.home_generation = home.generation;
  // The per-thread handle means another stream on each thread.
  moved.is_bound = is_bound && home.kind != StreamState::Kind::per_thread;
  return moved;
}

KILN_API StandInScope::StandInScope(StreamState* stand_in) {
  if (stand_in == nullptr) return;
  replaced_ = &current_stream();
  order_after(*stand_in, *replaced_);
  outer_ = std::exchange(thread_state().stream, stand_in);
}

KILN_API StandInScope::~StandInScope() {
  if (replaced_ == nullptr) return;
  StreamState& stand_in = *std::exchange(thread_state().stream, outer_);
  release_quietly([&] {
    if (!stand_in.device.captures.on(stand_in)) order_after(*replaced_, stand_in);
  });
}

KILN_API HomeScope::HomeScope(const Provenance& memory)
    : StandInScope(memory.home != nullptr && !is_reachable(memory)
                       ? &owner_of(memory).default_stream
                       : nullptr) {}

inline StreamState* bound_stream(const Provenance& memory) {
  if (!memory.is_bound || !current_stream().is_default()) return nullptr;
  return &require_open(*memory.home, memory.home_generation);
}

KILN_API BoundScope::BoundScope(const Provenance& to, const Provenance& from)
    : StandInScope(bound_stream(to.is_bound ? to : from)) {}

}  // namespace kiln::detail
