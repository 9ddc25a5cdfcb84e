// Products of tiles against exact ones on the host, and the instructions that they become.
#include <cmath>
#include <cstdint>

#include <kiln/fp8.hpp>
#include <kiln/tile_kernel.hpp>

#include "support/testing.hpp"
#include "tile/matrices.hpp"

using namespace kiln;
using namespace testing;

namespace {

constexpr int side = 64;

template <class C, class A, class B = A>
auto product_kernel(const KernelOptions& options = {}, int rows = side, int columns = side,
                    int depth = 32) {
  return tile_kernel(
      [=](Span<C, 2> c, Span<const A, 2> a, Span<const B, 2> b) {
        const auto i = block_idx().y * rows, j = block_idx().x * columns;
        auto sums = full_tile(C(0), rows, columns);
        for (const auto k : range(0, a.extent(1), depth))
          mma(sums, load_tile(a, {i, k}, {rows, depth}), load_tile(b, {k, j}, {depth, columns}));
        store_tile(c, {i, j}, sums);
      },
      options);
}

/// Whole numbers from -2 to 2, whose sums are exact in any order. Unsigned ones wrap around.
template <class T>
Array<T, 2> small_numbers(Index rows, Index columns, unsigned seed) {
  std::vector<T> values;
  for (const auto bits : random_values<std::uint8_t>(rows * columns, seed))
    values.push_back(static_cast<T>(bits % 5 - 2));
  return to_device(values, rows, columns);
}

/// `product` must work in tiles of `rows` x `columns`.
template <class C, class Product, class A, class B>
double product_error(const Product& product, const A& a, const B& b, int rows = side,
                     int columns = side) {
  auto c = full(C(99), a.extent(0), b.extent(1));
  product({ceil_div(c.extent(1), columns), ceil_div(c.extent(0), rows)}, c, a, b);
  return error_of(doubles_of(c), exact_product(a, b));
}

template <class C, class A, class B = A>
double error_at_odd_sizes() {
  return product_error<C>(product_kernel<C, A, B>(), small_numbers<A>(67, 75, 1),
                          small_numbers<B>(75, 41, 2));
}

auto attention_kernel(int size) {
  return tile_kernel(
      [=](Span<float, 2> out, Span<const Half, 2> q, Span<const Half, 2> k, Span<const Half, 2> v) {
        const auto first = block_idx().x * side;
        const auto queries = load_tile(q, {first, 0}, {side, size});
        auto sums = full_tile(0.0f, side, size);
        auto top = full_tile(-INFINITY, side, 1), total = full_tile(0.0f, side, 1);
        for (const auto start : range(0, first + side, side)) {
          auto scores = full_tile(0.0f, side, side);
          mma(scores, queries, load_tile(k, {start, 0}, {side, size}).transpose());
          const auto is_past = start + iota_tile(side) <= unsqueeze<1>(first + iota_tile(side));
          scores = select(is_past, scores, -INFINITY);
          const auto next = max(top, unsqueeze<1>(max<1>(scores)));
          const auto weights = exp(scores - next), shrink = exp(top - next);
          total = total * shrink + unsqueeze<1>(sum<1>(weights));
          top = next;
          sums *= shrink;
          mma(sums, cast<Half>(weights), load_tile(v, {start, 0}, {side, size}));
        }
        store_tile(out, {first, 0}, sums / total);
      });
}

std::vector<double> exact_attention(const Array<Half, 2>& q, const Array<Half, 2>& k,
                                    const Array<Half, 2>& v) {
  const Index length = q.extent(0);
  std::vector<double> weights = exact_product(q, k.transpose());
  for (Index i = 0; i < length; ++i) {
    double* const row = weights.data() + i * length;
    double total = 0;
    for (Index j = 0; j < length; ++j) total += row[j] = j <= i ? std::exp(row[j]) : 0;
    for (Index j = 0; j < length; ++j) row[j] /= total;
  }
  return exact_product(to_device(weights, length, length), v);
}

/// How often `instruction` stands in `ptx`, and how often it moves 16 bytes.
struct Accesses {
  Accesses(const std::string& ptx, const char* instruction) {
    for (std::size_t at = 0; (at = ptx.find(instruction, at)) != std::string::npos; ++at) {
      const std::string opcode = ptx.substr(at, ptx.find_first_of(" \t", at) - at);
      ++all;
      wide += contains(opcode, ".v4.") && opcode.ends_with("32");
      wide += contains(opcode, ".v2.") && opcode.ends_with("64");
    }
  }

