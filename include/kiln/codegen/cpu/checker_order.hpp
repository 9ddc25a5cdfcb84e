// Which accesses come before which. Like all of the sanitizer's checker this is prelude, so only a
// sanitized kernel pays to compile it.
//
// One clock ticks at every synchronisation, and each access is stamped with it. An access comes
// before a thread's present if a barrier of the grid, the block or the warp has passed since, or if
// the thread has acquired a release that it came before. Releases form a graph, which is searched
// only for accesses that would otherwise race.
#pragma once

#include <kiln/codegen/prelude/threads.hpp>

namespace kiln::detail::snippets {

// Memory that lasts for the launch, and a table in it. The launch's state heads the heap's list.
inline constexpr Snippet checker_heap_snippet{"checker_heap", "", R"(
extern "C" void* calloc(unsigned long, unsigned long);
extern "C" int sched_yield();
namespace kiln_check {
using Address = unsigned long long;
struct Chunk { Chunk* next; };
struct Entry { Entry* next; Address address; unsigned tag; void* value; };
struct Launch : Chunk {
  char *spare, *spare_end;
  bool is_locked, has_releases;
  unsigned clock, searches, grid_syncs, grid_time;
  Entry* table[1 << 16];
};
inline Launch& launch() { return *(Launch*)*kiln_self->heap; }

// Blocks that wait for each other run on several threads of the host.
struct Lock {
  Lock() { while (__atomic_test_and_set(&launch().is_locked, __ATOMIC_ACQUIRE)) sched_yield(); }
  ~Lock() { __atomic_clear(&launch().is_locked, __ATOMIC_RELEASE); }
};

// Ends the thread, so the lock must be given up here.
inline void report(const kiln_Thread::Finding& finding) {
  if (*kiln_self->heap != nullptr) __atomic_clear(&launch().is_locked, __ATOMIC_RELEASE);
  kiln_self->report(kiln_self, finding);
}

inline Chunk* new_chunk(unsigned long bytes) {
  if (void* chunk = calloc(bytes, 1)) return (Chunk*)chunk;
  report({"the sanitizer ran out of memory", "Check the kernel on smaller arrays", {{"was running", kiln_self->site, blockIdx, threadIdx}}});
  __builtin_unreachable();
}

template <class T> T* make(unsigned long count = 1) {
  constexpr unsigned long chunk_bytes = 1 << 20;
  const unsigned long bytes = (count * sizeof(T) + 7) / 8 * 8;
  Launch& all = launch();
  if (all.spare_end - all.spare < (long)bytes) {
    Chunk* chunk = new_chunk(chunk_bytes);
    chunk->next = all.next;
    all.next = chunk;
    all.spare = (char*)(chunk + 1);
    all.spare_end = (char*)chunk + chunk_bytes;
  }
  return (T*)((all.spare += bytes) - bytes);
}

// Null if there is none, unless it `adds` one.
template <class T> T* find(Address address, unsigned tag, bool adds) {
  Entry*& head = launch().table[(address + tag * 0x10001ull) * 0x9e3779b97f4a7c15 >> 48];
  for (Entry* entry = head; entry != nullptr; entry = entry->next) {
    if (entry->address == address && entry->tag == tag) return (T*)entry->value;
  }
  if (!adds) return nullptr;
  head = &(*make<Entry>() = {head, address, tag, make<T>()});
  return (T*)head->value;
}
}
)"};

inline constexpr Snippet checker_order_snippet{"checker_order",
                                               "",
                                               R"(
namespace kiln_check {
enum Kind { read, write, atomic_load, atomic_store, atomic_swap, atomic_update };  // As in `Category`.
constexpr unsigned any_block = ~0u, page_tag = ~1u;

// One access. A time of 0 means none.
struct Stamp { unsigned time, block, site : 18, thread : 10, kind : 3, is_block_scoped : 1; };

// The accesses of its own block that come before a thread.
struct Horizon {
  unsigned block, thread, barrier_time, lane_times[32];
  bool covers(const Stamp& stamp) const {
    if (stamp.block != block) return false;
    return stamp.time <= barrier_time || (stamp.thread / 32 == thread / 32 && stamp.time <= lane_times[stamp.thread % 32]);
  }
};

// A release, which has a horizon; or an atomic read of an address, which comes after the atomic
// writes to it; or the union of two others. `time` and `block` bound a search.
struct Release { Release *earlier[2], *next; const Horizon* horizon; unsigned time, block, search; Address address; };

inline Release* join(Release* a, Release* b) {
  if (b == nullptr || a == b || (a != nullptr && a->earlier[1] == b)) return a;
  if (a == nullptr || b->earlier[0] == a) return b;
  return &(*make<Release>() = {{a, b}, nullptr, nullptr, a->time > b->time ? a->time : b->time, a->block == b->block ? a->block : any_block});
}

// What a thread has acquired and observed, and what its next atomic write hands to its block and to
// the device.
struct Knowledge {
  Release *acquired, *observed, *for_block, *for_device;
  void add(const Knowledge& other) {
    *this = {join(acquired, other.acquired), join(observed, other.observed), join(for_block, other.for_block), join(for_device, other.for_device)};
  }
};

struct Thread : Horizon, Knowledge {
  const Horizon* last_found;
  const void* pointed_at;
  const void *last_address, *last_release;  // So that a spin loop releases and acquires once.
  Release* last_acquired[2];
  unsigned grid_syncs;
  bool is_waiting;
};

struct Region {
  unsigned running;
  int end_site;
  bool checks_unwritten;
  Address shared_first, shared_end;
  Stamp unwritten_read;
  Thread threads[1024];
};
static thread_local Region block;
inline Thread& me() { return block.threads[kiln_thread_rank()]; }

inline bool follows_nearby(const Thread& self, const Stamp& stamp) {
  return stamp.time <= launch().grid_time || (stamp.block == self.block && stamp.thread == self.thread) || self.covers(stamp);
}

template <class F> const Release* search(Release* root, const Stamp& stamp, F matches) {
  const unsigned search = ++launch().searches;
  Release* pending = nullptr;
  const auto visit = [&](Release* release) {
    if (release == nullptr || release->search == search || release->time < stamp.time) return;
    if (release->block != any_block && release->block != stamp.block) return;
    release->search = search;
    release->next = pending;
    pending = release;
  };
  for (visit(root); pending != nullptr;) {
    const Release* release = pending;
    if (matches(*release)) return release;
    pending = release->next;
    visit(release->earlier[0]);
    visit(release->earlier[1]);
  }
  return nullptr;
}

inline bool follows(Thread& self, const Stamp& stamp, Address address) {
  if (follows_nearby(self, stamp) || (self.last_found != nullptr && self.last_found->covers(stamp))) return true;
  if (stamp.kind >= atomic_store && search(self.observed, stamp, [=](const Release& read) { return read.address == address; })) return true;
  const Release* found = search(self.acquired, stamp, [&](const Release& release) { return release.horizon != nullptr && release.horizon->covers(stamp); });
  if (found != nullptr) self.last_found = found->horizon;
  return found != nullptr;
}
}
)",
                                               {&checker_heap_snippet, &rank_snippet}};

}  // namespace kiln::detail::snippets
