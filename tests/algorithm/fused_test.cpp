// The interface that algorithms read expressions through.
#include <cstdint>
#include <numeric>

#include <kiln/algorithm.hpp>

#include "support/testing.hpp"

using namespace kiln;
using namespace testing;

TEST_CASE("a kernel reads an expression by position, by indices and in whole words") {
  Ints numbers(16);
  std::iota(numbers.begin(), numbers.end(), 0);
  const auto m = to_device(numbers, 2, 8);
  const auto row = to_device<std::int8_t>({1, 0, 1, 0, 1, 0, 1, 0});
  const auto e = select(row != 0 && m > 1, max(m, m) * full(10), cast<int>(-sqrt(m * 1.0 * m)));
  const auto input = detail::fuse(e, {});
  CHECK(input.extents == detail::Indices<2>{2, 8});
  CHECK(!input.is_flat());
  CHECK(input.is_aligned(8));

  auto out = zeros<int>(10);
  const auto read = []<class Input>(const Input& in, Span<int> to) {
    const auto lanes = detail::Line<Input, 1>(in, 1).template load<8>(0);
    for (std::size_t k = 0; k < 8; ++k) to[k] = lanes[k];
    to[8] = in[14];
    to[9] = in(0, 3);
  };
  detail::launch_fused({}, {1, 1}, input, read, out);
  CHECK(to_host(out) == Ints{80, -9, 100, -11, 120, -13, 140, -15, 140, -3});

  const auto shifted = m.reshape(16).slice(1, none) + 1;
  CHECK(detail::fuse(shifted, {}).is_flat());
  CHECK(!detail::fuse(shifted, {}).flat().is_aligned(4));
  CHECK(detail::fuse(m, {}).flat().is_aligned(4));
}
