// C++'s operators on kernel values. Each gives the type that the host's operator would.
#pragma once

#include <type_traits>
#include <utility>

#include <kiln/lang/expression.hpp>

// clang-format off
#define KILN_ARITHMETIC_OPERATORS(X) \
  X(+, add) X(-, subtract) X(*, multiply) X(/, divide) X(%, remainder) \
  X(&, bit_and) X(|, bit_or) X(^, bit_xor) X(<<, shift_left) X(>>, shift_right)
#define KILN_COMPARISON_OPERATORS(X) \
  X(<, less) X(<=, less_equal) X(>, greater) X(>=, greater_equal)
#define KILN_EQUALITY_OPERATORS(X) X(==, equal) X(!=, not_equal)
// clang-format on

namespace kiln::detail {

/// For each operator, its operation and the type of its result.
namespace rules {

#define KILN_DEFINE_RULE(symbol, name)                                   \
  struct name {                                                          \
    static constexpr const Operation& operation = ops::name;             \
    template <class A, class B>                                          \
    using Result = decltype(std::declval<A>() symbol std::declval<B>()); \
  };
KILN_ARITHMETIC_OPERATORS(KILN_DEFINE_RULE)
KILN_COMPARISON_OPERATORS(KILN_DEFINE_RULE)
KILN_EQUALITY_OPERATORS(KILN_DEFINE_RULE)
#undef KILN_DEFINE_RULE

}  // namespace rules

template <class Rule, class A, class B>
constexpr auto check_operator() {
  if constexpr (requires { typename Rule::template Result<A, B>; }) {
    return std::type_identity<typename Rule::template Result<A, B>>{};
  } else {
    static_assert(always_false<A>,
                  "kiln: C++ has no such operator for these types. %, &, |, ^, << and >> need "
                  "integers: use fmod(a, b) or cast<int>(a)");
    return std::type_identity<A>{};
  }
}

/// A type whose operators take more in a kernel than on the host specialises this.
template <class Rule, class A, class B>
struct OperatorResult : decltype(check_operator<Rule, A, B>()) {};

template <class Rule, class A, class B>
using ResultOf = typename OperatorResult<Rule, A, B>::type;

/// `A` and `B` are the element types of the operands.
template <class Rule, class A, class B, class Left, class Right>
auto make_binary(Left&& left, Right&& right) {
  return make_expression<Rule::operation, ResultOf<Rule, A, B>>({}, std::forward<Left>(left),
                                                                std::forward<Right>(right));
}

/// The left side of `+=` or `++`, with the user's line.
template <class T>
struct Target {
  template <KernelValue X>
    requires std::is_same_v<element_t<X>, T>
  Target(X& target, SourceLocation where = SourceLocation::current())
      : variable(const_cast<Plain<X>&>(target)) {
    static_assert(check_writable<X>());
    Trace::current(where);
  }

  Var<T>& variable;
};

template <class Rule, class B, class A>
Var<A>& update(Var<A>& target, NodeId operand) {
  using Result = ResultOf<Rule, A, B>;
  static_assert(std::is_constructible_v<A, Result>,
                "kiln: the result does not convert back to the "
                "type on the left. Write a = cast<T>(a + b)");
  Trace& trace = Trace::current();
  const NodeId place = handle_of(target).place();
  trace.assign(place, trace.apply(Rule::operation, type_of<Result>, {place, operand}));
  return target;
}

template <class X>
concept KernelNumber = KernelValue<X> && Number<element_t<X>>;

template <class X>
concept UnnamedNumber = KernelNumber<X> && Unnamed<X>;

// Host operands are taken by value throughout, so that a lambda need not capture a constant.

/// Operators that take an `Operand<T>` must be found through `T`, so they are friends of a base of
/// `Var<T>`. The ones for unnamed expressions, below, match better and keep the operand's tree.
template <class T>
struct Operators {};

template <Number T>
struct Operators<T> {
#define KILN_DEFINE_BINARY(symbol, name)                                                    \
  template <Number Right>                                                                   \
  friend auto operator symbol(const Operand<T>& left, Right right) {                        \
    return make_binary<rules::name, T, Right>(left, right);                                 \
  }                                                                                         \
  template <KernelNumber Right>                                                             \
  friend auto operator symbol(const Operand<T>& left, Right&& right) {                      \
    return make_binary<rules::name, T, element_t<Right>>(left, std::forward<Right>(right)); \
  }                                                                                         \
  template <Number Left>                                                                    \
  friend auto operator symbol(Left left, const Operand<T>& right) {                         \
    return make_binary<rules::name, Left, T>(left, right);                                  \
  }
  KILN_ARITHMETIC_OPERATORS(KILN_DEFINE_BINARY)
  KILN_COMPARISON_OPERATORS(KILN_DEFINE_BINARY)
#undef KILN_DEFINE_BINARY

#define KILN_DEFINE_UPDATE(symbol, name)                                   \
  template <KernelValue Left>                                              \
    requires Number<element_t<Left>>                                       \
  friend auto& operator symbol##=(Left & left, const Operand<T>& right) {  \
    const Target<element_t<Left>> target(left);                            \
    return update<rules::name, T>(target.variable, right.handle().take()); \
  }                                                                        \
  template <Number Right>                                                  \
  friend Var<T>& operator symbol##=(Target<T> left, Right right) {         \
    return update<rules::name, Right>(left.variable, node_of(right));      \
  }
  KILN_ARITHMETIC_OPERATORS(KILN_DEFINE_UPDATE)
