// Runs one generic function on the host and in a kernel, and compares what it computes.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <typeinfo>
#include <vector>

#include "support/testing.hpp"

/// In a function that `check_against_host` runs: a result that must be equal,
#define EXACT(...) emit(#__VA_ARGS__, (__VA_ARGS__))
/// one that a GPU may miss by `ulps`,
#define WITHIN(ulps, ...) emit(#__VA_ARGS__, (__VA_ARGS__), ulps)
/// and one whose error near zero is as large as it is at 1.
#define ROUGHLY(ulps, ...) emit(#__VA_ARGS__, (__VA_ARGS__), ulps, 1)

namespace testing {

/// How many steps of `T` lie between two values, counted at `scale` or above. Any two NaNs are
/// equal, zeros of different signs are half a step apart, and infinity is one step past the range.
template <class T>
double ulps_between(double got, double wanted, double scale = 0) {
  using Limits = std::numeric_limits<T>;
  if (std::isnan(got) && std::isnan(wanted)) return 0;
  if (got == wanted) return std::signbit(got) == std::signbit(wanted) ? 0 : 0.5;
  if (std::isnan(got) || std::isnan(wanted)) return INFINITY;
  const double largest = Limits::max();
  if (std::isinf(got)) return 1 + ulps_between<T>(std::copysign(largest, got), wanted, scale);
  if (std::isinf(wanted)) return 1 + ulps_between<T>(got, std::copysign(largest, wanted), scale);
  const double size = std::max({std::fabs(wanted), scale, static_cast<double>(Limits::min())});
  return std::fabs(got - wanted) / std::ldexp(1.0, std::ilogb(size) + 1 - Limits::digits);
}

/// Zeros, infinities, a NaN, the ends of the range, ties and ordinary values.
template <class T>
std::vector<T> edge_values() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values{Limits::lowest(), Limits::max()};
  if constexpr (std::is_integral_v<T>) {
    for (const std::int64_t value : {0L, 1L, -1L, 2L, -2L, 3L, 7L, -7L, 64L, 0x1234L, 0x800001L,
                                     0x1010001L, -0x76543210L, 0x4080000000000001L}) {
      values.push_back(static_cast<T>(value));
    }
  } else {
    values.insert(values.end(), {Limits::quiet_NaN(), Limits::min(), Limits::denorm_min()});
    for (const double value : {0.0, 0.1, 0.5, 0.75, 1.0, 1.5, 2.5, 3.0, 7.3, 100.25, HUGE_VAL}) {
      values.insert(values.end(), {static_cast<T>(value), static_cast<T>(-value)});
    }
  }
  return values;
}

/// One result, as the host computed it.
struct Expected {
  const char* text;
  const std::type_info* type;
  std::uint64_t bits;
  double (*distance)(double, double, double);  ///< Null for an integer.
  double ulps, scale;
};

/// Any number as 64 bits. A float becomes a double first.
template <class X>
auto as_word(const X& value) {
  if constexpr (std::is_integral_v<kiln::element_t<X>>) {
    return kiln::cast<std::uint64_t>(value);
  } else {
    return kiln::bit_cast<std::uint64_t>(kiln::cast<double>(value));
  }
}

inline std::string mismatch(const Expected& wanted, std::uint64_t bits, bool is_approximate) {
  std::string text;
  if (wanted.distance == nullptr) {
    if (bits == wanted.bits) return text;
    return std::to_string(bits) + ", not " + std::to_string(wanted.bits);
  }
  const auto got = std::bit_cast<double>(bits), value = std::bit_cast<double>(wanted.bits);
  const double ulps = wanted.distance(got, value, wanted.scale);
  if (ulps <= (is_approximate ? wanted.ulps : 0)) return text;
  text.resize(100);
  text.resize(static_cast<std::size_t>(
      std::snprintf(text.data(), text.size(), "%.17g, not %.17g (%g ulps)", got, value, ulps)));
  return text;
}

/// Calls `compute(x, y, emit)` for all pairs of `values`. A kernel must give the types and the
/// values that the host does. Only a GPU gets the tolerance, unless `is_approximate`.
template <class T, class Compute>
void check_against_host(const std::vector<T>& values, Compute compute,
                        bool is_approximate = kiln::Device::current().is_gpu()) {
  using namespace kiln;
  std::vector<Expected> expected;
  for (const T& x : values) {
    for (const T& y : values) {
      compute(x, y, [&]<class R>(const char* text, R result, double ulps = 0, double scale = 0) {
        expected.push_back({text, &typeid(R), as_word(result), nullptr, ulps, scale});
        if constexpr (!std::is_integral_v<R>) expected.back().distance = ulps_between<R>;
      });
    }
  }
  const std::size_t count = values.size(), columns = expected.size() / count / count;
  REQUIRE(columns > 0);

  const auto on_device = kernel([&](Span<const T> in, Span<std::uint64_t, 3> out) {
    const auto row = out[block_idx().x][thread_idx().x];
    std::size_t column = 0;
    const Var<T> x = in[block_idx().x], y = in[thread_idx().x];
    compute(x, y, [&]<class R>(const char* text, const R& result, double = 0, double = 0) {
      CHECK_MESSAGE((typeid(element_t<R>) == *expected[column].type), std::string(text));
      row[column++] = as_word<Var<element_t<R>>>(result);
    });
  });
  auto results = zeros<std::uint64_t>(count, count, columns);
  on_device({count, count}, to_device(values), results);

  const std::vector<std::uint64_t> got = to_host(results);
  for (std::size_t column = 0; column < columns; ++column) {
    std::string errors;
    for (std::size_t pair = 0; pair < count * count && errors.size() < 300; ++pair) {
      const std::size_t at = pair * columns + column;
      const std::string error = mismatch(expected[at], got[at], is_approximate);
      if (error.empty()) continue;
      errors += std::string("\n x = ") + doctest::toString(+values[pair / count]).c_str() +
                ", y = " + doctest::toString(+values[pair % count]).c_str() + ": " + error;
    }
    CHECK_MESSAGE(errors.empty(), std::string(expected[column].text), errors);
  }
}

}  // namespace testing
