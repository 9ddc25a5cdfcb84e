// The record of a block of memory.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include <kiln/core/cache.hpp>
#include <kiln/runtime/stream/stream_state.hpp>

namespace kiln::detail {

struct ErrorChannel;

/// The launches whose failure would make a result wrong: for each error channel, the last of them.
using Suspects = std::vector<std::pair<ErrorChannel*, std::uint64_t>>;

/// The last uses of a block by each stream. Only `Ordering` changes it, under its lock.
struct UseHistory {
  struct Entry {
    StreamState* stream;
    Epoch used = 0, read = 0, written = 0;  ///< A write is also a read, and a read a use.
  };

  /// Work in these epochs may read, or write, with nothing more to wait for or to note.
  std::atomic<Epoch> may_read{0}, may_write{0};
  std::atomic<bool> has_left_home{false};  ///< A stream that did not allocate it has used it.
  std::vector<Entry> entries;              ///< Default streams first, and then by address.
};

/// A block's record. It is never destroyed, so a view that has outlived its memory can find that
/// out. A later block may reuse the record.
struct alignas(64) Allocation {
  // Each launch reads these, so they share a cache line.
  std::atomic<std::uint64_t> generation{0};  ///< Counts the times that its last owner has gone.
  std::atomic<bool> has_suspects{false};     ///< Unless it is set, `suspects` is out of date.
  std::atomic<bool> needs_attaching{false};  ///< It is `Memory::managed_host`, and not yet used.
  std::atomic<int> owners{0};                ///< An array, and each kernel or graph that keeps it.
  UseHistory uses;
  Suspects suspects;  ///< Of its contents. `ErrorChannels` guards it.

  void* data = nullptr;
  std::size_t bytes = 0;
  StreamState* home = nullptr;  ///< Where it was allocated, and so its device.
  /// The current stream when its last owner went. Another library's work there may be using it.
  StreamState* dropped_on = nullptr;
  /// Gives it back after the work on a stream. Empty for memory from the pool.
  std::function<void(NativeStream)> release;
  bool is_freed_by_host = false;  ///< `release` needs all of the device's work to have finished.

  /// If this is `generation`, the last owner left split-K counters here, which need no zeroing.
  std::uint64_t split_k_generation = no_generation;
  static constexpr std::uint64_t no_generation = ~std::uint64_t{0};

  // For `RetiredBlocks`.
  bool is_reusable = false;  ///< It came from the pool, so another array may reuse it.
  bool is_private = false;   ///< No stream but `home` can still be using it.
  bool recurs = false;       ///< Its size has been asked for more than once.
  Allocation* next = nullptr;
};

/// All records, by address. No other lock is taken under its own.
class Allocations {
 public:
  /// A record with one owner.
  Allocation& add(void* data, std::size_t bytes) {
    const std::lock_guard lock(mutex_);
    Allocation& block = spare_ != nullptr ? *std::exchange(spare_, spare_->next) : *new Allocation;
    block.data = data;
    block.bytes = bytes;
    block.is_freed_by_host = block.is_reusable = block.recurs = false;
    block.needs_attaching = false;
    block.split_k_generation = Allocation::no_generation;
    block.owners = 1;
    if (bytes != 0) by_address_.emplace(data, &block);
    return block;
  }

  /// Comes before the memory is given back, since its address may be reused at once.
  void remove(Allocation& block) {
    const std::lock_guard lock(mutex_);
    const auto found = by_address_.find(block.data);
    if (found != by_address_.end() && found->second == &block) by_address_.erase(found);
    block.next = std::exchange(spare_, &block);
  }

  /// The block with an owner that holds this address, or null.
  Allocation* find(const void* address) {
    const std::lock_guard lock(mutex_);
    auto after = by_address_.upper_bound(address);
    if (after == by_address_.begin()) return nullptr;
    Allocation* const block = (--after)->second;
    const bool holds = std::less()(
        address, static_cast<const void*>(static_cast<std::byte*>(block->data) + block->bytes));
    return holds && block->owners > 0 ? block : nullptr;
  }

  /// The generation of each block that has an owner now.
  std::map<const Allocation*, std::uint64_t> owned() {
    const std::lock_guard lock(mutex_);
    std::map<const Allocation*, std::uint64_t> generations;
    for (const auto& [address, block] : by_address_) {
      if (block->owners > 0) generations.emplace(block, block->generation);
    }
    return generations;
  }

  /// Stands for the allocation of another library that begins at `start`. kiln cannot tell when
  /// those end, so they share a few records, which at worst orders more work than it must.
  Allocation& foreign(std::uintptr_t start) {
    return foreign_[hash_parts(start) >> (64 - foreign_bits)];
  }

 private:
  static constexpr int foreign_bits = 8;

  std::mutex mutex_;
  std::map<const void*, Allocation*> by_address_;
  Allocation* spare_ = nullptr;  ///< A list, by `next`.
  std::array<Allocation, 1 << foreign_bits> foreign_;
};

}  // namespace kiln::detail
