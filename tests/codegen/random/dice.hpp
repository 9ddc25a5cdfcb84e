// Random choices that are the same under every compiler and standard library.
#pragma once

#include <initializer_list>
#include <vector>

#include "codegen/random/numbers.hpp"

namespace random_programs {

class Dice {
 public:
  explicit Dice(std::uint64_t seed) : state_(seed) { state_ = next(); }

  int below(std::int64_t count) { return static_cast<int>(next() % std::uint64_t(count)); }
  int between(int low, int high) { return low + below(high - low + 1); }
  bool one_in(int count) { return below(count) == 0; }

  template <class Enum>
  Enum between(Enum low, Enum high) {
    return static_cast<Enum>(between(static_cast<int>(low), static_cast<int>(high)));
  }

  template <class T>
  T among(const std::vector<T>& choices) {
    return choices[next() % choices.size()];
  }

  template <class T>
  T among(std::initializer_list<T> choices) {
    return choices.begin()[next() % choices.size()];
  }

  /// Mostly small, and otherwise where types end and roundings tie.
  Number number(Type type) {
    if (type == Type::boolean) return {type, static_cast<Exact>(below(2))};
    if (is_float(type)) return rounded(one_in(4) ? awkward_real() : between(-99, 99) / 7.0L, type);
    if (!one_in(3)) return wrapped(between(-3, 12), type);
    if (one_in(4)) return wrapped(next(), type);
    const Wide power = Wide{1} << (one_in(2) ? 8 * size_of(type) - 1 : below(8 * size_of(type)));
    const Wide near = power + between(-2, 1);
    return wrapped(one_in(4) ? -near : near, type);
  }

 private:
  /// SplitMix64.
  std::uint64_t next() {
    std::uint64_t z = state_ += 0x9E3779B97F4A7C15;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
    z = (z ^ z >> 27) * 0x94D049BB133111EB;
    return z ^ z >> 31;
  }

  Exact awkward_real() {
    using Limits = std::numeric_limits<Exact>;
    const Exact sign = one_in(2) ? 1 : -1;
    if (one_in(4)) return sign * among({0.0L, 0.0L, Limits::infinity(), Limits::quiet_NaN()});
    const int exponent = among({-1060, -140, -20, -1, 0, 7, 8, 15, 16, 24, 31, 32, 63, 64, 127});
    return sign * (std::ldexp(Exact{1}, exponent) + among({0.0L, 0.0L, -0.5L, 1.0L}));
  }

  std::uint64_t state_;
};

}  // namespace random_programs
