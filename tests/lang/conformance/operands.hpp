// The types that the conformance test crosses, with their edge values. Each value fits a word.
#pragma once

#include <climits>
#include <cstddef>
#include <tuple>

#include "support/numbers.hpp"

namespace conformance {

enum Plain { plain_zero, plain_most = INT_MAX };  // Stored as unsigned, and promoted to int.
enum Negative { negative_least = INT_MIN, negative_most = INT_MAX };
enum Narrow : std::uint8_t {};
enum Wide : std::uint64_t {};
enum class Scoped : std::int16_t {};
enum class Flags : std::uint32_t {};

constexpr Flags operator|(Flags a, Flags b) { return Flags(unsigned(a) | unsigned(b)); }
constexpr Flags operator&(Flags a, Flags b) { return Flags(unsigned(a) & unsigned(b)); }
constexpr Flags operator~(Flags a) { return Flags(~unsigned(a) & 0xffff); }
constexpr Flags& operator|=(Flags& a, Flags b) { return a = a | b; }

struct Sample {
  std::int16_t count;
  std::uint16_t tag;
  float weight;
};

}  // namespace conformance

KILN_STRUCT(conformance::Sample, count, tag, weight);

namespace conformance {

using kiln::BFloat16, kiln::Half, kiln::Var, kiln::Vec;

using Types =
    std::tuple<bool, char, std::int8_t, std::uint8_t, short, unsigned short, int, unsigned, long,
               unsigned long, long long, float, double, Half, BFloat16, Plain, Negative, Narrow,
               Wide, Scoped, Flags, std::byte, Vec<std::uint8_t, 4>, Vec<short, 2>,
               Vec<unsigned, 2>, Vec<float, 2>, Vec<Half, 2>, Sample>;

template <class T>
using LaneOf = typename kiln::detail::VecTraits<T>::Lane;

template <class T>
concept IsVec = kiln::detail::VecTraits<T>::is_vec;

template <class T>
std::vector<T> edges() {
  std::vector<T> values;
  if constexpr (std::is_same_v<T, Sample>) {
    for (const short count : edges<short>()) values.push_back({count, 0xfedc, 0.5f});
  } else if constexpr (IsVec<T>) {
    const auto lanes = edges<LaneOf<T>>();
    values.resize(lanes.size());
    for (std::size_t k = 0; k < lanes.size() * T::size(); ++k)
      values[k % lanes.size()][int(k / lanes.size())] =
          lanes[(k + k / lanes.size()) % lanes.size()];
  } else if constexpr (std::is_enum_v<T>) {
    for (const auto bits : edges<std::underlying_type_t<T>>())
      values.push_back(static_cast<T>(std::is_same_v<T, Plain> ? bits & 0x7fffffff : bits));
  } else {
    values = testing::edge_values<T>();
  }
  return values;
}

/// The exact values of the lanes. A scalar has the same in each.
using Lanes = std::array<long double, 4>;

template <class T>
Lanes lanes_of(const T& value) {
  Lanes lanes{};
  for (int k = 0; k < 4; ++k) {
    if constexpr (IsVec<T>) {
      lanes[std::size_t(k)] = lanes_of(value[k % T::size()])[0];
    } else if constexpr (std::is_enum_v<T>) {
      lanes[std::size_t(k)] = static_cast<std::underlying_type_t<T>>(value);
    } else if constexpr (kiln::detail::Scalar<T>) {
      lanes[std::size_t(k)] = static_cast<kiln::detail::Widened<T>>(value);
    }
  }
  return lanes;
}

using Word = std::uint64_t;

template <class T>
using BitsOf =
    std::tuple_element_t<std::bit_width(sizeof(T)) - 1,
                         std::tuple<std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t>>;

template <kiln::detail::HostValue T>
Word to_word(const T& value) {
  return std::bit_cast<BitsOf<T>>(value);
}

template <class T>
Var<Word> to_word(const Var<T>& value) {
  return kiln::bit_cast<BitsOf<T>>(value);
}

template <class T, class X>
auto from_word(const X& word) {
  return kiln::bit_cast<T>(kiln::cast<BitsOf<T>>(word));
}

/// Whether two `T`s have the same bits. C++ does not say which NaN an operation gives.
template <class T>
bool are_same(Word a, Word b) {
  if constexpr (!kiln::detail::Floating<LaneOf<T>>) return a == b;
  return std::ranges::equal(
      lanes_of(from_word<T>(a)), lanes_of(from_word<T>(b)), [](auto x, auto y) {
        return (x == y && std::signbit(x) == std::signbit(y)) || (x != x && y != y);
      });
}

}  // namespace conformance
