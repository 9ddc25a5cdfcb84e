// C++'s operators on kernel values. Each gives the type that the host's operator would.
#pragma once

#include <type_traits>
#include <utility>

#include <kiln/lang/trace/operands.hpp>
#include <kiln/lang/values/enum_operators.hpp>

namespace kiln::detail {

/// A 16-bit float has no operators that take an enum, so C++ converts it to `float`.
template <class A, class B>
concept HalfBesideEnum = (HalfFloat<A> && std::is_enum_v<B>) || (std::is_enum_v<A> && HalfFloat<B>);

template <class Rule, class A, class B>
NodeId apply_binary(NodeId left, NodeId right) {
  if constexpr (Rule::template is_overloaded<A, B>) {
    return apply_overload<Rule, A, B>(left, right);
  } else {
    const Builder builder = Builder::current();
    if constexpr (HalfBesideEnum<A, B>) {
      left = builder.convert(left, types::f32);
      right = builder.convert(right, types::f32);
    }
    return builder.apply(Rule::operation, type_of<ResultOf<Rule, A, B>>(), {left, right});
  }
}

/// `A` and `B` are the element types of the operands.
template <class Rule, class A, class B, class Left, class Right>
auto make_binary(Left&& left, Right&& right) {
  using Result = ResultOf<Rule, A, B>;
  if constexpr (Rule::template is_overloaded<A, B> || HalfBesideEnum<A, B>) {
    const NodeId first = child_of(std::forward<Left>(left)).lower();
    const NodeId second = child_of(std::forward<Right>(right)).lower();
    return Var<Result>(FromNode{apply_binary<Rule, A, B>(first, second)});
  } else {
    return make_expression<Rule::operation, Result>({}, std::forward<Left>(left),
                                                    std::forward<Right>(right));
  }
}

template <class Rule, KernelValue X>
auto make_unary(X&& operand) {
  using A = element_t<X>;
  if constexpr (Rule::template is_overloaded<A>) {
    return Var<typename Rule::template Result<A>>(
        FromNode{apply_overload<Rule, A>(node_of(std::forward<X>(operand)))});
  } else if constexpr (std::is_same_v<Rule, rules::logical_not>) {
    return make_expression<Rule::operation, bool>({}, std::forward<X>(operand));
  } else {
    return make_expression<Rule::operation, typename Rule::template Result<A>>(
        {}, std::forward<X>(operand));
  }
}

/// The left side of `+=` or `++`, with the user's line.
template <class T>
struct Target {
  template <KernelValue X>
    requires std::is_same_v<element_t<X>, T>
  Target(X& target, KILN_WHERE) : variable(const_cast<Plain<X>&>(target)) {
    static_assert(check_writable<X>());
    Builder::current(where);
  }

  Var<T>& variable;
};

template <class Rule, class Update, class B, class A>
Var<A>& update(Var<A>& target, NodeId operand) {
  static_assert(std::is_constructible_v<A, ResultOf<Rule, A, B>>,
                "kiln: the result does not convert back to the type on the left. Write a = "
                "cast<T>(a + b)");
  check_overload<Update, A, B>();
  const NodeId place = handle_of(target).place();
  using Right = UpdateOperand<A, B>;
  Builder::current().assign(place,
                            apply_binary<Rule, A, Right>(place, convert_node<Right, B>(operand)));
  return target;
}

template <class X>
concept KernelNumber = KernelValue<X> && Number<element_t<X>>;

template <class X>
concept UnnamedNumber = KernelNumber<X> && Unnamed<X> && !std::is_enum_v<element_t<X>>;

// Host operands are taken by value throughout, so that a lambda need not capture a constant.

/// Operators that take an `OperandOf<T>` must be found through `T`, so they are friends of a base
/// of `Var<T>`. The ones for unnamed expressions, below, match better and keep the operand's tree.
template <class T>
struct Operators {};

template <Number T>
struct Operators<T> {
#define KILN_DEFINE_BINARY(symbol, name)                                                    \
  template <Number Right>                                                                   \
  friend auto operator symbol(const OperandOf<T>& left, Right right) {                      \
    return make_binary<rules::name, T, Right>(left, right);                                 \
  }                                                                                         \
  template <KernelNumber Right>                                                             \
  friend auto operator symbol(const OperandOf<T>& left, Right&& right) {                    \
    return make_binary<rules::name, T, element_t<Right>>(left, std::forward<Right>(right)); \
  }                                                                                         \
  template <Number Left>                                                                    \
  friend auto operator symbol(Left left, const OperandOf<T>& right) {                       \
    return make_binary<rules::name, Left, T>(left, right);                                  \
  }
  KILN_ARITHMETIC_OPERATORS(KILN_DEFINE_BINARY)
  KILN_COMPARISON_OPERATORS(KILN_DEFINE_BINARY)
#undef KILN_DEFINE_BINARY

#define KILN_DEFINE_UPDATE(symbol, name)                                                         \
  template <KernelValue Left>                                                                    \
    requires Number<element_t<Left>>                                                             \
  friend auto& operator symbol##=(Left & left, const OperandOf<T>& right) {                      \
    const Target<element_t<Left>> target(left);                                                  \
    return update<rules::name, rules::name##_update, T>(target.variable, right.handle().take()); \
  }                                                                                              \
  template <Number Right>                                                                        \
  friend Var<T>& operator symbol##=(Target<T> left, Right right) {                               \
    return update<rules::name, rules::name##_update, Right>(left.variable, node_of(right));      \
  }
  KILN_ARITHMETIC_OPERATORS(KILN_DEFINE_UPDATE)
