// The cache's folder. It holds code that gets run, so only its owner may be able to change it.
#pragma once

#include <cstring>
#include <string>

#include <kiln/core/os/files.hpp>
#include <kiln/core/settings.hpp>
#include <kiln/core/warning.hpp>

namespace kiln::detail {

/// Why a file or a folder may hold a stranger's code, or null. Root can change anything anyway.
inline const char* reason_to_distrust(const struct stat& status) {
  if (status.st_uid != ::geteuid() && status.st_uid != 0) return "it belongs to another user";
  if ((status.st_mode & (S_IWGRP | S_IWOTH)) == 0) return nullptr;
  return "other users can write to it (chmod go-w stops that)";
}

[[gnu::cold]] inline void warn_of_cache(const std::string& folder, std::string_view cause) {
  warn_once(concat({"cache ", folder}),
            {"cannot keep compiled kernels in \"", folder, "\": ", cause,
             ". Each run will compile them again. Set KILN_CACHE_DIR to a folder of your own"});
}

/// Makes the folder if need be. Empty if the cache is off, or after a warning if it is unusable.
[[gnu::cold]] inline std::string open_cache_folder() {
  if (settings::cache_bytes() == 0) return {};
  std::string folder = settings::cache_folder();
  struct stat status{};
  const char* fault = nullptr;
  if (folder.empty()) {
    fault = "HOME is not set";
  } else if (!make_folders(folder) || ::stat(folder.c_str(), &status) != 0) {
    fault = std::strerror(errno);
  } else {
    fault = S_ISDIR(status.st_mode) ? reason_to_distrust(status) : "it is not a folder";
  }
  if (fault == nullptr) return folder;
  warn_of_cache(folder, fault);
  return {};
}

}  // namespace kiln::detail
