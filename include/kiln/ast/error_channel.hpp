// The operations by which a kernel reports an error.
#pragma once

#include <kiln/ast/operation.hpp>
#include <kiln/core/abi/device_abi.hpp>

namespace kiln::detail::ops {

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
inline constexpr Snippet going_on_snippet{"going_on", "#define kiln_most_failures (1 << 20)\n", ""};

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

/// Takes a condition, the number of a site, and two values for the site's message. A payload is 1
/// more than the variable whose use it guards.
inline constexpr Operation require{.name = "require",
                                   .spelling = "kiln_require($*, kiln_errors)",
                                   .effects = effect::writes | effect::raises,
                                   .needs = &require_snippet,
                                   .code = Code::require};

/// As `require` when checks are on, and nothing when they are off.
inline constexpr Operation check{.name = "check", .effects = require.effects, .code = Code::check};

}  // namespace kiln::detail::ops
