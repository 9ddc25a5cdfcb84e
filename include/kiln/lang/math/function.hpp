// How a math function is defined for the host and for both devices.
//
// Each is one node of the tree, with its steps in the prelude. So it reads an operand once, and in
// an arm of `select` only if that arm is chosen.
#pragma once

#include <cmath>
#include <type_traits>
#include <utility>

#include <kiln/core/numbers/float_environment.hpp>
#include <kiln/core/numbers/rounding.hpp>
#include <kiln/lang/values/var.hpp>

/// A host function, or a set of them, as an argument.
#define KILN_ON_HOST(function) [](auto... values) { return function(values...); }

#define KILN_WHERE detail::SourceLocation where = detail::SourceLocation::current()

/// Each defines the public function `name` of so many operands, which must satisfy `Accepts`. It
/// calls what follows with `host`, the user's line and the operands.
#define KILN_DEFINE_MATH_1(name, Accepts, host, ...)                   \
  template <class X>                                                   \
    requires detail::Accepts<X>                                        \
  constexpr auto name(X&& x, KILN_WHERE) {                             \
    return __VA_ARGS__(KILN_ON_HOST(host), where, std::forward<X>(x)); \
  }
#define KILN_DEFINE_MATH_2(name, Accepts, host, ...)                                       \
  template <class X, class Y>                                                              \
    requires detail::Accepts<X, Y>                                                         \
  constexpr auto name(X&& x, Y&& y, KILN_WHERE) {                                          \
    return __VA_ARGS__(KILN_ON_HOST(host), where, std::forward<X>(x), std::forward<Y>(y)); \
  }
#define KILN_DEFINE_MATH_3(name, Accepts, host, ...)                                      \
  template <class X, class Y, class Z>                                                    \
    requires detail::Accepts<X, Y, Z>                                                     \
  constexpr auto name(X&& x, Y&& y, Z&& z, KILN_WHERE) {                                  \
    return __VA_ARGS__(KILN_ON_HOST(host), where, std::forward<X>(x), std::forward<Y>(y), \
                       std::forward<Z>(z));                                               \
  }
#define KILN_DEFINE_MATH_4(name, Accepts, host, ...)                                      \
  template <class X, class Y, class Z, class W>                                           \
    requires detail::Accepts<X, Y, Z, W>                                                  \
  constexpr auto name(X&& x, Y&& y, Z&& z, W&& w, KILN_WHERE) {                           \
    return __VA_ARGS__(KILN_ON_HOST(host), where, std::forward<X>(x), std::forward<Y>(y), \
                       std::forward<Z>(z), std::forward<W>(w));                           \
  }

/// Overloads that say why a function does not take a kernel value. Their parameters need a
/// conversion, so any other overload wins, the user's included.
#define KILN_REFUSE_OTHER_TYPES(name, count) KILN_REFUSE_##count(name)
#define KILN_REFUSE_1(name) KILN_REFUSE(name, detail::AnyKernelValue)
#define KILN_REFUSE_2(name)                                     \
  KILN_REFUSE(name, detail::AnyKernelValue, detail::AnyOperand) \
  KILN_REFUSE(name, detail::AnyHostValue, detail::AnyKernelValue)
#define KILN_REFUSE_3(name) \
  KILN_REFUSE(name, detail::AnyKernelValue, detail::AnyOperand, detail::AnyOperand)
#define KILN_REFUSE_4(name)                                                         \
  KILN_REFUSE(name, detail::AnyKernelValue, detail::AnyOperand, detail::AnyOperand, \
              detail::AnyOperand)
#define KILN_REFUSE(name, ...)                                                               \
  template <class T = void>                                                                  \
  auto name(__VA_ARGS__) {                                                                   \
    static_assert(detail::always_false<T>,                                                   \
                  "kiln: " #name                                                             \
                  " is not defined for these types. Give it integers or floats: "            \
                  "cast<float>(x), real(z), a lane, a field, or the count() of a duration"); \
  }

