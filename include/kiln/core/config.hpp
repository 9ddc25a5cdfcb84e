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

/// Marks what each shared library must have its own of. g++ would share a template's static data
/// by its name, even under `RTLD_LOCAL`, and two plugins may give one name to different types.
#define KILN_LOCAL __attribute__((visibility("hidden")))

namespace kiln::detail {

/// As a default argument, it makes each specialisation of a template `KILN_LOCAL`.
struct KILN_LOCAL PerLibrary;

/// A base for classes that can be neither copied nor moved.
struct Immovable {
  Immovable() = default;
  Immovable(const Immovable&) = delete;
  Immovable& operator=(const Immovable&) = delete;
};

/// Makes a `static_assert` wait until its template is used.
template <class...>
inline constexpr bool always_false = false;

}  // namespace kiln::detail
