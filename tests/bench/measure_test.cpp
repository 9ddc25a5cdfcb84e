// No test here depends on a real time: in Mode::manual, work says how long it took.
#include <cmath>
#include <cstring>
#include <fstream>

#include <kiln/bench.hpp>
#include <kiln/bench/output/tuning_file.hpp>
#include <kiln/bench/timing/instruments.hpp>
#include <kiln/core/os/files.hpp>

#include "support/programs.hpp"
#include "support/testing.hpp"

using namespace kiln;
using namespace testing;
using bench::Mode;
using Status = bench::Trial::Status;

struct Particle {
  Vec<float, 2> position;
  char kind;
};
KILN_STRUCT(Particle, position, kind);

struct Field {
  View<float> cells;
  int halo[2];
};
KILN_STRUCT(Field, cells, halo);

namespace {

const bench::Options manual{.mode = Mode::manual, .max_seconds = 0};

/// Adds `step` to each element.
auto make_add(int step) {
  return kernel([=](Span<int> y, Span<const int> x) {
    auto i = global_id();
    if_(i < y.size(), [&] { y[i] += x[i] * step; });
  });
}

const bench::Trial& trial_with(const bench::Tuning& tuning, int block) {
  const auto found = std::ranges::find(
      tuning.trials, block, [](const bench::Trial& trial) { return trial.get<int>("block"); });
  REQUIRE(found != tuning.trials.end());
  return *found;
}

std::string key(const auto& argument) {
  std::string identity;
  bench::detail::describe_argument(argument, identity);
  return identity;
}

}  // namespace

TEST_CASE("measure keeps the first call apart, and gives quartiles and rates") {
  int calls = 0, setups = 0;
  const std::size_t bytes = 120;
  const auto result = bench::measure([&] { return calls++ == 0 ? 1000.0 : calls - 1.0; },
                                     {.name = "ramp",
                                      .bytes = bytes,
                                      .operations = 12.0,
                                      .mode = Mode::manual,
                                      .setup = [&] { ++setups; },
                                      .max_seconds = 0,
                                      .min_samples = 11});
  CHECK(result.name == "ramp");
  CHECK(result.samples == 11);
  CHECK(setups == 12);
  CHECK(result.median == 6);
  CHECK(result.lower_quartile == 3.5);
  CHECK(result.upper_quartile == 8.5);
  CHECK(result.bytes_per_second() == 20);
  CHECK(result.operations_per_second() == 2);
}

TEST_CASE("measure times a kernel in each mode, and says which clock it used") {
  const WithoutCrossCheck alone;
  const TemporaryFolder folder;
  const ScopedVariable cache("KILN_CACHE_DIR", folder.path());
  auto y = zeros<int>(64);
  const auto x = to_device(Ints(64, 1));
  const auto add = make_add(77);
  for (const Mode mode : {Mode::cold, Mode::hot, Mode::host}) {
    const auto result =
        bench::measure([&] { add(cover(64), y, x); }, {.mode = mode, .max_seconds = 0.01});
    CHECK(result.compiles == (mode == Mode::cold ? 1 : 0));
    CHECK(result.median > 0);
    CHECK(result.samples + result.throttled >= 10);
    CHECK(result.is_wall_clock == (mode == Mode::host || !Device::current().is_gpu()));
    CHECK(result.notes.empty());
    CHECK(contains(bench::Report(result).table(), "wall-clock") == !Device::current().is_gpu());
  }
}

TEST_CASE("the kernels around timed work compile for a GPU") {
  using namespace bench::detail;
  check_contains(Gate::Spinner().run.compile(Arch{90}).ptx(), {"%globaltimer", "ld.volatile"});
  check_contains(CacheFlusher::Reader().run.compile(Arch{90}).ptx(), {"ld.global.v4"});
}

TEST_CASE("work that waits for the GPU does not deadlock, and is marked" * needs_gpu()) {
  auto y = zeros<int>(64);
  const auto result = bench::measure([&] { return to_host(y); }, {.max_seconds = 0});
  REQUIRE(result.notes.size() == 1);
  check_contains(result.notes[0], {"waits for the GPU"});
  CHECK(result.hardware.peak_bandwidth > 0);
  CHECK(result.clock_hz > 0);
}

