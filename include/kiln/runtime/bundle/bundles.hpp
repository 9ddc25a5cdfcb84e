// The bundles that this process has loaded.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include <kiln/core/settings.hpp>
#include <kiln/runtime/bundle/reader.hpp>

namespace kiln::detail {

class Bundles {
 public:
  Bundles() {
    if (const std::string_view path = settings::text("KILN_BUNDLE"); !path.empty())
      add_unopened(std::string(path));
  }

  /// Bundles are never unloaded, so a change in this number means that there is a new one.
  int count() const { return count_.load(std::memory_order_relaxed); }

  void add(std::unique_ptr<Bundle> bundle) {
    const std::lock_guard lock(mutex_);
    opened_.push_back(std::move(bundle));
    ++count_;
  }

  /// For callers that cannot throw. What is wrong with the file shows when a device is opened.
  void add_unopened(std::string path) {
    if (settings::is_bundling()) return;
    const std::lock_guard lock(mutex_);
    unopened_.push_back(std::move(path));
    ++count_;
  }

  [[gnu::cold]] std::vector<const Bundle*> open_all() {
    const std::lock_guard lock(mutex_);
    for (; !unopened_.empty(); unopened_.pop_back())
      opened_.push_back(std::make_unique<Bundle>(unopened_.back()));
    std::vector<const Bundle*> all;
    for (const auto& bundle : opened_) all.push_back(bundle.get());
    return all;
  }

  /// The code for a device whose target is `own`.
  [[gnu::cold]] std::optional<BundleEntry> find(std::string_view own, const CodeKey& key) {
    for (const Bundle* bundle : open_all()) {
      if (auto entry = bundle->find(own, key)) return entry;
    }
    return std::nullopt;
  }

  /// Why no bundle is for a device whose target is `own`. Empty if one is.
  [[gnu::cold]] std::string mismatch(std::string_view own) {
    std::string reasons;
    for (const Bundle* bundle : open_all()) {
      std::string held;
      for (const std::string& target : bundle->targets()) {
        const std::string lacking = lacking_words(target, own);
        if (lacking.empty()) return {};
        append_item(held, {is_gpu_target(target) ? target
                           : is_gpu_target(own)  ? "cpu"
                                                 : "a processor with " + lacking});
      }
      append_item(reasons, {bundle->name(), " is for another architecture (", held, ")"});
    }
    const bool is_gpu = is_gpu_target(own);
    return concat({reasons, ", and this device is ", is_gpu ? own : "the CPU", ". Add ",
                   is_gpu ? own.substr(3) : "cpu", " to the --arch of kiln bundle",
                   is_gpu ? "" : ", on a processor like this one"});
  }

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<Bundle>> opened_;
  std::vector<std::string> unopened_;
  std::atomic<int> count_{0};
};

/// Whether a bundle is loaded or being made. Only then do kernels need their general forms.
inline bool uses_bundles() {
  return process_wide<Bundles>().count() > 0 || settings::is_bundling();
}

}  // namespace kiln::detail
