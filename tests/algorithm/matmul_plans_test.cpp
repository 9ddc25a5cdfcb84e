// Each tiling and each split of matmul on a GPU, and what its planner chooses.
#include <set>

#include <kiln/algorithm.hpp>
#include <kiln/algorithm/matmul/planner.hpp>
#include <kiln/fp8.hpp>

#include "algorithm/products.hpp"

using namespace kiln;
using namespace testing;
namespace gemm = detail::gemm;
namespace tilings = gemm::tilings;

namespace {

constexpr Layouts aligned[] = {{rows_aligned, rows_aligned, rows_aligned},
                               {columns_aligned, columns_aligned, rows_odd},
                               {rows_aligned, columns_aligned, scattered}};
constexpr Layouts unaligned[] = {{rows_odd, scattered, rows_aligned},
                                 {rows_aligned, rows_odd, rows_odd},
                                 {scattered, columns_aligned, rows_aligned}};
constexpr Layouts along_depth[] = {{rows_aligned, columns_aligned, rows_aligned},
                                   {rows_aligned, columns_aligned, rows_odd}};

/// Two rows of tiles that end raggedly: one whole, and one in two parts. Each kernel takes a second
/// to compile, so on the CPU device the tilings take turns at the layouts.
template <class T, class Out>
void check_tilings(std::span<const tilings::Candidate> all, std::span<const Layouts> layouts,
                   std::size_t step = 1) {
  for (std::size_t k = 0; k < all.size(); k += Device::current().is_gpu() ? 1 : step) {
    const gemm::Tiling& tiling = all[k].tiling;
    INFO("tiles of ", tiling.rows, " x ", tiling.columns, " x ", tiling.depth);
    for (std::size_t turn = 0; turn < (Device::current().is_gpu() ? layouts.size() : 1); ++turn) {
      const Shape shape{tiling.rows == 1 ? 1 : tiling.cluster_rows() + 3, tiling.columns - 3,
                        tiling.depth * (tiling.stages + 1) + 7};
      check_product<T, Out>(shape, layouts[(k + turn) % layouts.size()],
                            Decision{tiling, {tiling.rows == 1 ? 0 : 1, 2}});
    }
  }
}

/// For dense factors on an H100. The second is stored transposed, as weights are.
gemm::Problem problem_of(const detail::Type& type, gemm::Sizes sizes,
                         gemm::Feed feed = gemm::Feed::vectors) {
  const auto bytes = [&](Index lines) {
    return static_cast<double>(sizes.batches * lines * sizes.depth * static_cast<Index>(type.size));
  };
  return {90,
          132,
          227 * 1024,
          false,
          &type,
          &type,
          sizes,
          {gemm::Feed::vectors, false, sizes.batches, bytes(sizes.rows)},
          {feed, false, sizes.batches, bytes(sizes.columns)}};
}

}  // namespace

TEST_CASE("every tiling gives the product, and writes nothing else" * needs_gpu_plans() *
          needs_hopper()) {
  const WithoutCrossCheck quickly;
  const ScopedVariable as_on_a_gpu("KILN_CHECKS", "0");
  check_tilings<BFloat16, BFloat16>(tilings::halves, aligned);
  check_tilings<Half, float>(tilings::by_registers, unaligned);
  check_tilings<Half, Half>(std::span(tilings::computed).last(1), unaligned);
  check_tilings<std::int8_t, int>(tilings::bytes, along_depth, 5);
  check_tilings<Float8E4M3, float>(tilings::fp8, along_depth, 4);
  check_tilings<float, float>(tilings::floats, aligned, 2);
  check_tilings<float, Half>(std::span(tilings::floats).subspan(1), unaligned, 2);
  check_tilings<double, double>(tilings::doubles, aligned, 2);
  check_tilings<double, double>(std::span(tilings::doubles).subspan(1), unaligned, 2);
  check_tilings<BFloat16, float>(tilings::dot_products, along_depth);
  check_tilings<BFloat16, float>(tilings::scaled_rows, unaligned);
}

TEST_CASE_TEMPLATE("the largest tiles that the planner chooses fit the device" * needs_gpu_plans(),
                   T, Half, BFloat16, float, double, std::int8_t, Float8E4M3) {
  const ScopedVariable as_on_a_gpu("KILN_CHECKS", "0");
  const gemm::Target target = gemm::Target::current();
  gemm::Problem problem = problem_of(detail::type_of<T>(), {1, 8192, 8192, 8192});
  problem.sm = target.arch.sm;
  problem.shared_bytes = target.shared_bytes;
  const Decision largest{gemm::plan_product(problem).tiling};
  const Matrix<T> a(33, 150, rows_aligned, 1), b(150, 40, columns_aligned, 2);
  auto c = full(double{NAN}, 33, 40);
  multiply_as(largest, c, a.view, b.view,
              [](auto sum, auto i, auto /*j*/) { return sum + min(i, 0); });
  CHECK(error_of(doubles_of(c), exact_product(a.view, b.view)) < 1e-3);
}

