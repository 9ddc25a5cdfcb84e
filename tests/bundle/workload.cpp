// A program for the tests to bundle: `workload SIZE LAYOUT PART...`. Each part checks its own
// results.
#include <algorithm>
#include <cstdio>
#include <cstring>
#include <map>
#include <numeric>
#include <random>

#include <kiln/algorithm.hpp>
#include <kiln/link.hpp>
#include <kiln/random.hpp>
#include <kiln/tile.hpp>
#include <kiln/tile_kernel.hpp>

using namespace kiln;

namespace {

Index size = 0;
std::string layout;
std::mt19937 random_bits(1);

/// UNCHECKED is for a driver whose kernels do nothing.
void expect(bool holds, detail::SourceLocation where = detail::SourceLocation::current()) {
  if (!holds && std::getenv("UNCHECKED") == nullptr) detail::fail<Error>(where, {"a wrong result"});
}

/// Small whole numbers, whose sums are exact, in the layout that was asked for.
template <class T>
struct Matrix {
  Matrix(Index rows, Index columns) : storage(zeros<T>(3 * rows * columns + 8)) {
    const auto part = [&](Index first, Index down, Index across) {
      return storage.slice(first, first + down * across).reshape(down, across);
    };
    view = part(layout == "shifted" ? 1 : 0, rows, columns);
    if (layout == "strided") view = slice<1>(part(0, rows, 3 * columns), 0, 2 * columns, 2);
    if (layout == "transposed") view = part(0, columns, rows).transpose();
    if (layout == "reversed") view = slice<1>(view.slice(none, none, -1), none, none, -1);
    for (Index k = 0; k < rows * columns; ++k)
      host.push_back(static_cast<T>(static_cast<float>(random_bits() % 7) - 3));
    copy(view, host);
  }

  T at(Index i, Index j) const { return host[static_cast<std::size_t>(i * view.extent(1) + j)]; }

  /// Checks each element on the device.
  void expect_each(const auto& wanted,
                   detail::SourceLocation where = detail::SourceLocation::current()) const {
    Index k = 0;
    for (const T found : to_host(view)) {
      expect(found == wanted(k / view.extent(1), k % view.extent(1)), where);
      ++k;
    }
  }

