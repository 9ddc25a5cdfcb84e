// How a math function is defined for the host and for both devices.
//
// A function is one node of the tree, with its steps in the prelude. So it reads each operand once,
// and in an arm of `select` it runs only if that arm is chosen.
#pragma once

#include <cmath>
#include <type_traits>
#include <utility>

#include <kiln/core/numbers/float_environment.hpp>
#include <kiln/core/numbers/rounding.hpp>
#include <kiln/core/numbers/special_functions.hpp>
#include <kiln/lang/values/var.hpp>

/// Says which function, or set of overloads, computes `Op::operation` on the host.
#define KILN_ON_HOST(operation, function)                                      \
  template <>                                                                  \
  struct detail::OnHost<detail::Op::operation> {                               \
    static constexpr auto call(auto... values) { return function(values...); } \
  };

/// Each defines the public function `name` of so many operands, which must satisfy `Accepts`. It
/// calls the last argument, a function of `detail`, with the user's line and the operands.
#define KILN_DEFINE_MATH_1(name, Accepts, ...)     \
  template <class X>                               \
    requires detail::Accepts<X>                    \
  constexpr auto name(X&& x, KILN_WHERE) {         \
    using namespace detail;                        \
    return __VA_ARGS__(where, std::forward<X>(x)); \
  }
#define KILN_DEFINE_MATH_2(name, Accepts, ...)                         \
  template <class X, class Y>                                          \
    requires detail::Accepts<X, Y>                                     \
  constexpr auto name(X&& x, Y&& y, KILN_WHERE) {                      \
    using namespace detail;                                            \
    return __VA_ARGS__(where, std::forward<X>(x), std::forward<Y>(y)); \
  }
#define KILN_DEFINE_MATH_3(name, Accepts, ...)                                             \
  template <class X, class Y, class Z>                                                     \
    requires detail::Accepts<X, Y, Z>                                                      \
  constexpr auto name(X&& x, Y&& y, Z&& z, KILN_WHERE) {                                   \
    using namespace detail;                                                                \
    return __VA_ARGS__(where, std::forward<X>(x), std::forward<Y>(y), std::forward<Z>(z)); \
  }
#define KILN_DEFINE_MATH_4(name, Accepts, ...)                                            \
  template <class X, class Y, class Z, class W>                                           \
    requires detail::Accepts<X, Y, Z, W>                                                  \
  constexpr auto name(X&& x, Y&& y, Z&& z, W&& w, KILN_WHERE) {                           \
    using namespace detail;                                                               \
    return __VA_ARGS__(where, std::forward<X>(x), std::forward<Y>(y), std::forward<Z>(z), \
                       std::forward<W>(w));                                               \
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
                  "cast<float>(x), real(z), a lane, a field, or the count() of a duration. " \
                  "For x[0] alone, write x[0]() or include <kiln/algorithm.hpp>");           \
    return detail::Refused{};                                                                \
  }

namespace kiln {
namespace detail {

/// Its `call` computes an operation on host values. `KILN_ON_HOST` specialises it.
template <Op Opcode>
struct OnHost;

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

/// The result of a call that has failed a `static_assert`. It suits any use, so no more errors
/// follow.
struct Refused {
  template <class T>
  operator T() const;
};

struct AnyKernelValue {
  AnyKernelValue(const KernelValue auto& /*value*/) {}
  AnyKernelValue(const CapturedValue auto& /*element*/) {}
};
struct AnyHostValue {
  AnyHostValue(const HostValue auto& /*value*/) {}
};
struct AnyOperand {
  AnyOperand(const AnyValue auto& /*value*/) {}
};

/// Integers and floats, on the host or in the kernel. A kernel's unscoped enums count too.
template <class... Xs>
concept Scalars = ((AnyValue<Xs> && Scalar<Computed<element_t<Xs>>>) && ...) &&
                  ((KernelValue<Xs> || ...) || (Scalar<Plain<Xs>> && ...));

/// Scalars that <cmath> does not take, since one is a kernel value or a 16-bit float.
template <class... Xs>
concept ScalarsBeyondStd = Scalars<Xs...> && ((KernelValue<Xs> || HalfFloat<Plain<Xs>>) || ...);

/// The type that <cmath> gives for these operands: an integer counts as a `double`.
template <class... Xs>
using Real =
    std::common_type_t<std::conditional_t<Floating<element_t<Xs>>, element_t<Xs>, double>...>;

/// `cast`, on the host or in the kernel. It records nothing if the type is right already.
template <class T, class X>
constexpr decltype(auto) converted(X&& value, SourceLocation where) {
  if constexpr (HostValue<X>) {
    return kiln::cast<T>(value);
  } else if constexpr (KernelValue<X> && std::is_same_v<element_t<X>, T>) {
    return std::forward<X>(value);
  } else {
    return make_expression<Op::implicit_cast, T>(where, std::forward<X>(value));
  }
}

/// `Opcode` on operands that have the types it takes. If all are host values, the host computes it.
template <Op Opcode, class Result, class... Xs>
constexpr auto call_directly(SourceLocation where, Xs&&... operands) {
  if constexpr ((KernelValue<Xs> || ...)) {
    return make_expression<Opcode, Result>(where, std::forward<Xs>(operands)...);
  } else {
    return static_cast<Result>(OnHost<Opcode>::call(operands...));
  }
}

/// `call_directly`, but a 16-bit float is computed as a `float`, and then rounded.
template <Op Opcode, class Result, class... Xs>
constexpr auto call(SourceLocation where, Xs&&... operands) {
  if constexpr (HalfFloat<Result> && (KernelValue<Xs> || ...)) {
    return kiln::cast<Result>(call<Opcode, float>(where, std::forward<Xs>(operands)...), where);
  } else {
    return call_directly<Opcode, Result>(where, std::forward<Xs>(operands)...);
  }
}

/// `call`, after all operands are converted to `T`.
template <Op Opcode, class T, class Result = T, class... Xs>
constexpr auto call_as(SourceLocation where, Xs&&... operands) {
  return call<Opcode, Result>(where, converted<Widened<T>>(std::forward<Xs>(operands), where)...);
}

/// A function from floats to a float, by <cmath>'s rules.
template <Op Opcode, class... Xs>
constexpr auto call_real(SourceLocation where, Xs&&... operands) {
  return call_as<Opcode, Real<Xs...>>(where, std::forward<Xs>(operands)...);
}

/// A function from floats to a `Result`.
template <Op Opcode, class Result, class... Xs>
constexpr auto call_real_to(SourceLocation where, Xs&&... operands) {
  return call_as<Opcode, Real<Xs...>, Result>(where, std::forward<Xs>(operands)...);
}

}  // namespace detail

#define KILN_FUNCTION(name, ...) KILN_ON_HOST(name, portable::kiln_##name)
#include <kiln/ast/function_list.hpp>

}  // namespace kiln
