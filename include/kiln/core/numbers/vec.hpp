// `Vec<T, N>`: a few numbers that load and store as one.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include <kiln/core/numbers/host_values.hpp>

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

namespace unqualified {

/// A base that makes unqualified calls search this namespace. See linalg/overloads.hpp.
template <class Base>
struct Searched : Base {
  using Base::Base;
};

}  // namespace unqualified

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

template <class T, int N>
inline constexpr bool has_lanes<Vec<T, N>> = true;

/// Whether these scalars and shorter vectors, in a row, make a `Vec<T, N>`.
template <class T, int N, class... Parts>
concept FillsVec = (std::is_constructible_v<T, typename VecTraits<Parts>::Lane> && ...) &&
                   (0 + ... + VecTraits<Parts>::lanes) == N;

/// A scalar that can stand for every lane. A float would lose its fraction beside integers.
template <class S, class T>
concept ScalarFor = !VecTraits<S>::is_vec && std::is_convertible_v<S, T> &&
                    (!std::is_integral_v<T> || std::is_integral_v<S> || std::is_enum_v<S>);

/// Each operator on one lane, on the host or in a kernel. `A` and `B` are the operands' types.
namespace lane {

// With `std::forward`, clang would warn of `|` on two `bool`s.
#define KILN_DEFINE_OPERATOR(symbol, name)                   \
  struct name {                                              \
    template <class A, class B>                              \
    static constexpr auto apply(A&& a, B&& b) {              \
      return static_cast<A&&>(a) symbol static_cast<B&&>(b); \
    }                                                        \
  };
KILN_ARITHMETIC_OPERATORS(KILN_DEFINE_OPERATOR)
#undef KILN_DEFINE_OPERATOR

template <class Op>
concept Divides = std::is_same_v<Op, divide> || std::is_same_v<Op, modulo>;

/// Whether the result fits lanes of type `T`. A sum of `bool`s is an `int`, which is left to
/// <kiln/linalg.hpp>.
template <class Op, class T>
concept KeepsType = !std::is_same_v<T, bool> || std::is_same_v<Op, bit_and> ||
                    std::is_same_v<Op, bit_or> || std::is_same_v<Op, bit_xor>;

/// The type in which a scalar `S` meets lanes of type `T`. It is `T` where converting the scalar
/// first could not change the result.
template <class Op, class T, class S>
constexpr auto scalar_type() {
  if constexpr (HalfFloat<T> && !std::is_same_v<S, T>) {
    return std::conditional_t<IntegerLike<S>, Computed<S>, float>{};
  } else if constexpr (std::integral<T> && (Divides<Op> || std::is_same_v<Op, shift_right>)) {
    return std::common_type_t<S, std::conditional_t<sizeof(T) == 8, std::int64_t, int>>{};
  } else {
    return T{};
  }
}

template <class Op, class T, class X>
using Operand = std::conditional_t<VecTraits<X>::is_vec, T,
                                   decltype(scalar_type<Op, T, typename VecTraits<X>::Lane>())>;

template <class Op, class A, class B, class X, class Y>
constexpr auto apply(X a, Y b) {
  if constexpr (Divides<Op> && MixedSigns<A, B>) {
    using Size = std::common_type_t<A, B>;
    const auto is_negative = [&] {
      if constexpr (SignedLike<A>)
        return a < 0;
      else
        return b < 0;
    }();
    const auto negated = [&](const auto& x) {
      return select(is_negative, 0 - cast<Size>(x), cast<Size>(x));
    };
    if constexpr (SignedLike<A>) {
      return negated(Op::apply(negated(a), b));
    } else if constexpr (std::is_same_v<Op, divide>) {
      return negated(a / negated(b));
    } else {
      return a % negated(b);
    }
  } else {
    return Op::apply(std::move(a), std::move(b));
  }
}

}  // namespace lane

/// As CUDA aligns `float2`, `float3`, `float4` and `double4`.
template <class T, int N>
inline constexpr std::size_t vec_alignment =
    std::has_single_bit(sizeof(T) * N)
        ? std::max(alignof(T), std::min<std::size_t>(sizeof(T) * N, 16))
        : alignof(T);

}  // namespace detail

/// `N` values of type `T`. Up to four of them are also `x`, `y`, `z` and `w`.
template <class T, int N>
struct alignas(detail::vec_alignment<T, N>) Vec
    : detail::unqualified::Searched<detail::Lanes<T, N>> {
  Vec() = default;

  /// From any mix of scalars and shorter vectors. They are copied, so braces read them in order.
  template <class... Parts>
    requires detail::FillsVec<T, N, Parts...>
  constexpr explicit(sizeof...(Parts) == 1) Vec(Parts... parts) : Vec::Searched() {
    int next = 0;
    (append(parts, next), ...);
  }

  /// The same value in every lane.
  template <detail::ScalarFor<T> S>
    requires(N > 1)
  constexpr explicit Vec(const S& value) : Vec::Searched() {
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

  friend constexpr Vec operator-(Vec a)
    requires(!std::is_same_v<T, bool>)
  {
    for (int k = 0; k < N; ++k) a[k] = static_cast<T>(-a[k]);
    return a;
  }

#define KILN_DEFINE_OPERATOR(symbol, name)                             \
  friend constexpr Vec operator symbol(const Vec& a, const Vec& b)     \
    requires detail::lane::KeepsType<detail::lane::name, T>            \
  {                                                                    \
    return lanewise<detail::lane::name>(a, b);                         \
  }                                                                    \
  template <detail::ScalarFor<T> S>                                    \
    requires detail::lane::KeepsType<detail::lane::name, T>            \
  friend constexpr Vec operator symbol(const Vec& a, const S& b) {     \
    return lanewise<detail::lane::name>(a, b);                         \
  }                                                                    \
  template <detail::ScalarFor<T> S>                                    \
    requires detail::lane::KeepsType<detail::lane::name, T>            \
  friend constexpr Vec operator symbol(const S& a, const Vec& b) {     \
    return lanewise<detail::lane::name>(a, b);                         \
  }                                                                    \
  template <class Other>                                               \
  friend constexpr Vec& operator symbol##=(Vec & a, const Other & b) { \
    return a = a symbol b;                                             \
  }
  KILN_ARITHMETIC_OPERATORS(KILN_DEFINE_OPERATOR)
#undef KILN_DEFINE_OPERATOR

 private:
  template <class Op, class X, class Y>
  static constexpr Vec lanewise(const X& x, const Y& y) {
    using A = detail::lane::Operand<Op, T, X>;
    using B = detail::lane::Operand<Op, T, Y>;
    const auto at = [](const auto& operand, int k) {
      if constexpr (std::is_same_v<decltype(operand), const Vec&>)
        return operand[k];
      else
        return operand;
    };
    Vec result{};
    for (int k = 0; k < N; ++k) {
      result[k] = static_cast<T>(
          detail::lane::apply<Op, A, B>(static_cast<A>(at(x, k)), static_cast<B>(at(y, k))));
    }
    return result;
  }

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
