// Whether work may use a view's memory.
#pragma once

#include <string>

#include <kiln/runtime/device/devices.hpp>
#include <kiln/runtime/memory/reach.hpp>

namespace kiln::detail {

inline bool is_alive(const Provenance& memory) {
  return memory.block == nullptr ||
         memory.block->generation.load(std::memory_order_relaxed) == memory.generation;
}

inline bool can_reach(const DeviceState& device, const Provenance& memory) {
  if (memory.home == nullptr)
    return memory.space != MemorySpace::pageable || ordinal_of(device) == cpu_ordinal;
  if (&memory.home->device == &device) return true;
  const int owner = ordinal_of(memory.home->device);
  if (owner == ordinal_of(device)) return true;
  if (owner == cpu_ordinal) return false;
  return memory.space != MemorySpace::device || (device.peers & peer_bit(owner)) != 0;
}

inline bool can_use(const DeviceState& device, const Provenance& memory) {
  const bool is_own = memory.home == &device.default_stream;  // The usual case, with no more loads.
  return is_alive(memory) && (is_own || can_reach(device, memory));
}

/// Says why `can_use` is false. `subject` names the array, as in "argument 1 of kernel "f"".
[[noreturn, gnu::cold, gnu::noinline]] inline void refuse_memory(const DeviceState& device,
                                                                 const Provenance& memory,
                                                                 Pieces subject,
                                                                 SourceLocation where) {
  if (!is_alive(memory)) {
    fail<LaunchError>(where, {concat(subject),
                              " belongs to an Array that has been destroyed or assigned to. Views, "
                              "expressions, kernels and graphs do not own an Array: keep it for as "
                              "long as they are used"});
  }
  const std::string runs = concat({", but the launch is on ", label_of(device)});
  if (memory.home == nullptr) {
    fail<LaunchError>(where, {concat(subject), " is in pageable host memory", runs,
                              ". Copy it with to_device, wrap it with copy_in_out, or pin it"});
  }
  fail<LaunchError>(
      where, {concat(subject), " is in the memory of ", label_of(memory.home->device), runs,
              ". Copy it to an array of this device, or launch in a DeviceScope of that one"});
}

}  // namespace kiln::detail
