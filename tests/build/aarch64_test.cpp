// The CPU device on aarch64, by a cross compiler and qemu-user.
#include <kiln/core/os/subprocess.hpp>

#include "support/programs.hpp"
#include "support/testing.hpp"

using namespace testing;

namespace {

const std::string cross_compiler = kiln::detail::find_program("aarch64-linux-gnu-g++");
const std::string emulator = kiln::detail::find_program("qemu-aarch64");

/// The statements of the README's first example.
std::string readme_example() {
  const std::string page = kiln::detail::read_file(KILN_TEST_SOURCE_DIR "/README.md").value();
  const std::size_t start = page.find("using namespace kiln;");
  return page.substr(start, page.find("```", start) - start);
}

const std::string other_kernels = R"cpp(
  for (const float value : result) std::printf("%g ", value);

  // Each thread keeps a double and its place in a loop across the barriers.
  auto total = zeros<double>(1);
  kernel([](Span<double> sum) {
    auto cells = shared<double>(64);
    auto t = thread_idx().x;
    Var<double> own = cast<double>(global_id()) + 0.5;
    cells[t] = own;
    for (int step = 32; step > 0; step /= 2) {
      syncthreads();
      if_(t < step, [&] { cells[t] += cells[t + step]; });
    }
    if_(t == 0, [&] { atomic_add(sum[0], cells[0] + own); });
  })({4, 64}, total);
  std::printf("| %g ", to_host(total)[0]);

  auto mirror = external_function<int(int)>("mirror", {Linkable::from_memory(CodeKind::cu, R"(
    extern "C" __device__ int mirror(int value) {
      __shared__ int cells[2];
      atomicExch(&cells[threadIdx.x], value);
      __syncthreads();
      return cells[1 - threadIdx.x];
    })")});
  auto pair = to_device(std::vector<int>{8, 9});
  kernel([&](Span<int> a) { a[global_id()] = mirror(a[global_id()]); })({1, 2}, pair);
  std::printf("| %d %d ", to_host(pair)[0], to_host(pair)[1]);

  try {
    kernel([](Span<int> a) { if_(a[0] == 9, [] { throw_<Error>("nine"); }); })({1, 1}, pair);
    synchronize();
  } catch (const Error&) {
    std::printf("| thrown");
  }
)cpp";

}  // namespace

TEST_CASE("the README's example, barriers, atomics and linked code run on aarch64" *
          doctest::skip(cross_compiler.empty() || emulator.empty())) {
  const TemporaryFolder folder;
  const std::string source =
      folder.write("program.cpp", "#include <cstdio>\n#include <kiln/link.hpp>\nint main() {\n" +
                                      readme_example() + other_kernels + "}\n");
  const std::string program = folder.path() + "/program";
  // Boost's folder may hold the host's C library too, so it comes after the cross compiler's own.
  const Outcome build = run_command({cross_compiler, "-std=c++20", "-Wall", "-Wextra", "-Werror",
                                     "-Wno-psabi", "-I" KILN_TEST_SOURCE_DIR "/include",
                                     "-idirafter", KILN_TEST_BOOST_INCLUDE, source, "-o", program});
  REQUIRE_MESSAGE(build.succeeded, build.output);

  const Outcome outcome = run_command({emulator, "-L", "/usr/aarch64-linux-gnu", program},
                                      {"KILN_CXX=" + cross_compiler, "KILN_DEVICE=cpu",
                                       "KILN_CACHE_DIR=" + folder.path() + "/cache"});
  CHECK(outcome.succeeded);
  CHECK(outcome.output == "2 4 6 | 33154 | 9 8 | thrown");
}
