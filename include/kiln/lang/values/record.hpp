// `KILN_STRUCT`: the host's structs as kernel values.
#pragma once

#include <array>
#include <bit>
#include <boost/hana/basic_tuple.hpp>
#include <boost/preprocessor/repetition/for.hpp>
#include <cstddef>
#include <tuple>
#include <type_traits>

#include <kiln/core/callback.hpp>
#include <kiln/core/numbers/host_values.hpp>
#include <kiln/lang/values/view_record.hpp>

namespace kiln::detail {

// `Var<T>{a, b}` gives each field one value. If `T` has a constructor that C++ would call instead,
// that is host code, which no kernel can run. So it must do no more than store its arguments.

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

/// Hides the constructor of `Fields<T>` for these parts, but gives way to one in `Methods<T>`.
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
            std::is_base_of_v<UnspecialisedMethods, Methods<T>>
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

template <class T, class List = FieldsOf<T>>
struct RecordValue;

/// The constructor deduces nothing, so that braces can nest: `Var<Body>{{x, y, z}, mass}`. As a
/// template it gives way to one in `Methods<T>`. The parts know the user's line. A default argument
/// after them would be lost by nvcc.
template <class T, class... F>
struct RecordValue<T, boost::hana::basic_tuple<F...>> : Stored<T> {
  using Stored<T>::Stored;

  template <class = void>
  explicit(sizeof...(F) == 1) RecordValue(Var<typename F::Form>... parts)
      : Stored<T>(FromNode{Element<T>::from_fields({handle_of(parts).take()...})}) {}
};

/// For structured bindings.
template <std::size_t K, KernelValue X>
  requires Record<element_t<X>>
auto& get(X&& record) {
  using Part = std::tuple_element_t<K, std::remove_reference_t<X>>;
  using Form = element_t<Part>;
  using Layout = Element<element_t<X>>;
  const FromField part = Layout::field_at(handle_of(record), Layout::listed_fields[K].offset);
  return static_cast<Part&>(refer_to<Form>(Handle(part.whole, part.field).place()));
}

template <class T>
using FieldSource = std::conditional_t<holds_views<T>, PartSource, Handle>;

/// What the field at `offset` of a `Var<T>` is constructed from.
template <class T, class Field>
FromField make_field(const Handle& whole, std::size_t offset) {
  return Element<T>::field_at(whole, offset);
}

template <class T, class Field>
Field make_field(const PartSource& source, std::size_t /*offset*/) {
  return source.make<Field>();
}

/// Takes a leading 0, after which a macro can put a comma before each field.
template <class... F>
constexpr auto list_fields(int /*start*/, F... field) {
  return boost::hana::basic_tuple<F...>{field...};
}

/// An empty base that is initialised first, after which a macro can put a comma before each field.
struct BeforeFields {};

}  // namespace kiln::detail

namespace kiln {

template <detail::Record T>
struct Fields<T> : detail::RecordValue<T> {
  using detail::RecordValue<T>::RecordValue;
};

}  // namespace kiln

template <kiln::detail::Record T>
struct std::tuple_size<kiln::Var<T>>
    : std::integral_constant<std::size_t, kiln::detail::Element<T>::listed_fields.size()> {};

template <std::size_t K, kiln::detail::Record T>
struct std::tuple_element<K, kiln::Var<T>> {
  using Field =
      std::remove_cvref_t<decltype(boost::hana::at_c<K>(kiln::detail::Reflection<T>::fields))>;
  using type = kiln::Var<typename Field::Form>;
};

// `apply(field)` for each of up to 256 fields. Boost's own loops over arguments stop at 64.
#define KILN_FIELDS_LOOP(apply, ...) \
  BOOST_PP_FOR((apply, __VA_ARGS__), KILN_FIELDS_REMAIN, KILN_FIELDS_NEXT, KILN_FIELDS_APPLY)
#define KILN_FIELDS_REMAIN(round, state) KILN_FIELDS_ANY state
#define KILN_FIELDS_NEXT(round, state) KILN_FIELDS_REST state
#define KILN_FIELDS_APPLY(round, state) KILN_FIELDS_FIRST state
#define KILN_FIELDS_ANY(apply, ...) KILN_FIELDS_HEAD(__VA_OPT__(1, ) 0, )
#define KILN_FIELDS_HEAD(first, ...) first
#define KILN_FIELDS_REST(apply, field, ...) (apply, __VA_ARGS__)
#define KILN_FIELDS_FIRST(apply, field, ...) apply(field)

// Inside the specialisations below, a name of kiln's or of a field could hide the struct's name. So
// they are partial specialisations, which know the struct as `kiln_T`. A template argument selects
// each, since g++ 12 would put one with a constraint in the wrong scope, which breaks nvcc.
// `offsetof` is sound for any struct without virtual bases, but warns if fields are inherited.
// clang-format off
#define KILN_REFLECT_FIELD(field) \
  , ::kiln::detail::Reflected{&kiln_T::field, #field, offsetof(kiln_T, field)}
#define KILN_EMPTY_FIELD(field) {},
#define KILN_BIND_FIELD(field) \
  , field(::kiln::detail::make_field<kiln_T, decltype(field)>(kiln_whole, offsetof(kiln_T, field)))
#define KILN_DECLARE_FIELD(field) \
  ::kiln::detail::KernelForm<decltype(kiln_T::field)> field;
#define KILN_VISIT_FIELD(field) kiln_visit(field);

/// Lets kernels hold the struct `T`. Write it at global scope, and list all fields in their order.
#define KILN_STRUCT(T, ...)                                                               \
  _Pragma("GCC diagnostic push")                                                          \
  _Pragma("GCC diagnostic ignored \"-Winvalid-offsetof\"")                                \
  template <class kiln_T>                                                                 \
  struct kiln::detail::Reflection<kiln_T, T> {                                            \
    static constexpr ::std::string_view name = #T;                                        \
    static constexpr auto fields =                                                        \
        ::kiln::detail::list_fields(0 KILN_FIELDS_LOOP(KILN_REFLECT_FIELD, __VA_ARGS__)); \
    static constexpr bool has_more = ::std::is_aggregate_v<kiln_T> &&                     \
        requires { kiln_T{KILN_FIELDS_LOOP(KILN_EMPTY_FIELD, __VA_ARGS__) {}}; };         \
    static constexpr bool has_no_more = ::std::is_aggregate_v<kiln_T> && !has_more &&     \
        requires { kiln_T{KILN_FIELDS_LOOP(KILN_EMPTY_FIELD, __VA_ARGS__)}; };            \
  };                                                                                      \
  template <class kiln_T>                                                                 \
  struct kiln::detail::Members<kiln_T, T> : ::kiln::detail::BeforeFields {                \
    explicit Members(const ::kiln::detail::FieldSource<kiln_T>& kiln_whole)               \
        : BeforeFields() KILN_FIELDS_LOOP(KILN_BIND_FIELD, __VA_ARGS__) {}                \
    KILN_FIELDS_LOOP(KILN_DECLARE_FIELD, __VA_ARGS__)                                     \
    void kiln_for_each(const auto& kiln_visit) const {                                    \
      KILN_FIELDS_LOOP(KILN_VISIT_FIELD, __VA_ARGS__)                                     \
    }                                                                                     \
  };                                                                                      \
  _Pragma("GCC diagnostic pop")                                                           \
  static_assert(::std::is_void_v<decltype(                                                \
      ::kiln::detail::check_struct<T>(::kiln::detail::Reflection<T>::fields))>)
// clang-format on
