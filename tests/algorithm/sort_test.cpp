// The radix sort, and the histograms that it starts with.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>

#include "algorithm/samples.hpp"

using namespace kiln;
using namespace testing;

namespace {

/// Any bits, so floats include NaNs of both signs.
template <class T>
std::vector<T> random_keys(Index size) {
  return random_vector(size, [](std::uint64_t bits) {
    std::array<std::byte, sizeof(T)> bytes;
    std::memcpy(bytes.data(), &bits, sizeof(T));
    return std::bit_cast<T>(bytes);
  });
}

/// Checks the order, the stability, and that every key keeps its bits.
template <class T>
void check_sorts_pairs(const std::vector<T>& keys) {
  std::vector<unsigned> order(keys.size());
  std::iota(order.begin(), order.end(), 0U);
  auto device_keys = to_device(keys);
  auto values = to_device(order);
  sort(device_keys, values);

  std::stable_sort(order.begin(), order.end(), [&](unsigned a, unsigned b) {
    return keys[a] < keys[b] || (keys[a] == keys[a] && keys[b] != keys[b]);
  });
  CHECK(to_host(values) == order);
  const std::vector<T> sorted = to_host(device_keys);
  CHECK(std::equal(sorted.begin(), sorted.end(), order.begin(), [&](const T& key, unsigned from) {
    return std::memcmp(&key, &keys[from], sizeof key) == 0;
  }));
}

}  // namespace

