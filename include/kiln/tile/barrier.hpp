// Clusters of blocks, barriers at which some threads arrive and others wait, and pipelines.
#pragma once

#include <kiln/tile/shared_tile.hpp>
#include <kiln/tile/untyped/barrier.hpp>

namespace kiln {

/// The number of blocks in the kernel's `.cluster`. It is known while tracing.
using detail::untyped::cluster_size;

/// This block's place in its cluster, with x counting fastest.
inline Var<int> cluster_rank(KILN_WHERE) {
  return detail::perform<int>(detail::Op::cluster_rank, {}, where);
}

/// As `syncthreads`, for all blocks of the cluster.
inline void cluster_sync(KILN_WHERE) { detail::perform(detail::Op::cluster_sync, {}, where); }

/// The same shared array in block `rank` of the cluster. Use it after a `cluster_sync`, by which
/// that block has started.
template <class T, int N>
Span<T, N> cluster_shared(const Span<T, N>& own, const Var<int>& rank, KILN_WHERE) {
  using namespace detail;
  return Span<T, N>(untyped::cluster_shared(untyped_of(own), untyped_of(rank), where).shape());
}

/// One of `Barriers`. It goes through phases 0, 1, 2 and so on. Each ends once all its arrivals are
/// in, and the copies that were given this barrier have landed.
class Barrier {
 public:
  explicit Barrier(const detail::untyped::Barrier& barrier) : barrier_(barrier) {}

  /// Counts one arrival, and goes on. Whoever waits for this phase sees this thread's writes.
  void arrive(KILN_WHERE) const { barrier_.arrive(where); }

  /// Counts one arrival at the same barrier of block `rank` in the cluster, to say that this thread
  /// has finished reading. It hands over no writes: `cluster_sync` does that.
  void arrive_at(const Var<int>& rank, KILN_WHERE) const {
    barrier_.arrive_at(untyped_of(rank), where);
  }

  /// Waits for the end of a phase, which is the one in progress or the one before it.
  void wait(const Var<int>& phase, KILN_WHERE) const { barrier_.wait(untyped_of(phase), where); }

 private:
  friend const detail::untyped::Barrier& untyped_of(const Barrier& x) { return x.barrier_; }

  detail::untyped::Barrier barrier_;
};

/// New barriers, whose phases each take `arrivals` arrivals. All threads of the block, or of the
/// cluster, must make them together.
class Barriers {
 public:
  Barriers(int count, int arrivals, KILN_WHERE)
      : words_(detail::untyped::declare_barriers(count, {arrivals}, where)) {
    detail::untyped::publish_barriers();
  }

  Barrier operator[](const detail::Subscript& index) const {
    return Barrier(detail::untyped::Barrier(words_.at({index.take()})));
  }

 private:
  detail::untyped::Span words_;
};

struct PipelineOptions {
  int stages = 2;
  int consumer_warps = 1;     ///< In each block.
  bool is_multicast = false;  ///< A stage is free only once the whole cluster has released it.
};

/// Says whose turn it is at each stage of a ring. The stages themselves are yours, often
/// `SharedTiles`. All threads of the block, or of the cluster, must make it together.
class Pipeline {
 public:
  explicit Pipeline(const PipelineOptions& options, KILN_WHERE)
      : pipeline_(options.stages, options.consumer_warps, options.is_multicast, 0, where) {
    detail::untyped::publish_barriers();
  }

  /// For the one thread that produces. Waits until the next stage is free, and calls
  /// `fill(stage, barrier)`. The stage is full once the copies that were given `barrier` land.
  template <std::invocable<const Var<int>&, const Barrier&> Fill>
  void produce(const Fill& fill, KILN_WHERE) {
    const auto call = [&](const auto& stage, const auto& untyped_barrier) {
      const Barrier barrier(untyped_barrier);
      fill(detail::typed<int>(stage), barrier);
    };
    pipeline_.produce(call, where);
  }

  /// For the threads that consume. Waits until the next stage is full, and gives its number.
  Var<int> wait(KILN_WHERE) { return detail::typed<int>(pipeline_.wait(where)); }

  /// Says that this warp has finished with a stage. All its lanes must call it.
  void release(const Var<int>& stage, KILN_WHERE) const {
    // A warp's arrival may overtake its own reads, and TMA would overwrite what they wait for.
    detail::perform(detail::Op::async_fence, {}, where);
    pipeline_.release(untyped_of(stage), where);
  }

 private:
  detail::untyped::Pipeline pipeline_;
};

}  // namespace kiln
