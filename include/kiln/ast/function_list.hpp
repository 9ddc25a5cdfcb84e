// The math functions that kiln defines itself. One row gives an operation, a template over `T` for
// the host, and the same text for the devices. So a function means the same on all three.
//
// Define KILN_FUNCTION(name, category, needs, Result, parameters, cuda, body) and include this.
// `needs` lists the snippets that the text uses, and `cuda` replaces the body on a GPU.

// clang-format off
#define KILN_UNPACK(...) __VA_ARGS__
#define KILN_INTRINSIC(name, ...) KILN_FUNCTION(name, plain, __VA_ARGS__)
#define KILN_PORTABLE(name, needs, Result, parameters, ...) KILN_FUNCTION(name, plain, needs, Result, parameters, #__VA_ARGS__, __VA_ARGS__)
#define KILN_DIVISION(name, needs, Result, parameters, ...) KILN_FUNCTION(name, division, needs, Result, parameters, #__VA_ARGS__, __VA_ARGS__)

// Bits.
// `popc`, `clz` and `ffs` get an unsigned `T`.
KILN_INTRINSIC(popc, (), int, (T x), "{ return sizeof x == 8 ? __popcll(x) : __popc(x); }",
    { return __builtin_popcountll(x); })
KILN_INTRINSIC(clz, (), int, (T x), "{ return sizeof x == 8 ? __clzll(x) : __clz(x) + 8 * int(sizeof x) - 32; }",
    { return (x == 0 ? 64 : __builtin_clzll(x)) + 8 * int(sizeof x) - 64; })
KILN_INTRINSIC(ffs, (), int, (T x), "{ return sizeof x == 8 ? __ffsll(x) : __ffs(x); }",
    { return x == 0 ? 0 : __builtin_ctzll(x) + 1; })
KILN_INTRINSIC(brev, (), T, (T x), "{ return sizeof x == 8 ? __brevll(x) : __brev(x); }", {
  unsigned long long reversed = 0;
  for (unsigned k = 0; k < 8 * sizeof x; ++k) reversed = reversed << 1 | ((x >> k & 1) != 0);
  return T(reversed);
})
KILN_INTRINSIC(byte_perm, (), T, (T x, T y, T selector), "{ return __byte_perm(x, y, selector); }", {
  const auto bytes = (unsigned long long)y << 32 | x;
  T result = 0;
  for (int k = 0; k < 4; ++k) result |= T(bytes >> 8 * (selector >> 4 * k & 7) & 0xff) << 8 * k;
  return result;
})
KILN_INTRINSIC(mulhi, (), T, (T x, T y),
    "{\n  if constexpr (sizeof x == 8) return T(-1) < 0 ? __mul64hi(x, y) : __umul64hi(x, y);\n"
    "  else return T(-1) < 0 ? __mulhi(x, y) : __umulhi(x, y);\n}",
    { return T(__uint128_t(x) * __uint128_t(y) >> 8 * sizeof x); })
KILN_INTRINSIC(mul24, (), T, (T x, T y), "{ return T(-1) < 0 ? __mul24(x, y) : __umul24(x, y); }",
    { return T(unsigned(x << 8 >> 8) * unsigned(y << 8 >> 8)); })
KILN_INTRINSIC(sad, (), unsigned, (T x, T y, unsigned sum), "{ return T(-1) < 0 ? __sad(x, y, sum) : __usad(x, y, sum); }",
    { return sum + (x < y ? unsigned(y) - unsigned(x) : unsigned(x) - unsigned(y)); })
KILN_PORTABLE(hadd, (), T, (T x, T y), { return (x & y) + ((x ^ y) >> 1); })
KILN_PORTABLE(rhadd, (), T, (T x, T y), { return (x | y) - ((x ^ y) >> 1); })
// These are for `call_mixed`. Each corrects the unsigned result where `x` is negative.
KILN_PORTABLE(mixed_mulhi, (&mulhi_snippet), T, (T x, T y), { return kiln_mulhi(x, y) - (x > ~x ? y : 0); })
KILN_PORTABLE(mixed_hadd, (&hadd_snippet), T, (T x, T y), { return kiln_hadd(x, y) - (x & ~(~T(0) >> 1)); })
KILN_PORTABLE(mixed_rhadd, (&rhadd_snippet), T, (T x, T y), { return kiln_rhadd(x, y) - (x & ~(~T(0) >> 1)); })
KILN_PORTABLE(mixed_distance, (), T, (T x, T y), { return x > ~x || x < y ? y - x : x - y; })

