// What each reduction computes. A reducer has:
//
//   State, Result          what it accumulates, and what it gives
//   name, commutes         whether states may be combined in any order
//   identity()             the state of no elements
//   lift(value, position)  the state of one
//   operator()(a, b)       the state of both
//   finish(state, ...)     the result. It also gets the reduction's extra argument, if there is one
//
// It may have `lift_run(run)`, a faster way to the state of several values. It says `NeedsLength`
// if that is its extra argument, and `NeedsElements` if it has no result for none.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>

#include <kiln/algorithm/expression/tagged.hpp>
#include <kiln/lang/math/reductions.hpp>

namespace kiln::detail::reducers {

/// Some elements of a line, whose positions start at `first` and are `step` apart.
template <class T>
struct Run {
  const NodeIds& values;
  NodeId first, step;

  int size() const { return static_cast<int>(values.size()); }
  Var<T> operator[](int k) const { return Var<T>(FromNode{values[static_cast<std::size_t>(k)]}); }
  Var<Index> position(const Var<int>& k) const {
    return Var<Index>(FromNode{first}) + k * Var<int>(FromNode{step});
  }
};

template <class Reducer>
concept UsesPositions = requires { typename Reducer::UsesPositions; };
template <class Reducer>
concept NeedsElements = requires { typename Reducer::NeedsElements; };
template <class Reducer>
concept HasUserOp = requires { typename Reducer::Value; };

/// The base of reducers whose state is their result.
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
struct Sum : Simple<Accumulator<T>> {
  static_assert(check_sum<T>());
  using State = Accumulator<T>;
  using Result = T;
  static constexpr const char* name = "sum";

  static Var<State> identity() { return State{}; }
  Var<State> operator()(const Var<State>& a, const Var<State>& b) const { return a + b; }
  static Var<T> finish(const Var<State>& state) { return kiln::cast<T>(state); }
};

template <class T>
struct Mean {
  using How = Averaging<T>;
  using State = std::conditional_t<How::has_spare, Tagged<typename How::Total, typename How::Mean>,
                                   typename How::Total>;
  using Result = MeanOf<T>;
  using NeedsLength = void;
  static constexpr const char* name = "mean";
  static constexpr bool commutes = true;

  static Var<State> identity() { return State{}; }
  static Var<State> lift(const Var<T>& value, const Var<Index>& /*position*/) {
    if constexpr (How::has_spare) {
      return {How::term(value), How::spare_term(value)};
    } else {
      return How::term(value);
    }
  }
  Var<State> operator()(const Var<State>& a, const Var<State>& b) const {
    if constexpr (How::has_spare) {
      return {a.value + b.value, a.tag + b.tag};
    } else {
      return a + b;
    }
  }
  static Var<Result> finish(const Var<State>& state, const Var<Index>& count) {
    if constexpr (How::has_spare) {
      return kiln::cast<Result>(How::mean(state.value, state.tag, count));
    } else {
      return kiln::cast<Result>(How::mean(state, count));
    }
  }
};

/// Chan's update of a mean and of the squares around it. The mean is kept as its distance from one
/// of the elements, so that those may lie far from 0.
template <class T>
struct Variance {
  static_assert(
      Numeric<T>,
      "kiln: variance takes real numbers. Take that of each part, such as real(z), or of a cast");
  using Result = MeanOf<T>;
  using State = Vec<Result, 4>;  ///< The count, the origin, the mean less that, and the squares.
  using NeedsLength = void;
  static constexpr const char* name = "variance";
  static constexpr bool commutes = true;

