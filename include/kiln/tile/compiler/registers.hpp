// One thread's share of a tile, as a local array, and the code that walks through it.
#pragma once

#include <functional>
#include <vector>

#include <kiln/ast/vectors.hpp>
#include <kiln/tile/compiler/layout.hpp>
#include <kiln/tile/untyped/fragment.hpp>

namespace kiln::detail::untyped::tile_compiler {

/// A thread's register along each axis, as expressions of type `int`.
using Slot = std::array<NodeId, 3>;

/// Records the value of the element in a slot. It is valid until the next assignment.
using Reader = std::function<NodeId(const Slot&)>;

inline Slot with(Slot slot, std::size_t axis, const Operand& index) {
  slot[axis] = index.node();
  return slot;
}

inline Slot advanced(const Slot& slot, std::size_t axis, const Operand& by) {
  return with(slot, axis, value_of(slot[axis]) + by);
}

/// Moves bit `k` of `value` to `places[k]`, or drops it if that is negative. It has no other bits.
inline Value move_bits(NodeId value, const std::vector<int>& places) {
  NodeId result = no_node;
  for (std::size_t first = 0, end = 1; first < places.size(); first = end++) {
    if (places[first] < 0) continue;
    while (end < places.size() && places[end] == places[end - 1] + 1) ++end;
    NodeId part = value;
    if (first > 0) part = node_of(value_of(part) >> static_cast<int>(first));
    if (end < places.size()) part = node_of(value_of(part) & ((1 << (end - first)) - 1));
    if (places[first] > 0) part = node_of(value_of(part) << places[first]);
    result = result == no_node ? part : node_of(value_of(result) + value_of(part));
  }
  return result != no_node ? value_of(result) : Value(0);
}

/// The bits of this thread's index that `mask` picks, side by side.
inline Value thread_field(int threads, int mask) {
  std::vector<int> places;
  for (int k = 0; k < log2_ceil(threads); ++k)
    places.push_back((mask >> k & 1) != 0 ? count_ones(mask & ((1 << k) - 1)) : -1);
  return move_bits(node_of(thread_idx()), places);
}

/// The coordinate of a thread's first register.
inline Value thread_offset(const RegisterLayout& layout, std::size_t axis,
                           const Operand& thread = thread_idx()) {
  std::vector<int> places;
  for (std::size_t k = 0; k < layout.thread_bits(); ++k)
    places.push_back(layout.bits[k].axis == axis ? layout.bits[k].place : -1);
  return move_bits(thread.node(), places);
}

/// How far a register's coordinate is from `thread_offset`. Unrolling makes it a constant.
inline Value register_offset(const RegisterLayout& layout, const Slot& slot, std::size_t axis) {
  std::vector<int> places;
  for (int k = 0; k < log2_ceil(layout.registers(axis)); ++k)
    places.push_back(log2_floor(deposit(1 << k, ~layout.spread(axis))));
  return move_bits(slot[axis], places);
}

inline Value coordinate(const RegisterLayout& layout, const Slot& slot, std::size_t axis) {
  return thread_offset(layout, axis) + register_offset(layout, slot, axis);
}

/// Tests that may all be left out, so that no `true` is printed.
class Conjunction {
 public:
  Conjunction& operator&=(const Operand& test) {
    const NodeId added = test.node();
    all_ = all_ == no_node
               ? added
               : node_of(apply(Op::logical_and, types::boolean, {FromNode{all_}, FromNode{added}}));
    return *this;
  }

  bool is_certain() const { return all_ == no_node; }
  Value value() const { return is_certain() ? Value(true) : value_of(all_); }
  void guard(Callback<void()> body) const { is_certain() ? body() : if_(FromNode{all_}, body); }

 private:
  NodeId all_ = no_node;
};

/// Whether the slot holds an element, and not padding.
inline Conjunction holds_element(const RegisterLayout& layout, const Slot& slot) {
  Conjunction test;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    const int extent = layout.shape[axis];
    if (layout.reach(axis) <= extent) continue;
    // The first test is a constant, and settles all but the last registers.
    const Value offset = register_offset(layout, slot, axis);
    test &= apply(Op::logical_or, types::boolean,
                  {offset < extent - layout.farthest_thread(axis),
                   thread_offset(layout, axis) < extent - offset});
  }
  return test;
}

/// Whether this thread is the first of those that hold the same elements.
inline Conjunction is_owner(const RegisterLayout& layout) {
  Conjunction test;
  if (const int copies = layout.threads_along(no_axis)) test &= (thread_idx() & copies) == 0;
  return test;
}

/// Only unrolled loops keep an array in registers. A CPU core keeps its loops, to vectorise them.
inline bool is_unrolled(const RegisterLayout& layout) {
  constexpr int most_registers = 512;
  return layout.threads > 1 && layout.registers() <= most_registers;
}

inline void repeat(int count, int step, bool unrolls, Callback<void(NodeId)> visit) {
  if (count <= step) return visit(node_of(0));
  const Range indices = range(0, count, step);
  for (const Value index : unrolls ? indices.unroll() : indices) visit(index.handle().expression());
}

inline void for_each_slot(const TileShape& counts, const TileShape& steps, bool unrolls,
                          Callback<void(const Slot&)> visit) {
  repeat(counts[0], steps[0], unrolls, [&](NodeId plane) {
    repeat(counts[1], steps[1], unrolls, [&](NodeId row) {
      repeat(counts[2], steps[2], unrolls, [&](NodeId column) { visit({plane, row, column}); });
    });
  });
}

