// A program ends cleanly, in whatever order its globals and threads have used kiln.
#include "support/programs.hpp"
#include "support/testing.hpp"

using namespace testing;

namespace {

constexpr const char* globals_source = R"(
  #include "kiln/kiln.hpp"
  using namespace kiln;
  Array<int> counts;
  Kernel<void(Span<int>)> bump = kernel([](Span<int> v) {
    for (auto i : grid_stride(v.size())) v[i] += 1;
  });)";

// The first compile is on a thread that ends before the program does.
constexpr const char* main_source = R"(
  #include "kiln/kiln.hpp"
  #include <thread>
  using namespace kiln;
  extern Array<int> counts;
  extern Kernel<void(Span<int>)> bump;
  Array<int> early;
  int main() {
    set_warning_handler([](std::string_view) {});
    std::thread([] {
      bump.compile(Arch{90});
      counts = zeros<int>(1 << 20);
      early = zeros<int>(1 << 20);
      bump({1, 1}, counts);
      bump({1, 1}, early);
    }).join();
  })";

void run_quietly(const Words& command, const Words& variables = {}) {
  const Outcome outcome = run_command(command, variables);
  CHECK(outcome.output == "");
  REQUIRE(outcome.succeeded);
}

}  // namespace

TEST_CASE("globals of two files, first used on a worker, exit cleanly in either link order") {
  const TemporaryFolder folder;
  const auto with = [](const Words& arguments) {
    Words command = compile_command();
    command.insert(command.end(), arguments.begin(), arguments.end());
    return command;
  };
  const auto compile = [&](const std::string& name, const char* source) {
    const std::string path = folder.write(name + ".cpp", source);
    run_quietly(
        with({"-DKILN_COMPILED", "-iquote", KILN_TEST_PRECOMPILED, "-c", path, "-o", path + ".o"}));
    return path + ".o";
  };
  const std::string globals = compile("globals", globals_source);
  const std::string main = compile("main", main_source);
  const std::string program = folder.path() + "/program";
  for (const auto& [first, second] : {std::pair(globals, main), std::pair(main, globals)}) {
    run_quietly(with({first, second, KILN_TEST_LIBRARY, "-o", program}));
    for (int repeat = 0; repeat < 5; ++repeat) run_quietly({program}, {"KILN_CACHE_BYTES=0"});
  }
}
