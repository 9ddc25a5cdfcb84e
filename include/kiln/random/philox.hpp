// Philox4x32-10, whose numbers are a function of a key and a counter, so it needs no memory.
#pragma once

#include <cstdint>

#include <kiln/lang/values/vec.hpp>
#include <kiln/random/generator.hpp>

namespace kiln {

/// A place in the numbers of one seed. `philox` makes one.
struct Philox {
  std::uint64_t seed, subsequence;
  std::uint64_t offset;         ///< Draws of 32 bits so far. Add to it to skip some.
  std::uint64_t block_last;     ///< The offset of the last draw in `block`, or 0 if there is none.
  Vec<std::uint32_t, 4> block;  ///< Four draws that were made together.
};

}  // namespace kiln

KILN_STRUCT(kiln::Philox, seed, subsequence, offset, block_last, block);

namespace kiln {

/// 128 random bits for each counter and key.
template <detail::ValueOf<Vec<std::uint32_t, 4>> Counter,
          detail::ValueOf<Vec<std::uint32_t, 2>> Key>
auto philox4x32(const Counter& counter, const Key& key) {
  using Word = detail::Like<std::uint32_t, Counter, Key>;
  constexpr std::uint32_t first_factor = 0xd2511f53, second_factor = 0xcd9e8d57;
  Word x = counter.x, y = counter.y, z = counter.z, w = counter.w;
  const Word low_key = key.x, high_key = key.y;
  for (std::uint32_t round = 0; round < 10; ++round) {
    const Word next_x = mulhi(z, second_factor) ^ y ^ (low_key + round * 0x9e3779b9);
    const Word next_z = mulhi(x, first_factor) ^ w ^ (high_key + round * 0xbb67ae85);
    y = z * second_factor;
    w = x * first_factor;
    x = next_x;
    z = next_z;
  }
  return detail::Like<Vec<std::uint32_t, 4>, Word>{x, y, z, w};
}

/// A generator with the bits of cuRAND's `curand_init(seed, subsequence, offset)`. It is a kernel
/// value if any argument is one.
template <detail::IntegerValue Seed, detail::IntegerValue Subsequence,
          detail::IntegerValue Offset = int>
auto philox(const Seed& seed, const Subsequence& subsequence, const Offset& offset = 0) {
  detail::Like<Philox, Seed, Subsequence, Offset> generator{};
  generator.seed = cast<std::uint64_t>(seed);
  generator.subsequence = cast<std::uint64_t>(subsequence);
  generator.offset = cast<std::uint64_t>(offset);
  if constexpr (detail::HostValue<decltype(generator)>)
    detail::HostGenerators::note_made(generator.seed, generator.subsequence);
  return generator;
}

/// The next 32 bits.
template <detail::ValueOf<Philox> G>
detail::Like<std::uint32_t, G> random_bits(G& generator, [[maybe_unused]] KILN_WHERE) {
  detail::check_draw<G>();
  if constexpr (detail::HostValue<G>)
    detail::HostGenerators::check_draw(generator.seed, generator.subsequence, where);
  using Words = detail::Like<Vec<std::uint32_t, 4>, G>;
  using Key = detail::Like<Vec<std::uint32_t, 2>, G>;
  const auto low = [](const auto& bits) { return cast<std::uint32_t>(bits); };
  const auto high = [](const auto& bits) { return cast<std::uint32_t>(bits >> 32); };
  const auto next_block = [&] {
    const auto index = generator.offset / 4;
    return philox4x32(
        Words{low(index), high(index), low(generator.subsequence), high(generator.subsequence)},
        Key{low(generator.seed), high(generator.seed)});
  };

  const auto lane = low(generator.offset) % 4;
  const auto block_last = generator.offset | 3;
  const Words block = select(generator.block_last == block_last, generator.block, next_block);
  generator.block = block;
  generator.block_last = block_last;
  generator.offset += 1;
  return select(lane < 2, select(lane == 0, block.x, block.y), select(lane == 2, block.z, block.w));
}

/// From 0 up to, but never, 1. A `float` takes one draw, and a `double` two.
template <class T = float, detail::ValueOf<Philox> G>
detail::Like<T, G> random_uniform(G& generator, KILN_WHERE) {
  detail::check_draw<G, T>();
  const auto first = random_bits(generator, where);
  if constexpr (std::is_same_v<T, float>) {
    return cast<float>(first >> 8) * 0x1p-24f;
  } else {
    const auto second = random_bits(generator, where);
    return cast<double>(cast<std::uint64_t>(first) << 21 | second >> 11) * 0x1p-53;
  }
}

/// With mean 0 and deviation 1, from two uniform numbers. It is always finite.
template <class T = float, detail::ValueOf<Philox> G>
detail::Like<T, G> random_normal(G& generator, KILN_WHERE) {
  const auto first = random_uniform<T>(generator, where);
  const auto second = random_uniform<T>(generator, where);
  return detail::box_muller<T>(log(1 - first), second);
}

}  // namespace kiln
