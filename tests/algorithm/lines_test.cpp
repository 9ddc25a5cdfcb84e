// The interface that algorithms read expressions through.
#include <cstdint>
#include <numeric>

#include <kiln/algorithm.hpp>
#include <kiln/algorithm/lines/batch.hpp>

#include "support/testing.hpp"

using namespace kiln;
using namespace testing;

namespace untyped = detail::untyped;

namespace {

/// Calls `use` with the lines of an expression along an axis.
template <class E>
void with_lines(const E& expression, detail::AxisSet axes, const auto& use) {
  const detail::ErasedInput<E> input(expression, {});
  untyped::Lines lines(input, detail::extents_of({}, expression), {});
  lines.choose_axes(axes);
  use(lines);
}

}  // namespace

TEST_CASE("a kernel reads an expression by position and in vectors") {
  Ints numbers(16);
  std::iota(numbers.begin(), numbers.end(), 0);
  const auto m = to_device(numbers, 2, 8);
  const auto row = to_device<std::int8_t>({1, 0, 1, 0, 1, 0, 1, 0});
  const auto e = select(row != 0 && m > 1, max(m, m) * full(10), cast<int>(-sqrt(m * 1.0 * m)));
  auto out = zeros<int>(9);
  const detail::AnyView output = view_of(out);

  with_lines(e, 0b10, [&](const untyped::Lines& rows) {
    CHECK(rows.count() == 2);
    CHECK(rows.length() == 8);
    rows.launch({}, {}, {1, 1}, {output.argument()}, [&] {
      const auto to = untyped::span_parameter(*rows.input.type, 1);
      const untyped::Line line(rows, 1);
      const untyped::LeafReads reads(rows, {8});
      CHECK(reads.is_by_vectors(0));
      untyped::Batch batch(line, reads, {Index{0}, 0, 0, 1, {8}});
      batch.read(rows.input);
      int k = 0;
      for (const detail::NodeId value : batch.evaluate(rows.input, 0))
        to[k++] = untyped::value_of(value);
    });
  });
  with_lines(e, detail::every_axis, [&](const untyped::Lines& all) {
    CHECK(all.rank() == 2);  // `row` is broadcast, so the axes do not merge.
    all.launch({}, {}, {1, 1}, {output.argument()}, [&] {
      const auto to = untyped::span_parameter(*all.input.type, 1);
      const untyped::Line line(all, 0);
      to[8] = line[14] + line[3];
    });
  });
  CHECK(to_host(out) == Ints{80, -9, 100, -11, 120, -13, 140, -15, 140 - 3});

  with_lines(m.reshape(16).slice(1, none) + 1, detail::every_axis,
             [](const untyped::Lines& shifted) {
               CHECK(!untyped::LeafReads(shifted, {4}).is_by_vectors(0));
             });
  with_lines(m, detail::every_axis, [](const untyped::Lines& flat) {
    CHECK(flat.rank() == 1);
    CHECK(untyped::LeafReads(flat, {4}).is_by_vectors(0));
  });
}
