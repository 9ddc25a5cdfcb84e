// Random matrices, and products of them in double.
#pragma once

#include <cmath>
#include <random>
#include <vector>

#include "support/testing.hpp"

namespace testing {

/// Uniform in [-1, 1), or over all values of an 8-bit integer.
template <class T>
std::vector<T> random_values(kiln::Index count, unsigned seed) {
  std::mt19937 engine(seed);
  std::vector<T> values(static_cast<std::size_t>(count));
  for (T& value : values) {
    if constexpr (std::is_integral_v<T>) {
      value = static_cast<T>(engine());
    } else {
      value = static_cast<T>(std::uniform_real_distribution<double>(-1, 1)(engine));
    }
  }
  return values;
}

template <class T>
kiln::Array<T, 2> random_matrix(kiln::Index rows, kiln::Index columns, unsigned seed) {
  return kiln::to_device(random_values<T>(rows * columns, seed), rows, columns);
}

template <class X>
std::vector<double> doubles_of(const X& array) {
  std::vector<double> values;
  for (const auto value : kiln::to_host(array)) values.push_back(static_cast<double>(value));
  return values;
}

template <class A, class B>
std::vector<double> exact_product(const A& a, const B& b) {
  const auto rows = static_cast<std::size_t>(a.extent(0)),
             depth = static_cast<std::size_t>(a.extent(1));
  const auto columns = static_cast<std::size_t>(b.extent(1));
  const std::vector<double> left = doubles_of(a), right = doubles_of(b);
  std::vector<double> product(rows * columns);
  for (std::size_t i = 0; i < rows; ++i) {
    for (std::size_t k = 0; k < depth; ++k) {
      const double factor = left[i * depth + k], *from = right.data() + k * columns;
      double* const to = product.data() + i * columns;
      for (std::size_t j = 0; j < columns; ++j) to[j] += factor * from[j];
    }
  }
  return product;
}

/// The largest difference, as a part of the largest expected value. A NaN gives a NaN.
inline double error_of(const std::vector<double>& actual, const std::vector<double>& expected) {
  REQUIRE(actual.size() == expected.size());
  double worst = 0, scale = 1e-30;
  for (std::size_t k = 0; k < actual.size(); ++k) {
    worst = kiln::maximum(worst, std::abs(actual[k] - expected[k]));
    scale = std::max(scale, std::abs(expected[k]));
  }
  return worst / scale;
}

/// Skips a test on a GPU that is not an sm_90.
inline doctest::skip needs_hopper() {
  needs_gpu();  // It keeps the device's warning out of the tests.
  return {kiln::Device::current().arch().sm != 90};
}

}  // namespace testing
