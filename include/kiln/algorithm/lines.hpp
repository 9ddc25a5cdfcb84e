// An array as lines: the runs of elements that an algorithm reduces or scans, each by itself.
#pragma once

#include <algorithm>
#include <array>
#include <climits>
#include <tuple>

#include <kiln/algorithm/fused.hpp>
#include <kiln/algorithm/overlap.hpp>
#include <kiln/kiln.hpp>

namespace kiln::detail {

/// The `Axis` of an algorithm that was given none. All elements are one line, in row-major order.
inline constexpr int all_axes = INT_MIN;

template <int Axis, class E>
constexpr bool check_axis() {
  static_assert(Axis == all_axes || (Axis >= 0 && Axis < rank_of<E>),
                "kiln: this array has no such axis. Axes are counted from 0 to the rank - 1");
  return true;
}

template <int Axis, std::size_t N>
void move_last(std::array<Index, N>& axes) {
  std::rotate(axes.begin() + Axis, axes.begin() + Axis + 1, axes.end());
}

template <int Axis, int N>
Layout<N> with_axis_last(Layout<N> layout) {
  move_last<Axis>(layout.extents);
  move_last<Axis>(layout.strides);
  return layout;
}

template <int Axis, class E, int N>
FusedView<E, N> with_axis_last(FusedView<E, N> input) {
  move_last<Axis>(input.extents);
  for (LeafArgument<N>& leaf : input.leaves) leaf.layout = with_axis_last<Axis>(leaf.layout);
  return input;
}

/// Calls `use` with the same elements, along one axis if that can be had.
template <class E, int N>
void with_fewest_axes(const FusedView<E, N>& input, const auto& use) {
  if (input.is_flat()) {
    use(input.flat());
  } else if constexpr (N > 1) {
    use(input);
  }
}

template <class X>
inline constexpr std::size_t widest_leaf = HostValue<X> ? 1 : sizeof(element_t<X>);
template <class F, class... Terms>
inline constexpr std::size_t widest_leaf<ArrayExpression<F, Terms...>> =
    std::max({widest_leaf<Terms>...});

/// How many elements of this size one access moves.
constexpr int word_width(std::size_t element_size) {
  return std::has_single_bit(element_size) && element_size < widest_word
             ? static_cast<int>(widest_word / element_size)
             : 1;
}

/// The lines of an input on the host. Each is made of its last `Inner` axes.
template <int Inner, class E, int N>
struct Lines {
  const FusedView<E, N>& input;

  Index count() const { return element_count(std::span(input.extents).first(N - Inner)); }
  Index length() const { return element_count(std::span(input.extents).last(Inner)); }

  /// Whether `Line::load` may start at any multiple of `width`.
  bool has_words(int width) const {
    return input.is_aligned(width) && (Inner == 1 || input.extents.back() % width == 0);
  }

  /// Whether a line's elements are farther apart than the lines are, in every array.
  bool are_interleaved() const {
    return std::none_of(input.leaves.begin(), input.leaves.end(), [](const auto& leaf) {
      return leaf.is_array() && std::abs(leaf.layout.strides.back()) == 1;
    });
  }
};

template <int Inner, class E, int N>
Lines<Inner, E, N> lines_of(const FusedView<E, N>& input) {
  return {input};
}

/// Writes the elements of `from` in whole words, from these indices on along the last axis.
inline void write_words(const Shape& to, NodeIds indices, const Shape& from, int count) {
  Trace& trace = Trace::current();
  const std::size_t size = trace.program().type(to.data).element->size;
  const std::size_t word = word_size(size, count);
  const auto word_at = [&](NodeId element) {
    return word == size ? element : make_word(trace.program(), element, word);
  };
  const NodeId first = indices.back();
  for (int lane = 0; lane < count; lane += static_cast<int>(word / size)) {
    indices.back() = trace.apply(ops::add, types::i64, {first, trace.integer(lane)});
    trace.assign(word_at(to.element(indices)), word_at(from.element({trace.integer(lane)})));
  }
}

/// One line of a `FusedSpan`, and the same line of any `Span` of its shape.
template <class Input, int Inner>
class Line {
  static constexpr std::size_t rank = Input::rank;
  static constexpr std::size_t outer = rank - Inner;
  using Place = std::array<Var<Index>, rank>;

