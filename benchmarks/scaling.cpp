// How the time and the memory for tracing, the passes and printing grow with a kernel's statements.
#include <malloc.h>

#include <algorithm>
#include <cstdio>
#include <ctime>

#include <kiln/ast/lower.hpp>
#include <kiln/ast/trace_program.hpp>
#include <kiln/codegen/print.hpp>

#include "harness.hpp"

using namespace kiln;

namespace {

/// `trace` records about that many statements.
struct Shape {
  const char* name;
  void (*trace)(const Span<int>& x, int statements);
};

void straight_lines(const Span<int>& x, int statements) {
  for (int k = 0; k < statements; ++k) x[k] = x[k + 1] * 3 + x[k] / 2;
}

void named_values(const Span<int>& x, int statements) {
  std::vector<Var<int>> values{x[0]};
  for (int k = 1; k < statements; ++k) values.push_back(named("value", values.back() * 3 + k));
  x[0] = values.back();
}

void slices_of_slices(const Span<int>& x, int statements) {
  Span<int> rest = x;
  for (int k = 0; k < statements / 4; ++k) {
    rest = rest.slice(1, none);
    atomic_add(rest[0], 1);
  }
}

void early_returns(const Span<int>& x, int statements) {
  for (int k = 0; k < statements / 2; ++k) return_if(x[k] == 0);
  grid_sync();
}

void waiting_loops(const Span<int>& x, int statements) {
  for (int k = 0; k < statements / 5; ++k)
    while_([&] { return atomic_load(x[k]) == 0; }, [&] { ++x[0]; });
}

void nested_branches(const Span<int>& x, int depth) {
  x[depth] += 1;
  if (depth > 1) if_(x[depth] > 0, [&] { nested_branches(x, depth - 1); });
}

void deep_blocks(const Span<int>& x, int statements) {
  constexpr int depth = 500;
  for (int k = 0; k < statements / (2 * depth); ++k) nested_branches(x, depth);
}

/// Each passes its reference on to the one before it.
void chained_functions(const Span<int>& x, int statements) {
  std::vector<std::function<void(Var<int>&)>> functions{[](Var<int>& value) { ++value; }};
  for (std::size_t k = 0; std::ssize(functions) <= statements / 2; ++k) {
    functions.emplace_back(device_function([&, k](Var<int>& value) { functions[k](value); }));
    functions.back()(x[0]);
  }
}

constexpr Shape shapes[] = {
    {"straight lines", straight_lines},      {"named values", named_values},
    {"slices of slices", slices_of_slices},  {"early returns", early_returns},
    {"waiting loops", waiting_loops},        {"deep blocks", deep_blocks},
    {"chained functions", chained_functions}};

std::size_t heap_bytes() {
  const struct mallinfo2 heap = ::mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

/// The processor time of one step, and the heap that is in use at its end.
struct Cost {
  double seconds = 0;
  std::size_t bytes = 0;
};

constexpr std::array steps{"tracing", "passes", "printing"};

/// With checks on, so that the passes have the most to do.
std::array<Cost, steps.size()> costs_of(const Shape& shape, int statements) {
  constexpr detail::Modes modes{.checks = true, .bounds = true};
  const std::size_t before = heap_bytes();
  std::clock_t start = std::clock();
  const auto lap = [&] {
    const Cost cost{static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC,
                    heap_bytes() - before};
    start = std::clock();
    return cost;
  };

  Cost tracing;
  detail::Program program =
      detail::trace_program(shape.name, detail::SourceLocation::current(), [&] {
        shape.trace(detail::Binding<Span<int>>::declare(), statements);
        tracing = lap();
      });
  tracing.seconds += lap().seconds;
  detail::lower(program, detail::Variant::fast, modes);
  const Cost passes = lap();
  const detail::PrintedKernel printed = detail::print_program(program, modes);
  return {tracing, passes, lap()};
}

/// The steps run together, so each takes its samples from the same few runs.
void measure_shape(const Shape& shape, int statements) {
  const std::array runs{costs_of(shape, statements), costs_of(shape, statements),
                        costs_of(shape, statements)};
  for (std::size_t step = 0; step < steps.size(); ++step) {
    std::array seconds{runs[0][step].seconds, runs[1][step].seconds, runs[2][step].seconds};
    std::sort(seconds.begin(), seconds.end());
    harness::add_to_table(
        bench::Measurement{.name = std::string(shape.name) + ": " + steps[step],
                           .parameters = {{"statements", std::to_string(statements)}},
                           .mode = bench::Mode::host,
                           .is_wall_clock = true,
                           .median = seconds[1],
                           .lower_quartile = seconds[0],
                           .upper_quartile = seconds[2],
                           .fastest = seconds[0],
                           .samples = runs.size(),
                           .working_set = static_cast<double>(runs[0][step].bytes)});
  }
  std::printf("%s, %d statements: %zu KiB of heap after tracing, and %zu KiB after printing\n",
              shape.name, statements, runs[0].front().bytes / 1024, runs[0].back().bytes / 1024);
}

// It takes most of a minute, so it runs only when it is named.
const harness::Group group(
    "scaling",
    [] {
      for (const Shape& shape : shapes) {
        for (const int statements : {1'000, 10'000, 100'000}) measure_shape(shape, statements);
      }
    },
    harness::Group::request);

}  // namespace
