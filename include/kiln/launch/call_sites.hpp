// Remembers what a library call traced, so that the next call from that line need not.
#pragma once

#include <memory>
#include <type_traits>

#include <kiln/core/config.hpp>
#include <kiln/core/source_location.hpp>
#include <kiln/launch/memo.hpp>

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

struct CallSite {
  const char* file;
  int line;
  AnyFunction function;

  bool operator==(const CallSite&) const = default;
};

/// Each line has its own trace, so that errors name it. They share their compiled code.
template <class Tracer>
struct CallSites : Memo<CallSite, std::invoke_result_t<const Tracer&>> {};

/// A pointer to what the lambda `trace` returns in a `shared_ptr`. `IsStateless` says that the type
/// of `trace`, and `function`, settle the result. If not, each call traces again, so nothing goes
/// stale.
template <bool IsStateless, class Tracer>
auto trace_for(SourceLocation where, const Tracer& trace, AnyFunction function = nullptr) {
  if constexpr (IsStateless) {
    return process_wide<CallSites<Tracer>>()
        .find_or_make({where.file, where.line, function}, trace)
        .get();
  } else {
    return trace();
  }
}

}  // namespace kiln::detail
