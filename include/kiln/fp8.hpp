// 8-bit floats, which are for storage: they convert, and have no arithmetic.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>
#include <utility>

#include <kiln/array/operands.hpp>
#include <kiln/kiln.hpp>
#include <kiln/lang/math/rounded.hpp>

namespace kiln {

/// How `cast_fp8` treats a value that the format does not have.
struct Fp8Options {
  bool saturate = true;  ///< If false, an overflow gives infinity, or NaN if the format has none.
  bool round_up = true;  ///< If false, towards zero. Only for E8M0: the others round to nearest.
};

namespace detail {

/// A format is known by the bits of its mantissa: 3, 2 or 0.
template <int Mantissa>
class Float8 {
 public:
  Float8() = default;

  template <Scalar T>
  explicit Float8(T value, Fp8Options options = {})
      : bits_(static_cast<std::uint8_t>(
            portable::kiln_encode_fp8(value, Mantissa, options.saturate, options.round_up))) {}

  template <int Other>
  explicit Float8(Float8<Other> value) : Float8(static_cast<float>(value)) {}

  template <Scalar T>
  explicit operator T() const {
    return kiln::cast<T>(portable::kiln_decode_fp8(bits_, Mantissa));
  }

 private:
  std::uint8_t bits_;
};

template <int Mantissa>
std::integral_constant<int, Mantissa> mantissa_bits_of(const Float8<Mantissa>* value);

template <class T>
concept ByteFloat = requires(T* value) { detail::mantissa_bits_of(value); };

template <ByteFloat T>
struct Element<T> {
  static constexpr bool is_number = false;
  static constexpr int mantissa_bits = decltype(mantissa_bits_of(std::declval<T*>()))::value;
  static constexpr auto& type = mantissa_bits == 3   ? types::e4m3
                                : mantissa_bits == 2 ? types::e5m2
                                                     : types::e8m0;

  static NodeId constant(T value) {
    const NodeId bits = Element<int>::constant(std::bit_cast<std::uint8_t>(value));
    return Builder::current().apply(Op::from_bits, type, {bits});
  }
};

template <class To>
struct ToFp8 {
  template <Scalar T>
  auto operator()(Var<T> value, Var<bool> saturate, Var<bool> round_up) const {
    return make_expression<Op::to_fp8, To>({}, value, saturate, round_up);
  }
};

}  // namespace detail

/// 4 significant bits, values up to 448, and no infinity.
struct Float8E4M3 : detail::Float8<3> {
  using Float8::Float8;
};

/// 3 significant bits, and values up to 57344.
struct Float8E5M2 : detail::Float8<2> {
  using Float8::Float8;
};

/// A scale factor: a power of two from 2^-127 to 2^127, with no sign and no zero.
struct Float8E8M0 : detail::Float8<0> {
  using Float8::Float8;
};

/// `cast<To>`, with a choice of how it saturates and rounds.
template <detail::ByteFloat To, detail::Scalars X>
auto cast_fp8(X&& x, Fp8Options options, KILN_WHERE) {
  using namespace detail;
  if constexpr (HostValue<X>) {
    return To(x, options);
  } else {
    return call<Op::to_fp8, To>(where, std::forward<X>(x), options.saturate, options.round_up);
  }
}

template <detail::ByteFloat To, detail::Elementwise X>
auto cast_fp8(X&& x, Fp8Options options) {
  return detail::combine(detail::ToFp8<To>{}, std::forward<X>(x), options.saturate,
                         options.round_up);
}

}  // namespace kiln
