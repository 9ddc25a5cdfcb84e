// matmul against a product in double. On the CPU device, each GPU's path runs as if on that GPU.
#include <kiln/algorithm.hpp>

#include "support/lines.hpp"
#include "support/programs.hpp"
#include "tile/matrices.hpp"

using namespace kiln;
using namespace testing;
using detail::gemm::Target;

namespace {

struct Shape {
  Index rows, columns, depth;
};

/// How a matrix lies in a larger one.
enum Layout { rows_aligned, columns_aligned, rows_odd, scattered };

/// A view of a random array, or of one that is full of NaN.
template <class T>
struct Matrix {
  Matrix(Index rows, Index columns, Layout layout, unsigned seed) {
    if (layout == columns_aligned) std::swap(rows, columns);
    const Index step = layout == scattered ? 2 : 1, first = layout == rows_odd ? 1 : 0;
    const Index width = ceil_div(columns * step + 1, 8) * 8 + first;
    whole = seed == 0 ? full(T(NAN), rows + 1, width) : random_matrix<T>(rows + 1, width, seed);
    view = slice<1>(whole.slice(0, rows), first, first + columns * step, step);
    if (layout == scattered) view = view.slice(none, none, -1);
    if (layout == columns_aligned) view = view.transpose();
  }

  Array<T, 2> whole;
  View<T, 2> view;
};

template <class T>
constexpr double tolerance = std::is_same_v<T, double>  ? 1e-14
                             : std::is_same_v<T, float> ? 1e-5
                             : std::is_same_v<T, Half>  ? 1e-3
                                                        : 8e-3;

/// Two multiprocessors, so that a persistent block takes several tiles.
Target as_if(int sm, std::optional<detail::gemm::Tiling> tiling = {}) {
  return {{sm}, true, 2, tiling};
}

template <class T, class Out>
void check_product(const Target& target, Shape shape, Layout of_a, Layout of_b, Layout of_c) {
  INFO(shape.rows, " x ", shape.columns, " x ", shape.depth, " as on sm_", target.arch.sm,
       ", layouts ", of_a, of_b, of_c);
  const Matrix<T> a(shape.rows, shape.depth, of_a, 1), b(shape.depth, shape.columns, of_b, 2);
  Matrix<Out> c(shape.rows, shape.columns, of_c, 0);
  detail::gemm::multiply(target, detail::SourceLocation::current(), c.view, a.view, b.view,
                         detail::gemm::NoEpilogue{});
  CHECK(error_of(doubles_of(c.view), exact_product(a.view, b.view)) < tolerance<Out>);
  Index written = 0;
  for (const double value : doubles_of(c.whole)) written += std::isnan(value) ? 0 : 1;
  CHECK(written == c.view.size());
}

/// Each kernel takes a second to compile, so the tilings take turns at the layouts.
template <class T, class Out>
void check_tilings(int sm, std::span<const detail::gemm::Tiling> tilings) {
  constexpr Layout layouts[][3] = {{rows_aligned, rows_aligned, rows_aligned},
                                   {columns_aligned, columns_aligned, rows_odd},
                                   {rows_odd, scattered, columns_aligned},
                                   {scattered, rows_odd, scattered}};
  for (std::size_t k = 0; k < tilings.size(); ++k) {
    const auto& tiling = tilings[k];
    INFO("tiles of ", tiling.rows, " x ", tiling.columns);
    for (std::size_t turn = 0; turn < (Device::current().is_gpu() ? 2 : 1); ++turn) {
      const auto& [a, b, c] = layouts[(k + turn) % std::size(layouts)];
      const Shape ragged{tiling.rows * tiling.cluster + (c == columns_aligned ? 8 : 3),
                         tiling.columns + 8, tiling.depth * tiling.stages + 7};
      check_product<T, Out>(as_if(sm, tiling), ragged, a, b, c);
      if (k + turn == 0) check_product<T, Out>(as_if(sm, tiling), {2, 3, 2}, a, b, c);
    }
  }
}

}  // namespace

TEST_CASE("every tiling of every path gives the product, and writes nothing else" *
          needs_hopper()) {
  using namespace detail::gemm;
  const WithoutCrossCheck quickly;  // With bounds checks, NVRTC takes seconds for each.
  check_tilings<BFloat16, BFloat16>(90, wgmma_tilings);
  check_tilings<Half, float>(90, {wgmma_tilings, 1});
  check_tilings<BFloat16, BFloat16>(80, mma_tilings);
  check_tilings<Half, float>(75, tilings_for(detail::types::f16, as_if(75), {1, 1, 1, 1}));
  check_tilings<double, double>(80, double_tilings);
  check_tilings<float, float>(80, float_tilings);
  check_tilings<BFloat16, BFloat16>(75, plain_tilings);
}

