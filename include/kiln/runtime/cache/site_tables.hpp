// The lines and messages of the errors that kernels can raise.
#pragma once

#include <bit>
#include <memory>
#include <string>
#include <vector>

#include <kiln/core/cache.hpp>
#include <kiln/runtime/device/devices.hpp>
#include <kiln/runtime/stream/error_channels.hpp>

namespace kiln::detail {

/// An error may arrive after its kernel object is gone, so the tables live here. Equal ones are
/// shared.
class SiteTables {
 public:
  std::shared_ptr<const SiteTable> find(const std::string& kernel, const std::vector<Site>& sites) {
    std::string key = kernel;
    for (const Site& site : sites) {
      append(key, {"\n", site.where, " ", std::bit_cast<std::size_t>(site.raise), " ",
                   site.message.size(), " ", site.message});
    }
    return tables_.find_or_make(key, [&] { return Kept{{kernel, sites}}; });
  }

 private:
  /// Before the cache drops a table, all errors that point into it are collected.
  struct Kept : SiteTable {
    ~Kept() {
      release_quietly([] {
        devices().for_each([](DeviceState& device) { device.drain(); });
        error_channels().collect_all();
      });
    }
  };

  Cache<std::string, Kept, kept_kernels> tables_;
};

}  // namespace kiln::detail
