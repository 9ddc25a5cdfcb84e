// Tile kernels work with checks, debuggers, the sanitizer, streams, benchmarks and the cache.
#include <numeric>
#include <stdexcept>

#include <kiln/bench.hpp>
#include <kiln/tile_kernel.hpp>

#include "support/lines.hpp"
#include "support/programs.hpp"

using namespace kiln;
using namespace testing;

namespace {

/// Each block adds `step` to 100 elements.
auto adding(int step, const KernelOptions& options = {}) {
  return tile_kernel(
      [=](Span<int> x) {
        const auto first = block_idx().x * 100;
        store_tile(x, {first}, load_tile(x, {first}, {100}) + step);
      },
      options);
}

/// Whether some instruction of `ptx` is mapped to that line of this file.
bool has_line(const std::string& ptx, int line) {
  const std::size_t name = ptx.find("tools_test.cpp\"");
  if (name == std::string::npos) return false;
  const int file = std::stoi(ptx.substr(ptx.rfind(".file", name) + 5));
  return contains(ptx, ".loc\t" + std::to_string(file) + " " + std::to_string(line) + " ");
}

}  // namespace

TEST_CASE("checks find a bad index in a map, and accept a tile that overhangs") {
  const auto look_up = tile_kernel(
      [](Span<int> x, Span<const int> table) {
        const auto entry = [&](Var<int> k) -> Var<int> { return table[k]; };
        store_tile(x, {0}, map(entry, load_tile(x, {0}, {300})));
      },
      {.name = "look_up", .checks = true});
  const auto table = to_device(Ints{1, 5});
  auto x = zeros<int>(200);
  look_up(1, x, table);
  look_up(1, x, table);
  CHECK(to_host(x) == Ints(200, 5));
  check_throws<BoundsError>([&] { look_up(1, x, table), synchronize(); },
                            {place_of("table[k]"), "index 5", "extent 2", "\"look_up\""});
}

TEST_CASE("checks find a row that does not exist, although the block then reduces") {
  const auto totals = tile_kernel(
      [](Span<Index> out, Span<const int, 2> in) {
        out[block_idx().x] = sum(load_tile(in[block_idx().x], {0}, {1000}));
      },
      {.checks = true, .warps = 4});
  const auto in = full(1, 2, 1000);
  auto out = zeros<Index>(3);
  check_throws<BoundsError>([&] { totals(3, out, in), synchronize(); },
                            {place_of("sum(load_tile"), "index 2", "extent 2", "block (2, 0, 0)"});
  totals(2, out, in);
  CHECK(to_host(out.slice(0, 2)) == std::vector<Index>{1000, 1000});
}

TEST_CASE("checks find a division by zero in a tile, and none beyond its extent") {
  const auto divide = tile_kernel(
      [](Span<int> x) { store_tile(x, {0}, 12 / load_tile(x, {0}, {37})); }, {.checks = true});
  auto x = full(4, 37);
  divide(1, x);
  CHECK(to_host(x) == Ints(37, 3));
  check_throws<DivisionError>([&] { divide(1, x.slice(0, 36)), synchronize(); },
                              {place_of("12 / load_tile")});
}

TEST_CASE("assertions and throws reach the host") {
  const auto validate = tile_kernel(
      [](Span<const int> x) {
        const auto tile = load_tile(x, {0}, {500}, 1);
        assert_(all(tile != 0), "none may be zero");
        if_(min(tile) < 0, [] { throw_<std::domain_error>("one is negative"); });
      },
      {.checks = true});
  const auto run_on = [&](const Ints& values) { validate(1, to_device(values)), synchronize(); };
  CHECK_NOTHROW(run_on({1, 2}));
  check_throws<AssertionError>([&] { run_on({1, 0}); }, {place_of("assert_("), "none may be zero"});
  check_throws<std::domain_error>([&] { run_on({1, -1}); }, {place_of("throw_<"), "is negative"});
}

TEST_CASE("a debug kernel gives the same results, and its launch throws at once") {
  const auto share = tile_kernel(
      [](Span<int> x, Var<int> at) {
        const auto tile = load_tile(x, {0}, {300});
        store_tile(x, {0}, sum(tile) + tile * x[at]);
      },
      {.debug = true});
  auto x = full(2, 300);
  share(1, x, 0);
  CHECK(to_host(x) == Ints(300, 604));
  check_throws<BoundsError>([&] { share(1, x, 300); }, {place_of("x[at]"), "index 300"});
  CHECK(contains(share.compile(Arch{90}).ptx(), ".debug_info"));
}

TEST_CASE("line info maps instructions to the lines that work on tiles") {
  const auto body = [](Span<float> out, Span<const float> in) {
    const auto x = load_tile(in, {0}, {1024});
    const auto top = max(x);
    const auto shifted = x - top;
    store_tile(out, {0}, shifted);
  };
  const std::string ptx = tile_kernel(body, {.lineinfo = true}).compile(Arch{90}).ptx();
  CHECK(has_line(ptx, line_of("load_tile(in")));
  CHECK(has_line(ptx, line_of("max(x)")));
  CHECK(has_line(ptx, line_of("x - top")));
  CHECK(has_line(ptx, line_of("store_tile(out")));
  CHECK_FALSE(contains(ptx, "include/kiln/"));
  const auto plain = tile_kernel(body, {.debug = false, .lineinfo = false});
  CHECK_FALSE(contains(plain.compile(Arch{90}).ptx(), "\t.loc\t"));
}

TEST_CASE("the sanitizer finds blocks whose tiles overlap" * needs_cpu()) {
  const auto mark = tile_kernel(
      [](Span<int> x, Var<int> step) {
        store_tile(x, {block_idx().x * step}, iota_tile(64) + block_idx().x);
      },
      {.sanitize = true});
  auto x = zeros<int>(128);
  CHECK_NOTHROW((mark(2, x, 64), synchronize()));
  check_throws<RaceError>([&] { mark(2, x, 63), synchronize(); },
                          {"data race", place_of("store_tile"), "block (1, 0, 0)"});
}