TEST_CASE_TEMPLATE("any shape works, with extents of 0 and 1", T, float, BFloat16) {
  const WithoutCrossCheck quickly;
  for (const Shape shape :
       {Shape{1, 1, 1}, {0, 5, 3}, {5, 0, 3}, {4, 5, 0}, {1, 70, 9}, {70, 1, 9}, {33, 31, 1}})
    check_product<T, T>(Target::current(), shape, rows_aligned, rows_aligned, rows_aligned);
}

TEST_CASE_TEMPLATE("a vector multiplies as one row or one column", T, float, BFloat16) {
  const WithoutCrossCheck quickly;
  const auto x = to_device(random_values<T>(37, 1));
  const auto row = x.reshape(1, 37), column = x.reshape(37, 1);
  auto inner = full(T(NAN), 1, 1), outer = full(T(NAN), 37, 37);
  matmul(inner, row, column);
  matmul(outer, column, row);
  CHECK(error_of(doubles_of(inner), exact_product(row, column)) < tolerance<T>);
  CHECK(error_of(doubles_of(outer), exact_product(column, row)) < tolerance<T>);
}

TEST_CASE("a graph replays a product whose factors needed scratch memory") {
  const WithoutCrossCheck quickly;
  auto a = random_matrix<BFloat16>(37, 37, 1);
  auto c = full(BFloat16(NAN), 37, 37);
  Stream stream;
  const Graph graph = Graph::capture(stream, [&] { matmul(c, a, a); });
  copy(a, random_values<BFloat16>(a.size(), 2));
  graph.launch();
  CHECK(error_of(doubles_of(c), exact_product(a, a)) < tolerance<BFloat16>);
}

TEST_CASE("large products are right" * needs_gpu()) {
  check_product<BFloat16, BFloat16>(Target::current(), {2500, 2304, 72}, rows_aligned,
                                    columns_aligned, rows_aligned);
  check_product<Half, float>(Target::current(), {130, 140, 3001}, columns_aligned, rows_aligned,
                             rows_aligned);
  check_product<float, float>(Target::current(), {2200, 1900, 40}, rows_aligned, columns_aligned,
                              rows_aligned);
}

TEST_CASE("the path follows the architecture and the type") {
  using namespace detail::gemm;
  constexpr Sizes sizes{1, 512, 512, 512};
  CHECK(tilings_for(detail::types::bf16, as_if(90), sizes)[0].path == Path::wgmma);
  for (const int sm : {80, 86, 100})
    CHECK(tilings_for(detail::types::bf16, as_if(sm), sizes)[0].path == Path::mma);
  CHECK(tilings_for(detail::types::f16, as_if(75), sizes)[0].path == Path::mma);
  CHECK(tilings_for(detail::types::bf16, as_if(75), sizes)[0].path == Path::fma);
  CHECK(tilings_for(detail::types::f32, as_if(90), sizes)[0].path == Path::fma);
}

TEST_CASE("a batch may share a factor, and its epilogue sees the right indices" * needs_hopper()) {
  const ScopedVariable as_on_a_gpu("KILN_CHECKS", "0");
  const auto a = to_device(random_values<BFloat16>(3 * 70 * 24, 1), 3, 70, 24);
  const auto b = random_matrix<BFloat16>(24, 40, 2);
  const auto bias = to_device(random_values<float>(40, 3));
  const auto epilogue = [](auto x, auto batch, auto i, auto j, auto by_column, auto scale) {
    return max(x + by_column[j], 0.0f) * scale + cast<float>(batch - i % 2);
  };
  const std::vector<double> biases = doubles_of(bias);
  std::vector<double> expected;
  for (int batch = 0; batch < 3; ++batch) {
    const std::vector<double> product = exact_product(a[batch], b);
    for (std::size_t k = 0; k < product.size(); ++k)
      expected.push_back(std::max(product[k] + biases[k % 40], 0.0) * 2 + batch -
                         static_cast<double>(k / 40 % 2));
  }
  const float scale = 2;
  for (const Target& target : {Target::current(), as_if(80), as_if(90)}) {
    // The last is column-major, and so computed as its transpose.
    auto whole = target.processors == 2 && target.arch.sm == 90 ? full(NAN, 3, 40, 72)
                                                                : full(NAN, 3, 70, 40);
    auto c = whole.extent(1) == 70 ? view_of(whole) : slice<2>(whole, 0, 70).permute(0, 2, 1);
    detail::gemm::multiply(target, detail::SourceLocation::current(), c, a, b, epilogue, bias,
                           scale);
    CHECK(error_of(doubles_of(c), expected) < 1e-6);
  }
}