  int all = 0, wide = 0;
};

}  // namespace

TEST_CASE("16-bit floats multiply at odd sizes") {
  CHECK(error_at_odd_sizes<float, Half>() == 0);
  CHECK(error_at_odd_sizes<float, BFloat16>() == 0);
  CHECK(error_at_odd_sizes<Half, Half>() == 0);
}

TEST_CASE("integers multiply at odd sizes") {
  CHECK(error_at_odd_sizes<int, std::int8_t>() == 0);
  CHECK(error_at_odd_sizes<int, std::uint8_t>() == 0);
  CHECK(error_at_odd_sizes<int, std::int8_t, std::uint8_t>() == 0);
}

TEST_CASE("8-bit floats and factors of different types multiply at odd sizes") {
  CHECK(error_at_odd_sizes<float, Float8E4M3, Float8E5M2>() == 0);
  CHECK(error_at_odd_sizes<float, BFloat16, std::int8_t>() == 0);
  CHECK(error_at_odd_sizes<float, Half, BFloat16>() == 0);
}

TEST_CASE("floats and doubles multiply with all their bits") {
  CHECK(product_error<float>(product_kernel<float, float>(), random_matrix<float>(67, 75, 1),
                             random_matrix<float>(75, 41, 2)) < 1e-5);
  CHECK(product_error<double>(product_kernel<double, double>(), random_matrix<double>(67, 75, 1),
                              random_matrix<double>(75, 41, 2)) < 1e-13);
}

TEST_CASE("one kernel multiplies aligned, transposed, unaligned and empty views") {
  const auto product = product_kernel<float, Half>();
  const auto a = small_numbers<Half>(72, 104, 1), b = small_numbers<Half>(104, 72, 2);
  CHECK(product_error<float>(product, a, b) == 0);
  CHECK(product_error<float>(product, a, a.transpose()) == 0);
  CHECK(product_error<float>(product, b.transpose(), b) == 0);
  CHECK(product_error<float>(product, slice<1>(a, 0, 99), b.slice(0, 99)) == 0);
  CHECK(product_error<float>(product, slice<1>(a, 1, 104), slice<1>(b.slice(1, 104), 3, 70)) == 0);
  CHECK(product_error<float>(product, slice<1>(a, 0, 104, 2), b.slice(0, 104, 2)) == 0);
  CHECK(product_error<float>(product, slice<1>(a, 0, 0), b.slice(0, 0)) == 0);
}

TEST_CASE("a product's tiles need not be powers of two") {
  const auto product = product_kernel<float, Half>({}, 24, 40, 20);
  CHECK(product_error<float>(product, small_numbers<Half>(50, 72, 1),
                             small_numbers<Half>(72, 48, 2), 24, 40) == 0);
}

TEST_CASE("sums of any width are stored whole") {
  const WithoutCrossCheck quickly;
  for (const int columns : {8, 24, 48, 72}) {
    CAPTURE(columns);
    CHECK(product_error<float>(product_kernel<float, Half>({}, side, columns),
                               small_numbers<Half>(side, 32, 1), small_numbers<Half>(32, 144, 2),
                               side, columns) == 0);
  }
}

