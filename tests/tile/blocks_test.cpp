// The building blocks of <kiln/tile.hpp>, each against its plain meaning.
#include <cstdint>
#include <numeric>

#include <kiln/backend/cuda/nvrtc.hpp>
#include <kiln/tile.hpp>

#include "support/lines.hpp"
#include "tile/matrices.hpp"

using namespace kiln;
using namespace testing;

namespace {

template <class T>
using Sum = detail::ProductSum<T>;

/// tf32 keeps 10 bits of each factor. The other products are exact.
template <class T>
constexpr double tolerance = std::is_same_v<T, float>    ? 2e-3
                             : std::is_same_v<T, double> ? 1e-14
                                                         : 1e-6;

/// Bounds checks in unrolled loops take NVRTC seconds.
const KernelOptions unchecked{.checks = false};

template <class T>
Array<T, 2> poisoned(Index rows, Index columns) {
  return full(std::is_integral_v<T> ? T(-7) : static_cast<T>(NAN), rows, columns);
}

/// A new tile with all of a matrix. One that `is_turned` stores the transpose.
template <class T>
SharedTile<T> staged(const Span<const T, 2>& from, int rows, int columns, bool is_turned,
                     int threads) {
  const auto tile =
      is_turned ? shared_tile<T>(columns, rows).transpose() : shared_tile<T>(rows, columns);
  copy_async(tile, from, 0, 0, threads);
  commit_copies();
  wait_copies();
  syncthreads();
  return tile;
}

/// Checks that tracing `body` throws a `TraceError` whose message has these parts.
template <class Body>
void check_refused(Body body, Parts parts,
                   detail::SourceLocation where = detail::SourceLocation::current()) {
  check_throws<TraceError>([&] { kernel(body); }, parts, where);
}

}  // namespace

TEST_CASE_TEMPLATE(
    "a warp multiplies fragments from global memory and from tiles that lie either way" *
        needs_hopper(),
    T, Half, BFloat16, float, double, std::int8_t, std::uint8_t) {
  static constexpr int depth = 2 * detail::untyped::step_depth(detail::description_of<T>);
  // The matrices are smaller than the fragments, which get zeros.
  const auto a = random_matrix<T>(30, depth, 1), b = random_matrix<T>(depth, 23, 2);
  auto c = poisoned<Sum<T>>(3 * 30, 23);
  kernel(
      [](Span<Sum<T>, 3> out, Span<const T, 2> left, Span<const T, 2> right) {
        FragmentA<T> x(32, depth);
        FragmentB<T> y(depth, 24);
        FragmentC<Sum<T>> z(32, 24);
        x.load(left);
        y.load(right);
        mma(z, x, y);
        z.store(out[0]);
        for (const bool is_turned : {false, true}) {
          const int columns = is_turned ? 24 : 32;
          FragmentC<Sum<T>> product(32, columns);
          mma(product, FragmentA<T>(staged(left, 32, depth, is_turned, 32)),
              FragmentB<T>(staged(right, depth, columns, is_turned, 32)));
          product.store(out[is_turned ? 2 : 1]);
        }
      },
      unchecked)({1, 32}, c.reshape(3, 30, 23), a, b);
  for (const int way : {0, 1, 2}) {
    CAPTURE(way);
    CHECK(error_of(doubles_of(c.slice(30 * way, 30 * way + 30)), exact_product(a, b)) <
          tolerance<T>);
  }
}

TEST_CASE("a lane knows where its elements are, and a copy of a fragment is its own" *
          needs_hopper()) {
  auto out = poisoned<float>(32, 16), totals = poisoned<float>(32, 1);
  kernel([](Span<float, 2> places, Span<float, 2> row_totals) {
    FragmentC<float> c(32, 16);
    c.for_each([](auto& x, auto row, auto column) { x = cast<float>(16 * row + column); });
    const FragmentC<float> copy = c;
    for (int which = 0; which < 4; ++which) {
      Var<float> total = 0;
      c.for_each_in_row(which, [&](auto& x) { total += x; });
      row_totals(8 * which + lane_id() / 4, 0) = warp_reduce(total, std::plus<>{}, {.width = 4});
    }
    c.fill(0);
    const auto tile = shared_tile<Half>(32, 16);
    FragmentA<Half>(copy).store(tile);
    syncwarp();
    for (const auto k : range(lane_id(), 32 * 16, 32))
      places(k / 16, k % 16) = tile(k / 16, k % 16);
  })({1, 32}, out, totals);
  std::vector<float> expected(32 * 16), expected_totals(32);
  std::iota(expected.begin(), expected.end(), 0.0f);
  for (std::size_t k = 0; k < expected.size(); ++k) expected_totals[k / 16] += expected[k];
  CHECK(to_host(out) == expected);
  CHECK(to_host(totals) == expected_totals);
}

