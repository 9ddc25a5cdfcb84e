// What each reduction computes. A reducer has:
//
//   State, Result          what it accumulates, and what it gives
//   name, commutes         whether states may be combined in any order
//   identity()             the state of no elements
//   lift(value, position)  the state of one
//   operator()(a, b)       the state of both
//   finish(state, ...)     the result. It also gets the reduction's extra arguments
#pragma once

#include <cstdint>
#include <limits>

#include <kiln/algorithm/tagged.hpp>
#include <kiln/lang/math.hpp>

namespace kiln::detail::reducers {

/// What reducers share whose state is their result.
template <class T>
struct Simple {
  using State = T;
  using Result = T;
  static constexpr bool commutes = true;

  static Var<T> lift(const auto& value, const Var<Index>& /*position*/) {
    return kiln::cast<T>(value);
  }
  static Var<T> finish(const Var<T>& state) { return state; }
};

template <class T>
struct Sum : Simple<T> {
  static constexpr const char* name = "sum";
  static Var<T> identity() { return T{}; }
  Var<T> operator()(const Var<T>& a, const Var<T>& b) const { return a + b; }
};

template <class T>
struct Mean : Sum<T> {
  static constexpr const char* name = "mean";
  static Var<T> finish(const Var<T>& total, const Var<Index>& count) {
    return total / kiln::cast<std::conditional_t<Scalar<T>, T, double>>(count);
  }
};

struct Count : Sum<Index> {
  static constexpr const char* name = "count";
  static Var<Index> lift(const auto& value, const Var<Index>& /*position*/) {
    return kiln::cast<bool>(value);
  }
};

template <bool All>
struct Truth : Simple<bool> {
  static constexpr const char* name = All ? "all" : "any";
  static Var<bool> identity() { return All; }
  Var<bool> operator()(const Var<bool>& a, const Var<bool>& b) const {
    return All ? Var<bool>(a && b) : Var<bool>(a || b);
  }
};

enum class Seek { least, greatest };

/// The value that no other loses to. If NaNs are ignored, that is NaN.
template <class T>
constexpr T worst_value(Seek seek, bool ignores_nan) {
  static_assert(Scalar<T>, "kiln: only bool, integers and floats have a least and a greatest");
  using Limits = std::numeric_limits<T>;
  if constexpr (Floating<T>) {
    if (ignores_nan) return Limits::quiet_NaN();
    return seek == Seek::least ? Limits::infinity() : -Limits::infinity();
  } else {
    return seek == Seek::least ? Limits::max() : Limits::min();
  }
}

template <class T, Seek Sought, bool IgnoresNan>
struct Extreme : Simple<T> {
  static constexpr const char* name =
      Sought == Seek::least ? (IgnoresNan ? "min" : "minimum") : (IgnoresNan ? "max" : "maximum");
  static Var<T> identity() { return worst_value<T>(Sought, IgnoresNan); }
  Var<T> operator()(const Var<T>& a, const Var<T>& b) const {
    if constexpr (IgnoresNan || !Floating<T>) {
      return Sought == Seek::least ? Var<T>(kiln::min(a, b)) : Var<T>(kiln::max(a, b));
    } else {
      return Sought == Seek::least ? Var<T>(kiln::minimum(a, b)) : Var<T>(kiln::maximum(a, b));
    }
  }
};

template <class T, Seek Sought>
struct PositionOfExtreme {
  using State = Tagged<T, Index>;
  using Result = Index;
  static constexpr const char* name = Sought == Seek::least ? "argmin" : "argmax";
  static constexpr bool commutes = true;

  static Var<State> identity() { return State{worst_value<T>(Sought, true), INT64_MAX}; }
  static Var<State> lift(const Var<T>& value, const Var<Index>& position) {
    return {value, position};
  }
  Var<State> operator()(const Var<State>& a, const Var<State>& b) const {
    return kiln::select(beats(b.value, a.value) || (!beats(a.value, b.value) && b.tag < a.tag), b,
                        a);
  }
  static Var<Index> finish(const Var<State>& state) { return state.tag; }

 private:
  static Var<bool> beats(const Var<T>& a, const Var<T>& b) {
    const Var<bool> is_no_better = Sought == Seek::least ? Var<bool>(a >= b) : Var<bool>(a <= b);
    return !is_no_better && a == a;
  }
};

/// A user's operation, checked, with its result converted to `T`.
template <class T, class Op>
struct Combine {
  static_assert(std::is_invocable_v<const Op&, Var<T>&, Var<T>&>,
                "kiln: the operation must take two kernel values and return one, as std::plus<>{} "
                "or [](auto a, auto b) { return max(a, b); } does, and cannot be mutable");

  Var<T> operator()(Var<T> a, Var<T> b) const {
    const TraceContext::Iteration iteration;
    return kiln::cast<T>(Var(op(a, b)));
  }

  [[no_unique_address]] Op op;
};

/// A user's operation need have no identity, so the tag says whether there is a value.
template <class T, class Op>
struct Fold {
  using State = Tagged<T, bool>;
  using Result = T;
  static constexpr const char* name = "reduce";
  static constexpr bool commutes = false;

  static Var<State> identity() { return State{}; }
  static Var<State> lift(const auto& value, const Var<Index>& /*position*/) {
    return {kiln::cast<T>(value), true};
  }
  Var<State> operator()(const Var<State>& a, const Var<State>& b) const {
    Var<State> result = kiln::select(a.tag, a, b);
    if_(a.tag && b.tag, [&] { result.value = combine(a.value, b.value); });
    return result;
  }
  static Var<T> finish(const Var<State>& state) { return state.value; }
  Var<T> finish(const Var<State>& state, const Var<T>& init) const {
    return (*this)({init, true}, state).value;
  }

  [[no_unique_address]] Combine<T, Op> combine;
};

/// Reduces the states that `Reducer` left.
template <class Reducer>
struct OfStates : Reducer {
  static auto lift(const Var<typename Reducer::State>& state, const Var<Index>& /*position*/) {
    return state;
  }
};

}  // namespace kiln::detail::reducers
