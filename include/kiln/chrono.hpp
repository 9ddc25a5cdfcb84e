// `std::chrono` durations and time points in kernels. The tree holds their counts.
#pragma once

#include <bit>
#include <chrono>
#include <ratio>

#include <kiln/kiln.hpp>

namespace kiln {
namespace detail {

/// The duration that a `T` counts in, if it is a duration or a time point.
template <class T>
struct TimeUnit {};
template <class Rep, class Period>
struct TimeUnit<std::chrono::duration<Rep, Period>>
    : std::type_identity<std::chrono::duration<Rep, Period>> {};
template <class Clock, class Length>
struct TimeUnit<std::chrono::time_point<Clock, Length>> : std::type_identity<Length> {};

template <class T>
using DurationOf = typename TimeUnit<T>::type;

template <class T>
concept Time = requires { typename DurationOf<T>; };

template <class X>
concept TimeValue = AnyValue<X> && Time<element_t<X>>;

template <class T>
concept Duration = Time<T> && std::is_same_v<T, DurationOf<T>>;

template <Time T>
struct Element<T> {
  using Rep = typename T::rep;
  static constexpr bool is_number = false;
  static constexpr auto& type = description_of<Rep>;

  static NodeId constant(T value) { return Element<Rep>::constant(std::bit_cast<Rep>(value)); }

  /// The arithmetic of `std::chrono::duration_cast`.
  template <Time From>
  static NodeId convert_from(NodeId count) {
    using Scale = std::ratio_divide<typename From::period, typename T::period>;
    using Wide = Widened<std::common_type_t<Rep, typename From::rep, std::intmax_t>>;
    const auto scale = [&](Op operation, std::intmax_t factor) {
      if (factor == 1) return;
      count = lower_operation(operation, type_of<Wide>(), {count, node_as<Wide>(factor)}, {});
    };
    if constexpr (Scale::num != 1 && Scale::den != 1) {
      // `count * num / den`, without the product's overflow.
      count = lower_operation(Op::rescale, type_of<Wide>(),
                              {convert_node<Wide, typename From::rep>(count),
                               node_as<Wide>(Scale::num), node_as<Wide>(Scale::den)},
                              {});
    } else {
      scale(Op::multiply, Scale::num);
      scale(Op::divide, Scale::den);
    }
    return Builder::current().convert(count, type_of<Rep>());
  }
};

template <Time T>
struct OrderKey<T> : std::type_identity<typename T::rep> {};

template <class Rep, class Period>
struct Components<std::chrono::duration<Rep, Period>> {
  using Type = Rep;
  template <class U>
  using With = std::chrono::duration<U, Period>;

