// The library's kernels fit every GPU and compile in good time, whatever the size of an element.
#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numeric>

#include <kiln/algorithm.hpp>

#include "support/testing.hpp"

using namespace kiln;
using namespace testing;
using std::vector;

namespace {

/// The largest figures among the kernels that are loaded while it lives.
class LoadedKernels {
 public:
  ~LoadedKernels() { CHECK(count > 0); }

  int shared_bytes = 0;
  std::size_t ptx_bytes = 0;

  int count = 0;

 private:
  OnLoad on_load_{[this](const CompiledKernel& compiled) {
    shared_bytes = std::max(shared_bytes, compiled.resources().shared_bytes);
    ptx_bytes = std::max(ptx_bytes, compiled.ptx().size());
    ++count;
  }};
};

constexpr int shared_bytes_of_sm_75 = 64 * 1024;

/// The map from x to `[0] * x + [1]`, whose composition does not commute, and numbers to add up.
template <std::size_t Bytes>
using Wide = std::array<unsigned, Bytes / 4>;

constexpr auto compose = []<class T>(const T& a, const T& b) {
  T result = b;
  result[0] = a[0] * b[0];
  result[1] = a[1] * b[0] + b[1];
  for (unsigned k = 2; k < 32; ++k) result[k] = a[k] + b[k];
  return result;
};

template <class T>
vector<T> numbered(std::size_t count) {
  vector<T> values(count);
  unsigned next = 0;
  for (T& value : values) {
    for (unsigned& word : value) word = next++ * 2654435761U | 1U;
  }
  return values;
}

template <class T>
void check_sort(std::size_t count) {
  const vector<T> values = numbered<T>(count);
  vector<long> keys;
  for (const T& value : values) keys.push_back(value[0] % 50);
  auto sorted_keys = to_device(keys);
  auto sorted = to_device(values);
  sort(sorted_keys, sorted);
  vector<T> expected = values;
  std::ranges::stable_sort(expected, {}, [](const T& value) { return value[0] % 50; });
  CHECK((to_host(sorted) == expected));
  CHECK(std::ranges::is_sorted(to_host(sorted_keys)));
}

}  // namespace

TEST_CASE_TEMPLATE("sort fits the least shared memory", T, Wide<152>, Wide<512>, Wide<2048>) {
  LoadedKernels loaded;
  for (const std::size_t count : {100U, 3000U}) check_sort<T>(count);
  CHECK(loaded.shared_bytes <= shared_bytes_of_sm_75);
}

TEST_CASE_TEMPLATE("reduce of large elements is right, and its kernels are small", T, Wide<512>,
                   Wide<2048>) {
  LoadedKernels loaded;
  const vector<T> values = numbered<T>(1000);
  const auto x = to_device(values);
  for (const int count : {0, 1, 16, 17, 1000}) {
    const T expected = std::accumulate(values.begin(), values.begin() + count, values[7], compose);
    CHECK((reduce(x.slice(0, count), values[7], compose).item() == expected));
  }
  const vector<T> of_rows = to_host(reduce<1>(x.reshape(20, 50), compose));
  CHECK((of_rows[19] == std::accumulate(values.begin() + 951, values.end(), values[950], compose)));
  CHECK(loaded.shared_bytes <= shared_bytes_of_sm_75);
  CHECK(loaded.ptx_bytes < 600 * sizeof(T));
}

TEST_CASE("scans of large elements are right, and their kernels are small") {
  using T = Wide<512>;
  LoadedKernels loaded;
  for (const std::size_t count : {1U, 16U, 17U, 32U, 256U, 1000U}) {
    CAPTURE(count);
    const vector<T> values = numbered<T>(count);
    vector<T> expected(count);
    auto x = to_device(values), y = to_device(values);
    exclusive_scan(y, x, values[0], compose);
    std::exclusive_scan(values.begin(), values.end(), expected.begin(), values[0], compose);
    CHECK((to_host(y) == expected));
    inclusive_scan(x, x, compose);
    std::partial_sum(values.begin(), values.end(), expected.begin(), compose);
    CHECK((to_host(x) == expected));
  }

  vector<T> table = numbered<T>(40 * 3);
  auto columns = to_device(table, 40, 3);
  inclusive_scan<0>(columns, columns, compose);
  for (std::size_t k = 3; k < table.size(); ++k) table[k] = compose(table[k - 3], table[k]);
  CHECK((to_host(columns) == table));
  CHECK(loaded.ptx_bytes < 600 * sizeof(T));
}

TEST_CASE("the largest elements that pass through shared memory fit the least of it") {
  LoadedKernels loaded;
  auto x = zeros<Wide<140>>(5000);
  CHECK(reduce(x, compose).item()[0] == 0);
  inclusive_scan(x, x, compose);
  const auto square = zeros<double>(64, 64);
  copy(empty<double>(64, 64), square.transpose());
  CHECK(loaded.shared_bytes <= shared_bytes_of_sm_75);
}

TEST_CASE("one operation compiles a dozen kernels at most, over all sizes") {
  const Index largest = Index{1} << (Device::current().is_gpu() ? 30 : 16);
  auto x = zeros<float>(largest), y = zeros<float>(largest);
  auto counts = zeros<unsigned>(100);
  using Operation = std::function<void(View<float> to, View<float> from)>;
  const auto matrix = [](View<float> all) {
    const auto rows = static_cast<Index>(std::sqrt(all.size()));
    return all.slice(0, all.size() / rows * rows).reshape(rows, all.size() / rows);
  };
  const std::pair<std::string, Operation> operations[] = {
      {"sum", [](auto, auto from) { static_cast<void>(sum(from)); }},
      {"sums of rows", [&](auto, auto from) { static_cast<void>(sum<1>(matrix(from))); }},
      {"sums of columns", [&](auto, auto from) { static_cast<void>(sum<0>(matrix(from))); }},
      {"scan", [](auto to, auto from) { inclusive_scan(to, from); }},
      {"scans of columns",
       [&](auto to, auto from) { inclusive_scan<0>(matrix(to), matrix(from)); }},
      {"copy_if", [](auto to, auto from) { copy_if(to, from, from > 0); }},
      {"histogram", [&](auto, auto from) { histogram(counts, from, 0, 1); }},
      {"argsort", [](auto, auto from) { static_cast<void>(argsort(from)); }},
      {"top_k",
       [](auto, auto from) { static_cast<void>(top_k(from, 1 + from.size() / 1000 % 50)); }},
      {"sums of few rows",
       [](auto, auto from) {
         static_cast<void>(sum<1>(from.broadcast_to(40, from.size())
                                      .slice(0, std::min<Index>(40, (1 << 16) / from.size() + 1))));
       }},
      {"sort", [](auto to, auto) { sort(to); }},
      {"transpose",
       [&](auto to, auto from) {
         const auto turned = matrix(from).transpose();
         copy(to.slice(0, turned.size()).reshape(turned.extent(0), turned.extent(1)), turned);
       }},
      {"lazy rows",
       [&](auto to, auto from) { assign(matrix(to), matrix(from) - lazy::max<1>(matrix(from))); }}};
  for (const auto& each : operations) {
    LoadedKernels loaded;
    for (Index size = 1; size <= largest; size *= 2) {
      for (const Index odd : {size, size - size / 3}) each.second(y.slice(0, odd), x.slice(0, odd));
    }
    synchronize();
    INFO(each.first);
    CHECK(loaded.count <= 12);
  }
}
