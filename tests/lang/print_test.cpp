// `print` at the edges of its formats, where `printf` and `std::format` differ.
#include <cstdint>
#include <cstdio>
#include <limits>
#include <set>

#include <kiln/codegen/prelude/print.hpp>
#include <kiln/link.hpp>

#include "support/programs.hpp"
#include "support/testing.hpp"

using namespace kiln;
using namespace testing;

namespace {
enum class Small : std::int8_t { less = -2 };

/// How many different lines start with "line ".
std::size_t distinct_lines(const std::string& text) {
  std::set<std::string> lines;
  for (std::size_t at = 0; (at = text.find("line ", at)) != std::string::npos; ++at)
    lines.insert(text.substr(at, text.find('\n', at) - at));
  return lines.size();
}

}  // namespace

TEST_CASE("child: edges" * doctest::skip()) {
  run({-1}, [](Span<int> a) {
    const Var<int> x = a[0];
    const Var<unsigned> five = cast<unsigned>(x + 6);
    const Var<float> infinity = std::numeric_limits<float>::infinity();
    print("[{:x} {:X} {:o} {:x} {:x} {:x} {}]\n", cast<std::int8_t>(x), cast<short>(x),
          cast<std::int8_t>(x), cast<char>(x), Small::less, cast<Index>(x), Small::less);
    print("[{:b} {:#010b} {:#B} {:#x} {:#06X} {:#o} {:#o} {:#d}]\n", cast<std::int8_t>(x), five,
          five, x + 1, five * 51, five, x + 1, five);
    print("[{:+} {: } {:+05} {:+} {:+x} {:<+4}|{:>05} {:<05}|{:>06.1f}]\n", five, five, five,
          cast<std::uint64_t>(x), x + 17, five, x, x, 2.5f * x);
    print("[{:6}|{:>6}|{:3d}|{:#x}|{:c}|{:3}|{:d}]\n", x < 0, x > 0, x < 0, x < 0, x + 66, 'k',
          'k');
    print("[{} {:F} {:06} {:E} {} {:.2}]\n", -infinity, infinity, infinity, infinity, Half(0.1f),
          123.0);
    print("[{:a} {:A} {:.1a} {:+010a} {:a} {:#.0a} {:a}]\n", -1.5f * x, 0.1, 1.09375, 0.25, 0.0,
          1.5, infinity);
    print("[{} {:>5} {:4}|{:.2}|{}]\n", Var<int*>(), Var<int*>(), "é", "éèa", "%d $0");
    print("[100%]\n");
  });
}

TEST_CASE("print shows a value's own bits, and flags as std::format does") {
  const Outcome child = run_in_child("child: edges");
  CHECK(child.succeeded);
  check_contains(child.output,
                 {"[ff FFFF 377 ff fe ffffffffffffffff -2]\n",
                  "[11111111 0b00000101 0B101 0x0 0X00FF 05 0 5]\n",
                  "[+5  5 +0005 +18446744073709551615 +10 +5  |   -1 -1   |  -2.5]\n",
                  "[true  | false|  1|0x1|A|k  |107]\n", "[-inf INF    inf INF 0.09998 1.2e+02]\n",
                  "[1.8p+0 1.999999999999AP-4 1.2p+0 +000001p-2 0p+0 2.p+0 inf]\n",
                  "[0x0   0x0 é   |éè|%d $0]\n", "[100%]\n"});
}

TEST_CASE("child: many lines" * doctest::skip()) {
  const auto lines =
      kernel([](Var<int> round) { print("line {} of round {}\n", global_id(), round); });
  for (int round = 0; round < 2; ++round) {
    lines({400, 256}, round);
    synchronize();
  }
}