TEST_CASE("warps and stages do not change a product, however short its loop") {
  const auto a = small_numbers<BFloat16>(70, 232, 1), b = small_numbers<BFloat16>(232, 64, 2);
  for (const KernelOptions& options : {KernelOptions{.warps = 1, .stages = 1},
                                       {.warps = 3, .stages = 2},
                                       {.warps = 4, .stages = 5},
                                       {.warps = 8, .stages = 3}}) {
    CAPTURE(options.warps);
    const auto product = product_kernel<float, BFloat16>(options);
    CHECK(product_error<float>(product, a, b) == 0);
    CHECK(product_error<float>(product, slice<1>(a, 0, 32), b.slice(0, 32)) == 0);
  }
}

TEST_CASE("a factor of one row may have any stride") {
  const auto a = small_numbers<Half>(3, 131, 1), b = small_numbers<Half>(131, 64, 2);
  const auto product =
      tile_kernel([](Span<float, 2> c, Span<const Half, 2> x, Span<const Half, 2> y) {
        auto sums = full_tile(0.0f, 1, 64);
        for (const auto k : range(0, x.extent(1), 32))
          mma(sums, load_tile(x, {0, k}, {1, 32}), load_tile(y, {k, 0}, {32, 64}));
        store_tile(c, {0, 0}, sums);
      });
  auto c = zeros<float>(1, 64);
  product(1, c, a, b);
  CHECK(error_of(doubles_of(c), exact_product(a.slice(0, 1), b)) == 0);
}

TEST_CASE("two products share a factor without a race") {
  const auto x = small_numbers<Half>(33, 75, 1), w = small_numbers<Half>(75, 41, 2);
  const auto gated = tile_kernel(
      [](Span<float, 2> out, Span<const Half, 2> in, Span<const Half, 2> weights) {
        auto gate = full_tile(0.0f, 33, 41), value = gate;
        for (const auto k : range(0, in.extent(1), 16)) {
          const auto shared = load_tile(in, {0, k}, {33, 16});
          mma(gate, shared, load_tile(weights, {k, 0}, {16, 41}));
          mma(value, shared, load_tile(weights, {k, 0}, {16, 41}));
        }
        store_tile(out, {0, 0}, 2 * gate - value);
      },
      {.sanitize = !Device::current().is_gpu(), .warps = 4});
  CHECK(product_error<float>(gated, x, w) == 0);
}

TEST_CASE("sums may start from a map that has variables of its own") {
  const auto product =
      tile_kernel([](Span<float, 2> c, Span<const Half, 2> a, Span<const Half, 2> b) {
        const auto start = [](Var<float> x) {
          const Var<float> half = x / 2, other = half;
          return other;
        };
        auto sums = map(start, load_tile(c, {0, 0}, {side, side}));
        mma(sums, load_tile(a, {0, 0}, {side, side}), load_tile(b, {0, 0}, {side, side}));
        store_tile(c, {0, 0}, sums - 49.5f);
      });
  CHECK(product_error<float>(product, small_numbers<Half>(side, side, 1),
                             small_numbers<Half>(side, side, 2)) == 0);
}

TEST_CASE("one loop of chained products may follow another") {
  constexpr int size = 128;
  const auto chain =
      tile_kernel([](Span<float, 2> out, Span<const Half, 2> q, Span<const Half, 2> keys) {
        const auto queries = load_tile(q, {0, 0}, {size, size});
        auto sums = full_tile(0.0f, size, size);
        for (const int part : {0, 1}) {
          for (const auto start : range(part * size, keys.extent(0), 2 * size)) {
            auto scores = full_tile(0.0f, size, size);
            mma(scores, queries, load_tile(keys, {start, 0}, {size, size}).transpose());
            mma(sums, cast<Half>(scores), load_tile(keys, {start, 0}, {size, size}));
          }
        }
        store_tile(out, {0, 0}, sums);
      });
  for (const Index length : {size, 5 * size}) {
    const auto q = small_numbers<Half>(size, size, 1), keys = small_numbers<Half>(length, size, 2);
    auto out = zeros<float>(size, size);
    chain(1, out, q, keys);
    const auto scores = to_device(exact_product(q, keys.transpose()), size, length);
    CHECK(error_of(doubles_of(out), exact_product(scores, keys)) == 0);
  }
  // The warpgroups take turns. A second start of the round would hang a GPU.
  const std::string ptx = chain.compile(Arch{90}).ptx();
  const auto count = [&](const char* instruction) {
    int found = 0;
    for (auto at = ptx.find(instruction); at != std::string::npos;
         at = ptx.find(instruction, at + 1))
      ++found;
    return found;
  };
  CHECK(count("bar.arrive %") == count("bar.sync %") + 1);
}

