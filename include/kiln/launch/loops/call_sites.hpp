// Remembers what a library call traced, so that the next call from that line need not.
#pragma once

#include <memory>
#include <type_traits>

#include <kiln/core/cache.hpp>
#include <kiln/core/config.hpp>
#include <kiln/core/source_location.hpp>

namespace kiln::detail {

using AnyFunction = void (*)();

template <class F>
concept FunctionPointer = std::is_function_v<std::remove_pointer_t<F>>;

/// A function whose type says all about it, as that of a `[]` lambda does. A `[&]` or `[=]` lambda
/// that names only globals is empty too, but has no default constructor.
template <class F>
concept Stateless = std::is_empty_v<F> && std::is_default_constructible_v<F>;

/// The same, for a call that gives `trace_for` the `function_address`.
template <class F>
concept StatelessOrPlain = Stateless<F> || FunctionPointer<F>;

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
  std::size_t hash() const { return hash_parts(file, line, function); }
};

/// Each line has its own trace, so that errors name it. They share their compiled code.
template <class Tracer>
struct CallSites : Cache<CallSite, std::invoke_result_t<const Tracer&>> {};

/// What the lambda `trace` returns, which is a `shared_ptr`. `IsStateless` says that the type of
/// `trace`, and `function`, settle the result. It is then kept, unless it turns out to have reached
/// an array that is no argument. All else is traced again at each call, so nothing goes stale.
template <bool IsStateless, class Tracer>
auto trace_for(SourceLocation where, const Tracer& trace, AnyFunction function = nullptr) {
  using Traced = decltype(trace());
  if constexpr (IsStateless) {
    Traced fresh;
    const Traced& kept =
        process_wide<CallSites<Tracer>>().find_or_make({where.file, where.line, function}, [&] {
          fresh = trace();
          return is_reusable(*fresh) ? fresh : nullptr;
        });
    if (kept) return Traced(Traced(), kept.get());  // Not an owner, so threads share no counter.
    if (fresh) return fresh;
  }
  return trace();
}

}  // namespace kiln::detail
