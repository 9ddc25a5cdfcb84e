// Blocks of memory, and where they wait between their last owner and the driver.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <utility>

#include <kiln/runtime/memory_info.hpp>
#include <kiln/runtime/stream_state.hpp>

namespace kiln::detail {

/// One allocation. An array owns it, and so does each graph that may still use it.
struct Allocation {
  Allocation(void* memory, std::size_t size) : data(memory), bytes(size) {}
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  virtual ~Allocation() = default;

  /// Gives the memory back, after the work on `stream`.
  virtual void give_back(Backend& backend, NativeStream stream) { backend.free(data, stream); }

  void* data;
  std::size_t bytes;
  StreamState* home = nullptr;  ///< Where it was allocated.
  std::uint64_t switches = 0;   ///< The device's count at that time.
  std::atomic<int> owners{1};
  bool is_pooled = false;   ///< Nothing but a GPU's pool is waiting to have it back.
  bool is_private = false;  ///< No stream but `home` had work while it lived.
  Allocation* next = nullptr;
};

/// Stands in for the pool.
class AllocationSource {
 public:
  virtual ~AllocationSource() = default;
  /// Null when there is no memory.
  virtual Allocation* make(std::size_t bytes, NativeStream stream) = 0;
  /// Replaces the driver's figures, if it has its own.
  virtual void correct(MemoryInfo& figures) = 0;
};

/// Blocks with no owner, in bins by size. Callers hold a lock.
class RetiredBlocks {
 public:
  int count() const { return count_; }
  std::size_t bytes() const { return bytes_; }

  void add(Allocation* block) {
    const unsigned bin = bin_of(block->bytes);
    block->next = std::exchange(bins_[bin], block);
    used_bins_ |= std::uint64_t{1} << bin;
    ++count_;
    bytes_ += block->bytes;
  }

  /// The newest of this size that only this stream can still be using, or null.
  Allocation* take(const StreamState& stream, std::size_t bytes) {
    for (Allocation** link = &bins_[bin_of(bytes)]; *link != nullptr; link = &(*link)->next) {
      const Allocation& block = **link;
      if (block.bytes != bytes || !block.is_private || block.home != &stream) continue;
      --count_;
      bytes_ -= bytes;
      return std::exchange(*link, block.next);
    }
    return nullptr;
  }

  /// As one list.
  Allocation* take_all() {
    Allocation* all = nullptr;
    for (; used_bins_ != 0; used_bins_ &= used_bins_ - 1) {
      Allocation*& bin = bins_[static_cast<std::size_t>(std::countr_zero(used_bins_))];
      while (Allocation* block = bin) bin = std::exchange(block->next, std::exchange(all, block));
    }
    count_ = 0;
    bytes_ = 0;
    return all;
  }

 private:
  /// Fibonacci hashing, since the low bits of most sizes are zeros.
  static unsigned bin_of(std::size_t bytes) {
    return static_cast<unsigned>(bytes * 0x9E37'79B9'7F4A'7C15U >> 58);
  }

  std::array<Allocation*, 64> bins_{};
  std::uint64_t used_bins_ = 0;
  int count_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace kiln::detail
