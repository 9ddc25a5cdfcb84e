// A random program, written once over a `Machine`: plain C++ runs it, and kiln traces it.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include <kiln/kiln.hpp>

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wconversion"
#pragma GCC diagnostic ignored "-Wfloat-conversion"
#pragma GCC diagnostic ignored "-Wsign-compare"
#pragma GCC diagnostic ignored "-Wsign-conversion"

namespace testing {

/// Every part of a program has its own seed, so it is the same however often a machine runs it.
class Seed {
 public:
  explicit Seed(std::uint64_t state) : state_(state) {}

  Seed operator[](std::uint64_t part) const {
    std::uint64_t z = (state_ + part + 1) * 0x9E3779B97F4A7C15;
    z = (z ^ z >> 31) * 0xBF58476D1CE4E5B9;
    return Seed(z ^ z >> 29);
  }

  int below(int count) const {
    return static_cast<int>((*this)[99].state_ % static_cast<unsigned>(count));
  }

 private:
  std::uint64_t state_;
};

inline constexpr int random_program_elements = 8;

/// Nothing here is undefined in C++: operands are sequenced, and signed ones are kept small.
template <class Machine>
class RandomProgram {
  template <class T>
  using Value = typename Machine::template Value<T>;
  using Array = typename Machine::Array;

 public:
  RandomProgram(const Array& first, const Array& second) : arrays_{first, second} {}

  void run(Seed seed, int statements) {
    for (int k = 0; k < statements; ++k) statement(seed[k], 3, false);
    for (int k = 0; k < 3; ++k) arrays_[0][k] ^= ints_[k];
    arrays_[1][3] ^= wide_ ^ wide_ >> 32;
    arrays_[1][4] ^= byte_ + bits_;
    arrays_[1][5] ^= kiln::cast<int>(real_);
  }

 private:
  Value<int> position(Seed seed, int depth) {
    return value<int>(seed, depth) & (random_program_elements - 1);
  }

  decltype(auto) element(Seed seed, int depth) {
    auto at = position(seed[0], depth);
    const Array& array = arrays_[seed.below(2)];
    switch (seed[1].below(4)) {
      case 0: return array.slice(kiln::none, kiln::none, -1)[std::move(at)];
      case 1: return array.reshape(2, 4)[at / 4][at % 4];
      default: return array[std::move(at)];
    }
  }

  template <class T>
  Value<T> leaf(Seed seed) {
    switch (seed.below(8)) {
      case 0: return static_cast<T>(seed[0].below(9) - (std::is_unsigned_v<T> ? 0 : 3));
      case 1: return wide_;
      case 2: return byte_;
      case 3: return bits_;
      case 4: return arrays_[seed[0].below(2)].size() + Machine::thread();
      default: return ints_[seed[0].below(3)];
    }
  }

  template <class T>
  Value<T> value(Seed seed, int depth) {
    if (depth == 0) return leaf<T>(seed);
    switch (seed.below(13)) {
      case 0: return element(seed[0], depth - 1);
      case 1: return truth(seed[0], depth - 1);
      case 2: return binary<T, int, int>(seed, depth);
      case 3: return binary<T, unsigned, std::uint8_t>(seed, depth);
      case 4: return binary<T, kiln::Index, unsigned>(seed, depth);
      case 5: return binary<T, int, kiln::Index>(seed, depth);
      case 6: return ints_[seed[0].below(3)]++ & 0xff;
      case 7: {
        auto early = value<T>(seed[0], depth - 1);
        statement(seed[1], depth - 1, false);
        return early;
      }
      case 8:
        return kiln::select(
            truth(seed[0], depth - 1), [&] { return value<T>(seed[1], depth - 1); },
            [&] { return value<T>(seed[2], depth - 1); });
      case 9: {
        auto condition = truth(seed[0], depth - 1);
        return kiln::select(std::move(condition), arrays_[0][bits_ % 8] / 2, leaf<T>(seed[1]));
      }
      case 10: return kiln::cast<T>(real_ * 0.75f - leaf<int>(seed[0]));
      default: return leaf<T>(seed[0]);
    }
  }

