// kiln's values and operators, for types that are chosen at run time.
#pragma once

#include <memory>
#include <stdexcept>
#include <tuple>
#include <utility>

#include <kiln/kiln.hpp>

#include "codegen/random/program.hpp"

namespace random_programs {

/// In the order of `Type`.
using Scalars =
    std::tuple<bool, std::int8_t, std::uint8_t, std::int16_t, std::uint16_t, int, unsigned,
               std::int64_t, std::uint64_t, kiln::Half, kiln::BFloat16, float, double>;

template <class T, class... All>
constexpr Type find_type(std::tuple<All...>* /*list*/) {
  int count = 0;
  (void)((std::is_same_v<T, All> || (++count, false)) || ...);
  return static_cast<Type>(count);
}

template <class T>
inline constexpr Type type_of = find_type<T>(static_cast<Scalars*>(nullptr));

template <class T>
T to_scalar(Exact value) {
  return static_cast<T>(
      static_cast<std::conditional_t<is_float(type_of<T>), double, Exact>>(value));
}

/// A `Var`, an expression or a `Span`, which stays where it was made.
struct Traced {
  Type type = Type::i32;
  std::shared_ptr<void> object{};
  bool is_lvalue = false;

  template <class T>
  kiln::Var<T>& var() const {
    return *static_cast<kiln::Var<T>*>(object.get());
  }

  template <class T, int N = 1>
  kiln::Span<T, N>& span() const {
    return *static_cast<kiln::Span<T, N>*>(object.get());
  }
};

inline Traced hold(Type type, void* object, void (*destroy)(void*), bool is_lvalue) {
  return {type, std::shared_ptr<void>(object, destroy), is_lvalue};
}

/// Takes `new auto(...)`, which moves nothing. An expression starts with its `Var`.
template <class X>
Traced own(X* made) {
  return hold(type_of<kiln::element_t<X>>, made, [](void* x) { delete static_cast<X*>(x); }, false);
}

template <class X>
Traced borrow(X& lvalue) {
  return hold(type_of<kiln::element_t<X>>, std::addressof(lvalue), [](void*) {}, true);
}

template <class F, class... All>
Traced with_type_among(Type type, const F& use, std::tuple<All...>* /*list*/) {
  using Call = Traced (F::*)() const;
  static constexpr Call calls[] = { &F::template operator()<All>... };
  // In one expression, g++ 12's bounds sanitizer would check an index that it has not yet set.
  const Call call = calls[static_cast<int>(type)];
  return (use.*call)();
}

/// Calls `use<T>()` with the C++ type.
template <class F>
Traced with_type(Type type, const F& use) {
  return with_type_among(type, use, static_cast<Scalars*>(nullptr));
}

/// A place is read now.
inline Traced rvalue(const Traced& value) {
  if (!value.is_lvalue) return value;
  return with_type(value.type, [&]<class T>() { return own(new kiln::Var<T>(value.var<T>())); });
}

inline Traced cast(const Traced& value, Type type) {
  const Traced from = rvalue(value);
  if (from.type == type) return from;
  return with_type(from.type, [&]<class From>() {
    return with_type(type, [&]<class To>() {
      return own(new auto(kiln::cast<To>(std::move(from.var<From>()))));
    });
  });
}

// clang-format off
#define RANDOM_ARITHMETIC(X) \
  X(add, +) X(subtract, -) X(multiply, *) X(divide, /) X(remainder, %) \
  X(bit_and, &) X(bit_or, |) X(bit_xor, ^) X(shift_left, <<) X(shift_right, >>)
#define RANDOM_COMPARISONS(X) \
  X(less, <) X(less_equal, <=) X(greater, >) X(greater_equal, >=) X(equal, ==) X(not_equal, !=)
// clang-format on

constexpr bool has_operator(Op op, Type a, Type b) {
  return a == b ? !is_float(a) || !needs_integers(op) : op == mixed_operator(a, b);
}

constexpr bool has_update(Op op, Type a, Type b) {
  return has_operator(op, a, b) && (a == b || b == Type::i32 || b == Type::f32);
}

template <class A, class B>
Traced apply_as(Op op, kiln::Var<A>& a, kiln::Var<B>& b) {
#define RANDOM_APPLY(name, symbol)                                              \
  if constexpr (has_operator(Op::name, type_of<A>, type_of<B>)) {               \
    if (op == Op::name) return own(new auto(std::move(a) symbol std::move(b))); \
  }
  RANDOM_ARITHMETIC(RANDOM_APPLY)
  RANDOM_COMPARISONS(RANDOM_APPLY)
#undef RANDOM_APPLY
  if constexpr (std::is_same_v<A, B>) {
    if (op == Op::min) return own(new auto(kiln::min(std::move(a), std::move(b))));
    if (op == Op::max) return own(new auto(kiln::max(std::move(a), std::move(b))));
  }
  throw std::logic_error("these types have no such operator");
}

inline Traced apply(Op op, const Traced& left, const Traced& right) {
  const bool is_direct = has_operator(op, left.type, right.type);
  const Type common = operand_type(op, left.type, right.type);
  const Traced a = cast(left, is_direct ? left.type : common);
  const Traced b = cast(right, is_direct ? right.type : common);
  return with_type(a.type, [&]<class A>() {
    return with_type(b.type, [&]<class B>() { return apply_as(op, a.var<A>(), b.var<B>()); });
  });
}

inline Traced apply(Op op, const Traced& operand) {
  const Traced value = rvalue(operand);
  return with_type(value.type, [&]<class T>() {
    if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
      if (op == Op::bit_not) return own(new auto(~std::move(value.var<T>())));
    }
    if constexpr (!std::is_same_v<T, bool>) {
      if (op == Op::abs) return own(new auto(kiln::abs(std::move(value.var<T>()))));
    }
    if (op == Op::negate) return own(new auto(-std::move(value.var<T>())));
    return own(new auto(!std::move(value.var<T>())));
  });
}

