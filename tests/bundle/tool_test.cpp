// `kiln bundle`, and what a program says when its bundle does not serve.
#include <filesystem>

#include <kiln/core/os/files.hpp>
#include <kiln/core/os/processor.hpp>

#include "bundle/bundling.hpp"

using namespace testing;
using kiln::detail::read_file;

namespace {

const Words small{"12", "dense", "kernel"};
const Words never{"KILN_DEVICE=cpu", "KILN_COMPILE=never"};

void check_fails(const Outcome& outcome, Parts parts) {
  CHECK(!outcome.succeeded);
  check_contains(outcome.output, parts);
}

}  // namespace

TEST_CASE("the tool runs the program once, shows its progress, and lists what it holds") {
  const Project project;
  const Outcome made = project.make("cpu,sm_80,90", small, {"KILN_COMPILE=never"});
  REQUIRE_MESSAGE(made.succeeded, made.output);
  CHECK(made.output.find("compiles=") == made.output.rfind("compiles="));
  check_contains(made.output,
                 {"compiles=", "Compiling ", "] compiling ", "for sm_80, sm_90, cpu ("});

  const std::string listed = output_of({KILN_TEST_TOOL, "bundle", "--list", project.path});
  check_contains(listed, {"forms", "sm_80 ", "sm_90 ", "cpu ", " add\n"});
  CHECK(made.output.ends_with(listed));
  CHECK(project.folder.files().size() == 2);

  const std::string first = read_file(project.path).value();
  project.require_made("cpu,sm_80,90", small);
  CHECK(read_file(project.path) == first);
}

TEST_CASE("an earlier bundle is left as it was if the program fails or launches nothing") {
  const Project project;
  project.require_made("cpu", small);
  const std::string earlier = read_file(project.path).value();
  const auto bundle = [&](const Words& command) {
    return run_command(Words{KILN_TEST_TOOL, "bundle", "--arch=cpu", "-o", project.path, "--"} +
                       command);
  };
  check_fails(project.make("cpu", {"12", "dense", "loop", "no such part"}),
              {"exited with status 1", "my app.kiln\" was not written"});
  check_fails(bundle({"sh", "-c", "kill -9 $$"}), {"killed by signal 9"});
  check_fails(bundle({"no such program"}), {"\"no such program\" could not be started"});
  check_fails(bundle({"true"}), {"launched no kernel"});
  CHECK(read_file(project.path) == earlier);
  CHECK(project.folder.files().size() == 2);
}

TEST_CASE("the tool refuses bad arguments before it runs the program") {
  const Project project;
  check_fails(project.make("90,gpu", small), {"--arch has \"gpu\"", "80,90,cpu"});
  check_fails(project.make("999", small), {"cannot compile for sm_999"});
  check_fails(project.make("", small), {"needs --arch"});
  check_fails(run_command({KILN_TEST_TOOL, "bundle", "--arch=90", "true"}),
              {"a file and a command"});
  check_fails(run_command({KILN_TEST_TOOL, "bundle", "--arch=90", "-o", "/dev/null/a", "true"}),
              {"cannot write \"/dev/null/a\""});

  project.folder.write("my app.kiln", "a week's results");
  const Outcome refused = project.make("cpu", small);
  check_fails(refused, {"is not a bundle, so it is kept"});
  CHECK(!contains(refused.output, "compiles="));
  CHECK(read_file(project.path) == "a week's results");
}

TEST_CASE("a launch whose block has no rows is bundled like any other") {
  Project().require_made("cpu", {"12", "dense", "no_rows"});
}

TEST_CASE("each process of a command adds its kernels") {
  const Project project;
  output_of({KILN_TEST_TOOL, "bundle", "--arch=cpu", "-o", project.path, "--", "sh", "-c",
             R"("$0" 12 dense kernel & "$0" 12 dense loop; wait)", KILN_TEST_WORKLOAD});
  CHECK(project.run({"50", "shifted", "kernel", "loop"}, never).succeeded);
}

