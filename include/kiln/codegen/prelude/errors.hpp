// How a kernel reports an error, and how its threads then end or go on.
#pragma once

#include <kiln/codegen/prelude/arithmetic.hpp>
#include <kiln/core/abi/device_abi.hpp>

namespace kiln::detail::snippets {

inline constexpr Snippet error_record_snippet{"error_record", error_record_source};

inline constexpr Snippet error_channel_snippet{
    "error_channel", error_channel_source, {}, {&error_record_snippet}};

// A thread that has exited no longer counts at its block's barriers, so nothing hangs.
inline constexpr Snippet stop_snippet{"stop", R"(
__device__ inline bool kiln_claim(unsigned* word) { return atomicCAS(word, 0u, 1u) == 0; }
__device__ inline void kiln_publish(const void* volatile* to, const void* value) {
  __threadfence_system();
  *to = value;
}
__device__ inline void kiln_stop() {
  asm volatile("exit;" ::: "memory");
  __builtin_unreachable();
}
)",
                                      R"(
inline bool kiln_claim(unsigned* word) { return __sync_bool_compare_and_swap(word, 0u, 1u); }
inline void kiln_publish(const void** to, const void* value) { __atomic_store_n(to, value, __ATOMIC_RELEASE); }
inline void kiln_stop() {
  kiln_self->exit(kiln_self);
  __builtin_unreachable();
}
)"};

// A failed thread that must go on ends after all if it fails so often that it must be in a loop
// that cannot end.
inline constexpr Snippet most_failures_snippet{"most_failures",
                                               "#define kiln_most_failures (1 << 20)\n", ""};

// No destructors run, so a kernel with heap arrays defines `kiln_unwind` ahead of this. The printer
// defines `kiln_last_waits`.
inline constexpr Snippet exit_snippet{"exit",
                                      R"(
__device__ inline void kiln_exit(const kiln_ErrorChannel& errors) {
#ifdef kiln_last_waits
  kiln_last_waits
#endif
#ifdef kiln_unwind
  kiln_unwind(errors);
#endif
  kiln_stop();
}
)",
                                      {},
                                      {&error_channel_snippet, &stop_snippet}};

// A report that returns is slow to compile, so it is not repeated at each check. It takes a copy
// of the channel, which can then stay in registers.
inline constexpr Snippet require_snippet{"require",
                                         R"(
#ifdef kiln_most_failures
__noinline__ __device__ inline void kiln_fail(int site, long long a, long long b, const kiln_ErrorChannel errors) {
  if (errors.failures >= kiln_most_failures) kiln_exit(errors);
#else
__device__ inline void kiln_fail(int site, long long a, long long b, const kiln_ErrorChannel& errors) {
#endif
  if (kiln_claim(errors.claim)) {
    *errors.record = {nullptr, site, {blockIdx.x, blockIdx.y, blockIdx.z}, {threadIdx.x, threadIdx.y, threadIdx.z}, {a, b}};
    kiln_publish(&errors.record->sites, errors.sites);
  }
#ifndef kiln_most_failures
  kiln_exit(errors);
#endif
}
__device__ inline void kiln_require(bool holds, int site, long long a, long long b, const kiln_ErrorChannel& errors) {
  if (__builtin_expect(!holds, false)) kiln_fail(site, a, b, errors), ++errors.failures;
}
)",
                                         {},
                                         {&exit_snippet}};

inline constexpr Snippet checked_index_snippet{"checked_index",
                                               R"(
__device__ inline long long kiln_checked(long long index, long long extent, int site, const kiln_ErrorChannel& errors) {
  kiln_require((unsigned long long)index < (unsigned long long)extent, site, index, extent, errors);
  return index;
}
)",
                                               {},
                                               {&require_snippet}};

inline constexpr Snippet divisor_snippet{"divisor",
                                         R"(
template <class T> __device__ inline T kiln_nonzero(T divisor, int site, const kiln_ErrorChannel& errors) {
  kiln_require(divisor != 0, site, 0, 0, errors);
  return divisor;
}
)",
                                         {},
                                         {&require_snippet}};