namespace kiln::detail {

// The host's copy of each function that it shares with the devices.
namespace portable {

using kiln_Half = Half;
using std::copysign, std::fabs, std::floor, std::fmod, std::isfinite, std::rint, std::round;
using std::exp2, std::sqrt, std::tanh;

KILN_BEGIN_EXACT_FLOATS
#define KILN_FUNCTION(name, category, needs, Result, parameters, cuda, ...) \
  template <class T>                                                        \
  constexpr Result kiln_##name parameters __VA_ARGS__
#include <kiln/ast/function_list.hpp>
KILN_END_EXACT_FLOATS

}  // namespace portable

struct AnyKernelValue {
  AnyKernelValue(const KernelValue auto& /*value*/) {}
};
struct AnyHostValue {
  AnyHostValue(const HostValue auto& /*value*/) {}
};
struct AnyOperand {
  AnyOperand(const AnyValue auto& /*value*/) {}
};

/// Integers and floats, on the host or in the kernel. In a kernel, unscoped enums count as
/// integers.
template <class... Xs>
concept Scalars = ((AnyValue<Xs> && Scalar<Computed<element_t<Xs>>>) && ...) &&
                  ((KernelValue<Xs> || ...) || (Scalar<element_t<Xs>> && ...));

/// Those that the standard library's function of the same name does not take.
template <class... Xs>
concept ScalarsBeyondStd = Scalars<Xs...> && ((KernelValue<Xs> || HalfFloat<Plain<Xs>>) || ...);

/// The type that <cmath> gives for these operands: an integer counts as a `double`.
template <class... Xs>
using Real =
    std::common_type_t<std::conditional_t<Floating<element_t<Xs>>, element_t<Xs>, double>...>;

/// `cast`, for either side, without a step where the type is right already.
template <class T, class X>
constexpr decltype(auto) converted(X&& value, SourceLocation where) {
  if constexpr (!KernelValue<X>) {
    return kiln::cast<T>(value);
  } else if constexpr (std::is_same_v<element_t<X>, T>) {
    return std::forward<X>(value);
  } else {
    return make_expression<Op::implicit_cast, T>(where, std::forward<X>(value));
  }
}

/// `Opcode` on operands that have the types it takes, or `host` if none is a kernel value. A 16-bit
/// float is computed as a `float`, and then rounded.
template <Op Opcode, class Result, class Host, class... Xs>
constexpr auto call(Host host, SourceLocation where, Xs&&... operands) {
  if constexpr (!(KernelValue<Xs> || ...)) {
    return static_cast<Result>(host(operands...));
  } else if constexpr (HalfFloat<Result>) {
    return kiln::cast<Result>(make_expression<Opcode, float>(where, std::forward<Xs>(operands)...),
                              where);
  } else {
    return make_expression<Opcode, Result>(where, std::forward<Xs>(operands)...);
  }
}

/// The same, after all operands are converted to `T`.
template <Op Opcode, class T, class Result = T, class Host, class... Xs>
constexpr auto call_as(Host host, SourceLocation where, Xs&&... operands) {
  return call<Opcode, Result>(host, where,
                              converted<Widened<T>>(std::forward<Xs>(operands), where)...);
}

/// A function from floats to a float, by <cmath>'s rules.
template <Op Opcode, class Host, class... Xs>
constexpr auto call_real(Host host, SourceLocation where, Xs&&... operands) {
  return call_as<Opcode, Real<Xs...>>(host, where, std::forward<Xs>(operands)...);
}

/// A function from floats to a `Result`.
template <Op Opcode, class Result, class Host, class... Xs>
constexpr auto call_real_to(Host host, SourceLocation where, Xs&&... operands) {
  return call_as<Opcode, Real<Xs...>, Result>(host, where, std::forward<Xs>(operands)...);
}

}  // namespace kiln::detail
