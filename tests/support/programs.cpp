#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>

#include <kiln/core/os/subprocess.hpp>

#include "support/programs.hpp"

namespace testing {

namespace fs = std::filesystem;

TemporaryFolder::TemporaryFolder(const std::string& stem)
    : path_(fs::temp_directory_path() / (stem + "-XXXXXX")) {
  if (::mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot make " + path_);
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string TemporaryFolder::write(const std::string& name, const std::string& text) const {
  std::string path = fs::path(path_) / name;
  std::ofstream(path, std::ios::binary) << text;
  return path;
}

Words TemporaryFolder::files() const {
  Words paths;
  for (const auto& entry : fs::directory_iterator(path_)) paths.push_back(entry.path());
  std::sort(paths.begin(), paths.end());
  return paths;
}

Outcome run_command(const Words& command, const Words& variables) {
  Words words{"/usr/bin/env"};
  words.insert(words.end(), variables.begin(), variables.end());
  words.insert(words.end(), command.begin(), command.end());
  const auto result = kiln::detail::run_program(words);
  return {result.failure.empty(), result.output + result.failure};
}

Outcome run_in_child(const std::string& name, const Words& variables) {
  Outcome outcome = run_command(
      {fs::read_symlink("/proc/self/exe"), "--no-skip", "--test-case=" + name}, variables);
  const std::size_t summary = outcome.output.find("test cases:");
  outcome.succeeded &=
      outcome.output.find(" 1 passed", summary) < outcome.output.find('\n', summary);
  return outcome;
}

Words compile_command() {
  Words command{KILN_TEST_CXX, "-std=c++20", std::string("-I") + KILN_TEST_SOURCE_DIR + "/include",
                std::string("-I") + KILN_TEST_BOOST_INCLUDE,
                std::string("-I") + KILN_TEST_CUDA_INCLUDE};
  std::istringstream flags(KILN_TEST_CXX_FLAGS);  // A sanitized library needs a sanitized program.
  for (std::string flag; flags >> flag;) command.push_back(flag);
  return command;
}

std::string build_program(const TemporaryFolder& folder, const std::string& source,
                          const Words& flags) {
  std::string program = folder.path() + "/program";
  Words command = compile_command();
  command.insert(command.end(), {"-DKILN_COMPILED", folder.write("program.cpp", source),
                                 KILN_TEST_LIBRARY, "-o", program});
  command.insert(command.end(), flags.begin(), flags.end());
  const Outcome outcome = run_command(command);
  if (!outcome.succeeded) throw std::runtime_error(outcome.output);
  return program;
}

std::string first_error(const std::string& statements, const std::string& globals) {
  const TemporaryFolder folder;
  const std::string source = "#include \"kiln/kiln.hpp\"\nusing namespace kiln;\n" + globals +
                             "\nvoid misuse() {\n" + statements + "\n}\n";
  Words command = compile_command();
  command.insert(command.end(),
                 {"-DKILN_COMPILED", "-iquote", KILN_TEST_PRECOMPILED, "-fsyntax-only",
                  "-Wfatal-errors", folder.write("misuse.cpp", source)});
  const Outcome outcome = run_command(command, {"LC_ALL=C"});
  if (outcome.succeeded) return "";
  const std::size_t start = std::min(outcome.output.find("error: "), outcome.output.size());
  return outcome.output.substr(start, outcome.output.find('\n', start) - start);
}

}  // namespace testing
