// A struct as the tree sees it: its fields, and the bytes between them.
#pragma once

#include <array>
#include <bit>
#include <boost/hana/basic_tuple.hpp>
#include <boost/hana/unpack.hpp>
#include <cstddef>

#include <kiln/lang/values/fixed_array.hpp>

namespace kiln::detail {

/// One field of a struct, as `KILN_STRUCT` lists it.
template <class Declared, class Class>
struct Reflected {
  using Member = Declared;
  using Owner = Class;
  using Form = ValueFormOf<Member>;
  static constexpr bool is_view = CapturedArray<Form> && std::is_copy_constructible_v<Form>;

  Member Owner::* member;
  std::string_view name;
  std::size_t offset;
};

template <class Member, class Owner>
Reflected(Member Owner::*, const char*, std::size_t) -> Reflected<Member, Owner>;

/// `KILN_STRUCT` specialises this with the struct's `name` and a Hana tuple of its `fields`.
/// `has_more` is true if the list is known to lack a field, and `has_no_more` if it is known to be
/// complete. Both are false where C++ cannot count the fields.
template <class T, class Same = T, class = PerLibrary>
struct Reflection {};

template <class T>
  requires requires { Reflection<T>::name; }
inline constexpr bool holds_views<T> =
    boost::hana::unpack(Reflection<T>::fields, []<class... F>(F...) {
      return ((F::is_view || holds_views<typename F::Form>) || ...);
    });

template <class T>
inline constexpr bool holds_values =
    boost::hana::unpack(Reflection<T>::fields, []<class... F>(F...) {
      return sizeof...(F) > 0 && (Storable<typename F::Form> && ...);
    });

/// A struct that is one kernel value. lang/values/view_record.hpp has structs that hold views.
template <class T>
concept Record = requires { Reflection<T>::name; } && holds_values<T>;

template <class T>
using FieldsOf = std::remove_const_t<decltype(Reflection<T>::fields)>;

/// A plain struct whose fields include a type of another library, such as one of Eigen's. Kernels
/// copy its bytes, even if it has its own `operator=`.
template <class T>
  requires(!std::is_trivially_copyable_v<T> && std::is_aggregate_v<T> && Record<T>)
inline constexpr bool copies_as_bytes<T> =
    std::is_trivially_destructible_v<T> &&
    boost::hana::unpack(Reflection<T>::fields, []<class... F>(F...) {
      return !(std::is_trivially_copyable_v<typename F::Form> && ...);
    });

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

/// Visits the fields in order, with unsigned integers for the bytes between and after them.
constexpr void for_each_field_and_gap(const Type& record, auto visit) {
  std::size_t end = 0;
  const auto fill_to = [&](std::size_t offset) {
    while (end < offset) {
      const std::size_t size = std::bit_floor(
          std::min({offset - end, end & (0 - end), record.alignment, sizeof(std::uint64_t)}));
      visit(Field{{}, &types::integer(size, false), end});
      end += size;
    }
  };
  for (const Field& field : record.fields) {
    fill_to(field.offset);
    visit(field);
    end = field.offset + field.type->size;
  }
  fill_to(record.size);
}

template <Record T>
struct Element<T> {
  static constexpr bool is_number = false;
  static constexpr auto listed_fields =
      boost::hana::unpack(Reflection<T>::fields, []<class... F>(F... field) {
        return std::array{Field{field.name, &description_of<typename F::Form>, field.offset}...};
      });
  static constexpr Type listed{.kind = Type::Kind::record,
                               .name = Reflection<T>::name,
                               .size = sizeof(T),
                               .alignment = alignof(T),
                               .fields = listed_fields};

  /// Where C++ cannot count the fields, what looks like padding may be a field, so it is kept.
  static constexpr bool keeps_gaps =
      !Reflection<T>::has_no_more ||
      !boost::hana::unpack(Reflection<T>::fields, []<class... F>(F...) {
        return (std::is_same_v<typename F::Owner, T> && ...);
      });
  static constexpr auto fields = [] {
    if constexpr (!keeps_gaps || has_gaps(listed)) {
      return listed_fields;
    } else {
      constexpr std::size_t count = [] {
        std::size_t total = 0;
        for_each_field_and_gap(listed, [&](const Field&) { ++total; });
        return total;
      }();
      std::array<Field, count> all{};
      for_each_field_and_gap(listed,
                             [next = all.begin()](const Field& field) mutable { *next++ = field; });
      return all;
    }
  }();
  static constexpr Type type{.kind = Type::Kind::record,
                             .name = listed.name,
                             .size = listed.size,
                             .alignment = listed.alignment,
                             .fields = fields};

  static NodeId constant(const T& value) {
    return boost::hana::unpack(Reflection<T>::fields, [&](auto... field) {
      return with_gaps_of(value, {constant_of(value.*field.member)...});
    });
  }

  /// From a value for each listed field. A field that is not listed is as in `T{}`.
  static NodeId from_fields(NodeIds parts) {
    if constexpr (fields.size() > listed_fields.size() && std::is_default_constructible_v<T>) {
      return with_gaps_of(T(), std::move(parts));
    } else {
      return with_gaps_of(blank_value<T>(), std::move(parts));
    }
  }

  static FromField field_at(const Handle& whole, std::size_t offset) {
    std::uint32_t field = 0;
    while (fields[field].offset != offset) ++field;
    return {whole, field};
  }

 private:
  static NodeId with_gaps_of(T value, NodeIds parts) {
    clear_padding(value);
    for (std::size_t k = 0; k < fields.size(); ++k) {
      if (!fields[k].is_gap()) continue;
      std::uint64_t bits = 0;
      __builtin_memcpy(&bits,
                       reinterpret_cast<const char*>(std::addressof(value)) + fields[k].offset,
                       fields[k].type->size);
      parts.insert(parts.begin() + static_cast<std::ptrdiff_t>(k),
                   Builder::current().constant(*fields[k].type, bits));
    }
    return Builder::current().assemble(type_of<T>(), std::move(parts));
  }
};

/// Gives one error, for the first rule that a registered struct breaks.
template <class T, class... F>
auto check_struct(boost::hana::basic_tuple<F...> /*fields*/) {
  if constexpr (sizeof...(F) == 0) {
    static_assert(always_false<T>, "kiln: list the fields after the type: KILN_STRUCT(V2, x, y)");
  } else if constexpr (!((Storable<typename F::Form> || F::is_view ||
                          holds_views<typename F::Form>) &&
                         ...)) {
    static_assert(always_false<T>,
                  "kiln: kernels cannot hold the type of this field. If it is a struct, register "
                  "it with KILN_STRUCT first. For an Array or a container, give the struct a View");
  } else if constexpr (holds_views<T>) {
    static_assert(!Reflection<T>::has_more, "kiln: list every field of the struct in KILN_STRUCT");
  } else if constexpr (!copies_as_bytes<T>) {
    static_assert(always_false<T>,
                  "kiln: a struct reaches the device as bytes, so it must be trivially copyable");
  } else if constexpr (!are_in_order(Element<T>::listed_fields)) {
    static_assert(always_false<T>,
                  "kiln: list the fields in KILN_STRUCT in the order in which the struct has them");
  } else if constexpr (is_packed(Element<T>::listed)) {
    static_assert(always_false<T>,
                  "kiln: a field of this packed struct is misaligned, and a GPU cannot read it. "
                  "Remove the packing");
  } else {
    static_assert(!Reflection<T>::has_more && !has_gaps(Element<T>::listed),
                  "kiln: list every field of the struct in KILN_STRUCT");
  }
}

}  // namespace kiln::detail
