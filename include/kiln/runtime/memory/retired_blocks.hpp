// Where blocks wait between their last owner and the driver.
//
// Programs repeat themselves, so a block whose size recurs is kept as a spare. Any other is stale
// as soon as an allocation finds no block to reuse: the driver's pool is fastest when it has few
// pieces out.
#pragma once

#include <array>
#include <cstdint>
#include <utility>

#include <kiln/runtime/memory/allocation.hpp>

namespace kiln::detail {

/// Callers hold a lock.
class RetiredBlocks {
 public:
  void add(Allocation* block) {
    const bool is_spare = block->is_reusable && block->is_private && block->recurs;
    block->next = std::exchange(is_spare ? bin_of(block->bytes) : others_, block);
    if (!is_spare) return;
    ++spares_;
    spare_bytes_ += block->bytes;
  }

  /// The newest of this size that only this stream can still be using, or null.
  Allocation* take(const StreamState& stream, std::size_t bytes) {
    Allocation* block = take_from(bin_of(bytes), stream, bytes);
    if (block != nullptr) {
      --spares_;
      spare_bytes_ -= bytes;
    } else if (block = take_from(others_, stream, bytes); block != nullptr) {
      block->recurs = true;
    }
    return block;
  }

  /// Notes a size that `take` lacked. Returns whether that size has probably missed before.
  bool note_miss(std::size_t bytes) {
    constexpr int most_sizes = 512;  // With more, too many would share a bit.
    const std::size_t bit = hash(bytes, miss_bits);
    std::uint64_t& word = misses_[bit / 64];
    if ((word >> bit % 64 & 1) != 0) return true;
    if (++missed_sizes_ % most_sizes == 0) misses_ = {};
    word |= std::uint64_t{1} << bit % 64;
    return false;
  }

  /// The stale blocks, as one list. The spares join it once they are many, or a large share of the
  /// device's memory.
  Allocation* take_stale(std::size_t device_bytes) {
    constexpr int most_spares = 128;
    constexpr std::size_t share = 32;
    const bool is_full = spares_ > most_spares || spare_bytes_ > device_bytes / share;
    return is_full ? take_all() : std::exchange(others_, nullptr);
  }

  Allocation* take_all() {
    Allocation* all = std::exchange(others_, nullptr);
    for (Allocation*& bin : bins_) {
      while (Allocation* block = bin) bin = std::exchange(block->next, std::exchange(all, block));
    }
    spares_ = 0;
    spare_bytes_ = 0;
    return all;
  }

 private:
  static constexpr int bin_bits = 7;
  static constexpr int miss_bits = 14;

  static std::size_t hash(std::size_t bytes, int bits) { return hash_parts(bytes) >> (64 - bits); }

  static Allocation* take_from(Allocation*& list, const StreamState& stream, std::size_t bytes) {
    constexpr int longest_search = 16;
    Allocation** link = &list;
    for (int k = 0; *link != nullptr && k < longest_search; link = &(*link)->next, ++k) {
      const Allocation& block = **link;
      if (block.bytes == bytes && block.is_reusable && block.is_private && block.home == &stream)
        return std::exchange(*link, block.next);
    }
    return nullptr;
  }

  Allocation*& bin_of(std::size_t bytes) { return bins_[hash(bytes, bin_bits)]; }

  std::array<Allocation*, 1 << bin_bits> bins_{};  ///< The spares.
  Allocation* others_ = nullptr;
  int spares_ = 0;
  std::size_t spare_bytes_ = 0;
  std::array<std::uint64_t, (1 << miss_bits) / 64> misses_{};
  unsigned missed_sizes_ = 0;
};

}  // namespace kiln::detail
