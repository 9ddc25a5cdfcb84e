// The CPU device, with its default checks, beside plain loops on as many threads. `taskset` chooses
// the cores for both.
#include <numeric>
#include <thread>

#include <kiln/algorithm.hpp>
#include <kiln/core/os/threads.hpp>

#include "baselines/loops.hpp"
#include "harness.hpp"

using namespace kiln;
using namespace harness;

namespace {

using Matrix = Span<float, 2>;
using Factor = Span<const float, 2>;

/// The threads of each side spin for a while after a call, and would take the other's cores. So the
/// two do not take turns call by call.
double seconds_of(const Work& work) {
  constexpr double pause = 0.02, least_seconds = 0.03;
  std::this_thread::sleep_for(std::chrono::duration<double>(pause));
  work();
  const double start = detail::steady_seconds();
  int calls = 0;
  for (; detail::steady_seconds() - start < least_seconds; ++calls) work();
  return (detail::steady_seconds() - start) / calls;
}

void race(const std::string& title, const Work& ours, const Work& theirs,
          const char* peer = "plain loops") {
  compare_by_hand(
      title, [&] { return seconds_of(ours); }, {peer, [&] { return seconds_of(theirs); }}, 9);
}

/// Both write `out`, or add to it.
template <int N>
void race(const std::string& title, Array<float, N>& out, float tolerance, const Work& ours,
          const Work& theirs) {
  const auto result_of = [&](const Work& work) {
    assign(out, 0);
    work();
    return to_host(out);
  };
  require_close(result_of(ours), result_of(theirs), tolerance, title);
  race(title, ours, theirs);
}

std::string titled(const char* what, Index size) {
  return std::string(what) + ", " + std::to_string(size);
}

void run_elementwise(Index n) {
  const auto x = to_device(random_floats(n)), w = to_device(random_floats(n));
  auto y = zeros<float>(n);
  const float a = 0.5F;
  const auto plain = [&] { loops::saxpy(a, x.data(), y.data(), n); };
  const auto guarded = kernel([](Var<float> s, Span<const float> from, Span<float> to) {
    auto i = global_id();
    if_(i < to.size(), [&] { to[i] += s * from[i]; });
  });
  const auto striding = kernel([](Var<float> s, Span<const float> from, Span<float> to) {
    for (auto i : grid_stride(to.size())) to[i] += s * from[i];
  });
  race(titled("saxpy kernel", n), y, 0, [&] { guarded(cover(n), a, x, y); }, plain);
  race(titled("saxpy with grid_stride", n), y, 0, [&] { striding({256, 256}, a, x, y); }, plain);
  race(
      titled("saxpy as parallel_for", n), y, 0,
      [&] { parallel_for(n, [&](auto i) { y[i] += a * x[i]; }); }, plain);
  race(titled("y += a * x", n), y, 0, [&] { y += a * x; }, plain);
  race(
      titled("fused expression", n), y, 1e-5F, [&] { assign(y, 2.0F * x * w + sqrt(abs(x)) - w); },
      [&] { loops::expression(y.data(), x.data(), w.data(), n); });

  // Sums of -1, 0 and 1 are exact in any order.
  const auto steps = eval(rint(x));
  race(
      titled("inclusive_scan", n), y, 0, [&] { inclusive_scan(y, steps); },
      [&] { loops::scan(y.data(), steps.data(), n); });

  auto total = zeros<float>();
  race(
      titled("sum", n), total, 0, [&] { *total.data() = sum(steps).item(); },
      [&] { *total.data() = loops::sum(steps.data(), n); });
  race(
      titled("sum", n), [&] { *total.data() = sum(steps).item(); },
      [&] { *total.data() = loops::vector_sum(steps.data(), n); }, "omp simd");
}

void relax(Var<Index> i, Var<Index> j, Matrix out, Factor in) {
  return_if(i == 0 || j == 0 || i >= in.extent(0) - 1 || j >= in.extent(1) - 1);
  out(i, j) = (in(i - 1, j) + in(i + 1, j) + in(i, j - 1) + in(i, j + 1)) * 0.25F;
}

void run_images(Index side) {
  const auto in = to_device(random_floats(side * side), side, side);
  auto out = zeros<float>(side, side);
  const auto plain = [&] { loops::stencil(out.data(), in.data(), side); };
  const auto tiled =
      kernel([](Matrix to, Factor from) { relax(global_id(1), global_id(0), to, from); });
  race(
      titled("stencil kernel", side), out, 0,
      [&] { tiled(cover({side, side}, {.block = {16, 16}}), out, in); }, plain);
  race(
      titled("stencil as parallel_for", side), out, 0,
      [&] { parallel_for(in.extents(), relax, out, in); }, plain);

  auto sums = zeros<float>(side);
  race(
      titled("sum<0>", side), sums, 1e-2F, [&] { copy(sums, sum<0>(in)); },
      [&] { loops::column_sums(sums.data(), in.data(), side); });
  race(
      titled("sum<1>", side), sums, 1e-2F, [&] { copy(sums, sum<1>(in)); },
      [&] { loops::block_sums(sums.data(), in.data(), side * side, side); });
}

void run_mandelbrot(Index side) {
  constexpr int most_steps = 256;
  const auto escape = kernel([](Span<int, 2> steps, Var<float> scale) {
    auto i = global_id(1), j = global_id(0);
    return_if(i >= steps.extent(0) || j >= steps.extent(1));
    Var<float> a = cast<float>(j) * scale - 2, b = cast<float>(i) * scale - 1.5F, x = 0, y = 0;
    Var<int> step = 0;
    while_([&] { return step < most_steps && x * x + y * y < 4; },
           [&] {
             Var<float> next = x * x - y * y + a;
             y = 2 * x * y + b;
             x = next;
             step += 1;
           });
    steps(i, j) = step;
  });
  auto ours = zeros<int>(side, side), theirs = zeros<int>(side, side);
  const auto run_ours = [&] { escape(cover({side, side}), ours, 3 / static_cast<float>(side)); };
  const auto run_theirs = [&] { loops::mandelbrot(theirs.data(), side, most_steps); };
  run_ours();
  run_theirs();
  // Orbits at the set's edge depend on which products are fused.
  require(count(ours != theirs).item() < side * side / 100, "Mandelbrot differs from its baseline");
  race(titled("Mandelbrot", side), run_ours, run_theirs);
}

void run_block_sums(Index n) {
  static constexpr int block = 256;
  const auto x = to_device(random_floats(n));
  auto sums = zeros<float>(n / block);
  const auto race_kernel = [&](const char* what, const auto& body) {
    const auto reduce = kernel(body);
    race(
        titled(what, n), sums, 1e-3F, [&] { reduce({n / block, block}, sums, x); },
        [&] { loops::block_sums(sums.data(), x.data(), n, block); });
  };
  race_kernel("reduction with barriers", [](Span<float> out, Span<const float> in) {
    auto part = shared<float>(block);
    auto t = thread_idx().x;
    part[t] = select(global_id() < in.size(), in[global_id()], 0.0F);
    syncthreads();
    Var<int> half = block_dim().x / 2;
    while_([&] { return half > 0; },
           [&] {
             if_(t < half, [&] { part[t] += part[t + half]; });
             syncthreads();
             half /= 2;
           });
    if_(t == 0, [&] { out[block_idx().x] = part[0]; });
  });
  race_kernel("reduction with shuffles", [](Span<float> out, Span<const float> in) {
    auto part = shared<float>(warp_size);
    const auto add_lanes = [](Var<float> v) {
      for (int step = warp_size / 2; step > 0; step /= 2) v += shfl_down(v, step);
      return v;
    };
    auto own = add_lanes(in[global_id()]);
    if_(lane_id() == 0, [&] { part[thread_idx().x / warp_size] = own; });
    syncthreads();
    if_(thread_idx().x < warp_size, [&] {
      auto total = add_lanes(select(lane_id() < block / warp_size, part[lane_id()], 0.0F));
      if_(lane_id() == 0, [&] { out[block_idx().x] = total; });
    });
  });
  race_kernel("block_reduce", [](Span<float> out, Span<const float> in) {
    auto total = block_reduce(in[global_id()]);
    if_(thread_idx().x == 0, [&] { out[block_idx().x] = total; });
  });

  auto total = zeros<float>();
  const auto add_up = kernel([](Span<float, 0> out, Span<const float> in) {
    return_if(global_id() >= in.size());
    auto part = block_reduce(in[global_id()]);
    if_(thread_idx().x == 0, [&] { atomic_add(out(), part); });
  });
  race(
      titled("block_reduce and atomic_add", n), total, 1, [&] { add_up(cover(n), total, x); },
      [&] { *total.data() = loops::sum(x.data(), n); });
}

void multiply_tiles(Matrix c, Factor a, Factor b, int tile) {
  auto left = shared<float>(tile, tile), right = shared<float>(tile, tile);
  auto x = thread_idx().x, y = thread_idx().y;
  auto i = global_id(1), j = global_id(0);
  Var<float> total = 0;
  for (auto start : range(0, a.extent(1), tile)) {
    left(y, x) = select(i < a.extent(0) && start + x < a.extent(1), a(i, start + x), 0.0F);
    right(y, x) = select(start + y < b.extent(0) && j < b.extent(1), b(start + y, j), 0.0F);
    syncthreads();
    for (auto k : range(tile)) total += left(y, k) * right(k, x);
    syncthreads();
  }
  if_(i < c.extent(0) && j < c.extent(1), [&] { c(i, j) = total; });
}

void run_products(Index side) {
  const auto a = to_device(random_floats(side * side), side, side),
             b = to_device(random_floats(side * side), side, side);
  auto c = zeros<float>(side, side);
  const auto plain = [&] { loops::matmul(c.data(), a.data(), b.data(), side); };
  race(titled("matmul", side), c, 1e-3F, [&] { matmul(c, a, b); }, plain);
  for (const int tile : {16, 32}) {
    const auto tiled = kernel(
        [=](Matrix to, Factor left, Factor right) { multiply_tiles(to, left, right, tile); });
    race(
        titled(tile == 16 ? "matmul in tiles of 16" : "matmul in tiles of 32", side), c, 1e-3F,
        [&] { tiled(cover({side, side}, {.block = {tile, tile}}), c, a, b); }, plain);
  }
  const auto naive = [](auto i, auto j, auto to, auto left, auto right) {
    Var<float> total = 0;
    for (auto k : range(left.extent(1))) total += left(i, k) * right(k, j);
    to(i, j) = total;
  };
  race(
      titled("matmul as parallel_for", side), c, 1e-3F,
      [&] { parallel_for(c.extents(), naive, c, a, b); }, plain);
  for (const Peer& peer : run_script("OpenBLAS", {"openblas.py", std::to_string(side)})) {
    const auto theirs = [&, next = std::size_t{0}]() mutable {
      return peer.seconds[next++ % peer.seconds.size()];
    };
    compare_by_hand(
        titled("matmul", side), [&] { return seconds_of([&] { matmul(c, a, b); }); },
        {peer.name, theirs}, 9);
  }
}

/// Each call copies the keys first.
void run_sort(Index n) {
  const auto keys = to_device(random_floats(n));
  auto x = zeros<float>(n);
  race(
      titled("sort", n), x, 0, [&] { copy(x, keys), sort(x); },
      [&] { copy(x, keys), loops::sort(x.data(), n); });
}

void run_launches() {
  auto x = zeros<float>(32);
  const auto step = kernel([](Span<float> y) { y[thread_idx().x] += 1; });
  step({1, 32}, x);
  require(to_host(x) == std::vector<float>(32, 1), "one block");
  add_to_table({{bench::measure([&] { step({1, 32}, x); },
                                {.name = "launch of one block", .mode = bench::Mode::host})}});

  const FreshCache cache;
  float number = 0;
  const auto first_call = [&] {
    const detail::ExpectedCompiles expected;
    const double start = detail::steady_seconds();
    kernel([factor = ++number](Span<float> y) {
      if_(global_id() < y.size(), [&] { y[global_id()] *= factor; });
    })(cover(32), x);
    return detail::steady_seconds() - start;
  };
  add_to_table({{bench::measure(
      first_call,
      {.name = "first call", .mode = bench::Mode::manual, .max_seconds = 0, .min_samples = 15})}});
}

void run() {
  const DeviceScope scope(Device::cpu());
  for (const Index n : {(Index{1} << 20) + 3, Index{1} << 25}) run_elementwise(n);
  for (const Index side : {1001, 4096}) run_images(side);
  run_mandelbrot(1024);
  run_block_sums(Index{1} << 24);
  for (const Index side : {500, 1024}) run_products(side);
  for (const Index n : {Index{10000}, Index{1} << 22}) run_sort(n);
  run_launches();
}

const Group group("cpu", run, Group::nothing);

}  // namespace
