// Each construct of the language, written once for host values, kernel values and arrays.
#pragma once
// Compilers warn of much that is crossed here on purpose, such as an enum times a float.
#pragma GCC system_header

#include <kiln/algorithm.hpp>

#include "operands.hpp"

namespace conformance {

// Where C++ defines a result. `a` and `b` are a lane of each operand, and `R` is the type in which
// an operator computes on such lanes.

using Real = long double;

template <class T>
bool holds(Real value) {
  if constexpr (!kiln::detail::Integer<T> && !std::is_enum_v<T>) {
    return true;
  } else {
    static const auto all = edges<T>();
    static const auto ends = std::ranges::minmax(all, {}, [](T x) { return lanes_of(x)[0]; });
    return std::trunc(value) >= lanes_of(ends.min)[0] && std::trunc(value) <= lanes_of(ends.max)[0];
  }
}

template <class To, class From>
bool converts(Real value) {
  const bool has_range = std::is_same_v<To, Plain>;
  return !(kiln::detail::Floating<LaneOf<From>> || has_range) || holds<LaneOf<To>>(value);
}

template <class R>
bool is_defined(Real result) {
  return !std::is_signed_v<R> || holds<R>(result);
}

template <class R>
bool divides(Real a, Real b) {
  return kiln::detail::Floating<R> || (b != 0 && (b != -1 || (a != INT_MIN && a != LONG_MIN)));
}

template <class A, class B>
bool shifts(Real count) {
  return count >= 0 && count < (sizeof(LaneOf<A>) == 8 && !IsVec<B> ? 64 : 32);
}

/// A GPU may give either zero of two that differ in sign: see docs/math.md.
inline bool has_one_answer(Real a, Real b) {
  return a != b || std::signbit(a) == std::signbit(b) || !kiln::Device::current().is_gpu();
}

template <class A, class B>
struct Arithmetic : std::type_identity<void> {};
template <class A, class B>
  requires requires(A a, B b) { a + b; }
struct Arithmetic<A, B> : std::type_identity<decltype(A{} + B{})> {};

#define X std::forward<Left>(x)
#define Y std::forward<Right>(y)

/// `V<T>` is `T` or `Var<T>`. The construct is tried where `suits`, if C++ accepts it.
#define CONSTRUCT(text, suits, defined, ...)                                               \
  template <>                                                                              \
  struct Construct<__COUNTER__ - first_construct> {                                        \
    static constexpr const char* name = text;                                              \
    template <class A, class B>                                                            \
    static constexpr bool is_tried = suits;                                                \
    template <class A, class B, class R = typename Arithmetic<LaneOf<A>, LaneOf<B>>::type> \
    static bool is_defined_for(Real a, Real b) {                                           \
      return defined;                                                                      \
    }                                                                                      \
    template <template <class> class V, class A, class B, class Left, class Right>         \
    __VA_ARGS__                                                                            \
  };
#define EXPRESSION(suits, defined, ...)                                             \
  CONSTRUCT(                                                                        \
      #__VA_ARGS__, suits, defined,                                                 \
      static auto apply(Left&& x, Right&& y)->std::decay_t<decltype(__VA_ARGS__)> { \
        return __VA_ARGS__;                                                         \
      })
/// One that changes `z`, which starts as `x`.
#define UPDATE(suits, defined, ...)                                                             \
  CONSTRUCT(                                                                                    \
      #__VA_ARGS__, suits, defined,                                                             \
      requires(!kiln::detail::Elementwise<Left> && !kiln::detail::Elementwise<Right>) &&        \
          requires(V<A> z, Right y) { __VA_ARGS__; } static V<A> apply(Left && x, Right && y) { \
            V<A> z(X);                                                                          \
            __VA_ARGS__;                                                                        \
            return z;                                                                           \
          })

template <int K>
struct Construct;
inline constexpr int first_construct = __COUNTER__ + 1;

template <class A, class B>
concept Same = std::is_same_v<A, B>;
template <class... Ts>
concept Scalars = (kiln::detail::Scalar<Ts> && ...);
template <class... Ts>
concept Integers = (kiln::detail::Integer<Ts> && ...);
/// With mixed signs the host's result has another type. lang/mixed_signs tests those by value.
template <class A, class B>
concept OneSign = !kiln::detail::MixedSigns<A, B>;
template <class... Ts>
concept NoFloats = !(kiln::detail::Floating<LaneOf<Ts>> || ...);
template <class... Ts>
concept Any = true;

// clang-format off
#define OPERATOR(symbol, suits, defined, exact) \
  EXPRESSION((suits<A, B>), defined, X symbol Y) \
  UPDATE((suits<A, B> && requires(A a, B b) { a symbol b; }), (defined && converts<A, R>(exact * 1.01L)), z symbol##= Y)
OPERATOR(+, Any, is_defined<R>(a + b), (a + b))
OPERATOR(-, Any, is_defined<R>(a - b), (a - b))
OPERATOR(*, Any, is_defined<R>(a * b), (a * b))
OPERATOR(/, Any, divides<R>(a, b), (a / b))
OPERATOR(%, NoFloats, divides<R>(a, b), 0)
OPERATOR(&, NoFloats, true, 0)
OPERATOR(|, NoFloats, true, 0)
OPERATOR(^, NoFloats, true, 0)
OPERATOR(<<, NoFloats, (shifts<A, B>(b)), 0)
OPERATOR(>>, NoFloats, (shifts<A, B>(b)), 0)
#undef OPERATOR

EXPRESSION(true, true, X == Y)
EXPRESSION(true, true, X != Y)
EXPRESSION(true, true, X < Y)
EXPRESSION(true, true, X <= Y)
EXPRESSION(true, true, X > Y)
EXPRESSION(true, true, X >= Y)
EXPRESSION(true, true, X && Y)
EXPRESSION(true, true, X || Y)

EXPRESSION((Same<A, B>), true, +X)
EXPRESSION((Same<A, B>), is_defined<R>(-a), -X)
EXPRESSION((Same<A, B> && !Same<A, bool> && NoFloats<A>), true, ~X)
EXPRESSION((Same<A, B>), true, !X)
UPDATE((Same<A, B>), is_defined<R>(a + 1), ++z)
UPDATE((Same<A, B>), is_defined<R>(a - 1), --z)
UPDATE((Same<A, B>), is_defined<R>(a + 1), z = z++)
UPDATE((Same<A, B>), is_defined<R>(a - 1), z--)

UPDATE(true, (converts<A, B>(b)), z = Y)
UPDATE((std::is_convertible_v<B, A> || IsVec<A>), (converts<A, B>(b)), z = V<A>(Y))
EXPRESSION((requires(B b) { static_cast<A>(b); } && Same<A, Sample> == Same<B, Sample>), (converts<A, B>(b)), kiln::cast<A>(Y))
EXPRESSION((sizeof(A) == sizeof(B) && !Same<A, bool> && !Same<A, Plain>), true, kiln::bit_cast<A>(V<B>(Y)))
EXPRESSION((requires(A a, B b) { true ? a : b; }), true, kiln::select(V<bool>(false), X, Y))

EXPRESSION((IsVec<A> && Scalars<B>), is_defined<R>(a - b), V<A>(X).y - Y < 0)
EXPRESSION((IsVec<A> && Same<B, bool>), true, V<A>(X)[V<B>(Y)])
UPDATE((IsVec<A> && Scalars<B>), (converts<A, B>(b)), z.x = Y)
UPDATE((Same<A, Sample> && Scalars<B>), (converts<short, B>(b)), z.count = Y)
UPDATE((Same<A, Sample> && Scalars<B>), b == b, z.weight -= z.tag * V<double>(Y))

EXPRESSION((Scalars<A, B>), true, kiln::min(X, Y))
EXPRESSION((Scalars<A, B>), true, kiln::max(X, Y))
EXPRESSION((Scalars<A, B>), true, kiln::minimum(X, Y))
EXPRESSION((Scalars<A, B>), true, kiln::maximum(X, Y))
EXPRESSION((Scalars<A, B>), b <= 100 && has_one_answer(a, b), kiln::clamp(X, Y, 100))
EXPRESSION((Scalars<A, B> && OneSign<A, B>), divides<R>(a, b), kiln::floor_div(X, Y))
EXPRESSION((Scalars<A, B> && OneSign<A, B>), divides<R>(a, b), kiln::floor_mod(X, Y))
EXPRESSION((Integers<A, B> && OneSign<A, B>), divides<R>(a, b), kiln::ceil_div(X, Y))
EXPRESSION((Integers<A, B> && OneSign<A, B>), true, kiln::mulhi(X, Y))
EXPRESSION((Scalars<A, B>), true, kiln::fmod(X, Y))
EXPRESSION((Scalars<A, B>), a == a && b == b, kiln::copysign(X, Y))
EXPRESSION((Same<A, B> && Scalars<A>), is_defined<R>(-a), kiln::abs(X))
EXPRESSION((Same<A, B> && Scalars<A>), true, kiln::sqrt(X))
EXPRESSION((Same<A, B> && Scalars<A>), true, kiln::floor(X))
EXPRESSION((Same<A, B> && Scalars<A>), true, kiln::round(X))
EXPRESSION((Same<A, B> && Scalars<A>), true, kiln::isnan(X))
EXPRESSION((Same<A, B> && Integers<A>), true, kiln::popc(X))
// clang-format on

inline constexpr int construct_count = __COUNTER__ - first_construct;

#undef UPDATE
#undef EXPRESSION
#undef CONSTRUCT
#undef Y
#undef X

}  // namespace conformance
