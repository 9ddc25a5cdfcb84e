// Remembers what a library call traced, so that the next call from that line need not.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <type_traits>

#include <kiln/core/callback.hpp>
#include <kiln/core/config.hpp>
#include <kiln/core/process_wide.hpp>
#include <kiln/core/source_location.hpp>
#include <kiln/launch/traced_kernel.hpp>

namespace kiln::detail {

/// Whether a function's type says all about it, as that of a `[]` lambda does. A `[&]` or `[=]`
/// lambda that names only globals is empty too, but has no default constructor.
template <class F>
inline constexpr bool is_stateless = std::is_empty_v<F> && std::is_default_constructible_v<F>;

template <class F>
concept FunctionPointer = std::is_function_v<std::remove_pointer_t<F>>;

using AnyFunction = void (*)();

/// Tells apart the plain functions that share one type.
template <class F>
AnyFunction function_address(const F& function) {
  if constexpr (FunctionPointer<F>) return reinterpret_cast<AnyFunction>(function);
  return nullptr;
}

/// What has been traced for one list of types. Any thread may use it.
class CallSites;
KILN_API CallSites* make_call_sites();

/// The call sites for the types `Key`. Null unless `IsStateless`, which promises that those types
/// and a `CallKey` determine the trace.
template <bool IsStateless, class... Key>
CallSites* call_sites() {
  struct Own {
    CallSites* sites = make_call_sites();
  };
  if constexpr (IsStateless) return process_wide<Own>().sites;
  return nullptr;
}

/// Each line has its own trace, so that errors name that line. Equal traces share compiled code.
struct CallKey {
  SourceLocation where;
  std::array<int, 6> plan{};  ///< Whatever else the trace depends on, such as a rank.
  AnyFunction function = nullptr;
  std::string name{};
};

/// `trace` also says whether its result may be kept.
KILN_API std::shared_ptr<void> trace_once(
    CallSites* sites, const CallKey& key,
    Callback<std::shared_ptr<void>(Tracing, bool& is_reusable)> trace);

/// What `trace(tracing)` returns, which is a `shared_ptr`. It is kept in `sites`, unless it turns
/// out to have reached an array that is no argument. Then each call traces again, so nothing goes
/// stale.
template <class Tracer>
auto trace_for(CallSites* sites, const CallKey& key, const Tracer& trace) {
  return std::static_pointer_cast<typename decltype(trace(Tracing{}))::element_type>(
      trace_once(sites, key, [&](Tracing tracing, bool& may_keep) -> std::shared_ptr<void> {
        auto traced = trace(tracing);
        may_keep = is_reusable(*traced);
        return traced;
      }));
}

}  // namespace kiln::detail
