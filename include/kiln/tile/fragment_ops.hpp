// How fragments are loaded, packed and multiplied on each device.
//
// A fragment is made of patches of 8 lines. Lane l holds one word of each: that of line l / 4, at
// place l % 4.
#pragma once

#include <cstdint>

#include <kiln/tile/intrinsic.hpp>

namespace kiln::detail {

template <class T>
inline constexpr Op store_pair = std::is_same_v<T, Half>       ? Op::store_half_pair
                                 : std::is_same_v<T, BFloat16> ? Op::store_bfloat16_pair
                                                               : Op::store_pair;

/// Specialised for each type that tensor cores multiply, with:
///  - `Sum`, the type of its accumulators;
///  - `ptx`, its name in instructions;
///  - `mma`, the operation for one step.
template <class T>
struct TensorCore {};

#define KILN_DEFINE_FACTOR(T, SumType, name)       \
  template <>                                      \
  struct TensorCore<T> {                           \
    using Sum = SumType;                           \
    static constexpr std::string_view ptx = #name; \
    static constexpr Op mma = Op::mma_##name;      \
  };
KILN_DEFINE_FACTOR(Half, float, f16)
KILN_DEFINE_FACTOR(BFloat16, float, bf16)
KILN_DEFINE_FACTOR(float, float, tf32)
KILN_DEFINE_FACTOR(std::int8_t, int, s8)
KILN_DEFINE_FACTOR(std::uint8_t, int, u8)
KILN_DEFINE_FACTOR(double, double, f64)
#undef KILN_DEFINE_FACTOR

/// A type that tensor cores multiply.
template <class T>
concept Factor = requires { typename TensorCore<T>::Sum; };

}  // namespace kiln::detail
