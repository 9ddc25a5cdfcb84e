// Integer arithmetic that tells when its result does not fit, on the host and in kernels.
#pragma once

#include <type_traits>
#include <utility>

#include <kiln/lang/math/define_function.hpp>

// clang-format off
/// Each row is a function, its arithmetic, and its test.
#define KILN_OVERFLOW_MATH(X) \
  X(add_overflow, add, add_overflows) X(sub_overflow, subtract, sub_overflows) X(mul_overflow, multiply, mul_overflows)
// clang-format on

namespace kiln {
namespace detail {

/// Whether operands of types `a` and `b` give a result of type `a`. These are C++'s conversions
/// without the promotion to `int`, in which narrow integers would never overflow.
constexpr bool outranks(const Type& a, const Type& b) {
  return a.size != b.size ? a.size > b.size
                          : !types::is_signed_of_any_width(a) || types::is_signed_of_any_width(b);
}

/// The nodes for the wrapped result and for whether it overflowed.
inline std::pair<NodeId, NodeId> record_overflow(Op arithmetic, Op test, const Handle& a,
                                                 const Handle& b) {
  const Builder builder = Builder::current();
  const Type& result = outranks(a.type(), b.type()) ? a.type() : b.type();
  const auto bits = [&](const Handle& x, std::size_t size) {
    return builder.convert(x.place(Role::temporary), types::integer(size, false));
  };
  const auto has_sign = [&](const Handle& x) {
    return builder.constant(
        types::boolean,
        types::is_signed_of_any_width(result) || types::is_signed_of_any_width(x.type()) ? 1 : 0);
  };
  const std::size_t size = types::promoted(result).size;
  const NodeId wrapped =
      builder.apply(arithmetic, types::integer(size, false), {bits(a, size), bits(b, size)});
  return {builder.convert(wrapped, result),
          builder.apply(test, types::boolean,
                        {bits(a, result.size), has_sign(a), bits(b, result.size), has_sign(b)})};
}

// The operand that does not decide the result's type `T` goes through one of these classes, and a
// kernel value that does is taken as its base class. So a user's function of the same name that
// takes the deciding operand as it is wins, or makes the call ambiguous. One that must convert both
// operands loses, since `T` has to be deduced from one. Where the types tie, the left one decides.

template <class X, class T, bool IsLeft>
concept Outranked = AnyValue<X> && IntegerOrWide<element_t<X>> && IntegerOrWide<T> &&
                    (IsLeft ? !outranks(description_of<element_t<X>>, description_of<T>)
                            : outranks(description_of<T>, description_of<element_t<X>>));

template <class T, bool IsLeft>
struct HostTerm {
  template <Outranked<T, IsLeft> X>
    requires HostValue<X>
  constexpr HostTerm(X number)
      : value(static_cast<T>(number)), is_signed(SignedLike<T> || SignedLike<X>) {}

  T value;
  bool is_signed;
};

template <class T, bool IsLeft, bool TakesHostValues>
struct KernelTerm {
  template <Outranked<T, IsLeft> X>
    requires(TakesHostValues || !HostValue<X>)
  KernelTerm(X&& value, KILN_WHERE)
      : handle(node_as<element_t<X>>(std::forward<X>(value), where)) {}

  Handle handle;
};

inline Handle handle_for(const TypedValue& value) { return handle_of(value); }

template <AnyValue X>
  requires(!KernelValue<X>)
Handle handle_for(X&& value) {
  return Handle(node_of(std::forward<X>(value)));
}

template <Op Arithmetic, Op Test, class T>
constexpr std::pair<T, bool> overflow_on_host(T a, bool a_is_signed, T b, bool b_is_signed) {
  using Bits = typename MakeUnsigned<T>::type;
  const auto x = static_cast<Bits>(a), y = static_cast<Bits>(b);
  const std::common_type_t<Bits, unsigned> left = x;
  const auto wrapped = Arithmetic == Op::add        ? left + y
                       : Arithmetic == Op::subtract ? left - y
                                                    : left * y;
  return {static_cast<T>(wrapped), OnHost<Test>::call(x, a_is_signed, y, b_is_signed)};
}

template <Op Arithmetic, Op Test, class T>
std::pair<Var<T>, Var<bool>> overflow_in_kernel(const Handle& a, const Handle& b) {
  const auto [wrapped, overflowed] = record_overflow(Arithmetic, Test, a, b);
  return std::pair<Var<T>, Var<bool>>(FromNode{wrapped}, FromNode{overflowed});
}

}  // namespace detail

// `auto [sum, overflowed] = add_overflow(a, b)`: the result wraps to the wider operand's type, and
// `overflowed` says whether that differs from the exact result.
#define KILN_DEFINE_OVERFLOW(name, arithmetic, test)                                     \
  template <detail::IntegerOrWide T>                                                     \
  constexpr auto name(T a, std::type_identity_t<detail::HostTerm<T, false>> b) {         \
    return detail::overflow_on_host<detail::Op::arithmetic, detail::Op::test>(           \
        a, detail::SignedLike<T>, b.value, b.is_signed);                                 \
  }                                                                                      \
  template <detail::IntegerOrWide T>                                                     \
  constexpr auto name(std::type_identity_t<detail::HostTerm<T, true>> a, T b) {          \
    return detail::overflow_on_host<detail::Op::arithmetic, detail::Op::test>(           \
        a.value, a.is_signed, b, detail::SignedLike<T>);                                 \
  }                                                                                      \
  KILN_DEFINE_IN_KERNEL(name, arithmetic, test, const detail::Stored<T>&, true, class T) \
  KILN_DEFINE_IN_KERNEL(name, arithmetic, test, T, false, class T)                       \
  KILN_DEFINE_IN_KERNEL(name, arithmetic, test, X&&, true, detail::CapturedValue X,      \
                        class T = element_t<X>)
// The last arguments are the template's parameters.
#define KILN_DEFINE_IN_KERNEL(name, arithmetic, test, HigherRanked, takes_host_values, ...)   \
  template <__VA_ARGS__>                                                                      \
    requires detail::IntegerOrWide<T>                                                         \
  auto name(HigherRanked a,                                                                   \
            const std::type_identity_t<detail::KernelTerm<T, false, takes_host_values>>& b) { \
    return detail::overflow_in_kernel<detail::Op::arithmetic, detail::Op::test, T>(           \
        detail::handle_for(std::forward<HigherRanked>(a)), b.handle);                         \
  }                                                                                           \
  template <__VA_ARGS__>                                                                      \
    requires detail::IntegerOrWide<T>                                                         \
  auto name(const std::type_identity_t<detail::KernelTerm<T, true, takes_host_values>>& a,    \
            HigherRanked b) {                                                                 \
    return detail::overflow_in_kernel<detail::Op::arithmetic, detail::Op::test, T>(           \
        a.handle, detail::handle_for(std::forward<HigherRanked>(b)));                         \
  }
KILN_OVERFLOW_MATH(KILN_DEFINE_OVERFLOW)
#undef KILN_DEFINE_IN_KERNEL
#undef KILN_DEFINE_OVERFLOW

}  // namespace kiln
