// Barriers in shared memory, at which some threads arrive and others wait (`mbarrier`).
#pragma once

#include <cstdint>
#include <initializer_list>

#include <kiln/tile/cluster.hpp>

namespace kiln {
namespace detail {
namespace ops {

// A phase ends when no arrival and no byte of a copy is outstanding.
inline constexpr Snippet mbarrier_snippet{"mbarrier",
                                          R"(
__device__ inline void kiln_barrier_init(void* barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" :: "r"(kiln_shared_address(barrier)), "r"(arrivals) : "memory");
}
__device__ inline void kiln_barrier_publish() { asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"); }
__device__ inline void kiln_arrive(void* barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" :: "r"(kiln_shared_address(barrier)) : "memory");
}
__device__ inline void kiln_arrive(void* barrier, int rank) {
#ifdef kiln_most_failures
  unsigned blocks;
  asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(blocks));
  if (rank >= blocks) return;
#endif
  asm volatile("{ .reg .b32 other; mapa.shared::cluster.u32 other, %0, %1; mbarrier.arrive.shared::cluster.b64 _, [other]; }"
               :: "r"(kiln_shared_address(barrier)), "r"(rank) : "memory");
}
__device__ inline void kiln_expect_bytes(void* barrier, int bytes) {
  asm volatile("mbarrier.expect_tx.shared::cta.b64 [%0], %1;" :: "r"(kiln_shared_address(barrier)), "r"(bytes) : "memory");
}
__device__ inline bool kiln_has_ended(void* barrier, int phase) {
  int has_ended;
  asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.b32 %0, 1, 0, p; }"
               : "=r"(has_ended) : "r"(kiln_shared_address(barrier)), "r"(phase & 1) : "memory");
  return has_ended;
}
)",
                                          R"(
struct kiln_Barrier { unsigned short arrivals, awaited; int bytes : 31; unsigned phase : 1; };
inline void kiln_barrier_init(void* barrier, int arrivals) { *(kiln_Barrier*)barrier = {(unsigned short)arrivals, (unsigned short)arrivals}; }
inline void kiln_barrier_publish() {}
inline void kiln_count(void* barrier, int arrivals, int bytes) {
  kiln_Barrier& state = *(kiln_Barrier*)barrier;
  state.awaited -= arrivals;
  state.bytes += bytes;
  if (state.awaited == 0 && state.bytes == 0) state.awaited = state.arrivals, state.phase ^= 1;
  kiln_self->has_progressed = true;
}
inline void kiln_arrive(void* barrier) { kiln_count(barrier, 1, 0); }
inline void kiln_arrive(void* barrier, int rank) { kiln_arrive(kiln_in_block((char*)barrier, rank)); }
inline void kiln_expect_bytes(void* barrier, int bytes) { kiln_count(barrier, 0, bytes); }
inline bool kiln_has_ended(void* barrier, int phase) { return ((kiln_Barrier*)barrier)->phase != (phase & 1); }
)",
                                          {&shared_address_snippet, &cluster_snippet}};

constexpr Operation of_barrier(std::string_view spelling, Effects effects = effect::writes,
                               Code code = Code::other) {
  return since({90}, "Barrier", spelling, mbarrier_snippet, effects | effect::binds, code);
}

// clang-format off
inline constexpr Operation barrier_init    = of_barrier("kiln_barrier_init($*)");
inline constexpr Operation barrier_publish = of_barrier("kiln_barrier_publish()");
inline constexpr Operation expect_bytes    = of_barrier("kiln_expect_bytes($*)");
inline constexpr Operation arrive          = of_barrier("kiln_arrive($*)",    effect::writes,       Code::access);
inline constexpr Operation arrive_at       = ended_by(leave_cluster, arrive);
inline constexpr Operation has_ended       = of_barrier("kiln_has_ended($*)", effect::communicates, Code::access);
// clang-format on

}  // namespace ops

/// `count` new barriers for each number of arrivals. All threads of the cluster meet here.
inline Span<std::uint64_t> declare_barriers(int count, std::initializer_list<int> arrivals,
                                            SourceLocation where) {
  constexpr int most_arrivals = 65535;
  for (const int each : arrivals) {
    demand(count >= 1 && each >= 1 && each <= most_arrivals, where,
           {"cannot make ", count, " barriers that each wait for ", each,
            " arrivals. There must be at least one, with 1 to ", most_arrivals, " arrivals"});
  }
  const auto words = shared<std::uint64_t>(count * std::ssize(arrivals));
  if_(thread_rank() == 0, [&] {
    int first = 0;
    for (const int each : arrivals) {
      for (const auto k : range(first, first + count))
        perform_on(ops::barrier_init, where, address_of(words[k]), each);
      first += count;
    }
    perform_on(ops::barrier_publish, where);
  });
  cluster_size(where) > 1 ? cluster_sync(where) : syncthreads(where);
  return words;
}

}  // namespace detail

/// One of `Barriers`. It goes through phases 0, 1, 2 and so on. Each ends once all its arrivals are
/// in, and the copies that were given this barrier have landed.
class Barrier {
  using Where = detail::SourceLocation;
  using Access = detail::Access;

 public:
  /// Counts one arrival, and goes on. Whoever waits for this phase sees this thread's writes.
  void arrive(Where where = Where::current()) const {
    count(detail::ops::arrive, {temporary_of(word_)}, where);
  }

  /// Counts one arrival at the same barrier of block `rank` in the cluster, to say that this thread
  /// has finished reading. It hands over no writes: `cluster_sync` does that.
  void arrive_at(const Var<int>& rank, Where where = Where::current()) const {
    detail::Trace::current(where);
    count(detail::ops::arrive_at,
          {temporary_of(detail::checked_for_rank(word_, rank)), temporary_of(rank)}, where);
  }

  /// Waits for the end of a phase, which is the one in progress or the one before it.
  void wait(const Var<int>& phase, Where where = Where::current()) const {
    using namespace detail;
    const auto is_in_progress = [&] {
      const NodeIds operands{temporary_of(word_), temporary_of(phase)};
      Trace& trace = Trace::current(where);
      const Access access{Access::Kind::atomic_load, MemoryScope::block};
      return !Var<bool>(FromNode{
          trace.perform(trace.apply(ops::has_ended, types::boolean, operands, access.payload()))});
    };
    trace_while([&] { return node_of(is_in_progress()); }, [] {}, where);
  }

 private:
  friend class Barriers;
  friend class Pipeline;
  friend const Var<std::uint64_t*>& word_of(const Barrier& barrier) { return barrier.word_; }

  explicit Barrier(const Var<std::uint64_t>& word) : word_(detail::address_of(word)) {}

  static void count(const detail::Operation& arrival, detail::NodeIds operands, Where where) {
    using namespace detail;
    Trace& trace = Trace::current(where);
    const Access access{Access::Kind::atomic_update, MemoryScope::block, true};
    trace.perform(trace.apply(arrival, types::nothing, std::move(operands), access.payload()));
  }

  Var<std::uint64_t*> word_;
};

/// New barriers, whose phases each take `arrivals` arrivals. All threads of the block, or of the
/// cluster, must make them together.
class Barriers {
 public:
  Barriers(int count, int arrivals,
           detail::SourceLocation where = detail::SourceLocation::current())
      : words_(detail::declare_barriers(count, {arrivals}, where)) {}

  Barrier operator[](const detail::Subscript& index) const { return Barrier(words_[index]); }

 private:
  Span<std::uint64_t> words_;
};

}  // namespace kiln
