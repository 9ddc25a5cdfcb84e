// The functions and operators of numbers, on each lane of a `Vec`.
#pragma once

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

#include <kiln/lang/math/functions.hpp>
#include <kiln/lang/threads/atomic.hpp>
#include <kiln/linalg/overloads.hpp>

namespace kiln {
namespace detail {
namespace linalg {

template <class X>
concept LaneOperand = VecValue<X> || NumberValue<X>;

/// A scalar stands for every lane.
template <class X>
constexpr const auto& lane_at(const X& x, int k) {
  if constexpr (VecValue<X>) {
    return x[k];
  } else {
    return x;
  }
}

/// `function` of each lane. Where it gives pairs, as `sincos` does, this gives a pair of vectors.
template <class F, class... Xs>
constexpr auto map_lanes(F function, const Xs&... operands) {
  constexpr int count = std::max({lane_count<Xs>...});
  static_assert(((!VecValue<Xs> || lane_count<Xs> == count) && ...),
                "kiln: these vectors differ in length. Build one from the lanes that you mean, as "
                "in Var<Vec<float, 2>>{v.x, v.y}");
  const std::tuple<Like<element_t<Xs>, Xs>...> copies(operands...);
  const auto lane = [&](int k) {
    return std::apply([&](const auto&... x) { return function(lane_at(x, k)...); }, copies);
  };
  if constexpr (AnyValue<decltype(lane(0))>) {
    return vec_from<count>(lane);
  } else {
    const auto pairs = [&]<int... K>(std::integer_sequence<int, K...>) {
      return std::array{lane(K)...};
    }(std::make_integer_sequence<int, count>{});
    return std::pair{vec_from<count>([&](int k) { return pairs.data()[k].first; }),
                     vec_from<count>([&](int k) { return pairs.data()[k].second; })};
  }
}

template <class Function, class... Xs>
constexpr auto lift(const Xs&... operands) {
  return map_lanes(Function{}, operands...);
}

/// Makes a float of a host integer that meets one, as C++ would, but with no -Wconversion warning.
template <class Other, class X>
constexpr decltype(auto) converted_for(const X& x) {
  if constexpr (std::is_integral_v<X> && std::is_floating_point_v<Other>) {
    return static_cast<Other>(x);
  } else {
    return x;
  }
}

template <class To, class V>
constexpr auto cast_lanes(const V& v) {
  return map_lanes([](const auto& x) { return kiln::cast<To>(x); }, v);
}

}  // namespace linalg

// The arithmetic of <kiln/kiln.hpp> matches better, so these get only the operands that it refuses:
// lanes of two types, a float beside integers, or `bool`s that are used as numbers.
#define KILN_DEFINE_OPERATOR_FOR(Base, symbol, name)                        \
  template <class T, int N, linalg::LaneOperand B>                          \
    requires linalg::Follows<B, linalg::Base<T, N>>                         \
  constexpr auto operator symbol(const linalg::Base<T, N>& a, const B& b) { \
    return linalg::lift<linalg::name##_lane>(linalg::whole(a), b);          \
  }                                                                         \
  template <class T, int N, linalg::Precedes<linalg::Base<T, N>> A>         \
  constexpr auto operator symbol(const A& a, const linalg::Base<T, N>& b) { \
    return linalg::lift<linalg::name##_lane>(a, linalg::whole(b));          \
  }
#define KILN_DEFINE_OPERATOR(symbol, name)                    \
  namespace linalg {                                          \
  struct name##_lane {                                        \
    template <class A, class B>                               \
    constexpr auto operator()(const A& a, const B& b) const { \
      return converted_for<B>(a) symbol converted_for<A>(b);  \
    }                                                         \
  };                                                          \
  }                                                           \
  KILN_DEFINE_OPERATOR_FOR(HostVec, symbol, name)             \
  KILN_DEFINE_OPERATOR_FOR(KernelVec, symbol, name)
#define KILN_DEFINE_UPDATE(symbol, name)                                                     \
  template <class T, int N, linalg::LaneOperand B>                                           \
  Var<Vec<T, N>>& operator symbol##=(linalg::KernelVec<T, N>& a, const B & b) {              \
    auto& target = static_cast<Var<Vec<T, N>>&>(a);                                          \
    static_assert(std::is_same_v<linalg::LaneOf<decltype(target symbol b)>, T>,              \
                  "kiln: the result has lanes of another type. Write v = cast<T>(v " #symbol \
                  " x)");                                                                    \
    return target = linalg::cast_lanes<T>(target symbol b);                                  \
  }
