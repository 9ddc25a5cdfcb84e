// Finds a binary in memory, in a bundle, on disk, or by compiling it.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>

#include <kiln/backend/backend.hpp>
#include <kiln/core/cache.hpp>
#include <kiln/core/os/threads.hpp>
#include <kiln/runtime/cache/disk_cache.hpp>
#include <kiln/runtime/device/devices.hpp>
#include <kiln/runtime/stream/error_channels.hpp>

namespace kiln::detail {

/// Code on a device. Kernels and graphs keep it alive, but a running launch does not, so the
/// destructor waits for the device. The cache destroys code only while another kernel is built.
class LoadedCode : Immovable {
 public:
  LoadedCode(DeviceState& device, const Binary& binary, const KernelTraits& traits)
      : device_(device),
        kernel_(with_reclaim(device, [&] { return device.backend.load(binary, traits); })) {}

  [[gnu::cold]] ~LoadedCode() {
    release_quietly([&] {
      if (device_.is_closed) return;
      device_.drain();
      error_channels().collect_all();  // A sanitizer's finding points into the code.
      if (const auto notify = process_wide<UnloadObserver>().notify.load())
        notify(ordinal_of(device_), kernel_.module);
      device_.backend.unload(kernel_);
    });
  }

  const LoadedKernel& kernel() const { return kernel_; }

 private:
  DeviceState& device_;
  LoadedKernel kernel_;
};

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

/// Where a binary came from.
struct FetchReport {
  enum class Origin { memory, bundle, disk, compiler } origin = Origin::memory;
  const char* miss = "";  ///< Why the disk did not have it.
  std::int64_t microseconds = 0;
};

/// The compiler's command, with each word on a line.
inline std::string flags_of(const Compiler& compiler) {
  std::string lines;
  for (const std::string& word : compiler.command) append(lines, {"\n", word});
  return lines;
}

inline constexpr const char* never_compiles = "KILN_COMPILE is never";

/// Empty if kernels can be compiled for this device.
[[gnu::cold]] inline std::string reason_not_to_compile(Backend& backend) {
  if (!settings::may_compile()) return never_compiles;
  try {
    backend.compiler({});
    return {};
  } catch (const CompileError& error) {
    return error.what();
  }
}

class KernelCache {
 public:
  struct Counts {
    std::atomic<std::int64_t> compiles{0}, disk_hits{0}, memory_hits{0};
  };

  /// Different sources compile in parallel. Threads that want the same one wait for the first.
  std::shared_ptr<Module> fetch(const Compiler& compiler, const std::string& source,
                                FetchReport* report = nullptr) {
    if (!settings::may_compile()) fail<CompileError>({never_compiles});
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

  /// Null unless a bundle has the code for a device whose target is `own`.
  std::shared_ptr<Module> fetch_bundled(std::string_view own, const CodeKey& key,
                                        FetchReport& report) {
    std::optional<BundleEntry> found = process_wide<Bundles>().find(own, key);
    if (!found) return nullptr;
    const auto module =
        modules_.find_or_make(concat({found->target, key.instance, found->key.headers, key.text}),
                              [] { return Module(); });
    const std::lock_guard lock(module->mutex_);
    const bool is_new = module->binary_.image.empty();
    if (is_new) module->binary_ = std::move(found->binary);
    report.origin = is_new ? FetchReport::Origin::bundle : FetchReport::Origin::memory;
    ++(is_new ? counts_.disk_hits : counts_.memory_hits);
    return module;
  }

  const Counts& counts() const { return counts_; }

 private:
  Cache<std::string, Module, kept_kernels> modules_;
  DiskCache disk_;
  Counts counts_;
};

}  // namespace kiln::detail
