// Kernels call functions that were written in CUDA C++.
#include <cstdio>
#include <random>
#include <string>
#include <vector>

#include <kiln/link.hpp>

#include "../support.hpp"

using namespace kiln;

int main(int argc, char** argv) try {
  const std::string source = __FILE__;
  std::string folder = source.substr(0, source.rfind('/') + 1) + "device_code";
  example::parse_options(argc, argv, {{"--code", folder, "the folder of functions.cu"}});

  const Linkable code(folder + "/functions.cu",
                      {.include_paths = {folder + "/add", folder + "/multiply"}});
  const auto product =
      external_function<float(float, float)>("product", {code}, {.returns_status = true});
  const auto total = external_function<float(const float*, int)>("total", {code});
  const auto saxpy = external_function<float(float, float, float)>("saxpy", {code});

  std::mt19937 engine(1);
  std::uniform_real_distribution<float> random;
  std::vector<float> left, right, expected;
  for (int k = 0; k < 32; ++k)
    expected.push_back(left.emplace_back(random(engine)) * right.emplace_back(random(engine)));
  const auto multiply = kernel([&](Span<float> x, Span<const float> y) {
    x[global_id()] = product(x[global_id()], y[global_id()]);
  });
  multiply({1, 32}, copy_in_out(left), copy_in(right));
  example::check(left == expected, "the products");

  // A span goes to a pointer.
  const auto add_up = kernel(
      [&](Span<float, 0> sum, Span<const float> x) { sum() = total(x, cast<int>(x.size())); });
  auto sum = zeros<float>();
  add_up({1, 1}, sum, to_device<float>({0, 1, 2, 3, 4, 5, 6, 7, 8, 9}));
  example::check_near("the total", sum.item(), 45, 0);

  const auto update = kernel([&](Var<float> a, Span<const float> x, Span<float> y) {
    for (auto i : grid_stride(y.size())) y[i] = saxpy(a, x[i], y[i]);
  });
  auto y = full(1.0f, 10'000);
  update({313, 32}, 3, full(1.0f, 10'000), y);
  example::check(to_host(y) == std::vector<float>(10'000, 4), "saxpy");
  std::puts("product, total and saxpy give the right results");
} catch (const std::exception& error) {
  return example::report(error);
}
