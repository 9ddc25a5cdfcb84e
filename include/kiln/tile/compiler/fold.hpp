// Reductions and scans of tiles. Each step folds the lowest bits of an axis, which are all of
// registers, of lanes or of warps, and leaves a smaller tile of totals.
#pragma once

#include <numeric>

#include <kiln/tile/compiler/block.hpp>

namespace kiln::detail::untyped::tile_compiler {

class Fold {
 public:
  using Combine = std::function<Value(const Value&, const Value&)>;

  Fold(Block& block, NodeId identity, bool commutes, Combine combine)
      : block_(block),
        type_(*Builder::current().program()[identity].type),  // g++ 13 warns of `Builder::type`.
        identity_(identity),
        commutes_(commutes),
        combine_(std::move(combine)) {}

  /// The result's shape is `shape`, and its layout the projection of the tile's.
  Registers reduce(const Reader& tile, const RegisterLayout& layout, const TileShape& shape,
                   int axes) {
    Part part{layout, masked(tile, layout)};
    // A core has the whole tile, and would add up a leading axis in one run.
    if (commutes_ && (layout.threads > 1 || (axes & 0b100) != 0))
      part = fold_all_registers(part, axes);
    for (std::size_t axis = 3; axis-- > 0;) {
      while ((axes >> axis & 1) != 0 && !is_folded(part.layout, axis))
        part = fold_lowest(part, axis, nullptr);
    }
    return {type_, layout.projected(shape), part.read};
  }

  /// The total of all elements. Every thread gets the same bits.
  Value reduce(const Reader& tile, const RegisterLayout& layout) {
    const Value total = reduce(tile, layout, {1, 1, 1}, 0b111)[0];
    // A product may have been fused into each lane's first sum.
    return lanes_may_differ_ && !type_.is_integer() ? shuffle(Op::shfl, total, 0) : total;
  }

  Registers scan(const Reader& tile, const RegisterLayout& layout, std::size_t axis) {
    return prefixes({layout, masked(tile, layout)}, axis, true);
  }

 private:
  /// A tile on its way to being folded. Its padding is the identity.
  struct Part {
    RegisterLayout layout;
    Reader read;

    Value operator()(const Slot& slot) const {
      return value_of(Builder::current().snapshot(read(slot)));
    }
  };

  /// Where a scan wants, for each element, the total of those before it in its group.
  struct Prefixes {
    Registers of_each;
    bool are_inclusive;
    int group = 1;  ///< The registers that have become one.
  };

  Value identity() const { return value_of(identity_); }
  Registers identities(const RegisterLayout& layout) const {
    return {type_, layout, [&](const Slot&) { return identity_; }};
  }

  Reader masked(const Reader& tile, const RegisterLayout& layout) const {
    return [=, this](const Slot& slot) {
      const Conjunction is_element = holds_element(layout, slot);
      if (is_element.is_certain()) return tile(slot);
      Value value = identity();
      is_element.guard([&] { value = value_of(tile(slot)); });
      return node_of(value);
    };
  }

  static bool is_folded(const RegisterLayout& layout, std::size_t axis) {
    return layout.spread(axis) == 0 && layout.shape[axis] == 1;
  }

  /// The layout of the totals of each 2^`count` neighbours.
  static RegisterLayout coarser(RegisterLayout layout, std::size_t axis, int count) {
    layout.shape[axis] = ((layout.shape[axis] - 1) >> count) + 1;
    for (CoordinateBit& bit : layout.bits) {
      if (bit.axis == axis && (bit.place -= count) < 0) bit = {};
    }
    return layout;
  }

  /// Combines each slot of `part` into the slot of `totals` that `target` gives, in order.
  void accumulate(const Part& part, const Registers& totals, Callback<Slot(const Slot&)> target,
                  const Prefixes* prefixes = nullptr) const {
    for_each_slot(part.layout, [&](const Slot& slot) {
      const Value before = totals(target(slot)), after = combine_(before, part(slot));
      totals.set(target(slot), after);
      if (prefixes != nullptr)
        prefixes->of_each.set(slot, prefixes->are_inclusive ? after : before);
    });
  }

