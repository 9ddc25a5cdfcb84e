// Data for the tests of algorithms.
#pragma once

#include <cstdint>
#include <cstring>
#include <random>
#include <vector>

#include <kiln/algorithm.hpp>

#include "support/testing.hpp"

/// The function `x * scale + shift`. Composing these is associative, but not commutative.
struct Affine {
  unsigned scale, shift;

  friend bool operator==(const Affine&, const Affine&) = default;
};
KILN_STRUCT(Affine, scale, shift);

namespace testing {

inline constexpr auto compose = []<class F>(const F& first, const F& second) {
  return F{first.scale * second.scale, first.shift * second.scale + second.shift};
};

/// `make` turns 64 random bits into an element.
template <class Make>
auto random_vector(kiln::Index size, Make make) {
  std::mt19937_64 engine(static_cast<std::uint64_t>(size));
  std::vector<decltype(make(std::uint64_t{}))> values(static_cast<std::size_t>(size));
  for (auto&& value : values) value = make(engine());
  return values;
}

/// From -1000 to 1000.
inline Ints random_ints(kiln::Index size) {
  return random_vector(size,
                       [](std::uint64_t bits) { return static_cast<int>(bits % 2001) - 1000; });
}

/// From 0 to 1.
inline std::vector<float> random_floats(kiln::Index size) {
  return random_vector(
      size, [](std::uint64_t bits) { return static_cast<float>(bits >> 40) * 0x1p-24f; });
}

/// Their scales are odd, so every one of them shows in their composition.
inline std::vector<Affine> random_functions(kiln::Index size) {
  return random_vector(size, [](std::uint64_t bits) {
    return Affine{static_cast<unsigned>(bits) | 1U, static_cast<unsigned>(bits >> 32)};
  });
}

/// A size that keeps a GPU busy, or else one that the CPU device gets through quickly.
inline kiln::Index large_or(kiln::Index size) {
  return kiln::Device::current().is_gpu() ? 3'000'017 : size;
}

/// More elements than 32 bits can count.
inline constexpr kiln::Index huge = (kiln::Index{1} << 32) + 12'345;

}  // namespace testing
