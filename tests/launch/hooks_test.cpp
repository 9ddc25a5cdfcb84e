// What the user can put between a call and its launch, and tracing a kernel again.
#include <stdexcept>

#include "support/testing.hpp"

using namespace kiln;
using namespace testing;

namespace library {

struct Image {
  int* pixels;
  int height, width;
};

View<int, 2> kernel_argument(const Image& image) {
  return view_of(image.pixels, {image.height, image.width});
}

/// Its elements stay on the host.
struct Samples {
  Ints values;
};

auto kernel_argument(Samples& samples) { return copy_in_out(samples.values); }

struct Percent {
  int value;
};

int kernel_argument(Percent percent) { return percent.value / 100; }

}  // namespace library

TEST_CASE("a type of the user's can say what a kernel gets in its place") {
  auto pixels = to_device({1, 2, 3, 4});
  const library::Image image{pixels.data(), 2, 2};
  library::Samples samples{{10, 20}};

  const auto generic =
      kernel([](auto from, auto to, auto factor) { to[0] += from(1, 0) * factor; });
  generic({1, 1}, image, samples, library::Percent{200});
  CHECK(samples.values == Ints{16, 20});
  const Kernel<void(Span<int, 2>, Span<int>, Var<int>)> typed = generic;
  typed({1, 1}, image, samples, library::Percent{100});
  CHECK(samples.values == Ints{19, 20});
  CHECK(typed.compile(image, samples, 1).source() == generic.compile(image, samples, 1).source());
  parallel_for(2, [](auto i, auto from, auto to) { to[i] = from(0, i); }, image, samples);
  CHECK(samples.values == Ints{1, 2});
}

TEST_CASE("hooks run before each launch, in order, and can refuse it") {
  auto table = zeros<int>(1);
  auto sum = zeros<int>(1);
  const Stream stream;
  std::vector<Launch> seen;
  const auto add = kernel([&](Span<int> to) {
    before_launch([&](const Launch& launch) {
      if (launch.grid.y > 1) throw std::domain_error("one row only");
      seen.push_back(launch);
    });
    before_launch([&](const Launch& /*launch*/) {
      CHECK(StreamRef::current().native() == stream.native());
      copy(table, Ints{static_cast<int>(seen.size())});
    });
    if_(global_id() == 0, [&] { to[0] += span_of(table)[0]; });
  });
  add.compile(sum);
  add(cover(0, {.stream = stream}), sum);
  CHECK(seen.empty());

  add(cover(5000, {.stream = stream}), sum);
  add({.grid = 2, .block = 3, .shared_bytes = 8, .stream = stream}, sum);
  check_throws<std::domain_error>([&] { add({{1, 2}, 1}, sum); }, {"one row only"});
  CHECK(to_host(sum) == Ints{3});
  REQUIRE(seen.size() == 2);
  CHECK(seen[0].block.x % 32 == 0);
  CHECK(seen[0].grid.x == (5000 + seen[0].block.x - 1) / seen[0].block.x);
  CHECK(seen[1].shared_bytes == 8);

  int calls = 0;
  parallel_for(3, [&](auto /*i*/) { before_launch([&](const Launch& /*launch*/) { ++calls; }); });
  CHECK(calls == 1);
  check_throws<TraceError>([] { before_launch([](const Launch& /*launch*/) {}); },
                           {here(-1), "only while a kernel is traced"});
}

TEST_CASE("a captured array from the wrong device is refused before the launch" * needs_gpu()) {
  auto on_gpu = zeros<int>(1);
  const auto bump = kernel([&] { span_of(on_gpu)[0] += 1; }, {.name = "bump"});
  const std::string capture = here(-1);
  bump({1, 1});
  Ints host(1);
  const auto loop = [&](auto i) { span_of(view_of(host.data(), {1}))[i] = 1; };
  check_throws<LaunchError>([&] { parallel_for(1, loop); }, {here(), "pageable host memory"});

  const DeviceScope scope(Device::cpu());
  check_throws<LaunchError>([&] { bump({1, 1}); }, {here(), "\"bump\"", capture, "on cpu"});
  CHECK(to_host(on_gpu) == Ints{1});
}

TEST_CASE("recompile takes the host values of that moment") {
  int value = 1;
  const auto store = [&](auto x) {
    if (value < 0) throw std::domain_error("negative");
    x[0] = value;
  };
  auto x = zeros<int>(1);
  const auto result = [&](const auto& chosen) {
    chosen({1, 1}, x);
    return to_host(x)[0];
  };
  auto generic = kernel(store);
  Kernel<void(Span<int>)> typed(store), fixed = generic;
  const auto earlier = typed;
  value = 2;
  CHECK(Ints{result(generic), result(typed), result(fixed)} == Ints{1, 1, 1});
  generic.recompile();
  typed.recompile();
  fixed.recompile();
  CHECK(Ints{result(generic), result(typed), result(fixed), result(earlier)} == Ints{2, 2, 2, 1});

  value = -1;
  check_throws<std::domain_error>([&] { typed.recompile(); }, {"negative"});
  CHECK(result(typed) == 2);
  check_throws<LaunchError>([] { Kernel<void()>().recompile(); }, {here(), "Kernel is empty"});
}

TEST_CASE("a kernel keeps an array that was moved into its lambda") {
  auto owner = kernel([table = to_device({7})](Span<int> x) { x[0] = span_of(table)[0]; });
  auto x = to_device({0});
  owner.recompile();
  owner({1, 1}, x);
  CHECK(to_host(x) == Ints{7});
}