TEST_CASE("the sanitizer passes a block that reads its own stores" * needs_cpu()) {
  Ints values(400);
  std::iota(values.begin(), values.end(), 0);
  auto x = to_device(values, 20, 20);
  tile_kernel(
      [](Span<int, 2> m) {
        for (const auto trip : range(2)) {
          store_tile(m, {0, 0}, load_tile(m, {0, 0}, {20, 20}).transpose());
          m(0, 0) += max(load_tile(m[trip], {1}, {19}));
        }
      },
      {.sanitize = true, .warps = 4})(1, x);
  values[0] = 380 + 39;
  CHECK(to_host(x) == values);
}

TEST_CASE("a launch takes a stream, and a graph replays it") {
  const auto add_one = adding(1);
  auto x = zeros<int>(250);
  synchronize();
  Stream stream;
  add_one({3, stream}, x);
  stream.synchronize();
  CHECK(to_host(x) == Ints(250, 1));

  const Graph graph = Graph::capture(stream, [&] { add_one({3, stream}, x), add_one(3, x); });
  CHECK(to_host(x) == Ints(250, 1));
  graph.launch(stream);
  graph.launch(stream);
  stream.synchronize();
  CHECK(to_host(x) == Ints(250, 5));
}

TEST_CASE("a graph replays a product whose factors have changed") {
  const auto product =
      tile_kernel([](Span<float, 2> c, Span<const Half, 2> a, Span<const Half, 2> b) {
        auto sums = full_tile(0.0f, 64, 64);
        for (const auto k : range(0, a.extent(1), 64))
          mma(sums, load_tile(a, {0, k}, {64, 64}), load_tile(b, {k, 0}, {64, 64}));
        store_tile(c, {0, 0}, sums);
      });
  auto a = full(Half(1), 64, 256), b = full(Half(1), 256, 64);
  auto c = zeros<float>(64, 64);
  Stream stream;
  const Graph graph = Graph::capture(stream, [&] { product(1, c, a, b); });
  fill(a, Half(3));
  graph.launch();
  CHECK(to_host(c) == std::vector<float>(4096, 768));
}

TEST_CASE("bind takes a grid, and compare sees what a tile kernel writes") {
  auto x = zeros<int>(250);
  const bench::Work twice = bench::bind(adding(2), 3, x), once = bench::bind(adding(1), 3, x);
  twice();
  CHECK(to_host(x) == Ints(250, 2));
  const bench::Options quick{.max_seconds = 0, .min_samples = 3};
  CHECK_NOTHROW(bench::compare({{"two", twice}, {"one and one", once.then(once)}}, quick));
  check_throws<bench::MismatchError>(
      [&] { bench::compare({{"two", twice}, {"one", once}}, quick); }, {"element (0)"});
}

TEST_CASE("tune searches warps and stages, and leaves out what is refused or wrong") {
  auto x = zeros<int>(250);
  const auto tuning =
      bench::tune(bench::axis("warps", {1, 2, 64}) * bench::axis("stages", {1, 2}),
                  [&](int warps, int stages) {
                    const int step = warps == 2 && stages == 2 ? 9 : 1;
                    return bench::bind(adding(step, {.warps = warps, .stages = stages}), 3, x);
                  },
                  {.max_seconds = 0, .min_samples = 3, .file = ""});
  REQUIRE(tuning.trials.size() == 6);
  for (const bench::Trial& trial : tuning.trials) {
    using Status = bench::Trial::Status;
    const int warps = trial.get<int>("warps"), stages = trial.get<int>("stages");
    CHECK((trial.status == Status::skipped) == (warps == 64));
    CHECK((trial.status == Status::wrong) == (warps == 2 && stages == 2));
  }
  CHECK(to_host(x) == Ints(250));
  tuning.best().work();
  CHECK(to_host(x) == Ints(250, 1));
}

TEST_CASE("the warps that are asked for make the block") {
  CHECK(adding(1, {.warps = 2}).compile(Arch{90}).resources().max_threads == 64);
  CHECK(adding(1, {.warps = 8}).compile(Arch{90}).resources().max_threads == 256);
}

TEST_CASE("a tile kernel compiles once, whatever its grid and however often it is made") {
  const TemporaryFolder folder;
  const ScopedVariable variable("KILN_CACHE_DIR", folder.path());
  const WithoutCrossCheck quiet;
  auto x = zeros<int>(800);
  const auto before = cache_stats().compiles;
  const auto add = adding(77);
  add(8, x);
  CHECK(cache_stats().compiles == before + 1);
  add(4, x.slice(0, 400));
  adding(77)(4, x.slice(400, 800));
  CHECK(cache_stats().compiles == before + 1);
  CHECK(to_host(x) == Ints(800, 154));
}

TEST_CASE("child: add" * doctest::skip()) {
  const WithoutCrossCheck quiet;
  auto x = to_device(Ints(100, 1));
  adding(3)(1, x);
  CHECK(to_host(x) == Ints(100, 4));
  MESSAGE("compiles=", cache_stats().compiles, " disk_hits=", cache_stats().disk_hits);
}

TEST_CASE("another process takes a tile kernel from the disk") {
  const TemporaryFolder folder;
  for (const char* counts : {"compiles=1 disk_hits=0", "compiles=0 disk_hits=1"}) {
    const Outcome child = run_in_child("child: add", {"KILN_CACHE_DIR=" + folder.path()});
    CHECK(child.succeeded);
    check_contains(child.output, {counts});
  }
}
