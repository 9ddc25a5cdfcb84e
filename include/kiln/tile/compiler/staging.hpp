// The tiles that live in shared memory, and the pipelines that bring them there ahead of their use.
#pragma once

#include <kiln/tile/compiler/plan.hpp>
#include <kiln/tile/compiler/replay.hpp>
#include <kiln/tile/compiler/shared_memory.hpp>
#include <kiln/tile/untyped/tma.hpp>

namespace kiln::detail::untyped::tile_compiler {

/// A tensor map that each launch makes of an argument.
struct MapArgument {
  MapSource source;
  std::array<int, 2> box;
};

class Stages {
 public:
  Stages(const Analysis& analysis, const Plan& plan, Block& block)
      : analysis_(analysis), graph_(analysis.graph), plan_(plan), block_(block) {
    for (const auto& [tile, staging] : plan.stagings) {
      const Type& type = graph_.element(tile);
      Builder::current(graph_.definition(tile).where);
      rings_.try_emplace(tile, staging, SharedTiles(type, staging.stages, staging.layout(type)),
                         block.new_resource());
    }
    if (!plan.producer) return;
    // The barriers come after all tiles, whose alignment would leave gaps between them.
    for (auto& [tile, ring] : rings_) {
      if (!ring.staging.is_produced) continue;
      if (!plan.producer_copies)
        ring.map.emplace(static_cast<int>(ring.staging.source.axes.size()));
      ring.pipeline.emplace(ring.staging.stages, plan.threads / warp_size,
                            ring.staging.is_multicast,
                            plan.producer_copies ? warpgroup_size / warp_size : 0);
    }
    if_(thread_idx() == plan.threads, [&] {
      for (const auto& [tile, ring] : rings_) {
        if (ring.map) perform(Op::prefetch_map, {ring.map->parameter()});
      }
    });
    publish_barriers();
  }

  /// In the order of their parameters.
  std::vector<MapArgument> maps() const {
    std::vector<MapArgument> all;
    for (const auto& [tile, ring] : rings_) {
      const TileLayout layout = ring.tiles.layout();
      const int blocks = ring.staging.is_multicast ? cluster_size() : 1;
      if (ring.map)
        all.push_back({ring.staging.source, {layout.rows / blocks, layout.panel_columns()}});
    }
    return all;
  }

  /// For all the tiles that the next instructions read.
  void prepare_to_read(std::initializer_list<VariableId> tiles) {
    Resources resources = 0;
    for (const VariableId tile : tiles) {
      const Ring& ring = rings_.at(tile);
      if (!ring.staging.is_produced) resources |= ring.resource;
    }
    block_.prepare(AccessKind::read, resources);
  }

  /// The tile with its padding, in the stage that has it now unless another is given.
  SharedTile find(VariableId tile, NodeId stage = no_node) const {
    const Ring& ring = rings_.at(tile);
    const SharedTile stored = ring.tiles[FromNode{stage != no_node ? stage : ring.stage}];
    return ring.staging.is_transposed ? stored.transpose() : stored;
  }

  void write(VariableId tile, const Registers& values) {
    const Ring& ring = rings_.at(tile);
    block_.prepare(AccessKind::write, ring.resource);
    const SharedTile stored = ring.tiles[0];
    write_shared(ring.staging.is_transposed ? stored.transpose() : stored, values);
    publish();
  }

  // With a producer, the other threads wait for each tile where its load is, and then release it.

  void acquire(VariableId tile) {
    Ring& ring = rings_.at(tile);
    ring.stage = Builder::current().snapshot(node_of(ring.pipeline->wait()));
  }

  NodeId stage(VariableId tile) const { return rings_.at(tile).stage; }
  void release(VariableId tile, NodeId stage) const {
    // A thread's arrival may overtake its own reads, and TMA would overwrite what they wait for.
    if (rings_.at(tile).map && is_read_by_threads(tile, tile)) perform(Op::async_fence);
    rings_.at(tile).pipeline->release(value_of(stage));
  }

  /// Records all that the producer does.
  void produce() {
    Replay replay(graph_, *plan_.producer);
    replay.run(0, graph_.size(), [&](StepId step) {
      const auto ring =
          graph_.does(step, Op::load_tile) ? rings_.find(graph_.target(step)) : rings_.end();
      if (ring == rings_.end() || !ring->second.pipeline) return;
      if (plan_.producer_copies) {
        return ring->second.pipeline->produce([&](const Value& stage, const Barrier& /*full*/) {
          copy(ring->first, replay, stage, warpgroup_size);
        });
      }
      NodeIds corner = ring->second.staging.source.corner;
      for (NodeId& index : corner) index = replay.copy(index);
      ring->second.pipeline->produce([&](const Value& stage, const Barrier& full) {
        const auto load = ring->second.staging.is_multicast ? tma_multicast : tma_load;
        load(ring->second.tiles[stage], *ring->second.map, corner, full, {});
      });
    });
  }

