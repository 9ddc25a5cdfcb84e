// Values that are made once for each key, by whichever thread asks first.
#pragma once

#include <mutex>

#include <kiln/core/append_list.hpp>
#include <kiln/core/callback.hpp>

namespace kiln::detail {

/// For a few keys. Finding one takes no lock and allocates nothing, and values never move.
template <class Key, class Value>
class Memo {
 public:
  /// If `make` throws, the next call tries again.
  template <class Make>
  const Value& find_or_make(const Key& key, const Make& make) {
    const Value* known = find(key);
    return known != nullptr ? *known : add(key, make);
  }

 private:
  struct Entry {
    Key key;
    Value value;
  };

  const Value* find(const Key& key) const {
    for (const Entry& entry : entries_) {
      if (entry.key == key) return &entry.value;
    }
    return nullptr;
  }

  [[gnu::noinline]] const Value& add(const Key& key, Callback<Value()> make) {
    const std::lock_guard lock(mutex_);
    const Value* known = find(key);
    return known != nullptr ? *known : entries_.add({key, make()}).value;
  }

  std::recursive_mutex mutex_;  ///< `make` runs the user's code, which may ask for another key.
  AppendList<Entry> entries_;
};

}  // namespace kiln::detail
