// The math functions, on `AnyVar`s. A rule finds the types that the operands compute in, and calls
// the function on `Var`s of those. So the results equal the typed function's, and few forms
// are instantiated.
#pragma once

#include <utility>

#include <kiln/any/mixing.hpp>
#include <kiln/lang/math/functions.hpp>
#include <kiln/lang/math/overflow.hpp>

namespace kiln {
namespace detail::dynamic {

inline AnyVar erased(AnyVar result) { return result; }

template <class A, class B>
std::pair<AnyVar, AnyVar> erased(const std::pair<Var<A>, Var<B>>& results) {
  return results;
}

/// An operand for its last use, as a `Var<T>`.
template <class T>
Var<T> as(const AnyVar& value) {
  return Var<T>(FromNode{lower_operation(Op::implicit_cast, description_of<T>, {take(value)}, {})});
}

/// Calls `F` with all operands as the `type`.
template <class F, class Types, class... Xs>
auto call_as(AnyType type, const Xs&... operands) {
  return dynamic::with_type(Types{}, type, [&]<class T>(T) {
    return dynamic::erased(F::call(dynamic::as<T>(operands)...));
  });
}

inline AnyType real_type(AnyType type) { return type.is_floating() ? type : kiln::type_of<double>; }

// Each rule is a class whose `call` takes `AnyVar`s, or host numbers if it has `takes_host_values`.

/// The run-time form of `Real`: <cmath>'s rules.
template <class F>
struct AsReal {
  static auto call(const AnyVar& first, const auto&... rest) {
    AnyType type = real_type(first.type());
    check_operand(F::name, TypesUpTo64Bits{}, first.type());
    ((check_operand(F::name, TypesUpTo64Bits{}, rest.type()),
      type = common_type(type, real_type(rest.type()))),
     ...);
    return dynamic::call_as<F, Floats>(type, first, rest...);
  }
};

/// The run-time form of `Fast`. Only a host number may be a `double`.
template <class F>
struct AsFast {
  using Types = TypeList<Half, BFloat16, float>;
  static constexpr bool takes_host_values = true;

  static auto call(const auto& first, const auto&... rest) {
    AnyType type = checked(first);
    ((type = common_type(type, checked(rest))), ...);
    return dynamic::call_as<F, Types>(type.size() == 2 ? type : kiln::type_of<float>, first,
                                      rest...);
  }

  static AnyType checked(const AnyVar& x) {
    check_operand(F::name, Joined<IntegersAndBool, Types>{}, x.type());
    return real_type(x.type());
  }
  static AnyType checked(HostValue auto x) { return real_type(AnyVar(x).type()); }
};

/// For one operand, whose type stays as it is.
template <class Types>
struct InOwnType {
  template <class F>
  struct Rule {
    static AnyVar call(const AnyVar& x) {
      check_operand(F::name, Types{}, x.type());
      return dynamic::call_as<F, Types>(x.type(), x);
    }
  };
};

/// For two operands that go by value where their signs are mixed.
template <class Types>
struct ByValue {
  template <class F>
  struct Rule {
    static constexpr bool takes_host_values = true;

    static AnyVar call(const AnyVar& x, const AnyVar& y) {
      check_operand(F::name, Types{}, x.type());
      check_operand(F::name, Types{}, y.type());
      const AnyType common = common_type(x.type(), y.type());
      const bool is_mixed = has_mixed_signs(x.type(), y.type());
      return dynamic::with_type(Types{}, common, [&]<class T>(T) -> AnyVar {
        if constexpr (IntegerOrWide<T> && !SignedLike<T> && sizeof(T) >= sizeof(int)) {
          using Signed = typename MakeSigned<T>::type;
          if (is_mixed && x.type().is_signed())
            return F::call(dynamic::as<Signed>(x), dynamic::as<T>(y));
          if (is_mixed) return F::call(dynamic::as<T>(x), dynamic::as<Signed>(y));
        }
        return F::call(dynamic::as<T>(x), dynamic::as<T>(y));
      });
    }

