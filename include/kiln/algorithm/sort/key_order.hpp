// Keys as unsigned numbers that have their order, and the digits of those.
#pragma once

#include <cstdint>

#include <kiln/ast/builder/untyped.hpp>

namespace kiln::detail::untyped::radix {

inline constexpr int digit_bits = 8;
inline constexpr int digit_count = 1 << digit_bits;

struct KeyOrder {
  const Type& type;
  bool descends;

  int passes() const { return type.bits() / digit_bits; }
  const Type& bits_type() const { return type.size == 8 ? types::u64 : types::u32; }

  /// The key that sorts last, which for floats is a NaN.
  Value last() const {
    if (type.is_bool()) return !descends;
    const std::uint64_t greatest = ones() >> (type.is_signed() || !type.is_integer() ? 1 : 0);
    return bit_cast(type, cast(types::integer(type.size, false),
                               descends && type.is_integer() ? ones() - greatest : greatest));
  }

  /// The unsigned number that has the order of `key`. Both zeros are equal. So are all NaNs, which
  /// are last.
  Value bits(const Value& key) const {
    if (type.is_bool()) return as_unsigned(key != descends);
    const auto constant = [&](std::uint64_t value) { return cast(bits_type(), value); };
    const std::uint64_t sign = ones() / 2 + 1, flip = descends ? ones() : 0;
    const Value own = cast(bits_type(), bit_cast(types::integer(type.size, false), key));
    if (type.is_integer()) return own ^ constant(flip ^ (type.is_signed() ? sign : 0));
    const Value rising =
        select(own >= constant(sign), constant(ones()) - own + 1, own + constant(sign));
    return select(key != key, constant(ones()), descends ? rising ^ constant(flip) : Value(rising));
  }

  Value digit(const Value& key, const Value& pass) const {
    return as_int(bits(key) >> (pass * digit_bits) & (digit_count - 1U));
  }

 private:
  std::uint64_t ones() const { return ~std::uint64_t{0} >> (64 - type.bits()); }
};

}  // namespace kiln::detail::untyped::radix
