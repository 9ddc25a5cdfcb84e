// `print` at the edges of its formats, where `printf` and `std::format` differ.
#include <cstdint>
#include <limits>

#include "support/programs.hpp"
#include "support/testing.hpp"

using namespace kiln;
using namespace testing;

namespace {
enum class Small : std::int8_t { less = -2 };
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
