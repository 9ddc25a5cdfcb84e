// Which C++ types a kernel can hold, and how each appears in the tree.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <type_traits>

#include <kiln/ast/builder/value.hpp>
#include <kiln/core/numbers/concepts.hpp>
#include <kiln/core/numbers/half.hpp>
#include <kiln/core/numbers/host_values.hpp>

namespace kiln::detail {

/// Specialised for each type that kernels can hold, with:
///  - `type`, which describes it;
///  - `constant(value)`, which records a host value;
///  - `is_number`, if printed source has the same operators for it as the host has.
template <class T, class = PerLibrary>
struct Element {};

template <class T>
concept Storable = requires { Element<T>::type; };

/// True for a registered struct that has a `View` among its fields.
template <class T>
inline constexpr bool holds_views = false;

template <class T>
concept Number = Element<T>::is_number;

template <class T, class = PerLibrary>
inline constexpr const Type& description_of = Element<std::remove_cv_t<T>>::type;

/// Left incomplete, so that its name is the error. Unlike a `static_assert`, that also silences the
/// errors that would follow.
template <class T>
struct kernels_cannot_hold_this_struct_until_it_is_registered_with_KILN_STRUCT;

template <class T>
struct ElementCheck {
  static auto run() {
    if constexpr (Storable<std::remove_cv_t<T>>) {
      return std::type_identity<T>{};
    } else if constexpr (std::is_const_v<T>) {
      return ElementCheck<std::remove_const_t<T>>::run();
    } else if constexpr (std::is_class_v<T> && std::is_trivially_copyable_v<T> && !holds_views<T>) {
      return kernels_cannot_hold_this_struct_until_it_is_registered_with_KILN_STRUCT<T>{};
    } else {
      static_assert(
          always_false<T>,
          "kiln: kernels cannot hold this element type. Use bool, an integer, float, double, "
          "an enum, or a struct of those that is registered with KILN_STRUCT");
      return std::type_identity<int>{};
    }
  }
};

/// `T`. For a type that kernels cannot hold, it gives one error however often it is used.
template <class T>
using Checked = typename decltype(ElementCheck<T>::run())::type;

/// The tree's interned type for `T`.
template <class T>
KILN_LOCAL const Type& type_of() {
  if constexpr (!Storable<std::remove_cv_t<T>>) {
    return type_of<Checked<std::remove_pointer_t<T>>>();
  } else if constexpr (description_of<T>.id != 0) {
    return description_of<T>;
  } else {
    static const Type& type = intern(description_of<T>);
    return type;
  }
}

template <class T>
  requires(Arithmetic<T> && sizeof(T) <= 8)
struct Element<T> {
  static constexpr bool is_number = true;
  static constexpr auto& type = types::arithmetic<T>;
  static NodeId constant(T value) {
    return Builder::current().host_number(untyped::Operand(value).node());
  }
};

/// A constant of the tree has 64 bits, so a 128-bit integer is an expression of two halves.
template <Integer128 T>
  requires(!std::is_const_v<T>)
struct Element<T> {
  static constexpr bool is_number = true;
  static constexpr auto& type = types::integer(sizeof(T), SignedLike<T>);

  static NodeId constant(T value) {
    const Builder builder = Builder::current();
    const auto word = [&](T bits) {
      return builder.convert(Element<std::uint64_t>::constant(static_cast<std::uint64_t>(bits)),
                             types::u128);
    };
    const NodeId high =
        builder.apply(Op::shift_left, types::u128, {word(value >> 64), builder.integer(64)});
    return builder.convert(builder.apply(Op::bit_or, types::u128, {high, word(value)}), type);
  }
};

/// Arithmetic on 16-bit floats names its rounding, so it never fuses, and both devices give the
/// same bits.
template <HalfFloat T>
struct Element<T> {
  static constexpr bool is_number = true;
  static constexpr auto& type = std::is_same_v<T, Half> ? types::f16 : types::bf16;

  static NodeId constant(T value) {
    const NodeId bits = Element<int>::constant(std::bit_cast<std::uint16_t>(value));
    return Builder::current().apply(Op::from_bits, type, {bits});
  }
};

/// An enum with no negative values may be stored as `unsigned`, and yet promote to `int`. The tree
/// holds it as that `int`, so that its operators are C++'s.
template <class T>
  requires std::is_enum_v<T>
struct Element<T> {
  using AsInteger = std::conditional_t<UnscopedEnum<T> && sizeof(Computed<T>) == sizeof(T),
                                       Computed<T>, std::underlying_type_t<T>>;
  static constexpr bool is_number = true;
  static constexpr auto& type = description_of<AsInteger>;

  static NodeId constant(T value) {
    return Element<AsInteger>::constant(static_cast<AsInteger>(value));
  }
};

/// The tree has no `const`: a pass finds out which pointers are written through.
template <class T>
  requires Storable<std::remove_const_t<T>>
struct Element<T*> {
  static constexpr bool is_number = false;
  static constexpr Type type{.kind = Type::Kind::pointer,
                             .size = sizeof(void*),
                             .alignment = alignof(void*),
                             .element = &description_of<T>};

  static NodeId constant(T* address) {
    return Builder::current().host_pointer(type_of<T*>(), std::bit_cast<std::uintptr_t>(address));
  }
};

/// Zeroes the padding of a value that becomes a constant, whose stray bytes would make each run
/// compile its kernel again. Only g++ can tell padding from a field.
template <class T>
void clear_padding([[maybe_unused]] T& value) {
#if __has_builtin(__builtin_clear_padding) && !defined(__NVCC__)
  if constexpr (std::is_trivially_copyable_v<T>)
    __builtin_clear_padding(__builtin_addressof(value));
#endif
}

/// `T{}`. Eigen's constructors set nothing, so its types come from static memory, which is zeros.
template <class T>
T default_value() {
  if constexpr (std::is_trivially_copyable_v<T>) {
    return T{};
  } else {
    static T value{};
    return value;
  }
}

/// A `T` whose value does not matter, and is the same in each run.
template <class T>
T blank_value() {
  if constexpr (std::is_trivially_copyable_v<T>) {
    return std::bit_cast<T>(std::array<char, sizeof(T)>{});
  } else {
    return default_value<T>();
  }
}

}  // namespace kiln::detail
