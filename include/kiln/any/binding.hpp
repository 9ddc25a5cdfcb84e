// `AnyScalar`s and `AnyView`s as arguments. Their types are part of the `ArgumentKey`, so a kernel
// is traced once for each list of them.
#pragma once

#include <kiln/any/view.hpp>
#include <kiln/launch/arguments/compound.hpp>

namespace kiln::detail {
namespace dynamic {

template <class... Ts>
const Type& type_with_id(TypeList<Ts...> /*types*/, std::size_t id) {
  const Type* found = nullptr;
  ((found = description_of<Ts>.id == id ? &description_of<Ts> : found), ...);
  return *found;
}

/// Refuses an argument of the wrong kind, with one error.
template <class Erased, class Host>
Erased erased_argument(Host& argument) {
  if constexpr (std::is_convertible_v<Host&, Erased>) {
    return argument;
  } else {
    static_assert(always_false<Host>,
                  "kiln: an AnyVar parameter needs a number or an AnyScalar, and an AnySpan needs "
                  "an Array, a View or an AnyView");
    __builtin_unreachable();
  }
}

}  // namespace dynamic

/// What `pack` gives for an `AnyVar`.
struct ScalarArgument {
  AnyScalar scalar;
};

inline Argument as_argument(const ScalarArgument& packed) { return {bytes_of(packed.scalar)}; }
inline Argument as_argument(const AnyView& packed) { return packed.argument(); }

template <>
struct Binding<AnyVar> {
  static constexpr bool has_key = true;

  static AnyVar declare(const std::size_t*& key) {
    const Type& type = dynamic::type_with_id(dynamic::AllTypes{}, *key++);
    return AnyVar(FromNode{Builder::current().add_parameter(type)[0]});
  }

  static void measure(const auto& argument, ArgumentKey& key) {
    key.push_back(described(dynamic::erased_argument<AnyScalar>(argument).type()).id);
  }

  static ScalarArgument pack(const auto& argument, const ArgumentPlace& /*place*/) {
    return {dynamic::erased_argument<AnyScalar>(argument)};
  }
};

template <>
struct Binding<AnySpan> {
  static constexpr bool has_key = true;

  static AnySpan declare(const std::size_t*& key) {
    const Type& element = dynamic::type_with_id(dynamic::AllTypes{}, *key++);
    const auto rank = static_cast<int>(*key++);
    const bool is_const = *key++ != 0;
    return {
        Shape::from_parts(Builder::current().add_parameter(pointer_to(element), rank, is_const)),
        is_const};
  }

  static void measure(auto& argument, ArgumentKey& key) {
    const auto view = dynamic::erased_argument<kiln::AnyView>(argument);
    key.insert(key.end(), {described(view.type()).id, untyped_of(view).rank(), view.is_const()});
  }

  static AnyView pack(auto& argument, const ArgumentPlace& /*place*/) {
    return untyped_of(dynamic::erased_argument<kiln::AnyView>(argument));
  }
};

template <class Host>
  requires std::is_same_v<const Host, const AnyScalar>
struct ParameterFor<Host> : std::type_identity<AnyVar> {};

template <class Host>
  requires std::is_same_v<const Host, const kiln::AnyView>
struct ParameterFor<Host> : std::type_identity<AnySpan> {};

}  // namespace kiln::detail
