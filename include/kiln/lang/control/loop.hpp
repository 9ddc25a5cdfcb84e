// Device loops: `range`, `while_`, `break_` and `continue_`.
#pragma once

#include <type_traits>
#include <utility>

#include <kiln/lang/control/branch.hpp>

namespace kiln {
namespace detail {

template <class T>
struct RangeCursor : LoopCursor {
  using LoopCursor::LoopCursor;
  Var<T> operator*() const {
    return Var<T>(FromNode{Builder::current().convert(counter(), type_of<T>())});
  }
};

/// The type of `start + stop`, unless that is unsigned and the other bound may turn out negative.
template <class Start, class Stop, class A = element_t<Start>, class B = element_t<Stop>>
using CounterOf =
    std::conditional_t<MixedSigns<A, B> &&
                           KernelValue<std::conditional_t<SignedLike<A>, Start, Stop>>,
                       Index, decltype(Computed<A>{} + Computed<B>{})>;

/// Whether a loop can count in an `int` as far as this bound goes.
template <AnyValue Bound>
bool fits_int(const Bound& bound) {
  if constexpr (HostValue<Bound>) return fits<int>(bound);
  return std::is_same_v<std::common_type_t<element_t<Bound>, int>, int>;
}

/// An unsigned counter cannot reach a negative bound.
template <class T, class Bound>
void check_sign(const Bound& bound, SourceLocation where) {
  if constexpr (std::is_unsigned_v<T> && SignedLike<Bound>) {
    demand(fits<T>(bound), where,
           {"one bound of this range is ", static_cast<Index>(bound),
            ", but the other is unsigned. Convert that one with cast<Index>(...)"});
  }
}

}  // namespace detail

/// A device loop from `start` up or down to `stop`, which is excluded: `for (auto i : range(...))`.
template <detail::AnyValue Start, detail::AnyValue Stop, detail::AnyValue Step = int>
auto range(Start start, Stop stop, Step step = 1, KILN_WHERE) {
  using namespace detail;
  constexpr bool counts_integers = IntegerValue<Start> && IntegerValue<Stop> && IntegerValue<Step>;
  static_assert(counts_integers,
                "kiln: range counts in integers. Count steps and scale the counter, or use while_");
  using T = CounterOf<Start, Stop>;
  check_sign<T>(start, where);
  check_sign<T>(stop, where);
  // Mixed signs make `T` an `Index`, but the loop counts in 32 bits if both bounds fit an `int`.
  const bool is_narrow = MixedSigns<element_t<Start>, element_t<Stop>> && std::is_signed_v<T> &&
                         fits_int(start) && fits_int(stop);
  const Builder builder = Builder::current(where);
  const Type& counter = is_narrow ? types::i32 : type_of<T>();
  const NodeId first = builder.convert(node_saturated<T>(std::move(start)), counter);
  const NodeId last = builder.convert(node_saturated<T>(std::move(stop)), counter);
  using Stride =
      std::conditional_t<MixedSigns<Index, element_t<Step>> && sizeof(element_t<Step>) == 8,
                         std::uint64_t, Index>;
  return LoopRange<RangeCursor<T>>(first, last, node_as<Stride>(std::move(step)));
}

/// A device loop from 0 to `stop - 1`.
template <detail::AnyValue Stop>
auto range(Stop stop, KILN_WHERE) {
  return range(0, std::move(stop), 1, where);
}

/// A device loop that runs `body` for as long as the lambda `condition` returns true.
template <class C, class F>
void while_(C&& condition, F&& body, KILN_WHERE) {
  if constexpr (!detail::ValueLambda<C>) {
    static_assert(detail::always_false<C>,
                  "kiln: the condition of while_ must be a lambda, so that each trip evaluates it "
                  "again: while_([&] { return i < n; }, [&] { ... })");
  } else {
    detail::record_while([&] { return detail::node_as<bool>(condition()); },
                         detail::checked_body(body), where);
  }
}

/// Leaves the nearest device loop.
inline void break_(KILN_WHERE) { detail::record_jump(detail::Jump::break_loop, where); }

/// Starts the next trip of the nearest device loop.
inline void continue_(KILN_WHERE) { detail::record_jump(detail::Jump::continue_loop, where); }

/// `break_()` in the threads for which `condition` holds.
inline void break_if(const detail::Condition& condition) {
  if_(condition, [] { break_(); });
}

/// `continue_()` in the threads for which `condition` holds.
inline void continue_if(const detail::Condition& condition) {
  if_(condition, [] { continue_(); });
}

}  // namespace kiln
