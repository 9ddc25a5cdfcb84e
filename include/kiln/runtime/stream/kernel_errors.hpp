// From a failing thread's record to an exception.
#pragma once

#include <bit>
#include <exception>
#include <functional>
#include <string>
#include <vector>

#include <kiln/core/abi/device_abi.hpp>
#include <kiln/core/abi/site.hpp>
#include <kiln/core/error.hpp>

namespace kiln::detail {

struct SiteTable {
  std::string kernel;  ///< As messages name it.
  std::vector<Site> sites;
};

/// Throws a new exception at each call, so that each thread gets one which it is free to change.
using Thrower = std::function<void()>;

inline Thrower thrower_of(const SiteTable& table, const kiln_Thread::Finding& finding) {
  const auto line = [&](int site) { return table.sites[static_cast<std::size_t>(site)].where; };
  std::string threads;
  for (const auto& [action, site, block, thread] : finding.witnesses) {
    if (action == nullptr) continue;
    append(threads, {"  ", line(site), ": block (", block.x, ", ", block.y, ", ", block.z,
                     "), thread (", thread.x, ", ", thread.y, ", ", thread.z, ") ", action, "\n"});
  }
  return std::bind_front(raise_as<RaceError>,
                         concat({line(finding.witnesses[0].site), ": ", finding.problem, ", in ",
                                 table.kernel, "\n", threads, finding.advice}));
}

/// Null if a kernel raised the error itself.
inline const kiln_Thread::Finding* finding_of(const kiln_ErrorRecord& record) {
  if (record.site != finding_site) return nullptr;
  return std::bit_cast<const kiln_Thread::Finding*>(record.values[0]);
}

/// The result needs neither the record nor its `SiteTable`.
inline Thrower thrower_of(const kiln_ErrorRecord& record) {
  const auto& table = *static_cast<const SiteTable*>(record.sites);
  if (const auto* finding = finding_of(record)) return thrower_of(table, *finding);
  const Site& site = table.sites[static_cast<std::size_t>(record.site)];
  std::string message = site.message;
  for (const long long value : record.values) {
    const std::size_t at = site.shows_values ? message.find("{}") : std::string::npos;
    if (at != std::string::npos) message.replace(at, 2, concat({value}));
  }
  const auto place = [](const auto& axes) {
    return concat({"(", axes[0], ", ", axes[1], ", ", axes[2], ")"});
  };
  return std::bind_front(site.raise,
                         concat({site.where, ": ", message, ", in ", table.kernel, ", block ",
                                 place(record.block), ", thread ", place(record.thread)}));
}

inline std::exception_ptr exception_of(const Thrower& thrower) {
  try {
    if (thrower) thrower();
  } catch (...) {
    return std::current_exception();
  }
  return nullptr;
}

}  // namespace kiln::detail
