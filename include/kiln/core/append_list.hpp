// A list that threads read without a lock.
#pragma once

#include <atomic>
#include <utility>

namespace kiln::detail {

/// Items never move and are never removed. Callers of `add` hold a lock of their own.
template <class Item>
class AppendList {
  struct Link {
    Item item;
    const Link* next;
  };

 public:
  struct Iterator {
    const Link* link;

    const Item& operator*() const { return link->item; }
    void operator++() { link = link->next; }
    bool operator==(const Iterator&) const = default;
  };

  AppendList() = default;
  AppendList(const AppendList&) = delete;
  AppendList& operator=(const AppendList&) = delete;
  ~AppendList() {
    for (const Link* link = head_.load(); link != nullptr;) delete std::exchange(link, link->next);
  }

  const Item& add(Item item) {
    const auto* link = new Link{std::move(item), head_.load()};
    head_.store(link, std::memory_order_release);
    return link->item;
  }

  Iterator begin() const { return {head_.load(std::memory_order_acquire)}; }
  Iterator end() const { return {nullptr}; }

 private:
  std::atomic<const Link*> head_{nullptr};
};

}  // namespace kiln::detail