/// As an integer of the same size.
inline Traced bits(const Traced& operand, Type type) {
  const Traced value = rvalue(operand);
  return with_type(value.type, [&]<class T>() {
    using Signed = std::tuple_element_t<2 * std::bit_width(sizeof(T)) - 1, Scalars>;
    if (is_signed(type)) return own(new auto(kiln::bit_cast<Signed>(std::move(value.var<T>()))));
    return own(new auto(kiln::bit_cast<std::make_unsigned_t<Signed>>(std::move(value.var<T>()))));
  });
}

inline Traced assign(const Traced& place, const Traced& value) {
  const Traced from = cast(value, place.type);
  return with_type(place.type,
                   [&]<class T>() { return borrow(place.var<T>() = std::move(from.var<T>())); });
}

/// `place op= value`.
template <class A, class B>
Traced update_as(Op op, kiln::Var<A>& place, kiln::Var<B>& value) {
#define RANDOM_UPDATE(name, symbol)                                       \
  if constexpr (has_update(Op::name, type_of<A>, type_of<B>)) {           \
    if (op == Op::name) return borrow(place symbol## = std::move(value)); \
  }
  RANDOM_ARITHMETIC(RANDOM_UPDATE)
#undef RANDOM_UPDATE
  throw std::logic_error("these types have no such assignment");
}

inline Traced update(Op op, const Traced& place, const Traced& value) {
  if (!has_update(op, place.type, value.type)) return assign(place, apply(op, place, value));
  return with_type(place.type, [&]<class A>() {
    if (value.type == Type::i32) return update_as(op, place.var<A>(), value.var<int>());
    if (value.type == Type::f32) return update_as(op, place.var<A>(), value.var<float>());
    return update_as(op, place.var<A>(), value.var<A>());
  });
}

}  // namespace random_programs
