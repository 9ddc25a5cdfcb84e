// The code of one block of a `PermuteKernel`.
#pragma once

#include <optional>

#include <kiln/array/input_span.hpp>
#include <kiln/array/permute_plan.hpp>
#include <kiln/ast/vectors.hpp>

namespace kiln::detail::untyped {

/// Numbers the elements of a box along some axes, the first of which varies fastest.
class BoxOrder {
 public:
  BoxOrder(const AxisList& axes, const NodeIds& extents) : axes_(axes), extents_(extents) {
    Value volume = 1U;
    for (const std::size_t axis : axes) {
      // A little over 2^31 / volume, which is exact enough for the numbers in a box.
      const Value reciprocal =
          0x1.00001p31f * apply(Op::fast_rcp, types::f32, {cast(types::f32, volume)});
      reciprocals_.push_back(Builder::current().snapshot(node_of(as_unsigned(reciprocal) + 1U)));
      volume *= value_of(extents[axis]);
    }
    volume_ = Builder::current().snapshot(node_of(volume));
  }

  Value volume() const { return value_of(volume_); }

  /// How far an offset moves when the quotient for each axis goes up by 1.
  NodeIds steps(const NodeIds& strides, const Type& type) const {
    NodeIds result;
    for (std::size_t k = 0; k < axes_.size(); ++k) {
      Value step = cast(type, FromNode{strides[axes_[k]]});
      if (k > 0)
        step -= cast(type, FromNode{strides[axes_[k - 1]]}) * value_of(extents_[axes_[k - 1]]);
      result.push_back(Builder::current().snapshot(node_of(step)));
    }
    return result;
  }

  /// For each axis, `number` over the volume of the axes before it.
  NodeIds quotients(const Value& number) const {
    NodeIds result{Builder::current().snapshot(node_of(number))};
    for (std::size_t k = 1; k < axes_.size(); ++k)
      result.push_back(Builder::current().snapshot(
          node_of(apply(Op::mulhi, types::u32, {2U * number, FromNode{reciprocals_[k]}}))));
    return result;
  }

 private:
  const AxisList& axes_;
  NodeIds extents_, reciprocals_;
  NodeId volume_ = no_node;
};

class PermuteBox {
 public:
  static constexpr int threads = 256;

  static int capacity(const Type& element) {
    return 16 * 1024 / std::max(static_cast<int>(element.size), 2);
  }

  /// `offset_type` holds any offset within an array.
  PermuteBox(const PermutePlan& plan, const Input& input, std::size_t staged_leaf,
             const Type& offset_type)
      : plan_(plan),
        input_(input),
        staged_leaf_(staged_leaf),
        offset_type_(offset_type),
        to_(span_parameter(*plan.writing.array.type, static_cast<int>(plan.box.size())).shape()),
        box_(parameter(array_type(types::i64, plan.box.size()))),
        counts_(parameter(box_.type())),
        from_(input) {
    NodeIds counts;
    for (std::size_t axis = 0; axis < plan.box.size(); ++axis)
      counts.push_back(snapshot(counts_[axis]));
    corner_ = unravel_node(node_of(as_unsigned(block_idx())), counts);
    for (std::size_t axis = 0; axis < plan.box.size(); ++axis) {
      corner_[axis] = snapshot(value_of(corner_[axis]) * box_[axis]);
      extents_.push_back(snapshot(
          as_unsigned(min(value_of(to_.extents[axis]) - value_of(corner_[axis]), box_[axis]))));
    }
  }

  /// For the CPU device, whose cache holds the box. The loop along `innermost` comes last.
  void record_for_one_thread(std::size_t innermost) const {
    AxisList axes(corner_.size());
    std::iota(axes.begin(), axes.end(), std::size_t{0});
    std::swap(axes[innermost], axes.back());
    record_loops(axes, corner_);
  }

  void record() const {
    const Type& element = *input_.leaves[staged_leaf_].type;
    const Span staged = shared(element, {capacity(element) / least_padded * (least_padded + 1)}, 4);
    const NodeIds strides = staged_strides(element);
    read(staged, strides);
    syncthreads();
    write(staged, strides);
  }

 private:
  static constexpr int least_padded =
      8;  ///< Runs of this many words or more get a word of padding.

  static NodeId snapshot(const Value& value) { return Builder::current().snapshot(node_of(value)); }

  void record_loops(std::span<const std::size_t> axes, NodeIds indices) const {
    if (axes.empty()) {
      const NodeId value = node_of(from_.at(indices));
      return Builder::current().assign(to_.element(indices), value);
    }
    const Value first = value_of(corner_[axes[0]]);
    for (const Value index : range(first, first + value_of(extents_[axes[0]]))) {
      indices[axes[0]] = snapshot(index);
      record_loops(axes.subspan(1), indices);
    }
  }

  /// The box in the order of reading, with gaps that spread the lanes of a write over the banks.
  NodeIds staged_strides(const Type& element) const {
    const AxisList &reading = plan_.reading.axes, &writing = plan_.writing.axes;
    const std::size_t padded = writing[writing[0] == reading[0] && writing.size() > 1 ? 1 : 0];
    const auto word = static_cast<unsigned>(std::max<std::size_t>(4 / element.size, 1));
    NodeIds strides(corner_.size(), no_node);
    Value stride = 1U;
    for (const std::size_t axis : reading) {
      if (axis == padded)
        stride += select(stride >= least_padded * word && stride % (2 * word) == 0, word, 0U);
      strides[axis] = snapshot(stride);
      stride *= value_of(extents_[axis]);
    }
    return strides;
  }

