#include <cstdlib>
#include <thread>

#include "support/programs.hpp"
#include "support/testing.hpp"

using namespace kiln;
using namespace testing;

namespace {

thread_local long allocations = 0;

const auto add_one = [](Span<const int> from, Span<int> to) {
  auto i = global_id();
  if_(i < to.size(), [&] { to[i] = from[i] + 1; });
};

}  // namespace

void* operator new(std::size_t bytes) {
  ++allocations;
  if (void* memory = std::malloc(bytes)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }

TEST_CASE("a typed kernel is traced at once, and a generic one once for each list of types") {
  int traces = 0;
  const auto typed = kernel([&](Span<int> a) { a[0] = ++traces; });
  CHECK(traces == 1);
  const auto generic = kernel([&](auto a, auto value) { a[0] = value * ++traces; });
  CHECK(traces == 1);
  auto ints = zeros<int>(1);
  auto doubles = zeros<double>(1);
  generic({1, 1}, ints, 10);
  generic({1, 1}, view_of(ints), 100);
  generic({1, 1}, doubles, 0.5);
  CHECK(to_host(ints) == Ints{200});
  CHECK(to_host(doubles) == std::vector{1.5});
}

TEST_CASE("a Kernel holds either kind, and copies") {
  Kernel<void(Var<float>, Span<float>)> held;
  auto out = zeros<float>(1);
  check_throws<LaunchError>([&] { held({1, 1}, 1, out); }, {here(), "Kernel is empty"});
  held = kernel([](Var<float> a, const Span<float>& y) { y[0] += a; });
  const auto first = held;
  held = kernel([](auto a, auto y) { y[0] *= a; });
  first({1, 1}, 3, out);
  held({1, 1}, 2.5, out);
  CHECK(to_host(out) == std::vector{7.5f});
}

TEST_CASE("a generic kernel or function that is moved from still works") {
  auto twice = device_function([](auto x) { return 2 * x; });
  const auto moved_function = std::move(twice);  // NOLINT(performance-move-const-arg)
  auto doubles = kernel([&](auto x) { x[0] = twice(moved_function(x[0])); });
  const auto moved_kernel = std::move(doubles);  // NOLINT(performance-move-const-arg)
  auto x = to_device({1});
  doubles({1, 1}, x);
  moved_kernel({1, 1}, x);
  CHECK(to_host(x) == Ints{16});
}

TEST_CASE("a captured value is part of the kernel") {
  for (const int k : {4, 8, 4}) CHECK(run({0}, [k](auto a) { a[0] = k; }) == Ints{k});
}

TEST_CASE("an integer argument must fit its parameter") {
  const auto store =
      kernel([](Span<int> a, Var<std::uint8_t> value) { a[0] = value; }, {.name = "store"});
  auto out = zeros<int>(1);
  store({1, 1}, out, std::size_t{255});
  CHECK(to_host(out) == Ints{255});
  check_throws<LaunchError>([&] { store({1, 1}, out, -1); },
                            {"argument 2 of kernel \"store\" is -1", "0 to 255"});
  enum { too_large = 256 };
  check_throws<LaunchError>([&] { store({1, 1}, out, too_large); }, {"is 256"});
}

TEST_CASE("cover gives at least that many threads, in whole warps") {
  const auto visit = kernel([](Span<int, 3> seen, Span<int> block) {
    auto x = global_id(0), y = global_id(1), z = global_id(2);
    if_(x < seen.extent(2) && y < seen.extent(1) && z < seen.extent(0),
        [&] { seen(z, y, x) += 1; });
    if_(x + y + z == 0, [&] { block[0] = block_dim().x * block_dim().y * block_dim().z; });
  });
  auto block = zeros<int>(1);
  for (const Dim3 size : {Dim3{1}, Dim3{1000}, Dim3{33, 70}, Dim3{2, 600'000}, Dim3{5, 3, 90}}) {
    auto seen = zeros<int>(size.z, size.y, size.x);
    visit(cover(size), seen, block);
    CHECK(to_host(seen) == Ints(static_cast<std::size_t>(seen.size()), 1));
    CHECK(to_host(block)[0] % 32 == 0);
  }
  auto seen = zeros<int>(1, 1, 100);
  visit(cover(100, {.block = 7}), seen, block);
  CHECK(to_host(seen) == Ints(100, 1));
  CHECK(to_host(block) == Ints{7});
}

TEST_CASE("cover makes its block tall where the grid cannot be") {
  const auto last = kernel([](Span<Index> size) {
    return_if(global_id(0) + global_id(1) + global_id(2) != 0);
    for (int axis = 0; axis < 3; ++axis) size[axis] = global_size(axis);
    size[3] = block_dim().x * block_dim().y * block_dim().z;
  });
  auto size = zeros<Index>(4);
  for (const Dim3 work : {Dim3{32, 600'000}, Dim3{1, 20'000'000}, Dim3{32, 8, 70'000}}) {
    last(cover(work), size);
    const std::vector<Index> got = to_host(size);
    CHECK((got[0] >= work.x && got[1] >= work.y && got[2] >= work.z && got[3] % 32 == 0));
  }
  check_throws<LaunchError>([&] { last(cover({1, 70'000'000}), size); }, {"65535", "grid_stride"});
}

TEST_CASE("zero threads do nothing") {
  const auto set = [](auto a) { a[0] = 1; };
  for (const Launch& launch : {cover(0), cover({5, 0}), Launch{0, 32}, Launch{1, 0}})
    CHECK(run({0}, set, launch) == Ints{0});
}

TEST_CASE("a launch that cannot work gives the request and the limit") {
  const auto idle = kernel([] {}, {.name = "idle"});
  check_throws<LaunchError>([&] { idle({1, 2000}); }, {here(), "\"idle\"", "2000", "1024"});
  check_throws<LaunchError>([&] { idle({1, {64, 32}}); }, {"{64, 32, 1}", "2048", "1024"});
  check_throws<LaunchError>([&] { idle({1, {1, 1, 65}}); }, {"{1, 1, 65}", "64}"});
  check_throws<LaunchError>([&] { idle({-3, 32}); }, {"grid of -3", "0 or more"});
  check_throws<LaunchError>([&] { idle(cover(-1)); }, {here(), "-1"});
  check_throws<LaunchError>([&] { idle({{1, 70000}, 32}); }, {"70000", "65535"});
  check_throws<LaunchError>([&] { idle({Index{1} << 32, 1}); }, {"4294967296", "2147483647"});
  const Launch greedy{.grid = 1, .block = 1, .shared_bytes = 1 << 20};
  check_throws<LaunchError>([&] { idle(greedy); }, {here(-1), "1048576", "allows 0 to "});
  const auto bounded = kernel([] {}, {.max_threads = 64});
  check_throws<LaunchError>([&] { bounded({1, 128}); }, {"128", ".max_threads is 64"});
  const auto huge = kernel([](Span<int> a) { a[0] = shared<int>(1 << 18)[a[0]]; });
  check_throws<LaunchError>([&] { huge({1, 1}, zeros<int>(1)); }, {"1048576 bytes of shared"});
}

TEST_CASE("a kernel with many registers gets a block that fits" * needs_gpu()) {
  const auto hungry = kernel([](Span<float> a) {
    std::vector<Var<float>> held;
    held.reserve(100);
    for (int k = 0; k < 100; ++k) held.emplace_back(a[k]);
    for (auto trip : range(a.size())) {
      for (std::size_t k = 0; k < held.size(); ++k)
        held[k] = held[k] * held[(k + 1) % held.size()] + trip;
    }
    for (std::size_t k = 0; k < held.size(); ++k) if_(held[k] == -1, [&] { a[k] = 1; });
  });
  auto values = zeros<float>(100);
  REQUIRE(hungry.compile(values).resources().registers > 64);
  hungry(cover(5000), values);
  synchronize();
  check_throws<LaunchError>([&] { hungry({1, 1024}, values); }, {"1024", "registers"});
}

TEST_CASE("strided and overlapping views take the general variant") {
  const auto step = kernel(add_one);
  auto values = to_device(Ints{0, 10, 20, 30, 40, 50});
  CHECK(contains(step.compile(values.slice(0, 3), values.slice(3, 6)).source(), "__restrict__"));
  CHECK_FALSE(
      contains(step.compile(values.slice(0, 4), values.slice(3, 6)).source(), "__restrict__"));
  step(cover(3), values.slice(none, none, -2), values.slice(none, none, 2));
  CHECK(to_host(values) == Ints{51, 10, 31, 30, 11, 50});

  const auto write_both = kernel([](Span<int> a, Span<int> b) {
    a[0] = 1;
    b[0] = 2;
    a[1] = a[0];
  });
  write_both({1, 1}, values, values);
  CHECK(to_host(values.slice(0, 2)) == Ints{2, 2});
}

TEST_CASE("the general variant has the same global ids") {
  auto ids = zeros<Index>(4);
  const auto store = kernel([](Span<Index> to) { to[global_id()] = global_id(); });
  store({2, 2}, ids.slice(none, none, -1));
  CHECK(to_host(ids) == std::vector<Index>{3, 2, 1, 0});
}

TEST_CASE("a warm launch allocates nothing") {
  const auto generic = kernel([](auto from, auto to) { add_one(from, to); });
  const auto from = zeros<int>(64);
  auto to = zeros<int>(64);
  generic(cover(64), from, to);
  const long before = allocations;
  generic(cover(64), from, to);
  CHECK(allocations == before);
}

TEST_CASE("threads share a kernel") {
  const auto step = kernel([](auto from, auto to) { add_one(from, to); });
  std::vector<Ints> results(6);
  std::vector<std::thread> threads;
  threads.reserve(results.size());
  for (Ints& result : results) {
    threads.emplace_back([&] {
      auto values = zeros<int>(5000);
      for (int k = 0; k < 20; ++k) step(cover(5000), values, values);
      result = to_host(values);
    });
  }
  for (std::thread& thread : threads) thread.join();
  for (const Ints& result : results) CHECK(result == Ints(5000, 20));
}

TEST_CASE("child: launch" * doctest::skip()) {
  CHECK(run({1}, [](auto a) { a[0] += 1; }) == Ints{2});
}

TEST_CASE("a missing compiler or an unknown device says what to do") {
  const auto output_with = [](const Words& variables) {
    const Outcome child = run_in_child("child: launch", variables);
    CHECK_FALSE(child.succeeded);
    return child.output;
  };
  check_contains(output_with({"KILN_DEVICE=cpu", "PATH=/nowhere"}),
                 {"needs a C++ compiler", "Install g++"});
  check_contains(output_with({"KILN_DEVICE=cpu", "KILN_CXX=no such; echo"}),
                 {"KILN_CXX is \"no such; echo\""});
  check_contains(output_with({"KILN_DEVICE=tpu"}),
                 {"KILN_DEVICE is \"tpu\"", "cpu, cuda or cuda:N"});
  check_contains(output_with({"KILN_DEVICE=cuda:99"}), {"cuda:99", "set it to cpu"});
}
