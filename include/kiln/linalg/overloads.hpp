// Public functions that give way to a user's function of the same name.
//
// Each takes its first vector or matrix as a base class. An overload that takes that argument as
// it is, or as a template parameter, matches it better. So the user's function wins or, if another
// argument suits it less, the call is ambiguous. It does not lose in silence.
#pragma once

#include <kiln/linalg/generic.hpp>

namespace kiln::detail::linalg {

template <class T, int N>
using HostVec = Lanes<T, N>;

template <class T, int N>
using KernelVec = Stored<Vec<T, N>>;

/// The argument that a base class is part of.
template <class T, int N>
constexpr const Vec<T, N>& whole(const HostVec<T, N>& base) {
  return static_cast<const Vec<T, N>&>(base);
}

template <class T, int N>
const Var<Vec<T, N>>& whole(const KernelVec<T, N>& base) {
  return static_cast<const Var<Vec<T, N>>&>(base);
}

}  // namespace kiln::detail::linalg

/// Each defines `name` for a `Base` that has so many numbers before it. The last argument is the
/// function of `detail::linalg` that it calls.
#define KILN_YIELD_AFTER_0(name, Base, ...)                                       \
  template <class T, int N, detail::AnyValue... Rest>                             \
  constexpr auto name(const detail::linalg::Base<T, N>& x, const Rest&... rest) { \
    return detail::linalg::__VA_ARGS__(detail::linalg::whole(x), rest...);        \
  }
#define KILN_YIELD_AFTER_1(name, Base, ...)                                                   \
  template <detail::NumberValue A, class T, int N, detail::AnyValue... Rest>                  \
  constexpr auto name(const A& a, const detail::linalg::Base<T, N>& x, const Rest&... rest) { \
    return detail::linalg::__VA_ARGS__(a, detail::linalg::whole(x), rest...);                 \
  }
#define KILN_YIELD_AFTER_2(name, Base, ...)                                        \
  template <detail::NumberValue A, detail::NumberValue B, class T, int N,          \
            detail::AnyValue... Rest>                                              \
  constexpr auto name(const A& a, const B& b, const detail::linalg::Base<T, N>& x, \
                      const Rest&... rest) {                                       \
    return detail::linalg::__VA_ARGS__(a, b, detail::linalg::whole(x), rest...);   \
  }

/// Each defines `name`, on the host and in kernels, for a `Vec` among its first so many operands.
#define KILN_DEFINE_FOR_VEC_1(name, ...)         \
  KILN_YIELD_AFTER_0(name, HostVec, __VA_ARGS__) \
  KILN_YIELD_AFTER_0(name, KernelVec, __VA_ARGS__)
#define KILN_DEFINE_FOR_VEC_2(name, ...)         \
  KILN_DEFINE_FOR_VEC_1(name, __VA_ARGS__)       \
  KILN_YIELD_AFTER_1(name, HostVec, __VA_ARGS__) \
  KILN_YIELD_AFTER_1(name, KernelVec, __VA_ARGS__)
#define KILN_DEFINE_FOR_VEC_3(name, ...)         \
  KILN_DEFINE_FOR_VEC_2(name, __VA_ARGS__)       \
  KILN_YIELD_AFTER_2(name, HostVec, __VA_ARGS__) \
  KILN_YIELD_AFTER_2(name, KernelVec, __VA_ARGS__)
#define KILN_DEFINE_FOR_VEC_4 KILN_DEFINE_FOR_VEC_3
