#pragma once

#include <memory>
#include <optional>

#include <kiln/core/cache.hpp>
#include <kiln/core/settings.hpp>
#include <kiln/launch/lint.hpp>
#include <kiln/launch/loops/call_sites.hpp>

namespace kiln::detail {

class CallSites {
 public:
  struct Key : CallKey {
    bool operator==(const Key& other) const {
      return where.file == other.where.file && where.line == other.where.line &&
             plan == other.plan && function == other.function && name == other.name;
    }
    std::size_t hash() const {
      return hash_parts(where.file, where.line, function, plan[0], plan[1], plan[2], plan[3],
                        plan[4], plan[5], name.empty() ? 0 : hash_key(name));
    }
  };

  Cache<Key, std::shared_ptr<void>> traces;               ///< Null if a trace cannot be kept.
  Cache<Key, std::shared_ptr<void>, kept_kernels> named;  ///< Bounded, as names may be endless.
  Cache<Key, std::optional<std::size_t>> digests;         ///< Of kept traces, for the lint.
};

/// Traces a lambda whose first trace is kept, and warns if it now records something else.
[[gnu::cold]] inline void lint_globals(CallSites& sites, const CallKey& key,
                                       Callback<void()> trace) {
  const auto digest = [&] {
    TraceWatch watch;
    trace();
    return watch.digest;
  };
  const std::optional<std::size_t>& first = sites.digests.find_or_make({key}, digest);
  if (!first || first == digest()) return;
  warn(key.where, {"this lambda reads a global or static variable that has changed since its first "
                   "call, and it still runs with the old value, because a [] lambda is traced "
                   "once. Write [&], or pass the value as an argument"});
}

KILN_API CallSites* make_call_sites() { return new CallSites; }

KILN_API std::shared_ptr<void> trace_once(
    CallSites* sites, const CallKey& key,
    Callback<std::shared_ptr<void>(Tracing, bool& is_reusable)> trace) {
  bool is_reusable = false;
  if (sites != nullptr) {
    std::shared_ptr<void> fresh;
    const auto make = [&] {
      fresh = trace(Tracing::once_if_self_contained, is_reusable);
      return is_reusable ? fresh : nullptr;
    };
    // An unnamed trace is never evicted, so threads need not contend for a reference count.
    std::shared_ptr<void> kept =
        key.name.empty() ? std::shared_ptr<void>(std::shared_ptr<void>(),
                                                 sites->traces.find_or_make({key}, make).get())
                         : *sites->named.find_or_make({key}, make);
    if (kept && settings::lints())
      lint_globals(*sites, key, [&] { trace(Tracing::once, is_reusable); });
    if (kept) return kept;
    if (fresh) return fresh;
  }
  return trace(Tracing::each_call, is_reusable);
}

}  // namespace kiln::detail
