// Barriers and fences.
#pragma once

#include <utility>

#include <kiln/ast/threads.hpp>
#include <kiln/lang/values/var.hpp>

namespace kiln {
namespace detail {
namespace ops {

inline constexpr Snippet barrier_snippet{"barrier", "", R"(
inline int __syncthreads_count(bool vote) { return kiln_wait(kiln_Thread::barrier, vote)->votes; }
inline bool __syncthreads_and(bool vote) { return __syncthreads_count(!vote) == 0; }
inline bool __syncthreads_or(bool vote) { return __syncthreads_count(vote) != 0; }
inline void __syncthreads() { __syncthreads_count(false); }
)"};

constexpr Operation barrier(std::string_view name, std::string_view spelling) {
  return {name,         spelling, Conversion::none, waiting, &barrier_snippet, Precedence::postfix,
          Code::barrier};
}

inline constexpr Operation syncthreads = barrier("syncthreads", "__syncthreads()");
inline constexpr Operation syncthreads_count =
    barrier("syncthreads_count", "__syncthreads_count($0)");
inline constexpr Operation syncthreads_and =
    barrier("syncthreads_and", "bool(__syncthreads_and($0))");
inline constexpr Operation syncthreads_or = barrier("syncthreads_or", "bool(__syncthreads_or($0))");

// A block runs on one thread of the host, so only the compiler can reorder within it.
inline constexpr Snippet fence_snippet{"fence", "", R"(
inline void __threadfence_block() { __atomic_signal_fence(__ATOMIC_SEQ_CST); }
inline void __threadfence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
inline void __threadfence_system() { __threadfence(); }
)"};

/// The payload is an `Access`: a `write` if the fence is there to publish, and else a `read`.
constexpr Operation fence(std::string_view spelling, const Snippet& needs = fence_snippet) {
  return {"fence",          spelling,
          Conversion::none, effect::communicates | effect::acquires,
          &needs,           Precedence::postfix,
          Code::fence};
}

/// In the order of `MemoryScope`.
inline constexpr Operation threadfences[] = {
    fence("__threadfence_block()"), fence("__threadfence()"), fence("__threadfence_system()")};

inline constexpr Snippet nanosleep_snippet{"nanosleep", R"(
template <class T> __device__ inline void kiln_nanosleep(T ns) { __nanosleep(ns < 1 ? 0 : ns > 1000000 ? 1000000 : ns); }
)",
                                           "template <class T> inline void kiln_nanosleep(T) {}\n"};
inline constexpr Operation nanosleep{.name = "nanosleep",
                                     .spelling = "kiln_nanosleep($0)",
                                     .effects = effect::writes | effect::acquires,
                                     .needs = &nanosleep_snippet,
                                     .code = Code::inert};

inline constexpr Snippet breakpoint_snippet{"breakpoint", "", R"(
extern "C" int raise(int);
inline void __brkpt() { raise(5); }  // SIGTRAP
)"};
inline constexpr Operation breakpoint{.name = "breakpoint",
                                      .spelling = "__brkpt()",
                                      .effects = effect::writes,
                                      .needs = &breakpoint_snippet};

}  // namespace ops

/// `fences` has one operation for each scope.
inline void record_fence(const Operation* fences, MemoryScope scope, SourceLocation where,
                         Access::Kind orders = Access::Kind::write) {
  Trace& trace = Trace::current(where);
  trace.perform(trace.apply(fences[static_cast<int>(scope)], types::nothing, {},
                            Access{orders, scope}.payload()));
}

}  // namespace detail

/// Waits for the other threads of the block. What they wrote before it can be read after it.
/// Threads that have returned count as arrived, at this and at every other wait.
inline void syncthreads(detail::SourceLocation where = detail::SourceLocation::current()) {
  detail::perform(detail::ops::syncthreads, {}, where);
}

/// As `syncthreads`, and returns how many threads gave true.
template <detail::NumberValue X>
auto syncthreads_count(X&& vote, detail::SourceLocation where = detail::SourceLocation::current()) {
  using namespace detail;
  return perform<int>(ops::syncthreads_count, {node_as<bool>(std::forward<X>(vote), where)}, where);
}

/// As `syncthreads`, and returns whether all threads gave true.
template <detail::NumberValue X>
auto syncthreads_and(X&& vote, detail::SourceLocation where = detail::SourceLocation::current()) {
  using namespace detail;
  return perform<bool>(ops::syncthreads_and, {node_as<bool>(std::forward<X>(vote), where)}, where);
}

/// As `syncthreads`, and returns whether any thread gave true.
template <detail::NumberValue X>
auto syncthreads_or(X&& vote, detail::SourceLocation where = detail::SourceLocation::current()) {
  using namespace detail;
  return perform<bool>(ops::syncthreads_or, {node_as<bool>(std::forward<X>(vote), where)}, where);
}

/// As `syncthreads`, for the whole grid. All its blocks must fit the device at once.
inline void grid_sync(detail::SourceLocation where = detail::SourceLocation::current()) {
  detail::perform(detail::ops::grid_sync, {}, where);
}

/// The device's other threads see this one's earlier writes before its later ones.
inline void threadfence(detail::SourceLocation where = detail::SourceLocation::current()) {
  detail::record_fence(detail::ops::threadfences, MemoryScope::device, where);
}

/// As `threadfence`, for the threads of this block only.
inline void threadfence_block(detail::SourceLocation where = detail::SourceLocation::current()) {
  detail::record_fence(detail::ops::threadfences, MemoryScope::block, where);
}

/// As `threadfence`, for the host and other devices too.
inline void threadfence_system(detail::SourceLocation where = detail::SourceLocation::current()) {
  detail::record_fence(detail::ops::threadfences, MemoryScope::system, where);
}

/// Pauses this thread for 0 to twice that many nanoseconds, and at most a millisecond.
template <detail::IntegerValue X>
void nanosleep(X&& nanoseconds, detail::SourceLocation where = detail::SourceLocation::current()) {
  using namespace detail;
  perform(ops::nanosleep, {node_as<element_t<X>>(std::forward<X>(nanoseconds), where)}, where);
}

/// Stops in the debugger. Without one it is a fault on a GPU, and SIGTRAP on the CPU device.
inline void breakpoint(detail::SourceLocation where = detail::SourceLocation::current()) {
  detail::perform(detail::ops::breakpoint, {}, where);
}

}  // namespace kiln
