// Public functions that give way to a user's function of the same name.
//
// Each takes one vector or matrix as a base class. An overload that takes that argument as it is,
// or as a template parameter, matches it better. So the user's function wins or, if another
// argument suits it less, the compiler reports an ambiguity.
//
// A user's function that must convert every host vector, say to a `Var`, would lose whatever the
// signature here. So each function has a twin in `detail::unqualified`, which only an unqualified
// call finds, and prefers. The twin refuses the call if it can see such a function of the user's.
#pragma once

#include <type_traits>

#include <kiln/linalg/generic.hpp>

// Argument-dependent lookup reaches a user's functions through types that are declared beside them.
struct KilnGlobalScope;
namespace {  // NOLINT(cert-dcl59-cpp, google-build-namespaces)
struct KilnUnnamedScope;
}

namespace kiln::detail::linalg {

using detail::VecValue;

template <class T, int N>
using HostVec = Lanes<T, N>;

template <class T, int N>
using KernelVec = Stored<Vec<T, N>>;

template <class T, int N>
using UnqualifiedVec = unqualified::Searched<HostVec<T, N>>;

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

template <class Base>
inline constexpr int priority<unqualified::Searched<Base>> = priority<Base>;

template <class X, class Base>
concept Precedes = (NumberValue<X> || VecValue<X>) && (priority<X> < priority<Base>);

template <class X, class Base>
concept Follows = AnyValue<X> && (priority<X> <= priority<Base>);

}  // namespace kiln::detail::linalg

namespace kiln::detail::unqualified {

/// Stands for an `X` in a search for the user's functions, and converts to all that an `X` does.
/// The indirection keeps kiln's own namespace out of that search.
template <class X>
struct Hidden {
  struct Converter {
    template <class To>
      requires std::is_convertible_v<const X&, To>
    operator To() const;
  };
};

/// The default arguments bring the global and the unnamed namespace into the search.
template <class Converter, class = KilnGlobalScope, class = KilnUnnamedScope>
struct Probe : Converter {};

}  // namespace kiln::detail::unqualified

// <kiln/linalg.hpp> undefines these macros.

#define KILN_UNPARENTHESISE(...) __VA_ARGS__
#define KILN_EARLIER_OPERAND(Base) detail::linalg::Precedes<detail::linalg::Base<T, N>>

/// Defines one overload of `name`, which calls `function`. It takes a `Base`, after the operands
/// whose `types`, `parameters` and `arguments` stand in parentheses.
#define KILN_LINALG_OVERLOAD(name, function, Base, types, parameters, arguments)                   \
  template <class T, int N,                                                                        \
            KILN_UNPARENTHESISE types detail::linalg::Follows<detail::linalg::Base<T, N>>... Rest> \
  constexpr auto name(KILN_UNPARENTHESISE parameters const detail::linalg::Base<T, N>& x,          \
                      const Rest&... rest) {                                                       \
    return function(KILN_UNPARENTHESISE arguments detail::linalg::whole(x), rest...);              \
  }

// `KILN_OVERLOADS_n` defines `name` for a `Base` in each of the first n places.
// clang-format off
#define KILN_OVERLOADS_1(name, function, Base) KILN_LINALG_OVERLOAD(name, function, Base, (), (), ())
#define KILN_OVERLOADS_2(name, function, Base) KILN_OVERLOADS_1(name, function, Base) \
  KILN_LINALG_OVERLOAD(name, function, Base, (KILN_EARLIER_OPERAND(Base) A,), (const A& a,), (a,))
#define KILN_OVERLOADS_3(name, function, Base) KILN_OVERLOADS_2(name, function, Base) \
  KILN_LINALG_OVERLOAD(name, function, Base, (KILN_EARLIER_OPERAND(Base) A, KILN_EARLIER_OPERAND(Base) B,), \
                (const A& a, const B& b,), (a, b,))
#define KILN_OVERLOADS_4(name, function, Base) KILN_OVERLOADS_3(name, function, Base) \
  KILN_LINALG_OVERLOAD(name, function, Base, \
                (KILN_EARLIER_OPERAND(Base) A, KILN_EARLIER_OPERAND(Base) B, KILN_EARLIER_OPERAND(Base) C,), \
                (const A& a, const B& b, const C& c,), (a, b, c,))
// clang-format on

/// Defines `name`, on the host and in kernels, for a `Kind` among its first `count` operands. That
/// is `Vec` or `Mat`. It calls `function`, which is in `detail::linalg`.
#define KILN_HOST_AND_KERNEL_OVERLOADS(Kind, name, count, function)  \
  KILN_OVERLOADS_##count(name, detail::linalg::function, Host##Kind) \
      KILN_OVERLOADS_##count(name, detail::linalg::function, Kernel##Kind)

/// Defines the host and kernel overloads in `namespace kiln`, and their twin. The deleted function
/// hides kiln's overloads from the twin's search.
#define KILN_LINALG_FUNCTION(Kind, name, count, function)                      \
  KILN_HOST_AND_KERNEL_OVERLOADS(Kind, name, count, function)                  \
  namespace detail::unqualified {                                              \
  void name() = delete;                                                        \
  template <class... Xs>                                                       \
  constexpr auto checked_##name(const Xs&... operands) {                       \
    static_assert(                                                             \
        !requires(Probe<typename Hidden<Xs>::Converter>... x) { name(x...); }, \
        "kiln: your own " #name " takes these host values too. Write ::" #name \
        " for yours, or kiln::" #name);                                        \
    return linalg::function(operands...);                                      \
  }                                                                            \
  KILN_OVERLOADS_##count(name, checked_##name, Unqualified##Kind)              \
  }

/// `KILN_LINALG_FUNCTION`, for a function that has no form for arrays. It also reads captured
/// elements such as `p[0]`, which have no base class to match, unless it can see a function of the
/// user's for them.
#define KILN_ALGEBRA_FUNCTION(Kind, name, count, function)                          \
  KILN_LINALG_FUNCTION(Kind, name, count, function)                                 \
  namespace detail::unqualified {                                                   \
  using linalg::Kind##Value;                                                        \
  template <class... Xs>                                                            \
  concept reads_for_##name =                                                        \
      ((CapturedValue<Xs> && Kind##Value<Xs>) || ...) &&                            \
      !((KernelValue<Xs> && Kind##Value<Xs>) || ...) &&                             \
      !requires(Probe<typename Hidden<Plain<Xs>>::Converter>... x) { name(x...); }; \
  }                                                                                 \
  template <detail::AnyValue... Xs>                                                 \
    requires(detail::unqualified::reads_for_##name<Xs...>)                          \
  auto name(Xs&&... operands) {                                                     \
    return detail::linalg::function(                                                \
        detail::Like<element_t<Xs>, Xs>(std::forward<Xs>(operands))...);            \
  }
