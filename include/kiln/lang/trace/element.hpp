// Which C++ types a kernel can hold, and how each appears in the tree.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include <kiln/ast/builder/builder.hpp>
#include <kiln/core/numbers/host_values.hpp>
#include <kiln/core/numbers/integers.hpp>

namespace kiln::detail {

/// Specialised for each type that kernels can hold, with:
///  - `type`, the `Type` that it has in the tree;
///  - `constant(value)`, which records a host value;
///  - `is_number`, if printed source has the same operators for it as the host has.
template <class T, class = PerLibrary>
struct Element {};

template <class T>
concept Storable = requires { Element<T>::type; };

template <class T>
concept Number = Element<T>::is_number;

template <class T, class = PerLibrary>
inline constexpr const Type& type_of = Element<std::remove_cv_t<T>>::type;

template <class T>
  requires(Arithmetic<T> && sizeof(T) <= 8)
struct Element<T> {
  static constexpr bool is_number = true;
  static constexpr auto& type = std::is_same_v<T, bool>    ? types::boolean
                                : std::is_same_v<T, float> ? types::f32
                                : std::is_same_v<T, double>
                                    ? types::f64
                                    : types::integer(sizeof(T), std::is_signed_v<T>);

  static NodeId constant(T value) {
    if constexpr (std::is_floating_point_v<T>) {
      using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
      return Trace::current().constant(type, std::bit_cast<Bits>(value));
    } else {
      return Trace::current().constant(type, static_cast<std::uint64_t>(+value));
    }
  }
};

/// An enum with no negative values may be stored as `unsigned`, and yet promote to `int`. The tree
/// holds it as that `int`, so that its operators are C++'s.
template <class T>
  requires std::is_enum_v<T>
struct Element<T> {
  using Held = std::conditional_t<UnscopedEnum<T> && sizeof(Computed<T>) == sizeof(T), Computed<T>,
                                  std::underlying_type_t<T>>;
  static constexpr bool is_number = true;
  static constexpr auto& type = type_of<Held>;

  static NodeId constant(T value) { return Element<Held>::constant(static_cast<Held>(value)); }
};

template <class T, class = PerLibrary>
inline constexpr Type pointer_to{.kind = Type::Kind::pointer,
                                 .size = sizeof(void*),
                                 .alignment = alignof(void*),
                                 .element = &type_of<T>};

/// The tree has no `const`: a pass finds out which pointers are written through.
template <class T>
  requires Storable<std::remove_const_t<T>>
struct Element<T*> {
  static constexpr bool is_number = false;
  static constexpr auto& type = pointer_to<std::remove_const_t<T>>;

  static NodeId constant(T* address) {
    const NodeId bits = Element<std::uintptr_t>::constant(std::bit_cast<std::uintptr_t>(address));
    return Trace::current().convert(bits, type);
  }
};

/// Zeroes the padding of a value that becomes a constant, whose stray bytes would make each run
/// compile its kernel again. Only g++ can tell padding from a field.
template <class T>
void clear_padding([[maybe_unused]] T& value) {
#if __has_builtin(__builtin_clear_padding) && !defined(__NVCC__)
  __builtin_clear_padding(__builtin_addressof(value));
#endif
}

/// Gives the first error, and so the clearest, for a type that kernels cannot hold.
template <class T>
constexpr bool check_element() {
  static_assert(Storable<std::remove_const_t<T>>,
                "kiln: kernels cannot hold this element type. Use bool, an integer, float, double, "
                "an enum, or a struct that is registered with KILN_STRUCT");
  return true;
}

}  // namespace kiln::detail