  template <class T, class A, class B>
  Value<T> binary(Seed seed, int depth) {
    auto a = value<A>(seed[0], depth - 1);
    auto b = value<B>(seed[1], depth - 1);
    switch (seed[2].below(10)) {
      case 0: return std::move(a) % 9999 + std::move(b) % 9999;
      case 1: return std::move(a) % 9999 - (std::move(b) % 9999 - 1);
      case 2: return std::move(a) % 9999 * (std::move(b) % 9999);
      case 3: return std::move(a) / ((std::move(b) & 63) + 1);
      case 4: return a % 9999 / (b % 9999 | 1) + a % 9999 % (b % 9999 | 1);
      case 5: return std::move(a) >> (b & 7);
      case 6: return (std::move(a) & 0xff) << (std::move(b) & 15);
      case 7: return kiln::min(a, b) ^ kiln::max(std::move(a), std::move(b));
      case 8: return ~a | b;
      default: return std::move(a) ^ std::move(b);
    }
  }

  Value<bool> truth(Seed seed, int depth) {
    if (depth == 0) return leaf<int>(seed[0]) % 2 == 0;
    switch (seed.below(6)) {
      case 0: return truth(seed[0], depth - 1) && truth(seed[1], depth - 1);
      case 1: return truth(seed[0], depth - 1) || truth(seed[1], depth - 1);
      case 2: return !truth(seed[0], depth - 1);
      default: break;
    }
    auto a = value<int>(seed[0], depth - 1);
    if (seed[2].below(3) == 0) return a < leaf<unsigned>(seed[1]);
    auto b = value<kiln::Index>(seed[1], depth - 1);
    return seed[2].below(2) == 0 ? Value<bool>(std::move(a) >= b) : Value<bool>(a != std::move(b));
  }

  void block(Seed seed, int depth, bool is_in_loop) {
    bits_ = bits_ * 3 + 1;
    for (int k = 0; k <= seed.below(2); ++k) statement(seed[k], depth, is_in_loop);
  }

  void statement(Seed seed, int depth, bool is_in_loop) {
    const auto inner = [&](int part, bool loops) {
      return [=, this] { block(seed[part], depth - 1, loops); };
    };
    const int at = seed[9].below(3);
    switch (seed.below(depth == 0 ? 10 : 14)) {
      case 0: ints_[at] = value<int>(seed[0], depth) / 4; break;
      case 1: element(seed[0], depth) = value<int>(seed[1], depth); break;
      case 2: element(seed[0], depth) ^= value<kiln::Index>(seed[1], depth); break;
      case 3: wide_ = value<kiln::Index>(seed[0], depth) % (kiln::Index{1} << 40) * 77777; break;
      case 4: byte_ += value<unsigned>(seed[0], depth); break;
      case 5: (real_ /= 3) += value<int>(seed[0], depth); break;
      case 6: std::swap(ints_[at], ints_[(at + 1) % 3]); break;
      case 7:
        if (at == 0) std::swap(arrays_[0], arrays_[1]);
        if (at == 1) arrays_[0] = arrays_[0].slice(kiln::none, kiln::none, -1);
        break;
      case 8: {
        auto& held = element(seed[0], depth);
        const auto before = held ^ ints_[at];
        ints_[at] = value<int>(seed[1], depth) / 4;
        held = before;
        break;
      }
      case 9:
        if (is_in_loop) Machine::jump_if(truth(seed[0], depth), at == 0);
        break;
      case 10:
      case 11:
        Machine::branch([&] { return truth(seed[0], depth - 1); }, inner(1, is_in_loop),
                        [&] { return truth(seed[2], depth - 1); }, inner(3, is_in_loop),
                        inner(4, is_in_loop));
        break;
      case 12: {
        constexpr std::array steps{1, 2, -1, -3};
        const auto start = position(seed[0], depth - 1);
        Machine::count(start, position(seed[1], depth - 1), steps[seed[2].below(4)],
                       [&](const auto& i) {
                         bits_ += i;
                         inner(3, true)();
                       });
        break;
      }
      default: {
        Value<int> trips = 0;
        Machine::loop([&] { return ++trips < 4 && truth(seed[0], depth - 1); }, inner(1, true));
      }
    }
  }

  std::array<Array, 2> arrays_;
  std::array<Value<int>, 3> ints_{1, -20, 300};
  Value<kiln::Index> wide_ = kiln::Index{1} << 35;
  Value<unsigned> bits_ = 0xF000'0001;
  Value<std::uint8_t> byte_ = 200;
  Value<float> real_ = 2.5f;
};

}  // namespace testing

#pragma GCC diagnostic pop