#undef KILN_DEFINE_UPDATE

  friend Var<T>& operator++(Target<T> target) { return target.variable += 1; }
  friend Var<T>& operator--(Target<T> target) { return target.variable -= 1; }

  friend Var<T> operator++(Target<T> target, int) { return step(target.variable, 1); }
  friend Var<T> operator--(Target<T> target, int) { return step(target.variable, -1); }

 private:
  static Var<T> step(Var<T>& variable, int by) {
    Var<T> old = variable;
    by > 0 ? ++variable : --variable;
    return old;
  }
};

#define KILN_DEFINE_FREE(symbol, name, Kind)                                                   \
  template <Kind Left, KernelNumber Right>                                                     \
  auto operator symbol(Left&& left, Right&& right) {                                           \
    return make_binary<rules::name, element_t<Left>, element_t<Right>>(                        \
        std::forward<Left>(left), std::forward<Right>(right));                                 \
  }                                                                                            \
  template <Kind Left, Number Right>                                                           \
  auto operator symbol(Left&& left, Right right) {                                             \
    return make_binary<rules::name, element_t<Left>, Right>(std::forward<Left>(left), right);  \
  }                                                                                            \
  template <Number Left, Kind Right>                                                           \
  auto operator symbol(Left left, Right&& right) {                                             \
    return make_binary<rules::name, Left, element_t<Right>>(left, std::forward<Right>(right)); \
  }
#define KILN_DEFINE_BINARY(symbol, name) KILN_DEFINE_FREE(symbol, name, UnnamedNumber)
KILN_ARITHMETIC_OPERATORS(KILN_DEFINE_BINARY)
KILN_COMPARISON_OPERATORS(KILN_DEFINE_BINARY)
#undef KILN_DEFINE_BINARY

// C++20 also tries these with their operands swapped, so both sides must match equally well.
KILN_DEFINE_FREE(==, equal, KernelNumber)
KILN_DEFINE_FREE(!=, not_equal, KernelNumber)
#undef KILN_DEFINE_FREE

template <KernelNumber X>
auto operator+(X&& operand) {
  return make_expression<ops::cast, decltype(+std::declval<element_t<X>>())>(
      {}, std::forward<X>(operand));
}

template <KernelNumber X>
auto operator-(X&& operand) {
  return make_expression<ops::negate, decltype(-std::declval<element_t<X>>())>(
      {}, std::forward<X>(operand));
}

template <KernelNumber X>
auto operator~(X&& operand) {
  using T = element_t<X>;
  static_assert(!std::is_same_v<T, bool>, "kiln: ~ on a bool is always true. Use !");
  static_assert(!Floating<T>, "kiln: ~ needs an integer. Use bit_cast or cast first");
  return make_expression<ops::bit_not, decltype(+std::declval<T>())>({}, std::forward<X>(operand));
}

template <KernelNumber X>
auto operator!(X&& operand) {
  return make_expression<ops::logical_not, bool>({}, std::forward<X>(operand));
}

}  // namespace kiln::detail