TEST_CASE("work on a stream of its own is timed there" * needs_gpu()) {
  auto y = zeros<int>(1 << 26);
  const auto x = zeros<int>(1 << 26);
  const auto add = make_add(1);
  const Stream stream;
  const auto result = bench::measure([&] { add(cover(y.size(), {.stream = stream}), y, x); },
                                     {.bytes = 12 * y.size(), .max_seconds = 0});
  CHECK_FALSE(result.is_wall_clock);
  CHECK(result.share_of_peak_bandwidth() < 1.5);  // Events on another stream would give far more.
}

TEST_CASE("an error from the work leaves measure, and the device stays usable") {
  int calls = 0;
  const auto fails_later = [&] {
    if (++calls == 3) throw std::domain_error("third call");
  };
  check_throws<std::domain_error>([&] { bench::measure(fails_later); }, {"third call"});
  CHECK(to_host(zeros<int>(2)) == Ints{0, 0});
}

TEST_CASE("bad options are refused with the caller's line") {
  const auto refuses = [](const bench::Options& options, Parts parts) {
    check_throws<Error>([&] { bench::measure([] {}, options); }, parts);
  };
  refuses({.bytes = -4}, {here(-2), ".bytes is -4"});
  refuses({.max_seconds = NAN}, {".max_seconds is nan"});
  refuses({.min_samples = 0}, {".min_samples is 0", "from 1 up"});
  refuses({.batch = 8}, {".batch is 8", "Mode::hot"});
  refuses(manual, {"must return its seconds"});
  check_throws<Error>([] { bench::compare({{"alone", [] {}}}); }, {here(), "two variants"});
}

TEST_CASE("compare takes turns, and gives each variant's ratio to the first") {
  std::string order;
  const auto taking = [&](char name, double seconds) {
    return [&order, name, seconds] { return order += name, seconds; };
  };
  const auto report = bench::compare(
      {{"a", taking('a', 2)}, {"b", taking('b', 2)}, {"c", taking('c', 3)}, {"d", taking('d', 1)}},
      manual);
  REQUIRE(order.size() == 44);
  for (std::size_t round = 0; round < order.size(); round += 4)
    CHECK(std::ranges::is_permutation(order.substr(round, 4), std::string("abcd")));
  CHECK_FALSE(report[0].ratio);
  check_contains(report.table(),
                 {"1.000x [1.000, 1.000] tie with a", "1.500x [1.500, 1.500] slower than a",
                  "0.500x [0.500, 0.500] faster than a", "Nothing checked"});
}

TEST_CASE("compare checks what bound kernels write, and puts it back") {
  auto y = to_device(Ints{1, 2, 3, 4, 5, 6});
  auto x = to_device(Ints{0, 0, 1});
  const auto strided = y.slice(0, 6, 2);
  const auto adding = [&](int step) { return bench::bind(make_add(step), cover(3), strided, x); };
  const auto report = bench::compare({{"once", adding(2)}, {"twice", adding(1).then(adding(1))}},
                                     {.max_seconds = 0});
  CHECK(report[1].notes.empty());
  check_throws<bench::MismatchError>(
      [&] { bench::compare({{"one", adding(1)}, {"two", adding(2)}}); },
      {"\"two\" disagrees with \"one\"", "output 1, element (2) is 7, not 6"});
  CHECK(to_host(y) == Ints{1, 2, 3, 4, 5, 6});
}

TEST_CASE("then runs its two parts in order, and adds their figures") {
  std::string order;
  const bench::Work first = [&] { return order += 'a', 1.0; };
  const bench::Work both = first.then([&] { return order += 'b', 2.0; });
  both();
  CHECK(order == "ab");
  CHECK(bench::measure(both, manual).median == 3);
}

