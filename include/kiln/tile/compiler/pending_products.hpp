// The `wgmma` products that are still running, and the stages that the producer is waiting to get
// back. A product is waited for only when its sums are needed, and releases its stages then.
#pragma once

#include <deque>

#include <kiln/tile/compiler/staging.hpp>

namespace kiln::detail::untyped::tile_compiler {

/// A stage that goes back to the producer when a product has finished.
struct Release {
  VariableId tile;
  NodeId stage;
  bool may_be_none = false;  ///< The stage is then a variable, which is negative for none.
};

struct PendingProduct {
  Product product;
  Registers sums;
  std::vector<Release> releases{};
  bool runs_beside_code = false;  ///< Other code overlaps it, and its wait must stay after that.
};

class PendingProducts {
 public:
  PendingProducts(const TileGraph& graph, const Block& block, Stages& stages)
      : graph_(graph), block_(block), stages_(stages) {}

  void add(const PendingProduct& pending) { running_.push_back(pending); }

  /// Waits for all products up to the last one that `is_needed`.
  void finish(Callback<bool(const PendingProduct&)> is_needed) {
    const auto last = std::find_if(running_.rbegin(), running_.rend(), is_needed);
    finish_all_but(static_cast<std::size_t>(last - running_.rbegin()));
  }

  void finish_sums(VariableId tile) {
    finish([&](const PendingProduct& pending) { return pending.product.sums == tile; });
  }

  void finish_all() { finish_all_but(0); }

  /// Records code that may not run, and that starts no product. Those that are running go on.
  void keep_across(Callback<void()> record) {
    const std::deque<PendingProduct> outer = running_;
    for (PendingProduct& pending : running_) pending.releases.clear();
    record();
    running_ = outer;
  }

  /// At the end of a loop's body. `carried` is what the next trip takes to be running: the body's
  /// last product, with a variable for each stage that it may hold.
  void carry_over(const PendingProduct& carried) {
    finish_all_but(1);
    for (const Release& held : carried.releases) {
      NodeId stage = node_of(-1);
      for (const PendingProduct& pending : running_) {
        for (const Release& each : pending.releases)
          stage = each.tile == held.tile ? each.stage : stage;
      }
      Builder::current().assign(held.stage, stage);
    }
    running_ = {carried};
  }

  /// Waits for a tile that the producer loads.
  void acquire(VariableId tile) {
    stages_.acquire(tile);
    if (graph_[graph_.flow(tile).definition].loop != no_step) held_.push_back(tile);
  }

  /// The caller will release the tile's stage.
  void take_over(VariableId tile) { std::erase(held_, tile); }

  /// Releases the tiles of the step's own region that nothing uses after it.
  void release_after(StepId step) {
    std::erase_if(held_, [&](VariableId tile) {
      const Flow& flow = graph_.flow(tile);
      const bool is_spent =
          graph_[flow.definition].region == graph_[step].region && flow.last_use < graph_[step].end;
      if (is_spent) release(tile);
      return is_spent;
    });
  }

  /// For a jump to the end of a loop's body, or out of it.
  void release_within(StepId loop) {
    for (const VariableId tile : held_) {
      if (graph_.contains(loop, graph_.flow(tile).definition)) release(tile);
    }
  }

 private:
  void finish_all_but(std::size_t kept) {
    if (running_.size() <= kept) return;
    int groups = 0;
    for (std::size_t k = running_.size() - kept; k < running_.size(); ++k)
      groups += row_pieces(running_[k].sums.layout());
    if (running_[running_.size() - kept - 1].runs_beside_code) block_.fence_schedule();
    perform(Op::wgmma_wait, {std::min(groups, most_pending_wgmmas)});
    for (; running_.size() > kept; running_.pop_front()) {
      const PendingProduct& pending = running_.front();
      perform(Op::pin_registers, {pending.sums.layout().registers(), address_of(pending.sums[0])});
      for (const Release& each : pending.releases) {
        Conjunction exists;
        if (each.may_be_none) exists &= value_of(each.stage) >= 0;
        exists.guard([&] { stages_.release(each.tile, each.stage); });
        // Marks the stage as released, or the next trip would release it again.
        if (each.may_be_none) Builder::current().assign(each.stage, node_of(-1));
      }
    }
  }

  /// Releases the tile's stage now, or when the last product that reads the tile has finished.
  void release(VariableId tile) {
    const auto reader =
        std::find_if(running_.rbegin(), running_.rend(),
                     [&](const PendingProduct& pending) { return pending.product.reads(tile); });
    if (reader == running_.rend()) return stages_.release(tile, stages_.stage(tile));
    reader->releases.push_back({tile, stages_.stage(tile)});
  }

  const TileGraph& graph_;
  const Block& block_;
  Stages& stages_;
  std::deque<PendingProduct> running_;
  Table held_;
};

}  // namespace kiln::detail::untyped::tile_compiler
