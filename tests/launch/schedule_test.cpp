// How many iterations `parallel_for` gives a thread, and that each schedule gives the same results.
#include <numeric>

#include "support/testing.hpp"

using namespace kiln;
using namespace testing;

namespace {

/// A GPU gives a thread several iterations only if there are enough to fill it.
int enough(int on_gpu, int on_cpu) { return Device::current().is_gpu() ? on_gpu : on_cpu; }

Ints scrambled(Index size) {
  Ints values(static_cast<std::size_t>(size));
  for (std::size_t k = 0; k < values.size(); ++k) values[k] = static_cast<int>(k * 7919 % 101);
  return values;
}

/// The source of the last kernel that `action` loads.
std::string source_of(const auto& action) {
  std::string source;
  const OnLoad on_load([&](const CompiledKernel& loaded) { source = loaded.source(); });
  const ScopedVariable checks("KILN_CHECKS", "0");
  action();
  return source;
}

int count(std::string_view text, std::string_view part) {
  int found = 0;
  for (std::size_t at = 0; (at = text.find(part, at)) != text.npos; ++at) ++found;
  return found;
}

/// Runs `body` as a `parallel_for` and as a kernel, and returns the source of the first.
std::string check_as_kernel(int rows, int columns, int depth, auto body) {
  const auto a = to_device(scrambled(Index{rows} * depth), rows, depth);
  const auto b = to_device(scrambled(Index{depth} * columns), depth, columns);
  auto actual = full(-1, rows, columns), expected = full(-1, rows, columns);
  kernel([&](Span<int, 2> c, Span<const int, 2> x, Span<const int, 2> y) {
    return_if(global_id(1) >= c.extent(0) || global_id(0) >= c.extent(1));
    body(global_id(1), global_id(0), c, x, y);
  })(cover({columns, rows}), expected, a, b);
  std::string source = source_of([&] { parallel_for({rows, columns}, body, actual, a, b); });
  CHECK(to_host(actual) == to_host(expected));
  return source;
}

}  // namespace

TEST_CASE("iterations share a loop whose trips and loads they have in common" * needs_gpu_plans()) {
  const int rows = enough(1001, 35), columns = enough(777, 9);
  const std::string product =
      check_as_kernel(rows, columns, 5, [](auto i, auto j, auto c, auto a, auto b) {
        return_if(i == 0 || j == 3);
        Var<int> sum = 0;
        for (auto k : range(a.extent(1))) {
          auto term = a(i, k) * b(k, j);
          if_(term % 3 == 0, [&] { sum += term; }).else_([&] { sum ^= 123; });
        }
        c(i, j) = sum;
      });
  CHECK(count(product, "123") == 5);
  CHECK(count(product, "arg1_extent1; ++") == 2);

  const std::string nested =
      check_as_kernel(rows, columns, 4, [](auto i, auto j, auto c, auto a, auto b) {
        c(i, j) = 0;
        for (auto k : range(a.extent(1))) {
          auto first = a(i, k);
          for (auto m : range(k, a.extent(1))) c(i, j) += first * b(m, j) + 123;
        }
      });
  CHECK(count(nested, "123") == 5);
}

TEST_CASE("iterations share no loop that they may leave at different trips") {
  const int rows = enough(1001, 35), columns = enough(4099, 9);
  const auto has_one_copy = [&](auto body) {
    return count(check_as_kernel(rows, columns, 5, body), "123") == 1;
  };
  CHECK(has_one_copy([](auto i, auto j, auto c, auto, auto b) {
    for (auto k : range(abs(i - j) % 5)) c(i, j) += b(k, 0) + 123;
  }));
  CHECK(has_one_copy([](auto i, auto j, auto c, auto a, auto b) {
    for (auto k : range(a.extent(1))) {
      if_(a(i, k) > 50, [] { break_(); });
      c(i, j) += b(k, j) + 123;
    }
  }));
  CHECK(has_one_copy([](auto i, auto j, auto c, auto a, auto b) {
    return_if(a(i, 0) > 50);
    for (auto k : range(a.extent(1))) c(i, j) += b(k, j) + 123;
  }));
}

TEST_CASE("a loop whose trips differ by row is shared along the row" * needs_gpu_plans()) {
  const std::string source =
      check_as_kernel(enough(201, 5), 4099, 5, [](auto i, auto j, auto c, auto a, auto b) {
        for (auto k : range(i % 5)) c(i, j) += a(i, k) * b(k, j) + 123;
      });
  CHECK(count(source, "123") == 5);
}

TEST_CASE("a body that needs many registers gets a thread for each iteration") {
  const std::string source = check_as_kernel(enough(1001, 35), enough(777, 9), 30,
                                             [](auto i, auto j, auto c, auto, auto b) {
                                               Var<int> sum = 123;
                                               for (int k = 0; k < 30; ++k) sum += b(k, j) * i;
                                               c(i, j) = sum;
                                             });
  CHECK_FALSE(contains(source, "for ("));
}

TEST_CASE("the copies of a body share its constant table") {
  const int size = enough(1 << 20, 2000);
  auto y = zeros<int>(size);
  const std::string source = source_of([&] {
    parallel_for(size, [](auto i, auto out) { out[i] = constant(Ints{4, 5, 6})[i % 3]; }, y);
  });
  CHECK(count(source, "__constant__") == 1);
  CHECK(y[size - 1].item() == 4 + (size - 1) % 3);
}

TEST_CASE("the iterations that vectors leave over in each row run once") {
  for (const int columns : {16, 17, 31, 4111}) {
    auto all = zeros<std::int8_t>(3, 4128);
    const auto part = slice<1>(view_of(all), 0, columns);
    parallel_for({3, columns}, [](auto i, auto j, auto x) { x(i, j) += 1; }, part);
    std::vector<std::int8_t> expected;
    for (int k = 0; k < 3 * 4128; ++k) expected.push_back(k % 4128 < columns ? 1 : 0);
    CHECK(to_host(all) == expected);
  }
}
