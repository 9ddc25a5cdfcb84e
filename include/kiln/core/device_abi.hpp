// Structs that both the host and compiled kernels read.
#pragma once

#include <string_view>

/// Defines a struct for the host, and `text` as the same definition for printed source.
#define KILN_SHARE_WITH_KERNELS(text, ...) \
  __VA_ARGS__;                             \
  inline constexpr std::string_view text = #__VA_ARGS__ ";\n"

namespace kiln::detail {

// The first thread that fails fills in the record, which the host can read. `sites` is the host's
// table of messages for that kernel, and is written last: it is null while nothing has failed.
KILN_SHARE_WITH_KERNELS(
    error_record_source, struct kiln_ErrorRecord {
      const void* sites;
      int site;
      unsigned block[3], thread[3];
      long long values[2];
    });

// The hidden argument of a kernel that can raise. Threads race for `claim`, in device memory.
KILN_SHARE_WITH_KERNELS(
    error_channel_source, struct kiln_ErrorChannel {
      unsigned* claim;
      kiln_ErrorRecord* record;
      const void* sites;
    });

// What a thread of the CPU device knows. After this one, `following` more run on the same stack.
KILN_SHARE_WITH_KERNELS(
    cpu_thread_source, struct kiln_Thread {
      struct Axes {
        unsigned x, y, z;
      } thread_idx, block_idx, block_dim, grid_dim;
      unsigned following;
      unsigned dynamic_shared_bytes;
      unsigned char* dynamic_shared;
      int (*barrier)(kiln_Thread * self, int predicate);
      void (*exit)(kiln_Thread * self);
    });

}  // namespace kiln::detail