  static Var<Rep> get(const Var<With<Rep>>& value, int /*k*/) { return value.count(); }
  static Var<With<Rep>> build(const auto& component) { return Var<With<Rep>>(component(0)); }
};

/// A time as a count of `Unit`. Any other number stays as it is.
template <class Unit, AnyValue X>
auto count_in(const X& value) {
  if constexpr (TimeValue<X>) {
    return Var<typename Unit::rep>(FromNode{node_as<Unit>(value)});
  } else {
    return Var<element_t<X>>(value);
  }
}

/// The unit in which <chrono> computes with these two.
template <class A, class B>
auto common_unit() {
  if constexpr (Time<A> && Time<B>) {
    return std::common_type_t<DurationOf<A>, DurationOf<B>>{};
  } else {
    return DurationOf<std::conditional_t<Time<A>, A, B>>{};
  }
}

template <class Rule, class A, class B>
concept TimeOperands = KernelOperands<A, B> && (TimeValue<A> || TimeValue<B>) &&
                       requires { typename Rule::template Result<element_t<A>, element_t<B>>; };

/// `d /= n` converts `n` to the type of the count first, unlike `d / n`.
template <Time T, AnyValue X>
decltype(auto) update_operand(const X& operand) {
  if constexpr (IntegerValue<X> || (NumberValue<X> && Floating<typename T::rep>)) {
    return kiln::cast<typename T::rep>(operand);
  } else {
    return operand;
  }
}

// Each operator exists where <chrono> has it, and gives the same type.
#define KILN_DEFINE_OPERATOR(symbol, name)                                              \
  template <class A, class B>                                                           \
    requires TimeOperands<rules::name, A, B>                                            \
  auto operator symbol(const A& a, const B& b) {                                        \
    using Unit = decltype(common_unit<element_t<A>, element_t<B>>());                   \
    using Result = ResultOf<rules::name, element_t<A>, element_t<B>>;                   \
    const NodeId count = node_of(count_in<Unit>(a) symbol count_in<Unit>(b));           \
    return Var<Result>(FromNode{Builder::current().convert(count, type_of<Result>())}); \
  }
#define KILN_DEFINE_WITH_UPDATE(symbol, name)          \
  KILN_DEFINE_OPERATOR(symbol, name)                   \
  template <Time T, class B>                           \
    requires TimeOperands<rules::name, Var<T>, B>      \
  Var<T>& operator symbol##=(Var<T>& a, const B & b) { \
    return a = a symbol update_operand<T>(b);          \
  }
KILN_COMPARISON_OPERATORS(KILN_DEFINE_OPERATOR)
KILN_EQUALITY_OPERATORS(KILN_DEFINE_OPERATOR)
KILN_DEFINE_WITH_UPDATE(+, add)
KILN_DEFINE_WITH_UPDATE(-, subtract)
KILN_DEFINE_WITH_UPDATE(*, multiply)
KILN_DEFINE_WITH_UPDATE(/, divide)
KILN_DEFINE_WITH_UPDATE(%, modulo)
#undef KILN_DEFINE_WITH_UPDATE
#undef KILN_DEFINE_OPERATOR

template <Duration T>
Var<T> operator-(const Var<T>& value) {
  return Var<T>(-value.count());
}

/// `T` in another unit.
template <class T, class Unit>
struct InUnit : std::type_identity<Unit> {};

template <class Clock, class Length, class Unit>
struct InUnit<std::chrono::time_point<Clock, Length>, Unit>
    : std::type_identity<std::chrono::time_point<Clock, Unit>> {};

/// `value` as a whole number of `To`, rounded up if `Step` is 1 and down if it is -1.
template <class To, int Step, class T>
Var<typename InUnit<T, To>::type> round_time(const Var<T>& value) {
  const Var<typename InUnit<T, To>::type> near(FromNode{node_as<To>(value)});
  const auto is_short = [&]() -> Var<bool> {
    if constexpr (std::is_integral_v<typename T::rep> && std::is_integral_v<typename To::rep>) {
      // A comparison would be in the unit that both share, where the counts may overflow.
      const auto rest = count_in<DurationOf<T>>(value) %
                        std::ratio_divide<typename T::period, typename To::period>::den;
      return Step > 0 ? Var<bool>(rest > 0) : Var<bool>(rest < 0);
    } else {
      return Step > 0 ? Var<bool>(near < value) : Var<bool>(near > value);
    }
  };
  return select(is_short(), Step > 0 ? near + To(1) : near - To(1), near);
}

}  // namespace detail

template <detail::Time T>
struct Fields<T> : detail::Stored<T> {
  using detail::Stored<T>::Stored;

  /// Converts where <chrono> does: implicitly if nothing is lost, and explicitly from a count.
  template <detail::AnyValue X>
    requires(!std::is_same_v<element_t<X>, T> && std::is_constructible_v<T, element_t<X>>)
  explicit(!std::is_convertible_v<element_t<X>, T>) Fields(const X& value, KILN_WHERE)
      : detail::Stored<T>(detail::FromNode{detail::node_as<T>(value, where)}) {}

  auto count() const
    requires detail::Duration<T>
  {
    return stored_as<typename T::rep>();
  }
  auto time_since_epoch() const
    requires(!detail::Duration<T>)
  {
    return stored_as<typename T::duration>();
  }

 private:
  template <class U>
  Var<U> stored_as() const {
    return Var<U>(detail::FromNode{handle_of(*this).place(detail::Role::temporary)});
  }
};

using std::chrono::duration_cast;
using std::chrono::time_point_cast;

/// Rounds towards zero.
template <detail::Duration To, detail::Duration From>
Var<To> duration_cast(const Var<From>& value) {
  return Var<To>(detail::FromNode{detail::node_as<To>(value)});
}

template <detail::Duration To, class Clock, class From>
auto time_point_cast(const Var<std::chrono::time_point<Clock, From>>& value) {
  return Var<std::chrono::time_point<Clock, To>>(kiln::duration_cast<To>(value.time_since_epoch()));
}

/// The latest whole `To` that is not after `value`.
template <detail::Duration To, detail::Time T>
auto floor(const Var<T>& value) {
  return detail::round_time<To, -1>(value);
}

/// The earliest whole `To` that is not before `value`.
template <detail::Duration To, detail::Time T>
auto ceil(const Var<T>& value) {
  return detail::round_time<To, 1>(value);
}

}  // namespace kiln
