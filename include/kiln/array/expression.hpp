// Array expressions as the host holds them: a tree of functions over views and scalars.
#pragma once

#include <algorithm>
#include <boost/hana/at.hpp>
#include <boost/hana/basic_tuple.hpp>
#include <boost/hana/unpack.hpp>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include <kiln/array/operands.hpp>
#include <kiln/launch/loops/call_sites.hpp>

namespace kiln::detail {

/// A temporary array, such as `sum(x)` in `x / sum(x)`. It lives as long as its expression.
template <class T, int N>
struct KeptArray : View<const T, N> {
  explicit KeptArray(std::shared_ptr<const Array<T, N>> array)
      : View<const T, N>(view_of(*array)), owner(std::move(array)) {}

  std::shared_ptr<const Array<T, N>> owner;
};

template <class F, class... Terms>
inline constexpr bool has_elements<ArrayExpression<F, Terms...>> = true;

template <class X>
inline constexpr int rank_of = 0;
template <Elementwise X>
inline constexpr int rank_of<X> = Plain<X>::rank;

// A function of elements has the rank that its terms broadcast to, and only their leaves.
// Reductions and gathers specialise these three traits.

template <class F, class... Terms>
inline constexpr int result_rank = std::max({0, rank_of<Terms>...});
template <class F, class... Terms>
struct ElementOfCall : std::invoke_result<const F&, Var<element_t<Terms>>...> {};
template <class F>
inline constexpr std::size_t own_leaf_count = 0;

template <class T>
inline constexpr bool is_device_element<KeptArray<T, 0>> = true;
template <class F, class... Terms>
inline constexpr bool is_device_element<ArrayExpression<F, Terms...>> =
    result_rank<F, Terms...> == 0;

/// Operands that make an expression of one element, and those that make a larger one.
template <class... Xs>
concept ElementOperands = ArrayOperands<Xs...> && ((rank_of<Xs> == 0) && ...);
template <class... Xs>
concept WholeArrayOperands = ArrayOperands<Xs...> && !ElementOperands<Xs...>;

/// The leaves of an expression are its views and its scalars, from left to right.
template <class X>
inline constexpr std::size_t leaf_count = 1;
template <class F, class... Terms>
inline constexpr std::size_t leaf_count<ArrayExpression<F, Terms...>> =
    (leaf_count<Terms> + ... + own_leaf_count<F>);

template <class F, class... Terms>
inline constexpr bool is_stateless<ArrayExpression<F, Terms...>> =
    is_stateless<F> && ((!Composite<Terms> || is_stateless<Terms>) && ...);

namespace elementwise {

/// Tells kiln's functors from a user's: only argument-dependent lookup finds this declaration.
void is_kilns_own(const auto& function);

}  // namespace elementwise

template <class F>
concept OwnFunction = requires(const F& function) { is_kilns_own(function); };

/// Whether a term may run a function of the user's: that of a `map`, or an operator of a struct.
template <class X>
inline constexpr bool has_user_code = !Scalar<element_t<X>>;
template <class F, class... Terms>
inline constexpr bool has_user_code<ArrayExpression<F, Terms...>> =
    own_leaf_count<F> != 0
        ? !Scalar<std::remove_cv_t<std::remove_pointer_t<element_t<ArrayExpression<F, Terms...>>>>>
        : !OwnFunction<F> || (has_user_code<Terms> || ...);

template <class X>
concept UserExpression = Composite<X> && has_user_code<X>;

template <class F>
concept IsGather = requires { typename F::Gathers; };

/// `function` applied to each element of `terms`, which broadcast as in NumPy.
template <class F, class... Terms>
struct ArrayExpression {
  using value_type = element_t<typename ElementOfCall<F, Terms...>::type>;
  static constexpr int rank = result_rank<F, Terms...>;

  explicit operator bool() const {
    static_assert(
        always_false<F>,
        "kiln: this condition is on the device. In a kernel's lambda, use if_ or select. On the "
        "host, fetch it with .item(), as in any(x > 0).item() or sum(x).item() > 0");
    return false;
  }

  // A gather looks like a place, as it is in NumPy.
  template <class X>
    requires IsGather<F>
  void operator=(X&& /*values*/) {
    static_assert(
        always_false<X>,
        "kiln: a[indices] is only read. Write to those rows in a parallel_for: a[indices[i]] = v");
  }
  template <class X>
    requires IsGather<F>
  void operator+=(X&& /*values*/) const {
    static_assert(always_false<X>,
                  "kiln: a[indices] is only read. Write scatter_add(a, indices, values)");
  }

  [[no_unique_address]] F function;
  boost::hana::basic_tuple<Terms...> terms;
};

/// What an expression keeps of an operand: a read-only view, a scalar, or another expression.
template <ElementwiseOrScalar X>
auto term_of(X&& operand) {
  if constexpr (!DeviceArray<Plain<X>>) {
    return Plain<X>(std::forward<X>(operand));
  } else if constexpr (OwningArray<X> && !std::is_lvalue_reference_v<X>) {
    return KeptArray(std::make_shared<const Plain<X>>(std::forward<X>(operand)));
  } else {
    return View<const element_t<X>, rank_of<X>>(view_of(operand));
  }
}

template <class F, class... Xs>
auto combine(F function, Xs&&... operands) {
  using Terms = boost::hana::basic_tuple<decltype(term_of(std::declval<Xs>()))...>;
  return ArrayExpression<F, decltype(term_of(std::declval<Xs>()))...>{
      std::move(function), Terms{term_of(std::forward<Xs>(operands))...}};
}

template <class F, class Term>
const Term& only_term(const ArrayExpression<F, Term>& expression) {
  return boost::hana::at_c<0>(expression.terms);
}

/// Each of `values` traces an operand when it is called. A lazy function chooses when that is.
template <class T, class F, class... Values>
Var<T> call_deferred(const F& function, const Values&... values) {
  if constexpr (requires { typename F::IsLazy; }) {
    return F::lazily(values...);
  } else {
    std::optional<TraceContext::Iteration> iteration;
    if (!TraceContext::innermost()->runs_users_kernel) iteration.emplace();
    return function(values()...);
  }
}

/// Traces one element of an expression, given a node for the value of each of its leaves.
template <class X>
Var<element_t<X>> evaluate(const X& /*leaf*/, const NodeId* leaves) {
  return Var<element_t<X>>(FromNode{*leaves});
}

/// A reduction or an `arange` has a leaf of its own, which holds its value.
template <class F, class... Terms>
  requires(own_leaf_count<F> != 0)
auto evaluate(const ArrayExpression<F, Terms...>& expression, const NodeId* leaves) {
  return Var<element_t<decltype(expression)>>(FromNode{leaves[(leaf_count<Terms> + ... + 0)]});
}

template <class F, class... Terms>
  requires(own_leaf_count<F> == 0)
Var<element_t<ArrayExpression<F, Terms...>>> evaluate(
    const ArrayExpression<F, Terms...>& expression, const NodeId* leaves) {
  const auto defer = [&leaves]<class Term>(const Term& term) {
    return [&term, first = std::exchange(leaves, leaves + leaf_count<Term>)] {
      return evaluate(term, first);
    };
  };
  const auto call = [&](const auto&... values) {
    return call_deferred<element_t<ArrayExpression<F, Terms...>>>(expression.function, values...);
  };
  return boost::hana::unpack(expression.terms, [&](const Terms&... terms) {
    // Braces run from left to right, as the leaves do.
    const boost::hana::basic_tuple<decltype(defer(terms))...> deferred{defer(terms)...};
    return boost::hana::unpack(deferred, call);
  });
}

}  // namespace kiln::detail