    // A host integer takes the type of an unsigned operand, so it stays a host value.
    static AnyVar call(const AnyVar& x, HostValue auto y) {
      check_operand(F::name, Types{}, x.type());
      return dynamic::with_type(
          Types{}, x.type(), [&]<class T>(T) -> AnyVar { return F::call(dynamic::as<T>(x), y); });
    }
    static AnyVar call(HostValue auto x, const AnyVar& y) {
      check_operand(F::name, Types{}, y.type());
      return dynamic::with_type(
          Types{}, y.type(), [&]<class T>(T) -> AnyVar { return F::call(x, dynamic::as<T>(y)); });
    }
  };
};

/// `floor_div` and `floor_mod`, where an integer beside a 16-bit float keeps its value.
template <class F>
struct AsDivision : ByValue<TypesUpTo64Bits>::Rule<F> {
  using Base = ByValue<TypesUpTo64Bits>::Rule<F>;
  using Base::call;

  static AnyVar call(const AnyVar& x, const AnyVar& y) {
    const AnyType common = common_type(x.type(), y.type());
    if (!described(common).is_half_float()) return Base::call(x, y);
    return cast(common, F::call(dynamic::as<float>(x), dynamic::as<float>(y)));
  }
};

/// For a number of one of these types, and an exponent, an order or a number of digits.
template <class F, class Types>
AnyVar call_counted(AnyType type, const AnyVar& x, const AnyVar& count) {
  check_operand(F::name, TypesUpTo64Bits{}, x.type());
  check_operand(F::name, IntegersAndBool{}, count.type());
  return dynamic::with_type(Types{}, type, [&]<class T>(T) -> AnyVar {
    if (count.type() == kiln::type_of<std::uint64_t>)
      return F::call(dynamic::as<T>(x), dynamic::as<std::uint64_t>(count));
    return F::call(dynamic::as<T>(x), dynamic::as<Index>(count));
  });
}

template <class F>
struct AsCounted {
  static AnyVar call(const AnyVar& x, const AnyVar& count) {
    return call_counted<F, Floats>(real_type(x.type()), x, count);
  }
};

template <class F>
struct AsBessel {
  struct Swapped : F {
    static auto call(auto&& x, auto&& order) { return F::call(order, x); }
  };
  static AnyVar call(const AnyVar& order, const AnyVar& x) {
    return AsCounted<Swapped>::call(x, order);
  }
};

template <class F>
struct AsPower {
  static AnyVar call(const AnyVar& x, const AnyVar& exponent) {
    const AnyType type(types::promoted(described(x.type())));
    return call_counted<F, Joined<PromotedIntegers, Floats>>(type, x, exponent);
  }
};

template <class F>
struct AsBytes {
  static AnyVar call(const auto&... operands) {
    (check_operand(F::name, IntegersUpTo32Bits{}, operands.type()), ...);
    return F::call(dynamic::as<unsigned>(operands)...);
  }
};

/// `sad` is a distance, which goes by value, and a sum.
template <class F>
struct AsDistance {
  struct Distance : F {
    static auto call(auto&& x, auto&& y) { return F::call(x, y, 0U); }
  };
  static AnyVar call(const AnyVar& x, const AnyVar& y, const AnyVar& sum) {
    check_operand(F::name, IntegersUpTo32Bits{}, sum.type());
    return ByValue<IntegersUpTo32Bits>::Rule<Distance>::call(x, y) + dynamic::as<unsigned>(sum);
  }
};

/// The result has the type of `min(max(x, low), high)`.
template <class F>
struct AsClamp {
  static constexpr bool takes_host_values = true;

