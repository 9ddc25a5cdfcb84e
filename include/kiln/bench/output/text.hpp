// The names of results, and of their modes, parameters and counters, in tables and files.
#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <kiln/bench/output/numbers.hpp>
#include <kiln/bench/report.hpp>

namespace kiln::bench::detail {

inline constexpr std::array<std::string_view, 5> mode_names{"cold", "hot", "host", "manual",
                                                            "cycles"};
inline constexpr std::array<std::string_view, 3> verdict_names{"tie", "faster", "slower"};

/// The fields of `Counters`, with their names in JSON and CSV.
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
  /// Returns the index of `text`, whether or not it is new.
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
