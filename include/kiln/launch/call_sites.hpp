// Remembers what a library call traced, so that the next call from that line need not.
#pragma once

#include <memory>
#include <mutex>

#include <kiln/core/append_list.hpp>
#include <kiln/core/config.hpp>
#include <kiln/core/source_location.hpp>

namespace kiln::detail {

/// Each line has its own trace, so that errors name it. They share their compiled code.
template <class Tracer>
class CallSites {
 public:
  auto* find_or_add(SourceLocation where, const Tracer& trace) {
    if (Traced* known = find(where)) return known;
    const std::lock_guard lock(mutex_);
    if (Traced* known = find(where)) return known;
    return sites_.add({where, trace()}).traced.get();
  }

 private:
  using Traced = typename std::invoke_result_t<const Tracer&>::element_type;

  struct Site {
    SourceLocation where;
    std::shared_ptr<Traced> traced;
  };

  Traced* find(SourceLocation where) const {
    for (const Site& site : sites_) {
      if (site.where.line == where.line && site.where.file == where.file) return site.traced.get();
    }
    return nullptr;
  }

  std::recursive_mutex mutex_;
  AppendList<Site> sites_;
};

/// A pointer to what the lambda `trace` returns in a `shared_ptr`. `IsStateless` says that the type
/// of `trace` settles the result. If it does not, each call traces again, so nothing goes stale.
template <bool IsStateless, class Tracer>
auto trace_for(SourceLocation where, const Tracer& trace) {
  if constexpr (IsStateless) {
    return process_wide<CallSites<Tracer>>().find_or_add(where, trace);
  } else {
    return trace();
  }
}

}  // namespace kiln::detail