// Whether the exact result is out of range. `T` is unsigned, and holds the bits of the operands.
// The result is signed if both are.
KILN_PORTABLE(add_overflows, (), bool, (T a, bool a_is_signed, T b, bool b_is_signed), {
  const T sum = T(a + b), signs = T((a ^ sum) & (b ^ sum));
  if (a_is_signed && b_is_signed) return signs > T(~signs);
  return (sum < a) != ((a_is_signed && a > T(~a)) || (b_is_signed && b > T(~b)));
})
KILN_PORTABLE(sub_overflows, (), bool, (T a, bool a_is_signed, T b, bool b_is_signed), {
  const T signs = T((a ^ b) & (a ^ T(a - b)));
  if (a_is_signed && b_is_signed) return signs > T(~signs);
  return (a_is_signed && a > T(~a)) || (a < b) != (b_is_signed && b > T(~b));
})
KILN_PORTABLE(mul_overflows, (&mulhi_snippet), bool, (T a, bool a_is_signed, T b, bool b_is_signed), {
  using Word = unsigned long long;
  const bool a_is_negative = a_is_signed && a > T(~a), b_is_negative = b_is_signed && b > T(~b);
  const bool is_negative = a_is_negative != b_is_negative;
  const T x = a_is_negative ? T(0 - a) : a, y = b_is_negative ? T(0 - b) : b;
  const T most = a_is_signed && b_is_signed ? T(T(-1) / 2 + T(is_negative)) : is_negative ? T(0) : T(-1);
  if constexpr (sizeof a < 8) return Word(x) * y > most;
  else if constexpr (sizeof a == 8) return kiln_mulhi(x, y) != 0 || x * y > most;
  else return (x >> 64 != 0 && y >> 64 != 0) || x * y > most ||
              ((x >> 64) * Word(y) + (y >> 64) * Word(x) + kiln_mulhi(Word(x), Word(y))) >> 64 != 0;
})

// Divisions that round down or up. The divisor comes last.
KILN_DIVISION(floor_div, (), T, (T a, T b), {
  if (b == 0 || (b < 0 && b == T(-1))) return T((unsigned long long)a * (unsigned long long)b);
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
})
KILN_DIVISION(ceil_div, (), T, (T a, T b), {
  if (b == 0 || (b < 0 && b == T(-1))) return T((unsigned long long)a * (unsigned long long)b);
  return a / b + (a % b != 0 && (a < 0) == (b < 0));
})
KILN_DIVISION(floor_mod, (), T, (T a, T b), {
  const T rest = b == 0 || (b < 0 && b == T(-1)) ? 0 : a % b;
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
})
// `floor(a / b)` would be one too high where the quotient rounds up to a whole number.
KILN_DIVISION(floor_fdiv, (&c_library), T, (T a, T b), {
  if (b == 0) return a / b;
  const T rest = fmod(a, b);
  const T whole = rint((a - rest) / b) - T(rest != 0 && (rest < 0) != (b < 0));
  return whole != 0 ? whole : copysign(T(0), a / b);
})
KILN_DIVISION(floor_fmod, (&c_library), T, (T a, T b), {
  const T rest = fmod(a, b);
  return rest == 0 ? copysign(T(0), b) : (rest < 0) != (b < 0) ? rest + b : rest;
})
// The bits of a signed and an unsigned operand, in either order, as unsigned `T`s.
KILN_DIVISION(mixed_quotient, (), T, (T a, bool a_is_signed, bool rounds_up, T b), {
  const bool is_negative = a_is_signed ? a > ~a : b > ~b;
  if (is_negative) (a_is_signed ? a : b) *= ~T(0);
  const T size = b == 0 ? 0 : a / b + (a % b != 0 && is_negative != rounds_up);
  return is_negative ? 0 - size : size;
})
KILN_DIVISION(mixed_mod, (&mixed_quotient_snippet), T, (T a, bool a_is_signed, bool, T b), {
  return b == 0 ? 0 : a - b * kiln_mixed_quotient(a, a_is_signed, false, b);
})

// Extremes and tests.
#define KILN_STRICT(name, lax) \
  KILN_INTRINSIC(name, (&min_max_snippet), T, (T a, T b), \
      "{\n#if __CUDA_ARCH__ >= 800\n" \
      "  if constexpr (sizeof a == 4 && T(0.5) != 0) { asm(\"" #lax ".NaN.f32 %0, %0, %1;\" : \"+f\"(a) : \"f\"(b)); return a; } else\n" \
      "#endif\n  return a != a ? a : b != b ? b : T(" #lax "(a, b));\n}", \
      { return a != a ? a : b != b ? b : T(lax(a, b)); })
