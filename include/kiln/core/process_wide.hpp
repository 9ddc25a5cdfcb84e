// State that exists once in a process, however many shared libraries include kiln.
#pragma once

#include <dlfcn.h>

#include <cstdint>
#include <string_view>

#include <kiln/core/config.hpp>

namespace kiln::detail {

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