TEST_CASE("what 102,400 threads print is whole") {
  const Outcome child = run_in_child("child: many lines");
  CHECK(distinct_lines(child.output) == 2 * 102'400);
  CHECK_FALSE(contains(child.output, "lost"));
}

TEST_CASE("a GPU reports output that overflows its buffer, and prints again after a wait" *
          needs_gpu()) {
  const Outcome child = run_in_child("child: many lines", {"KILN_PRINT_BYTES=65536"});
  check_contains(child.output,
                 {"lost", "65536 bytes", "KILN_PRINT_BYTES", "round 0\n", "round 1\n"});
  CHECK(distinct_lines(child.output) > 2000);
}

TEST_CASE("child: capture and reset" * doctest::skip()) {
  const auto hello = kernel([](Var<int> n) { print("hello {}\n", n); });
  {
    const Stream stream;
    Graph::capture(stream, [&] { hello({1, 1}, 1); }).launch();
    synchronize();
  }
  Device::current().reset();
  hello({1, 1}, 2);
  synchronize();
  std::puts("waited");
}

TEST_CASE("print works in a graph and after a reset, and shows by the next wait") {
  check_contains(run_in_child("child: capture and reset").output, {"hello 1\nhello 2\nwaited\n"});
}

TEST_CASE("a kernel that prints can link an exported function that prints") {
  const auto exported =
      export_function<void(int)>("show", [](Var<int> n) { print("{}", n); }, Arch{90});
  const auto show =
      external_function<void(int)>("show", {Linkable::from_memory(CodeKind::ptx, exported.ptx)});
  const auto both = kernel([&] {
    print("first");
    show(1);
  });
  check_contains(as_text(both.compile(Arch{90}).cubin()), {"kiln_prints", "vprintf"});
}

TEST_CASE("a KILN_PRINT_BYTES that is no size is an error") {
  const ScopedVariable size("KILN_PRINT_BYTES", "1 GB");
  check_throws<Error>([] { kernel([] {})({1, 1}); },
                      {"KILN_PRINT_BYTES is \"1 GB\"", "number of bytes"});
}

// The code that a GPU runs is compiled for the host here, so this needs no GPU.
TEST_CASE("the ring that a GPU prints to loses nothing unless it says so") {
  const std::string builtins = R"(
    #include <cstring>
    #include <thread>
    #include <kiln/core/abi/print_ring.hpp>
    using namespace kiln::detail;
    #define __device__
    #define __noinline__
    #define __threadfence_system __sync_synchronize
    #define atomicAdd __sync_fetch_and_add
  )";
  const std::string main = R"(
    int main() {
      PrintRing ring(1024);
      kiln_PrintRing::Counters counters{};
      kiln_prints = ring.seen_at(ring.data());
      kiln_prints.counters = &counters;
      char text[] = "8 bytes.";
      kiln_print("[%d %llu %#06x %-9s|%s|%c %.2f 100%%]\n", -1, -1ull, 255u, text, "", 65, 1.5);
      kiln_print("[%n%p%");
      for (int round = 0; round < 50; ++round) {
        const auto write = [&](int k) { for (int n = 0; n < 5; ++n) kiln_print("line %d\n", k + n); };
        std::thread a(write, 10 * round), b(write, 10 * round + 5);
        if (ring.drain(stdout) != 0) puts("lost too early");
        a.join(), b.join();
        ring.drain(stdout);
      }
      for (int k = 0; k < 50; ++k) kiln_print("%d,", k);
      printf(" lost in %zu", ring.drain(stdout));
      kiln_print(" again");
      printf(" lost in %zu\n", ring.drain(stdout));
    })";
  const TemporaryFolder folder;
  const std::string source = builtins + std::string(detail::snippets::printf_snippet.cuda) + main;
  const std::string output = run_command({build_program(folder, source)}).output;
  check_contains(output, {"[-1 18446744073709551615 0x00ff 8 bytes. ||A 1.50 100%]\n[line",
                          "40,41, lost in 1024 again lost in 0\n"});
  CHECK(distinct_lines(output) == 500);
  CHECK_FALSE(contains(output, "too early"));
}
