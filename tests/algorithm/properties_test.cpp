// The algorithms against the standard library, on random sizes, strides and types.
// KILN_TEST_SEEDS="first count" chooses others than the usual few.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <numeric>

#include "algorithm/samples.hpp"

using namespace kiln;
using namespace testing;

namespace {

class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}

  Index below(Index limit) { return static_cast<Index>(engine_() >> 1) % limit; }

  /// Every order of magnitude is as likely, and half lie on or next to a power of two.
  Index size(int bits) {
    const Index power = Index{1} << below(bits + 1);
    return below(2) == 0 ? power + below(3) - 1 : below(power + 1);
  }

  template <int N>
  std::array<Index, N> shape() {
    int bits = Device::current().is_gpu() ? 17 : 14;
    std::array<Index, N> extents{};
    for (Index& extent : extents) {
      extent = size(bits);
      bits = std::max(bits - static_cast<int>(std::bit_width(std::size_t(extent))), 1);
    }
    std::shuffle(extents.begin(), extents.end(), engine_);
    return extents;
  }

  /// Small whole numbers, so that every order of adding floats is exact, and ties are common.
  template <class T>
  T value() {
    return static_cast<T>(static_cast<int>(below(15)) -
                          (std::numeric_limits<T>::is_signed ? 7 : 0));
  }

 private:
  std::mt19937_64 engine_;
};

/// A view with a random offset, gaps, directions and order of axes, and its twin on the host.
template <class T, int N>
class Sample {
 public:
  Sample(Dice& dice, const std::array<Index, N>& extents) {
    const bool is_plain = dice.below(3) == 0;
    const Index innermost = is_plain ? N - 1 : dice.below(N);
    detail::Layout<N> layout{extents};
    Index first = is_plain ? 0 : dice.below(5);
    Index length = 1;
    for (Index k = 0; k < N; ++k) {
      const auto axis = static_cast<std::size_t>((innermost + N - k) % N);
      const Index stride = length + (is_plain ? 0 : dice.below(3));
      const bool is_reversed = !is_plain && dice.below(3) == 0 && extents[axis] > 0;
      layout.strides[axis] = is_reversed ? -stride : stride;
      if (is_reversed) first += stride * (extents[axis] - 1);
      length = stride * std::max<Index>(extents[axis], 1);
    }
    for (Index k = 0; k < length + 8; ++k) memory_.push_back(dice.value<T>());
    array_ = to_device(memory_);
    view = {array_.data() + first, layout};

    for (Index position = 0; position < view.size(); ++position) {
      Index rest = position, place = first;
      for (std::size_t axis = N; axis-- > 0; rest /= extents[axis])
        place += rest % extents[axis] * layout.strides[axis];
      places_.push_back(static_cast<std::size_t>(place));
      values.push_back(memory_[places_.back()]);
    }
  }

  /// Whether the view holds `values`, and nothing around it has changed.
  bool matches() {
    for (std::size_t k = 0; k < values.size(); ++k) memory_[places_[k]] = values[k];
    return to_host(array_) == memory_;
  }

  View<T, N> view;
  std::vector<T> values;  ///< In row-major order.

 private:
  std::vector<T> memory_;
  Array<T> array_;
  std::vector<std::size_t> places_;
};

void for_each_seed(void (*property)(Dice&)) {
  const WithoutCrossCheck quick;  // The other tests of these kernels have it.
  const testing::Seeds seeds(40);
  for (unsigned seed = seeds.first; seed < seeds.end(); ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    property(dice);
  }
}

template <class To, class From>
void assigns(Dice& dice) {
  const auto shape = dice.shape<3>();
  Sample<To, 3> to(dice, shape);
  const Sample<From, 3> from(dice, shape);
  const Sample<From, 1> row(dice, {shape[2]});
  assign(to.view, to.view + from.view * row.view);
  for (std::size_t k = 0; k < to.values.size(); ++k)
    to.values[k] =
        static_cast<To>(to.values[k] + from.values[k] * row.values[k % row.values.size()]);
  CHECK(to.matches());
}

