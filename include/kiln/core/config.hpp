// How kiln is built: header-only by default, or compiled once when KILN_COMPILED is defined.
#pragma once

#if __cplusplus < 202002L
#error "kiln needs C++20: compile with -std=c++20"
#endif

/// Marks a function whose body sits in an `-inl.hpp` file.
#ifdef KILN_COMPILED
#define KILN_API
#define KILN_ABI v1_compiled
#else
#define KILN_API inline
#define KILN_ABI v1_inline
#endif

/// Marks what must be one thing in a process, even across libraries that hide their symbols.
#define KILN_EXPORT __attribute__((visibility("default")))

namespace kiln::detail {

/// Makes a `static_assert` wait until its template is used.
template <class...>
inline constexpr bool always_false = false;

inline namespace KILN_ABI {

/// The process's one `State`. It is never destroyed, so global objects can use kiln during exit.
template <class State>
KILN_EXPORT State& process_wide() {
  static auto* const state = new State;
  return *state;
}

}  // namespace KILN_ABI
}  // namespace kiln::detail
