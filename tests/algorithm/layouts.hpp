// Views of rank 3 with random shapes and strides, and their elements on the host.
#pragma once

#include <algorithm>
#include <array>
#include <random>
#include <vector>

#include <kiln/algorithm.hpp>

namespace testing {

using Extents = std::array<kiln::Index, 3>;

/// One axis is often long, and extents fall on both sides of vectors, warps and blocks.
inline Extents random_extents(std::mt19937& engine, kiln::Index most_elements) {
  constexpr std::array<kiln::Index, 16> choices{1,  1,  2,  3,   4,   7,    8,    16,
                                                33, 50, 64, 129, 256, 1000, 4099, 20'000};
  Extents extents{};
  do {
    for (kiln::Index& extent : extents) extent = choices[engine() % choices.size()];
  } while (extents[0] * extents[1] * extents[2] > most_elements);
  return extents;
}

/// It holds `values` in row-major order. Half of them are dense, and the others may be permuted,
/// reversed, spaced out or unaligned.
template <class T>
struct RandomView {
  RandomView(std::mt19937& engine, const Extents& extents, const std::vector<T>& values) {
    const bool is_dense = engine() % 2 == 0;
    const auto one_in = [&](unsigned odds) { return !is_dense && engine() % odds == 0; };
    std::array<std::size_t, 3> order{2, 1, 0};
    if (one_in(2)) std::ranges::shuffle(order, engine);
    Extents strides{};
    kiln::Index stride = one_in(5) ? 2 : 1, first = one_in(3) ? 1 : 0;
    for (const std::size_t axis : order) {
      strides[axis] = one_in(5) ? -stride : stride;
      if (strides[axis] < 0) first += (extents[axis] - 1) * stride;
      stride = stride * extents[axis] + (one_in(4) ? 3 : 0);
    }
    storage = kiln::empty<T>(stride + 1);
    view = kiln::view_of(storage.data() + first, {extents[0], extents[1], extents[2]},
                         {strides[0], strides[1], strides[2]});
    kiln::copy(view, kiln::to_device(values, extents[0], extents[1], extents[2]));
  }

  kiln::Array<T> storage;
  kiln::View<T, 3> view;
};

/// For each index of the axes that are not in `axes`, the row-major positions along those that are.
inline std::vector<std::vector<std::size_t>> lines_of(const Extents& extents,
                                                      std::initializer_list<int> axes) {
  Extents kept = extents;
  for (const int axis : axes) kept[static_cast<std::size_t>((axis + 3) % 3)] = 1;
  std::vector<std::vector<std::size_t>> lines(
      static_cast<std::size_t>(kept[0] * kept[1] * kept[2]));
  std::size_t position = 0;
  for (kiln::Index i = 0; i < extents[0]; ++i) {
    for (kiln::Index j = 0; j < extents[1]; ++j) {
      for (kiln::Index k = 0; k < extents[2]; ++k)
        lines[static_cast<std::size_t>((i % kept[0] * kept[1] + j % kept[1]) * kept[2] +
                                       k % kept[2])]
            .push_back(position++);
    }
  }
  return lines;
}

}  // namespace testing