TEST_CASE("copy_async fills a tile from any corner of any matrix, with zeros outside" *
          needs_hopper()) {
  const auto window =
      kernel([](Span<int, 2> out, Span<const int, 2> in, Var<int> row, Var<int> column) {
        const auto tile = shared_tile<int>(8, 40);
        const auto first = shared<int>(1);
        copy_async(tile, in, row, column, 48);
        if_(thread_idx().x == 0, [&] { copy_async(first[0], in(1, 1)); });
        commit_copies();
        wait_copies();
        syncthreads();
        for (const auto k : range(thread_idx().x, 8 * 40, 48))
          out(k / 40, k % 40) = tile(k / 40, k % 40) + first[0];
      });
  std::vector<int> numbers(12 * 48);
  std::iota(numbers.begin(), numbers.end(), 1);
  const auto whole = to_device(numbers, 12, 48);
  for (const View<const int, 2>& in :
       {view_of(whole), slice<1>(whole, 0, 38), slice<1>(whole, 1, 48, 2)}) {
    const std::vector<int> values = to_host(in);
    const auto at = [&](Index i, Index j) {
      const bool is_inside = i >= 0 && j >= 0 && i < in.extent(0) && j < in.extent(1);
      return is_inside ? values[static_cast<std::size_t>(i * in.extent(1) + j)] : 0;
    };
    for (const auto& [row, column] : {std::pair{0, 0}, {7, 12}, {2, 3}, {-2, -4}, {20, 0}}) {
      auto out = poisoned<int>(8, 40);
      window({1, 48}, out, in, row, column);
      Ints expected;
      for (int k = 0; k < 8 * 40; ++k)
        expected.push_back(at(row + k / 40, column + k % 40) + at(1, 1));
      CHECK(to_host(out) == expected);
    }
  }
}

TEST_CASE_TEMPLATE("a warpgroup multiplies tiles of every swizzle, and fragments" * needs_hopper(),
                   T, Half, BFloat16, float, std::int8_t) {
  // A stored row of 32, 64 or 128 bytes, or several of those, picks the swizzle.
  for (const int bytes : {96, 192, 256}) {
    if (!std::is_same_v<T, Half> && bytes != (sizeof(T) == 4 ? 192 : 256)) continue;
    const int depth = bytes / int{sizeof(T)}, columns = bytes / 2;
    const auto a = random_matrix<T>(64, depth, 3), b = random_matrix<T>(depth, columns, 4);
    constexpr int ways = sizeof(T) == 2 ? 3 : 2;
    auto c = poisoned<Sum<T>>(ways * 64, columns);
    kernel(
        [=](Span<Sum<T>, 3> out, Span<const T, 2> left, Span<const T, 2> right) {
          const Var<int> warp = thread_idx().x / 32;
          for (int way = 0; way < ways; ++way) {
            const auto x = staged(left, 64, depth, way == 2, 128);
            const auto y = staged(right, depth, columns, way != 2, 128);
            async_fence();
            warpgroup_sync();
            FragmentC<Sum<T>> z(16, columns);
            z.fill(5);
            if (way == 1) {
              warpgroup_mma(z, FragmentA<T>(x.subtile(16, depth, warp, 0)), y, false);
            } else {
              warpgroup_mma(z, x, y, false);
            }
            warpgroup_wait(z);
            z.store(out[way].slice(16 * warp, none));
          }
        },
        unchecked)({1, 128}, c.reshape(ways, 64, columns), a, b);
    for (int way = 0; way < ways; ++way) {
      CAPTURE(bytes);
      CAPTURE(way);
      CHECK(error_of(doubles_of(c.slice(64 * way, 64 * way + 64)), exact_product(a, b)) <
            tolerance<T>);
    }
  }
}

