// From the arguments of a launch to the parameters of a lambda that has `auto`, or overloads.
#pragma once

#include <type_traits>
#include <utility>

#include <kiln/launch/arguments/signature.hpp>

namespace kiln::detail {

/// What `kernel_argument(host)` gives, if the argument's own namespace has such a function, and
/// else the argument. A temporary result lasts until the launch has been queued.
template <class Host>
decltype(auto) rewritten(Host& host) {
  if constexpr (requires { kernel_argument(host); }) {
    return kernel_argument(host);
  } else {
    return host;
  }
}

template <class Host>
using Rewritten = decltype(detail::rewritten(std::declval<Host&>()));

template <class... Ts>
struct TypeList {};

/// Converts to `Var<T>` and to no other.
template <class T>
struct Exactly {
  operator Var<T>() const;
};

/// Asks whether `F` takes a `Var<T>` between the parameters `Before` and `After`. The braces around
/// that argument keep an `auto` parameter from matching.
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
struct TypeCandidate : std::bool_constant<Suits> {
  using Chosen = T;
};

/// The only candidate that the probe takes and that holds every value of `T`, or else the only one
/// that the probe takes. If there are none or several, the result is `T`, and the call decides.
template <class Probe, class T, class... Candidates>
constexpr auto best_type() {
  constexpr int safe =
      (0 + ... + (Probe::template takes<Candidates> && LosesNothing<T, Candidates>));
  constexpr int taken = (0 + ... + Probe::template takes<Candidates>);
  if constexpr (safe == 1 || taken == 1) {
    using Best = std::disjunction<
        TypeCandidate<Candidates, Probe::template takes<Candidates> &&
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
