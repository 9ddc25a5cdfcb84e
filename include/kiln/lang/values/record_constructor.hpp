// `Var<T>{a, b}` gives each field one value. If `T` has a constructor that C++ would call instead,
// that is host code, which no kernel can run. So it must do no more than store its arguments.
#pragma once

#include <array>
#include <bit>
#include <tuple>
#include <type_traits>

#include <kiln/core/callback.hpp>
#include <kiln/core/numbers/host_values.hpp>
#include <kiln/lang/values/record_layout.hpp>

namespace kiln::detail {

/// Constructs a record in `made` from the fields of `sample`, which it may first round.
using Rebuild = Callback<void(char* sample, char* made)>;

/// Throws unless `rebuild` makes a copy of each sample.
KILN_API void check_constructor(const Type& record, Rebuild rebuild);

/// What a field's constructor argument is, if the caller gives an `X`.
template <class Member, class X>
using ArgumentFor =
    std::conditional_t<Scalar<Member> && Scalar<element_t<X>>, element_t<X>, Member>;

template <class T, class List = FieldsOf<T>>
inline constexpr bool has_field_constructor = false;
template <class T, class... F>
inline constexpr bool has_field_constructor<T, boost::hana::basic_tuple<F...>> =
    !std::is_aggregate_v<T> && std::is_constructible_v<T, typename F::Member&...>;

template <class T, class List = FieldsOf<T>>
struct CheckedConstructor;

/// Hides the constructor that `Fields<T>` has for these parts, but gives way to one in
/// `Methods<T>`.
template <class T, class... F>
struct CheckedConstructor<T, boost::hana::basic_tuple<F...>> : Methods<T> {
  using Methods<T>::Methods;

  template <class = void>
  explicit(sizeof...(F) == 1) CheckedConstructor(Var<typename F::Form>... parts)
      : Methods<T>(FromNode{Element<T>::from_fields({handle_of(parts).take()...})}) {
    check<typename F::Member...>();
  }

  /// Numbers of other types may choose another of `T`'s constructors.
  template <AnyValue... Xs>
    requires(sizeof...(Xs) == sizeof...(F)) && (ConvertsTo<Xs, typename F::Form> && ...) &&
            (!std::is_same_v<ArgumentFor<typename F::Member, Xs>, typename F::Member> || ...) &&
            std::is_constructible_v<T, ArgumentFor<typename F::Member, Xs>...> &&
            requires { typename Methods<T>::Unspecialised; }
  explicit(sizeof...(F) == 1) CheckedConstructor(Xs&&... parts)
      : Methods<T>(FromNode{
            Element<T>::from_fields({node_as<typename F::Form>(std::forward<Xs>(parts))...})}) {
    check<ArgumentFor<typename F::Member, Xs>...>();
  }

 private:
  template <class... Arguments>
  static void check() {
    const auto rebuild = [](char* bytes, char* made) {
      auto sample = std::bit_cast<T>(*reinterpret_cast<std::array<char, sizeof(T)>*>(bytes));
      boost::hana::unpack(Reflection<T>::fields, [&](auto... field) {
        const T record = std::make_from_tuple<T>(
            std::forward_as_tuple(as_argument<Arguments>(sample.*field.member)...));
        __builtin_memcpy(made, std::addressof(record), sizeof record);
      });
      __builtin_memcpy(bytes, std::addressof(sample), sizeof sample);
    };
    [[maybe_unused]] static const bool passed = (check_constructor(type_of<T>(), rebuild), true);
  }

  template <class Argument, class Member>
  static decltype(auto) as_argument(Member& member) {
    if constexpr (std::is_same_v<Argument, Member>) {
      return member;
    } else {
      const auto argument = kiln::cast<Argument>(member);
      member = kiln::cast<Member>(argument);
      return Argument(argument);
    }
  }
};

template <Record T>
  requires has_field_constructor<T>
struct BaseOfVar<T> : std::type_identity<CheckedConstructor<T>> {};

}  // namespace kiln::detail