  Array<T> storage;
  View<T, 2> view;
  std::vector<T> host;
};

void run_kernel() {
  const Matrix<float> m(1, size);
  const auto shift = static_cast<float>(size);
  const auto add =
      kernel([=](Span<float> x) { if_(global_id() < x.size(), [&] { x[global_id()] += shift; }); },
             {.name = "add"});
  add(cover(size), m.view[0]);
  m.expect_each([&](Index i, Index j) { return m.at(i, j) + shift; });
}

void run_loop() {
  const Matrix<float> x(3, size), y(3, size);
  const float divisor = size % 2 == 0 ? 2.0f : 3.0f;
  for (const Index step : {size / 2 + 1, Index{1}, size + 5}) {
    parallel_for({.name = "rotate"}, y.view.extents(), [&](auto i, auto j) {
      y.view(i, j) = 6 * x.view(i, (j + step) % size) / divisor;
    });
    y.expect_each([&](Index i, Index j) { return 6 * x.at(i, (j + step) % size) / divisor; });
  }
}

/// Only some sizes make two of its views equal, or make one the whole of its array.
void run_rows() {
  const Index rows = size % 3 + 1;
  auto storage = full(1, rows + size % 2, 4);
  const auto m = storage.slice(size % 2, none);
  auto ends = zeros<int>(4);
  parallel_for(4, [&](auto j) { ends[j] = m[0][j] + m[rows - 1][j] + m(0, j) * m(0, 3 - j); });
  expect(to_host(ends) == std::vector<int>(4, 3));
}

/// One of more than 65,535 blocks along y is launched in parts.
void run_parts() {
  auto storage = zeros<int>(4, size);
  const auto m = storage.transpose();
  parallel_for(m.extents(), [&](auto i, auto j) { m(i, j) += 1; });
  expect(std::ranges::count(to_host(storage), 1) == storage.size());
}

void run_reshape() {
  const Index rows = size % 5 + 2, columns = size % 7 + 2;
  auto x = zeros<int>(rows * columns);
  kernel([=](Span<int> all) { all.reshape(rows, columns)(1, 1) = 7; })({1, 1}, x);
  expect(x[columns + 1].item() == 7);
}

void run_null() {
  auto x = zeros<int>(4), bias = full(2, 4);
  const int* const given = size % 2 == 0 ? nullptr : bias.data();
  parallel_for(4, [&](auto i) {
    const Var<const int*> pointer = given;
    if_(pointer != nullptr, [&] { x[i] = pointer[i]; });
  });
  expect(x[3].item() == (given != nullptr ? 2 : 0));
}

void run_scatter() {
  auto x = full(1, 4), other = full(1, 4);
  scatter_add(x, zeros<int>(4), size % 2 == 0 ? other : x);
  expect(x[0].item() == 5);
}

void run_random() {
  const auto last = static_cast<std::uint64_t>(size - 1);
  expect(to_host(xoroshiro128p_states(size, 5)).back().s0 == xoroshiro128p(5, last).s0);
}

void run_tiles() {
  const Matrix<float> m(2, size);
  const auto scale = static_cast<float>(size % 5);
  const auto scale_tiles = tile_kernel(
      [=](Span<float, 2> x) {
        const auto start = block_idx().x * 256;
        store_tile(x, {0, start}, load_tile(x, {0, start}, {2, 256}) * scale);
      },
      {.name = "scale_tiles"});
  scale_tiles(ceil_div(size, 256), m.view);
  m.expect_each([&](Index i, Index j) { return m.at(i, j) * scale; });
}

/// FACTOR_FOLDERS is a list with colons. One of them has a factor.h that defines FACTOR.
void run_linked() {
  const auto folders = detail::split_text(std::getenv("FACTOR_FOLDERS"), ":");
  const Linkable code = Linkable::from_memory(
      CodeKind::cu,
      "#include \"factor.h\"\nextern \"C\" __device__ int times(int x) { return FACTOR * x; }",
      {.include_paths = {folders.begin(), folders.end()}});
  const auto times = external_function<int(int)>("times", {code});
  const Matrix<int> m(1, size);
  const int shift = 4 + static_cast<int>(size % 2);
  const auto apply = kernel(
      [&](Span<int> x) {
        if_(global_id() < x.size(), [&] { x[global_id()] = times(x[global_id()] + shift); });
      },
      {.name = "linked"});
  apply(cover(size), m.view[0]);
  const int factor = to_host(m.view).front() / (m.at(0, 0) + shift);
  m.expect_each([&](Index i, Index j) { return factor * (m.at(i, j) + shift); });
  std::printf("factor %d\n", factor);
}

void run_sort() {
  for (const auto& [rows, columns] : {std::pair{Index{1}, size}, {size / 5 + 1, Index{5}}}) {
    Matrix<int> m(rows, columns);
    sort<1>(m.view);
    for (auto row = m.host.begin(); row != m.host.end(); row += columns)
      std::sort(row, row + columns);
    expect(to_host(m.view) == m.host);
  }
}

void run_top_k() {
  Matrix<int> m(1, size);
  const Index count = size % 2 == 0 ? 1 : size / 2 + 1;
  const auto [values, places] = top_k(m.view, count);
  std::ranges::sort(m.host, std::greater{});
  m.host.resize(static_cast<std::size_t>(count));
  expect(to_host(values) == m.host);
}

template <class T>
void run_matmul() {
  const Index rows = size % 131, columns = size % 71, depth = size % 97;
  const Matrix<T> a(rows, depth), b(depth, columns);
  const Matrix<float> c(rows, columns);
  matmul(c.view, a.view, b.view);
  c.expect_each([&](Index i, Index j) {
    float total = 0;
    for (Index k = 0; k < depth; ++k) total += static_cast<float>(a.at(i, k) * b.at(k, j));
    return total;
  });
}

/// Of batches, with an expression for a factor, and an epilogue that captures a number.
void run_epilogue() {
  const Index batches = size % 3 + 1, rows = size % 37, columns = size % 41, depth = size % 19;
  const Matrix<float> a(rows, depth), b(depth, columns);
  auto c = zeros<float>(batches, rows, columns);
  const auto bias = static_cast<float>(size % 11);
  matmul(c, a.view + 1.0f, b.view, [=](auto sum, auto batch, auto i, auto j) {
    return sum + bias + cast<float>(batch + 2 * i - j);
  });
  Index n = 0;
  for (const float found : to_host(c)) {
    const Index batch = n / columns / rows, i = n / columns % rows, j = n % columns;
    float total = bias + static_cast<float>(batch + 2 * i - j);
    for (Index k = 0; k < depth; ++k) total += (a.at(i, k) + 1) * b.at(k, j);
    expect(found == total);
    ++n;
  }
}

/// Many rows for even sizes, and long ones for odd sizes.
Matrix<int> tall_or_wide() { return size % 2 == 0 ? Matrix<int>(size, 3) : Matrix<int>(20, size); }

void run_reductions() {
  const Matrix<int> m = tall_or_wide();
  std::vector<int> rows(static_cast<std::size_t>(m.view.extent(0)));
  for (std::size_t k = 0; k < m.host.size(); ++k)
    rows[k / static_cast<std::size_t>(m.view.extent(1))] += m.host[k];
  expect(sum(m.view).item() == std::reduce(rows.begin(), rows.end()));
  assign(m.view, m.view - lazy::sum<1>(m.view));
  m.expect_each([&](Index i, Index j) { return m.at(i, j) - rows[static_cast<std::size_t>(i)]; });
}

void run_scans() {
  Matrix<int> m = tall_or_wide();
  const Index columns = m.view.extent(1);
  inclusive_scan<1>(m.view, m.view);
  for (auto row = m.host.begin(); row != m.host.end(); row += columns)
    std::partial_sum(row, row + columns, row);
  expect(to_host(m.view) == m.host);
}

void run_selections() {
  const Matrix<int> m = tall_or_wide();
  std::vector<int> positive, counts(size % 2 == 0 ? 4 : 70'000);
  for (const int value : m.host) {
    if (value > 0) positive.push_back(value);
    if (value >= 0) ++counts[static_cast<std::size_t>(value)];
  }
  auto kept = empty<int>(std::ssize(positive)), bins = empty<int>(std::ssize(counts));
  copy_if(kept, m.view, [](auto value) { return value > 0; });
  histogram(bins, m.view);
  expect(to_host(kept) == positive && to_host(bins) == counts);
}

/// In the layout "transposed", none of its five axes merge.
void run_axes() {
  const Index last = size % 7 + 2;
  auto storage = full(0, last, 2, 3, 2, last);
  const View<int, 5> to = layout == "transposed" ? storage.transpose() : View<int, 5>(storage);
  std::vector<int> numbers(static_cast<std::size_t>(to.size()));
  std::iota(numbers.begin(), numbers.end(), 0);
  const auto from = to_device(numbers, last, 2, 3, 2, last);
  assign(to, from + 1);
  std::iota(numbers.begin(), numbers.end(), 1);
  expect(to_host(to) == numbers);
}

void run_cluster() {
  kernel([] { cluster_sync(); }, {.cluster = 2})({2, 32});
}

}  // namespace

/// Under HIDE_NVRTC, the process finds none of the toolkit's compilers.
extern "C" void* dlopen(const char* path, int mode) noexcept {
  const bool is_hidden = std::getenv("HIDE_NVRTC") != nullptr && path != nullptr &&
                         (std::strstr(path, "libnvrtc") || std::strstr(path, "libnvJitLink"));
  const auto open = reinterpret_cast<decltype(&dlopen)>(::dlsym(RTLD_NEXT, "dlopen"));
  return open(is_hidden ? "/nowhere" : path, mode);
}

int main(int argc, char** argv) try {
  const std::map<std::string, void (*)()> parts{
      {"kernel", run_kernel},     {"no_rows", [] { kernel([] {})({1, {1, 0}}); }},
      {"loop", run_loop},         {"rows", run_rows},
      {"parts", run_parts},       {"reshape", run_reshape},
      {"null", run_null},         {"scatter", run_scatter},
      {"random", run_random},     {"tiles", run_tiles},
      {"linked", run_linked},     {"sort", run_sort},
      {"top_k", run_top_k},       {"matmul", run_matmul<Half>},
      {"epilogue", run_epilogue}, {"reductions", run_reductions},
      {"scans", run_scans},       {"selections", run_selections},
      {"axes", run_axes},         {"cluster", run_cluster}};
  size = std::stol(argv[1]);
  layout = argv[2];
  for (const char* name : std::span(argv + 3, argv + argc)) parts.at(name)();
  std::printf("compiles=%ld\n", cache_stats().compiles);
} catch (const CompileError& error) {
  std::printf("CompileError: %s\n", error.what());
  return 1;
} catch (const std::exception& error) {
  std::printf("%s\n", error.what());
  return 1;
}