  /// The copies of one loop by cp.async. Each trip starts the copies for `stages` - 1 trips later.
  class Copies {
   public:
    /// Starts the copies of the first trips.
    Copies(Stages& stages, StepId loop)
        : stages_(stages), graph_(stages.graph_), loop_(loop), slice_(stages.analysis_, loop) {
      for (const auto& [tile, ring] : stages.rings_) {
        if (!is_own(tile)) continue;
        const StepId step = graph_.flow(tile).definition;
        slice_.add(step, graph_.operation(step).operands);
        resources_ |= ring.resource;
        ahead_ = ring.staging.stages - 1;
      }
      if (ahead_ == 0) return;
      stages_.block_.prepare(AccessKind::write, resources_);
      stages_.block_.forget(resources_);
      next_ = Builder::current().snapshot(node_of(0));
      for (const Value trip : range(ahead_).unroll(1))
        fetch(graph_[loop].statement.value, trip, trip);
    }

    void start_trip() {
      if (ahead_ == 0) return;
      perform(Op::wait_copies, {ahead_ - 1});
      stages_.publish();
      stages_.block_.barrier();
      const Builder builder = Builder::current();
      const NodeId stage = builder.snapshot(next_);
      builder.assign(next_, node_of(select(value_of(stage) == ahead_, 0, value_of(stage) + 1)));
      fetch(graph_[loop_].statement.target, ahead_,
            select(value_of(stage) == 0, ahead_, value_of(stage) - 1));
      for (auto& [tile, ring] : stages_.rings_) {
        if (is_own(tile)) ring.stage = stage;
      }
    }

   private:
    bool is_own(VariableId tile) const {
      return stages_.rings_.at(tile).staging.is_copied_by_consumers() &&
             graph_[graph_.flow(tile).definition].parent == loop_;
    }

    void fetch(NodeId counter, const Value& trips, const Value& stage) {
      replay_later_trip(graph_, slice_, loop_, counter, trips, [&](StepId step, Replay& replay) {
        if (graph_.does(step, Op::load_tile) && stages_.plan_.is_copied(graph_.target(step)) &&
            is_own(graph_.target(step)))
          stages_.copy(graph_.target(step), replay, stage, stages_.plan_.threads);
      });
      perform(Op::commit_copies);
    }

    Stages& stages_;
    const TileGraph& graph_;
    StepId loop_;
    Slice slice_;
    Resources resources_ = 0;
    int ahead_ = 0;
    NodeId next_ = no_node;  ///< A variable with the stage of the next trip.
  };

 private:
  struct Ring {
    Ring(const Staging& planned, const SharedTiles& memory, Resources own)
        : staging(planned), tiles(memory), resource(own) {}

    const Staging& staging;
    SharedTiles tiles;
    Resources resource;
    NodeId stage = node_of(0);  ///< The stage that holds the tile now.
    std::optional<TensorMap> map;
    std::optional<Pipeline> pipeline;
  };

  /// Whether anything but `wgmma` reads the tile through `view`, which may be the tile itself.
  bool is_read_by_threads(VariableId tile, VariableId view) const {
    return std::ranges::any_of(graph_.flow(view).readers, [&](StepId step) {
      if (const auto product = plan_.products.find(step); product != plan_.products.end())
        return product->second.instruction != Instruction::wgmma || !product->second.reads(tile);
      const bool defines_view = graph_[step].statement.kind == Statement::Kind::declare &&
                                graph_.flow(graph_.target(step)).is_inline &&
                                graph_.is_view(graph_.target(step));
      return !defines_view || is_read_by_threads(tile, graph_.target(step));
    });
  }

  /// Starts to copy a tile to one of its stages, by `cp.async`.
  void copy(VariableId tile, Replay& replay, const Value& stage, int threads) const {
    const Access& load = *analysis_.load_of(tile);
    const Ring& ring = rings_.at(tile);
    const auto own = [&](NodeId node) { return value_of(replay.copy(node)); };
    // What pads the depth must be 0, and not the next tile's elements.
    const auto extent = [&](std::size_t axis) {
      if (!ring.staging.pads_depth) return own(load.extents[axis]);
      return min(own(load.extents[axis]), own(load.corner[axis]) + load.shape()[axis]);
    };
    const std::size_t inner = load.axis, outer = 3 - inner;
    const Value plane = own(load.corner[0]);
    const Value rows = load.is_whole[0] ? extent(outer)
                                        : select(plane >= 0 && plane < own(load.extents[0]),
                                                 extent(outer), Index{0});
    const Value data = address_of(at(replay.copy(load.data), plane * own(load.strides[0])));
    const Span matrix(Shape::from_parts(
        nodes_of({data, rows, extent(inner), own(load.strides[outer]), own(load.strides[inner])})));
    const Value row = own(load.corner[outer]), column = own(load.corner[inner]);
    if (ring.staging.transport == Transport::elements) {
      const bool turns = ring.staging.is_transposed != (inner == 1);
      return copy_runs(turns ? ring.tiles[stage].transpose() : ring.tiles[stage], matrix, row,
                       column, threads, 1);
    }
    if (load.may_start_before[1] || load.may_start_before[2])
      return copy_async(ring.tiles[stage], matrix, row, column, threads);
    copy_chunks(ring.tiles[stage], matrix, row, column, threads);
  }

  /// Shows `wgmma` what this thread has written to shared memory.
  void publish() const {
    if (plan_.uses(Instruction::wgmma)) perform(Op::async_fence);
  }

  const Analysis& analysis_;
  const TileGraph& graph_;
  const Plan& plan_;
  Block& block_;
  std::map<VariableId, Ring> rings_;
};

}  // namespace kiln::detail::untyped::tile_compiler