TEST_CASE("TMA loads and stores tiles, and clips them at the edges" * needs_hopper()) {
  const auto in = to_device(random_values<float>(2 * 20 * 56, 5), 2, 20, 56);
  for (const int columns : {24, 16, 64}) {
    auto out = full(-1.0f, 20, 64);
    const auto target = slice<1>(out, 0, 52);
    kernel([=](TensorMap<float> to, TensorMap<const float, 3> from) {
      const auto tile = shared_tile<float>(16, columns);
      const Barriers landed(1, 1);
      const Var<int> row = 16 * block_idx().y, column = columns * block_idx().x;
      if_(thread_idx().x == 0, [&] {
        tma_load(tile, from, {from.extent(0) - 1, row - 1, column}, landed[0]);
        landed[0].arrive();
      });
      landed[0].wait(0);
      for (const auto j : range(columns)) tile(thread_idx().x, j) += cast<float>(j);
      async_fence();
      syncthreads();
      if_(thread_idx().x == 0, [&] {
        tma_store(to, {row, column}, tile);
        wait_stores();
      });
    })({{4, 2}, 16}, target, in);

    const std::vector<float> values = to_host(in[1]);
    std::vector<float> expected(20 * 64, -1.0f);
    for (std::size_t i = 0; i < 20; ++i) {
      for (std::size_t j = 0; j < 52; ++j) {
        expected[64 * i + j] = (i == 0 ? 0 : values[56 * (i - 1) + j]) +
                               static_cast<float>(j % static_cast<std::size_t>(columns));
      }
    }
    CHECK(to_host(out) == expected);
  }
}

TEST_CASE("tma_store clips a tile whose corner is negative" * needs_hopper()) {
  for (const int columns : {8, 16, 64}) {
    const auto store = kernel([=](TensorMap<float> to, Var<int> row, Var<int> column) {
      const auto tile = shared_tile<float>(16, columns);
      for (const auto j : range(columns))
        tile(thread_idx().x, j) = cast<float>(100 * thread_idx().x + j);
      async_fence();
      syncthreads();
      if_(thread_idx().x == 0, [&] {
        tma_store(to, {row, column}, tile);
        wait_stores();
      });
    });
    for (const auto& corner : {std::pair{-3, 0}, {2, -4}, {-3, -4}, {-15, -8}, {-20, 0}}) {
      const int row = corner.first, column = corner.second;
      INFO(columns, " columns at ", row, ", ", column);
      auto out = full(-1.0f, 12, 32);
      store({1, 16}, slice<1>(out, 0, 20), row, column);
      std::vector<float> expected;
      for (int i = -row; i < 12 - row; ++i) {
        for (int j = -column; j < 32 - column; ++j) {
          const bool is_stored = i >= 0 && i < 16 && j < columns && j + column < 20;
          expected.push_back(is_stored ? static_cast<float>(100 * i + j) : -1);
        }
      }
      CHECK(to_host(out) == expected);
    }
  }
}

TEST_CASE("on sm_120, tma_load names the block's own shared memory" *
          doctest::skip(!detail::process_wide<detail::Nvrtc>().is_at_least(12, 8))) {
  const auto load = kernel([](TensorMap<const float> from) {
    const Barriers landed(1, 1);
    tma_load(shared_tile<float>(16, 16), from, {0, 0}, landed[0]);
  });
  check_contains(load.compile(Arch{120}).ptx(), {"tensor.2d.shared::cta.global"});
  check_contains(load.compile(Arch{90}).ptx(), {"tensor.2d.shared::cluster.global"});
}

TEST_CASE("the blocks of a cluster read each other's shared memory" * needs_hopper()) {
  const auto rotate = kernel(
      [](Span<int> out) {
        const auto own = shared<int>(32);
        own[thread_idx().x] = 100 * (block_idx().x + 10 * block_idx().y) + thread_idx().x;
        syncthreads();
        cluster_sync();
        const auto next = cluster_shared(own, (cluster_rank() + 1) % cluster_size());
        if_(thread_idx().x == 3, [&] { out[block_idx().x + 4 * block_idx().y] = next[7]; });
        cluster_sync();
      },
      {.cluster = {2, 2}});
  auto out = zeros<int>(8);
  rotate({{4, 2}, 32}, out);
  CHECK(to_host(out) == Ints{107, 1007, 307, 1207, 1107, 7, 1307, 207});
  check_throws<LaunchError>(
      [&] { rotate({{3, 2}, 32}, out); },
      {place_of("rotate({{3"), "grid of {3, 2, 1}", ".cluster is {2, 2, 1}", "Launch {4, 2, 1}"});
}

