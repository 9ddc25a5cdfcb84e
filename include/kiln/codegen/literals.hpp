// Constants as CUDA C++. Nothing here depends on the locale.
#pragma once

#include <array>
#include <bit>
#include <charconv>
#include <string>

#include <kiln/ast/text.hpp>
#include <kiln/core/text.hpp>

namespace kiln::detail {

/// Whether decimal text would not give this constant's bits under every compiler.
inline bool needs_bits(const Node& constant) {
  if (!constant.type->is_float()) return false;
  const int exponent_bits = constant.type->size == 4 ? 8 : 11;
  const std::uint64_t exponent = magnitude_bits(constant) >> (64 - exponent_bits);
  const bool is_subnormal = exponent == 0 && magnitude_bits(constant) != 0;
  return is_subnormal || std::popcount(exponent) == exponent_bits;  // Or infinite, or a NaN.
}

/// The shortest text that reads back as the same bits.
inline std::string float_literal(const Node& constant) {
  const bool is_single = constant.type->size == 4;
  if (needs_bits(constant)) {
    std::array<char, 16> buffer{};
    char* const first = buffer.data();
    const std::string_view bits(
        first, std::to_chars(first, first + buffer.size(), constant.bits(), 16).ptr);
    return is_single ? concat({"__uint_as_float(0x", bits, ")"})
                     : concat({"__longlong_as_double(0x", bits, ")"});
  }
  const std::string digits = shortest_digits(constant);
  const bool looks_whole = digits.find_first_of(".e") == std::string_view::npos;
  return concat({digits, looks_whole ? ".0" : "", is_single ? "f" : ""});
}

inline std::string integer_literal(const Node& constant) {
  const Type& type = *constant.type;
  const auto value = static_cast<std::int64_t>(constant.bits());
  if (type.is_bool()) return value != 0 ? "true" : "false";
  if (type.size < 4) return concat({"(", type.name, ")", value});
  if (!type.is_signed()) return concat({constant.bits(), type.size == 8 ? "ull" : "u"});
  const char* suffix = type.size == 8 ? "ll" : "";
  // The most negative value has no literal: its digits alone would need a wider type.
  if (value == (type.size == 8 ? INT64_MIN : INT32_MIN))
    return concat({"(", value + 1, suffix, " - 1)"});
  return concat({value, suffix});
}

inline std::string literal(const Node& constant) {
  return constant.type->is_float() ? float_literal(constant) : integer_literal(constant);
}

}  // namespace kiln::detail