#define KILN_DEFINE_UNARY(Base, symbol)                                                 \
  template <class T, int N>                                                             \
  constexpr auto operator symbol(const linalg::Base<T, N>& v) {                         \
    return linalg::map_lanes([](const auto& x) { return symbol x; }, linalg::whole(v)); \
  }
KILN_DEFINE_UNARY(HostVec, -)
KILN_DEFINE_UNARY(HostVec, !)
KILN_DEFINE_UNARY(KernelVec, -)
KILN_DEFINE_UNARY(KernelVec, !)
KILN_ARITHMETIC_OPERATORS(KILN_DEFINE_OPERATOR)
KILN_COMPARISON_OPERATORS(KILN_DEFINE_OPERATOR)
KILN_ARITHMETIC_OPERATORS(KILN_DEFINE_UPDATE)
#undef KILN_DEFINE_UNARY
#undef KILN_DEFINE_UPDATE
#undef KILN_DEFINE_OPERATOR
#undef KILN_DEFINE_OPERATOR_FOR

}  // namespace detail

#define KILN_DEFINE_LANE_FUNCTION(functor, function)                                     \
  namespace detail::linalg {                                                             \
  struct functor {                                                                       \
    constexpr auto operator()(const auto&... lanes) const { return function(lanes...); } \
  };                                                                                     \
  }
#define KILN_LIFT(name, count)                       \
  KILN_DEFINE_LANE_FUNCTION(name##_lane, kiln::name) \
  KILN_LINALG_FUNCTION(Vec, name, count, lift<detail::linalg::name##_lane>)
#define KILN_LIFT_FAST(name, count)                                                          \
  KILN_DEFINE_LANE_FUNCTION(fast_##name##_lane, fast::name)                                  \
  namespace fast {                                                                           \
  KILN_HOST_AND_KERNEL_OVERLOADS(Vec, name, count, lift<detail::linalg::fast_##name##_lane>) \
  }
KILN_ELEMENTWISE_MATH(KILN_LIFT)
KILN_FIXED_ARITY_MATH(KILN_LIFT)
KILN_PAIR_MATH(KILN_LIFT)
KILN_LIFT(select, 3)
KILN_FAST_MATH(KILN_LIFT_FAST)
KILN_FAST_INSTRUCTIONS(KILN_LIFT_FAST)
KILN_LIFT_FAST(divide, 2)
KILN_LIFT_FAST(sincos, 1)
#undef KILN_LIFT_FAST
#undef KILN_LIFT
#undef KILN_DEFINE_LANE_FUNCTION

/// Converts each lane to `To`.
template <detail::Scalar To, class T, int N>
constexpr Vec<To, N> cast(const detail::linalg::HostVec<T, N>& v) {
  return detail::linalg::cast_lanes<To>(detail::linalg::whole(v));
}

template <detail::Scalar To, class T, int N>
Var<Vec<To, N>> cast(const detail::linalg::KernelVec<T, N>& v) {
  return detail::linalg::cast_lanes<To>(detail::linalg::whole(v));
}

/// One atomic addition for each lane. Returns what the lanes held before.
template <class T, int N, detail::linalg::LaneOperand X>
Var<Vec<T, N>> atomic_add(detail::linalg::KernelVec<T, N>& target, const X& value,
                          AtomicOptions options = {}, KILN_WHERE) {
  using namespace detail::linalg;
  static_assert(!detail::VecValue<X> || lane_count<X> == N,
                "kiln: atomic_add needs a number, or a vector as long as the element");
  const auto addend = read(value);
  return vec_from<N>(
      [&](int k) { return kiln::atomic_add(target[k], lane_at(addend, k), options, where); });
}

}  // namespace kiln
