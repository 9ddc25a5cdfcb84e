// Numbers and the names of results as people read them, whatever the locale.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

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

/// A unit as it stands under the bar of a rate.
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

inline constexpr std::array<std::string_view, 5> mode_names{"cold", "hot", "host", "manual",
                                                            "cycles"};
inline constexpr std::array<std::string_view, 3> verdict_names{"tie", "faster", "slower"};

/// Under their names in files.
inline constexpr std::pair<const char*, double Counters::*> counter_fields[] = {
    {"seconds", &Counters::seconds},
    {"dram", &Counters::dram},
    {"l2", &Counters::l2},
    {"l1", &Counters::l1},
    {"fma", &Counters::fma},
    {"alu", &Counters::alu},
    {"fp64", &Counters::fp64},
    {"special", &Counters::special},
    {"tensor", &Counters::tensor},
    {"issue", &Counters::issue},
    {"atomics", &Counters::atomics},
    {"occupancy", &Counters::occupancy},
    {"shared_wavefronts", &Counters::shared_wavefronts},
    {"bank_conflicts", &Counters::bank_conflicts},
    {"sectors_per_request", &Counters::sectors_per_request},
    {"spill_bytes", &Counters::spill_bytes},
};

inline std::string_view name_of(Mode mode) { return mode_names[static_cast<std::size_t>(mode)]; }
inline std::string_view name_of(Verdict verdict) {
  return verdict_names[static_cast<std::size_t>(verdict)];
}

inline constexpr std::string_view default_modes = "default";

/// The parameter that `compare` adds.
inline constexpr std::string_view variant_axis = "variant";

inline const Parameter* find_parameter(const Parameters& parameters, std::string_view name) {
  const auto found = std::ranges::find(parameters, name, &Parameter::name);
  return found != parameters.end() ? &*found : nullptr;
}

/// Empty if there is no such parameter.
inline std::string value_of(const Parameters& parameters, std::string_view name) {
  const Parameter* found = find_parameter(parameters, name);
  return found != nullptr ? found->value : "";
}

/// As in "tile=32 rows=8 padded", where the last is a variant.
inline std::string parameters_text(const Parameters& parameters, std::string_view omitted = {}) {
  std::string text;
  for (const auto& [name, value] : parameters) {
    if (name == omitted) continue;
    append(text, {text.empty() ? "" : " ", name == variant_axis ? "" : name + "=", value});
  }
  return text;
}

inline std::string joined(std::string_view first, std::string_view second) {
  return concat({first, first.empty() || second.empty() ? "" : " ", second});
}

inline std::string full_name(const Measurement& result) {
  return joined(result.name, parameters_text(result.parameters));
}

/// Users' text on one line, without the control characters that a terminal would obey.
inline std::string printable(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char letter) { return letter < ' ' || letter == 0x7f; }, ' ');
  return text;
}

/// Counts the characters of UTF-8.
inline std::size_t width_of(std::string_view text) {
  return static_cast<std::size_t>(
      std::ranges::count_if(text, [](unsigned char byte) { return (byte & 0xc0) != 0x80; }));
}

/// Texts without repeats, in the order in which they first came.
class DistinctTexts {
 public:
  /// Returns the place of `text`, which is new or not.
  std::size_t add(const std::string& text) {
    const auto [entry, is_new] = places_.try_emplace(text, texts_.size());
    if (is_new) texts_.push_back(text);
    return entry->second;
  }

  std::size_t size() const { return texts_.size(); }
  const std::string& operator[](std::size_t place) const { return texts_[place]; }
  auto begin() const { return texts_.begin(); }
  auto end() const { return texts_.end(); }

 private:
  std::vector<std::string> texts_;
  std::unordered_map<std::string, std::size_t> places_;
};

}  // namespace kiln::bench::detail
