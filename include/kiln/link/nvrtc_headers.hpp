// The headers that NVRTC is shown: stand-ins for the standard ones, which nvcc has and it lacks,
// and repaired copies of the user's.
#pragma once

#include <array>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include <kiln/codegen/line_directive.hpp>
#include <kiln/core/os/subprocess.hpp>
#include <kiln/link/linkable.hpp>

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

/// NVRTC refuses a header that starts with a byte order mark, though nvcc takes it. So it is shown
/// a view of the file system in which such headers are clean copies, and all else is a symlink.
class HeaderOverlay {
 public:
  /// Where NVRTC should look in place of `folder`.
  std::string view_of(const std::string& folder) const {
    return root_ ? root_->path() + real_path(folder) : folder;
  }

  /// `text`, with the true paths in place of the overlay's.
  std::string with_true_paths(std::string text) const {
    return root_ ? replace_all(text, root_->path(), "") : text;
  }

  /// Copies each header with a mark that NVRTC's log complains of. False if there is no new one.
  bool mend(std::string_view log) {
    bool has_changed = false;
    for (std::size_t end = 0; (end = log.find("(1): error", end)) != log.npos; ++end) {
      const std::size_t start = log.rfind('\n', end) + 1;
      const std::string path = real_path(std::string(log.substr(start, end - start)));
      const std::string text = read_file(path).value_or("");
      if (!text.starts_with(byte_order_mark) || !copied_.insert(path).second) continue;
      replace(path, concat({line_directive({path.c_str(), 1}), without_byte_order_mark(text)}));
      has_changed = true;
    }
    return has_changed;
  }

 private:
  /// Each folder above `path` becomes a real one first, so that nothing is written through a link.
  void replace(const std::string& path, std::string_view text) {
    if (!root_) root_.emplace();
    for (std::size_t end = 0; end != path.npos; end = path.find('/', end + 1)) {
      const std::string folder = path.substr(0, end);
      if (!copied_.insert(folder).second) continue;
      if (!folder.empty()) root_->make_folder(folder);
      for_each_path(folder + "/", [&](const std::string& entry, const struct stat& /*status*/) {
        [[maybe_unused]] const int status = ::symlink(entry.c_str(), root_->path(entry).c_str());
      });
    }
    ::unlink(root_->path(path).c_str());
    root_->write(path, text);
  }

  std::optional<ScratchFolder> root_;  ///< Stands for "/".
  std::set<std::string> copied_;       ///< Headers and folders.
};

}  // namespace kiln::detail
