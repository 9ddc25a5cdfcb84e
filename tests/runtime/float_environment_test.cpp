// The host's floating-point settings reach neither kernels nor their constants.
#include <cfenv>

#include "support/testing.hpp"

using namespace kiln;
using namespace testing;

namespace {

/// Changes the calling thread's settings while it lives.
class Settings {
 public:
  explicit Settings(void (*change)()) {
    std::fegetenv(&old_);
    change();
  }
  Settings(const Settings&) = delete;
  ~Settings() { std::fesetenv(&old_); }

 private:
  std::fenv_t old_{};
};

void flush_subnormals() {
#ifdef __x86_64__
  __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
#else
  std::fenv_t settings;
  std::fegetenv(&settings);
  settings.__fpcr |= 1 << 24;
  std::fesetenv(&settings);
#endif
}

/// How many of many threads, in many blocks, find that `f(input)` has other bits than `expected`.
template <class F>
int count_wrong(float input, F f, std::uint32_t expected) {
  const auto x = full(input, 1 << 16);
  auto wrong = zeros<int>(1);
  kernel([&](Span<const float> in, Span<int> count) {
    if_(kiln::bit_cast<std::uint32_t>(f(in[global_id()])) != expected,
        [&] { atomic_add(count[0], 1); });
  })({1 << 10, 64}, x, wrong);
  return to_host(wrong)[0];
}

}  // namespace

// It comes first, so that the CPU device's threads start under these settings.
TEST_CASE("kernels round to nearest, and leave the caller's mode as it was") {
  const Settings upward([] { std::fesetround(FE_UPWARD); });
  CHECK(count_wrong(1.0f, [](auto x) { return x + 1e-10f; }, 0x3f80'0000) == 0);
  CHECK(std::fegetround() == FE_UPWARD);
}

TEST_CASE("kernels keep subnormal numbers") {
  const Settings flushing(flush_subnormals);
  CHECK(count_wrong(0x1p-126f, [](auto x) { return x * 0.25f; }, 0x0020'0000) == 0);
  CHECK(count_wrong(0x1p-128f, [](auto x) { return x + 0x1p-129f; }, 0x0030'0000) == 0);
}

TEST_CASE("kernels neither trap nor raise the caller's flags") {
  const Settings trapping([] {
    std::feclearexcept(FE_ALL_EXCEPT);
    ::feenableexcept(FE_DIVBYZERO | FE_OVERFLOW);
  });
  CHECK(count_wrong(0.0f, [](auto x) { return 1.0f / x; }, 0x7f80'0000) == 0);
  CHECK(std::fetestexcept(FE_DIVBYZERO) == 0);
}

TEST_CASE("constants are converted and printed alike under any settings") {
  const auto source = [] {
    return kernel([](Span<float> x, Span<double> y) {
             x[0] = cast<float>(Var<double>(0.7));
             x[1] = cast<float>(Var<int>(16'777'217));
             x[2] = cast<float>(Var<double>(1e-40));
             x[3] = 0.1f;
             y[0] = cast<double>(Var<float>(0x1p-140f));
             y[1] = x[4] * 16'777'217;
             y[2] = x[5] / 0x1p-140f;
           })
        .compile(Arch{90})
        .source();
  };
  const std::string expected = source();
  for (void (*change)() : {+[] { std::fesetround(FE_UPWARD); }, flush_subnormals}) {
    const Settings changed(change);
    CHECK(source() == expected);
  }
}