TEST_CASE("a pipeline hands stages from a producer to consumers, in order and with no race" *
          needs_hopper()) {
  const auto relay = [](bool waits) {
    return run<int>(
        Ints(64),
        [=](Span<int> out) {
          const auto stages = shared<int>(3);
          Pipeline pipeline({.stages = 3, .consumer_warps = 2});
          if_(thread_idx().x == 64, [&] {
            for (const auto k : range(10))
              pipeline.produce([&](auto stage, const Barrier& /*full*/) { stages[stage] = k; });
          });
          if_(thread_idx().x < 64, [&] {
            for (const auto k : range(10)) {
              const Var<int> stage = pipeline.wait();
              if (!waits) pipeline.release(stage);
              out[thread_idx().x] += k * stages[stage];
              if (waits) pipeline.release(stage);
            }
          });
        },
        {1, 96}, {.sanitize = !Device::current().is_gpu()});
  };
  CHECK(relay(true) == Ints(64, 285));
  if (!Device::current().is_gpu()) check_throws<RaceError>([&] { relay(false); }, {"race"});
}

TEST_CASE("warpgroup_sync orders a warpgroup's threads, and leaves the others alone") {
  const auto reverse = [](Span<int> x) {
    const auto held = shared<int>(256);
    const Var<int> own = thread_idx().x;
    for (const auto turn : range(2 * warpgroup_id() + 1)) {
      held[own] = x[own] + turn;
      warpgroup_sync();
      x[own] = held[own ^ 127];
      warpgroup_sync();
    }
  };
  Ints numbers(256), expected;
  std::iota(numbers.begin(), numbers.end(), 0);
  for (const int k : numbers) expected.push_back((k ^ 127) + (k < 128 ? 0 : 3));
  CHECK(run(numbers, reverse, {1, 256}, {.sanitize = !Device::current().is_gpu()}) == expected);
}

TEST_CASE("an error before a product arrives, and leaves the device usable" * needs_hopper()) {
  const auto body = [](Span<int> x) {
    FragmentC<float> c(16, 8);
    const Var<int> value = x[thread_idx().x];
    mma(c, FragmentA<Half>(16, 16), FragmentB<Half>(16, 8));
    warpgroup_mma(c, shared_tile<Half>(64, 16), shared_tile<Half>(8, 16).transpose());
    warpgroup_wait(c);
    x[0] = value + cast<int>(c[0]);
  };
  check_throws<BoundsError>([&] { run(Ints(40), body, {1, 128}, {.checks = true}); },
                            {place_of("x[thread_idx"), "extent 40"});
  CHECK(to_host(full(1, 1)) == Ints{1});
}

TEST_CASE("the CPU device reports a wait that cannot end, and a warp that lacks lanes" *
          needs_cpu()) {
  check_throws<RaceError>([] { run<int>({0}, [](Span<int>) { Barriers(1, 2)[0].wait(0); }); },
                          {place_of("Barriers(1, 2)"), "deadlock"});
  const auto half_a_warp = [](Span<int>) {
    FragmentC<float> c(16, 8);
    mma(c, FragmentA<Half>(16, 16), FragmentB<Half>(16, 8));
  };
  check_throws<RaceError>([&] { run<int>({0}, half_a_warp, {1, 16}); },
                          {place_of("mma(c"), "all 32 lanes"});
}