TEST_CASE("a pipelined loop may need a barrier in each trip") {
  const auto product =
      tile_kernel([](Span<float, 2> c, Span<const Half, 2> a, Span<const Half, 2> b) {
        auto sums = full_tile(0.0f, side, side);
        for (const auto k : range(0, a.extent(1), 64)) {
          store_tile(c, {0, 0}, full_tile(k, 8, side));
          mma(sums, load_tile(a, {0, k}, {side, 64}), load_tile(b, {k, 0}, {64, side}));
        }
        store_tile(c, {0, 0}, sums);
      });
  CHECK(product_error<float>(product, small_numbers<Half>(side, 1600, 1),
                             small_numbers<Half>(1600, side, 2)) == 0);
}

TEST_CASE("many warps leave a small product of doubles enough registers") {
  const auto product = product_kernel<double, double>({.warps = 16}, 16, 16, 16);
  CHECK(contains(product.compile(Arch{90}).ptx(), "mma.sync"));
}

TEST_CASE("the blocks of a cluster share the loads that are the same in all of them") {
  const ScopedVariable with_tma("KILN_CHECKS", "0");
  const auto a = small_numbers<Half>(200, 136, 1), b = small_numbers<Half>(136, 104, 2);
  for (const Dim3 cluster : {Dim3(1, 2), Dim3(2, 1), Dim3(2, 2)}) {
    const auto product = product_kernel<float, Half>({.cluster = cluster}, side, side, 64);
    CHECK(product_error<float>(product, a, b) == 0);
    // Each factor differs along one axis of a square cluster.
    CHECK(contains(product.compile(Arch{90}).ptx(), "multicast") == (cluster.x != cluster.y));
    CHECK_FALSE(contains(product.compile(Arch{80}).ptx(), "cluster"));
    auto c = zeros<float>(64, 64);
    check_throws<LaunchError>([&] { product(1, c, a, b); }, {"whole clusters"});
  }
}

TEST_CASE("a cluster shares no load whose corner a function may take from the block's index") {
  const ScopedVariable with_tma("KILN_CHECKS", "0");
  const auto row = device_function([] { return block_idx().y * side; });
  const auto product = tile_kernel(
      [&](Span<float, 2> c, Span<const Half, 2> a, Span<const Half, 2> b) {
        const Var<int> i = row();
        auto sums = full_tile(0.0f, side, side);
        for (const auto k : range(0, a.extent(1), 64))
          mma(sums, load_tile(a, {i, k}, {side, 64}), load_tile(b, {k, 0}, {64, side}));
        store_tile(c, {i, 0}, sums);
      },
      {.cluster = {1, 2}});
  CHECK(product_error<float>(product, small_numbers<Half>(128, 128, 1),
                             small_numbers<Half>(128, 64, 2)) == 0);
}

TEST_CASE_TEMPLATE("a producer copies large tiles of any alignment", T, float, double) {
  const ScopedVariable with_producer("KILN_CHECKS", "0");
  const auto product = product_kernel<T, T>({}, 128, side, 16);
  const auto a = small_numbers<T>(131, 75, 1), b = small_numbers<T>(75, 67, 2);
  CHECK(product_error<T>(product, a, b, 128, side) == 0);
  auto c = zeros<T>(131, 67);
  CHECK(contains(product.compile(Arch{90}, c, a, b).ptx(), "cp.async.mbarrier.arrive"));
}

