// C++'s operators on `AnyVar`s, and on `Var`s and host numbers beside them.
#pragma once

#include <utility>

#include <kiln/any/var.hpp>
#include <kiln/array/captured_element.hpp>
#include <kiln/ast/build.hpp>

namespace kiln::detail::dynamic {

inline AnyVar apply(Op op, const Type& type, std::initializer_list<NodeId> operands) {
  return AnyVar(FromNode{lower_operation(op, type, operands, {})});
}

inline NodeId binary(Op op, const char* symbol, NodeId left, NodeId right) {
  const Builder builder = Builder::current();
  const AnyType a(builder.type(left)), b(builder.type(right));
  const bool takes_floats = info(op).typing == Typing::comparison || op == Op::add ||
                            op == Op::subtract || op == Op::multiply || op == Op::divide;
  demand(takes_floats || (!a.is_floating() && !b.is_floating()), {},
         {symbol, " needs integers, but it was given ", a.name(), " and ", b.name(), ". Use ",
          op == Op::modulo ? "fmod(a, b)" : "bit_cast", " or cast<int>(...)"});
  return builder.apply(op, result_type(op, described(a), described(b)), {left, right});
}

/// `target symbol= value`. An integer takes a 16-bit float as a `float`: see `UpdateOperand`.
inline void update(Op op, const char* symbol, const Handle& target, const AnyVar& value) {
  const Builder builder = Builder::current();
  const bool widens =
      !AnyType(target.type()).is_floating() && described(value.type()).is_half_float();
  const NodeId right = widens ? builder.convert(take(value), types::f32) : take(value);
  const NodeId place = target.place();
  builder.assign(place, binary(op, symbol, place, right));
}

namespace operators {

/// Compilers print this name when a C++ `if` is given a test, as they do for a `Var`.
using use_if_or_while_or_select_to_test = AnyVar;

#define KILN_DEFINE_COMPARISON(symbol, name) \
  KILN_DEFINE_BINARY(use_if_or_while_or_select_to_test, symbol, name)
#define KILN_DEFINE_BINARY(Result, symbol, name)                       \
  inline Result operator symbol(AnyVar a, AnyVar b) {                  \
    const NodeId left = take(a);                                       \
    return AnyVar(FromNode{binary(Op::name, #symbol, left, take(b))}); \
  }
#define KILN_DEFINE_WITH_UPDATE(symbol, name)                        \
  KILN_DEFINE_BINARY(AnyVar, symbol, name)                           \
  inline AnyVar& operator symbol##=(AnyVar & target, AnyVar value) { \
    update(Op::name, #symbol "=", writable(target), value);          \
    return target;                                                   \
  }                                                                  \
  template <Supported T>                                             \
  Var<T>& operator symbol##=(Var<T>& target, AnyVar value) {         \
    update(Op::name, #symbol "=", handle_of(target), value);         \
    return target;                                                   \
  }                                                                  \
  template <CapturedPlace To>                                        \
  void operator symbol##=(To&& target, AnyVar value) {               \
    Var<element_t<To>> element = target;                             \
    update(Op::name, #symbol "=", handle_of(element), value);        \
    std::forward<To>(target) = std::move(element);                   \
  }
KILN_ARITHMETIC_OPERATORS(KILN_DEFINE_WITH_UPDATE)
KILN_COMPARISON_OPERATORS(KILN_DEFINE_COMPARISON)
KILN_EQUALITY_OPERATORS(KILN_DEFINE_COMPARISON)
#undef KILN_DEFINE_COMPARISON
#undef KILN_DEFINE_WITH_UPDATE
#undef KILN_DEFINE_BINARY

inline AnyVar operator+(AnyVar x) {
  return apply(Op::cast, types::promoted(described(x.type())), {take(x)});
}

inline AnyVar operator-(AnyVar x) {
  return apply(Op::negate, types::promoted(described(x.type())), {take(x)});
}

inline AnyVar operator~(AnyVar x) {
  const Type& type = described(x.type());
  demand(x.type().is_integer(), {},
         {"~ needs an integer, but it was given ", x.type().name(), ". Use ",
          type.is_bool() ? "!" : "bit_cast or cast first"});
  return apply(Op::bit_not, types::promoted(type), {take(x)});
}

inline use_if_or_while_or_select_to_test operator!(AnyVar x) {
  return apply(Op::logical_not, types::boolean, {take(x)});
}

/// The left side of `++` or `--`, with the user's line.
struct IncrementTarget {
  IncrementTarget(AnyVar& target, KILN_WHERE) : variable(target) { Builder::current(where); }

  AnyVar& variable;
};

#define KILN_DEFINE_STEP(symbol, update)                                            \
  inline AnyVar& operator symbol(IncrementTarget x) { return x.variable update 1; } \
  inline AnyVar operator symbol(IncrementTarget x, int) {                           \
    AnyVar old = x.variable;                                                        \
    x.variable update 1;                                                            \
    return old;                                                                     \
  }
KILN_DEFINE_STEP(++, +=)
KILN_DEFINE_STEP(--, -=)
#undef KILN_DEFINE_STEP

/// The left operand of `&&` or `||`.
struct Guard : ShortCircuit {
  template <class X>
    requires Typed<X> || Untyped<X>
  Guard(X&& left, KILN_WHERE)
      : ShortCircuit(convert(take(AnyVar(std::forward<X>(left), where)), types::boolean)) {}
};

#define KILN_DEFINE_LOGICAL(symbol, name)                                                     \
  inline use_if_or_while_or_select_to_test operator symbol(const Guard& left, AnyVar right) { \
    return AnyVar(FromNode{left.join(Op::name, convert(take(right), types::boolean))});       \
  }
KILN_LOGICAL_OPERATORS(KILN_DEFINE_LOGICAL)
#undef KILN_DEFINE_LOGICAL

}  // namespace operators
}  // namespace kiln::detail::dynamic