  static Var<State> identity() { return State{}; }
  static Var<State> lift_run(const Run<T>& run) {
    const Var<Result> origin = kiln::cast<Result>(run[0]);
    const auto offset = [&](int k) -> Var<Result> { return kiln::cast<Result>(run[k]) - origin; };
    Var<Result> mean = offset(0), squares = 0;
    for (int k = 1; k < run.size(); ++k) mean += offset(k);
    mean *= 1 / static_cast<Result>(run.size());
    for (int k = 0; k < run.size(); ++k) {
      const Var<Result> distance = offset(k) - mean;
      squares += distance * distance;
    }
    return {static_cast<Result>(run.size()), origin, mean, squares};
  }
  Var<State> operator()(const Var<State>& a, const Var<State>& b) const {
    const Var<Result> count = a.x + b.x, share = b.x / kiln::max(count, Result{1});
    const Var<Result> origin = kiln::select(a.x == 0, b.y, a.y);
    const Var<Result> distance = (b.y - origin) + (b.z - a.z);
    return {count, origin, a.z + distance * share, a.w + b.w + distance * (a.x * share) * distance};
  }
  static Var<Result> finish(const Var<State>& state, const Var<Index>& count) {
    return state.w / kiln::cast<Result>(count);
  }
};

struct Count : Sum<Index> {
  static constexpr const char* name = "count";
  template <class T>
  static Var<Index> lift(const Var<T>& value, const Var<Index>& /*position*/) {
    return is_nonzero(value);
  }
};

template <bool All>
struct Truth : Simple<bool> {
  static constexpr const char* name = All ? "all" : "any";
  static Var<bool> identity() { return All; }
  template <class T>
  static Var<bool> lift(const Var<T>& value, const Var<Index>& /*position*/) {
    return is_nonzero(value);
  }
  Var<bool> operator()(const Var<bool>& a, const Var<bool>& b) const {
    return All ? Var<bool>(a && b) : Var<bool>(a || b);
  }
};

enum class Seek { least, greatest };

/// The value that no other loses to. If NaNs are ignored, that is NaN.
template <class T>
constexpr T worst_value(Seek seek, bool ignores_nan) {
  using Limits = std::numeric_limits<T>;
  if constexpr (Floating<T>) {
    if (ignores_nan) return Limits::quiet_NaN();
    return seek == Seek::least ? Limits::infinity() : -Limits::infinity();
  } else {
    return seek == Seek::least ? Limits::max() : Limits::min();
  }
}

template <class Item, Seek Sought, bool IgnoresNan, class T = KeyOf<Item>>
struct Extreme : Simple<T> {
  static_assert(check_order<Item>());
  using Result = Item;
  using NeedsElements = void;
  static constexpr const char* name =
      Sought == Seek::least ? (IgnoresNan ? "min" : "minimum") : (IgnoresNan ? "max" : "maximum");
  static Var<T> identity() { return worst_value<T>(Sought, IgnoresNan); }
  static Var<T> lift(const Var<Item>& value, const Var<Index>& /*position*/) {
    return with_same_bits<T>(value);
  }
  static Var<Item> finish(const Var<T>& state) { return with_same_bits<Item>(state); }
  Var<T> operator()(const Var<T>& a, const Var<T>& b) const {
    if constexpr (IgnoresNan || !Floating<T>) {
      return Sought == Seek::least ? Var<T>(kiln::min(a, b)) : Var<T>(kiln::max(a, b));
    } else {
      return Sought == Seek::least ? Var<T>(kiln::minimum(a, b)) : Var<T>(kiln::maximum(a, b));
    }
  }
};

/// `Position` holds every position that there is.
template <class Item, Seek Sought, class Position = Index, class T = KeyOf<Item>>
struct PositionOfExtreme {
  static_assert(check_order<Item>());
  using State = Tagged<T, Position>;
  using Result = Index;
  using NeedsElements = void;
  using UsesPositions = void;
  static constexpr const char* name = Sought == Seek::least ? "argmin" : "argmax";
  static constexpr bool commutes = true;

  static Var<State> identity() {
    return State{worst_value<T>(Sought, true), std::numeric_limits<Position>::max()};
  }
  static Var<State> lift(const Var<Item>& value, const Var<Index>& position) {
    return {with_same_bits<T>(value), kiln::cast<Position>(position)};
  }
  /// To find the extreme and then its place takes a third of the instructions.
  static Var<State> lift_run(const Run<Item>& run) {
    const auto key = [&](int k) { return with_same_bits<T>(run[k]); };
    Var<T> best = key(0);
    for (int k = 1; k < run.size(); ++k) best = Extreme<T, Sought, true>{}(best, key(k));
    Var<int> place = 0;
    for (int k = run.size(); k-- > 0 && run.size() > 1;)
      place = kiln::select(key(k) == best, k, place);
    return {best, run.position(place)};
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

template <class Op, class T>
concept Combines = std::is_invocable_v<const Op&, Var<T>&, Var<T>&>;

/// `Wide`, unless the operation was written for `T` alone.
template <class Op, class Wide, class T>
struct WideIfTaken : std::conditional<Combines<Op, Wide>, Wide, T> {};
template <class Op, class T>
struct WideIfTaken<Op, T, T> : std::type_identity<T> {};

/// What `reduce` gives, and what it works in. Numbers meet in a type that holds both, so that
/// `reduce(floats, 0, op)` truncates nothing.
template <class T, class Init, class Op>
struct FoldTypes {
  using Result = std::conditional_t<Scalar<Init>, T, Init>;
  using State = Result;
};

template <HasComponents T, HasComponents Init, class Op>
  requires requires { typename std::common_type_t<T, Init>; }
struct FoldTypes<T, Init, Op> {
  using Result = typename WideIfTaken<Op, std::common_type_t<T, Init>, Init>::type;
  using State = Result;
};

template <Numeric T, Numeric Init, class Op>
  requires(!std::is_same_v<T, Init>)
struct FoldTypes<T, Init, Op> {
  using Narrow = std::conditional_t<
      std::is_enum_v<Init>, Init,
      std::conditional_t<std::is_enum_v<T>, T, std::common_type_t<Computed<T>, Computed<Init>>>>;
  using Result = typename WideIfTaken<Op, HoldingInit<Computed<T>, Computed<Init>>, Narrow>::type;
  using State = typename WideIfTaken<Op, Widened<Result>, Result>::type;
};

/// A user's operation, checked, with its result converted to `T`.
template <class T, class Op>
struct Combine {
  static_assert(check_sum<std::conditional_t<std::is_same_v<Op, std::plus<>>, T, int>>());
  static_assert(Combines<Op, T>,
                "kiln: the operation must take two kernel values and return one, as std::plus<>{} "
                "or [](auto a, auto b) { return max(a, b); } does, and cannot be mutable");

  Var<T> operator()(Var<T> a, Var<T> b) const {
    const TraceContext::Iteration iteration;
    return kiln::cast<T>(Var(op(a, b)));
  }

  [[no_unique_address]] Op op;
};

/// A user's operation need have no identity, so the tag says whether there is a value.
template <class T, class Op, class Out = T>
struct Fold {
  using Value = T;
  using State = Tagged<T, bool>;
  using Result = Out;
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
  Var<Out> finish(const Var<State>& state, const Var<T>& init) const {
    return kiln::cast<Out>((*this)({init, true}, state).value);
  }

  [[no_unique_address]] Combine<T, Op> combine;
};

}  // namespace kiln::detail::reducers
