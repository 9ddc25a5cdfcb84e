// What the dumps and the printed source have in common. Nothing here depends on the locale.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <string>

#include <kiln/ast/build.hpp>

namespace kiln::detail {

/// The fewest digits that read back as the value of a float constant.
inline std::string shortest_digits(const Node& constant) {
  const DefaultFloatEnvironment environment;
  std::array<char, 32> buffer{};
  char* const first = buffer.data();
  char* const last = first + buffer.size();
  const double value = float_value(constant);
  return {first, *constant.type == types::f32
                     ? std::to_chars(first, last, static_cast<float>(value)).ptr
                     : std::to_chars(first, last, value).ptr};
}

inline std::string_view axis_name(Axis axis) {
  return std::string_view("xyz").substr(static_cast<std::size_t>(axis.number), 1);
}

/// Very deep blocks go no further right, or the text would grow with the square of the depth.
inline void indent(std::string& out, std::size_t depth) {
  constexpr std::size_t deepest = 40;
  out.append(2 * std::min(depth, deepest), ' ');
}

}  // namespace kiln::detail
