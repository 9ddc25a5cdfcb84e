// How kiln is built: header-only by default, or compiled once when KILN_COMPILED is defined.
#pragma once

#if __cplusplus < 202002L
#error "kiln needs C++20: compile with -std=c++20"
#endif

#include <dlfcn.h>

#include <cstdint>
#include <string_view>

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

/// A hash of the type's name, or 0 if other types may have that name: those of lambdas, templates,
/// functions and unnamed namespaces.
template <class State>
constexpr std::uint64_t name_hash() {
  std::string_view name = __PRETTY_FUNCTION__;
  name.remove_prefix(name.find("State = "));
  std::uint64_t hash = 0;
  for (const char letter : name.substr(0, name.find_first_of(";]"))) {
    if (letter == '<' || letter == '(' || letter == '{') return 0;
    hash = hash * 1'099'511'628'211 + static_cast<unsigned char>(letter);
  }
  return hash;
}

/// State outlives `dlclose`, and points to the code of each library that has used it.
[[gnu::noinline]] inline void keep_loaded(const void* address) {
  Dl_info library{};
  if (::dladdr(address, &library) != 0)
    ::dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

inline namespace KILN_ABI {

/// Its argument is a number because a type that is hidden would hide the function too.
template <std::uint64_t NameHash>
[[gnu::noinline]] KILN_EXPORT void* exported_state(void* (*make)()) {
  static void* const state = make();
  return state;
}

/// The process's one `State`. It is never destroyed, so global objects can use kiln during exit.
/// If its name may stand for a user's type, each shared library has its own.
template <class State>
KILN_LOCAL State& process_wide() {
  if constexpr (name_hash<State>() == 0) {
    static State* const state = (keep_loaded(&state), new State);
    return *state;
  } else {
    static void* const state =
        (keep_loaded(&state),
         exported_state<name_hash<State>()>([]() -> void* { return new State; }));
    return *static_cast<State*>(state);
  }
}

}  // namespace KILN_ABI
}  // namespace kiln::detail