TEST_CASE("a mismatch shows all 128 bits of an integer") {
  auto out = zeros<__int128_t>(1);
  const auto writing = [&](__int128_t value) {
    return [=, &out] { copy(out, to_device(std::vector{value})); };
  };
  const __int128_t high = __int128_t{1} << 64;
  check_throws<bench::MismatchError>(
      [&] { bench::compare({{"a", writing(high)}, {"b", writing(-high)}}, {.outputs = {out}}); },
      {"is -18446744073709551616, not 18446744073709551616"});
}

TEST_CASE("floats agree within a tolerance, field by field, and a NaN matches only a NaN") {
  auto out = zeros<Particle>(1, 2);
  const auto writing = [&](float value, char kind) {
    return [=, &out] {
      const auto values = to_device(std::vector<Particle>{{{1, 1}, 0}, {{1, value}, kind}}, 1, 2);
      copy(out, values);
    };
  };
  const auto fault = [&](bench::Work a, bench::Work b,
                         std::optional<double> tolerance = {}) -> std::string {
    try {
      bench::compare(
          {{"a", a}, {"b", b}},
          {.max_seconds = 0, .min_samples = 1, .outputs = {out}, .tolerance = tolerance});
      return "";
    } catch (const bench::MismatchError& error) {
      return error.what();
    }
  };
  CHECK(fault(writing(1, 0), writing(1.00001f, 0)).empty());
  CHECK(fault(writing(NAN, 0), writing(-NAN, 0)).empty());
  CHECK(fault(writing(1, 0), writing(1.01f, 0), 0.1).empty());
  check_contains(fault(writing(1, 0), writing(1.01f, 0)), {"(0, 1).position[1] is 1.01, not 1"});
  check_contains(fault(writing(1, 0), writing(NAN, 0), 0.1), {"is nan, not 1"});
  check_contains(fault(writing(INFINITY, 0), writing(1, 0)), {"is 1, not inf"});
  check_contains(fault(writing(1, 0), writing(1, -3), 100), {".kind is -3, not 0"});

  writing(5, 1)();  // The answer is there before either runs.
  const auto answer = to_device(to_host(out), 1, 2);
  check_contains(fault([&] { copy(out, answer); }, [] {}), {"did not change"});
}

TEST_CASE("sweep visits every combination of values and types") {
  const auto space = bench::types<Half, std::int64_t>("T") *
                     bench::axis("n", bench::powers_of_two(1, 3, 2)) * bench::axis("way", {"up"});
  const auto report = bench::sweep("sizes", space, [](auto type, Index n, std::string_view) {
    const auto seconds = static_cast<double>(n) * sizeof(typename decltype(type)::type);
    return seconds > 60 ? bench::Report() : bench::measure([=] { return seconds; }, manual);
  });
  REQUIRE(report.size() == 3);
  CHECK(report[1].name == "sizes");
  CHECK(report[1].median == 16);
  CHECK(report[1].parameters == bench::Parameters{{"T", "Half"}, {"n", "8"}, {"way", "up"}});
  CHECK(report[2].parameters[0].value == "int64_t");

  const auto none = [](auto...) { return bench::Report(); };
  const auto n = bench::axis("n", {1});
  check_throws<Error>([&] { bench::sweep("", n * n, none); }, {here(), "two axes are named \"n\""});
  check_throws<Error>([&] { bench::sweep("", bench::axis("m", Ints{}), none); },
                      {"\"m\" has no values"});
}

TEST_CASE("tune drops slow candidates early, and never picks a wrong one") {
  auto out = zeros<int>(1);
  const auto right = to_device(Ints{1}), wrong = to_device(Ints{2});
  const auto tuning = bench::tune(
      bench::axis("block", {30, 11, 10, 1}),
      [&](int block) {
        return [&, block] { return copy(out, block == 1 ? wrong : right), 1.0 * block; };
      },
      {.mode = Mode::manual, .max_seconds = 0, .min_samples = 20, .outputs = {out}});
  CHECK(tuning.best().get<int>("block") == 10);
  bench::Trial by_mode = tuning.best();
  by_mode.parameters = {{"mode", "hot"}};
  CHECK(by_mode.get<bench::Mode>("mode") == bench::Mode::hot);
  CHECK(tuning.best().samples == 20);
  CHECK(trial_with(tuning, 11).status == Status::dropped);
  CHECK(trial_with(tuning, 30).samples == 3);
  check_contains(tuning.table(), {"dropped early", "wrong: in output 1, element (0) is 2, not 1"});
  check_throws<Error>([&] { tuning.best().get<int>("tile"); },
                      {"no int named \"tile\"", "block=10"});
}

