// Copies and assignments between arrays whose axes are in different orders.
#include <numeric>

#include "algorithm/layouts.hpp"
#include "algorithm/samples.hpp"

using namespace kiln;
using namespace testing;

TEST_CASE_TEMPLATE("a copy is right for any order of up to five axes", T, std::uint8_t, short, int,
                   double) {
  constexpr std::array<Index, 12> choices{1, 1, 2, 3, 4, 6, 8, 12, 33, 64, 130, 1000};
  std::mt19937 engine(sizeof(T));
  for (int trial = 0; trial < (Device::current().is_gpu() ? 30 : 8); ++trial) {
    std::array<Index, 5> extents{};
    Index size = 0;
    while (size < 2000 || size > 100'000) {
      size = 1;
      for (Index& extent : extents) size *= extent = choices[engine() % choices.size()];
    }
    std::array<int, 5> order{0, 1, 2, 3, 4};
    std::ranges::shuffle(order, engine);
    std::vector<T> values, expected;
    for (Index k = 0; k < size; ++k) values.push_back(static_cast<T>(engine()));
    const auto x = to_device(values, extents[0], extents[1], extents[2], extents[3], extents[4]);
    const auto from = x.permute(order[0], order[1], order[2], order[3], order[4]);
    for (Index k = 0; k < size; ++k) {
      Index offset = 0, rest = k;
      for (int axis = 5; axis-- > 0; rest /= from.extent(axis))
        offset += rest % from.extent(axis) * from.stride(axis);
      expected.push_back(values[static_cast<std::size_t>(offset)]);
    }
    auto to =
        zeros<T>(from.extent(0), from.extent(1), from.extent(2), from.extent(3), from.extent(4));
    copy(to, from);
    CAPTURE(trial);
    CHECK(to_host(to) == expected);
  }
}

TEST_CASE("an expression may mix orders, widths and its own output") {
  std::mt19937 engine(2);
  for (int trial = 0; trial < 12; ++trial) {
    const Extents extents = random_extents(engine, 200'000);
    const Ints values = random_ints(extents[0] * extents[1] * extents[2]);
    const std::vector<short> narrow(values.begin(), values.end());
    const RandomView<int> wide(engine, extents, values);
    const RandomView<short> to(engine, extents, narrow);
    const auto turned = eval(cast<short>(wide.view.transpose()));
    to.view += 2 * turned.transpose() - wide.view;
    std::vector<short> expected;
    for (const short value : narrow) expected.push_back(static_cast<short>(2 * value));
    CAPTURE(trial);
    CHECK(to_host(to.view) == expected);
  }
  auto numbers = eval(arange(70 * 70));
  const auto square = numbers.reshape(70, 70);
  square += square.transpose();
  CHECK(square(3, 69).item() == 72 * 71);
}

TEST_CASE("a transpose reaches past 32 bits" * needs_gpu()) {
  auto x = zeros<std::uint8_t>(3, huge / 2), y = full(std::uint8_t{9}, huge / 2, 3);
  fill(x[2].slice(-5, none), std::uint8_t{1});
  copy(y, x.transpose());
  CHECK(sum(y).item() == 5);
  CHECK(y(huge / 2 - 5, 2).item() == 1);
}
