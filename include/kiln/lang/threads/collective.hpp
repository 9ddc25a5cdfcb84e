// Reductions and scans over a warp or a block.
//
// `op` must be associative, and need not be commutative: values are combined in the order of their
// threads. Threads that have returned are left out.
#pragma once

#include <functional>
#include <type_traits>
#include <utility>

#include <kiln/ast/builder/threads.hpp>
#include <kiln/lang/threads/warp.hpp>

namespace kiln {
namespace detail {

/// `first` is the initial value of an exclusive scan.
template <class Combine, class X, class... First>
auto collective(Op op, Combine& combine, const ShuffleOptions& options, SourceLocation where,
                X&& value, First&&... first) {
  constexpr bool is_plus = std::is_same_v<Combine, std::plus<>>;
  // As in C++, a sum of narrow integers is an `int`.
  constexpr bool is_narrow = std::is_integral_v<element_t<X>> && sizeof(element_t<X>) < sizeof(int);
  using T = std::conditional_t<is_plus && is_narrow, int, element_t<X>>;
  static_assert(std::is_invocable_v<Combine&, Var<T>, Var<T>>,
                "kiln: the operation must take two kernel values and return one, as std::plus<>{} "
                "or [](auto a, auto b) { return max(a, b); } does");
  const auto on_nodes = [&](NodeId a, NodeId b) {
    Var<T> left(FromNode{a}), right(FromNode{b});
    return node_of(Var<T>(combine(left, right)));
  };
  const int width = checked_width(options.width, where);
  const NodeIds operands{options.mask.node(where),
                         variable_of(Var<T>(std::forward<X>(value), where)),
                         variable_of(Var<T>(std::forward<First>(first), where))...};
  return Var<T>(FromNode{record_collective(op, operands, width, {on_nodes, is_plus})});
}

}  // namespace detail

/// Combines the values of a warp's lanes, and gives each the result.
template <detail::AnyValue X, class Op = std::plus<>>
auto warp_reduce(X&& value, Op op = {}, const ShuffleOptions& options = {}, KILN_WHERE) {
  return detail::collective(detail::Op::warp_reduce, op, options, where, std::forward<X>(value));
}

/// Combines the values of a warp's lanes, up to and including this one's.
template <detail::AnyValue X, class Op = std::plus<>>
auto warp_scan(X&& value, Op op = {}, const ShuffleOptions& options = {}, KILN_WHERE) {
  return detail::collective(detail::Op::warp_scan, op, options, where, std::forward<X>(value));
}

/// Combines the values of a block's threads, and gives each the result.
template <detail::AnyValue X, class Op = std::plus<>>
auto block_reduce(X&& value, Op op = {}, KILN_WHERE) {
  return detail::collective(detail::Op::block_reduce, op, {}, where, std::forward<X>(value));
}

/// Combines the values of a block's threads, up to and including this one's.
template <detail::AnyValue X, class Op = std::plus<>>
auto block_scan(X&& value, Op op = {}, KILN_WHERE) {
  return detail::collective(detail::Op::block_scan, op, {}, where, std::forward<X>(value));
}

/// Combines `first` and the values of the block's threads before this one.
template <detail::AnyValue X, detail::ConvertsTo<element_t<X>> First, class Op = std::plus<>>
auto block_exclusive_scan(X&& value, First&& first, Op op = {}, KILN_WHERE) {
  return detail::collective(detail::Op::block_exclusive_scan, op, {}, where, std::forward<X>(value),
                            std::forward<First>(first));
}

}  // namespace kiln
