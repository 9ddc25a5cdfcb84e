// Loads and stores of tiles: the addresses, the masks and the vectors of each thread.
#pragma once

#include <kiln/tile/compiler/access.hpp>

namespace kiln::detail::untyped::tile_compiler {

/// The part of a span that an access covers, as one thread of a layout sees it.
class Window {
 public:
  Window(const Access& access, const RegisterLayout& layout)
      : access_(access), layout_(layout), vector_(access.vector_in(layout)) {
    const Builder builder = Builder::current();
    NodeId origin = builder.integer(0);
    for (std::size_t axis = 0; axis < 3; ++axis) {
      const int extent = layout.shape[axis];
      const Value corner = value_of(access.corner[axis]), first = thread_offset(layout, axis);
      const auto from_here = [&](const Value& count) {
        return builder.snapshot(node_of(as_int(max(min(count, extent), 0)) - first));
      };
      origin = node_of(value_of(origin) + (corner + first) * value_of(access.strides[axis]));
      if (!access.is_whole[axis]) {
        stop_[axis] = from_here(value_of(access.extents[axis]) - corner);
      } else if (layout.reach(axis) > extent) {
        stop_[axis] = from_here(extent);
      }
      if (access.may_start_before[axis]) start_[axis] = from_here(-corner);
    }
    origin_ = builder.snapshot(origin);
  }

  Registers load() const {
    const Registers to(access_.element(), layout_);
    const Value padding = value_of(access_.last);
    if (layout_.threads == 1) {
      if_(!is_covered(), [&] { to.fill([&](const Slot&) { return access_.last; }); });
      for_each_inside([&](const Slot& slot) { to.set(slot, element(slot)); });
      return to;
    }
    const Value outside = repeated(padding, vector_.width);
    for_each_slot(layout_, vector_, [&](const Slot& slot) {
      // A word is taken apart after its branch, so that no load waits for the one before.
      Value word = outside;
      const auto by_parts = [&] {
        const NodeId parts = local_array(access_.element(), vector_.width);
        word_at(at(parts, 0), vector_.width) = outside;
        for_each_part(slot,
                      [&](const Value& k, const Slot& each) { at(parts, k) = element(each); });
        word = word_at(at(parts, 0), vector_.width);
      };
      move_vector(slot, [&] { word = word_at(element(slot), vector_.width); }, by_parts);
      to.unpack(slot, vector_, word);
    });
    return to;
  }

  void store(const Reader& source) const {
    if (layout_.threads == 1)
      return for_each_inside([&](const Slot& slot) { write(slot, value_of(source(slot))); });
    const Registers from(access_.element(), layout_, source);
    is_owner(layout_).guard([&] {
      for_each_slot(layout_, vector_, [&](const Slot& slot) {
        const auto whole = [&] {
          if (vector_.width == 1) return write(slot, from(slot));
          const Value word = from.pack(slot, vector_);
          word_at(element(slot), vector_.width) = word;
        };
        move_vector(slot, whole, [&] {
          for_each_part(slot, [&](const Value&, const Slot& each) { write(each, from(each)); });
        });
      });
    });
  }

 private:
  /// The offset has 64 bits, in which the compiler can split off each register's constant.
  Value& element(const Slot& slot) const {
    NodeId offset = origin_;
    for (std::size_t axis = 0; axis < 3; ++axis) {
      if (layout_.registers(axis) == 1) continue;
      offset = node_of(value_of(offset) +
                       register_offset(layout_, slot, axis) * value_of(access_.strides[axis]));
    }
    return at(access_.data, FromNode{offset});
  }

  void write(const Slot& slot, const Value& value) const {
    if (access_.op == Op::store_tile) return void(element(slot) = value);
    atomic(Op::atomic_add, element(slot), {value});
  }

  /// Whether the `length` elements from a slot on are in the span and in the tile.
  Conjunction is_inside(const Slot& slot, int length = 1) const {
    Conjunction test;
    for (std::size_t axis = 0; axis < 3; ++axis) {
      const auto offset = [&] { return register_offset(layout_, slot, axis); };
      if (start_[axis] != no_node) test &= offset() >= value_of(start_[axis]);
      if (stop_[axis] != no_node)
        test &= offset() + (axis == vector_.axis ? length - 1 : 0) < value_of(stop_[axis]);
    }
    return test;
  }

  /// Only the last vector of a row can be partly inside, since the corner is aligned.
  void move_vector(const Slot& slot, Callback<void()> whole, Callback<void()> by_parts) const {
    if (vector_.width <= access_.edge_multiple) return is_inside(slot).guard(whole);
    if_(is_inside(slot, vector_.width).value(), whole, [&] { is_inside(slot).guard(by_parts); });
  }

  void for_each_part(const Slot& first, Callback<void(const Value& k, const Slot&)> visit) const {
    for (const Value k : range(vector_.width - 1).unroll()) {
      const Slot slot = advanced(first, vector_.axis, k);
      is_inside(slot).guard([&] { visit(k, slot); });
    }
  }

  // These two are for one thread, whose registers are the whole tile. Its loops need no masks.

  Value is_covered() const {
    Conjunction test;
    for (std::size_t axis = 0; axis < 3; ++axis) {
      if (start_[axis] != no_node) test &= value_of(start_[axis]) == 0;
      if (stop_[axis] != no_node) test &= value_of(stop_[axis]) == layout_.shape[axis];
    }
    return test.value();
  }

  void for_each_inside(Callback<void(const Slot&)> visit) const {
    const auto along = [&](std::size_t axis, Callback<void(NodeId)> inner) {
      if (start_[axis] == no_node && stop_[axis] == no_node)
        return repeat(layout_.shape[axis], 1, false, inner);
      const Value start = start_[axis] != no_node ? value_of(start_[axis]) : Value(0);
      for (const Value index : range(start, value_of(stop_[axis])))
        inner(index.handle().expression());
    };
    AxisOrder order{0, 1, 2};
    std::swap(order[access_.axis], order[2]);
    Slot slot{};
    along(order[0], [&](NodeId outer) {
      along(order[1], [&](NodeId middle) {
        along(order[2], [&](NodeId inner) {
          slot[order[0]] = outer, slot[order[1]] = middle, slot[order[2]] = inner;
          visit(slot);
        });
      });
    });
  }

  const Access& access_;
  RegisterLayout layout_;
  Vector vector_;
  NodeId origin_ = no_node;  ///< The offset of the thread's first register.
  /// The registers' offsets that are inside, along each axis. `no_node` stands for no bound.
  std::array<NodeId, 3> start_{no_node, no_node, no_node}, stop_ = start_;
};

}  // namespace kiln::detail::untyped::tile_compiler
