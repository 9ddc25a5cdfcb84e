// Stand-ins for the standard headers, which nvcc has and NVRTC lacks.
#pragma once

#include <array>
#include <string_view>

#include <kiln/core/os/subprocess.hpp>

namespace kiln::detail {

inline constexpr std::string_view math_header = R"(
#ifndef INFINITY
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fffffff)
#endif
#define M_E 2.7182818284590452354
#define M_LOG2E 1.4426950408889634074
#define M_LOG10E 0.43429448190325182765
#define M_LN2 0.69314718055994530942
#define M_LN10 2.30258509299404568402
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.78539816339744830962
#define M_1_PI 0.31830988618379067154
#define M_2_PI 0.63661977236758134308
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440
namespace std {
using ::abs, ::fabs, ::sqrt, ::cbrt, ::hypot, ::exp, ::exp2, ::expm1, ::log, ::log2, ::log10, ::log1p, ::pow;
using ::sin, ::cos, ::tan, ::asin, ::acos, ::atan, ::atan2, ::sinh, ::cosh, ::tanh, ::asinh, ::acosh, ::atanh;
using ::floor, ::ceil, ::trunc, ::round, ::lround, ::llround, ::rint, ::lrint, ::llrint, ::nearbyint;
using ::fmin, ::fmax, ::fdim, ::fma, ::fmod, ::remainder, ::modf, ::frexp, ::ldexp, ::scalbn, ::copysign, ::nextafter;
using ::erf, ::erfc, ::lgamma, ::tgamma, ::isnan, ::isinf, ::isfinite, ::signbit;
}
)";

inline constexpr std::string_view stdint_header = R"(
#include <cuda/std/cstdint>
#define KILN_USE(N) using cuda::std::int##N##_t, cuda::std::uint##N##_t; namespace std { using ::int##N##_t, ::uint##N##_t; }
KILN_USE(8) KILN_USE(16) KILN_USE(32) KILN_USE(64) KILN_USE(ptr) KILN_USE(max)
)";

inline constexpr std::string_view algorithm_header = R"(
#pragma once
namespace std {
template <class _T> constexpr const _T& min(const _T& a, const _T& b) { return b < a ? b : a; }
template <class _T> constexpr const _T& max(const _T& a, const _T& b) { return a < b ? b : a; }
template <class _T> constexpr const _T& clamp(const _T& x, const _T& low, const _T& high) { return min(max(x, low), high); }
}
)";

inline void write_nvrtc_headers(const ScratchFolder& folder) {
  struct Header {
    std::string_view stem, text;
  };
  constexpr std::array<Header, 9> c_headers{{
      {"assert", ""},
      {"float", "#include <cuda/std/cfloat>\n"},
      {"limits", "#include <cuda/std/climits>\n"},
      {"math", math_header},
      {"stddef", "namespace std { using ::size_t, ::ptrdiff_t; }\n"},
      {"stdint", stdint_header},
      {"stdio", "namespace std { using ::printf; }\n"},
      {"stdlib", "namespace std { using ::abs, ::malloc, ::free; }\n"},
      {"string", "namespace std { using ::memcpy, ::memset; }\n"},
  }};
  for (const auto& [stem, text] : c_headers) {
    folder.write(concat({stem, ".h"}), concat({"#pragma once\n", text}));
    folder.write(concat({"c", stem}), concat({"#include <", stem, ".h>\n"}));
  }
  folder.write("algorithm", algorithm_header);
  // libcu++, in the toolkit, has these under other names.
  for (const char* name :
       {"array", "bit", "concepts", "limits", "tuple", "type_traits", "utility"}) {
    folder.write(name, concat({"#include <cuda/std/", name,
                               ">\nnamespace std { using namespace ::cuda::std; }\n"}));
  }
}

}  // namespace kiln::detail
