// The host's end of the error channel: from a failing thread's record to an exception.
#pragma once

#include <bit>
#include <mutex>
#include <string>
#include <vector>

#include <kiln/backend/backend.hpp>
#include <kiln/core/device_abi.hpp>
#include <kiln/core/error.hpp>
#include <kiln/core/site.hpp>
#include <kiln/core/string_map.hpp>

namespace kiln::detail {

struct SiteTable {
  std::string kernel;  ///< As messages name it.
  std::vector<Site> sites;
};

/// An error may arrive after its kernel object is gone, so tables are kept, one of each.
class SiteTables {
 public:
  const SiteTable* keep(const std::string& kernel, const std::vector<Site>& sites) {
    std::string key = kernel;
    for (const Site& site : sites) {
      append(key, {"\n", site.where, " ", std::bit_cast<std::size_t>(site.raise), " ",
                   site.message.size(), " ", site.message});
    }
    const std::lock_guard lock(mutex_);
    SiteTable& table = tables_[key];
    if (table.kernel.empty()) table = {kernel, sites};
    return &table;
  }

 private:
  std::mutex mutex_;
  StringMap<SiteTable> tables_;
};

[[noreturn]] inline void throw_finding(const SiteTable& table, const kiln_Thread::Finding* owned) {
  const kiln_Thread::Finding finding = *owned;
  delete owned;
  const auto line = [&](int site) { return table.sites[static_cast<std::size_t>(site)].where; };
  std::string threads;
  for (const auto& [action, site, block, thread] : finding.witnesses) {
    if (action == nullptr) continue;
    append(threads, {"  ", line(site), ": block (", block.x, ", ", block.y, ", ", block.z,
                     "), thread (", thread.x, ", ", thread.y, ", ", thread.z, ") ", action, "\n"});
  }
  fail<RaceError>(line(finding.witnesses[0].site),
                  {finding.problem, ", in ", table.kernel, "\n", threads, finding.advice});
}

inline void throw_recorded(const kiln_ErrorRecord& record) {
  const auto& table = *static_cast<const SiteTable*>(record.sites);
  if (record.site == finding_site)
    throw_finding(table, std::bit_cast<const kiln_Thread::Finding*>(record.values[0]));
  const Site& site = table.sites[static_cast<std::size_t>(record.site)];
  std::string message = site.message;
  for (const long long value : record.values) {
    const std::size_t at = site.shows_values ? message.find("{}") : std::string::npos;
    if (at != std::string::npos) message.replace(at, 2, concat({value}));
  }
  const auto place = [](const auto& axes) {
    return concat({"(", axes[0], ", ", axes[1], ", ", axes[2], ")"});
  };
  site.raise(concat({site.where, ": ", message, ", in ", table.kernel, ", block ",
                     place(record.block), ", thread ", place(record.thread)}));
}

/// Holds the first error of the kernels that have run since the last one was thrown.
class ErrorChannel {
 public:
  explicit ErrorChannel(Backend& backend) : backend_(backend) {}

  /// The hidden argument for a kernel with these sites.
  kiln_ErrorChannel argument(const SiteTable* sites) {
    const std::lock_guard lock(mutex_);
    if (record_ == nullptr) {
      claim_ = static_cast<unsigned*>(backend_.allocate(sizeof *claim_, nullptr));
      if (claim_ == nullptr)
        fail<OutOfMemory>({"no device memory is left to report kernels' errors in"});
      release_claim();
      record_ = static_cast<kiln_ErrorRecord*>(backend_.allocate_mapped(sizeof *record_));
    }
    return {claim_, record_, sites};
  }

  /// Throws the error that is waiting, if one is. Call it after waiting for the device.
  void deliver() {
    std::unique_lock lock(mutex_);
    if (record_ == nullptr || __atomic_load_n(&record_->sites, __ATOMIC_ACQUIRE) == nullptr) return;
    const kiln_ErrorRecord record = *record_;
    record_->sites = nullptr;
    release_claim();
    lock.unlock();
    throw_recorded(record);
  }

 private:
  void release_claim() {
    backend_.synchronize();  // Threads of the kernel that failed must not claim it again.
    backend_.zero(claim_, sizeof *claim_, nullptr);
    backend_.synchronize();
  }

  Backend& backend_;
  std::mutex mutex_;
  unsigned* claim_ = nullptr;
  kiln_ErrorRecord* record_ = nullptr;
};

}  // namespace kiln::detail