TEST_CASE("tune says why a candidate cannot run, and keeps times on disk") {
  const TemporaryFolder folder("kiln tuning");
  const std::string path = folder.path() + "/kept/add.json";
  auto y = to_device(Ints(64, 5));
  const auto x = to_device(Ints(64, 1));
  const auto tune = [&](const Ints& blocks, Index size = 64) {
    const auto make = [&](int block) {
      if (block == 7) return bench::skip("odd");
      return bench::bind(make_add(block == 8 ? 2 : 1), cover(size, {.block = block}),
                         y.slice(0, size), x);
    };
    return bench::tune(bench::axis("block", blocks), make, {.max_seconds = 0, .file = path});
  };

  const auto first = tune({2048, 32, 7, 8, 64});
  CHECK(to_host(y) == Ints(64, 5));
  CHECK(trial_with(first, 2048).status == Status::skipped);
  check_contains(trial_with(first, 2048).reason, {"a block of 2048 threads"});
  CHECK(trial_with(first, 7).reason == "odd");
  CHECK(trial_with(first, 8).status == Status::wrong);
  CHECK_FALSE(first.best().is_stored);

  SUBCASE("a new candidate costs only itself, and a wrong one does not become the reference") {
    const auto second = tune({8, 16, 32, 64});
    CHECK(trial_with(second, 8).status == Status::wrong);
    CHECK_FALSE(trial_with(second, 16).is_stored);
    CHECK(trial_with(second, 32).is_stored);
    CHECK(trial_with(second, 64).median == trial_with(first, 64).median);
    CHECK(bench::detail::read_tuning_file(path).size() == 3);
    CHECK_FALSE(tune({32}, 32).best().is_stored);
    second.best().work();
    CHECK(to_host(y) == Ints(64, 6));
  }
  SUBCASE("a damaged or newer file is reported and left alone") {
    for (const auto& [text, cause] :
         {std::pair(detail::read_file(path).value().substr(0, 90), "cut short"),
          {R"({"format": "kiln-tuning", "version": 2})", "version 2"}}) {
      std::ofstream(path) << text;
      const CaughtWarnings warnings;
      CHECK_FALSE(tune({32}).best().is_stored);
      REQUIRE(warnings.all.size() == 1);
      check_contains(warnings.all[0], {path, cause, "left as it is"});
      CHECK(detail::read_file(path).value() == text);
    }
  }
  SUBCASE("with none left, the error lists the reasons") {
    check_throws<Error>([&] { tune({7, 2048}); },
                        {"no candidate is left", "skipped: odd", "2048 threads"});
  }
}

TEST_CASE("a tuning key has the shapes of a struct's views, and not their addresses") {
  auto first = zeros<float>(8), second = zeros<float>(8), longer = zeros<float>(9);
  CHECK(key(Field{first, {1, 2}}) == key(Field{second, {1, 2}}));
  CHECK(key(Field{first, {1, 2}}) != key(Field{longer, {1, 2}}));
  CHECK(key(Field{first, {1, 2}}) != key(Field{first, {1, 3}}));
}

TEST_CASE("a tuning key has an argument's bytes, with zeros for its padding") {
  Particle particle;
  std::memset(static_cast<void*>(&particle), 0xff, sizeof particle);
  particle.position = {0, 0};
  particle.kind = 'k';
  std::string wanted(sizeof particle, '\0');
  wanted[offsetof(Particle, kind)] = 'k';
  CHECK(key(particle) == wanted + ";");
  CHECK(key(0x64636261) == "abcd;");
}
