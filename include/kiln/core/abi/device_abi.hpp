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
      mutable unsigned failures;                 // Of this thread, if it goes on after them.
      mutable unsigned strays = 0;               // Its indices that were out of bounds since then.
      mutable bool is_lost = false;              // One of its spans may not lie in memory at all.
      mutable unsigned stack_top = 0;            // Where its stack began, if it recurses.
      mutable const void* allocation = nullptr;  // This thread's latest heap array.
    });

// The ring of words in host memory that a GPU's kernels print to. Positions count words from the
// first that was ever written. A record is its size in words, which is written last; its format;
// and its values, a word for each number. A text ends with a zero byte, and takes whole words.
KILN_SHARE_WITH_KERNELS(
    print_ring_source, struct kiln_PrintRing {
      struct Status {
        unsigned long long read;  // The host has printed and zeroed all before this position.
        unsigned long long has_lost;
      };
      struct Counters {               // In device memory.
        unsigned long long admitted;  // Words that have asked for room, less those that got none.
        unsigned long long written;   // The position of the next record.
      };
      unsigned long long* words;
      unsigned long long capacity;
      Status* status;
      Counters* counters;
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
      int cluster_rank;
      int cluster_stride;  // From `dynamic_shared` to that of the cluster's next block.

      // Why a thread lets the others run. From `active_mask` on, it waits for lanes of its warp.
      enum Wait {
        ready,
        exited,
        spin,
        warpgroup_sync,
        barrier,
        cluster_sync,
        grid_sync,
        active_mask,
        syncwarp,
        vote,
        shuffle,
        match
      };

      // A thread sets these and calls `wait`. Then `lanes` are those that came, and `offers` what
      // each lane offered. At a barrier, `votes` counts the offers that were not 0.
      unsigned lanes;
      unsigned long long offer;
      const unsigned long long* offers;
      int votes;
      void (*wait)(kiln_Thread* self, Wait reason);
      void (*exit)(kiln_Thread* self);

      // A deadlock or a race, and the two threads that show it. The second may have no `action`.
      struct Finding {
        const char* problem;
        const char* advice;
        struct Witness {
          const char* action;
          int site;
          Axes block, thread;
        } witnesses[2];
      };
      void (*report)(kiln_Thread* self, const Finding& finding);
      const void* errors;   // The kernel's `kiln_ErrorChannel`.
      int site;             // Of the latest operation that may wait.
      bool has_progressed;  // It has changed something that a waiting loop may depend on.
      bool has_finished;    // It ran to the kernel's end. Only the sanitizer sets this.

      // For the sanitizer. `heap` heads a list of `malloc` blocks that is freed after the launch.
      const void *stack, *stack_end;
      void** heap;
    });

// What a kernel knows when the CPU device runs its threads as loops. One call runs a block, or
// blocks that lie side by side. The host does all that is rare, since the kernel would take longer
// to compile.
KILN_SHARE_WITH_KERNELS(
    cpu_block_source, struct kiln_Block : kiln_Thread {
      int run_threads;  // In each row of this call.

      // The threads that run together, and those of them that have returned or failed. `skip` gives
      // the first rank from `first` to `end` that is live, or else that has ended.
      int threads, ended;
      unsigned ended_lanes[32];
      void (*mark_ended)(kiln_Block* self, int rank);
      int (*skip)(const kiln_Block* self, bool finds_live, int first, int end);

      // Takes the values of a `kiln_ErrorRecord`, the thread's place in its row, that row, and a
      // phase. Its high half counts the barriers that came before, and its low half the warp
      // operations since.
      void (*fail)(kiln_Block* self, int site, long long a, long long b, int place, int row,
                   long long phase, const void* errors);

      // Atomic adds to one address that wait their turn. `apply` makes them all in one step.
      struct Adds {
        void* address;
        void (*apply)(Adds& self);
        int count;
        alignas(8) unsigned char values[2048];
      } adds;
    });

/// The first value of a record with this site points to a `kiln_Thread::Finding` from `new`.
inline constexpr int finding_site = -1;

// An array as TMA sees it. Axes start with the last. Strides are in bytes, and leave out that axis,
// which is contiguous.
KILN_SHARE_WITH_KERNELS(
    tensor_map_source, struct alignas(64) kiln_TensorMap {
      unsigned long long descriptor[16];  // The driver's. The CPU device has none.
      char* data;
      long long strides[4];
      int extents[5];
    });

}  // namespace kiln::detail
