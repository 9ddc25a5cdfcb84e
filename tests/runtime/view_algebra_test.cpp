// Random chains of view operations, against a model that lists each element's place.
#include <algorithm>
#include <numeric>
#include <optional>
#include <random>
#include <set>

#include "support/testing.hpp"

using namespace kiln;
using namespace testing;

namespace {

using Triple = std::array<Index, 3>;
using Cube = View<int, 3>;
using Bound = std::optional<Index>;

constexpr int memory_size = 720;

Index count_of(const Triple& extents) { return extents[0] * extents[1] * extents[2]; }

/// In row-major order.
std::vector<Triple> indices_of(const Triple& extents) {
  std::vector<Triple> all;
  for (Index k = 0; k < count_of(extents); ++k)
    all.push_back({k / extents[2] / extents[1], k / extents[2] % extents[1], k % extents[2]});
  return all;
}

/// It knows nothing of strides.
struct Model {
  Triple extents;
  Ints places;

  int at(const Triple& index) const {
    return places[static_cast<std::size_t>((index[0] * extents[1] + index[1]) * extents[2] +
                                           index[2])];
  }

  /// A new shape, whose element `index` is this one's `source(index)`.
  template <class Source>
  Model gather(const Triple& shape, Source source) const {
    Model result{shape, {}};
    for (const Triple& index : indices_of(shape)) result.places.push_back(at(source(index)));
    return result;
  }

  /// Whether any strides could describe it.
  bool is_evenly_spaced() const {
    return std::ranges::all_of(indices_of(extents), [&](const Triple& index) {
      Index place = places[0];
      for (std::size_t axis = 0; axis < 3; ++axis) {
        Triple one{};
        one[axis] = 1;
        if (index[axis] > 0) place += index[axis] * (at(one) - places[0]);
      }
      return place == at(index);
    });
  }
};

/// What Python's `range(extent)[start:stop:step]` holds.
std::vector<Index> python_slice(Index extent, Bound start, Bound stop, Index step) {
  const auto place = [&](Index bound) {
    return std::clamp<Index>(bound < 0 ? bound + extent : bound, step > 0 ? 0 : -1,
                             step > 0 ? extent : extent - 1);
  };
  const Index end = stop ? place(*stop) : step > 0 ? extent : -1;
  std::vector<Index> kept;
  for (Index k = start      ? place(*start)
                 : step > 0 ? 0
                            : extent - 1;
       step > 0 ? k < end : k > end; k += step)
    kept.push_back(k);
  return kept;
}

/// A view and its model, which take each step together.
class Walk {
 public:
  Walk(Array<int>& memory, std::mt19937& random) : base_(memory.data()), random_(random) {
    const Index count = std::array{24, 60, 96, 360, 640}[pick(5U)];
    const Index first = pick(memory_size - count);
    model = {factors(count), Ints(static_cast<std::size_t>(count))};
    std::iota(model.places.begin(), model.places.end(), static_cast<int>(first));
    const auto [a, b, c] = model.extents;
    view = memory.slice(first, first + count).reshape(a, b, c);
    for (int steps = pick(7); steps > 0; --steps) {
      constexpr std::array moves{&Walk::slice_at_random, &Walk::slice_at_random, &Walk::permute,
                                 &Walk::transpose,       &Walk::reshape,         &Walk::reshape,
                                 &Walk::repeat_a_plane};
      (this->*moves[pick(moves.size())])();
      check();
    }
  }

  void slice(std::size_t axis, Bound start, Bound stop, Index step) {
    const std::vector<Index> kept = python_slice(model.extents[axis], start, stop, step);
    Triple shape = model.extents;
    shape[axis] = std::ssize(kept);
    model = model.gather(shape, [&](Triple index) {
      index[axis] = kept[static_cast<std::size_t>(index[axis])];
      return index;
    });
    const auto along = [&](auto from, auto to) {
      view = axis == 0   ? view.slice(from, to, step)
             : axis == 1 ? kiln::slice<1>(view, from, to, step)
                         : kiln::slice<2>(view, from, to, step);
    };
    if (start) {
      stop ? along(*start, *stop) : along(*start, none);
    } else {
      stop ? along(none, *stop) : along(none, none);
    }
  }

  Cube view;
  Model model;

 private:
  template <class T>
  T pick(T count) {
    return static_cast<T>(random_() % static_cast<std::size_t>(count));
  }