KILN_STRICT(minimum, min)
KILN_STRICT(maximum, max)
#undef KILN_STRICT
KILN_PORTABLE(clamp, (), T, (T x, T low, T high), { return x < low ? low : high < x ? high : x; })
KILN_INTRINSIC(saturate, (), T, (T x),
    "{ if constexpr (sizeof(T) == 4) return __saturatef(x); else return x > 1 ? 1 : x > 0 ? x : 0; }",
    { return x > 1 ? 1 : x > 0 ? x : 0; })
KILN_PORTABLE(abs, (), T, (T x), { return x < 0 ? T(0ull - (unsigned long long)x) : x; })
KILN_PORTABLE(isnormal, (&c_library), bool, (T x, T least), { return fabs(x) >= least && isfinite(x); })
KILN_PORTABLE(isunordered, (), bool, (T x, T y), { return x != x || y != y; })
KILN_PORTABLE(islessgreater, (), bool, (T x, T y), { return x < y || x > y; })
KILN_PORTABLE(next_half, (&bit_cast_snippet), T, (T x, T toward), {
  if (x != x || toward != toward) return x + toward;
  if (x == toward) return toward;
  const int bits = kiln_bit_cast<unsigned short>(x) + ((x < toward) == (x > 0) ? 1 : -1);
  return kiln_bit_cast<T>((unsigned short)(x != 0 ? bits : toward < 0 ? 0x8001 : 1));
})