TEST_CASE("several batch axes broadcast, whatever their strides") {
  const WithoutCrossCheck quickly;
  const auto a = to_device(random_values<float>(2 * 5 * 8, 1), 2, 1, 5, 8);
  const auto b = to_device(random_values<float>(3 * 8 * 4, 2), 3, 8, 4);
  auto whole = full(NAN, 2, 5, 3, 4);
  const auto c = whole.permute(0, 2, 1, 3);
  matmul(c, a, b);
  for (int k = 0; k < 6; ++k)
    CHECK(error_of(doubles_of(c(k / 3, k % 3)), exact_product(a(k / 3, 0), b[k % 3])) <
          tolerance<float>);
}

TEST_CASE("c may be a factor, or what the epilogue adds to") {
  const WithoutCrossCheck quickly;
  auto a = random_matrix<float>(70, 70, 1);
  const std::vector<double> square = exact_product(a, a);
  auto twice = eval(2 * a);
  matmul(a, a, a);
  CHECK(error_of(doubles_of(a), square) < tolerance<float>);
  matmul(a, twice, twice, [](auto x, auto i, auto j, auto old) { return x - 3 * old(i, j); }, a);
  CHECK(error_of(doubles_of(a), square) < 10 * tolerance<float>);
}

TEST_CASE("an epilogue that captures is never stale") {
  const WithoutCrossCheck quickly;
  const auto ones = full(1.0f, 2, 2);
  auto c = zeros<float>(2, 2);
  for (const float factor : {3.0f, 5.0f}) {
    matmul(c, ones, ones, [factor](auto x) { return double{factor} * cast<double>(x); });
    CHECK(to_host(c) == std::vector<float>(4, 2 * factor));
  }
}

TEST_CASE("an error in the epilogue arrives, and the device goes on") {
  const WithoutCrossCheck quickly;
  const auto a = random_matrix<BFloat16>(Device::current().is_gpu() ? 4096 : 8, 64, 1);
  auto c = zeros<float>(a.extent(0), a.extent(0));
  const auto refuse = [](auto x, auto i, auto /*j*/) {
    if_(i < 20, [] { throw_<std::domain_error>("too early"); });
    return x;
  };
  check_throws<std::domain_error>(
      [&] {
        matmul(c, a, a.transpose(), refuse);
        synchronize();
      },
      {place_of("throw_<"), "too early", "matmul"});
  CHECK(to_host(full(1, 1)) == Ints{1});
}

TEST_CASE("factors of two types do not compile, and the error names the fix") {
  check_contains(first_error("matmul(Array<float, 2>(), Array<Half, 2>(), Array<float, 2>());",
                             "#include <kiln/algorithm.hpp>"),
                 {"two arrays of one type", "eval(cast<T>(x))"});
}

TEST_CASE("<kiln/algorithm.hpp> leaves the names of <kiln/tile.hpp> to the user") {
  // Header-only, it includes all that it does with KILN_COMPILED, and the kernels too.
  std::string source = "#include <kiln/algorithm.hpp>\nusing namespace kiln;\n";
  for (const char* name :
       {"SharedTile",     "SharedTiles",  "shared_tile",     "copy_async",      "commit_copies",
        "wait_copies",    "FragmentA",    "FragmentB",       "FragmentC",       "mma",
        "Barrier",        "Barriers",     "Pipeline",        "PipelineOptions", "cluster_size",
        "cluster_sync",   "TensorMap",    "fits_tensor_map", "tma_load",        "tma_store",
        "warpgroup_size", "warpgroup_mma"})
    detail::append(source, {"int ", name, " = sizeof ", name, ";\n"});
  const TemporaryFolder folder;
  Words command = compile_command();
  command.insert(command.end(), {"-fsyntax-only", folder.write("own_names.cpp", source)});
  const Outcome outcome = run_command(command);
  CHECK_MESSAGE(outcome.succeeded, outcome.output);
}

TEST_CASE("shapes that do not fit are a ShapeError with all three") {
  auto c = zeros<float>(2, 4);
  const auto a = zeros<float>(2, 3), b = zeros<float>(5, 4);
  const auto batch = zeros<float>(6, 3, 4);
  check_throws<ShapeError>(
      [&] { matmul(c, a, b); },
      {place_of("matmul(c"), "{2, 3} by {5, 4} into {2, 4}", "a has 3 columns, but b has 5 rows"});
  check_throws<ShapeError>([&] { matmul(c, a, a.transpose()); },
                           {"the product has 2 rows and 2 columns"});
  check_throws<ShapeError>([&] { matmul(c, a, batch); },
                           {"{6, 3, 4}", "6 matrices along an axis where c has 1"});
  check_throws<ShapeError>([&] { matmul(c[0].broadcast_to(2, 4), a, batch[0]); },
                           {place_of("matmul(c[0]")});
}
