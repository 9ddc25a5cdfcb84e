// Numbers and their units as people read them, whatever the locale.
#pragma once

#include <array>
#include <charconv>
#include <cmath>
#include <optional>
#include <string>
#include <string_view>

#include <kiln/bench/report.hpp>

namespace kiln::bench::detail {

/// Takes the arguments of `std::to_chars`. It is for what `shortest_text` and `decimal` cannot
/// print: a `float`, a precision or a base.
template <class Number, class... Format>
std::string format_number(Number value, Format... format) {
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
  return format_number(value, std::chars_format::fixed, decimals);
}

inline std::string percent(double share) { return fixed(100 * share, 1) + "%"; }
inline std::string whole_percent(double share) { return fixed(100 * share, 0) + "%"; }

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

/// With at least four significant digits.
inline std::string plain_text(double value) {
  if (value != 0 && value < 1) return format_number(value, std::chars_format::general, 4);
  return fixed(value, value >= 999.95 ? 0 : value >= 99.995 ? 1 : value >= 9.9995 ? 2 : 3);
}

inline std::string amount_text(double value, std::string_view unit) {
  return unit == "seconds" ? time_text(value) : concat({plain_text(value), " ", unit});
}

/// The denominator of a rate, such as "/s" or "/cycle".
inline std::string per_unit(std::string_view unit) {
  return concat({"/", unit == "seconds" ? "s" : unit == "cycles" ? "cycle" : unit});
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
