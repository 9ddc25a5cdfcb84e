// Scratch space for one call, which is on the stack unless it is large.
#pragma once

#include <cstddef>
#include <memory>
#include <type_traits>

#include <kiln/core/config.hpp>

namespace kiln::detail {

/// Its items start with no values. Boost's `small_vector` would do, but it is slow to parse, and
/// every header-only program would pay for that.
template <class T, std::size_t Capacity = 64>
  requires std::is_trivially_destructible_v<T>
class SmallBuffer : Immovable {
 public:
  explicit SmallBuffer(std::size_t count)
      : data_(count <= Capacity ? reinterpret_cast<T*>(storage_)
                                : std::allocator<T>().allocate(count)),
        count_(count) {}
  ~SmallBuffer() {
    if (count_ > Capacity) std::allocator<T>().deallocate(data_, count_);
  }

  T* data() const { return data_; }

 private:
  T* data_;
  std::size_t count_;
  alignas(T) std::byte storage_[Capacity * sizeof(T)];
};

}  // namespace kiln::detail
