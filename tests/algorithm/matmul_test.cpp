// matmul against a product in double.
#include <kiln/algorithm.hpp>
#include <kiln/algorithm/matmul/tilings.hpp>
#include <kiln/fp8.hpp>

#include "algorithm/products.hpp"
#include "support/lines.hpp"
#include "support/programs.hpp"

using namespace kiln;
using namespace testing;

TEST_CASE_TEMPLATE("any shape works, with extents of 0 and 1", T, float, BFloat16) {
  const WithoutCrossCheck quickly;
  for (const Shape shape :
       {Shape{1, 1, 1}, {0, 5, 3}, {5, 0, 3}, {4, 5, 0}, {1, 70, 9}, {70, 1, 9}, {33, 31, 1}})
    check_product<T, T>(shape, {rows_aligned, rows_aligned, rows_aligned});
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

TEST_CASE_TEMPLATE("bytes multiply in any layout", T, std::int8_t, std::uint8_t, Float8E4M3,
                   Float8E5M2) {
  const WithoutCrossCheck quickly;
  using Out = std::conditional_t<std::is_integral_v<T>, int, float>;
  check_product<T, Out>({70, 40, 300}, {rows_aligned, columns_aligned, rows_aligned});
  if (std::is_same_v<T, std::uint8_t> || std::is_same_v<T, Float8E5M2>) return;
  check_product<T, Out>({70, 40, 300}, {rows_aligned, rows_aligned, rows_odd});
  check_product<T, Out>({1, 40, 301}, {rows_odd, scattered, rows_aligned});
}

TEST_CASE("sums of fp8 keep their small terms over a great depth") {
  const WithoutCrossCheck quickly;
  const Index depth = Device::current().is_gpu() ? 1 << 16 : 1 << 10;
  const auto ones = full(Float8E4M3(1.0f), 64, depth);
  auto c = empty<float>(64, 64);
  const Decision whole{detail::gemm::tilings::fp8[0].tiling};
  multiply_as(Device::current().is_gpu() ? std::optional(whole) : std::nullopt, c, ones,
              ones.transpose());
  CHECK(to_host(c) == std::vector<float>(64 * 64, static_cast<float>(depth)));
}

TEST_CASE("an epilogue turns the sums of integers into floats") {
  const WithoutCrossCheck quickly;
  const auto a = full<std::int8_t>(-100, 5, 48), b = full<std::int8_t>(101, 3, 48);
  auto c = empty<float>(5, 3);
  matmul(c, a, b.transpose(), [](Var<int> sum) { return cast<float>(sum) / 1024; });
  CHECK(to_host(c) == std::vector<float>(15, -100.0f * 101 * 48 / 1024));
}

TEST_CASE("a factor may be an expression, which a thin product reads in one kernel") {
  const WithoutCrossCheck quickly;
  const auto w = random_matrix<std::int8_t>(150, 200, 1);
  const auto scale = random_matrix<BFloat16>(150, 1, 2);
  // Its value for padding would be infinite.
  const auto weights = cast<BFloat16>(w) / scale;
  const auto stored = eval(weights);
  for (const Index columns : {1, 9, 300}) {
    CAPTURE(columns);
    const auto x = random_matrix<BFloat16>(200, columns, 3);
    auto y = full(NAN, 150, columns);
    const int kernels = count_kernels([&] { matmul(y, weights, x); });
    CHECK((kernels == 1 || columns > 64));
    CHECK(error_of(doubles_of(y), exact_product(stored, x)) < tolerance<float>);
  }
}

TEST_CASE("expressions gather, reduce, convert their partner, and may read c") {
  const WithoutCrossCheck quickly;
  const auto table = random_matrix<float>(9, 21, 1);
  const auto indices = to_device<int>({8, 0, 3, 3, 5});
  const auto halves = random_matrix<Half>(21, 21, 2);
  auto c = full(NAN, 5, 21);
  const auto rows = table[indices] - lazy::mean<1>(table[indices]);
  matmul(c, rows, halves);
  const std::vector<double> first = exact_product(eval(rows), halves);
  CHECK(error_of(doubles_of(c), first) < tolerance<float>);
  const std::vector<double> second = exact_product(eval(c + 1), halves);
  matmul(c, c + 1, halves);
  CHECK(error_of(doubles_of(c), second) < tolerance<float>);
  check_throws<BoundsError>([&] { matmul(c, table[indices + 1], halves), synchronize(); },
                            {"holds 9"});
}

TEST_CASE("an error in an epilogue gives the shape of the result") {
  const ScopedVariable unchecked("KILN_CHECKS", "0");
  const auto a = zeros<float>(3, 5), b = zeros<float>(5, 4);
  const auto bias = zeros<float>(3);
  const auto add_bias = [&](auto sum, auto /*row*/, auto column) { return sum + bias[column]; };
  check_throws<BoundsError>([&] { matmul(empty<float>(3, 4), a, b, add_bias); },
                            {"index 3", "runs over {3, 4}"});
  check_throws<BoundsError>([&] { matmul(empty<float>(2, 6, 3, 4), a, b, add_bias); },
                            {"runs over {2, 6, 3, 4}"});
}

TEST_CASE("a factor's function with effects runs once for each element") {
  const WithoutCrossCheck quickly;
  const auto a = full(1.0f, 3, 5), b = full(1.0f, 5, 600);
  auto c = empty<float>(3, 600);
  auto calls = zeros<int>(1);
  matmul(c, map([&](auto x) { return atomic_add(calls[0], 1), 2 * x; }, a), b);
  CHECK(calls[0].item() == 15);
  CHECK(to_host(c) == std::vector<float>(1800, 10));
}

TEST_CASE("large products are right" * needs_gpu()) {
  check_product<BFloat16, BFloat16>({2500, 2304, 72},
                                    {rows_aligned, columns_aligned, rows_aligned});
  check_product<Half, float>({130, 140, 3001}, {columns_aligned, rows_aligned, rows_aligned});
  check_product<Half, Half>({16, 50257, 768}, {rows_aligned, rows_odd, rows_odd});
  check_product<float, float>({2200, 1900, 40}, {rows_aligned, columns_aligned, rows_aligned});
}

TEST_CASE("a batch may share a factor, and its epilogue sees the right indices") {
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
  // The first is multiplied as one tall matrix, and the second as its transpose.
  auto stacked = full(NAN, 3, 70, 40), turned = full(NAN, 3, 40, 72);
  for (const auto& c : {view_of(stacked), slice<2>(turned, 0, 70).permute(0, 2, 1)}) {
    matmul(c, a, b, epilogue, bias, scale);
    CHECK(error_of(doubles_of(c), expected) < 1e-6);
  }
}

TEST_CASE("vectors that share a matrix keep their batch in the epilogue") {
  const WithoutCrossCheck quickly;
  const auto matrix = full(1.0f, 4, 6);
  const auto vectors = full(1.0f, 3, 6, 1);
  auto c = empty<float>(3, 4, 1);
  matmul(c, matrix, vectors, [](auto sum, auto batch, auto i, auto j) {
    return sum * 1000 + cast<float>(100 * batch + 10 * i + j);
  });
  CHECK(to_host(c) ==
        std::vector<float>{6000, 6010, 6020, 6030, 6100, 6110, 6120, 6130, 6200, 6210, 6220, 6230});
}

TEST_CASE("three batch axes that cannot be merged work") {
  const WithoutCrossCheck quickly;
  const auto a = to_device(random_values<float>(2 * 2 * 5 * 8, 1), 2, 1, 2, 5, 8);
  const auto b = to_device(random_values<float>(3 * 8 * 4, 2), 3, 1, 8, 4);
  auto c = full(NAN, 2, 3, 2, 5, 4);
  matmul(c, a, b);
  for (int k = 0; k < 12; ++k) {
    CHECK(error_of(doubles_of(c[k / 6][k / 2 % 3][k % 2]),
                   exact_product(a[k / 6][0][k % 2], b[k / 2 % 3][0])) < tolerance<float>);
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

TEST_CASE("an epilogue may write to a factor") {
  const WithoutCrossCheck quickly;
  const auto ones = full(1.0f, 200, 200);
  auto state = full(1.0f, 8, 200), c = zeros<float>(8, 200);
  const auto keep = [](auto x, auto i, auto j, auto to) {
    to(i, j) = x;
    return x;
  };
  matmul(c, state, ones, keep, state);
  CHECK(to_host(c) == std::vector<float>(1600, 200));
  matmul(c, state, ones, [&](auto x, auto i, auto j) {
    state(i, j) = x;
    return x;
  });
  CHECK(to_host(state) == std::vector<float>(1600, 200 * 200));
}

TEST_CASE("each factor keeps its own expression and type, whatever its line multiplied before") {
  const WithoutCrossCheck quickly;
  const auto a = full(3.0f, 32, 32), b = full(5.0f, 32, 32);
  const auto x = full(Float8E4M3(1.0f), 32, 32);
  const auto y = full(Float8E5M2(3.0f), 32, 32);
  auto c = zeros<float>(32, 32);
  for (const View<float, 2>& to : {View<float, 2>(c), c.transpose()}) {
    matmul(to, a + 1, b.transpose() * 2);
    CHECK(to_host(c) == std::vector<float>(1024, 32 * 4 * 10));
    matmul(to, x, y.transpose());
    CHECK(to_host(c) == std::vector<float>(1024, 32 * 3));
  }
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
                 {"two arrays of one type", "cast<T>(x)"});
}

TEST_CASE("sums of integers do not narrow without an epilogue") {
  check_contains(
      first_error("Array<std::int8_t, 2> x; matmul(x, x, x);", "#include <kiln/algorithm.hpp>"),
      {"of int for factors of integers", "give an epilogue"});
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
  const auto column = zeros<float>(2, 1), row = zeros<float>(1, 2);
  check_throws<ShapeError>([&] { matmul(c, column, b); }, {"a has 1 column, but b has 5 rows"});
  check_throws<ShapeError>([&] { matmul(c, row, column); }, {"has 1 row and 1 column"});
  check_throws<ShapeError>([&] { matmul(c, a, batch); },
                           {"{6, 3, 4}", "6 matrices along an axis where c has 1"});
  check_throws<ShapeError>([&] { matmul(c[0].broadcast_to(2, 4), a, batch[0]); },
                           {place_of("matmul(c[0]"), "overlaps itself"});
}
