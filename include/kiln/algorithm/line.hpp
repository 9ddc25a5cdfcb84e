// One line of an array as a kernel sees it, and each thread's share of that.
#pragma once

#include <algorithm>

#include <kiln/algorithm/fused_span.hpp>
#include <kiln/kiln.hpp>

namespace kiln::detail {

/// The last `Inner` axes of a `FusedSpan`, and the same line of any `Span` of its shape.
template <class Input, int Inner>
class Line {
  static constexpr std::size_t rank = Input::rank;
  static constexpr std::size_t outer = rank - Inner;

 public:
  using value_type = typename Input::value_type;

  /// Lines are numbered in row-major order.
  Line(const Input& input, const Var<Index>& number)
      : input_(input), number_(number), start_(unravel(number_, input.extents(0, outer))) {}

  Var<Index> size() const {
    Var<Index> count = 1;
    for (std::size_t axis = outer; axis != rank; ++axis) count *= input_.extent(axis);
    return count;
  }

  Var<value_type> operator[](const Var<Index>& position) const {
    return input_.at(place(position));
  }

  /// The same, but from `size` on it gives a value with no meaning. Where nothing would show it,
  /// that is the last element again, which takes no branch.
  Var<value_type> padded(const Var<Index>& position, const Var<Index>& size) const {
    if (!input_.has_side_effects()) return (*this)[kiln::min(position, size - 1)];
    Var<value_type> value;
    if_(position < size, [&] { value = (*this)[position]; });
    return value;
  }

  /// `Width` values from `position` on, which is a multiple of it. It needs `Lines::has_words`.
  template <int Width>
  auto load(const Var<Index>& position) const {
    return input_.template load<Width>(place(position));
  }

  template <class T>
  Var<T>& element(const Span<T, Input::rank>& array, const Var<Index>& position) const {
    return refer_to<T>(shape_of(array).element(place(position)));
  }

  /// The reverse of `load`, for `Width` values that `value` gives by their number.
  template <int Width, class T>
  void store(const Span<T, Input::rank>& array, const Var<Index>& position,
             const auto& value) const {
    const auto lanes = local<T, std::max(widest_vector, alignof(T))>(Width);
    for (int k = 0; k < Width; ++k) lanes[k] = value(k);
    for_each_word(shape_of(array), place(position), shape_of(lanes), Width,
                  [](NodeId to, NodeId from) { Builder::current().assign(to, from); });
  }

 private:
  NodeIds place(const Var<Index>& position) const {
    NodeIds indices = start_;
    for (const NodeId index : unravel(position, input_.extents(outer))) indices.push_back(index);
    return indices;
  }

  const Input& input_;
  Var<Index> number_;
  NodeIds start_;
};

/// A thread's share of a line: `words` runs of `Width` elements, that start `spacing` apart.
template <int Width>
struct Share {
  Var<Index> first;
  int spacing;
  int words;

  /// The lanes of a warp take turns, so that each access of the warp is contiguous.
  static Share striped(const Var<Index>& tile_start, int words) {
    const Var<int> thread = thread_idx().x;
    const Var<int> lane = thread % warp_size;
    return {tile_start + ((thread - lane) * words + lane) * Width, warp_size * Width, words};
  }

  static Share consecutive(const Var<Index>& tile_start, int words) {
    return {tile_start + thread_idx().x * (words * Width), Width, words};
  }

  Var<Index> position(const Var<int>& word, const Var<int>& k = 0) const {
    return first + (word * spacing + k);
  }

  Var<bool> lies_within(const Var<Index>& size) const {
    return first + ((words - 1) * spacing + Width) <= size;
  }

  /// Calls `visit(value, position)` for the elements that the line has, in order. Reads come before
  /// their uses, so that several are in flight.
  template <class AnyLine>
  void for_each(const AnyLine& line, const Var<bool>& has_words, const auto& visit) const {
    using T = typename AnyLine::value_type;
    const Var<Index> size = line.size();
    if_(has_words && lies_within(size), [&] {
      const auto values = local<T>(words, Width);
      for (const auto word : range(words).unroll()) {
        const auto loaded = line.template load<Width>(position(word));
        for (std::size_t k = 0; k < Width; ++k) values(word, k) = loaded[k];
      }
      for (const auto word : range(words).unroll()) {
        for (const auto k : range(Width).unroll()) visit(values(word, k), position(word, k));
      }
    }).else_([&] {
      const auto values = local<T>(Width);
      for (const auto word : range(words).unroll(1)) {
        if_(position(word) >= size, [] { break_(); });
        for (const auto k : range(Width).unroll()) values[k] = line.padded(position(word, k), size);
        for (const auto k : range(Width).unroll())
          if_(position(word, k) < size, [&] { visit(values[k], position(word, k)); });
      }
    });
  }
};

}  // namespace kiln::detail
