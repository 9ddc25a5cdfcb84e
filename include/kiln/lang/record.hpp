// `KILN_STRUCT`: the host's structs as kernel values.
#pragma once

#include <boost/hana/basic_tuple.hpp>
#include <boost/hana/unpack.hpp>
#include <cstddef>

#include <kiln/core/for_each_macro.hpp>
#include <kiln/lang/fixed_array.hpp>

namespace kiln::detail {

/// One field of a struct, as `KILN_STRUCT` lists it.
template <class Member, class Owner>
struct Reflected {
  using Form = ValueFormOf<Member>;
  static_assert(Storable<Form>,
                "kiln: kernels cannot hold the type of this field. If it is a struct, register it "
                "with KILN_STRUCT first");

  Member Owner::* member;
  std::string_view name;
  std::size_t offset;
};

template <class Member, class Owner>
Reflected(Member Owner::*, const char*, std::size_t) -> Reflected<Member, Owner>;

/// `KILN_STRUCT` specialises this with the struct's `name`, a Hana tuple of its `fields`, and
/// whether it `has_more` fields than those.
template <class T, class Same = T>
struct Reflection {};

template <class T>
concept Record = requires { Reflection<T>::name; };

constexpr bool are_in_order(std::span<const Field> fields) {
  for (std::size_t k = 1; k < fields.size(); ++k) {
    if (fields[k].offset <= fields[k - 1].offset) return false;
  }
  return true;
}

constexpr bool is_packed(const Type& record) {
  for (const Field& field : record.fields) {
    const std::size_t alignment = field.type->alignment;
    if (field.offset % alignment != 0 || alignment > record.alignment) return true;
  }
  return false;
}

/// Whether some bytes are neither a field nor padding that `alignas` can explain.
constexpr bool has_gaps(const Type& record) {
  std::size_t end = 0;
  for (const Field& field : record.fields) {
    if (alignment_for(field, end, record) == 0) return true;
    end = field.offset + field.type->size;
  }
  return round_up(end, record.alignment) != record.size;
}

template <Record T>
struct Element<T> {
  static constexpr bool is_number = false;
  static constexpr auto fields =
      boost::hana::unpack(Reflection<T>::fields, []<class... F>(F... field) {
        return std::array{Field{field.name, &type_of<typename F::Form>, field.offset}...};
      });
  static constexpr Type type{.kind = Type::Kind::record,
                             .name = Reflection<T>::name,
                             .size = sizeof(T),
                             .alignment = alignof(T),
                             .fields = fields};

  static_assert(std::is_trivially_copyable_v<T>,
                "kiln: a struct reaches the device as bytes, so it must be trivially copyable");
  static_assert(are_in_order(fields),
                "kiln: list the fields in KILN_STRUCT in the order in which the struct has them");
  static_assert(!is_packed(type),
                "kiln: a field of this packed struct is misaligned, and a GPU cannot read it. "
                "Remove the packing");
  static_assert(!Reflection<T>::has_more && !has_gaps(type),
                "kiln: list every field of the struct in KILN_STRUCT");

  static NodeId constant(const T& value) {
    return boost::hana::unpack(Reflection<T>::fields, [&](auto... field) {
      return assemble(type, {constant_of(value.*field.member)...});
    });
  }

  static FromField field_at(const Handle& whole, std::size_t offset) {
    std::uint32_t field = 0;
    while (fields[field].offset != offset) ++field;
    return {whole, field};
  }
};

template <class T, class List = std::remove_const_t<decltype(Reflection<T>::fields)>>
struct RecordValue;

/// The constructor is no template, so that braces can nest: `Var<Body>{{x, y, z}, mass}`. The
/// parts know the user's line. A default argument after them would be lost by nvcc.
template <class T, class... F>
struct RecordValue<T, boost::hana::basic_tuple<F...>> : Stored<T> {
  using Stored<T>::Stored;