  /// The box's part of an array. Offsets are found in unsigned numbers, since their terms may
  /// overflow.
  struct Part {
    Shape memory;
    NodeId corner;
    NodeIds steps;

    NodeId at(const NodeIds& quotients, int width = 1) const {
      Value offset = value_of(corner);
      for (std::size_t k = 0; k < steps.size(); ++k)
        offset += value_of(quotients[k]) * value_of(steps[k]);
      const NodeId place = memory.element({signed_offset(offset)});
      return width == 1 ? place : make_vector_place(Builder::current().program(), place, 4);
    }
  };

  Part part_of(const Shape& array, const BoxOrder& order) const {
    Value corner = zero(offset_type_);
    for (std::size_t axis = 0; axis < corner_.size(); ++axis)
      corner += cast(offset_type_, FromNode{corner_[axis]}) *
                cast(offset_type_, FromNode{array.strides[axis]});
    return {Shape::unbounded(array.data), snapshot(corner),
            order.steps(array.strides, offset_type_)};
  }

  static Part part_of(const Span& staged, const NodeIds& strides, const BoxOrder& order) {
    return {staged.shape(), snapshot(0U), order.steps(strides, types::u32)};
  }

  /// The first element of a thread's access in this trip.
  static Value number_in(const Value& trip, int width) {
    return as_unsigned(thread_idx() + trip * threads) * static_cast<unsigned>(width);
  }

  void read(const Span& staged, const NodeIds& strides) const {
    const Builder builder = Builder::current();
    const int width = plan_.reading.width,
              trips = capacity(staged.element_type()) / (threads * width);
    const BoxOrder order(plan_.reading.axes, extents_);
    const Part from = part_of(from_.leaves()[staged_leaf_], order),
               to = part_of(staged, strides, order);
    // Reads past the end are clamped. With no branch between them, they are all in flight at once.
    const int batch = std::min(trips, 8);
    for (const Value first : range(0, trips, batch).unroll(1)) {
      NodeIds values, places;
      for (int trip = 0; trip < batch; ++trip) {
        const NodeIds quotients =
            order.quotients(min(number_in(first + trip, width), order.volume() - width));
        values.push_back(builder.perform(from.at(quotients, width)));
        places.push_back(to.at(quotients, width));
      }
      for (std::size_t trip = 0; trip < values.size(); ++trip)
        if_(number_in(first + static_cast<int>(trip), width) < order.volume(),
            [&] { builder.assign(places[trip], values[trip]); });
    }
  }

  void write(const Span& staged, const NodeIds& strides) const {
    const Builder builder = Builder::current();
    const int width = plan_.writing.width,
              trips = capacity(staged.element_type()) / (threads * width);
    const BoxOrder order(plan_.writing.axes, extents_);
    const Part to = part_of(to_, order);
    std::vector<std::optional<Part>> parts;
    for (std::size_t leaf = 0; leaf < input_.leaves.size(); ++leaf) {
      parts.emplace_back();
      if (leaf == staged_leaf_) {
        parts.back().emplace(part_of(staged, strides, order));
      } else if (input_.leaves[leaf].is_shaped()) {
        parts.back().emplace(part_of(from_.leaves()[leaf], order));
      }
    }

    // A read cannot pass a write, so the reads of several trips come first.
    const int batch = std::min(std::max(8 / width, 4), trips);
    for (const Value first : range(0, trips, batch).unroll(1)) {
      break_if(number_in(first, width) >= order.volume());
      std::vector<NodeIds> leaves, quotients;
      for (int k = 0; k < batch * width; ++k) {
        quotients.push_back(order.quotients(
            min(number_in(first + k / width, width), order.volume() - width) + k % width));
        leaves.emplace_back();
        for (std::size_t leaf = 0; leaf < parts.size(); ++leaf) {
          const auto read = [&] {
            return NodeIds{parts[leaf] ? builder.perform(parts[leaf]->at(quotients.back()))
                                       : from_.read(leaf, {})};
          };
          // Another leaf may be the output, whose last element belongs to another thread.
          const bool is_masked = parts[leaf] && leaf != staged_leaf_;
          leaves.back().push_back(
              (is_masked ? read_if(number_in(first + k / width, width) < order.volume(),
                                   *input_.leaves[leaf].type, 1, read)
                         : read())[0]);
        }
      }
      for (int trip = 0; trip < batch; ++trip) {
        const auto own = static_cast<std::size_t>(trip) * static_cast<std::size_t>(width);
        if_(number_in(first + trip, width) < order.volume(), [&] {
          const Value word = word_of({&leaves[own], static_cast<std::size_t>(width)});
          builder.assign(to.at(quotients[own], width), node_of(word));
        });
      }
    }
  }

  /// Evaluates an element from each set of leaves, and packs the results into one value.
  Value word_of(std::span<const NodeIds> leaves) const {
    if (leaves.size() == 1) return element_of(input_, leaves[0].data());
    Value word = 0U;
    int shift = 0;
    for (const NodeIds& each : leaves) {
      const Value element = element_of(input_, each.data());
      word |= as_unsigned(bit_cast(types::integer(element.type().size, false), element)) << shift;
      shift += 8 * static_cast<int>(element.type().size);
    }
    return word;
  }

  const PermutePlan& plan_;
  const Input& input_;
  std::size_t staged_leaf_;
  const Type& offset_type_;
  Shape to_;
  Value box_, counts_;
  InputSpan from_;
  NodeIds corner_, extents_;
};

}  // namespace kiln::detail::untyped
