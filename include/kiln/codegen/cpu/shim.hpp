// What the host compiler needs in front of a kernel, in place of CUDA's built-in names.
#pragma once

#include <string_view>

namespace kiln::detail {

// A thread of the host runs one block at a time, so `thread_local` memory is that block's own.
// Other fibers run during a call to the scheduler, so `kiln_self` is set again after each.
// `kiln_self` is aligned for LeakSanitizer, which crashes on thread-local memory that starts 16
// bytes into a page.
inline constexpr std::string_view cpu_shim = R"(
alignas(32) static thread_local kiln_Thread* kiln_self;
#define threadIdx (kiln_self->thread_idx)
#define blockIdx (kiln_self->block_idx)
#define blockDim (kiln_self->block_dim)
#define gridDim (kiln_self->grid_dim)
#define __global__
#define __device__
#define __forceinline__ inline __attribute__((always_inline))
#define __launch_bounds__(...)
#define __shared__ static thread_local
#define memcpy __builtin_memcpy

inline kiln_Thread* kiln_wait(kiln_Thread::Wait reason, unsigned long long offer = 0, unsigned lanes = 0) {
  kiln_Thread* self = kiln_self;
  self->offer = offer;
  self->lanes = lanes;
  self->wait(self, reason);
  return kiln_self = self;
}

inline bool kiln_next_thread(kiln_Thread* self) {
  if (self->following == 0) return false;
  --self->following;
  if (++self->thread_idx.x < self->block_dim.x) return true;
  self->thread_idx.x = 0;
  if (++self->thread_idx.y < self->block_dim.y) return true;
  self->thread_idx.y = 0;
  ++self->thread_idx.z;
  return true;
}

)";

}  // namespace kiln::detail
