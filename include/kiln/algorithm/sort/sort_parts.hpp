// One pass of the sort on the CPU device's cores. The keys are cut into parts, and each block has
// one thread, which goes through its part in order.
#pragma once

#include <kiln/algorithm/sort/sort_tile.hpp>

namespace kiln::detail::untyped::radix {

/// How many keys of this block's part have each digit.
inline Span count_part(const KeyOrder& order, const Span& keys, const Value& pass) {
  Span counts = local(types::i64, {digit_count});
  for (const Value digit : range(digit_count)) counts[digit] = 0;
  for (const Value k : own_part(keys.size())) counts[order.digit(keys[k], pass)] += 1;
  return counts;
}

/// Moves this block's part to its places in `to`. `counts` has a row from `count_part` for each
/// part, unless there is only one.
inline void scatter_part(const KeyOrder& order, const Pairs& to, const Pairs& from,
                         const Span& counts, const Value& pass) {
  const Span totals = local(types::i64, {digit_count}), next = local(types::i64, {digit_count});
  for (const Value digit : range(digit_count)) totals[digit] = next[digit] = 0;
  const auto count_own = [&] {
    const Span own = count_part(order, from.keys, pass);
    for (const Value digit : range(digit_count)) totals[digit] = own[digit];
  };
  if_(grid_dim() == 1, count_own, [&] {
    for (const Value part : range(grid_dim())) {
      for (const Value digit : range(digit_count)) {
        const Value count = counts(part, digit);
        totals[digit] += count;
        next[digit] += select(part < block_idx(), count, 0);
      }
    }
  });
  Value smaller = Index{0};
  for (const Value digit : range(digit_count)) {
    next[digit] += smaller;
    smaller += totals[digit];
  }
  for (const Value k : own_part(from.keys.size())) {
    const Value key = from.keys[k];
    const Value digit = order.digit(key, pass), place = next[digit];
    next[digit] = place + 1;
    to.keys[place] = key;
    if (from.values) (*to.values)[place] = (*from.values)[k];
  }
}

}  // namespace kiln::detail::untyped::radix