TEST_CASE("a kernel that is missing is a CompileError that names it") {
  const Project project;
  project.require_made("cpu", small);
  check_fails(project.run({"12", "dense", "loop"}, never),
              {"CompileError", "workload.cpp:", "kernel \"rotate\"", project.path, "is never"});
  check_fails(project.run({"12", "dense", "sort"}, bare_machine + Words{"KILN_DEVICE=cpu"}),
              {"CompileError", "kernel \"sort\"", "needs a C++ compiler"});
  check_fails(project.run(small, never + Words{"KILN_CHECKS=1"}),
              {"kernel \"add\"", "KILN_ variables"});
  check_fails(project.run(small, never + Words{"KILN_BUNDLE="}),
              {"CompileError", "kernel \"add\"", "KILN_COMPILE is never"});
  check_fails(project.run(small, {"KILN_COMPILE=no"}), {"KILN_COMPILE is \"no\"", "auto or never"});
}

TEST_CASE("a bundle for another architecture is an error, or with a compiler a warning") {
  const Project project;
  project.require_made("80", small);
  check_fails(project.run(small, never),
              {project.path, "another architecture (sm_80)", "this device is the CPU", "Add cpu"});
  const Outcome compiled = project.run(small, {"KILN_DEVICE=cpu"});
  CHECK(compiled.succeeded);
  check_contains(compiled.output, {"warning", "another architecture (sm_80)"});
}

TEST_CASE("code for AVX2 runs on any processor that has it" *
          doctest::skip(std::ranges::count(kiln::detail::host_instructions().extensions,
                                           std::string_view("bmi2")) == 0)) {
  const Project project;
  project.require_made("x86-64-v3", {"12", "dense", "matmul"});
  const std::string listed = output_of({KILN_TEST_TOOL, "bundle", "--list", project.path});
  CHECK((contains(listed, "avx2") && !contains(listed, "avx512")));
  CHECK(project.run({"500", "dense", "matmul"}, never).succeeded);
}

TEST_CASE("linked code needs no header, and is not used once a header has changed") {
  const Project project;
  const Words linked{"12", "dense", "linked"};
  project.require_made("cpu", linked);
  project.set_factor(5);
  check_contains(project.run(linked, {"KILN_DEVICE=cpu"}).output, {"factor 5"});
  check_fails(project.run(linked, never), {"kernel \"linked\""});
  std::filesystem::remove(project.folder.path() + "/factor.h");
  check_contains(project.run(linked, never).output, {"factor 3"});
  // The compiler fails for want of the header, and the general form serves.
  check_contains(project.run({"13", "dense", "linked"}, {"KILN_DEVICE=cpu"}).output,
                 {"warning", "factor.h", "factor 3"});
}

TEST_CASE("linked code is not used with the headers of other folders") {
  const Project project, other;
  const Words linked{"12", "dense", "linked"};
  const std::string first = project.folder.path(), second = other.folder.path();
  other.set_factor(5);
  project.require_made("cpu", linked, {"FACTOR_FOLDERS=" + first + ":" + second});
  const Words swapped{"KILN_DEVICE=cpu", "FACTOR_FOLDERS=" + second + ":" + first};
  check_contains(project.run(linked, swapped).output, {"factor 5"});
  for (const std::string& folder : {first, second}) std::filesystem::remove(folder + "/factor.h");
  check_fails(project.run(linked, swapped + never), {"kernel \"linked\""});
}

TEST_CASE("a kernel that one GPU cannot run is left out for that one, with a warning") {
  const Project project;
  const Outcome made = project.make("80,90", {"12", "dense", "cluster"});
  CHECK(made.succeeded);
  check_contains(made.output, {"the bundle will lack code for sm_80", "sm_90"});
  CHECK(!contains(made.output, "lack code for sm_90"));
}

TEST_CASE("a KILN_BUNDLE that is cut is an error, even with a compiler") {
  const Project project;
  check_fails(project.run(small), {"cannot open the bundle", project.path, "No such file"});
  project.require_made("cpu", small);
  std::filesystem::resize_file(project.path, std::filesystem::file_size(project.path) - 1);
  check_fails(project.run(small), {"CompileError", project.path, "is cut short"});
  check_fails(run_command({KILN_TEST_TOOL, "bundle", "--list", project.path}), {"is cut short"});
}
