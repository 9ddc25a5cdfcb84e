// Programs build with plain compiler commands, under g++ and clang.
#include <kiln/core/os/subprocess.hpp>

#include "support/programs.hpp"
#include "support/testing.hpp"

using namespace testing;

namespace {

const std::string root = KILN_TEST_SOURCE_DIR;

bool has_clang() { return !kiln::detail::find_program("clang++").empty(); }

/// Checks that the command says nothing, and that the program that it builds succeeds.
void check_builds_and_runs(Words command, const Words& variables = {}) {
  const TemporaryFolder folder;
  command.insert(command.end(), {"-Wall", "-Wextra", "-o", folder.path() + "/program"});
  const Outcome build = run_command(command);
  INFO(build.output);
  CHECK(build.output.empty());
  REQUIRE(build.succeeded);
  const Outcome program = run_command({folder.path() + "/program"}, variables);
  INFO(program.output);
  CHECK(program.succeeded);
}

}  // namespace

TEST_CASE("one file that includes the implementation stands in for the library") {
  const TemporaryFolder folder;
  Words command = compile_command();
  command.insert(command.end(), {"-DKILN_COMPILED", root + "/examples/saxpy.cpp",
                                 folder.write("kiln.cpp", "#include <kiln/implementation.hpp>\n")});
  check_builds_and_runs(command);
}

TEST_CASE("the implementation says that it needs KILN_COMPILED") {
  Words command = compile_command();
  command.insert(command.end(),
                 {"-E", "-Wfatal-errors", root + "/include/kiln/implementation.hpp"});
  const Outcome build = run_command(command);
  CHECK_FALSE(build.succeeded);
  check_contains(build.output, {"needs -DKILN_COMPILED, in every file"});
}

TEST_CASE("clang traces as g++ does, and compiles for the CPU device" *
          doctest::skip(!has_clang())) {
  Words command = compile_command();
  command[0] = "clang++";
  command.insert(command.end(),
                 {"-DKILN_COMPILED", "-Wno-unused-variable", "-I", root + "/tests",
                  root + "/tests/lang/capture_test.cpp", root + "/tests/lang/control_flow_test.cpp",
                  KILN_TEST_SUPPORT_LIBRARY, KILN_TEST_LIBRARY});
  check_builds_and_runs(command, {"KILN_CXX=clang++"});
}
