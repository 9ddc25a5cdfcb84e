// The CPU device in a program that is built with a sanitizer. `./dev sanitize` covers the rest.
#include "support/programs.hpp"
#include "support/testing.hpp"

using namespace testing;

namespace {

// Each thread ends by leaving its stack, and there are more of them than the sanitizer has room for
// calls that never return.
const std::string program = R"program(
  #include <kiln/backend/cpu/cpu_backend.hpp>
  #include <kiln/engine/core.hpp>

  using namespace kiln::detail;

  int main() {
    CpuBackend backend;
    const Compiler compiler = backend.compiler({});
    const Binary binary = compiler.run(compiler, concat({cpu_thread_source, R"(
      extern "C" __attribute__((visibility("default"))) void kiln_entry(kiln_Thread* self, void** arguments) {
        char bytes[2000];
        volatile unsigned size = sizeof bytes;
        __builtin_memset(bytes, 1, size);
        self->wait(self, kiln_Thread::barrier);
        __atomic_fetch_add((int*)arguments[0], bytes[size - 1], __ATOMIC_RELAXED);
      })"}));
    const LoadedKernel kernel = backend.load(binary, {.threads_wait = true});
    int count = 0;
    void* arguments[] = {&count};
    for (int round = 0; round < 2; ++round) backend.launch(kernel, {256, 256}, arguments, nullptr);
    std::printf("%d", count);
    std::fflush(stdout);
    ::_exit(0);  // The backend's threads never end.
  })program";

}  // namespace

TEST_CASE("fibers are clean under ThreadSanitizer and the stack protector") {
  const TemporaryFolder folder;
  const std::string path = folder.path() + "/program";
  Words command = compile_command();
  std::erase_if(command, [](const std::string& word) { return contains(word, "sanitize"); });
  command.insert(command.end(), {"-fsanitize=thread", "-fstack-protector-all",
                                 folder.write("program.cpp", program), "-o", path});
  const Outcome built = run_command(command);
  REQUIRE_MESSAGE(built.succeeded, built.output);
  // Older sanitizers cannot start under the wider address randomisation of newer systems.
  const bool can_fix_addresses = run_command({"setarch", "-R", "true"}).succeeded;
  CHECK(run_command(can_fix_addresses ? Words{"setarch", "-R", path} : Words{path}).output ==
        "131072");
}
