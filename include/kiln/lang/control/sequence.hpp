// Range-based `for` over a `Span`, and over `enumerate` and `zip` of spans. Each is a device loop.
#pragma once

#include <tuple>

#include <kiln/lang/memory/span.hpp>

namespace kiln {
namespace detail {

/// Has `extent(0)` items, and gives each by `[]`.
template <class S>
concept Sequence = requires(const S& sequence) {
  { sequence.extent(0) } -> KernelValue;
  requires S::rank > 0;
};

template <Sequence S>
class SequenceCursor {
 public:
  SequenceCursor(const S& sequence, SourceLocation where)
      : sequence_(sequence),
        positions_(range(sequence_.extent(0), where)),
        position_(positions_.begin()) {}

  decltype(auto) operator*() const { return sequence_[*position_]; }
  bool operator!=(LoopCursor::End end) const { return position_ != end; }
  void operator++() { ++position_; }

 private:
  S sequence_;
  LoopRange<RangeCursor<Index>> positions_;
  RangeCursor<Index> position_;
};

template <Sequence S>
struct Enumerated {
  static constexpr int rank = 1;

  Var<Index> extent(int axis) const { return items.extent(axis); }
  auto operator[](const Var<Index>& position) const {
    return std::tuple<Var<Index>, decltype(items[position])>(position, items[position]);
  }

  S items;
};

template <Sequence... Ss>
struct Zipped {
  static constexpr int rank = 1;

  Var<Index> extent(int axis) const {
    return std::apply([&](const auto&... each) { return shortest(each.extent(axis)...); }, items);
  }

  auto operator[](const Var<Index>& position) const {
    return std::apply(
        [&](const auto&... each) {
          return std::tuple<decltype(each[position])...>(each[position]...);
        },
        items);
  }

  std::tuple<Ss...> items;

 private:
  template <class... Rest>
  static Var<Index> shortest(const Var<Index>& first, const Rest&... rest) {
    if constexpr (sizeof...(Rest) == 0) {
      return first;
    } else {
      return kiln::min(first, shortest(rest...));
    }
  }
};

// A range-based `for` finds these two through the base of `Span`.

template <Sequence S>
SequenceCursor<S> begin(const S& sequence, KILN_WHERE) {
  return {sequence, where};
}

template <Sequence S>
LoopCursor::End end(const S& /*sequence*/) {
  return {};
}

}  // namespace detail

/// `for (auto [i, x] : enumerate(span))`, in which `x` refers to the element.
template <detail::Sequence S>
detail::Enumerated<S> enumerate(const S& items) {
  return {items};
}

/// `for (auto [x, y] : zip(a, b))`, in which both refer to elements. It stops with the shortest.
template <detail::Sequence First, detail::Sequence... Rest>
detail::Zipped<First, Rest...> zip(const First& first, const Rest&... rest) {
  return {{first, rest...}};
}

}  // namespace kiln