  Triple factors(Index count) {
    Triple result{1, 1, 1};
    for (Index prime = 2; count > 1; ++prime) {
      for (; count % prime == 0; count /= prime) result[pick(3U)] *= prime;
    }
    if (count == 0) result[pick(3U)] = 0;
    return result;
  }

  void check() const {
    REQUIRE(view.extents() == model.extents);
    const auto [a, b, c] = view.strides();
    Ints places;
    for (const auto& [i, j, k] : indices_of(model.extents))
      places.push_back(static_cast<int>(view.data() + i * a + j * b + k * c - base_));
    REQUIRE(places == model.places);
    const auto is_gap = [](int before, int after) { return after != before + 1; };
    REQUIRE(view.is_contiguous() == (std::ranges::adjacent_find(places, is_gap) == places.end()));
  }

  void slice_at_random() {
    const std::size_t axis = pick(3U);
    const Index reach = model.extents[axis] + 2;
    const auto bound = [&] { return pick(3) == 0 ? Bound(pick(2 * reach + 1) - reach) : Bound(); };
    const Bound start = bound(), stop = bound();
    slice(axis, start, stop, std::array{1, 1, -1, -1, 2, -2, 3, -5}[pick(8U)]);
  }

  void reorder_model(const std::array<std::size_t, 3>& axes) {
    const Triple& old = model.extents;
    model = model.gather({old[axes[0]], old[axes[1]], old[axes[2]]}, [&](const Triple& index) {
      Triple source{};
      for (std::size_t k = 0; k < 3; ++k) source[axes[k]] = index[k];
      return source;
    });
  }

  void permute() {
    std::array<std::size_t, 3> axes{0, 1, 2};
    for (int turns = pick(6); turns > 0; --turns) std::ranges::next_permutation(axes);
    reorder_model(axes);
    view = view.permute(axes[0], axes[1], axes[2]);
  }

  void transpose() {
    reorder_model({2, 1, 0});
    view = view.transpose();
  }

  /// It must work if, and only if, some strides can do it.
  void reshape() {
    const Model wanted{factors(count_of(model.extents)), model.places};
    Triple given = wanted.extents;
    if (!model.places.empty() && pick(2) == 0) given[pick(3U)] = -1;
    if (wanted.is_evenly_spaced()) {
      view = view.reshape(given[0], given[1], given[2]);
      model = wanted;
    } else {
      check_throws<ShapeError>([&] { view.reshape(given[0], given[1], given[2]); }, {"in place"});
    }
  }

  void repeat_a_plane() {
    const auto [planes, rows, columns] = model.extents;
    if (planes == 0) return;
    const Index plane = pick(planes), times = 1 + pick(3);
    model = model.gather({times, rows, columns},
                         [&](const Triple& index) { return Triple{plane, index[1], index[2]}; });
    view = pick(2) == 0 ? view[plane].broadcast_to(times, rows, columns)
                        : unsqueeze<0>(view[plane]).broadcast_to(times, rows, columns);
  }

  const int* base_;
  std::mt19937& random_;
};

}  // namespace

TEST_CASE("views, and copies between them, agree with a list of places") {
  Ints counting(memory_size);
  std::iota(counting.begin(), counting.end(), 0);
  auto memory = empty<int>(memory_size);
  int overlapping = 0, refused = 0;
  for (unsigned seed = 0; seed < 1000; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    Walk to(memory, random), from(memory, random);
    copy(memory, counting);
    REQUIRE(to_host(from.view) == from.model.places);

    for (std::size_t axis = 0; axis < 3; ++axis) {
      const Index shared = std::min(to.model.extents[axis], from.model.extents[axis]);
      for (Walk* walk : {&to, &from}) walk->slice(axis, {}, shared, 1);
    }
    const Ints &targets = to.model.places, &sources = from.model.places;
    const std::set<int> written(targets.begin(), targets.end());
    Ints expected = counting;
    if (written.size() < targets.size()) {
      ++refused;
      check_throws<ShapeError>([&] { copy(to.view, from.view); }, {"overlaps itself"});
    } else {
      overlapping += std::ranges::any_of(sources, [&](int at) { return written.contains(at); });
      const bool fills = seed % 8 == 0;
      fills ? fill(to.view, -1) : copy(to.view, from.view);
      for (std::size_t k = 0; k < targets.size(); ++k)
        expected[static_cast<std::size_t>(targets[k])] = fills ? -1 : sources[k];
    }
    REQUIRE(to_host(memory) == expected);
  }
  CHECK(overlapping >= 10);
  CHECK(refused >= 10);
}
