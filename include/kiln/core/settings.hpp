// The KILN_* environment variables. Each is read when it is needed, and never during a warm launch.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include <kiln/core/error.hpp>

namespace kiln::detail::settings {

/// The value of a variable, or nothing if it is unset.
inline std::string_view text(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

[[noreturn]] inline void reject(const char* name, std::string_view accepted) {
  fail<Error>({name, " is \"", text(name), "\", but it takes ", accepted});
}

inline std::optional<bool> parse_flag(std::string_view value) {
  if (value == "1" || value == "true" || value == "on") return true;
  if (value == "0" || value == "false" || value == "off") return false;
  return std::nullopt;
}

inline std::optional<bool> flag(const char* name) {
  const std::optional<bool> value = parse_flag(text(name));
  if (!value && !text(name).empty()) reject(name, "1, true, on, 0, false or off");
  return value;
}

/// Reads a list such as "ast,ptx", and sets bit `k` if it has the `k`th of `words`.
inline std::uint32_t word_set(const char* name, std::initializer_list<std::string_view> words,
                              std::string_view alternatives = {}) {
  std::uint32_t chosen = 0;
  for (const std::string_view word : split_text(text(name), ", ")) {
    if (const auto* found = std::find(words.begin(), words.end(), word); found != words.end()) {
      chosen |= 1U << (found - words.begin());
    } else if (word == "all") {
      chosen = (1U << words.size()) - 1;
    } else {
      std::string known;
      for (const std::string_view each : words) append_item(known, {each});
      reject(name, concat({"a list of ", known, ", or all", alternatives}));
    }
  }
  return chosen;
}

enum DumpStage : std::uint32_t {
  dump_capture = 1,
  dump_ast = 2,
  dump_cfg = 4,
  dump_source = 8,
  dump_ptx = 16,
  dump_passes = 32,
  dump_sass = 64,
  dump_cpu = 128
};

inline std::uint32_t dump_stages() {
  if (parse_flag(text("KILN_DUMP")) == false) return 0;
  return word_set("KILN_DUMP", {"capture", "ast", "cfg", "source", "ptx", "passes", "sass", "cpu"});
}

enum LogTopic : std::uint32_t { log_compile = 1, log_launch = 2, log_driver = 4 };

inline std::uint32_t log_topics() {
  if (const auto is_on = parse_flag(text("KILN_LOG"))) return *is_on ? log_compile : LogTopic{};
  return word_set("KILN_LOG", {"compile", "launch", "driver"}, ", or 1 for compile, or 0");
}

/// Warm launches ask this, so it is read only once.
inline bool lints() {
  static const bool is_on = flag("KILN_LINT").value_or(false);
  return is_on;
}

/// The architecture that the CPU device acts as much like as it can, or 0: each thread is a fiber,
/// and algorithms keep their plans for that GPU. It too is read only once.
inline int simulated_sm() {
  static const int sm = [] {
    constexpr int usual = 90;
    constexpr unsigned oldest = 75, newest = 999;
    constexpr const char* name = "KILN_SIMULATE";
    const std::string_view value = text(name);
    if (value.empty()) return 0;
    if (const auto is_on = parse_flag(value)) return *is_on ? usual : 0;
    const auto number = value.starts_with("sm_") ? whole_number(value.substr(3)) : std::nullopt;
    if (!number || *number < oldest || *number > newest)
      reject(name, "1, 0 or an architecture from sm_75 on");
    return static_cast<int>(*number);
  }();
  return sm;
}
inline bool simulates_gpu() { return simulated_sm() != 0; }

/// Which warnings about speed are given.
enum class Hints { none, usual, all };

inline Hints hints() {
  const std::string_view value = text("KILN_HINTS");
  if (value == "all") return Hints::all;
  const std::optional<bool> is_on = value.empty() ? true : parse_flag(value);
  if (!is_on) reject("KILN_HINTS", "all, 1, true, on, 0, false or off");
  return *is_on ? Hints::usual : Hints::none;
}

struct DeviceChoice {
  enum class Kind { best, cpu, cuda } kind = Kind::best;
  int ordinal = 0;
};

inline DeviceChoice device() {
  const std::string_view value = text("KILN_DEVICE");
  if (value.empty()) return {};
  if (value == "cpu") return {DeviceChoice::Kind::cpu};
  if (value == "cuda") return {DeviceChoice::Kind::cuda};
  if (value.starts_with("cuda:")) {
    const auto ordinal = whole_number(value.substr(5));
    if (ordinal && *ordinal <= INT32_MAX) {
      return {DeviceChoice::Kind::cuda, static_cast<int>(*ordinal)};
    }
  }
  reject("KILN_DEVICE", "cpu, cuda or cuda:N, where N is the number of a GPU");
}

/// Empty when the user has no home to keep a cache in.
inline std::string cache_folder() {
  if (const auto chosen = text("KILN_CACHE_DIR"); !chosen.empty()) return std::string(chosen);
  // The XDG specification says to ignore a relative path.
  if (const auto base = text("XDG_CACHE_HOME"); base.starts_with('/'))
    return concat({base, "/kiln"});
  if (const auto home = text("HOME"); !home.empty()) return concat({home, "/.cache/kiln"});
  return {};
}

inline std::uint64_t cache_bytes() {
  const std::string_view value = text("KILN_CACHE_BYTES");
  if (value.empty()) return std::uint64_t{256} << 20;
  if (const auto bytes = whole_number(value)) return *bytes;
  reject("KILN_CACHE_BYTES", "a whole number of bytes, or 0 to keep nothing on disk");
}

inline bool may_compile() {
  const std::string_view value = text("KILN_COMPILE");
  if (!value.empty() && value != "auto" && value != "never")
    reject("KILN_COMPILE", "auto or never");
  return value != "never";
}

/// Only `kiln bundle` sets it, for the program that it runs.
inline constexpr const char* bundling_variable = "KILN_BUNDLING_FOLDER";
inline std::string_view bundling_folder() { return text(bundling_variable); }

/// Warm launches ask this, so it is read only once.
inline bool is_bundling() {
  static const bool is_on = !bundling_folder().empty();
  return is_on;
}

/// The size of the buffer that a GPU's kernels print to.
inline std::uint64_t print_bytes() {
  const std::string_view value = text("KILN_PRINT_BYTES");
  if (value.empty()) return std::uint64_t{64} << 20;
  const auto bytes = whole_number(value);
  if (bytes && *bytes >= 1024 && *bytes <= std::uint64_t{1} << 40) return *bytes;
  reject("KILN_PRINT_BYTES", "a whole number of bytes, from 1024 to 2^40");
}

/// A mistake is reported even where this kernel would not have read the variable.
inline void check_all() {
  device();
  cache_bytes();
  print_bytes();
  hints();
  may_compile();
}

}  // namespace kiln::detail::settings
