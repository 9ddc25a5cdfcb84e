// The `wgmma` products that are still running. Each is waited for only when its sums are needed,
// and the stages that it reads are released then.
#pragma once

#include <deque>

#include <kiln/tile/compiler/staging.hpp>

namespace kiln::detail::untyped::tile_compiler {

class Flights {
 public:
  explicit Flights(Stages& stages) : stages_(stages) {}

  struct Release {
    VariableId tile;
    NodeId stage;
    bool may_be_none = false;  ///< The stage is then negative.
  };

  struct Flight {
    Product product;
    Registers sums;
    int groups;  ///< Of instructions.
    std::vector<Release> releases{};
  };

  void add(const Flight& flight) { running_.push_back(flight); }

  /// Waits for all up to the last one that `is_needed`.
  void finish(Callback<bool(const Flight&)> is_needed) {
    const auto last = std::find_if(running_.rbegin(), running_.rend(), is_needed);
    finish_all_but(static_cast<std::size_t>(last - running_.rbegin()));
  }

  void finish_sums(VariableId tile) {
    finish([&](const Flight& flight) { return flight.product.sums == tile; });
  }

  void finish_all_but(std::size_t kept) {
    if (running_.size() <= kept) return;
    int groups = 0;
    for (std::size_t k = running_.size() - kept; k < running_.size(); ++k)
      groups += running_[k].groups;
    perform(Op::wgmma_wait, {std::min(groups, 7)});
    for (; running_.size() > kept; running_.pop_front()) {
      const Flight& flight = running_.front();
      perform(Op::pin_registers, {flight.sums.layout().registers(), address_of(flight.sums[0])});
      for (const Release& each : flight.releases) {
        Conjunction exists;
        if (each.may_be_none) exists &= value_of(each.stage) >= 0;
        exists.guard([&] { stages_.release(each.tile, each.stage); });
      }
    }
  }

  /// Releases the tile's stage, now or when the last product that reads it has finished.
  void release(VariableId tile) {
    const auto reader = std::find_if(running_.rbegin(), running_.rend(), [&](const Flight& flight) {
      return flight.product.a.tile == tile || flight.product.b.tile == tile;
    });
    if (reader == running_.rend()) return stages_.release(tile, stages_.stage(tile));
    reader->releases.push_back({tile, stages_.stage(tile)});
  }

  /// At the end of a loop's body. `carried` is what the next trip takes to be running: the body's
  /// last product, with a variable for each stage that it may hold.
  void carry_over(const Flight& carried) {
    finish_all_but(1);
    const Builder builder = Builder::current();
    for (const Release& held : carried.releases) {
      NodeId stage = node_of(-1);
      if (!running_.empty()) {
        std::erase_if(running_.back().releases, [&](const Release& each) {
          if (each.tile == held.tile) stage = each.stage;
          return each.tile == held.tile;
        });
      }
      builder.assign(held.stage, stage);
    }
    running_ = {carried};
  }

 private:
  Stages& stages_;
  std::deque<Flight> running_;
};

}  // namespace kiln::detail::untyped::tile_compiler
