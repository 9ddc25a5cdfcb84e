// The run-time forms of the rules by which operands of different types meet.
#pragma once

#include <utility>

#include <kiln/any/operators.hpp>

namespace kiln::detail::dynamic {

/// As `std::common_type_t`.
inline AnyType common_type(AnyType a, AnyType b) {
  return a == b ? a : AnyType(types::common(described(a), described(b)));
}

/// As `MixedSigns`.
inline bool has_mixed_signs(AnyType a, AnyType b) {
  return (a.is_signed() || b.is_signed()) && !common_type(a, b).is_signed();
}

/// As `node_saturated`: an integer that `to` cannot hold becomes the nearest one that it can.
/// Neither has more than 64 bits.
inline AnyVar saturated(AnyType to, const AnyVar& value) {
  if (!has_mixed_signs(to, value.type())) return cast(to, AnyVar(FromNode{take(value)}));
  const Type& type = types::promoted(described(value.type()));
  const bool is_signed = value.type().is_signed();
  const NodeId limit =
      Builder::current().constant(type, is_signed ? 0 : ~0ULL >> (65 - type.bits()));
  return cast(to, apply(is_signed ? Op::max : Op::min, type, {take(value), limit}));
}

}  // namespace kiln::detail::dynamic
