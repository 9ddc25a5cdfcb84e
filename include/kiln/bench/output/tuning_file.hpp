// The times that `tune` has measured, kept between runs.
#pragma once

#include <string>
#include <vector>

#include <kiln/bench/report.hpp>

namespace kiln::bench::detail {

struct StoredTrial {
  /// A digest of the source, the compiler, the launch, the problem and the device.
  std::string key{};
  std::string name{};
  std::string device{};
  Parameters parameters{};
  double median = 0;
  int samples = 0;
  bool is_dropped = false;
};

inline constexpr std::string_view tuning_extension = ".json";

inline std::string tuning_folder(const std::string& cache) { return cache + "/tuning"; }

/// A hash that must not differ between machines or versions, since tuning files store it.
KILN_API std::string digest(std::string_view text);

/// A file that is empty or does not exist has no trials. One that cannot be read throws.
KILN_API std::vector<StoredTrial> read_tuning_file(const std::string& path);

/// Adds to what the file holds now. If that cannot be read, throws and leaves it as it is.
KILN_API void extend_tuning_file(const std::string& path, const std::vector<StoredTrial>& added);

}  // namespace kiln::bench::detail
