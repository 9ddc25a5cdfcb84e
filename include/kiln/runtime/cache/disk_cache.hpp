// Binaries on disk, one to a file. Processes share the folder without locks: an entry appears
// whole, and a reader checks all of it. A failure here never fails a launch.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <ctime>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <kiln/backend/backend.hpp>
#include <kiln/core/os/files.hpp>
#include <kiln/core/settings.hpp>
#include <kiln/core/text.hpp>
#include <kiln/core/warning.hpp>
#include <kiln/runtime/cache/sealed.hpp>

namespace kiln::detail {

/// The cache holds code that gets run, so only its owner may be able to change it. Gives
/// why a file or a folder may hold a stranger's code, or null. Root can change anything anyway.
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

inline constexpr std::string_view entry_format = "kiln04";

/// A file holds its whole key, so its name is not trusted.
inline std::string encode_entry(std::string_view key, const Binary& binary) {
  return seal({entry_format, key, binary.image, binary.ptx, bytes_of(binary.resources)});
}

struct CacheEntry {
  std::string_view key;  ///< Part of the bytes that were decoded.
  Binary binary;
};

/// Nothing, if the bytes are damaged or come from another version.
inline std::optional<CacheEntry> decode_entry(std::string_view bytes) {
  const auto fields = unseal<5>(bytes);
  if (!fields) return std::nullopt;
  const auto [format, key, image, ptx, resources] = *fields;
  CacheEntry entry{key, {std::string(image), std::string(ptx), {}}};
  if (format != entry_format || !read_object(entry.binary.resources, resources))
    return std::nullopt;
  return entry;
}

class DiskCache {
 public:
  static constexpr std::string_view extension = ".kiln";

  /// If there is no usable entry, `miss` is told why.
  [[gnu::cold]] std::optional<Binary> load(std::string_view key,
                                           const char** miss = nullptr) const {
    const auto nothing = [&](const char* reason) {
      if (miss != nullptr) *miss = reason;
      return std::nullopt;
    };
    const std::uint64_t limit = settings::cache_bytes();
    const std::string folder = open_cache_folder();
    if (folder.empty())
      return nothing(limit == 0 ? "KILN_CACHE_BYTES is 0" : "its folder cannot be used");
    const std::string path = entry_path(folder, key);
    const File file = open_to_read(path);
    if (!file) return nothing("it has no entry for this source, these options and this compiler");
    // The path may lead elsewhere by now, so the open file is judged too.
    const struct stat status = file.status();
    if (reason_to_distrust(status) != nullptr) return nothing("others can write to the entry");
    if (static_cast<std::uint64_t>(status.st_size) > limit)
      return nothing("the entry is larger than KILN_CACHE_BYTES");
    const std::string bytes = file.read().value_or("");
    auto entry = decode_entry(bytes);
    if (!entry || entry->key != key) return nothing("the entry on disk is damaged");
    mark_used(path);
    return std::move(entry->binary);
  }

  [[gnu::cold]] void store(std::string_view key, const Binary& binary) {
    const std::uint64_t limit = settings::cache_bytes();
    const std::string bytes = encode_entry(key, binary);
    const std::string folder = open_cache_folder();
    if (folder.empty() || bytes.size() > limit) return;
    const std::string path = entry_path(folder, key);
    if (!write_unnamed(folder, path, bytes) && !replace_file(path, bytes, permissions))
      return warn_of_cache(folder, std::strerror(errno));
    mark_used(path);
    make_room(folder, limit, bytes.size());
  }

  /// Whether a file is an entry that its writer has not finished.
  static bool is_partial(std::string_view path) {
    return path.find(concat({extension, partial_mark}), path.rfind('/') + 1) != path.npos;
  }

 private:
  static constexpr mode_t permissions = 0600;

  static std::string entry_path(const std::string& folder, std::string_view key) {
    return concat({folder, "/", checksum(key), extension});
  }

  /// The file gets its name once it is whole, so a writer that is killed leaves nothing. Some file
  /// systems, such as NFS, cannot do that.
  [[gnu::cold]] static bool write_unnamed(const std::string& folder, const std::string& path,
                                          std::string_view bytes) {
    const File file(::open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, permissions));
    if (!file || !file.write(bytes)) return false;
    const std::string unnamed = concat({"/proc/self/fd/", file.descriptor()});
    const auto link = [&] {
      return ::linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) == 0;
    };
    if (link()) return true;
    // The old entry may be damaged. One that appears after it has gone is as new as this one.
    if (errno != EEXIST || (::unlink(path.c_str()) != 0 && errno != ENOENT)) return false;
    return link() || errno == EEXIST;
  }

  /// The time of last use is the file's mtime. Linux's own timestamps are too coarse for that.
  static void mark_used(const std::string& path) {
    std::array<timespec, 2> times{};
    ::clock_gettime(CLOCK_REALTIME, times.data());
    times[1] = times[0];
    ::utimensat(AT_FDCWD, path.c_str(), times.data(), AT_SYMLINK_NOFOLLOW);
  }

  /// Listing a large folder costs more than a compile, so it is done only once this process has
  /// used a sixteenth of the room that the last listing found. Other processes share the rest.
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
  [[gnu::cold]] static std::uint64_t evict(const std::string& folder, std::uint64_t limit) {
    struct Listed {
      std::int64_t used_at;
      std::uint64_t bytes;
      std::size_t path;  ///< An index into `paths`.
    };
    std::vector<std::string> paths;
    std::vector<Listed> entries;
    std::uint64_t total = 0;
    for_each_path(folder, [&](const std::string& path, const struct stat& status) {
      if (!S_ISREG(status.st_mode)) return;
      if (path.ends_with(extension)) {
        entries.push_back({status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec,
                           static_cast<std::uint64_t>(status.st_size), paths.size()});
        paths.push_back(path);
        total += entries.back().bytes;
      } else if (is_partial(path) && is_abandoned(status)) {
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
