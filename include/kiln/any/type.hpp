// `AnyType`: an arithmetic type as a run-time value.
#pragma once

#include <string_view>
#include <type_traits>

#include <kiln/lang/trace/element.hpp>
#include <kiln/launch/arguments/deduction.hpp>

namespace kiln {

/// `bool`, an integer or a float. Integers of one size and sign, such as `long` and `long long`,
/// are one type.
class AnyType {
 public:
  /// Users write `type_of<T>`.
  constexpr explicit AnyType(const detail::Type& type) : type_(&type) {}

  constexpr std::size_t size() const { return type_->size; }
  /// False for `bool`.
  constexpr bool is_integer() const { return type_->is_integer() || type_->is_wide_integer(); }
  constexpr bool is_floating() const { return type_->is_float() || type_->is_half_float(); }
  constexpr bool is_signed() const {
    return detail::types::is_signed_of_any_width(*type_) || is_floating();
  }

  /// As C++ spells it.
  constexpr std::string_view name() const {
    if (type_->is_wide_integer()) return is_signed() ? "__int128" : "unsigned __int128";
    if (type_->is_half_float()) return *type_ == detail::types::f16 ? "Half" : "BFloat16";
    return type_->name;
  }

  friend constexpr bool operator==(AnyType a, AnyType b) { return *a.type_ == *b.type_; }

 private:
  friend constexpr const detail::Type& described(AnyType type) { return *type.type_; }

  const detail::Type* type_;
};

namespace detail::dynamic {

/// A type that an `AnyType` can stand for.
template <class T>
concept Supported = ScalarOrWide<T> && Storable<T>;

template <class T>
constexpr AnyType checked_type() {
  static_assert(Supported<T>,
                "kiln: a run-time type is bool, an integer, float, double, Half or BFloat16. For "
                "any other, use Var<T> and Span<T>");
  return AnyType(description_of<std::conditional_t<Supported<T>, T, int>>);
}

template <class... As, class... Bs>
TypeList<As..., Bs...> join(TypeList<As...>, TypeList<Bs...>);

template <class A, class B>
using Joined = decltype(dynamic::join(A{}, B{}));

using ShortIntegers = TypeList<std::int8_t, std::uint8_t, std::int16_t, std::uint16_t>;
using PromotedIntegers = TypeList<int, unsigned, std::int64_t, std::uint64_t>;
using IntegersUpTo32Bits = Joined<ShortIntegers, TypeList<int, unsigned>>;
using Integers = Joined<ShortIntegers, PromotedIntegers>;
using IntegersAndBool = Joined<TypeList<bool>, Integers>;
using Floats = TypeList<Half, BFloat16, float, double>;
using TypesUpTo64Bits = Joined<IntegersAndBool, Floats>;
using AllTypes = Joined<TypesUpTo64Bits, TypeList<__int128_t, __uint128_t>>;

template <class... Ts>
bool is_among(TypeList<Ts...> /*types*/, AnyType type) {
  return ((described(type) == description_of<Ts>) || ...);
}

/// Calls `use(T{})` for the `T` that is `type`, which must be among these.
template <class T, class... Rest, class Use>
auto with_type(TypeList<T, Rest...> /*types*/, AnyType type, const Use& use) {
  if constexpr (sizeof...(Rest) > 0) {
    if (described(type) != description_of<T>)
      return dynamic::with_type(TypeList<Rest...>{}, type, use);
  }
  return use(T{});
}

/// Throws unless `type` is among those that `function` takes.
template <class... Ts>
void check_operand(std::string_view function, TypeList<Ts...> taken, AnyType type) {
  if (is_among(taken, type)) return;
  std::string names;
  (append_item(names, {checked_type<Ts>().name()}), ...);
  fail<TraceError>(Builder::current().where(),
                   {function, " does not take ", type.name(), ". Give it one of ", names});
}

}  // namespace detail::dynamic

template <class T>
inline constexpr AnyType type_of = detail::dynamic::checked_type<std::remove_cv_t<T>>();

}  // namespace kiln
