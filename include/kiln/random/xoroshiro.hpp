// xoroshiro128+, with the seeding and the distributions of numba-cuda, so that results carry over.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include <kiln/array/transfer.hpp>
#include <kiln/launch/loops/parallel_for.hpp>
#include <kiln/random/generator.hpp>

namespace kiln {

struct Xoroshiro128p {
  std::uint64_t s0, s1;

  friend bool operator==(const Xoroshiro128p&, const Xoroshiro128p&) = default;
};

}  // namespace kiln

KILN_STRUCT(kiln::Xoroshiro128p, s0, s1);

namespace kiln {
namespace detail {

template <ValueOf<Xoroshiro128p> G>
Like<std::uint64_t, G> advance_xoroshiro(G& generator) {
  const auto rotated = [](const auto& x, int by) { return x << by | x >> (64 - by); };
  const Like<std::uint64_t, G> s0 = generator.s0, s1 = generator.s1, mixed = s0 ^ s1;
  generator.s0 = rotated(s0, 55) ^ mixed ^ mixed << 14;
  generator.s1 = rotated(mixed, 36);
  return s0 + s1;
}

}  // namespace detail

/// The next 64 bits.
template <detail::ValueOf<Xoroshiro128p> G>
detail::Like<std::uint64_t, G> random_bits(G& generator, [[maybe_unused]] KILN_WHERE) {
  detail::check_draw<G>();
  if constexpr (detail::HostValue<G>) {
    detail::HostGenerators::check_draw(generator.s0, generator.s1, where);
    const std::uint64_t bits = detail::advance_xoroshiro(generator);
    detail::HostGenerators::note_made(generator.s0, generator.s1);
    return bits;
  } else {
    return detail::advance_xoroshiro(generator);
  }
}

/// From 0 up to 1. A `float` is the rounded `double`, so it can be 1.
template <class T = float, detail::ValueOf<Xoroshiro128p> G>
detail::Like<T, G> random_uniform(G& generator, KILN_WHERE) {
  detail::check_draw<G, T>();
  return cast<T>(random_bits(generator, where) >> 11) * T(0x1p-53);
}

/// With mean 0 and deviation 1, from two `float` draws. It is always finite.
template <class T = float, detail::ValueOf<Xoroshiro128p> G>
detail::Like<T, G> random_normal(G& generator, KILN_WHERE) {
  detail::check_draw<G, T>();
  const auto first = random_uniform<float>(generator, where);
  const auto second = random_uniform<float>(generator, where);
  // A draw of 0 counts as the next larger one. numba-cuda would give an infinity for it.
  return detail::box_muller<T>(log(kiln::max(first, 0x1p-53f)), second);
}

namespace detail {

/// A step of the generator is linear over GF(2), so any number of steps is a matrix of bits. Entry
/// `k` is what the steps make of the state that has only bit `k` set.
using JumpMatrix = std::array<Xoroshiro128p, 128>;

/// Calls `term(k)` for each bit in order, and xors the terms for which `chosen` has a 1.
inline Xoroshiro128p xor_chosen_terms(Xoroshiro128p chosen, const auto& term) {
  Xoroshiro128p sum{};
  for (unsigned k = 0; k < 128; ++k) {
    const Xoroshiro128p next = term(k);
    const std::uint64_t mask = 0 - ((k < 64 ? chosen.s0 : chosen.s1) >> k % 64 & 1);
    sum = {sum.s0 ^ (next.s0 & mask), sum.s1 ^ (next.s1 & mask)};
  }
  return sum;
}

/// The state 2^64 draws later.
inline Xoroshiro128p jumped(Xoroshiro128p state) {
  return xor_chosen_terms({0xbeac0467eba5facb, 0xd86b048b86aa9922}, [&](unsigned /*k*/) {
    const Xoroshiro128p before = state;
    advance_xoroshiro(state);
    return before;
  });
}

inline JumpMatrix single_jump_matrix() {
  JumpMatrix matrix;
  for (unsigned k = 0; k < 64; ++k) {
    matrix[k] = jumped({std::uint64_t{1} << k, 0});
    matrix[64 + k] = jumped({0, std::uint64_t{1} << k});
  }
  return matrix;
}

inline Xoroshiro128p apply_jump(const JumpMatrix& matrix, Xoroshiro128p state) {
  return xor_chosen_terms(state, [&](unsigned k) { return matrix[k]; });
}

inline JumpMatrix squared(const JumpMatrix& matrix) {
  JumpMatrix result;
  for (std::size_t k = 0; k < matrix.size(); ++k) result[k] = apply_jump(matrix, matrix[k]);
  return result;
}

/// Up to this power of two, jumping again and again is quicker than making a `JumpMatrix`.
inline constexpr int few_jumps = 1024;

/// The state `count` jumps later.
inline Xoroshiro128p jumped(Xoroshiro128p state, std::uint64_t count) {
  if (count < few_jumps) {
    for (; count > 0; --count) state = jumped(state);
    return state;
  }
  for (JumpMatrix matrix = single_jump_matrix(); count > 0; count /= 2, matrix = squared(matrix)) {
    if (count % 2 == 1) state = apply_jump(matrix, state);
  }
  return state;
}

/// Fills `states` with `first` and its jumps. The host makes a few, and each launch doubles them.
template <class State>
void fill_with_jumps(const View<State>& states, const State& first, SourceLocation where) {
  std::vector<State> few(static_cast<std::size_t>(std::min<Index>(states.size(), few_jumps)),
                         first);
  for (std::size_t k = 1; k < few.size(); ++k) few[k] = jumped(few[k - 1]);
  kiln::copy(states.slice(0, few_jumps), few, where);

  const auto jump_each = [](auto i, auto to, auto from, auto matrix) {
    const Var<State> state = from[i];
    Var<State> sum;
    for (const auto k : range(matrix.size())) {
      const auto mask = 0 - (kiln::select(k < 64, state.s0, state.s1) >> k % 64 & 1);
      sum = {sum.s0 ^ (matrix[k].s0 & mask), sum.s1 ^ (matrix[k].s1 & mask)};
    }
    to[i] = sum;
  };
  const auto fill = [&](const View<State>& next, const JumpMatrix& matrix) {
    kiln::parallel_for(HostIndex(next.size(), where), jump_each, next, states.slice(0, next.size()),
                       kiln::to_device(matrix, where));
  };
  if (states.size() <= few_jumps) return rehearse_also([&] { fill(states, {}); });
  JumpMatrix matrix = single_jump_matrix();
  for (Index done = 1; done < states.size(); done *= 2, matrix = squared(matrix)) {
    if (done >= few_jumps) fill(states.slice(done, 2 * done), matrix);
  }
}

}  // namespace detail

/// A generator on the host. Subsequences of one seed are 2^64 draws apart.
inline Xoroshiro128p xoroshiro128p(std::uint64_t seed, std::uint64_t subsequence = 0) {
  std::uint64_t z = seed + 0x9e3779b97f4a7c15;  // One step of SplitMix64.
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  z ^= z >> 31;
  const Xoroshiro128p generator = detail::jumped({z, z}, subsequence);
  detail::HostGenerators::note_made(generator.s0, generator.s1);
  return generator;
}

/// One generator for each of `count` threads, on consecutive subsequences.
template <std::integral Seed>
Array<Xoroshiro128p> xoroshiro128p_states(detail::HostIndex count, Seed seed,
                                          std::uint64_t first_subsequence = 0) {
  auto states = empty<Xoroshiro128p>(count);
  detail::fill_with_jumps(view_of(states),
                          xoroshiro128p(static_cast<std::uint64_t>(seed), first_subsequence),
                          count.where);
  return states;
}

}  // namespace kiln
