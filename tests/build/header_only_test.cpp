// A header-only program compiles kiln's own code with the program's flags, whatever those change.
#include "package/commands.hpp"
#include "support/testing.hpp"

using namespace testing;

namespace {

const std::string source = R"(
  #include <cstdio>
  #include <limits>
  #include <thread>
  #include <kiln/kiln.hpp>
  using namespace kiln;

  void print_floats() {
    using Limits = std::numeric_limits<float>;
    auto x = zeros<float>(5);
    kernel([](Span<float> a) {
      a[0] = Limits::quiet_NaN();
      a[1] = -Limits::infinity();
      a[2] = a[2] + Limits::denorm_min();
      a[3] = cast<float>(Var<double>(std::numeric_limits<double>::infinity()));
      a[4] = select(a[0] != a[0], 1.0f, 0.0f);
    })({1, 1}, x);
    for (const float& value : to_host(x)) std::printf("%x ", std::bit_cast<unsigned>(value));
  }

  void print_streams() {
    const auto append = kernel([](Span<int> x, Var<int> digit, Var<int> naps) {
      for ([[maybe_unused]] auto i : range(naps)) nanosleep(100'000);
      x[0] = 10 * x[0] + digit;
    });
    auto x = zeros<int>(1);
    append({1, 1}, x, 1, 0);
    append({1, 1}, x, 2, 500);
    std::thread([&] { append({1, 1}, x, 3, 0); }).join();
    std::printf("legacy %d, per thread %d, order %d", StreamRef::legacy().native() == CU_STREAM_LEGACY,
                StreamRef(nullptr).native() == CU_STREAM_PER_THREAD, x[0].item());
  }

  int main(int, char** words) { words[1][0] == 'f' ? print_floats() : print_streams(); })";

/// One build serves all tests, since it takes most of a minute. It needs no flags to link.
const std::string& program() {
  static const TemporaryFolder folder;
  static const std::string path = [] {
    std::string built = folder.path() + "/program";
    CHECK(output_of(compile_command() + Words{"-Wall", "-Wextra", "-O1", "-ffast-math",
                                              "-DCUDA_API_PER_THREAD_DEFAULT_STREAM",
                                              folder.write("main.cpp", source), "-o", built}) ==
          "");
    return built;
  }();
  return path;
}

}  // namespace

TEST_CASE("under -ffast-math, kernels have NaN, infinity and subnormals") {
  check_contains(output_of({program(), "floats"}), {"7fc00000 ff800000 1 7f800000 3f800000 "});
}

TEST_CASE("a program that is built for per-thread default streams keeps kiln's default") {
  check_contains(output_of({program(), "streams"}), {"legacy 1, per thread 1, order 123"});
}
