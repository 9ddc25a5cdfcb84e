// The KILN_* environment variables. Each is read when it is needed, and never during a warm launch.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <cstdlib>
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

inline std::optional<std::uint64_t> whole_number(std::string_view digits) {
  std::uint64_t number = 0;
  const char* end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(digits.data(), end, number);
  if (error != std::errc() || stop != end) return std::nullopt;
  return number;
}

inline std::optional<bool> flag(const char* name) {
  const std::string_view value = text(name);
  if (value.empty()) return std::nullopt;
  if (value == "1" || value == "true" || value == "on") return true;
  if (value == "0" || value == "false" || value == "off") return false;
  reject(name, "1, true, on, 0, false or off");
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
  if (const auto base = text("XDG_CACHE_HOME"); !base.empty()) return concat({base, "/kiln"});
  if (const auto home = text("HOME"); !home.empty()) return concat({home, "/.cache/kiln"});
  return {};
}

inline std::uint64_t cache_bytes() {
  const std::string_view value = text("KILN_CACHE_BYTES");
  if (value.empty()) return std::uint64_t{256} << 20;
  if (const auto bytes = whole_number(value)) return *bytes;
  reject("KILN_CACHE_BYTES", "a whole number of bytes, or 0 to keep nothing on disk");
}

}  // namespace kiln::detail::settings
