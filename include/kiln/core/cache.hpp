// Values that are made once for each key, by whichever thread asks first.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <type_traits>

#include <kiln/core/callback.hpp>
#include <kiln/core/config.hpp>

namespace kiln::detail {

/// Mixes integers, enums and pointers into a hash whose high bits depend on all of them.
template <class... Parts>
std::size_t hash_parts(Parts... parts) {
  std::size_t hash = 0;
  const auto mix = [&]<class Part>(Part part) {
    if constexpr (std::is_pointer_v<Part>) {
      hash ^= reinterpret_cast<std::size_t>(part);
    } else {
      hash ^= static_cast<std::size_t>(part);
    }
    hash *= 0x9E37'79B9'7F4A'7C15U;
  };
  (mix(parts), ...);
  return hash;
}

/// A key is a scalar, a contiguous range of scalars, or a struct with a `hash()`.
template <class Key>
std::size_t hash_key(const Key& key) {
  if constexpr (std::is_scalar_v<Key>) {
    return hash_parts(key);
  } else if constexpr (requires { key.hash(); }) {
    return key.hash();
  } else {
    return std::hash<std::string_view>{}(
        {reinterpret_cast<const char*>(key.data()), key.size() * sizeof(*key.data())});
  }
}

/// All of a `Cache` that does not depend on its types, so that a program compiles it once.
class CacheTable : Immovable {
 public:
  struct Entry {
    virtual ~Entry() = default;
    std::size_t hash = 0;
    std::uint64_t last_use = 0;
  };

  using Shared = std::shared_ptr<Entry>;

  /// With a capacity of 0 it keeps everything.
  KILN_API explicit CacheTable(std::size_t capacity);
  KILN_API ~CacheTable();

  KILN_API Shared find_or_make(std::size_t hash, Callback<bool(const Entry&)> matches,
                               Callback<Entry*()> make);

 private:
  struct State;
  State* const state_;
};

/// With a `Capacity`, it keeps at most that many values besides those that callers hold, and drops
/// the least recently used. Without one, the program's text must bound the number of keys.
template <class Key, class Value, std::size_t Capacity = 0>
class Cache {
 public:
  /// If `make` throws, the next call tries again. Finding a recent key takes no lock.
  template <class Make>
    requires(Capacity == 0)
  const Value& find_or_make(const Key& key, const Make& make) {
    const std::size_t hash = hash_key(key);
    std::atomic<const Entry*>& slot = recent_[hash >> (64 - slot_bits)];
    const Entry* entry = slot.load(std::memory_order_acquire);
    if (entry == nullptr || !(entry->key == key)) {
      entry = static_cast<const Entry*>(search(hash, key, make).get());
      slot.store(entry, std::memory_order_release);
    }
    return entry->value;
  }

  /// The value stays in the cache for at least as long as the result lives.
  template <class Make>
    requires(Capacity != 0)
  std::shared_ptr<Value> find_or_make(const Key& key, const Make& make) {
    const CacheTable::Shared entry = search(hash_key(key), key, make);
    return {entry, &static_cast<Entry&>(*entry).value};
  }

 private:
  struct Entry final : CacheTable::Entry {
    Entry(const Key& given, Callback<Value()> make) : key(given), value(make()) {}

    Key key;
    Value value;
  };

  [[gnu::noinline]] CacheTable::Shared search(std::size_t hash, const Key& key,
                                              Callback<Value()> make) {
    return table_.find_or_make(
        hash,
        [&](const CacheTable::Entry& entry) { return static_cast<const Entry&>(entry).key == key; },
        [&] { return new Entry(key, make); });
  }

  static constexpr int slot_bits = 4;

  CacheTable table_{Capacity};
  std::array<std::atomic<const Entry*>, Capacity == 0 ? 1 << slot_bits : 0> recent_{};
};

/// The capacity of each cache that grows with the kernels that a program makes.
inline constexpr std::size_t kept_kernels = 1024;

}  // namespace kiln::detail
