// Binaries on disk, one to a file. Processes share the folder without locks: an entry appears
// whole, by a rename, and a reader checks all of it. A failure here never fails a launch.
#pragma once

#include <algorithm>
#include <cstdio>
#include <ctime>
#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include <kiln/core/files.hpp>
#include <kiln/core/warning.hpp>
#include <kiln/runtime/cache_entry.hpp>

namespace kiln::detail {

class DiskCache {
 public:
  static constexpr std::string_view extension = ".kiln";

  /// If there is no usable entry, `miss` is told why.
  std::optional<Binary> load(std::string_view key, const char** miss = nullptr) const {
    const auto nothing = [&](const char* reason) {
      if (miss != nullptr) *miss = reason;
      return std::nullopt;
    };
    const std::string folder = settings::cache_folder();
    if (settings::cache_bytes() == 0) return nothing("KILN_CACHE_BYTES is 0");
    if (!is_private(folder)) return nothing("there is no usable cache folder yet");
    const File file = open_to_read(entry_path(folder, key));
    if (!file) return nothing("it has no entry for this source, these options and this compiler");
    auto binary = decode_entry(file.read().value_or(""), key);
    if (!binary) return nothing("the entry on disk is damaged");
    mark_used(file);
    return binary;
  }

  void store(std::string_view key, const Binary& binary) {
    const std::string folder = settings::cache_folder();
    const std::uint64_t limit = settings::cache_bytes();
    const std::string bytes = encode_entry(key, binary);
    if (bytes.size() > limit) return;
    if (folder.empty()) return warn_unusable(folder, "HOME is not set");
    if (!make_folders(folder)) return warn_unusable(folder, std::strerror(errno));
    if (!is_private(folder)) return;

    const std::string path = entry_path(folder, key);
    std::string partial = concat({path, partial_mark, "XXXXXX"});
    const File file(::mkostemp(partial.data(), O_CLOEXEC));
    const bool is_written = file && file.write(bytes);
    if (is_written) mark_used(file);
    if (!is_written || ::rename(partial.c_str(), path.c_str()) != 0) {
      const int cause = errno;
      if (file) ::unlink(partial.c_str());
      return warn_unusable(folder, std::strerror(cause));
    }
    make_room(folder, limit, bytes.size());
  }

 private:
  static constexpr std::string_view partial_mark = ".partial-";

  static std::string entry_path(const std::string& folder, std::string_view key) {
    return concat({folder, "/", std::hash<std::string_view>{}(key), extension});
  }

  static void warn_unusable(const std::string& folder, std::string_view cause) {
    warn_once(concat({"cache ", folder}),
              {"cannot keep compiled kernels in \"", folder, "\": ", cause,
               ". Each run will compile them again. Set KILN_CACHE_DIR to a folder of your own"});
  }

  /// The cache holds code that gets run, so a folder that strangers can write to is not used.
  static bool is_private(const std::string& folder) {
    struct stat status{};
    if (::stat(folder.c_str(), &status) != 0) return false;
    const bool is_trusted_owner = status.st_uid == ::geteuid() || status.st_uid == 0;
    const bool is_open_to_group = (status.st_mode & S_IWGRP) != 0 && status.st_gid != ::getegid();
    if (is_trusted_owner && !is_open_to_group && (status.st_mode & S_IWOTH) == 0) return true;
    warn_unusable(folder, "other users can write to it");
    return false;
  }

  /// The time of last use is the file's mtime. The kernel's own clock for it is too coarse.
  static void mark_used(const File& file) {
    std::array<timespec, 2> times{};
    ::clock_gettime(CLOCK_REALTIME, times.data());
    times[1] = times[0];
    ::futimens(file.descriptor(), times.data());
  }

  /// Listing a large folder costs more than a compile, so it is done only once this process has
  /// used up its share of the room that the last listing found.
  void make_room(const std::string& folder, std::uint64_t limit, std::uint64_t added) {
    const std::lock_guard lock(mutex_);
    if (folder == listed_folder_ && limit == listed_limit_ && added <= allowance_) {
      allowance_ -= added;
      return;
    }
    listed_folder_ = folder;
    listed_limit_ = limit;
    allowance_ = (limit - evict(folder, limit)) / 16;
  }

  /// Removes the least recently used entries, and returns the bytes that remain.
  static std::uint64_t evict(const std::string& folder, std::uint64_t limit) {
    struct Listed {
      std::int64_t used_at;
      std::uint64_t bytes;
      std::size_t path;
    };
    constexpr std::time_t abandoned_after = 600;  // Seconds, by a writer that was killed.
    std::vector<std::string> paths;
    std::vector<Listed> entries;
    std::uint64_t total = 0;
    for_each_file(folder, [&](const std::string& path, const struct stat& status) {
      if (path.ends_with(extension)) {
        entries.push_back({status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec,
                           static_cast<std::uint64_t>(status.st_size), paths.size()});
        paths.push_back(path);
        total += entries.back().bytes;
      } else if (path.find(concat({extension, partial_mark}), folder.size()) != std::string::npos &&
                 std::time(nullptr) - status.st_mtime > abandoned_after) {
        ::unlink(path.c_str());
      }
    });
    if (total <= limit) return total;

    const auto is_newer = [](const Listed& a, const Listed& b) { return a.used_at > b.used_at; };
    std::make_heap(entries.begin(), entries.end(), is_newer);
    for (const std::uint64_t goal = limit - limit / 64; total > goal; entries.pop_back()) {
      std::pop_heap(entries.begin(), entries.end(), is_newer);
      ::unlink(paths[entries.back().path].c_str());
      total -= entries.back().bytes;
    }
    return total;
  }

  std::mutex mutex_;
  std::string listed_folder_;
  std::uint64_t listed_limit_ = 0;
  std::uint64_t allowance_ = 0;
};

}  // namespace kiln::detail
