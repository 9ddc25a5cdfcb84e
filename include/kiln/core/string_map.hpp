// Tables keyed by text. They share one instantiation of the standard hash table, because each
// further one adds to the build time of every header-only program.
#pragma once

#include <string>
#include <string_view>
#include <unordered_map>

namespace kiln::detail {

using ErasedStringMap = std::unordered_map<std::string, void*>;

class StringSet {
 public:
  /// Returns whether `text` was new.
  bool insert(std::string_view text) { return table_.try_emplace(std::string(text)).second; }

 private:
  ErasedStringMap table_;
};

/// Values are made on first use and never move.
template <class Value>
class StringMap {
 public:
  StringMap() = default;
  StringMap(const StringMap&) = delete;
  StringMap& operator=(const StringMap&) = delete;
  ~StringMap() {
    for (auto& entry : table_) delete static_cast<Value*>(entry.second);
  }

  Value& operator[](std::string_view key) {
    void*& value = table_.try_emplace(std::string(key)).first->second;
    if (value == nullptr) value = new Value();
    return *static_cast<Value*>(value);
  }

 private:
  ErasedStringMap table_;
};

}  // namespace kiln::detail
