// Finds a binary in memory, on disk, or by compiling it.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>

#include <kiln/backend/backend.hpp>
#include <kiln/core/cache.hpp>
#include <kiln/core/os/threads.hpp>
#include <kiln/runtime/cache/disk_cache.hpp>
#include <kiln/runtime/cache/loaded_code.hpp>

namespace kiln::detail {

/// A binary, and the devices that it is loaded on.
class Module {
 public:
  const Binary& binary() const { return binary_; }

  const LoadedKernel& load(DeviceState& device, const KernelTraits& traits) {
    return loaded_.find_or_make(&device, [&] { return LoadedCode(device, binary_, traits); })
        .kernel();
  }

 private:
  friend class KernelCache;

  std::mutex mutex_;  ///< Held while the binary is fetched.
  Binary binary_;
  Cache<const DeviceState*, LoadedCode> loaded_;
};

/// How a binary was come by.
struct FetchReport {
  enum class Origin { memory, disk, compiler } origin = Origin::memory;
  const char* miss = "";  ///< Why the disk did not have it.
  std::int64_t microseconds = 0;
};

/// One to a line.
inline std::string flags_of(const Compiler& compiler) {
  std::string lines;
  for (const std::string& word : compiler.command) append(lines, {"\n", word});
  return lines;
}

class KernelCache {
 public:
  struct Counts {
    std::atomic<std::int64_t> compiles{0}, disk_hits{0}, memory_hits{0};
  };

  /// Different sources compile in parallel. Threads that want the same one wait for the first.
  std::shared_ptr<Module> fetch(const Compiler& compiler, const std::string& source,
                                FetchReport* report = nullptr) {
    const std::string key = concat({compiler.identity, flags_of(compiler), "\n\n", source});
    const auto module = modules_.find_or_make(key, [] { return Module(); });
    Module& entry = *module;
    const std::lock_guard lock(entry.mutex_);
    const double start = steady_seconds();
    FetchReport found;
    if (!entry.binary_.image.empty()) {
      ++counts_.memory_hits;
    } else if (auto stored = disk_.load(key, &found.miss)) {
      entry.binary_ = std::move(*stored);
      found.origin = FetchReport::Origin::disk;
      ++counts_.disk_hits;
    } else {
      entry.binary_ = compiler.run(compiler, source);
      found.origin = FetchReport::Origin::compiler;
      ++counts_.compiles;
      disk_.store(key, entry.binary_);
    }
    found.microseconds = static_cast<std::int64_t>(1e6 * (steady_seconds() - start));
    if (report != nullptr) *report = found;
    return module;
  }

  const Counts& counts() const { return counts_; }

 private:
  Cache<std::string, Module, kept_kernels> modules_;
  DiskCache disk_;
  Counts counts_;
};

}  // namespace kiln::detail