/// The row-major position of a slot among those that `for_each_slot` visits. Where there is only
/// one register along an axis, the slot may say anything, which is how tiles broadcast.
inline Value index_of(const TileShape& counts, const Slot& slot,
                      const TileShape& steps = {1, 1, 1}) {
  NodeId index = no_node;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    if (counts[axis] == steps[axis]) continue;
    const NodeId own = steps[axis] == 1 ? slot[axis] : node_of(value_of(slot[axis]) / steps[axis]);
    index = index == no_node
                ? own
                : node_of(value_of(index) * (counts[axis] / steps[axis]) + value_of(own));
  }
  return index != no_node ? value_of(index) : Value(0);
}

/// Neighbours along an axis that one instruction moves.
struct Vector {
  std::size_t axis = 2;
  int width = 1;

  TileShape steps() const {
    TileShape result{1, 1, 1};
    result[axis] = width;
    return result;
  }
};

/// The most elements of this type in a vector.
inline int widest(const Type& element) {
  return static_cast<int>(vector_bytes(element.size, widest_vector) / element.size);
}

/// Visits the first slot of each vector.
inline void for_each_slot(const RegisterLayout& layout, const Vector& vector,
                          Callback<void(const Slot&)> visit) {
  for_each_slot(layout.register_counts(), vector.steps(), is_unrolled(layout), visit);
}

inline void for_each_slot(const RegisterLayout& layout, Callback<void(const Slot&)> visit) {
  for_each_slot(layout, {}, visit);
}

/// `pointer[index]`, with no check.
inline Value& at(NodeId pointer, const Operand& index) {
  const NodeId offset = node_of(as_index(index));
  return Value::at(Shape::unbounded(pointer).element({offset}));
}

/// The `width` elements of memory from `first` on, as one word.
inline Value& word_at(Value& first, int width) {
  if (width == 1) return first;
  const std::size_t bytes = first.type().size * static_cast<std::size_t>(width);
  return Value::at(make_vector_place(Builder::current().program(), first.handle().place(), bytes));
}

inline NodeId local_array(const Type& element, int count) {
  const Index extents[] = {count};
  return declare_array(pointer_to(element), Role::local_array, extents, widest_vector, {}).data;
}

class Registers {
 public:
  /// They start with no values.
  Registers(const Type& element, const RegisterLayout& layout)
      : element_(&element), layout_(layout), data_(local_array(element, layout.registers())) {}

  Registers(const Type& element, const RegisterLayout& layout, const Reader& source)
      : Registers(element, layout) {
    fill(source);
  }

  const Type& element() const { return *element_; }
  const RegisterLayout& layout() const { return layout_; }

  VariableId array() const { return Builder::current().program()[data_].variable(); }

  /// Whether such vectors are made of the array's aligned words.
  bool has_whole_words(const Vector& vector) const {
    return is_contiguous(vector) && vector.width * size_of(*element_) >= 4;
  }

  /// In row-major order.
  Value& operator[](const Operand& index) const { return at(data_, index); }

  Value& operator()(const Slot& slot) const {
    return (*this)[index_of(layout_.register_counts(), slot)];
  }

  Reader reader() const {
    return [self = *this](const Slot& slot) { return self(slot).handle().place(); };
  }

  void fill(const Reader& source) const {
    const std::size_t last = last_axis();
    if (element_->is_half_float() && layout_.threads > 1 && layout_.registers(last) % 2 == 0)
      return for_each_slot(layout_, {last, 2}, [&](const Slot& slot) { fill_pair(source, slot); });
    for_each_slot(layout_, [&](const Slot& slot) { set(slot, value_of(source(slot))); });
  }

  void set(const Slot& slot, const Value& value) const { (*this)(slot) = value; }

  /// The vector that starts in a slot, as one word.
  Value pack(const Slot& first, const Vector& vector) const {
    if (is_contiguous(vector)) return word_at((*this)(first), vector.width);
    const NodeId parts = local_array(*element_, vector.width);
    for (const Value k : range(vector.width).unroll())
      at(parts, k) = (*this)(advanced(first, vector.axis, k));
    return word_at(at(parts, 0), vector.width);
  }

  void unpack(const Slot& first, const Vector& vector, const Value& word) const {
    if (is_contiguous(vector)) return void(word_at((*this)(first), vector.width) = word);
    const NodeId parts = local_array(*element_, vector.width);
    word_at(at(parts, 0), vector.width) = word;
    for (const Value k : range(vector.width).unroll())
      set(advanced(first, vector.axis, k), at(parts, k));
  }

 private:
  std::size_t last_axis() const {
    return layout_.registers(2) > 1 ? 2 : layout_.registers(1) > 1 ? 1 : 0;
  }

  bool is_contiguous(const Vector& vector) const {
    return vector.width == 1 || vector.axis == last_axis();
  }

  /// A GPU rounds two floats at once several times faster than one alone.
  void fill_pair(const Reader& source, const Slot& first) const {
    const Builder builder = Builder::current();
    const Slot second = advanced(first, last_axis(), 1);
    const auto unrounded = [&](NodeId value) {
      const Node& node = builder.program()[value];
      const bool rounds = node.is(Op::cast) && builder.type(node.operands[0]) == types::f32;
      return builder.snapshot(rounds ? node.operands[0] : value);
    };
    const NodeId x = unrounded(source(first)), y = unrounded(source(second));
    if (builder.type(x) == types::f32)
      return perform(store_pair_for(*element_),
                     {address_of((*this)(first)), FromNode{x}, FromNode{y}});
    set(first, value_of(x));
    set(second, value_of(y));
  }

  const Type* element_;
  RegisterLayout layout_;
  NodeId data_;
};

/// A word whose elements are all `element`.
inline Value repeated(const Value& element, int width) {
  if (width == 1) return element;
  const NodeId parts = local_array(element.type(), width);
  for (const Value k : range(width).unroll()) at(parts, k) = element;
  return word_at(at(parts, 0), width);
}

}  // namespace kiln::detail::untyped::tile_compiler
