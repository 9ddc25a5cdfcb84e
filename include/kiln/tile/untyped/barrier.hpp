// Clusters of blocks, barriers in shared memory (`mbarrier`), and pipelines of those.
#pragma once

#include <kiln/tile/untyped/shared_tile.hpp>

namespace kiln::detail::untyped {

inline int cluster_size(SourceLocation where = SourceLocation::current()) {
  return static_cast<int>(volume(Builder::current(where).program().cluster));
}

inline Value cluster_rank() { return perform(Op::cluster_rank, types::i32); }

/// Returns `pointer`. Where bounds are checked, it raises unless the cluster has a block `rank`.
inline Value checked_for_rank(const Operand& pointer, const Value& rank) {
  return bounds_check_at(pointer, cluster_size(), 1).row(rank).data();
}

inline Span cluster_shared(const Span& own, const Value& rank, SourceLocation where = {}) {
  Builder::current(where);
  const Value data = checked_for_rank(own.data(), rank);
  const Value other = perform(Op::cluster_shared, data.type(), {data, rank});
  return Span({other.handle().place(), own.shape().extents, own.shape().strides});
}

/// `count` new barriers for each number of arrivals. They are ready after `publish_barriers`.
inline Span declare_barriers(int count, std::initializer_list<int> arrivals, SourceLocation where) {
  constexpr int most_arrivals = 65535;
  for (const int each : arrivals) {
    demand(count >= 1 && each >= 1 && each <= most_arrivals, where,
           {"cannot make ", count, " barriers that each wait for ", each,
            " arrivals. There must be at least one, with 1 to ", most_arrivals, " arrivals"});
  }
  const Span words = shared(types::u64, {count * std::ssize(arrivals)});
  if_(thread_rank() == 0, [&] {
    int first = 0;
    for (const int each : arrivals) {
      for (const Value k : range(first, first + count))
        perform(Op::barrier_init, {address_of(words[k]), each});
      first += count;
    }
  });
  return words;
}

/// Makes new barriers ready for use. All threads of the cluster must call it.
inline void publish_barriers() {
  if_(thread_rank() == 0, [] { perform(Op::barrier_publish); });
  perform(cluster_size() > 1 ? Op::cluster_sync : Op::syncthreads);
}

class Barrier {
 public:
  /// `word` is an element of what `declare_barriers` gives.
  explicit Barrier(const Value& word) : address_(address_of(word)) {}

  const Value& address() const { return address_; }

  void arrive(SourceLocation where = {}) const {
    access(Op::arrive, types::nothing, {address_}, std::memory_order_release, where);
  }

  void arrive_at(const Value& rank, SourceLocation where = {}) const {
    Builder::current(where);
    access(Op::arrive_at, types::nothing, {checked_for_rank(address_, rank), rank},
           std::memory_order_release, where);
  }

  void wait(const Value& phase, SourceLocation where = {}) const {
    const auto is_in_progress = [&] {
      const NodeId has_ended = access(Op::has_ended, types::boolean, {address_, phase},
                                      std::memory_order_relaxed, where);
      return (!value_of(has_ended)).handle().take();
    };
    record_while(is_in_progress, [] {}, where);
  }

 private:
  static NodeId access(Op op, const Type& type, Operands operands, std::memory_order order,
                       SourceLocation where) {
    const Builder builder = Builder::current(where);
    return builder.perform(make_operation(builder.program(), op, type, nodes_of(operands),
                                          builder.where(),
                                          AtomicOptions{order, MemoryScope::block}));
  }

  Value address_;
};

class Pipeline {
 public:
  /// With `producer_warps`, all their threads fill each stage by `cp.async`. Else one thread does,
  /// by TMA.
  Pipeline(int stages, int consumer_warps, bool is_multicast, int producer_warps = 0,
           SourceLocation where = {})
      : stages_(stages),
        has_producer_warps_(producer_warps > 0),
        blocks_(is_multicast ? cluster_size(where) : 1),
        words_(declare_barriers(stages_,
                                {std::max(producer_warps * warp_size, 1),
                                 consumer_warps * (has_producer_warps_ ? warp_size : blocks_)},
                                where)) {}

  void produce(Callback<void(const Value& stage, const Barrier&)> fill, SourceLocation where = {}) {
    free(producer_.stage).wait(producer_.phase ^ 1, where);
    const Barrier barrier = full(producer_.stage);
    fill(producer_.stage, barrier);
    if (has_producer_warps_) perform(Op::expect_copies, {barrier.address()});
    barrier.arrive(where);
    advance(producer_);
  }

  Value wait(SourceLocation where = {}) {
    Builder::current(where);
    Value stage = consumer_.stage;
    full(stage).wait(consumer_.phase);
    advance(consumer_);
    return stage;
  }

  void release(const Value& stage, SourceLocation where = {}) const {
    Builder::current(where);
    // Where threads write the stage, compute-sanitizer needs each reader's own arrival.
    if (has_producer_warps_) return free(stage).arrive();
    syncwarp();
    const Value lane = lane_id();
    if_(lane < blocks_, [&] { blocks_ > 1 ? free(stage).arrive_at(lane) : free(stage).arrive(); });
  }

 private:
  struct Cursor {
    Value stage = 0;
    Value phase = 0;  ///< Flips with each trip around the ring.
  };

  Barrier full(const Value& stage) const { return Barrier(words_[stage]); }
  Barrier free(const Value& stage) const { return Barrier(words_[stages_ + stage]); }

  void advance(Cursor& cursor) const {
    if_((cursor.stage += 1) == stages_, [&] {
      cursor.stage = 0;
      cursor.phase ^= 1;
    });
  }

  int stages_;
  bool has_producer_warps_;
  int blocks_;
  Span words_;
  Cursor producer_, consumer_;
};

}  // namespace kiln::detail::untyped