#undef KILN_DEFINE_UPDATE

  template <class X>
  Var<T>& operator[](const X& /*index*/) const {
    static_assert(always_false<X>,
                  "kiln: this is one number, so it takes no index. A matrix is a Span<T, 2> or an "
                  "Array<T, 2>");
    return const_cast<Var<T>&>(static_cast<const Var<T>&>(*this));
  }

  template <Arithmetic To>
    requires(!std::is_same_v<To, bool>)
  explicit operator To() const {
    static_assert(always_false<To>,
                  "kiln: a kernel value has no value on the host. Convert it with cast<T>(x), and "
                  "keep it in a Var or an auto");
    return {};
  }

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

template <class X>
concept CapturedNumber = CapturedValue<X> && Number<element_t<X>>;

#define KILN_DEFINE_CAPTURED(symbol, name)                              \
  template <class Left, class Right>                                    \
    requires(KernelNumber<Left> && CapturedNumber<Right>) ||            \
            (CapturedNumber<Left> && KernelNumber<Right>)               \
  auto operator symbol(Left&& left, Right&& right) {                    \
    return make_binary<rules::name, element_t<Left>, element_t<Right>>( \
        std::forward<Left>(left), std::forward<Right>(right));          \
  }
#define KILN_DEFINE_UPDATE(symbol, name)                                      \
  KILN_DEFINE_CAPTURED(symbol, name)                                          \
  template <KernelNumber Left, CapturedNumber Right>                          \
  auto& operator symbol##=(Left & left, Right && right) {                     \
    return left symbol## = Var<element_t<Right>>(std::forward<Right>(right)); \
  }
KILN_ARITHMETIC_OPERATORS(KILN_DEFINE_UPDATE)
KILN_COMPARISON_OPERATORS(KILN_DEFINE_CAPTURED)
KILN_EQUALITY_OPERATORS(KILN_DEFINE_CAPTURED)
#undef KILN_DEFINE_UPDATE
#undef KILN_DEFINE_CAPTURED

// C++20 also tries these with their operands swapped, so both sides must match equally well.
KILN_DEFINE_FREE(==, equal, KernelNumber)
KILN_DEFINE_FREE(!=, not_equal, KernelNumber)
#undef KILN_DEFINE_FREE

template <KernelNumber X>
auto operator+(X&& operand) {
  return make_unary<rules::promote>(std::forward<X>(operand));
}

template <KernelNumber X>
auto operator-(X&& operand) {
  return make_unary<rules::negate>(std::forward<X>(operand));
}

template <KernelNumber X>
auto operator~(X&& operand) {
  using T = element_t<X>;
  static_assert(!std::is_same_v<T, bool>, "kiln: ~ on a bool is always true. Use !");
  static_assert(!Floating<T>, "kiln: ~ needs an integer. Use bit_cast or cast first");
  return make_unary<rules::bit_not>(std::forward<X>(operand));
}

template <KernelNumber X>
auto operator!(X&& operand) {
  return make_unary<rules::logical_not>(std::forward<X>(operand));
}

}  // namespace kiln::detail