TEST_CASE("keys are sorted at every size, and nothing else is written") {
  for (const Index size : {Index{0}, Index{1}, Index{2}, Index{1000}, large_or(20'011) / 2 * 2}) {
    Ints keys = random_keys<int>(size + 2);
    auto x = to_device(keys);
    sort(x.slice(1, -1));
    std::sort(keys.begin() + 1, keys.end() - 1);
    CHECK(to_host(x) == keys);
  }
}

TEST_CASE("floats sort stably, with equal zeros and with NaNs last") {
  using Limits = std::numeric_limits<float>;
  auto keys = random_keys<float>(20'000);
  for (const float special : {0.0f, -0.0f, 0.0f, Limits::infinity(), -Limits::infinity(),
                              Limits::denorm_min(), -Limits::denorm_min()}) {
    keys.push_back(special);
  }
  check_sorts_pairs(keys);
  check_sorts_pairs(random_keys<Half>(3000));
}

TEST_CASE("pairs sort stably, with keys of one byte and of eight") {
  check_sorts_pairs(random_keys<std::int8_t>(large_or(30'000) / 2));
  check_sorts_pairs(random_keys<std::uint64_t>(500));
}

TEST_CASE("every other type of key sorts" * needs_gpu()) {
  enum class Level : std::int16_t {};
  check_sorts_pairs(random_keys<double>(300'007));
  check_sorts_pairs(random_keys<std::int64_t>(300'007));
  check_sorts_pairs(random_keys<BFloat16>(100'003));
  check_sorts_pairs(random_keys<Level>(100'003));
  check_sorts_pairs(std::vector<unsigned>(300'007, ~0U));
}

TEST_CASE("one column of a matrix sorts another") {
  auto m = to_device(Ints{3, 30, 1, 10, 2, 20}, 3, 2);
  sort(m.transpose()[0], m.transpose()[1]);
  CHECK(to_host(m) == Ints{1, 10, 2, 20, 3, 30});
  check_throws<ShapeError>([&] { sort(m[0], m.transpose()[1]); }, {here(), "2 keys with 3 values"});
}

TEST_CASE_TEMPLATE("values that hold their own keys are read before any key moves", Row,
                   std::array<int, 4>, std::array<int, 64>) {
  std::vector<Row> rows(3000);
  const Ints keys = random_ints(std::ssize(rows));
  for (std::size_t k = 0; k < rows.size(); ++k) {
    rows[k].fill(static_cast<int>(k));
    rows[k][1] = keys[k] % 100;
  }
  auto values = to_device(rows);
  sort(as<int>(values).slice(1, none, std::ssize(rows[0])), values);
  std::ranges::stable_sort(rows, {}, [](const Row& row) { return row[1]; });
  CHECK((to_host(values) == rows));
}

TEST_CASE("a histogram of integers leaves out those that are no bin") {
  const Ints samples = random_ints(large_or(50'001));
  const auto x = to_device(samples);
  // Each lane has its own counters, then lanes share them, and then shared memory only caches them.
  for (const int bins : {0, 1, 256, 1000, 4000, 20'000, 70'000}) {
    Ints expected(static_cast<std::size_t>(bins));
    for (const int sample : samples) {
      if (sample >= 0 && sample < bins) ++expected[static_cast<std::size_t>(sample)];
    }
    auto counts = full(9, bins);
    histogram(counts, x);
    CHECK(to_host(counts) == expected);
    histogram(counts, x.slice(0, 0));
    CHECK(to_host(counts) == Ints(expected.size()));
  }
}

TEST_CASE("a histogram of very many bins counts common and rare ones") {
  constexpr std::size_t bins = 300'000;
  const auto samples = random_vector(
      large_or(100'003), [](std::uint64_t bits) { return (bits >> 8) % (bins + 99) >> bits % 16; });
  std::vector<Index> expected(bins + 99);
  for (const std::uint64_t sample : samples) ++expected[sample];
  expected.resize(bins);
  auto counts = empty<Index>(bins);
  histogram(counts, to_device(samples));
  CHECK((to_host(counts) == expected));
}

TEST_CASE("the floats on both sides of each edge fall in their own bins") {
  for (const auto& [low, high, bins] : {std::tuple{0.0, 1.0, 7},
                                        {-3.31, 9.1717, 1000},
                                        {1000.5, 1001.0, 300},
                                        {0.0, 3e-41, 5},
                                        {0.0, 2.0, 64}}) {
    std::vector<float> samples;
    for (int edge = 0; edge <= bins; ++edge) {
      const long double exact = low + (static_cast<long double>(high) - low) * edge / bins;
      const auto near = static_cast<float>(exact);
      const float above =
          near >= static_cast<double>(exact) ? near : std::nextafter(near, INFINITY);
      samples.insert(samples.end(),
                     {above, std::nextafter(above, -INFINITY), std::nextafter(above, -INFINITY)});
    }
    auto counts = empty<int>(bins);
    histogram(counts, to_device(samples), low, high);
    const double from = low;
    CAPTURE(from);
    CHECK(to_host(counts) == Ints(static_cast<std::size_t>(bins), 3));
  }
}

TEST_CASE("the bins of a range hold their lower edges") {
  const auto x = to_device<float>({-1, -1.01f, 0, -1e-6f, 1.99f, 2, NAN, INFINITY, 1});
  auto counts = zeros<Index>(3);
  histogram(counts.slice(none, none, -1), x, -1, 2);
  CHECK(to_host(counts) == std::vector<Index>{2, 1, 2});
  check_throws<ShapeError>([&] { histogram(counts, x, 2, 2); },
                           {here(-1), "from 2 to 2.", "less than high"});
  check_throws<ShapeError>([&] { histogram(counts, x, 0, INFINITY); }, {here(), "must be finite"});
}

namespace {

/// The bin of each sample, or -1.
template <class T, class Bound>
Ints bins_of(const std::vector<T>& samples, Bound low, Bound high, int bins) {
  const auto x = to_device(samples);
  auto counts = empty<int>(bins);
  Ints found;
  for (Index k = 0; k < x.size(); ++k) {
    histogram(counts, x.slice(k, k + 1), low, high);
    const Ints got = to_host(counts);
    const auto place = std::find(got.begin(), got.end(), 1);
    found.push_back(place == got.end() ? -1 : static_cast<int>(place - got.begin()));
  }
  return found;
}

}  // namespace

TEST_CASE("a sample on an edge starts its bin, and the one before it does not") {
  constexpr double top = std::numeric_limits<double>::max(), least = 0x1p-1074;
  CHECK(bins_of<double>({0, -0.0, -least, -0.7, 0.7}, -0.7, 0.7, 6) == Ints{3, 3, 2, 0, -1});
  CHECK(bins_of<double>({0, -least}, -0.7, 1.4, 9) == Ints{3, 2});
  CHECK(bins_of<double>({-top, -least, 0, top / 2, std::nextafter(top, 0), top}, -top, top, 4) ==
        Ints{0, 1, 2, 3, 3, -1});
  CHECK(bins_of<double>({0, least, 2 * least, 3 * least}, 0.0, 3 * least, 9) == Ints{0, 3, 6, -1});
  for (const auto& [high, bins] : {std::pair{1, 10}, {1, 100}, {49, 49}, {3, 7}}) {
    std::vector<double> samples;
    Ints expected;
    for (int k = 0; k < bins; ++k) {
      const double edge = static_cast<double>(k * high) / bins;
      samples.insert(samples.end(), {edge, std::nextafter(edge, -1)});
      expected.insert(expected.end(), {k, k - 1});
    }
    CHECK(bins_of<double, double>(samples, 0, high, bins) == expected);
  }
}

TEST_CASE("64-bit samples and bounds are not rounded to doubles") {
  constexpr Index far = Index{1} << 62;
  CHECK(bins_of<Index>({far, far + 1, far + 3, far + 4, far + 9, far + 10}, far + 1, far + 10, 3) ==
        Ints{-1, 0, 0, 1, 2, -1});
  CHECK(bins_of<Index>({INT64_MIN, -1, far - 1, far, INT64_MAX}, -0x1p63, 0x1p63, 4) ==
        Ints{0, 1, 2, 3, 3});
}

TEST_CASE("sorts and histograms count past 32 bits" * needs_gpu()) {
  auto x = full(std::uint8_t{5}, huge);
  assign(x[3], 6);
  assign(x[huge - 3], 4);
  auto counts = empty<Index>(7);
  histogram(counts, x);
  CHECK(to_host(counts) == std::vector<Index>{0, 0, 0, 0, 1, huge - 2, 1});
  sort(x);
  CHECK(to_host(x.slice(0, 2)) == std::vector<std::uint8_t>{4, 5});
  CHECK(to_host(x.slice(-2, none)) == std::vector<std::uint8_t>{5, 6});
  CHECK(count(x == 5).item() == huge - 2);
}

TEST_CASE("algorithms are captured in graphs, which run on two streams at once") {
  struct Job {
    Stream stream;
    Array<int> keys, totals, counts;
    Array<Index, 0> total;
    Graph graph;
  };
  const Index size = large_or(10'000);
  Job jobs[2];
  for (Job& job : jobs) {
    job.keys = empty<int>(size);
    job.totals = empty<int>(size);
    job.counts = empty<int>(10);
    job.graph = Graph::capture(job.stream, [&] {
      sort(job.keys);
      histogram(job.counts, job.keys);
      inclusive_scan(job.totals, job.keys);
      job.total = sum(job.keys);
    });
  }
  // The second round finds the scratch memory as the first one left it.
  for (const Index round : {1, 3}) {
    Ints inputs[2];
    for (const int k : {0, 1}) {
      inputs[k] = random_ints(size + round + k);
      inputs[k].resize(static_cast<std::size_t>(size));
      for (int& key : inputs[k]) key %= 10;
      const auto fresh = to_device(inputs[k]);
      copy(jobs[k].keys, fresh);
    }
    synchronize();
    for (const Job& job : jobs) job.graph.launch();
    for (const int k : {0, 1}) {
      Ints& expected = inputs[k];
      std::sort(expected.begin(), expected.end());
      CHECK(to_host(jobs[k].keys) == expected);
      CHECK(jobs[k].counts[7].item() == std::count(expected.begin(), expected.end(), 7));
      std::partial_sum(expected.begin(), expected.end(), expected.begin());
      CHECK(to_host(jobs[k].totals) == expected);
      CHECK(jobs[k].total.item() == expected.back());
    }
  }
}
