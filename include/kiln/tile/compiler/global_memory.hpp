// Loads and stores of tiles: the addresses, the masks and the vectors of each thread.
#pragma once

#include <kiln/tile/compiler/access.hpp>

namespace kiln::detail::untyped::tile_compiler {

inline void store_if(const Value& mask, Value& place, const Value& value, bool predicates) {
  if (predicates) return perform(Op::masked_store, {address_of(place), mask, value});
  if_(mask, [&] { place = value; });
}

/// A thread's share of a load, a word for each vector. Words are taken apart only when all have
/// been asked for, so that no load waits for the one before.
class LoadedWords {
 public:
  LoadedWords(const Access& load, const RegisterLayout& layout)
      : element_(load.element()),
        layout_(layout),
        vector_(load.vector_in(layout)),
        words_(local_array(repeated(zero(element_), vector_.width).type(),
                           layout.registers() / vector_.width)) {}

  const RegisterLayout& layout() const { return layout_; }
  Value& operator()(const Slot& slot) const {
    return at(words_, index_of(layout_.register_counts(), slot, vector_.steps()));
  }
  Registers unpack() const {
    const Registers to(element_, layout_);
    for_each_slot(layout_, vector_,
                  [&](const Slot& slot) { to.unpack(slot, vector_, (*this)(slot)); });
    return to;
  }

 private:
  const Type& element_;
  RegisterLayout layout_;
  Vector vector_;
  NodeId words_;
};

/// The part of a span that an access covers, as one thread of a layout sees it.
class Window {
 public:
  struct Options {
    bool predicates = false;   ///< Or else each mask is a branch.
    bool is_constant = false;  ///< Nothing writes the span while the kernel runs.
  };

  Window(const Access& access, const RegisterLayout& layout, const Options& options)
      : access_(access), layout_(layout), vector_(access.vector_in(layout)), options_(options) {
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
        const Value left = value_of(access.extents[axis]) - corner;
        stop_[axis] = from_here(left);
        is_covered_ &= left >= extent;
      } else if (layout.reach(axis) > extent) {
        stop_[axis] = from_here(extent);
      }
      if (!access.may_start_before[axis]) continue;
      start_[axis] = from_here(-corner);
      is_covered_ &= corner >= 0;
    }
    first_ = builder.snapshot(node_of(address_of(at(access.data, FromNode{origin}))));
  }

  Registers load() const {
    if (layout_.threads == 1) {
      const Registers to(access_.element(), layout_);
      if_(!is_covered_.value(), [&] { to.fill([&](const Slot&) { return access_.last; }); });
      for_each_inside([&](const Slot& slot) { to.set(slot, element(slot)); });
      return to;
    }
    const LoadedWords words(access_, layout_);
    load(words);
    return words.unpack();
  }

  void load(const LoadedWords& word) const {
    const Value padding = value_of(access_.last), outside = repeated(padding, vector_.width);
    with_masks(
        4,
        [&](const Slot& slot, const Conjunction& mask) {
          const Value loaded = read(word_at(element(slot), vector_.width), mask, outside);
          word(slot) = loaded;
        },
        [&](const Slot& slot) {
          const NodeId parts = local_array(access_.element(), vector_.width);
          word_at(at(parts, 0), vector_.width) = outside;
          for (const Value k : range(vector_.width - 1).unroll()) {
            const Slot each = advanced(slot, vector_.axis, k);
            const Value part = read(element(each), is_inside(each), padding);
            at(parts, k) = part;
          }
          word(slot) = word_at(at(parts, 0), vector_.width);
        });
  }

  void store(const Reader& source) const {
    if (layout_.threads == 1)
      return for_each_inside(
          [&](const Slot& slot) { write(value_of(source(slot)), element(slot), {}); });
    const Registers from(access_.element(), layout_, source);
    is_owner(layout_).guard([&] {
      with_masks(
          16,
          [&](const Slot& slot, const Conjunction& mask) {
            const Value word = from.pack(slot, vector_);
            write(word, word_at(element(slot), vector_.width), mask);
          },
          [&](const Slot& slot) {
            for (const Value k : range(vector_.width - 1).unroll()) {
              const Slot each = advanced(slot, vector_.axis, k);
              write(from(each), element(each), is_inside(each));
            }
          });
    });
  }

  void prefetch() const {
    is_owner(layout_).guard([&] {
      for_each_slot(layout_, vector_, [&](const Slot& slot) {
        is_inside(slot).guard([&] {
          perform(Op::prefetch, {apply(Op::address_bits, types::i64, {address_of(element(slot))})});
        });
      });
    });
  }

 private:
  /// A step along the contiguous axis comes last, so that it becomes the instruction's constant.
  Value& element(const Slot& slot) const {
    NodeId across = no_node;
    const auto offset = [&](std::size_t axis) {
      return register_offset(layout_, slot, axis) * value_of(access_.strides[axis]);
    };
    for (std::size_t axis = 0; axis < 3; ++axis) {
      if (axis == access_.axis || layout_.registers(axis) == 1) continue;
      across = node_of(across == no_node ? offset(axis) : value_of(across) + offset(axis));
    }
    const NodeId row =
        across == no_node
            ? first_
            : Builder::current().snapshot(node_of(address_of(at(first_, FromNode{across}))));
    return at(row, offset(access_.axis));
  }

  Value read(const Value& place, const Conjunction& mask, const Value& padding) const {
    if (options_.predicates)
      return perform(Op::masked_load, place.type(),
                     {address_of(place), mask.value(), padding, options_.is_constant});
    Value result = padding;
    mask.guard([&] { result = place; });
    return result;
  }

  void write(const Value& value, Value& place, const Conjunction& mask) const {
    if (access_.op == Op::add_tile)
      return mask.guard([&] { atomic(Op::atomic_add, place, {value}); });
    store_if(mask.value(), place, value, options_.predicates);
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

  /// Calls `whole` for each vector, and `by_parts` if it is only partly inside. As the corner is
  /// aligned, that is the last of a row. From `many` vectors on, a tile that lies inside gets code
  /// with no masks.
  void with_masks(int many, Callback<void(const Slot&, const Conjunction& mask)> whole,
                  Callback<void(const Slot&)> by_parts) const {
    const auto masked = [&] {
      for_each_slot(layout_, vector_, [&](const Slot& slot) {
        whole(slot, is_inside(slot, vector_.width));
        if (vector_.width <= access_.edge_multiple) return;
        Conjunction is_ragged = is_inside(slot);
        is_ragged &= !is_inside(slot, vector_.width).value();
        is_ragged.guard([&] { by_parts(slot); });
      });
    };
    if (layout_.registers() / vector_.width < many ||
        layout_.shape[vector_.axis] % vector_.width != 0)
      return masked();
    if_(
        is_covered_.value(),
        [&] {
          for_each_slot(layout_, vector_,
                        [&](const Slot& slot) { whole(slot, holds_element(layout_, slot)); });
        },
        masked);
  }

  /// For a block of one thread, which holds the whole tile. Its loops need no masks.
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
  Options options_;
  Conjunction is_covered_;  ///< Whether the whole tile lies inside the span.
  NodeId first_ = no_node;  ///< The address for the thread's first register, which may be outside.
  /// The registers' offsets that are inside, along each axis. `no_node` stands for no bound.
  std::array<NodeId, 3> start_{no_node, no_node, no_node}, stop_ = start_;
};

}  // namespace kiln::detail::untyped::tile_compiler
