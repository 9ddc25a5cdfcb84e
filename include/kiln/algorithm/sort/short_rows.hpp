// Sorts short rows by counting: each key has a thread, which counts the keys that come before it.
#pragma once

#include <kiln/algorithm/sort/key_order.hpp>
#include <kiln/launch/launch.hpp>

namespace kiln::detail::untyped::radix {

/// One thread's key.
struct ShortRows {
  static constexpr int longest = 256;

  static Launch launch(Index rows, Index length, SourceLocation where) {
    const Index each = std::max<Index>(longest / length, 1);  // A rehearsal has any length.
    return {.grid = blocks_for(rows, each), .block = {length, each}, .origin = {where}};
  }

  explicit ShortRows(const Span& keys)
      : row(as_index(block_idx()) * block_dim(1) + thread_idx(1)),
        exists(row < keys.extent(0)),
        key(zero(keys.element_type())) {
    if_(exists, [&] { key = keys(row, thread_idx()); });
  }

  /// The key's place in its sorted row. All threads must call this, since it has a barrier.
  Value find_place(const KeyOrder& order) const {
    // With its position below it, each key is distinct.
    const bool has_room = order.type.size < 8;
    const Type& word = order.type.size <= 2 ? types::u32 : types::u64;
    const Span all = shared(word, {longest});
    const Value first = thread_idx(1) * block_dim(), bits = cast(word, order.bits(key));
    const Value own = has_room ? bits * longest + as_unsigned(thread_idx()) : Value(bits);
    all[first + thread_idx()] = own;
    syncthreads();
    Value place = 0;
    for (const Value k : range(block_dim()).unroll(8)) {
      const Value other = all[first + k];
      place += as_int(has_room ? other < own : select(k < thread_idx(), other <= own, other < own));
    }
    return place;
  }

  Value row, exists, key;
};

}  // namespace kiln::detail::untyped::radix
