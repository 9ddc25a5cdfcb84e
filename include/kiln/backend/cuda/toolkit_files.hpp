// Finds the CUDA Toolkit's libraries, headers and programs at run time.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include <kiln/backend/cuda/toolkit.hpp>
#include <kiln/core/os/shared_library.hpp>
#include <kiln/core/os/subprocess.hpp>
#include <kiln/core/settings.hpp>

namespace kiln::detail {

/// Where a toolkit may be, best first. The environment names the first three, and some are empty.
inline std::array<std::string_view, 5> toolkit_roots() {
#ifdef KILN_TOOLKIT_ROOT
  const std::string_view configured = KILN_TOOLKIT_ROOT;
#else
  const std::string_view configured;
#endif
  return {settings::text("CUDA_HOME"), settings::text("CUDA_PATH"), settings::text("CONDA_PREFIX"),
          configured, "/usr/local/cuda"};
}

/// The folder of the toolkit's headers, or nothing. NVRTC may refuse those of another major
/// version, so a toolkit of the version that kiln was built with comes first.
inline std::string toolkit_include_folder() {
  const std::string nvrtc = concat({"/libnvrtc.so.", toolkit_major});
  std::string other;
  for (const std::string_view root : toolkit_roots()) {
    const auto has = [&](std::string_view folder, std::string_view file) {
      return ::access(concat({root, folder, file}).c_str(), R_OK) == 0;
    };
    // conda has the headers only under targets/.
    for (const char* folder :
         {"/include", "/targets/x86_64-linux/include", "/targets/sbsa-linux/include"}) {
      if (root.empty() || !has(folder, "/cuda.h")) continue;
      if (has("/lib64", nvrtc) || has("/lib", nvrtc)) return concat({root, folder});
      if (other.empty()) other = concat({root, folder});
    }
  }
  return other;
}

/// A program from PATH or from the toolkit, or nothing.
inline std::string find_toolkit_program(std::string_view name) {
  std::string path = find_program(name);
  for (const std::string_view root : toolkit_roots()) {
    if (path.empty() && !root.empty()) path = find_program(concat({root, "/bin/", name}));
  }
  return path;
}

/// Opens the library of `component` in a toolkit that the environment names, or else where the
/// loader finds it, or else where toolkits are installed.
[[gnu::cold]] inline SharedLibrary open_toolkit_library(std::string_view stem,
                                                        std::string_view component,
                                                        std::string_view package) {
  if (!has_toolkit) refuse_without_toolkit();
  const std::string file = concat({stem, ".so.", toolkit_major});
  SharedLibrary library;
  const auto look_in = [&](std::string_view root) {
    for (const char* folder : {"/lib64/", "/lib/", "/extras/CUPTI/lib64/"}) {
      if (!library && !root.empty()) library = SharedLibrary(concat({root, folder, file}));
    }
  };
  constexpr std::size_t from_environment = 3;
  for (std::size_t k = 0; k < from_environment; ++k) look_in(toolkit_roots()[k]);
  if (!library) library = SharedLibrary(file);
  for (const std::string_view root : toolkit_roots()) look_in(root);
  if (library) return library;
  fail<CompileError>({"cannot load ", component, " (", file, "). Install the CUDA Toolkit ",
                      toolkit_major, ", or its ", package,
                      " package, and set CUDA_HOME if that is not in /usr/local/cuda"});
}

}  // namespace kiln::detail
