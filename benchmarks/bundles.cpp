// What a bundle costs: opening it, a kernel's first launch, and the general forms. A process keeps
// its bundles, so each measurement is a child, which reads its task from KILN_BENCH_TASK.
#include <filesystem>
#include <sstream>

#include <kiln/algorithm.hpp>
#include <kiln/bench/output/terminal.hpp>
#include <kiln/bundle.hpp>
#include <kiln/core/os/threads.hpp>
#include <kiln/tile_kernel.hpp>

#include "harness.hpp"

using namespace kiln;
using namespace harness;

namespace {

constexpr Index small_side = 64, large_side = 4096;
constexpr int many_kernels = 1000;

void report(const std::string& name, double seconds) {
  std::printf("%.9g %s\n", seconds, name.c_str());
}

double seconds_of(const Work& work) {
  const double start = detail::steady_seconds();
  work();
  return detail::steady_seconds() - start;
}

/// Square matrices of random numbers, with `step` between the elements of a row.
void time_forms(Index side, Index step) {
  const std::vector<float> host = random_floats(side * side);
  const auto make = [&]<class T>(T) { return zeros<T>(side, side * step); };
  auto x_storage = make(0.0f), y_storage = make(0.0f);
  auto half_storage = make(BFloat16());
  const auto x = slice<1>(x_storage, none, none, step), y = slice<1>(y_storage, none, none, step);
  const auto halves = slice<1>(half_storage, none, none, step);
  copy(x, host);
  assign(halves, cast<BFloat16>(x));
  const auto check_and_time = [&](const std::string& name, Index place, double expected,
                                  double tolerance, const Work& work) {
    work();
    require(std::abs(to_host(y)[static_cast<std::size_t>(place)] - expected) <= tolerance, name);
    report(name, bench::measure([&] { work(); }, {.max_seconds = 0.1}).median);
  };
  const auto at = [&](Index i, Index j) { return host[static_cast<std::size_t>(i * side + j)]; };
  const auto add_up = [&](const auto& term) {
    double total = 0;
    for (Index k = 0; k < side; ++k) total += term(k);
    return total;
  };

  const auto twice = kernel([](Span<float, 2> to, Span<const float, 2> from) {
    const auto i = block_idx().y;
    const auto j = block_idx().x * block_dim().x + thread_idx().x;
    if_(j < to.extent(1), [&] { to(i, j) = 2 * from(i, j); });
  });
  check_and_time("kernel", 1, 2 * at(0, 1), 0,
                 [&] { twice({{ceil_div(side, 256), side}, 256}, y, x); });
  check_and_time("parallel_for", 0, at(0, 0) + at(side - 1, 0), 0, [&] {
    parallel_for(y.extents(), [&](auto i, auto j) { y(i, j) = x(i, j) + x(side - 1 - i, j); });
  });
  const auto softmax = tile_kernel([](Span<float, 2> to, Span<const float, 2> from) {
    const auto row = load_tile(from[block_idx().x], {0}, {large_side}, -INFINITY);
    const auto e = exp(row - max(row));
    store_tile(to[block_idx().x], {0}, e / sum(e));
  });
  check_and_time("softmax as a tile kernel", 0,
                 std::exp(at(0, 0)) / add_up([&](Index k) { return std::exp(at(0, k)); }), 1e-5,
                 [&] { softmax(side, y, x); });
  check_and_time("a transposing copy", 1, at(1, 0), 0, [&] { copy(y, x.transpose()); });
  const double row_sum = add_up([&](Index k) { return at(0, k); });
  check_and_time("sum<1>", 0, row_sum, 1e-2, [&] { copy(y[0], sum<1>(x)); });
  check_and_time("sum<0>", 0, add_up([&](Index k) { return at(k, 0); }), 1e-2,
                 [&] { copy(y[0], sum<0>(x)); });
  check_and_time("x - lazy::sum<1>(x)", 0, at(0, 0) - row_sum, 1e-2,
                 [&] { assign(y, x - lazy::sum<1>(x)); });
  check_and_time("inclusive_scan<1>", side - 1, row_sum, 1e-2, [&] { inclusive_scan<1>(y, x); });
  check_and_time("a copy and sort", 0, *std::ranges::min_element(host), 0, [&] {
    copy(y, x);
    sort(view_of(y.data(), {side * side}, {step}));
  });
  const double corner = add_up([&](Index k) { return double{at(0, k)} * at(k, 0); });
  check_and_time("matmul, f32", 0, corner, 1e-2, [&] { matmul(y, x, x); });
  check_and_time("matmul, bf16", 0, corner, 0.5, [&] { matmul(y, halves, halves); });

  const auto time_on_host = [](const std::string& name, const Work& work) {
    report(name,
           bench::measure([&] { work(); }, {.mode = bench::Mode::host, .max_seconds = 0.1}).median);
  };
  time_on_host("host time of a parallel_for",
               [&] { parallel_for(side, [&](auto j) { y(0, j) = x(side - 1, j); }); });
  time_on_host("host time of a sum", [&] { const auto total = sum(x); });
}

/// Each kernel is traced, loaded and launched once.
void time_first_launches(const std::string& path) {
  auto x = zeros<float>(1024);
  to_host(x);
  report("opening it", seconds_of([&] { load_bundle(path); }));
  const int blocks = detail::settings::is_bundling() ? 0 : 4;  // So only the tool compiles them.
  Peer launches;
  for (int k = 0; k < many_kernels; ++k) {
    launches.seconds.push_back(seconds_of([&] {
      kernel([](Span<float> y) { y[global_id()] += 1; }, {.name = "add" + std::to_string(k)})(
          {blocks, 256}, x);
    }));
  }
  require(blocks == 0 || to_host(x).back() == many_kernels, "a first launch");
  report("the very first launch", launches.seconds.front());
  report("the median first launch", median_of(launches));
  report("the slowest first launch", std::ranges::max(launches.seconds));

  const auto shift = [](Span<float> y) {
    const auto all = load_tile(y, {0}, {1024});
    store_tile(y, {0}, all - max(all));
  };
  report("the first tile kernel", seconds_of([&] { tile_kernel(shift)(1, x); }));
  auto m = zeros<BFloat16>(small_side, small_side), c = empty_like(m);
  report("the first parallel_for",
         seconds_of([&] { parallel_for(1024, [&](auto i) { x[i] = 0; }); }));
  report("the first sort", seconds_of([&] { sort(x); }));
  report("the first matmul", seconds_of([&] { matmul(c, m, m); }));
}

const Group child(
    "bundle-task",
    [] {
      std::istringstream task{std::string(detail::settings::text("KILN_BENCH_TASK"))};
      Index side = 0, step = 0;
      task >> side >> step ? time_forms(side, step) : time_first_launches(task.str());
    },
    Group::request);

const std::filesystem::path self = std::filesystem::read_symlink("/proc/self/exe");

std::string run_task(const std::string& task, std::vector<std::string> before) {
  before.insert(before.begin(), {detail::find_program("env"), "KILN_BENCH_TASK=" + task});
  before.insert(before.end(), {self, "bundle-task"});
  const auto result = detail::run_program(before);
  require(result.failure.empty(), result.output);
  return result.output;
}

/// The program runs on the current device.
void make_bundle(const std::string& path, const std::string& task) {
  const Device device = Device::current();
  run_task(task, {self.parent_path().parent_path() / "kiln", "bundle", "--arch",
                  device.is_gpu() ? std::to_string(device.arch().sm) : "cpu", "-o", path, "--"});
}

std::vector<std::pair<std::string, double>> times_of(const std::string& task,
                                                     const std::vector<std::string>& variables) {
  std::vector<std::pair<std::string, double>> times;
  std::istringstream lines(run_task(task, variables));
  for (std::string line; std::getline(lines, line);) {
    char* name = nullptr;
    if (const double seconds = std::strtod(line.c_str(), &name); seconds > 0)
      times.emplace_back(name + 1, seconds);
  }
  return times;
}

const Group group(
    "bundles",
    [] {
      using bench::detail::Table;
      const detail::ScratchFolder folder;
      const std::string small = folder.path("small"), large = folder.path("large"),
                        many = folder.path("many"), never = "KILN_COMPILE=never";
      const std::string dense = detail::concat({large_side, " 1"}),
                        strided = detail::concat({large_side, " 2"});
      make_bundle(small, detail::concat({small_side, " 1"}));
      make_bundle(large, dense);
      make_bundle(many, many);

      const auto compiled = times_of(dense, {}), compiled_strided = times_of(strided, {});
      const auto same = times_of(dense, {never, "KILN_BUNDLE=" + large}),
                 larger = times_of(dense, {never, "KILN_BUNDLE=" + small}),
                 with_gaps = times_of(strided, {never, "KILN_BUNDLE=" + small});
      Table speeds({{"speed against compiled code"},
                    {"compiled"},
                    {"as bundled"},
                    {"larger"},
                    {"and strided"}});
      const auto ratio = [](double theirs, double ours) {
        return std::to_string(theirs / ours).substr(0, 4);
      };
      for (std::size_t k = 0; k < compiled.size(); ++k) {
        const auto& [name, seconds] = compiled[k];
        speeds.add({name, bench::detail::time_text(seconds), ratio(seconds, same.at(k).second),
                    ratio(seconds, larger.at(k).second),
                    ratio(compiled_strided.at(k).second, with_gaps.at(k).second)});
      }
      Table starts({{detail::concat({"a bundle of ", many_kernels, " kernels"})}, {"time"}});
      for (const auto& [name, seconds] : times_of(many, {never}))
        starts.add({name, bench::detail::time_text(seconds)});
      std::printf("%s\n%s\n", speeds.text().c_str(), starts.text().c_str());
    },
    Group::request);

}  // namespace
