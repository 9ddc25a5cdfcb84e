// Remembers what a library call traced, so that the next call from that line need not.
#pragma once

#include <memory>
#include <mutex>
#include <type_traits>

#include <kiln/core/append_list.hpp>
#include <kiln/core/config.hpp>
#include <kiln/core/source_location.hpp>

namespace kiln::detail {

using AnyFunction = void (*)();

template <class F>
concept FunctionPointer = std::is_function_v<std::remove_pointer_t<F>>;

template <class F>
inline constexpr bool has_no_captures = std::is_empty_v<F> || FunctionPointer<F>;

/// Tells apart the plain functions that share one type.
template <class F>
AnyFunction function_address(const F& function) {
  if constexpr (FunctionPointer<F>) return reinterpret_cast<AnyFunction>(function);
  return nullptr;
}

/// Each line has its own trace, so that errors name it. They share their compiled code.
template <class Tracer>
class CallSites {
 public:
  auto* find_or_add(SourceLocation where, AnyFunction function, const Tracer& trace) {
    if (Traced* known = find(where, function)) return known;
    const std::lock_guard lock(mutex_);
    if (Traced* known = find(where, function)) return known;
    return sites_.add({where, function, trace()}).traced.get();
  }

 private:
  using Traced = typename std::invoke_result_t<const Tracer&>::element_type;

  struct Site {
    SourceLocation where;
    AnyFunction function;
    std::shared_ptr<Traced> traced;
  };

  Traced* find(SourceLocation where, AnyFunction function) const {
    for (const Site& site : sites_) {
      if (site.where.line == where.line && site.where.file == where.file &&
          site.function == function)
        return site.traced.get();
    }
    return nullptr;
  }

  std::recursive_mutex mutex_;
  AppendList<Site> sites_;
};

/// A pointer to what the lambda `trace` returns in a `shared_ptr`. `IsStateless` says that the type
/// of `trace`, and `function`, settle the result. If not, each call traces again, so nothing goes
/// stale.
template <bool IsStateless, class Tracer>
auto trace_for(SourceLocation where, const Tracer& trace, AnyFunction function = nullptr) {
  if constexpr (IsStateless) {
    return process_wide<CallSites<Tracer>>().find_or_add(where, function, trace);
  } else {
    return trace();
  }
}

}  // namespace kiln::detail
