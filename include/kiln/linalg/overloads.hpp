// Public functions that give way to a user's function of the same name.
//
// Each takes one vector or matrix as a base class. An overload that takes that argument as it is,
// or as a template parameter, matches it better. So the user's function wins or, if another
// argument suits it less, the compiler reports an ambiguity.
#pragma once

#include <kiln/linalg/generic.hpp>

namespace kiln::detail::linalg {

template <class T, int N>
using HostVec = Lanes<T, N>;

template <class T, int N>
using KernelVec = Stored<Vec<T, N>>;

/// The argument that a base class is part of.
template <class T, int N>
constexpr const Vec<T, N>& whole(const HostVec<T, N>& base) {
  return static_cast<const Vec<T, N>&>(base);
}

template <class T, int N>
const Var<Vec<T, N>>& whole(const KernelVec<T, N>& base) {
  return static_cast<const Var<Vec<T, N>>&>(base);
}

/// The base class is that of the first operand with the highest priority. A user's function may
/// have to convert a host vector to a `Var`, so a kernel's vector goes before it.
template <class X>
inline constexpr int priority = VecValue<X> ? (KernelValue<X> ? 2 : 1) : 0;

template <class T, int N>
inline constexpr int priority<HostVec<T, N>> = 1;

template <class T, int N>
inline constexpr int priority<KernelVec<T, N>> = 2;

template <class X, class Base>
concept Precedes = (NumberValue<X> || VecValue<X>) && (priority<X> < priority<Base>);

template <class X, class Base>
concept Follows = AnyValue<X> && (priority<X> <= priority<Base>);

}  // namespace kiln::detail::linalg

/// Defines `name` for a `Base`, and for operands before it whose `types`, `parameters` and
/// `arguments` stand in parentheses. It calls `function`, which is in `detail::linalg`.
#define KILN_YIELD(name, function, Base, types, parameters, arguments)                        \
  template <class T, int N,                                                                   \
            KILN_SPREAD types detail::linalg::Follows<detail::linalg::Base<T, N>>... Rest>    \
  constexpr auto name(KILN_SPREAD parameters const detail::linalg::Base<T, N>& x,             \
                      const Rest&... rest) {                                                  \
    return detail::linalg::function(KILN_SPREAD arguments detail::linalg::whole(x), rest...); \
  }
#define KILN_SPREAD(...) __VA_ARGS__
#define KILN_BEFORE(Base) detail::linalg::Precedes<detail::linalg::Base<T, N>>

// `KILN_YIELD_n` defines `name` for a `Base` in each of the first n places.
// clang-format off
#define KILN_YIELD_1(name, function, Base) KILN_YIELD(name, function, Base, (), (), ())
#define KILN_YIELD_2(name, function, Base) KILN_YIELD_1(name, function, Base) \
  KILN_YIELD(name, function, Base, (KILN_BEFORE(Base) A,), (const A& a,), (a,))
#define KILN_YIELD_3(name, function, Base) KILN_YIELD_2(name, function, Base) \
  KILN_YIELD(name, function, Base, (KILN_BEFORE(Base) A, KILN_BEFORE(Base) B,), \
             (const A& a, const B& b,), (a, b,))
#define KILN_YIELD_4(name, function, Base) KILN_YIELD_3(name, function, Base) \
  KILN_YIELD(name, function, Base, (KILN_BEFORE(Base) A, KILN_BEFORE(Base) B, KILN_BEFORE(Base) C,), \
             (const A& a, const B& b, const C& c,), (a, b, c,))
// clang-format on

/// Defines `name`, on the host and in kernels, for a `Vec` among its first `count` operands.
#define KILN_DEFINE_FOR_VEC(name, count, function) \
  KILN_YIELD_##count(name, function, HostVec) KILN_YIELD_##count(name, function, KernelVec)
