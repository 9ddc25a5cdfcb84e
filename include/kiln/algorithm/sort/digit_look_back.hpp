// How a tile of the sort learns how many keys with each digit the tiles before it have.
#pragma once

#include <kiln/ast/builder/untyped.hpp>

namespace kiln::detail::untyped::radix {

/// A thread's look-back for one digit. A tile's word holds a count above two bits of status. The
/// status counts on from pass to pass, so the words are cleared only once.
class DigitLookBack {
 public:
  static constexpr int status_bits = 2;

  DigitLookBack(const Span& words, const Value& pass)
      : words_(words), tile_(block_idx()), digit_(thread_idx()), stale_(as_word(pass % 2 * 2)) {
    Builder::current().program().waits_only_for_itself = true;
  }

  void announce(const Value& length) const {
    if_(tile_ > 0, [&] { publish(as_word(length), announced()); });
  }

  /// Where the tile's keys with this digit go. The first tile gives that as `first`, and others 0.
  Value find_start(const Value& length, const Value& first) const {
    constexpr int batch = 4;  // The tiles that it looks back over at once.
    const Span seen = local(words_.element_type(), {batch});
    Value start = first;
    Value tile = tile_ - 1;  // The next to add. It goes below 0 when there is none.
    const auto add_batch = [&] {
      for (const Value k : range(batch).unroll())
        seen[k] = atomic(Op::atomic_load, words_(max(tile - k, 0), digit_));
      Value goes_on = true;
      for (const Value k : range(batch).unroll()) {
        const Value status = seen[k] % (1U << status_bits);
        if_(goes_on && status != stale_, [&] {
          start += seen[k] >> status_bits;
          tile = select(status == finished(), -1, tile - 1);
        });
        goes_on = goes_on && status == announced();
      }
    };
    while_([&] { return tile >= 0; }, add_batch);
    publish(start + length, finished());
    return start;
  }

 private:
  Value as_word(const Operand& number) const { return cast(words_.element_type(), number); }
  Value announced() const { return stale_ + 1; }
  Value finished() const { return stale_ ^ 2U; }
  void publish(const Value& count, const Value& status) const {
    atomic(Op::atomic_store, words_(tile_, digit_), {count << status_bits | status});
  }

  Span words_;
  Value tile_, digit_;
  Value stale_;  ///< The status that the last pass left.
};

}  // namespace kiln::detail::untyped::radix
