// The parameters of a lambda that mixes `auto` with types, or that is a set of overloads.
//
// A number that goes to a typed parameter must be checked and converted on the host. Such a
// parameter is found by calling with braces in its place, from which `auto` deduces nothing.
#pragma once

#include <type_traits>

#include <kiln/launch/arguments/kernel_argument.hpp>
#include <kiln/launch/arguments/signature.hpp>

namespace kiln::detail {

template <class... Ts>
struct TypeList {};

/// Converts to `Var<T>` and to no other.
template <class T>
struct Exactly {
  operator Var<T>() const;
};

template <class F, class Before, class After>
struct Probe;

template <class F, class... Before, class... After>
struct Probe<F, TypeList<Before...>, TypeList<After...>> {
  template <class T>
  static constexpr bool takes = requires(F& body, Before&... before, After&... after) {
    body(before..., {Exactly<T>{}}, after...);
  };
};

template <class From, class To>
concept LosesNothing = requires(From from) { To{from}; };

template <class T, bool Suits>
struct Candidate : std::bool_constant<Suits> {
  using Chosen = T;
};

/// The one type that the probe takes and that holds every `T`, or else the one that it takes at
/// all. With none or several, `T` stays, and C++ says what is wrong.
template <class Probe, class T, class... Candidates>
constexpr auto best_type() {
  constexpr int safe =
      (0 + ... + (Probe::template takes<Candidates> && LosesNothing<T, Candidates>));
  constexpr int taken = (0 + ... + Probe::template takes<Candidates>);
  if constexpr (safe == 1 || taken == 1) {
    using Best =
        std::disjunction<Candidate<Candidates, Probe::template takes<Candidates> &&
                                                   (safe == 0 || LosesNothing<T, Candidates>)>...>;
    return std::type_identity<typename Best::Chosen>{};
  } else {
    return std::type_identity<T>{};
  }
}

template <class Probe, class P>
struct TypedParameter : std::type_identity<P> {};

template <class Probe, Scalar T>
  requires(!Probe::template takes<T>)
struct TypedParameter<Probe, Var<T>> {
  using type =
      Var<typename decltype(best_type<Probe, T, bool, char, signed char, unsigned char, short,
                                      unsigned short, int, unsigned, long, unsigned long, long long,
                                      unsigned long long, float, double>())::type>;
};

template <class F, class Done, class... Rest>
struct Deduction;

template <class F, class... Done>
struct Deduction<F, TypeList<Done...>> : std::type_identity<Signature<Done...>> {};

template <class F, class... Done, class Next, class... Rest>
struct Deduction<F, TypeList<Done...>, Next, Rest...>
    : Deduction<F,
                TypeList<Done..., typename TypedParameter<
                                      Probe<F, TypeList<Done...>, TypeList<Rest...>>, Next>::type>,
                Rest...> {};

/// The `Signature` with which `F` takes these host arguments.
template <class F, class... Args>
using SignatureFor = typename Deduction<F, TypeList<>, ParameterOf<Rewritten<Args>>...>::type;

}  // namespace kiln::detail
