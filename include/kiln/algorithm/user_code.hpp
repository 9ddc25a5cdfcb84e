// The user's functions in an algorithm. Each is first traced by itself, so that kiln can refuse
// what no schedule could run, and learn what the function does besides giving its value.
#pragma once

#include <array>

#include <kiln/algorithm/expression.hpp>
#include <kiln/launch/loops/parallel_loop.hpp>

namespace kiln::detail {

/// One element of an expression, as the body of a loop of rank 1 that takes no arguments.
template <Composite E>
std::shared_ptr<ParallelLoop> inspect_expression(const E& expression, SourceLocation where) {
  const auto body = [&] {
    std::array<NodeId, leaf_count<E>> leaves{};
    auto next = leaves.begin();
    for_each_leaf(expression, [&]<class Leaf>(const Leaf& /*leaf*/) {
      *next++ = declare_any_value(type_of<element_t<Leaf>>());
    });
    Builder::current().add_parameter(types::i64);
    return node_of(evaluate(expression, leaves.data()));
  };
  return trace_for(call_sites<is_stateless<E>, decltype(body)>(), {where},
                   [&] { return inspect_function("map", 1, where, body); });
}

/// The operation of a reduction or a scan. How often that runs is the algorithm's affair, so this
/// refuses one that would show it. It will run at least `calls` times.
template <class T, class Op>
std::shared_ptr<ParallelLoop> inspect_operation(const Op& op, Index calls, SourceLocation where) {
  const auto body = [&] {
    const Var<T> a(FromNode{declare_any_value(type_of<T>())});
    const Var<T> b(FromNode{declare_any_value(type_of<T>())});
    Builder::current().add_parameter(types::i64);
    return node_of(op(a, b));
  };
  auto function = trace_for(call_sites<is_stateless<Op>, decltype(body)>(), {where},
                            [&] { return inspect_function("operation", 1, where, body); });
  require_repeatable(*function,
                     "the operation of a reduction or a scan, which kiln may run more than once on "
                     "the same values. Move it into a map of the input");
  check_accesses(*function, {&calls, 1}, nullptr, where);
  return function;
}

}  // namespace kiln::detail
