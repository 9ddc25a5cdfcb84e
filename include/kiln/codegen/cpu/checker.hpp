// What the sanitizer's pass calls.
#pragma once

#include <kiln/codegen/cpu/checker_shadow.hpp>
#include <kiln/codegen/prelude/errors.hpp>

namespace kiln::detail::snippets {

// NVRTC must take the same source, for `ptx()` and `resources()` on the CPU device.
inline constexpr Snippet checker_snippet{"checker",
                                         R"(
#define kiln_check(...) (void)0
#define kiln_use(place, ...) place
)",
                                         R"(
#define kiln_check(call) kiln_check::call
#define kiln_use(...) kiln_check::use(__VA_ARGS__)
namespace kiln_check {
template <class T> T& use(T& place, int site, int kind) { return access((Address)&place, sizeof place, site, kind, 1), place; }

// Thread 0 is the first of its block to run, and block 0 the first of the launch.
inline void start(const kiln_ErrorChannel& errors, int site, bool checks_unwritten) {
  kiln_self->errors = &errors;
  kiln_self->site = site;
  if (*kiln_self->heap == nullptr) *kiln_self->heap = new_chunk(sizeof(Launch)), launch().clock = 1;
  if (kiln_thread_rank() != 0) return;
  block.running = kiln_block_threads();
  block.end_site = site;
  block.checks_unwritten = checks_unwritten;
  block.shared_first = ~0ull;
  block.shared_end = 0;
  block.unwritten_read = {};
  const unsigned rank = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  for (unsigned thread = 0; thread < block.running; ++thread) block.threads[thread] = {{rank, thread}};
}

inline void leave() {
  const Lock lock;
  if (--block.running == 0) check_unwritten();
}

inline void finish() {
  kiln_self->has_finished = true;
  kiln_self->site = block.end_site;
  leave();
}

template <class T> void share(T* array, unsigned long long count) {
  if (is_shared((Address)array) && is_shared((Address)(array + count) - 1)) return;
  if ((Address)array < block.shared_first) block.shared_first = (Address)array;
  if ((Address)(array + count) > block.shared_end) block.shared_end = (Address)(array + count);
}

// The heap may hand out what another thread has freed.
inline void forget(const void* memory, double size) {
  const Lock lock;
  for (Address at = (Address)memory; memory != nullptr && at < (Address)memory + size;) {
    unsigned bytes = 1024;
    if (find<Page>(at / 1024, page_tag, false) != nullptr) cell_at(at, bytes) = {};
    at += bytes - at % bytes;
  }
}

inline void fence(int scope) {
  const Lock lock;
  Thread& self = me();
  Horizon* horizon = &(*make<Horizon>() = self);
  const unsigned time = horizon->lane_times[self.thread % 32] = launch().clock++;
  const bool is_of_block = self.acquired == nullptr || self.acquired->block == self.block;
  self.for_block = &(*make<Release>() = {{self.acquired}, nullptr, horizon, time, is_of_block ? self.block : any_block});
  if (scope != 0) self.for_device = self.for_block;
}

inline void release(const void* address, int scope) {
  const Lock lock;
  Thread& self = me();
  if (self.for_block == nullptr || (self.last_address == address && self.last_release == self.for_block)) return;
  self.last_address = address;
  self.last_release = self.for_block;
  launch().has_releases = true;
  const auto leave_for = [&](unsigned tag, Release* release) {
    Release*& left = *find<Release*>((Address)address, tag, true);
    left = join(left, release);
  };
  leave_for(self.block, self.for_block);
  if (scope != 0 && !is_shared((Address)address)) leave_for(any_block, self.for_device);
}

// Comes before an atomic operation, or a hinted load or store. `acquire` comes after one that reads.
template <class T> void point(T* address, int site, int kind, int scope) {
  access((Address)address, sizeof *address, site, kind, scope);
  me().pointed_at = address;
  if (kind >= atomic_store) release(address, scope);
}

inline void acquire(int scope, bool is_used) {
  const Lock lock;
  Thread& self = me();
  const void* const address = self.pointed_at;
  if (is_used) {
    if (self.observed == nullptr || self.observed->address != (Address)address)
      self.observed = &(*make<Release>() = {{self.observed}, nullptr, nullptr, 0, any_block, 0, (Address)address});
    self.observed->time = launch().clock++;
  }
  if (!launch().has_releases) return;
  Release** const near = find<Release*>((Address)address, self.block, false);
  Release** const far = scope != 0 ? find<Release*>((Address)address, any_block, false) : nullptr;
  Release *const from_block = near ? *near : nullptr, *const from_device = far ? *far : nullptr;
  if (from_block == self.last_acquired[0] && from_device == self.last_acquired[1]) return;
  self.acquired = join(join(self.acquired, self.last_acquired[0] = from_block), self.last_acquired[1] = from_device);
}

// The first thread to leave a barrier does the work for all that met there.
inline void arrive() { me().is_waiting = true; }

inline void pass_block() {
  const Lock lock;
  if (!me().is_waiting) return;
  check_unwritten();
  const unsigned time = launch().clock++, threads = kiln_block_threads();
  Knowledge all{};
  for (unsigned k = 0; k < threads; ++k) all.add(block.threads[k]);
  for (Thread* thread = block.threads; thread != block.threads + threads; ++thread) {
    (Knowledge&)*thread = all;
    thread->barrier_time = time;
    thread->is_waiting = false;
  }
}

inline void pass_warp() {
  const Lock lock;
  if (!me().is_waiting) return;
  Thread* const warp = block.threads + me().thread / 32 * 32;
  unsigned times[32] = {};
  Knowledge all{};
  for (unsigned rest = kiln_self->lanes; rest != 0; rest &= rest - 1) {
    const Thread& lane = warp[__builtin_ctz(rest)];
    all.add(lane);
    for (int k = 0; k < 32; ++k) if (lane.lane_times[k] > times[k]) times[k] = lane.lane_times[k];
    times[lane.thread % 32] = launch().clock;
  }
  ++launch().clock;
  for (unsigned rest = kiln_self->lanes; rest != 0; rest &= rest - 1) {
    Thread& lane = warp[__builtin_ctz(rest)];
    (Knowledge&)lane = all;
    memcpy(lane.lane_times, times, sizeof times);
    lane.is_waiting = false;
  }
}

// A warpgroup's barrier is a release that each of its threads then acquires.
inline void join_warpgroup() {
  fence(0);
  release(me().pointed_at = block.threads + me().thread / 128 * 128, 0);
}

inline void pass_grid() {
  pass_block();
  const Lock lock;
  if (++me().grid_syncs > launch().grid_syncs) ++launch().grid_syncs, launch().grid_time = launch().clock++;
}
}
)",
                                         {&checker_shadow_snippet, &error_channel_snippet}};

}  // namespace kiln::detail::snippets