  static AnyVar call(const auto& x, const auto& low, const auto& high) {
    const AnyType type = min(max(AnyVar(x), low), high).type();
    for (const AnyType given : {AnyVar(x).type(), AnyVar(low).type(), AnyVar(high).type()})
      check_operand(F::name, TypesUpTo64Bits{}, given);
    return dynamic::call_as<F, TypesUpTo64Bits>(type, saturated(type, x), saturated(type, low),
                                                saturated(type, high));
  }
};

template <class Rule, class X>
auto operand_for(X&& value, SourceLocation where) {
  if constexpr (HostValue<X> && requires { Rule::takes_host_values; }) {
    return value;
  } else {
    return AnyVar(std::forward<X>(value), where);
  }
}

template <class Rule, class... Xs>
auto call(SourceLocation where, Xs&&... operands) {
  return Rule::call(dynamic::operand_for<Rule>(std::forward<Xs>(operands), where)...);
}

inline std::pair<AnyVar, AnyVar> overflow(const char* name, Op arithmetic, Op test, const AnyVar& a,
                                          const AnyVar& b) {
  demand(a.type().is_integer() && b.type().is_integer(), {},
         {name, " needs integers, but it was given ", a.type().name(), " and ", b.type().name(),
          ". Convert them with cast"});
  const auto [wrapped, overflowed] = record_overflow(arithmetic, test, handle_of(a), handle_of(b));
  return std::pair<AnyVar, AnyVar>(FromNode{wrapped}, FromNode{overflowed});
}

}  // namespace detail::dynamic

// Defines `function` of so many operands, which go through the rule that comes last.
#define KILN_LIFT(function, count, ...)                 \
  KILN_WRAP(function##_##count, function)               \
  KILN_DEFINE_MATH_##count(function, dynamic::Operands, \
                           dynamic::call<dynamic::__VA_ARGS__<dynamic::function##_##count>>)
#define KILN_WRAP(Wrapper, function)                      \
  namespace detail::dynamic {                             \
  struct Wrapper {                                        \
    static constexpr const char* name = #function;        \
    template <class... Vs>                                \
    static auto call(Vs&&... values) {                    \
      return kiln::function(std::forward<Vs>(values)...); \
    }                                                     \
  };                                                      \
  }
#define KILN_LIFT_REAL(function, count) KILN_LIFT(function, count, AsReal)
#define KILN_LIFT_FAST(function, count)                                              \
  KILN_WRAP(fast_##function, fast::function)                                         \
  namespace fast {                                                                   \
  KILN_DEFINE_MATH_##count(function, dynamic::Operands,                              \
                           dynamic::call<dynamic::AsFast<dynamic::fast_##function>>) \
  }

// clang-format off
#define KILN_OTHER_REAL_MATH(X) \
  X(fma, 3) X(fmin, 2) X(fmax, 2) X(hypot, 3) X(nextafter, 2) X(saturate, 1) X(degrees, 1) X(radians, 1) \
  X(isnormal, 1) X(isunordered, 2) X(isless, 2) X(islessequal, 2) X(isgreater, 2) X(isgreaterequal, 2) X(islessgreater, 2) \
  X(ilogb, 1) X(lround, 1) X(llround, 1) X(lrint, 1) X(llrint, 1)
KILN_STANDARD_MATH(KILN_LIFT_REAL) KILN_C_LIBRARY_MATH(KILN_LIFT_REAL) KILN_SPECIAL_MATH(KILN_LIFT_REAL)
KILN_FLOAT_TESTS(KILN_LIFT_REAL) KILN_PAIR_MATH(KILN_LIFT_REAL) KILN_OTHER_REAL_MATH(KILN_LIFT_REAL)
KILN_FAST_MATH(KILN_LIFT_FAST) KILN_FAST_INSTRUCTIONS(KILN_LIFT_FAST) KILN_LIFT_FAST(divide, 2) KILN_LIFT_FAST(sincos, 1)
KILN_LIFT(ldexp,     2, AsCounted)
KILN_LIFT(scalbn,    2, AsCounted)
KILN_LIFT(round,     2, AsCounted)
KILN_LIFT(rint,      2, AsCounted)
KILN_LIFT(jn,        2, AsBessel)
KILN_LIFT(yn,        2, AsBessel)
KILN_LIFT(powi,      2, AsPower)
KILN_LIFT(abs,       1, InOwnType<dynamic::AllTypes>::Rule)
KILN_LIFT(popc,      1, InOwnType<dynamic::Integers>::Rule)
KILN_LIFT(clz,       1, InOwnType<dynamic::Integers>::Rule)
KILN_LIFT(ffs,       1, InOwnType<dynamic::Integers>::Rule)
KILN_LIFT(brev,      1, InOwnType<dynamic::PromotedIntegers>::Rule)
KILN_LIFT(min,       2, ByValue<dynamic::AllTypes>::Rule)
KILN_LIFT(max,       2, ByValue<dynamic::AllTypes>::Rule)
KILN_LIFT(minimum,   2, ByValue<dynamic::TypesUpTo64Bits>::Rule)
KILN_LIFT(maximum,   2, ByValue<dynamic::TypesUpTo64Bits>::Rule)
KILN_LIFT(ceil_div,  2, ByValue<dynamic::IntegersAndBool>::Rule)
KILN_LIFT(mulhi,     2, ByValue<dynamic::Integers>::Rule)
KILN_LIFT(hadd,      2, ByValue<dynamic::Integers>::Rule)
KILN_LIFT(rhadd,     2, ByValue<dynamic::Integers>::Rule)
KILN_LIFT(mul24,     2, ByValue<dynamic::IntegersUpTo32Bits>::Rule)
KILN_LIFT(floor_div, 2, AsDivision)
KILN_LIFT(floor_mod, 2, AsDivision)
KILN_LIFT(clamp,     3, AsClamp)
KILN_LIFT(sad,       3, AsDistance)
KILN_LIFT(byte_perm, 3, AsBytes)
// clang-format on
#undef KILN_OTHER_REAL_MATH
#undef KILN_LIFT_FAST
#undef KILN_LIFT_REAL
#undef KILN_WRAP
#undef KILN_LIFT

}  // namespace kiln

namespace kiln {  // Opened again, or clang-format takes what follows for a part of the table.

// The forms with const operands are spelt as in <algorithm>, but constrained, so they win under
// `using namespace std`.
#define KILN_DEFINE_EXTREME(name)                                                           \
  template <class X>                                                                        \
    requires detail::dynamic::Untyped<X>                                                    \
  AnyVar name(const X& x, const X& y) {                                                     \
    return name(x, y, detail::SourceLocation{});                                            \
  }                                                                                         \
  template <class X, class Y, class... Rest>                                                \
    requires(sizeof...(Rest) > 0 && detail::dynamic::Operands<X, Y, Rest...>)               \
  AnyVar name(X&& x, Y&& y, Rest&&... rest) {                                               \
    return name(name(std::forward<X>(x), std::forward<Y>(y)), std::forward<Rest>(rest)...); \
  }                                                                                         \
  template <class X, class Z>                                                               \
    requires detail::dynamic::Operands<X, Z>                                                \
  AnyVar name(const X& x, const X& y, Z z) {                                                \
    return name(name(x, y), z);                                                             \
  }
KILN_DEFINE_EXTREME(min)
KILN_DEFINE_EXTREME(max)
#undef KILN_DEFINE_EXTREME

template <class X>
  requires detail::dynamic::Untyped<X>
AnyVar clamp(const X& x, const X& low, const X& high) {
  return clamp(x, low, high, detail::SourceLocation{});
}

#define KILN_DEFINE_OVERFLOW(name, arithmetic, test)                                            \
  template <class X, class Y>                                                                   \
    requires detail::dynamic::Operands<X, Y>                                                    \
  std::pair<AnyVar, AnyVar> name(X&& x, Y&& y, KILN_WHERE) {                                    \
    return detail::dynamic::overflow(#name, detail::Op::arithmetic, detail::Op::test,           \
                                     {std::forward<X>(x), where}, {std::forward<Y>(y), where}); \
  }
KILN_OVERFLOW_MATH(KILN_DEFINE_OVERFLOW)
#undef KILN_DEFINE_OVERFLOW

}  // namespace kiln
