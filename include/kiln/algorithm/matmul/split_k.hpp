// Adds up the parts of a tile whose depth is split among blocks, in the launch that computes them.
//
// The parts form a tree. Each block leaves its sums in memory and draws a ticket. The last of a
// group adds up the group's sums, in the order of their parts, and goes on to the next level. So
// no block waits for another, and the result does not depend on which came last.
#pragma once

#include <kiln/algorithm/matmul/tile_functions.hpp>
#include <kiln/algorithm/matmul/tile_scheduler.hpp>
#include <kiln/runtime/memory/allocation.hpp>

namespace kiln::detail::untyped::matmul {

/// The memory of one launch: a tile of sums and a counter for each part.
class SplitArguments : Immovable {
 public:
  SplitArguments(const Type& sum, const Tiling& tiling, const gemm::Split& split, Index split_tiles,
                 SourceLocation where)
      : fan_in(static_cast<unsigned>(split.fan_in)) {
    const Index slots = split_tiles * split.parts * tiling.cluster;
    if (slots == 0) return;
    // Sizes that recur come from the pool at once.
    const auto rounded = static_cast<Index>(std::bit_ceil(static_cast<std::size_t>(slots)));
    const Index elements[] = {rounded * tiling.rows * tiling.columns};
    sums_ = AnyArray(elements, static_cast<Index>(sum.size), where);
    take_counters(rounded, where);
  }

  Argument sums() const { return argument(sums_); }
  Argument counters() const { return argument(counters_); }

  unsigned fan_in;
  /// Greater than all that the counters hold, so that they need no clearing between launches.
  std::uint64_t first_ticket = 0;

 private:
  static Argument argument(const AnyArray& array) {
    static constexpr Index empty[] = {0, 0, 1};
    return array.rank() != 0 ? array.argument() : Argument{empty};
  }

  struct Launches {
    std::atomic<std::uint64_t> count{0};
  };

  void take_counters(Index count, SourceLocation where) {
    // The odd size keeps other arrays from taking this block between two products.
    const Index elements[] = {std::max<Index>(count, 1024) + 3};
    counters_ = AnyArray(elements, sizeof first_ticket, where);
    Allocation& block = *counters_.provenance.block;
    const std::uint64_t generation = counters_.provenance.generation;
    if (block.split_k_generation != generation)
      zero_bytes(counters_.target(), counters_.size_bytes());
    // A graph that is being captured is a second owner, and may never run the clearing.
    if (block.owners == 1) block.split_k_generation = generation + 1;
    first_ticket = ++process_wide<Launches>().count * fan_in_limit;
  }

  static constexpr std::uint64_t fan_in_limit = 1024;
  AnyArray sums_, counters_;
};

/// The constructor declares parameters for the sums, the counters, the fan-in and the first ticket.
class PartialSums {
 public:
  explicit PartialSums(const Type& sum)
      : sums_(Shape::from_parts(Builder::current().add_parameter(pointer_to(sum), 1))) {
    promise(sums_, {.is_contiguous = true, .is_aligned = true});
  }

  /// Returns whether this block now has the sums of the whole depth.
  Value combine(AnyTile& sums, const Job& job, int threads) const {
    // `number` is this block's among the `count` sums of a level, whose slots are `apart`.
    Value number = job.part, count = job.parts, apart = 1U, goes_on = true;
    while_([&] { return count > 1 && goes_on; },
           [&] {
             const Value own = number % fan_in_, first = number - own;
             const Value members = min(count - first, fan_in_);
             const Value base = job.split_tile * job.parts + first * apart;
             if_(members > 1, [&] {
               tiles::store(Op::store_tile, slot(sums, base + own * apart, true), origin(),
                            in_panels(sums));
               // No other group, at any level, has the same second member.
               goes_on = draw_ticket(base + apart) == members - 1;
               if_(goes_on, [&] { add_group(sums, base, apart, own, members, threads); });
             });
             number /= fan_in_;
             count = (count - 1) / fan_in_ + 1;
             apart *= fan_in_;
           });
    return goes_on;
  }

 private:
  /// A slot holds panels of this many columns, so that the lanes of a warp access neighbours. With
  /// another number than a power of two, that shape would move elements between threads.
  static Index panel_of(const AnyTile& sums) {
    return std::has_single_bit(static_cast<unsigned>(sums.extent(1))) ? 8 : sums.extent(1);
  }

  static NodeIds origin() { return nodes_of({Index{0}, Index{0}, Index{0}}); }
  static AnyTile in_panels(const AnyTile& sums) {
    return reshaped(sums, {sums.extent(0), -1, panel_of(sums)});
  }

  /// A tile of the sums in memory. It has no rows where `exists` is false.
  Shape slot(const AnyTile& sums, const Value& number, const Value& exists) const {
    const Index rows = sums.extent(0), columns = sums.extent(1), panel = panel_of(sums);
    const NodeId data =
        Shape::unbounded(sums_.data).row(node_of(as_index(number) * (rows * columns))).data;
    return Shape::from_parts(nodes_of({FromNode{data}, select(exists, rows, Index{0}),
                                       columns / panel, panel, panel, rows * panel, Index{1}}));
  }

  Value draw_ticket(const Value& slot) const {
    atomic(Op::atomic_max, counters_[slot], {first_ticket_});
    return atomic(Op::atomic_add, counters_[slot], {std::uint64_t{1}},
                  {std::memory_order_acq_rel}) -
           first_ticket_;
  }

  void add_group(AnyTile& sums, const Value& base, const Value& apart, const Value& own,
                 const Value& members, int threads) const {
    const Index rows = sums.extent(0), columns = sums.extent(1), panel = panel_of(sums);
    const Type& type = sums.element();
    // The first two commute, so a block that has one of them need not read it.
    const Value has_own = own < 2;
    if_(!has_own, [&] { tiles::assign(sums, zero_tile(type, {rows, columns})); });
    // Small tiles are read several at a time, since each trip waits for memory.
    constexpr Index most_bytes = 256;  // In a thread.
    const auto together = static_cast<int>(std::clamp<Index>(
        most_bytes * threads / (rows * columns * size_of(type)), 1, rows == 1 ? 4 : 8));
    for (const Value first : range(as_unsigned(has_own), members, together).unroll(1)) {
      std::vector<AnyTile> parts;
      parts.reserve(static_cast<std::size_t>(together));
      for (int k = 0; k < together; ++k) {
        const Value member = select(first + k == own && has_own, 0U, first + k);
        const Index extents[] = {rows, columns / panel, panel};
        parts.push_back(
            tiles::load(slot(sums, base + member * apart, k == 0 || first + k < members), origin(),
                        extents, node_of(zero(type))));
      }
      for (const AnyTile& part : parts) add_to(sums, reshaped(part, {rows, columns}));
    }
  }

  Shape sums_;
  Span counters_ = span_parameter(types::u64, 1);
  Value fan_in_ = parameter(types::u32), first_ticket_ = parameter(types::u64);
};

}  // namespace kiln::detail::untyped::matmul