  /// Where the order does not matter, each thread first combines all that it has. The threads that
  /// differ then line up along one axis, with the lanes first.
  Part fold_all_registers(Part part, int axes) const {
    if ((axes & 0b100) != 0) part = fold_interleaved(part);
    RegisterLayout layout = part.layout;
    const auto line = static_cast<std::size_t>(log2_floor(axes));
    int place = 0;
    for (CoordinateBit& bit : layout.bits) {
      if (bit.axis != no_axis && (axes >> bit.axis & 1) != 0) bit = {line, place++};
    }
    for (std::size_t axis = 0; axis < 3; ++axis) {
      if ((axes >> axis & 1) != 0) layout.shape[axis] = axis == line ? 1 << place : 1;
    }
    const Registers totals = identities(layout);
    accumulate(part, totals, [](const Slot& slot) { return slot; });
    return {layout, totals.reader()};
  }

  /// Several totals along the last axis keep a GPU's pipeline full, and fill a core's vectors.
  Part fold_interleaved(const Part& part) const {
    const TileShape counts = part.layout.register_counts();
    const bool is_core = part.layout.threads == 1;
    const int ways = is_core ? 32 : std::gcd(counts[2], std::max(4 / (counts[0] * counts[1]), 1));
    if (ways == 1 || counts[2] < 4 * ways) return part;
    RegisterLayout layout = part.layout;
    int place = log2_floor(ways);
    for (CoordinateBit& bit : layout.bits) {
      if (bit.axis == 2) bit.place = place++;
    }
    layout.shape[2] = 1 << place;
    const Registers totals = identities(layout);
    for_each_slot(part.layout, {2, ways}, [&](const Slot& first) {
      const Range lanes =
          counts[2] % ways == 0 ? range(ways) : range(min(counts[2] - value_of(first[2]), ways));
      for (const Value way : is_core ? lanes : lanes.unroll()) {
        const Slot total = with(first, 2, way);
        totals.set(total, combine_(totals(total), part(advanced(first, 2, way))));
      }
    });
    return {layout, totals.reader()};
  }

  Part fold_lowest(const Part& part, std::size_t axis, Prefixes* prefixes) {
    const RegisterLayout& layout = part.layout;
    const int spread = layout.spread(axis);
    if ((spread & 1) == 0) {
      // A core has the whole tile. In one run it would round far worse than a GPU's threads do.
      constexpr int longest_run_bits = 6;
      int count = spread != 0 ? log2_floor(lowest_bit(spread)) : log2_ceil(layout.shape[axis]);
      if (layout.threads == 1) count = std::min(count, longest_run_bits);
      const Registers totals = identities(coarser(layout, axis, count));
      accumulate(
          part, totals,
          [&](const Slot& slot) { return with(slot, axis, value_of(slot[axis]) >> count); },
          prefixes);
      if (prefixes != nullptr) prefixes->group = 1 << count;
      return {totals.layout(), totals.reader()};
    }

    std::vector<int> bits;  // Of the thread's index, all of lanes or all of warps.
    for (int place = 0; (spread >> place & 1) != 0; ++place) {
      const auto bit = static_cast<int>(std::ranges::find(layout.bits, CoordinateBit{axis, place}) -
                                        layout.bits.begin());
      if (place > 0 && std::cmp_less(bit, lane_bits) != std::cmp_less(bits[0], lane_bits)) break;
      bits.push_back(bit);
    }
    const Registers totals = identities(coarser(layout, axis, static_cast<int>(bits.size())));
    lanes_may_differ_ = std::cmp_less(bits[0], lane_bits);
    if (lanes_may_differ_) {
      for_each_slot(layout, [&](const Slot& slot) {
        totals.set(slot, fold_lanes(part(slot), bits, slot, prefixes));
      });
    } else {
      fold_warps(part, axis, bits, totals, prefixes);
    }
    return {totals.layout(), totals.reader()};
  }