TEST_CASE("a split adds its parts in a fixed order, and runs the epilogue once" *
          needs_gpu_plans()) {
  const WithoutCrossCheck quickly;
  const gemm::Tiling tiling = tilings::floats[2].tiling;
  const auto a = random_matrix<float>(40, 23 * tiling.depth, 1);
  const auto b = random_matrix<float>(23 * tiling.depth, 20, 2);
  auto calls = zeros<int>(40, 20);
  const auto counts = [&](auto sum, auto i, auto j) { return atomic_add(calls(i, j), 1), sum; };
  int runs = 0;
  // The last has groups of one at several levels.
  for (const gemm::Split split : {gemm::Split{0, 23, 23}, {1, 23, 5}, {0, 12, 3}, {0, 5, 2}}) {
    CAPTURE(split.fan_in);
    std::set<std::vector<float>> results;
    for (int k = 0; k < (Device::current().is_gpu() ? 50 : 2); ++k, ++runs) {
      auto c = full(NAN, 40, 20);
      multiply_as(Decision{tiling, split}, c, a, b, counts);
      results.insert(to_host(c));
      if (k == 0) CHECK(error_of(doubles_of(c), exact_product(a, b)) < tolerance<float>);
    }
    CHECK(results.size() == 1);
  }
  CHECK(to_host(calls) == Ints(800, runs));
}

TEST_CASE("a split is right in a graph, after an error, and in memory that another array had" *
          needs_gpu_plans()) {
  const WithoutCrossCheck quickly;
  const Decision split{tilings::by_registers[1].tiling, {0, 3, 3}, true, false};
  auto a = random_matrix<BFloat16>(37, 191, 1);
  auto c = full(NAN, 37, 37);
  const auto check = [&] {
    CHECK(error_of(doubles_of(c), exact_product(a, a.transpose())) < tolerance<float>);
    fill(c, NAN);
  };
  Stream stream;
  const Graph graph = Graph::capture(stream, [&] { multiply_as(split, c, a, a.transpose()); });
  for (unsigned seed = 2; seed < 5; ++seed) {
    copy(a, random_values<BFloat16>(a.size(), seed));
    graph.launch();
    check();
    multiply_as(split, c, a, a.transpose());
    check();
    full(~std::uint64_t{0}, 1027);  // It takes the counters' place in the pool.
  }
  const auto refuse = [](auto sum) {
    throw_<std::domain_error>("never");
    return sum;
  };
  check_throws<std::domain_error>(
      [&] { multiply_as(split, c, a, a.transpose(), refuse), synchronize(); }, {"never"});
  multiply_as(split, c, a, a.transpose());
  check();
}

TEST_CASE("a graph that never ran leaves no counters that seem cleared" * needs_gpu()) {
  const Decision split{tilings::by_registers[1].tiling, {0, 3, 3}};
  const auto a = random_matrix<BFloat16>(37, 191, 1);
  Stream stream;
  const StreamScope scope(stream);
  for (int k = 0; k < 3; ++k) {
    auto c = full(NAN, 37, 37);
    full(~std::uint64_t{0}, 1027);
    Device::current().trim_memory();
    const auto unused = Graph::capture(stream, [&] { multiply_as(split, c, a, a.transpose()); });
    multiply_as(split, c, a, a.transpose());
    CHECK(error_of(doubles_of(c), exact_product(a, a.transpose())) < tolerance<float>);
  }
}

TEST_CASE("a product of millions of tiles in one row reaches them all" * needs_gpu()) {
  const Index rows = (Index{1} << 24) + 9;
  const auto a = full(1.0, rows, 4), x = full(2.0, 4, 1);
  auto c = zeros<double>(rows, 1);
  matmul(c, a, x);
  CHECK(min(c).item() == 8);
}

TEST_CASE("the planner splits a deep product, and reads thin ones in place") {
  using namespace detail::types;
  for (const detail::Type* type : {&bf16, &f32, &f64}) {
    const gemm::Sizes deep{1, 256, 256, 16384};
    const Decision decision = gemm::plan_product(problem_of(*type, deep));
    CHECK(deep.tiles(decision.tiling) * decision.split.parts >= 120);
  }
  for (const gemm::Feed feed : {gemm::Feed::elements, gemm::Feed::computed}) {
    for (const Index rows : {1, 2, 16, 64}) {
      const Decision decision = gemm::plan_product(problem_of(f16, {1, rows, 50257, 768}, feed));
      CHECK_FALSE(decision.copies_b);
      CHECK((feed != gemm::Feed::computed || decision.tiling.rows >= rows));
    }
  }
  CHECK_FALSE(
      gemm::plan_product(problem_of(f64, {1, 1023, 1023, 1023}, gemm::Feed::elements)).copies_b);
}

