// `arange`, arrays of indices and `scatter_add`.
#include "algorithm/layouts.hpp"
#include "algorithm/samples.hpp"

using namespace kiln;
using namespace testing;
using std::vector;

TEST_CASE("arange is an expression of positions") {
  CHECK(to_host(arange(4)) == vector<Index>{0, 1, 2, 3});
  CHECK(to_host(arange(0)).empty());
  CHECK(to_host(arange(-3)).empty());
  CHECK(sum(arange(100'001)).item() == 5'000'050'000);
  CHECK(to_host(to_device(Ints{10, 20}, 2, 1) + arange(3)) ==
        vector<Index>{10, 11, 12, 20, 21, 22});
  auto x = zeros<float>(4);
  assign(x.slice(none, none, -1), arange(4) * 0.5f);
  CHECK(to_host(x) == vector<float>{1.5f, 1, 0.5f, 0});
  inclusive_scan(x, arange(4));
  CHECK(to_host(x) == vector<float>{0, 1, 3, 6});
  CHECK(copy_if(x, arange(4), x > 2).item() == 2);
  CHECK(to_host(x) == vector<float>{2, 3, 3, 6});
}

TEST_CASE("arange counts past 32 bits" * needs_gpu()) {
  CHECK(max(arange(huge)).item() == huge - 1);
}

TEST_CASE("an array of indices gathers along the first axis") {
  const auto table = to_device(Ints{0, 1, 10, 11, 20, 21}, 3, 2);
  const auto rows = to_device<std::uint8_t>({2, 0, 2, 1});
  CHECK(to_host(table[rows]) == Ints{20, 21, 0, 1, 20, 21, 10, 11});
  CHECK(eval(table[rows.reshape(2, 2)]).extents() == std::array<Index, 3>{2, 2, 2});
  CHECK(to_host(table.transpose()[rows % 2] + rows[0]) ==
        Ints{2, 12, 22, 2, 12, 22, 2, 12, 22, 3, 13, 23});
  CHECK(to_host(rows[rows[2 - arange(3)]]) == vector<std::uint8_t>{2, 2, 2});
  CHECK(to_host(sum<0>(table[rows])) == vector<Index>{50, 54});
  CHECK(to_host(table[rows.slice(0, 0)]).empty());
  CHECK(to_host(table[lazy::argmax<0>(table.transpose()[0])]) == Ints{20, 21});
}

TEST_CASE("one index that is on the device is an error that says how to use it") {
  const auto m = to_device(Ints{0, 1, 10, 11}, 2, 2);
  const auto x = to_device<int>({3, 7});
  check_throws<TraceError>([&] { m[argmax(x)]; }, {here(), "argmax(x).item()", "lazy::argmax"});
  CHECK(to_host(m[argmax(x).item()]) == Ints{10, 11});
  CHECK(to_host(m[lazy::argmax(x)]) == Ints{10, 11});
}

TEST_CASE("a gather takes over temporary arrays, and moves structs") {
  const auto e = to_device<Affine>({{1, 2}, {3, 4}})[to_device<int>({1, 1, 0})];
  CHECK((to_host(e) == vector<Affine>{{3, 4}, {3, 4}, {1, 2}}));
}

TEST_CASE("gathers and scatters take any layout") {
  std::mt19937 engine(1);
  for (int k = 0; k < (Device::current().is_gpu() ? 20 : 5); ++k) {
    const Extents extents = random_extents(engine, 5000);
    const auto row = static_cast<std::size_t>(extents[1] * extents[2]);
    const Ints values = random_ints(extents[0] * extents[1] * extents[2]);
    const RandomView<int> x(engine, extents, values);
    const auto rows = random_vector(
        9, [&](std::uint64_t bits) { return bits % static_cast<std::uint64_t>(extents[0]); });
    Ints gathered, added = values;
    for (const std::size_t each : rows) {
      for (std::size_t at = each * row; at < (each + 1) * row; ++at)
        gathered.push_back(values[at]), added[at] += values[at];
    }
    const auto indices = to_device(rows);
    CHECK((to_host(x.view[indices]) == gathered));
    scatter_add(x.view, indices, x.view[indices]);
    CHECK((to_host(x.view) == added));
  }
}

TEST_CASE("a gather may overwrite its own array") {
  const Index size = large_or(10'000);
  auto x = eval(arange(size));
  assign(x, x[size - 1 - arange(size)]);
  CHECK(all(x == size - 1 - arange(size)).item());
}

TEST_CASE("an index outside the first axis is an error in every mode") {
  const ScopedVariable unchecked("KILN_CHECKS", "0");
  auto x = zeros<float>(3, 2);
  for (const int bad : {-1, 3, 2'000'000'000}) {
    const auto rows = to_device<int>({0, bad});
    const std::string holds = "holds " + std::to_string(bad);
    check_throws<BoundsError>([&] { to_host(x[rows]); }, {here(), holds, "extent 3"});
    check_throws<BoundsError>([&] { sum(x[rows]).item(); }, {here(), holds});
    check_throws<BoundsError>([&] { scatter_add(x, rows, 1), synchronize(); }, {here(), holds});
  }
  check_throws<BoundsError>([&] { to_host(x.slice(0, 0)[arange(1)]); }, {"extent 0"});
  const auto rows = to_device<int>({1, -1});
  const auto y = to_device<int>({4, 5});
  CHECK(to_host(select(rows >= 0, y[rows], 9)) == Ints{5, 9});
}

TEST_CASE("scatter_add adds once for each index, and broadcasts its values") {
  auto x = zeros<float>(3, 2);
  const auto rows = to_device<int>({2, 0, 2});
  scatter_add(x, rows, 1);
  scatter_add(x, rows, to_device<int>({10, 20}));
  scatter_add(x, rows, to_device(Ints{100, 200, 300}, 3, 1));
  CHECK(to_host(x) == vector<float>{211, 221, 0, 0, 422, 442});
  scatter_add(x, rows.slice(0, 0), 1);
  check_throws<ShapeError>([&] { scatter_add(x, rows, zeros<float>(3)); }, {here(), "broadcast"});

  const Index size = large_or(30'000) / 3 * 3;
  auto counts = zeros<Index>(3);
  scatter_add(counts, arange(size) % 3, 1);
  CHECK(to_host(counts) == vector<Index>(3, size / 3));
}

TEST_CASE("scatter_add reads its indices before it changes them") {
  auto x = to_device<int>({1, 2, 0});
  scatter_add(x, x, 10);
  CHECK(to_host(x) == Ints{11, 12, 10});
}
