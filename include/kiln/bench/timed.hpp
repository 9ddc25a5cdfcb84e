// How a kernel measures itself: clocks, timed regions, and values that no compiler may drop.
#pragma once

#include <concepts>
#include <utility>

#include <kiln/lang/threads/sync.hpp>
#include <kiln/lang/values/var.hpp>

namespace kiln::bench {

namespace detail {

using namespace kiln::detail;

KILN_API NodeId record_timed(Callback<void()> body, SourceLocation where);

}  // namespace detail

/// The multiprocessor's cycles. On the CPU device, those of the host's time-stamp counter.
inline Var<std::int64_t> cycle_count(KILN_WHERE) {
  return detail::perform<std::int64_t>(detail::Op::cycle_count, {}, where);
}

/// Nanoseconds, on one clock for the whole device.
inline Var<std::int64_t> global_timer(KILN_WHERE) {
  return detail::perform<std::int64_t>(detail::Op::global_timer, {}, where);
}

/// The multiprocessor, or the host's core, that runs this thread.
inline Var<int> sm_id(KILN_WHERE) { return detail::perform<int>(detail::Op::sm_id, {}, where); }

/// Makes the kernel work out `value`, though nothing uses it.
template <detail::AnyValue X>
void keep(X&& value, KILN_WHERE) {
  using namespace detail;
  perform(Op::keep, {node_as<element_t<X>>(std::forward<X>(value), where)}, where);
}

/// `value`, of which no compiler then knows anything.
template <detail::AnyValue X>
Var<element_t<X>> opaque(X&& value, KILN_WHERE) {
  using namespace detail;
  const NodeId given = node_as<element_t<X>>(std::forward<X>(value), where);
  return perform<element_t<X>>(Op::conceal, {given, Builder::current().constant(types::boolean, 1)},
                               where);
}

/// Runs `body`, and returns this thread's cycles in it. `Mode::cycles` reports them too.
template <class Body>
Var<std::int64_t> timed(Body&& body, KILN_WHERE) {
  if constexpr (requires {
                  { body() } -> std::same_as<void>;
                }) {
    return Var<std::int64_t>(detail::FromNode{detail::record_timed([&] { body(); }, where)});
  } else {
    static_assert(detail::always_false<Body>,
                  "kiln: timed takes a lambda with no parameters and no result. Assign to a Var "
                  "from before it, or pass the value to bench::keep");
    return {};
  }
}

}  // namespace kiln::bench
