// Runs `kiln bundle`, and the program of workload.cpp.
#pragma once

#include "package/commands.hpp"
#include "support/testing.hpp"

namespace testing {

/// A bundle's path, and a header for the linked code.
struct Project {
  Project() { set_factor(3); }

  void set_factor(int factor) const {
    folder.write("factor.h", "#define FACTOR " + std::to_string(factor) + "\n");
  }

  /// The program runs on the CPU device.
  Outcome make(const std::string& archs, const Words& arguments, const Words& more = {}) const {
    return run_command(
        Words{KILN_TEST_TOOL, "bundle", "--arch", archs, "-o", path, "--", KILN_TEST_WORKLOAD} +
            arguments,
        Words{"KILN_DEVICE=cpu", "FACTOR_FOLDERS=" + folder.path()} + more);
  }

  void require_made(const std::string& archs, const Words& arguments,
                    const Words& more = {}) const {
    const Outcome made = make(archs, arguments, more);
    REQUIRE_MESSAGE(made.succeeded, made.output);
    REQUIRE_MESSAGE(!contains(made.output, "warning"), made.output);
  }

  Outcome run(const Words& arguments, const Words& more = {}) const {
    return run_command(Words{KILN_TEST_WORKLOAD} + arguments,
                       Words{"KILN_BUNDLE=" + path, "FACTOR_FOLDERS=" + folder.path()} + more);
  }

  const TemporaryFolder folder{"kiln bundle"};
  const std::string path = folder.path() + "/my app.kiln";
};

/// A machine with no compiler, and with no folder to write in.
inline const Words bare_machine{"PATH=/nowhere", "HIDE_NVRTC=1", "TMPDIR=/dev/null/tmp",
                                "KILN_CACHE_DIR=/dev/null/cache"};

}  // namespace testing
