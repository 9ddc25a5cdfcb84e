// Arithmetic in a named rounding mode, for the host and the CPU device.
#pragma once

#include <cfenv>

#include <kiln/core/abi/device_abi.hpp>

namespace kiln::detail::portable {

/// Rounds to odd, which is mode 4. Its body is a row of ast/function_list.hpp.
template <class T>
constexpr T kiln_odd(T below, T above);

// clang-format off
// The host changes its rounding mode for one operation. Volatile values keep that in between.
#define KILN_SHARE_EXPANDED(...) KILN_SHARE_WITH_KERNELS(__VA_ARGS__)
KILN_SHARE_EXPANDED(rounding_source,
  template <class T> T kiln_pinned(T x) { volatile T pinned = x; return pinned; }
  template <class F, class... T> auto kiln_rounding(int mode, F operation, T... x) -> decltype(operation(x...)) {
    if (mode == 4) return kiln_odd(kiln_rounding(3, operation, x...), kiln_rounding(2, operation, x...));
    const int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_UPWARD, FE_DOWNWARD}, old = fegetround();
    fesetround(modes[mode]);
    const auto result = kiln_pinned(operation(kiln_pinned(x)...));
    fesetround(old);
    return result;
  }
  template <class T> T kiln_fused(T a, T b, T c) {
    if constexpr (sizeof a == 4) return __builtin_fmaf(a, b, c); else return __builtin_fma(a, b, c);
  }
);
#undef KILN_SHARE_EXPANDED
// clang-format on

}  // namespace kiln::detail::portable
