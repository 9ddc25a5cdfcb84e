// Which C++ types a kernel can hold, and how each appears in the tree.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include <kiln/core/host_values.hpp>
#include <kiln/lang/trace.hpp>

namespace kiln::detail {

/// Specialised for each type that kernels can hold, with:
///  - `type`, the `Type` that it has in the tree;
///  - `constant(value)`, which records a host value;
///  - `is_number`, if printed source has the same operators for it as the host has.
template <class T>
struct Element {};

template <class T>
concept Storable = requires { Element<T>::type; };

template <class T>
concept Number = Element<T>::is_number;

template <class T>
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

template <class T>
  requires std::is_enum_v<T>
struct Element<T> : Element<std::underlying_type_t<T>> {
  static NodeId constant(T value) {
    using Underlying = std::underlying_type_t<T>;
    return Element<Underlying>::constant(static_cast<Underlying>(value));
  }
};

template <class T>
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

/// Gives the first error, and so the clearest, for a type that kernels cannot hold.
template <class T>
constexpr bool check_element() {
  static_assert(Storable<std::remove_const_t<T>>,
                "kiln: kernels cannot hold this element type. Use bool, an integer, float, double, "
                "an enum, or a struct that is registered with KILN_STRUCT");
  return true;
}

}  // namespace kiln::detail
