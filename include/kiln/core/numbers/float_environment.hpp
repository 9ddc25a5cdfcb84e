// Keeps the host's floating-point settings out of kernels, constants and compilers.
#pragma once

#include <cfenv>
#include <clocale>

#include <kiln/core/config.hpp>

/// Code between these two follows IEEE 754 even in a program that is built with -ffast-math.
#if defined(__clang__) && !defined(__NVCC__) && defined(__x86_64__)
#define KILN_BEGIN_EXACT_FLOATS _Pragma("float_control(precise, on, push)")
#define KILN_END_EXACT_FLOATS _Pragma("float_control(pop)")
#elif defined(__GCC_IEC_559) && __GCC_IEC_559 == 0
// clang-format off
#define KILN_BEGIN_EXACT_FLOATS _Pragma("GCC push_options") \
  _Pragma("GCC optimize(\"no-unsafe-math-optimizations,no-associative-math,no-reciprocal-math,no-finite-math-only\")")
// clang-format on
#define KILN_END_EXACT_FLOATS _Pragma("GCC pop_options")
#else
#define KILN_BEGIN_EXACT_FLOATS
#define KILN_END_EXACT_FLOATS
#endif

namespace kiln::detail {

/// While it lives, this thread rounds to nearest, keeps subnormals, traps nothing, and reads and
/// writes numbers in the "C" locale. Then the old settings and exception flags come back.
class DefaultFloatEnvironment : Immovable {
 public:
  DefaultFloatEnvironment() {
    static const locale_t c_locale = ::newlocale(LC_ALL_MASK, "C", nullptr);
    locale_ = ::uselocale(c_locale);
    std::fegetenv(&environment_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatEnvironment() {
    std::fesetenv(&environment_);
    ::uselocale(locale_);
  }

 private:
  std::fenv_t environment_;
  locale_t locale_;
};

}  // namespace kiln::detail
