// Numbers as people read them, whatever the locale.
#pragma once

#include <array>
#include <charconv>
#include <cmath>
#include <optional>
#include <string>
#include <string_view>

#include <kiln/bench/measurement.hpp>

namespace kiln::bench::detail {

/// Takes what `std::to_chars` does. Alone, a number gets the fewest digits that read back as it.
template <class Number, class... Format>
std::string digits(Number value, Format... format) {
  std::array<char, 400> text{};
  return {text.data(), std::to_chars(text.begin(), text.end(), value, format...).ptr};
}

/// Nothing, unless all of the text is one finite number.
template <class Number = double>
std::optional<Number> number_in(std::string_view text) {
  Number value{};
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error != std::errc() || stop != end || !std::isfinite(value)) return std::nullopt;
  return value;
}

inline std::string fixed(double value, int decimals) {
  return digits(value, std::chars_format::fixed, decimals);
}

inline std::string percent(double share) { return fixed(100 * share, 1) + "%"; }

/// With four significant digits, in the largest unit that leaves a whole part.
inline std::string scaled(double value, std::initializer_list<std::string_view> units,
                          double step = 1000) {
  const std::string_view* unit = units.begin();
  for (; value >= step - 0.05 && unit + 1 != units.end(); ++unit) value /= step;
  return concat({fixed(value, value >= 99.995 ? 1 : value >= 9.9995 ? 2 : 3), " ", *unit});
}

inline std::string time_text(double seconds) {
  return scaled(seconds * 1e9, {"ns", "us", "ms", "s"});
}

inline std::string size_text(double bytes) {
  return scaled(bytes, {"B", "KiB", "MiB", "GiB", "TiB"}, 1024);
}

inline std::string bandwidth_text(double rate) {
  return scaled(rate, {"B/s", "kB/s", "MB/s", "GB/s", "TB/s"});
}

inline std::string operations_text(double rate) {
  return scaled(rate, {"op/s", "kop/s", "Mop/s", "Gop/s", "Top/s", "Pop/s"});
}

}  // namespace kiln::bench::detail
