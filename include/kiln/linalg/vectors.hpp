// Functions of whole vectors: products, lengths and reductions.
#pragma once

#include <kiln/linalg/lanewise.hpp>

namespace kiln {
namespace detail::linalg {

template <class V>
constexpr auto sum(const V& vector) {
  const auto v = read(vector);
  return read(sum_of<lane_count<V>>([&](int k) -> auto& { return v[k]; }));
}

template <class V>
constexpr auto any(const V& v) {
  return read(linalg::sum(cast_lanes<bool>(v)) != 0);
}

template <class V>
constexpr auto all(const V& v) {
  return read(linalg::sum(cast_lanes<bool>(v)) == lane_count<V>);
}

template <class A, class B>
constexpr auto dot(const A& left, const B& right) {
  static_assert(VecValue<A> && VecValue<B> && lane_count<A> == lane_count<B>,
                "kiln: dot needs two vectors of one length. To scale a vector, use *");
  const auto a = read(left);
  const auto b = read(right);
  return read(
      sum_of<lane_count<A>>([&](int k) { return multiply_lane{}(lane_at(a, k), lane_at(b, k)); }));
}

template <class A, class B>
constexpr auto cross(const A& left, const B& right) {
  constexpr int count = lane_count<A>;
  static_assert((count == 2 || count == 3) && lane_count<B> == count,
                "kiln: cross needs two vectors of 3 lanes, or two of 2. Build them from the lanes "
                "that you mean, as in Var<Vec<float, 3>>{v.x, v.y, v.z}");
  const auto a = read(left);
  const auto b = read(right);
  const auto area = [&](int i, int j) {
    return read(multiply_lane{}(lane_at(a, i), lane_at(b, j)) -
                multiply_lane{}(lane_at(a, j), lane_at(b, i)));
  };
  if constexpr (count == 2) {
    return area(0, 1);
  } else {
    return vec_from<count>([&](int k) { return area((k + 1) % 3, (k + 2) % 3); });
  }
}

// The squares of 16-bit floats would soon overflow, so these two compute in `float`.

template <class V>
auto length(const V& vector) {
  using T = Real<LaneOf<V>>;
  const auto v = cast_lanes<Widened<T>>(vector);
  return read(kiln::cast<T>(kiln::sqrt(linalg::dot(v, v))));
}

template <class V>
auto normalize(const V& vector) {
  using T = Real<LaneOf<V>>;
  const auto v = cast_lanes<Widened<T>>(vector);
  return cast_lanes<T>(v * kiln::rsqrt(linalg::dot(v, v)));
}

/// Unlike `a + t * (b - a)`, this is exact at both ends.
template <class A, class B, class T>
constexpr auto lerp(const A& a, const B& b, const T& fraction) {
  const auto t = read(fraction);
  const auto from_a = a * (1 - t);
  return from_a + b * t;
}

/// A `T` of the kernel's, or a host number.
template <class T>
struct LerpOperand {
  template <AnyValue X>
    requires std::is_same_v<element_t<X>, T> || Arithmetic<Plain<X>>
  LerpOperand(X&& x, KILN_WHERE) : value(std::forward<X>(x), where) {}

  Var<T> value;
};

}  // namespace detail::linalg

/// The sum of the lanes, after C++'s promotions.
KILN_LINALG_FUNCTION(Vec, sum, 1, sum)

/// Whether any lane is not zero.
KILN_LINALG_FUNCTION(Vec, any, 1, any)

/// Whether no lane is zero.
KILN_LINALG_FUNCTION(Vec, all, 1, all)

KILN_LINALG_FUNCTION(Vec, dot, 2, dot)

/// The cross product. For vectors of two lanes it is the `z` component alone.
KILN_ALGEBRA_FUNCTION(Vec, cross, 2, cross)

KILN_ALGEBRA_FUNCTION(Vec, length, 1, length)
KILN_ALGEBRA_FUNCTION(Vec, normalize, 1, normalize)

/// `lerp(a, b, t)` is `a` where `t` is 0, and `b` where it is 1.
KILN_ALGEBRA_FUNCTION(Vec, lerp, 3, lerp)

// `lerp` of numbers in a kernel. Every operand needs a conversion, so a user's `lerp` wins.
#define KILN_DEFINE_LERP(T)                                                                     \
  template <class = void>                                                                       \
  Var<T> lerp(const detail::linalg::LerpOperand<T>& a, const detail::linalg::LerpOperand<T>& b, \
              const detail::linalg::LerpOperand<T>& t) {                                        \
    return detail::linalg::lerp(a.value, b.value, t.value);                                     \
  }
KILN_DEFINE_LERP(float)
KILN_DEFINE_LERP(double)
#undef KILN_DEFINE_LERP

}  // namespace kiln
