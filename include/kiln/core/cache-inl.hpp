#pragma once

#include <algorithm>
#include <mutex>
#include <vector>

#include <kiln/core/cache.hpp>

namespace kiln::detail {

struct CacheTable::State {
  auto first_with(std::size_t hash) {
    return std::partition_point(entries.begin(), entries.end(),
                                [&](const Shared& entry) { return entry->hash < hash; });
  }

  Shared find(std::size_t hash, Callback<bool(const Entry&)> matches) {
    const std::lock_guard lock(mutex);
    for (auto each = first_with(hash); each != entries.end() && (*each)->hash == hash; ++each) {
      if (!matches(**each)) continue;
      (*each)->last_use = ++uses;
      return *each;
    }
    return nullptr;
  }

  /// Drops a quarter of the capacity at once, since destroying a kernel waits for its device.
  void evict(std::vector<Shared>& evicted) {
    const std::size_t room = (capacity + 3) / 4;
    const auto is_unheld = [](const Shared& entry) { return entry.use_count() == 1; };
    const auto goes_first = [&](const Shared& a, const Shared& b) {
      return is_unheld(a) && (!is_unheld(b) || a->last_use < b->last_use);
    };
    const auto unheld = std::count_if(entries.begin(), entries.end(), is_unheld);
    for (auto left = static_cast<std::size_t>(unheld); left > capacity - room; --left) {
      const auto oldest = std::min_element(entries.begin(), entries.end(), goes_first);
      evicted.push_back(std::move(*oldest));
      entries.erase(oldest);
    }
    next_eviction = entries.size() + room;
  }

  const std::size_t capacity;
  std::recursive_mutex making{};  ///< `make` runs the user's code, which may ask for another key.
  std::mutex mutex{};             ///< Guards the rest. No value is made or destroyed under it.
  std::vector<Shared> entries{};  ///< In the order of their hashes.
  std::uint64_t uses = 0;
  std::size_t next_eviction = capacity;
};

KILN_API CacheTable::CacheTable(std::size_t capacity) : state_(new State{capacity}) {}
KILN_API CacheTable::~CacheTable() { delete state_; }

KILN_API CacheTable::Shared CacheTable::find_or_make(std::size_t hash,
                                                     Callback<bool(const Entry&)> matches,
                                                     Callback<Entry*()> make) {
  State& table = *state_;
  if (Shared known = table.find(hash, matches)) return known;
  std::vector<Shared> evicted;  // Destroyed after both locks are.
  const std::lock_guard making(table.making);
  if (Shared known = table.find(hash, matches)) return known;
  Shared made(make());
  const std::lock_guard lock(table.mutex);
  if (table.capacity != 0 && table.entries.size() >= table.next_eviction) table.evict(evicted);
  made->hash = hash;
  made->last_use = ++table.uses;
  table.entries.insert(table.first_with(hash), Shared(made));
  return made;
}

}  // namespace kiln::detail