  Value fold_lanes(Value total, const std::vector<int>& bits, const Slot& slot,
                   const Prefixes* prefixes) const {
    Value before = prefixes != nullptr && prefixes->are_inclusive ? total : identity();
    for (const int bit : bits) {
      const Value other = shuffle(Op::shfl_xor, total, 1 << bit),
                  is_upper = (thread_idx() & 1 << bit) != 0;
      if (prefixes != nullptr) if_(is_upper, [&] { before = combine_(other, before); });
      total = commutes_ ? combine_(total, other)
                        : combine_(select(is_upper, other, total), select(is_upper, total, other));
    }
    if (prefixes != nullptr) prefixes->of_each.set(slot, before);
    return total;
  }

  /// Each warp writes its values to shared memory, and then combines those of its whole group.
  void fold_warps(const Part& part, std::size_t axis, const std::vector<int>& bits,
                  const Registers& totals, const Prefixes* prefixes) const {
    const RegisterLayout& layout = part.layout;
    int folded = 0;
    for (const int bit : bits) folded |= 1 << bit;
    int members = 1 << bits.size();
    while (deposit(members - 1, folded) >= layout.threads) --members;
    const int apart = ((1 << layout.thread_bits()) - 1) & ~folded & ~layout.threads_along(no_axis);
    const int groups = 1 << count_ones(apart);
    const TileShape counts = layout.register_counts();
    const SharedArray buffer = block_.allocate(type_, layout.registers() * members * groups);
    const Value group = thread_field(layout.threads, apart);
    const Value own = thread_offset(layout, axis) & ((1 << bits.size()) - 1);
    const auto of_member = [&](const Slot& slot, const Operand& member) -> Value& {
      return at(buffer.data, (index_of(counts, slot) * members + member) * groups + group);
    };

    block_.prepare(AccessKind::write, buffer.resource);
    is_owner(layout).guard([&] {
      for_each_slot(layout, [&](const Slot& slot) {
        const Value value = part(slot);
        of_member(slot, own) = value;
      });
    });
    block_.prepare(AccessKind::read, buffer.resource);

    constexpr int few = 8;
    const bool lanes_can_share =
        prefixes == nullptr && apart % warp_size == 0 && count_ones(members) == 1;
    for_each_slot(layout, [&](const Slot& slot) {
      if (members > few && lanes_can_share) {
        std::vector<int> lanes(bits.size());
        std::iota(lanes.begin(), lanes.end(), 0);
        return totals.set(
            slot, fold_lanes(of_member(slot, thread_idx() & (members - 1)), lanes, slot, nullptr));
      }
      Value total = of_member(slot, 0);
      if (prefixes != nullptr)
        prefixes->of_each.set(slot, prefixes->are_inclusive ? total : identity());
      for (const Value member : range(1, members).unroll()) {
        const Value after = combine_(total, of_member(slot, member));
        if (prefixes != nullptr)
          if_(member == own,
              [&] { prefixes->of_each.set(slot, prefixes->are_inclusive ? after : total); });
        total = after;
      }
      totals.set(slot, total);
    });
  }

  Registers prefixes(const Part& part, std::size_t axis, bool are_inclusive) {
    if (is_folded(part.layout, axis)) return {type_, part.layout, part.read};
    Prefixes own{{type_, part.layout}, are_inclusive};
    const Part totals = fold_lowest(part, axis, &own);
    if (is_folded(totals.layout, axis)) return own.of_each;
    const Registers carries = prefixes(totals, axis, false);
    for_each_slot(part.layout, [&](const Slot& slot) {
      own.of_each.set(slot, combine_(carries(with(slot, axis, value_of(slot[axis]) / own.group)),
                                     own.of_each(slot)));
    });
    return own.of_each;
  }

  Block& block_;
  const Type& type_;
  NodeId identity_;
  bool commutes_;
  Combine combine_;
  bool lanes_may_differ_ = false;
};

}  // namespace kiln::detail::untyped::tile_compiler
