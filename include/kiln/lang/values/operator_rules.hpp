// What C++ makes of each operator for given operand types: its result, and whether it is built in.
#pragma once

#include <type_traits>
#include <utility>

#include <kiln/ast/operation.hpp>
#include <kiln/core/config.hpp>
#include <kiln/core/numbers/concepts.hpp>

// clang-format off
#define KILN_LOGICAL_OPERATORS(X) X(&&, logical_and) X(||, logical_or)
#define KILN_UNARY_OPERATORS(X) X(+, promote) X(-, negate) X(~, bit_not) X(!, logical_not)
// clang-format on

namespace kiln::detail {

/// Whether a program overloads an operator for its enums. A call by name finds no built-in
/// operator. The decoy makes the call ambiguous if all that it finds is the operator of a class
/// that the enum merely converts to.
namespace overloads {

struct Decoy {
  template <class T>
  Decoy(const T& /*operand*/) {}
};

#define KILN_DETECT(function, name, ...)                                   \
  Decoy function(__VA_ARGS__);                                             \
  template <class... Ts>                                                   \
  concept name = (std::is_enum_v<Ts> || ...) && requires(Ts... operands) { \
    requires !std::is_same_v<decltype(function(operands...)), Decoy>;      \
  };
#define KILN_DETECT_UNARY(symbol, name) KILN_DETECT(operator symbol, name, Decoy)
#define KILN_DETECT_BINARY(symbol, name) KILN_DETECT(operator symbol, name, Decoy, Decoy)
#define KILN_DETECT_UPDATE(symbol, name) KILN_DETECT_BINARY(symbol## =, name##_update)
KILN_UNARY_OPERATORS(KILN_DETECT_UNARY)
KILN_ARITHMETIC_OPERATORS(KILN_DETECT_BINARY)
KILN_ARITHMETIC_OPERATORS(KILN_DETECT_UPDATE)
KILN_COMPARISON_OPERATORS(KILN_DETECT_BINARY)
KILN_EQUALITY_OPERATORS(KILN_DETECT_BINARY)
KILN_LOGICAL_OPERATORS(KILN_DETECT_BINARY)
KILN_DETECT_BINARY(<=>, three_way)
#undef KILN_DETECT_UPDATE
#undef KILN_DETECT_BINARY
#undef KILN_DETECT_UNARY
#undef KILN_DETECT

}  // namespace overloads

/// For each operator: its operation, the type of its result, and whether a program overloads it.
namespace rules {

#define KILN_DEFINE_RULE(sign, name, overloaded)                       \
  struct name {                                                        \
    static constexpr Op operation = Op::name;                          \
    static constexpr const char* symbol = #sign;                       \
    template <class A, class B>                                        \
    using Result = decltype(std::declval<A>() sign std::declval<B>()); \
    template <class A, class B>                                        \
    static constexpr bool is_overloaded = overloaded;                  \
    static auto on_host(auto a, auto b) { return a sign b; }           \
  };
#define KILN_DEFINE_ARITHMETIC(sign, name)                                \
  KILN_DEFINE_RULE(sign, name, (overloads::name<A, B>))                   \
  struct name##_update : name {                                           \
    static constexpr const char* symbol = #sign "=";                      \
    template <class A, class B>                                           \
    static constexpr bool is_overloaded = overloads::name##_update<A, B>; \
    static auto on_host(auto a, auto b) {                                 \
      if constexpr (is_overloaded<decltype(a), decltype(b)>) {            \
        return a sign## = b, a;                                           \
      } else {                                                            \
        return a sign b;                                                  \
      }                                                                   \
    }                                                                     \
  };
// C++20 also tries `<=>` and `==`, with their operands in either order.
#define KILN_DEFINE_COMPARISON(sign, name) \
  KILN_DEFINE_RULE(                        \
      sign, name,                          \
      (overloads::name<A, B> || overloads::three_way<A, B> || overloads::three_way<B, A>))
#define KILN_DEFINE_EQUALITY(sign, name) \
  KILN_DEFINE_RULE(sign, name,           \
                   (overloads::name<A, B> || overloads::equal<A, B> || overloads::equal<B, A>))
#define KILN_DEFINE_LOGICAL(sign, name) KILN_DEFINE_RULE(sign, name, (overloads::name<A, B>))
KILN_ARITHMETIC_OPERATORS(KILN_DEFINE_ARITHMETIC)
KILN_COMPARISON_OPERATORS(KILN_DEFINE_COMPARISON)
KILN_EQUALITY_OPERATORS(KILN_DEFINE_EQUALITY)
KILN_LOGICAL_OPERATORS(KILN_DEFINE_LOGICAL)
#undef KILN_DEFINE_LOGICAL
#undef KILN_DEFINE_EQUALITY
#undef KILN_DEFINE_COMPARISON
#undef KILN_DEFINE_ARITHMETIC
#undef KILN_DEFINE_RULE

#define KILN_DEFINE_UNARY(sign, name, op)                     \
  struct name {                                               \
    static constexpr Op operation = Op::op;                   \
    static constexpr const char* symbol = #sign;              \
    template <class A>                                        \
    using Result = decltype(sign std::declval<A>());          \
    template <class A>                                        \
    static constexpr bool is_overloaded = overloads::name<A>; \
    static auto on_host(auto a) { return sign a; }            \
  };
KILN_DEFINE_UNARY(+, promote, cast)
KILN_DEFINE_UNARY(-, negate, negate)
KILN_DEFINE_UNARY(~, bit_not, bit_not)
KILN_DEFINE_UNARY(!, logical_not, logical_not)
#undef KILN_DEFINE_UNARY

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

/// Specialised for types, such as `std::complex`, that mix with more types in a kernel than on the
/// host.
template <class Rule, class A, class B>
struct OperatorResult : decltype(check_operator<Rule, A, B>()) {};

template <class Rule, class A, class B>
using ResultOf = typename OperatorResult<Rule, A, B>::type;

}  // namespace kiln::detail