// Approximations.
#define KILN_APPROXIMATE(name, instruction, value) \
  KILN_INTRINSIC(fast_##name, (&c_library), T, (T x), "{ asm(\"" instruction ".f32 %0, %0;\" : \"+f\"(x)); return x; }", { return value; })
KILN_APPROXIMATE(exp2, "ex2.approx.ftz", exp2(x))
KILN_APPROXIMATE(tanh, "tanh.approx", tanh(x))
KILN_APPROXIMATE(sqrt, "sqrt.approx.ftz", sqrt(x))
KILN_APPROXIMATE(rsqrt, "rsqrt.approx.ftz", float(1 / sqrt(double(x))))
KILN_APPROXIMATE(rcp, "rcp.approx.ftz", 1 / x)
#undef KILN_APPROXIMATE

// For `pin_rounding`: arithmetic that is never fused, and a float of which NVRTC knows nothing.
KILN_INTRINSIC(lone_sum, (), T, (T a, T b),
    "{\n  if constexpr (sizeof a == 4) return __fadd_rn(a, b);\n  else return __dadd_rn(a, b);\n}",
    { return a + b; })
KILN_INTRINSIC(lone_product, (), T, (T a, T b),
    "{\n  if constexpr (sizeof a == 4) return __fmul_rn(a, b);\n  else return __dmul_rn(a, b);\n}",
    { return a * b; })
KILN_INTRINSIC(opaque, (), T, (T x),
    "{\n  if constexpr (sizeof x == 4) asm(\"\" : \"+f\"(x));\n  else asm(\"\" : \"+d\"(x));\n  return x;\n}",
    { return x; })

// Arithmetic that names its rounding.
KILN_PORTABLE(odd, (&bit_cast_snippet), T, (T below, T above), {
  if constexpr (sizeof below == 4) return kiln_bit_cast<unsigned>(below) % 2 == 1 ? below : above;
  else return kiln_bit_cast<unsigned long long>(below) % 2 == 1 ? below : above;
})
#define KILN_ROUNDED(name, parameters, operands, of_floats, of_doubles, value) \
  KILN_INTRINSIC(rounded_##name, (&odd_snippet, &rounding_snippet), T, (int mode, KILN_UNPACK parameters), \
      "{\n  if constexpr (sizeof a == 4) return KILN_ROUND(" #of_floats ", " #operands ");\n" \
      "  else return KILN_ROUND(" #of_doubles ", " #operands ");\n}", \
      { return kiln_rounding(mode, [] parameters { return value; }, KILN_UNPACK operands); })
KILN_ROUNDED(add,  (T a, T b),      (a, b),    __fadd,  __dadd,  a + b)
KILN_ROUNDED(sub,  (T a, T b),      (a, b),    __fsub,  __dsub,  a - b)
KILN_ROUNDED(mul,  (T a, T b),      (a, b),    __fmul,  __dmul,  a * b)
KILN_ROUNDED(div,  (T a, T b),      (a, b),    __fdiv,  __ddiv,  a / b)
KILN_ROUNDED(fma,  (T a, T b, T c), (a, b, c), __fmaf,  __fma,   kiln_fused(a, b, c))
KILN_ROUNDED(rcp,  (T a),           (a),       __frcp,  __drcp,  1 / a)
KILN_ROUNDED(sqrt, (T a),           (a),       __fsqrt, __dsqrt, sqrt(a))
#undef KILN_ROUNDED
// These two get a `double`, or an integer of 32 or 64 bits.
KILN_INTRINSIC(rounded_float, (&odd_snippet, &rounding_snippet), float, (int mode, T x),
    "{\n  if constexpr (T(0.5) != 0) return KILN_ROUND(__double2float, (x));\n"
    "  else if constexpr (T(-1) < 0) return sizeof x == 8 ? KILN_ROUND(__ll2float, (x)) : KILN_ROUND(__int2float, (x));\n"
    "  else return sizeof x == 8 ? KILN_ROUND(__ull2float, (x)) : KILN_ROUND(__uint2float, (x));\n}",
    { return kiln_rounding(mode, [](long double exact) { return float(exact); }, (long double)x); })
KILN_INTRINSIC(rounded_double, (&odd_snippet, &rounding_snippet), double, (int mode, T x),
    "{ return T(-1) < 0 ? KILN_ROUND(__ll2double, (x)) : KILN_ROUND(__ull2double, (x)); }",
    { return kiln_rounding(mode, [](long double exact) { return double(exact); }, (long double)x); })
KILN_PORTABLE(rounded_half, (&next_half_snippet), T, (float x, T toward), {
  const T nearest(x);
  return (toward > x ? nearest < x : nearest > x) ? kiln_next_half(nearest, toward) : nearest;
})
KILN_INTRINSIC(rsqrt_rn, (&c_library), T, (T x), "{ return __frsqrt_rn(x); }",
    { return T(1 / sqrt(double(x))); })

// Powers and scales.
KILN_PORTABLE(natural_power, (), T, (T x, unsigned long long n), {
  T product = T(1);
  for (; n > 1; n >>= 1, x = x * x) {
    if (n & 1) product = product * x;
  }
  return n == 0 ? product : product * x;
})
// `n` has the bits of the exponent, which may be unsigned. Dividing last rounds least, but where
// the product overflows, its inverse may still be a subnormal number.
KILN_PORTABLE(power, (&natural_power_snippet), T, (T x, unsigned long long n, bool is_signed), {
  if (!is_signed || n >> 63 == 0) return kiln_natural_power(x, n);
  const T product = kiln_natural_power(x, 0 - n);
  return 0 - n == 1 || product - product == T(0) ? T(1) / product : kiln_natural_power(T(1) / x, 0 - n);
})
KILN_PORTABLE(integer_power, (&natural_power_snippet), T, (T x, unsigned long long n, bool is_signed), {
  const bool is_negative = is_signed && n >> 63 != 0;
  if (is_negative && x != 1 && !(x < 0 && x == T(-1))) return 0;
  return T(kiln_natural_power((unsigned long long)x, is_negative ? n & 1 : n));
})
// The nearest `int`.
KILN_PORTABLE(count, (), int, (T n), {
  return n > T(0x7fffffff) ? 0x7fffffff : T(-1) < 0 && n < T(-0x7fffffff) ? -0x7fffffff : int(n);
})
// A number that is too large to have such a digit stays as it is. A scale above 1e308 is two factors.
KILN_PORTABLE(round_digits, (&c_library, &natural_power_snippet), T, (T x, int digits, bool ties_to_even), {
  const unsigned size = digits < -400 || digits > 400 ? 400 : unsigned(digits < 0 ? -digits : digits);
  const unsigned excess = digits > 308 ? size - 308 : 0;
  const double scale = kiln_natural_power(10.0, size - excess), extra = kiln_natural_power(10.0, excess);
  const double scaled = digits < 0 ? double(x) / scale : double(x) * scale * extra;
  if (!(fabs(scaled) < 4503599627370496.0)) return x;
  const double whole = ties_to_even ? rint(scaled) : round(scaled);
  return T(whole == 0 ? whole : digits < 0 ? whole * scale : (excess == 0 ? whole : whole / extra) / scale);
})
KILN_PORTABLE(rescale, (&c_library), T, (T count, T up, T down), {
  if constexpr (T(0.5) == 0) return count / down * up + count % down * up / down;
  else return isfinite(count * up) ? count * up / down : count / down * up;
})
KILN_PORTABLE(average, (&c_library), T, (T total, T small, T count, T largest), {
  if (isfinite(total)) return total / count;
  const T mean = small / count * T(0x1p64);
  return isfinite(small) && !isfinite(mean) ? copysign(largest, mean) : mean;
})

// The bins of a histogram.
// What the rounded `a + b` lacks.
KILN_PORTABLE(sum_error, (&c_library, &bit_cast_snippet), T, (T a, T b), {
  const T sum = a + b, part = sum - a;
  return (a - (sum - part)) + (b - part);
})
// `x - double(x)`, for an integer.
KILN_PORTABLE(rest_of, (&sum_error_snippet), double, (T x), {
  return kiln_sum_error(double(x >> 32) * 0x1p32, double(unsigned(x)));
})
// The bin, or -1. `T` is `EqualBins`. The exact test is the sign of
// bins * (x - low) - edge * width, summed from its largest terms down, which cancel without error.
KILN_PORTABLE(bin_of, (&sum_error_snippet), long long, (double x, double rest, bool may_be_rounded, const T& range), {
  if (!(x >= range.low.near && x <= range.high.near)) return -1;
  const double scaled = x * range.unit == 0 ? x : x * range.unit, low = range.low.near * range.unit;
  const double rests = (rest - range.low.rest) * range.unit;
  const double estimate = (scaled - low + rests) * range.density, edge = rint(estimate);
  bool is_before = estimate < edge;
  if (edge <= 0) {
    is_before = x == range.low.near && rest < range.low.rest;
  } else if (edge >= range.bins) {
    is_before = x < range.high.near || rest < range.high.rest;
  } else if (fabs(estimate - edge) <= range.margin) {
    const double first = scaled - low, second = kiln_sum_error(scaled, -low) + rests;
    const double product = edge * range.width.near;
    double excess = fma(range.bins, first, -product) - fma(edge, range.width.near, -product);
    excess = fma(range.bins, second, fma(-edge, range.width.rest, excess));
    const double next = kiln_bit_cast<double>(kiln_bit_cast<long long>(x) + (x < 0 ? -1 : 1));
    const double gap = fabs(next - x) * range.unit * range.bins;
    is_before = excess < 0 && !(may_be_rounded && gap < range.width.near && 2 * excess + gap > 0);
  }
  return (long long)(edge < 0 ? 0 : edge < range.bins ? edge : range.bins) - is_before;
})

// 8-bit floats. A format is known by the bits of its mantissa: 3, 2 or 0.
KILN_PORTABLE(encode_fp8, (&half_snippet, &bit_cast_snippet, &rounded_float_snippet), unsigned, (T value, int mantissa, bool saturate, bool round_up), {
  // Of the two floats around the value, the odd one rounds as the value itself would.
  float x = float(value);
  if constexpr (sizeof value == 8 || (sizeof value == 4 && T(0.5) == 0)) x = kiln_rounded_float(4, value);
  const unsigned bits = kiln_bit_cast<unsigned>(x), size = bits & 0x7fffffff;
  if (size > 0x7f800000) return mantissa == 0 ? 0xff : 0x7f;
  if (mantissa == 0) {
    const unsigned power = (size + (round_up && size > 0x400000 ? 0x7fffff : 0)) >> 23;
    return saturate && power == 0xff ? 0xfe : power;
  }
  const unsigned bias = mantissa == 3 ? 7 : 15, largest = mantissa == 3 ? 0x7e : 0x7b;
  const int shift = 23 - mantissa;
  const unsigned code = size >> 23 > 127 - bias
      ? ((size + (1u << (shift - 1)) - 1 + (size >> shift & 1)) >> shift) - ((127 - bias) << mantissa)
      : unsigned(rint(fabs(x) * float(1 << (bias - 1) << mantissa)));
  return (code <= largest ? code : saturate ? largest : largest + 1) | bits >> 31 << 7;
})
KILN_PORTABLE(decode_fp8, (&encode_fp8_snippet), float, (T code, int mantissa), {
  if (mantissa == 0) return kiln_bit_cast<float>(code == 0xff ? 0x7fffffff : code == 0 ? 0x400000 : code << 23);
  if (mantissa == 2) return kiln_bit_cast<kiln_Half>((unsigned short)(code << 8));
  const int half = (code & 0x7f) == 0x7f ? 0x7fff : (code & 0x80) << 8 | (code & 0x7f) << 7;
  return float(kiln_bit_cast<kiln_Half>((unsigned short)half)) * 256;
})

#undef KILN_DIVISION
#undef KILN_PORTABLE
#undef KILN_INTRINSIC
#undef KILN_UNPACK
#undef KILN_FUNCTION
// clang-format on
