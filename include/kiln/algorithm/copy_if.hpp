// `copy_if`: the elements that pass a test, in their order.
#pragma once

#include <kiln/algorithm/lines.hpp>
#include <kiln/algorithm/look_back.hpp>
#include <kiln/algorithm/tagged.hpp>

namespace kiln {
namespace detail {

/// Its input has each element tagged with whether to keep it. A block takes one tile.
template <class T>
struct Compact {
  using Counts = LookBack<Index, std::plus<>>;
  static constexpr int threads = 256;
  static constexpr int items = std::clamp(static_cast<int>(64 / sizeof(T)), 1, 16);

  template <class Input>
  void operator()(const Input& input, Span<T> to, Span<Index, 0> count,
                  const Span<std::uint64_t, 2>& mail) const {
    const Line<Input, Input::rank> line(input, 0);
    const auto share =
        Share<1>::striped(kiln::cast<Index>(block_idx().x) * (threads * items), items);
    const auto values = local<typename Input::value_type>(items);
    for (const auto k : range(items).unroll())
      values[k] = line.padded(share.position(k), line.size());

    const auto kept = local<unsigned>(items);
    Var<int> warp_count = 0;
    for (const auto k : range(items).unroll()) {
      kept[k] = ballot(values[k].tag && share.position(k) < line.size());
      warp_count += popc(kept[k]);
    }
    const std::plus<> add;
    Var<Index> next = Counts({add}, mail[0], block_idx().x, grid_dim().x)
                          .before_warp(warp_count, threads / warp_size);
    if_(block_idx().x == 0 && thread_idx().x < warp_size, [&] { next = 0; });

    for (const auto k : range(items).unroll()) {
      const Var<Index> place = next + popc(kept[k] & lanemask_lt());
      if_((kept[k] & lanemask_eq()) != 0 && place < to.size(),
          [&] { to[place] = kiln::cast<T>(values[k].value); });
      next += popc(kept[k]);
    }
    if_(block_idx().x == grid_dim().x - 1 && thread_idx().x == threads - 1, [&] {
      count() = next;
      if_(next > to.size(), [] {
        throw_<ShapeError>(
            "copy_if keeps more elements than its output holds. Size it with count first", {});
      });
    });
  }
};

struct TagWith {
  template <class T>
  Var<Tagged<T, bool>> operator()(const Var<T>& value, const auto& flag) const {
    return {value, kiln::cast<bool>(flag)};
  }
};

template <class Predicate>
struct TagBy {
  template <class T>
  Var<Tagged<T, bool>> operator()(Var<T> value) const {
    static_assert(std::is_invocable_v<const Predicate&, Var<T>&>,
                  "kiln: the test of copy_if is an array of flags, such as x > 0, or a function of "
                  "one element, such as [](auto v) { return v > 0; }");
    return {value, kiln::cast<bool>(Var(predicate(value)))};
  }

  [[no_unique_address]] Predicate predicate;
};

template <class T, class E>
Array<Index, 0> compact(const View<T>& output, const E& tagged, SourceLocation where) {
  const auto input = fuse(tagged, where);
  Array<Index, 0> count({}, where);
  if (input.size() == 0) return zeroed(std::move(count));
  const bool is_staged = disturbs(output, input, false);
  Array<T> staged;
  if (is_staged) {
    staged = {{output.size()}, where};
    kiln::copy(staged, output, where);  // The elements after those that are kept stay as they were.
  }
  const View<T> to = is_staged ? view_of(staged) : output;

  using Body = Compact<T>;
  const Index tiles = blocks_for(input.size(), Body::threads * Body::items);
  auto mail = Body::Counts::allocate(1, tiles, where);
  with_fewest_axes(input, [&](const auto& elements) {
    launch_fused({.name = "copy_if", .max_threads = Body::threads},
                 {.grid = tiles, .block = Body::threads, .origin = {where}}, elements, Body{}, to,
                 count, mail);
  });
  if (is_staged) kiln::copy(output, staged, where);
  return count;
}

}  // namespace detail

/// Copies the elements that pass `test` to the start of `to`, in row-major order, and gives their
/// number without waiting. `test` is a function of one element, or an array or expression of flags.
template <detail::DeviceArray To, detail::Elementwise From, class Test>
Array<Index, 0> copy_if(To&& to, const From& from, const Test& test,
                        detail::SourceLocation where = detail::SourceLocation::current()) {
  using namespace detail;
  static_assert(rank_of<To> == 1, "kiln: copy_if writes to an array of rank 1. Reshape it");
  if constexpr (Elementwise<Test>) {
    return compact(writable_view(to, where), combine(TagWith{}, from, test), where);
  } else {
    return compact(writable_view(to, where), combine(TagBy<std::decay_t<Test>>{test}, from), where);
  }
}

}  // namespace kiln