TEST_CASE("a prompt of any length up to 1,024 needs six kernels at most for each product") {
  using namespace detail::types;
  using gemm::Feed;
  const auto count = [](const auto& problem_at) {
    std::set<std::tuple<int, int, int, int, Feed, Feed>> kernels;
    std::set<bool> copied;
    for (Index length = 1; length <= 1024; ++length) {
      const gemm::Problem problem = problem_at(length);
      const auto [tiling, split, copies_a, copies_b] = gemm::plan_product(problem);
      const bool ignores_alignment =
          *problem.type == f32 && std::min(tiling.rows, tiling.columns) >= 32;
      kernels.emplace(tiling.rows, tiling.columns, tiling.depth, tiling.cluster,
                      copies_a || ignores_alignment ? Feed::vectors : problem.a.feed,
                      copies_b ? Feed::vectors : problem.b.feed);
      if (copies_a) copied.insert(false);
      if (copies_b) copied.insert(true);
    }
    return kernels.size() + copied.size();
  };
  for (const detail::Type* type : {&bf16, &f32, &f64, &i8, &e4m3}) {
    CAPTURE(type->name);
    for (const Index columns : {64, 768, 1600, 3072, 4096, 11008, 50257}) {
      for (const Index depth : {768, 4096}) {
        CAPTURE(columns);
        CAPTURE(depth);
        const auto projection = [&](Feed feed) {
          return count(
              [&](Index length) { return problem_of(*type, {1, length, columns, depth}, feed); });
        };
        CHECK(projection(Feed::vectors) <= 6);
        CHECK(count([&](Index length) {
                gemm::Problem problem = problem_of(*type, {1, 8 * length, columns, depth});
                problem.stacked = 8;
                return problem;
              }) <= 6);
        CHECK(projection(Feed::elements) <= 6);
        CHECK(projection(Feed::computed) <= 6);
      }
    }
    // The weights of attention have rows of the prompt's length, which few lengths align.
    for (const Index size : {64, 128}) {
      CAPTURE(size);
      CHECK(count([&](Index length) { return problem_of(*type, {12, length, length, size}); }) <=
            6);
      CHECK(count([&](Index length) {
              gemm::Problem problem = problem_of(*type, {12, length, size, length});
              if (length * static_cast<Index>(type->size) % 16 != 0)
                problem.a.feed = Feed::elements;
              return problem;
            }) <= 6);
    }
  }
}

TEST_CASE("a transformer's products load six kernels at most" * needs_gpu()) {
  auto x = zeros<BFloat16>(1024, 768), w = zeros<BFloat16>(3072, 768),
       y = zeros<BFloat16>(1024, 3072);
  auto heads = zeros<BFloat16>(1024, 12, 64), mixed = zeros<BFloat16>(1024, 12, 64);
  auto scores = zeros<BFloat16>(12 * 1024 * 1024);
  const auto count = [](const auto& product) {
    return count_kernels([&] {
      for (Index length = 1; length <= 1024; ++length) product(length);
    });
  };
  const auto of = [](auto& all, Index length) { return all.slice(0, length).permute(1, 0, 2); };
  const auto square = [&](Index n) { return scores.slice(0, 12 * n * n).reshape(12, n, n); };
  CHECK(count([&](Index n) { matmul(y.slice(0, n), x.slice(0, n), w.transpose()); }) <= 6);
  CHECK(count([&](Index n) { matmul(square(n), of(heads, n), of(heads, n).permute(0, 2, 1)); }) <=
        6);
  CHECK(count([&](Index n) { matmul(of(mixed, n), square(n), of(heads, n)); }) <= 6);
}

TEST_CASE("products of random shapes, layouts and types are right") {
  const WithoutCrossCheck quickly;
  const bool is_gpu = Device::current().is_gpu();
  std::mt19937 engine(23);
  const auto extent = [&] {
    return 1 + static_cast<Index>(engine() % (2U << engine() % (is_gpu ? 10 : 7)));
  };
  const auto layout = [&] { return static_cast<Layout>(engine() % 4); };
  constexpr std::array checks{check_product<BFloat16, float>,  check_product<Half, Half>,
                              check_product<float, float>,     check_product<double, double>,
                              check_product<std::int8_t, int>, check_product<Float8E5M2, float>};
  for (std::size_t k = 0; k < (is_gpu ? 90 : 6); ++k)
    checks[k % checks.size()]({extent(), extent(), extent()}, {layout(), layout(), layout()}, {});
}
