// `Pipeline`: a ring of stages that one thread fills and some warps read.
#pragma once

#include <concepts>

#include <kiln/tile/barrier.hpp>

namespace kiln {

struct PipelineOptions {
  int stages = 2;
  int consumer_warps = 1;     ///< In each block.
  bool is_multicast = false;  ///< A stage is free only once the whole cluster has released it.
};

/// Says whose turn it is at each stage. The stages themselves are yours, often `SharedTiles`. All
/// threads of the block, or of the cluster, must make it together.
class Pipeline {
  using Where = detail::SourceLocation;

 public:
  explicit Pipeline(const PipelineOptions& options, Where where = Where::current())
      : stages_(options.stages),
        blocks_(options.is_multicast ? cluster_size(where) : 1),
        words_(detail::declare_barriers(stages_, {1, options.consumer_warps * blocks_}, where)) {}

  /// For the one thread that produces. Waits until the next stage is free, and calls
  /// `fill(stage, barrier)`. The stage is full once the copies that were given `barrier` land.
  template <std::invocable<const Var<int>&, const Barrier&> Fill>
  void produce(const Fill& fill, Where where = Where::current()) {
    free(producer_.stage).wait(producer_.lap ^ 1, where);
    const Barrier barrier = full(producer_.stage);
    fill(Var<int>(producer_.stage), barrier);
    barrier.arrive(where);
    advance(producer_);
  }

  /// For the threads that consume. Waits until the next stage is full, and gives its number.
  Var<int> wait(Where where = Where::current()) {
    Var<int> stage(consumer_.stage, where);
    full(stage).wait(consumer_.lap, where);
    advance(consumer_);
    return stage;
  }

  /// Says that this warp has finished with a stage. All its lanes must call it.
  void release(const Var<int>& stage, Where where = Where::current()) const {
    syncwarp({}, where);
    const Var<int> lane = lane_id();
    if_(lane < blocks_,
        [&] { blocks_ > 1 ? free(stage).arrive_at(lane, where) : free(stage).arrive(where); });
  }

 private:
  struct Cursor {
    Var<int> stage = 0;
    Var<int> lap = 0;  ///< Only whether it is odd.
  };

  Barrier full(const Var<int>& stage) const { return Barrier(words_[stage]); }
  Barrier free(const Var<int>& stage) const { return Barrier(words_[stages_ + stage]); }

  void advance(Cursor& cursor) const {
    if_(++cursor.stage == stages_, [&] {
      cursor.stage = 0;
      cursor.lap ^= 1;
    });
  }

  int stages_, blocks_;
  Span<std::uint64_t> words_;
  Cursor producer_, consumer_;
};

}  // namespace kiln