TEST_CASE("a stage that threads have read is fenced before TMA fills it again") {
  const ScopedVariable with_tma("KILN_CHECKS", "0");
  const std::string by_warps =
      product_kernel<float, Half>({.warps = 4}, 16, 128, 64).compile(Arch{90}).ptx();
  CHECK(contains(by_warps, "cp.async.bulk.tensor"));
  CHECK(contains(by_warps, "fence.proxy.async"));
  CHECK_FALSE(contains(product_kernel<float, Half>().compile(Arch{90}).ptx(), "fence.proxy.async"));
}

TEST_CASE("causal attention is right at a length that fills no tile") {
  constexpr int length = 150, size = 64;
  const auto q = random_matrix<Half>(length, size, 1), k = random_matrix<Half>(length, size, 2),
             v = random_matrix<Half>(length, size, 3);
  auto out = zeros<float>(length, size);
  attention_kernel(size)(ceil_div(length, side), out, q, k, v);
  CHECK(error_of(doubles_of(out), exact_attention(q, k, v)) < 2e-3);
}

TEST_CASE("each architecture multiplies and loads with its own instructions") {
  const auto product = product_kernel<float, Half>({}, 128, 128, 64);
  const std::string turing = product.compile(Arch{75}).ptx();
  CHECK(contains(turing, "mma.sync"));
  CHECK_FALSE(contains(turing, "cp.async"));

  for (const int number : {80, 120}) {
    CAPTURE(number);
    const std::string ptx = product.compile(Arch{number}).ptx();
    CHECK(contains(ptx, "mma.sync"));
    CHECK(contains(ptx, "cp.async"));
    CHECK_FALSE(contains(ptx, "wgmma"));
  }

  const std::string hopper = product.compile(Arch{90}).ptx();
  CHECK(contains(hopper, "wgmma.mma_async"));
  CHECK(contains(hopper, "cp.async.bulk.tensor"));
  CHECK_FALSE(contains(hopper, "mma.sync"));
}

TEST_CASE("attention compiles to tensor cores for each architecture") {
  const auto attention = attention_kernel(64);
  for (const int number : {75, 80, 90, 120}) {
    CAPTURE(number);
    const std::string ptx = attention.compile(Arch{number}).ptx();
    CHECK(contains(ptx, number == 90 ? "wgmma.mma_async" : "mma.sync"));
  }
}

TEST_CASE("aligned rows move 16 bytes at a time") {
  const auto normalize = tile_kernel([](Span<Half, 2> out, Span<const Half, 2> in) {
    const auto x = cast<float>(load_tile(in[block_idx().x], {0}, {4096}));
    store_tile(out[block_idx().x], {0}, x * rsqrt(mean(x * x)));
  });
  auto out = zeros<Half>(2, 4096), in = zeros<Half>(2, 4096);
  const std::string ptx = normalize.compile(Arch{90}, out, in).ptx();
  for (const char* instruction : {"ld.global", "st.global"}) {
    CAPTURE(instruction);
    const Accesses accesses(ptx, instruction);
    CHECK(accesses.wide > 0);
    CHECK(accesses.wide == accesses.all);
  }
}

TEST_CASE("a span that the kernel reshapes keeps its vectors") {
  const auto flatten = tile_kernel([](Span<Half> out, Span<const Half, 2> in) {
    const auto first = block_idx().x * 4096;
    store_tile(out, {first}, load_tile(in.reshape(-1), {first}, {4096}));
  });
  auto out = zeros<Half>(8192);
  const auto in = zeros<Half>(128, 64);
  CHECK(Accesses(flatten.compile(Arch{90}, out, in).ptx(), "ld.global").wide > 0);
}

TEST_CASE("8-bit floats convert with the hardware's instruction where there is one") {
  const auto widen = tile_kernel([](Span<float> out, Span<const Float8E4M3> in) {
    store_tile(out, {0}, load_tile(in, {0}, {1024}));
  });
  CHECK(contains(widen.compile(Arch{90}).ptx(), "cvt.rn.f16x2.e4m3x2"));
  CHECK_FALSE(contains(widen.compile(Arch{80}).ptx(), "e4m3x2"));
}
