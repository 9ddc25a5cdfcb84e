// The sanitizer's record of who has used each byte, and the check of a new access against it.
#pragma once

#include <kiln/codegen/cpu/checker_order.hpp>

namespace kiln::detail::snippets {

inline constexpr Snippet checker_shadow_snippet{"checker_shadow",
                                                "",
                                                R"(
namespace kiln_check {
// Of many unordered reads or atomic writes, the first and the latest are kept.
struct Cell { Stamp written, reads[2], updates[2]; };

// The cells of 1024 bytes. They start as wide as the first access, and split for a narrower one.
struct Page { Cell* cells; unsigned cell_bytes; };

inline Cell& cell_at(Address address, unsigned& bytes) {
  Page& page = *find<Page>(address / 1024, page_tag, true);
  if (page.cells == nullptr || bytes < page.cell_bytes) {
    Cell* cells = make<Cell>(1024 / bytes);
    for (unsigned k = 0; page.cells != nullptr && k < 1024 / bytes; ++k) cells[k] = page.cells[k * bytes / page.cell_bytes];
    page = {cells, bytes};
  }
  bytes = page.cell_bytes;
  return page.cells[address % 1024 / bytes];
}

inline kiln_Thread::Finding::Witness witness(const Stamp& stamp, bool is_past) {
  const char* const now[] = {"reads", "writes", "reads atomically", "writes atomically", "writes atomically", "updates atomically"};
  const char* const past[] = {"read", "wrote", "read atomically", "wrote atomically", "wrote atomically", "updated atomically"};
  const auto place = [](unsigned rank, kiln_Thread::Axes size) {
    return kiln_Thread::Axes{rank % size.x, rank / size.x % size.y, rank / size.x / size.y};
  };
  return {(is_past ? past : now)[stamp.kind], (int)stamp.site, place(stamp.block, gridDim), place(stamp.thread, blockDim)};
}

inline void check_pair(Thread& self, const Stamp& now, const Stamp& past, Address address, bool is_shared) {
  if (past.time == 0) return;
  const bool are_atomic = now.kind >= atomic_load && past.kind >= atomic_load;
  if (are_atomic && (now.block == past.block || !(now.is_block_scoped || past.is_block_scoped))) return;
  if (follows(self, past, address)) return;
  const bool both_write = now.kind != read && now.kind != atomic_load && past.kind != read && past.kind != atomic_load;
  const char* advice =
      are_atomic ? "An atomic operation with MemoryScope::block is not atomic for other blocks: leave .scope out"
      : now.block != past.block ? "Blocks run in any order. Use atomics for both, or order the two by another launch, by grid_sync, or by threadfence and an atomic flag"
      : both_write ? "Let only one thread write the element, use atomics for both, or put syncthreads() between the two"
      : !is_shared ? "Write to a second array, or use atomics for both. In a kernel, you can also put syncthreads() between the two"
      : now.thread / 32 == past.thread / 32 ? "Even the lanes of a warp do not run in step. Put syncthreads() or syncwarp() between the two, or use atomics for both"
      : "Put syncthreads() between the two, or use atomics for both";
  report({is_shared ? "data race in shared memory" : now.block == past.block ? "data race in global memory" : "data race in global memory between blocks",
          advice, {witness(now, false), witness(past, true)}});
}

inline bool is_shared(Address address) {
  return address - (Address)kiln_self->dynamic_shared < kiln_self->dynamic_shared_bytes || (address >= block.shared_first && address < block.shared_end);
}

__attribute__((noinline)) inline void access(Address first, unsigned size, int site, int kind, int scope) {
  if (first >= (Address)kiln_self->stack && first < (Address)kiln_self->stack_end) return;
  const Lock lock;
  Thread& self = me();
  const Stamp now{launch().clock, self.block, (unsigned)site, self.thread, (unsigned)kind, scope == 0};
  const bool in_shared = is_shared(first), only_reads = kind == read || kind == atomic_load;
  bool is_written = false;  // One written byte is enough, since a struct's padding never is.
  for (Address at = first, sizes = first | size | 16; at < first + size;) {
    unsigned bytes = sizes & -sizes;
    Cell& cell = cell_at(at, bytes);
    at += bytes;
    const Stamp& oldest = cell.written.time != 0 ? cell.written : cell.updates[0].time != 0 ? cell.updates[0] : cell.reads[0];
    if (in_shared && oldest.block != self.block) cell = {};
    is_written |= cell.written.time != 0 || cell.updates[0].time != 0;

    check_pair(self, now, cell.written, first, in_shared);
    for (const Stamp& past : cell.updates) check_pair(self, now, past, first, in_shared);
    for (const Stamp& past : cell.reads) if (!only_reads) check_pair(self, now, past, first, in_shared);
    Stamp* kept = only_reads ? cell.reads : cell.updates;
    if (kind == write) cell = {now};
    else kept[follows_nearby(self, kept[0]) ? 0 : 1] = now;
  }
  // The report waits for the next barrier: a write before that makes it a race, which says more.
  if (in_shared && !is_written && (only_reads || kind == atomic_update) && block.unwritten_read.time == 0) block.unwritten_read = now;
}

inline void check_unwritten() {
  if (block.unwritten_read.time == 0 || !block.checks_unwritten) return;
  report({"read of shared memory that no thread has written",
          "Shared arrays start uninitialised. Write each element that is read, then call syncthreads",
          {witness(block.unwritten_read, true)}});
}
}
)",
                                                {&checker_order_snippet}};

}  // namespace kiln::detail::snippets