 public:
  using value_type = typename Input::value_type;

  Line(const Input& input, const Var<Index>& number) : input_(input) {
    split(number, 0, outer, start_);
  }

  Var<Index> size() const {
    Var<Index> count = 1;
    for (std::size_t axis = outer; axis != rank; ++axis) count *= input_.extent(axis);
    return count;
  }

  Var<value_type> operator[](const Var<Index>& position) const {
    return std::apply(input_, place(position));
  }

  /// `Width` values from `position` on, which is a multiple of it. It needs `Lines::has_words`.
  template <int Width>
  auto load(const Var<Index>& position) const {
    return std::apply([&](const auto&... at) { return input_.template load<Width>(at...); },
                      place(position));
  }

  template <class T>
  Var<T>& element(const Span<T, Input::rank>& array, const Var<Index>& position) const {
    return refer_to<T>(shape_of(array).element(nodes_of(place(position))));
  }

  /// The reverse of `load`, for `Width` values that `value` gives by their number.
  template <int Width, class T>
  void store(const Span<T, Input::rank>& array, const Var<Index>& position,
             const auto& value) const {
    const auto word = local<T, std::max(widest_word, alignof(T))>(Width);
    for (int k = 0; k < Width; ++k) word[k] = value(k);
    write_words(shape_of(array), nodes_of(place(position)), shape_of(word), Width);
  }

 private:
  /// Splits a row-major `position` among the axes from `first` to before `end`.
  void split(Var<Index> position, std::size_t first, std::size_t end, Place& indices) const {
    if (first == end) return;
    for (std::size_t axis = end - 1; axis > first; --axis) {
      indices[axis] = position % input_.extent(axis);
      position /= input_.extent(axis);
    }
    indices[first] = position;
  }

  Place place(const Var<Index>& position) const {
    Place indices = start_;
    split(position, outer, rank, indices);
    return indices;
  }

  static NodeIds nodes_of(const Place& indices) {
    NodeIds nodes;
    for (const Var<Index>& index : indices) nodes.push_back(node_as<Index>(Var<Index>(index)));
    return nodes;
  }

  const Input& input_;
  Place start_;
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
        for (const auto k : range(Width).unroll())
          values[k] = line[kiln::min(position(word, k), size - 1)];
        for (const auto k : range(Width).unroll())
          if_(position(word, k) < size, [&] { visit(values[k], position(word, k)); });
      }
    });
  }
};

/// Whether writing `to` could change what another index of `input` reads.
template <class T, int N, class E, int M>
bool disturbs(const View<T, N>& to, const FusedView<E, M>& input, bool may_be_in_place) {
  if (to.size() == 0 || input.size() == 0) return false;
  const LeafArgument<N> output{to.data(), layout_of(to), sizeof(T), LeafKind::array};
  return std::any_of(input.leaves.begin(), input.leaves.end(), [&](const LeafArgument<M>& leaf) {
    if constexpr (N == M) {
      if (may_be_in_place && are_same_elements(output, leaf)) return false;
    }
    return may_share_memory(output, leaf);
  });
}

/// The view of an algorithm's output.
template <DeviceArray To>
auto writable_view(To& to, SourceLocation where) {
  static_assert(std::is_same_v<ViewOf<To>, View<element_t<To>, rank_of<To>>>,
                "kiln: this algorithm cannot write to a const array");
  require_reachable(residence_of(view_of(to)), where);
  require_distinct_elements(layout_of(view_of(to)), where);
  return view_of(to);
}

}  // namespace kiln::detail