template <class T>
void sums_rows(Dice& dice) {
  const Sample<T, 2> m(dice, dice.shape<2>());
  const auto sums = to_host(sum<1>(m.view));
  auto expected = sums;
  auto row = m.values.begin();
  for (auto& total : expected) {
    const auto start = std::exchange(row, row + m.view.extent(1));
    total = std::accumulate(start, row, std::decay_t<decltype(total)>{});
  }
  CHECK(std::ssize(sums) == m.view.extent(0));
  CHECK(sums == expected);
}

template <class T>
void finds_greatest(Dice& dice) {
  Sample<T, 2> m(dice, dice.shape<2>());
  if (m.values.empty()) return;
  const Index place = dice.below(m.view.size());  // Otherwise a 7 near the start would always win.
  m.values[static_cast<std::size_t>(place)] = static_cast<T>(dice.below(30));
  copy(m.view, m.values);
  CHECK(argmax(m.view).item() ==
        std::max_element(m.values.begin(), m.values.end()) - m.values.begin());
}

template <class To, class From>
void scans_rows(Dice& dice) {
  const auto shape = dice.shape<2>();
  const Sample<From, 2> from(dice, shape);
  Sample<To, 2> to(dice, shape);
  const To init = dice.value<To>();
  exclusive_scan<1>(to.view, from.view, init);
  for (Index start = 0; start < from.view.size(); start += shape[1]) {
    const auto row = from.values.begin() + start;
    std::exclusive_scan(row, row + shape[1], to.values.begin() + start, init,
                        [](To a, auto b) { return static_cast<To>(a + static_cast<To>(b)); });
  }
  CHECK(to.matches());
}

template <class T>
void keeps_large(Dice& dice) {
  const Sample<T, 2> from(dice, dice.shape<2>());
  Sample<T, 1> to(dice, {from.view.size()});
  const T limit = dice.value<T>();
  const auto end = std::copy_if(from.values.begin(), from.values.end(), to.values.begin(),
                                [&](T value) { return value >= limit; });
  CHECK(copy_if(to.view, from.view, from.view >= limit).item() == end - to.values.begin());
  CHECK(to.matches());
}

template <class Count, class T>
void counts_values(Dice& dice) {
  const Sample<T, 2> samples(dice, dice.shape<2>());
  Sample<Count, 1> counts(dice, {dice.size(5)});
  histogram(counts.view, samples.view);
  for (T bin = 0; Count & count : counts.values)
    count = static_cast<Count>(std::count(samples.values.begin(), samples.values.end(), bin++));
  CHECK(counts.matches());
}

template <class Key, class Value>
void sorts_pairs(Dice& dice) {
  const auto shape = dice.shape<1>();
  Sample<Key, 1> keys(dice, shape);
  Sample<Value, 1> values(dice, shape);
  const Index spread = Index{1} << dice.below(60);
  for (Key& key : keys.values) key = static_cast<Key>(dice.below(2 * spread) - spread);
  copy(keys.view, keys.values);
  sort(keys.view, values.view);

  std::vector<std::pair<Key, Value>> pairs;
  for (std::size_t k = 0; k < keys.values.size(); ++k)
    pairs.emplace_back(keys.values[k], values.values[k]);
  std::stable_sort(pairs.begin(), pairs.end(), [](auto a, auto b) { return a.first < b.first; });
  for (std::size_t k = 0; k < pairs.size(); ++k)
    std::tie(keys.values[k], values.values[k]) = pairs[k];
  CHECK(keys.matches());
  CHECK(values.matches());
}

}  // namespace

// Each type costs seconds of compiling, so the algorithms take turns with them.
TEST_CASE("assign agrees with a loop") { for_each_seed(assigns<double, std::int16_t>); }
TEST_CASE("sum agrees with accumulate") { for_each_seed(sums_rows<std::int8_t>); }
TEST_CASE("argmax agrees with max_element") { for_each_seed(finds_greatest<float>); }
TEST_CASE("exclusive_scan agrees with its namesake") {
  for_each_seed(scans_rows<std::int64_t, std::uint16_t>);
}
TEST_CASE("copy_if agrees with its namesake") { for_each_seed(keeps_large<double>); }
TEST_CASE("histogram agrees with count") { for_each_seed(counts_values<unsigned, std::int64_t>); }
TEST_CASE("sort agrees with stable_sort") { for_each_seed(sorts_pairs<std::int16_t, float>); }