TEST_CASE("an architecture that lacks an operation is named beside the one that has it") {
  const auto warp = kernel([](Span<float, 2> out) {
    FragmentC<float> c(16, 8);
    mma(c, FragmentA<BFloat16>(16, 16), FragmentB<BFloat16>(16, 8));
    c.store(out);
  });
  check_contains(warp.compile(Arch{80}).ptx(), {"mma.sync.aligned.m16n8k16"});
  check_throws<CompileError>(
      [&] { warp.compile(Arch{75}); },
      {place_of("mma(c"), "mma on bf16 needs sm_80 or later", "compiled for sm_75"});

  const auto group = kernel([](Span<float, 2> out) {
    FragmentC<float> c(16, 16);
    warpgroup_mma(c, shared_tile<Half>(64, 16), shared_tile<Half>(16, 16));
    warpgroup_wait(c);
    c.store(out);
  });
  check_contains(group.compile(Arch{90}).ptx(), {".target sm_90a", "wgmma.mma_async"});
  for (const Arch arch : {Arch{80}, Arch{100}}) {
    check_throws<CompileError>(
        [&] { group.compile(arch); },
        {place_of("warpgroup_mma(c"), "warpgroup_mma needs sm_90a", detail::describe(arch)});
  }
  check_throws<CompileError>([] { kernel([] {}, {.cluster = 2}).compile(Arch{86}); },
                             {".cluster needs sm_90 or later", "sm_86"});
}

TEST_CASE("older architectures multiply with the smaller instructions that they have") {
  const auto product = kernel([]<class T>(Span<T, 2> x) {
    FragmentC<Sum<T>> c(16, 8);
    mma(c, FragmentA<T>(shared_tile<T>(16, 16)), FragmentB<T>(shared_tile<T>(8, 16).transpose()));
    c.store(x);
  });
  check_contains(product.compile<View<Half, 2>>(Arch{75}).ptx(), {"ldmatrix", "m16n8k8"});
  check_contains(product.compile<View<double, 2>>(Arch{80}).ptx(), {"m8n8k4"});
}

TEST_CASE("shapes that the hardware cannot take are refused while tracing") {
  check_refused([] { shared_tile<Half>(12, 16); }, {here(), "12 x 16", "multiple of 8"});
  check_refused([] { FragmentA<Half>(16, 8); }, {here(), "16 x 8", "multiple of 16 x 16"});
  check_refused([] { shared_tile<Half>(16, 64).subtile(16, 24, 0, 0); }, {"16 x 64", "16 x 24"});
  check_refused([] { FragmentC<float>(16, 8).load(shared_tile<float>(16, 16)); },
                {"16 x 8", "16 x 16"});
  check_refused([] { release_registers(30); }, {here(), "multiple of 8", "30"});
  check_refused(
      [] {
        FragmentC<float> c(16, 8);
        mma(c, FragmentA<Half>(16, 32), FragmentB<Half>(16, 8));
      },
      {place_of("mma(c"), "16 x 32 and 16 x 8 to 16 x 8"});
  check_refused(
      [] {
        FragmentC<float> c(16, 8);
        warpgroup_mma(c, shared_tile<float>(64, 8), shared_tile<float>(8, 8));
      },
      {place_of("warpgroup_mma(c"), "depth of b", "transpose()"});
  check_refused(
      [](TensorMap<float> map) {
        tma_store(map, {0, 0}, shared_tile<float>(8, 32));
        tma_store(map, {0, 0}, shared_tile<float>(16, 32));
      },
      {place_of("shared_tile<float>(16"), "8 x 32", "16 x 32", "Pass the array twice"});
  check_throws<TraceError>([] { kernel([] {}, {.cluster = {4, 4}}); },
                           {"{4, 4, 1}", "1 to 8 blocks"});
}

TEST_CASE("an array that TMA cannot address is refused at the launch" * needs_hopper()) {
  const auto store = kernel([](std::pair<Var<int>, Var<int>> at, TensorMap<float> map) {
    tma_store(map, {at.first, at.second}, shared_tile<float>(8, 8));
    wait_stores();
  });
  auto matrix = zeros<float>(8, 12);
  const auto check = [&](View<float, 2> view, std::string_view reason) {
    CHECK_FALSE(fits_tensor_map(view, true));
    check_throws<LaunchError>([&] { store({1, 1}, std::pair{0, 0}, view); },
                              {place_of("store({1, 1}"), "argument 2", reason});
  };
  CHECK(fits_tensor_map(matrix));
  check(matrix.transpose(), "the stride of axis 0 is 4 bytes");
  check(slice<1>(matrix, 0, 12, 2), "its last stride is 2");
  check(slice<1>(matrix, 1, 9), "starts 4 bytes past");
  check(slice<1>(matrix, 0, 7), "its rows have 28 bytes");
  check(matrix.slice(0, 0), "its shape is {0, 12}");
}
