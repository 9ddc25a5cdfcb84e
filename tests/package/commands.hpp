// Commands that must succeed.
#pragma once

#include <doctest/doctest.h>

#include <kiln/core/os/subprocess.hpp>

#include "support/programs.hpp"

namespace testing {

inline const std::string source_root = KILN_TEST_SOURCE_DIR;

inline bool has_program(const char* name) { return !kiln::detail::find_program(name).empty(); }

inline Words operator+(Words command, const Words& more) {
  command.insert(command.end(), more.begin(), more.end());
  return command;
}

/// Runs the command, and gives what it printed.
inline std::string output_of(const Words& command, const Words& variables = {}) {
  const Outcome outcome = run_command(command, variables);
  std::string line;
  for (const std::string& word : command) line += word + " ";
  INFO(line, "\n", outcome.output);
  REQUIRE(outcome.succeeded);
  return outcome.output;
}

}  // namespace testing