  explicit(sizeof...(F) == 1) RecordValue(Var<typename F::Form>... parts)
      : Stored<T>(FromNode{assemble(type_of<T>, {handle_of(parts).take()...})}) {}
};

/// For structured bindings.
template <std::size_t K, KernelValue X>
  requires Record<element_t<X>>
auto& get(X&& record) {
  using Part = std::tuple_element_t<K, std::remove_reference_t<X>>;
  using Form = element_t<Part>;
  const NodeId whole = handle_of(record).place();
  return static_cast<Part&>(
      refer_to<Form>(Trace::current().apply(ops::member, type_of<Form>, {whole}, K)));
}

/// Takes a leading 0, after which a macro can put a comma before each field.
template <class... F>
constexpr auto list_fields(int /*start*/, F... field) {
  static_assert(sizeof...(F) > 0, "kiln: list the fields after the type: KILN_STRUCT(V2, x, y)");
  return boost::hana::basic_tuple<F...>{field...};
}

/// Does the same for a list of member initialisers.
struct BeforeFields {};

}  // namespace kiln::detail

template <kiln::detail::Record T>
struct kiln::Fields<T> : detail::RecordValue<T> {
  using detail::RecordValue<T>::RecordValue;
};

template <kiln::detail::Record T>
struct std::tuple_size<kiln::Var<T>>
    : std::integral_constant<std::size_t, kiln::detail::Element<T>::fields.size()> {};

template <std::size_t K, kiln::detail::Record T>
struct std::tuple_element<K, kiln::Var<T>> {
  using Field =
      std::remove_cvref_t<decltype(boost::hana::at_c<K>(kiln::detail::Reflection<T>::fields))>;
  using type = kiln::Var<typename Field::Form>;
};

// In the bodies of these specialisations, kiln's names or a field's could hide that of the struct.
// So they are partial ones, which know it as the template parameter `kiln_T`. They differ
// in an argument, not a constraint: g++ 12 would put those in the wrong scope, which breaks nvcc.
// `offsetof` is sound for any struct without virtual bases, but warns of those that inherit fields.
// clang-format off
#define KILN_REFLECT_FIELD(field) \
  , ::kiln::detail::Reflected{&kiln_T::field, #field, offsetof(kiln_T, field)}
#define KILN_EMPTY_FIELD(field) {},
#define KILN_BIND_FIELD(field) \
  , field(::kiln::detail::Element<kiln_T>::field_at(kiln_whole, offsetof(kiln_T, field)))
#define KILN_DECLARE_FIELD(field) \
  ::kiln::Var<::kiln::detail::ValueFormOf<decltype(kiln_T::field)>> field;

/// Lets kernels hold the struct `T`. Write it at global scope, and list all fields in their order.
#define KILN_STRUCT(T, ...)                                                            \
  _Pragma("GCC diagnostic push")                                                       \
  _Pragma("GCC diagnostic ignored \"-Winvalid-offsetof\"")                             \
  template <class kiln_T>                                                              \
  struct kiln::detail::Reflection<kiln_T, T> {                                         \
    static constexpr ::std::string_view name = #T;                                     \
    static constexpr auto fields =                                                     \
        ::kiln::detail::list_fields(0 KILN_FOR_EACH(KILN_REFLECT_FIELD, __VA_ARGS__)); \
    static constexpr bool has_more = ::std::is_aggregate_v<kiln_T> &&                  \
        requires { kiln_T{KILN_FOR_EACH(KILN_EMPTY_FIELD, __VA_ARGS__) {}}; };         \
  };                                                                                   \
  template <class kiln_T>                                                              \
  struct kiln::detail::Members<kiln_T, T> : ::kiln::detail::BeforeFields {             \
    explicit Members(const ::kiln::detail::Handle& kiln_whole)                         \
        : BeforeFields() KILN_FOR_EACH(KILN_BIND_FIELD, __VA_ARGS__) {}                \
    KILN_FOR_EACH(KILN_DECLARE_FIELD, __VA_ARGS__)                                     \
  };                                                                                   \
  _Pragma("GCC diagnostic pop")                                                        \
  static_assert(::kiln::detail::Storable<T>)
// clang-format on
