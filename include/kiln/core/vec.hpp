// `Vec<T, N>`: a few numbers that load and store as one.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <type_traits>

// clang-format off
#define KILN_VEC_OPERATORS(X) X(+) X(-) X(*) X(/) X(%) X(&) X(|) X(^) X(<<) X(>>)
// clang-format on

namespace kiln {

template <class T, int N>
struct Vec;

namespace detail {

template <class T, int N>
struct Lanes {
  T lanes[N];
};
template <class T>
struct Lanes<T, 1> {
  T x;
};
template <class T>
struct Lanes<T, 2> {
  T x, y;
};
template <class T>
struct Lanes<T, 3> {
  T x, y, z;
};
template <class T>
struct Lanes<T, 4> {
  T x, y, z, w;
};

template <class T>
struct VecTraits {
  static constexpr bool is_vec = false;
  static constexpr int lanes = 1;
  using Lane = T;
};

template <class T, int N>
struct VecTraits<Vec<T, N>> {
  static constexpr bool is_vec = true;
  static constexpr int lanes = N;
  using Lane = T;
};

/// Whether these scalars and shorter vectors, in a row, make a `Vec<T, N>`.
template <class T, int N, class... Parts>
concept FillsVec = (std::is_constructible_v<T, typename VecTraits<Parts>::Lane> && ...) &&
                   (0 + ... + VecTraits<Parts>::lanes) == N;

/// A scalar that can stand for every lane. A float would lose its fraction beside integers.
template <class S, class T>
concept ScalarFor = !VecTraits<S>::is_vec && std::is_convertible_v<S, T> &&
                    (!std::is_integral_v<T> || std::is_integral_v<S> || std::is_enum_v<S>);

/// As CUDA aligns `float2`, `float3`, `float4` and `double4`.
template <class T, int N>
inline constexpr std::size_t vec_alignment =
    std::has_single_bit(sizeof(T) * N)
        ? std::max(alignof(T), std::min<std::size_t>(sizeof(T) * N, 16))
        : alignof(T);

}  // namespace detail

/// `N` values of type `T`. Up to four of them are also `x`, `y`, `z` and `w`.
template <class T, int N>
struct alignas(detail::vec_alignment<T, N>) Vec : detail::Lanes<T, N> {
  Vec() = default;

  /// From any mix of scalars and shorter vectors.
  template <class... Parts>
    requires detail::FillsVec<T, N, Parts...>
  constexpr explicit(sizeof...(Parts) == 1) Vec(const Parts&... parts) : detail::Lanes<T, N>{} {
    int next = 0;
    (append(parts, next), ...);
  }

  /// The same value in every lane.
  template <detail::ScalarFor<T> S>
    requires(N > 1)
  constexpr explicit Vec(const S& value) : detail::Lanes<T, N>{} {
    for (int k = 0; k < N; ++k) (*this)[k] = static_cast<T>(value);
  }

  static constexpr int size() { return N; }

  template <std::integral K>
  constexpr T& operator[](K k) {
    return lane(*this, static_cast<int>(k));
  }
  template <std::integral K>
  constexpr const T& operator[](K k) const {
    return lane(*this, static_cast<int>(k));
  }

  friend constexpr bool operator==(const Vec& a, const Vec& b) {
    for (int k = 0; k < N; ++k) {
      if (a[k] != b[k]) return false;
    }
    return true;
  }

  friend constexpr Vec operator-(Vec a) {
    for (int k = 0; k < N; ++k) a[k] = static_cast<T>(-a[k]);
    return a;
  }

#define KILN_DEFINE_OPERATOR(symbol)                                     \
  friend constexpr Vec operator symbol(Vec a, const Vec& b) {            \
    for (int k = 0; k < N; ++k) a[k] = static_cast<T>(a[k] symbol b[k]); \
    return a;                                                            \
  }                                                                      \
  template <detail::ScalarFor<T> S>                                      \
  friend constexpr Vec operator symbol(const Vec& a, const S& b) {       \
    return a symbol Vec(b);                                              \
  }                                                                      \
  template <detail::ScalarFor<T> S>                                      \
  friend constexpr Vec operator symbol(const S& a, const Vec& b) {       \
    return Vec(a) symbol b;                                              \
  }                                                                      \
  template <class Other>                                                 \
  friend constexpr Vec& operator symbol##=(Vec & a, const Other & b) {   \
    return a = a symbol b;                                               \
  }
  KILN_VEC_OPERATORS(KILN_DEFINE_OPERATOR)
#undef KILN_DEFINE_OPERATOR

 private:
  template <class Self>
  static constexpr auto& lane(Self& self, int k) {
    if constexpr (N > 4) {
      return self.lanes[k];
    } else {
      if constexpr (N > 3) {
        if (k == 3) return self.w;
      }
      if constexpr (N > 2) {
        if (k == 2) return self.z;
      }
      if constexpr (N > 1) {
        if (k == 1) return self.y;
      }
      return self.x;
    }
  }

  template <class Part>
  constexpr void append(const Part& part, int& next) {
    if constexpr (detail::VecTraits<Part>::is_vec) {
      for (int k = 0; k < part.size(); ++k) append(part[k], next);
    } else {
      (*this)[next++] = static_cast<T>(part);
    }
  }
};

}  // namespace kiln
