// `Var<T>{a, b}` gives each field one value. If `T` has a constructor that C++ would call instead,
// that is host code, which no kernel can run. So it must do no more than store its arguments.
#pragma once

#include <array>
#include <bit>
#include <type_traits>

#include <kiln/core/callback.hpp>
#include <kiln/lang/record_layout.hpp>

namespace kiln::detail {

/// Throws unless `rebuild`, which constructs a record from its own fields, changes no sample.
KILN_API void check_constructor(const Type& record, Callback<void(char* bytes)> rebuild);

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
    [[maybe_unused]] static const bool passed = (check_constructor(type_of<T>, &rebuild), true);
  }

 private:
  static void rebuild(char* bytes) {
    auto sample = std::bit_cast<T>(*reinterpret_cast<std::array<char, sizeof(T)>*>(bytes));
    boost::hana::unpack(Reflection<T>::fields, [&](auto... field) {
      const T made(sample.*field.member...);
      __builtin_memcpy(bytes, std::addressof(made), sizeof made);
    });
  }
};

template <Record T>
  requires has_field_constructor<T>
struct BaseOfVar<T> : std::type_identity<CheckedConstructor<T>> {};

}  // namespace kiln::detail

#ifndef KILN_COMPILED
#include <kiln/lang/record_constructor-inl.hpp>
#endif