// `strays` is the thread's count of bad indices before it worked out the address. Braces evaluate
// from left to right. `is_bounded` says that good indices make a good address.
inline constexpr Snippet contain_snippet{"contain",
                                         R"(
__device__ inline void kiln_go_on(const kiln_ErrorChannel& errors) { errors.failures = errors.strays = errors.is_lost = 0; }
__device__ inline long long kiln_confine(long long index, long long extent, const kiln_ErrorChannel& errors) {
  const bool strays = (errors.failures != 0) & ((unsigned long long)index >= (unsigned long long)extent);
  errors.strays += strays;
  errors.is_lost |= strays & (extent <= 0);
  return strays ? 0 : index;
}
__device__ inline void kiln_require_shape(bool holds, int site, long long a, long long b, const kiln_ErrorChannel& errors) {
  kiln_require(holds, site, a, b, errors);
  errors.is_lost |= !holds;
}
__device__ inline bool kiln_may_read(const void* p, unsigned strays, bool is_bounded, const kiln_ErrorChannel& errors) {
  return (errors.failures == 0) | (is_bounded & (strays == errors.strays) & (!errors.is_lost | __isLocal(p)));
}
__device__ inline bool kiln_may_write(const void* p, unsigned strays, bool is_bounded, const kiln_ErrorChannel& errors) {
  return kiln_may_read(p, strays, is_bounded & (__isShared(p) | __isLocal(p)), errors);
}
template <class T> __device__ inline T kiln_zero() { return T{}; }
template <class T> struct kiln_Guard {
  unsigned strays;
  T& place;
  bool is_bounded;
  const kiln_ErrorChannel& errors;
  __device__ T read() const { return kiln_may_read(&place, strays, is_bounded, errors) ? place : T{}; }
  __device__ void operator=(const T value) const { if (kiln_may_write(&place, strays, is_bounded, errors)) place = value; }
};
)",
                                         "",
                                         {&require_snippet}};

// Stacks grow downward. Only differences are used, so the low 32 bits of an address will do.
inline constexpr Snippet stack_snippet{"stack",
                                       R"(
__device__ __forceinline__ unsigned kiln_stack_pointer() {
  unsigned address;
  asm volatile("stacksave.u32 %0;" : "=r"(address));
  return address;
}
)",
                                       R"(
__attribute__((noinline)) inline unsigned kiln_stack_pointer() {
  asm volatile("");
  return (unsigned long)__builtin_frame_address(0);
}
)",
                                       {&error_channel_snippet}};

inline constexpr Snippet watch_snippet{"watch",
                                       R"(
__device__ inline void kiln_watch(const kiln_ErrorChannel&) {}
__device__ inline void kiln_at(int) {}
__device__ inline void kiln_spin(unsigned&, int, bool) {}
template <class T> __device__ inline T& kiln_changing(T& place) { return place; }
)",
                                       R"(
inline void kiln_watch(const kiln_ErrorChannel& errors) { kiln_self->errors = &errors; }
inline void kiln_at(int site) { kiln_self->site = site; }
inline void kiln_spin(unsigned& trips, int site, bool progresses) {
  if (trips++ == 0 || progresses) kiln_self->has_progressed = true;
  if (trips % 13 == 0) kiln_at(site), kiln_wait(kiln_Thread::spin);
}
template <class T> struct kiln_Changing {
  T& place;
  void operator=(const T& value) {
    if (__builtin_memcmp(&place, &value, sizeof value) != 0) kiln_self->has_progressed = true;
    place = value;
  }
};
template <class T> inline kiln_Changing<T> kiln_changing(T& place) { return {place}; }
)",
                                       {&error_channel_snippet}};

// The first trips cost no load, and an error that an earlier kernel left ends no short wait.
inline constexpr Snippet poll_snippet{"poll",
                                      R"(
__device__ inline void kiln_poll(unsigned& trips, const kiln_ErrorChannel& errors) {
  if (++trips % 4096 == 0 && *(const volatile unsigned*)errors.claim != 0) kiln_exit(errors);
}
)",
                                      {},
                                      {&exit_snippet}};

// Where failed threads go on, a loop may wait for a write that one has skipped, or run on the
// values that it failed for. `is_shared` says that another thread's failure is reason enough.
inline constexpr Snippet give_up_snippet{"give_up",
                                         R"(
__device__ inline bool kiln_gives_up(unsigned& trips, unsigned patience, bool is_shared, const kiln_ErrorChannel& errors) {
  if (++trips % patience != 0 || (is_shared ? *(const volatile unsigned*)errors.claim : errors.failures) == 0) return false;
  ++errors.failures;
  return true;
}
)",
                                         "",
                                         {&exit_snippet, &trips_snippet}};

inline constexpr Snippet malloc_snippet{"malloc", "", R"(
extern "C" void* malloc(unsigned long);
extern "C" void free(void*);
)"};

// The destructor frees the memory on every way out of the scope, and `kiln_unwind` follows the
// chain of allocations when the thread raises. A double holds any size.
inline constexpr Snippet allocation_snippet{"allocation",
                                            R"(
struct kiln_Allocation {
  void* data;
  const void* earlier;
  const kiln_ErrorChannel& errors;
  __device__ kiln_Allocation(double bytes, const kiln_ErrorChannel& channel)
      : data(bytes < 1e14 ? malloc(bytes < 1 ? 1 : bytes) : nullptr), earlier(channel.allocation), errors(channel) {
    errors.allocation = this;
  }
  kiln_Allocation(const kiln_Allocation&) = delete;
  __device__ ~kiln_Allocation() { free(data), errors.allocation = earlier; }
};
#define kiln_unwind(errors) for (auto* each = (const kiln_Allocation*)errors.allocation; each != nullptr; each = (const kiln_Allocation*)each->earlier) free(each->data)
)",
                                            {},
                                            {&malloc_snippet, &error_channel_snippet}};

}  // namespace kiln::detail::snippets
