// Checks that the program of a page prints what the page says. See cmake/extract_snippets.cmake.
#pragma once

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>

namespace testing {

/// Holds back standard output until the program exits, and makes it fail unless its last lines are
/// `expected`. Of MPI's ranks, only the first is checked.
inline bool expect_output(const char* expected) {
  for (const char* variable : {"OMPI_COMM_WORLD_RANK", "PMI_RANK"}) {
    const char* rank = std::getenv(variable);
    if (rank != nullptr && rank != std::string("0")) return false;
  }
  static const std::string ending = std::string("\n") + expected;
  static const int real_output = ::dup(STDOUT_FILENO);
  static std::FILE* const held = std::tmpfile();
  if (held == nullptr || ::dup2(::fileno(held), STDOUT_FILENO) < 0) std::abort();
  const auto check = [](int status, void* /*unused*/) {
    std::fflush(stdout);
    std::rewind(held);
    std::string output = "\n";
    for (int c = 0; (c = std::fgetc(held)) != EOF;) output += static_cast<char>(c);
    ::dprintf(real_output, "%s", output.c_str() + 1);
    if (status != 0 || output.ends_with(ending)) return;
    std::fprintf(stderr, "The page says that the output ends with:%s", ending.c_str());
    std::_Exit(1);
  };
  return ::on_exit(check, nullptr) == 0;
}

}  // namespace testing
