// The GPU's approximations of `float` functions. The host and the CPU device use the full ones.
#pragma once

#include <type_traits>
#include <utility>

#include <kiln/lang/math/parts.hpp>

// clang-format off
/// CUDA has a name for each of these,
#define KILN_FAST_MATH(X) X(sin, 1) X(cos, 1) X(tan, 1) X(exp, 1) X(exp10, 1) X(log, 1) X(log2, 1) X(log10, 1) X(pow, 2)
/// and PTX an instruction for each of these.
#define KILN_FAST_INSTRUCTIONS(X) \
  X(exp2, "ex2.approx.ftz", exp2(x)) X(tanh, "tanh.approx", tanh(x)) X(sqrt, "sqrt.approx.ftz", sqrt(x)) \
  X(rsqrt, "rsqrt.approx.ftz", float(1 / sqrt(double(x)))) X(rcp, "rcp.approx.ftz", 1 / x)
// clang-format on

namespace kiln {
namespace detail {
namespace math {

#define KILN_DECLARE(name, count) "#define __" #name "f " #name "f\n"
inline constexpr Snippet fast_snippet{
    "fast",
    "",
    KILN_FAST_MATH(KILN_DECLARE)
        KILN_DECLARE(sincos, 1) "inline float __fdividef(float x, float y) { return x / y; }\n",
    {&c_library, &sincos_snippet}};
#undef KILN_DECLARE

#define KILN_OPERATION(name, count)        \
  inline constexpr Operation fast_##name = \
      function("fast_" #name, "__" #name "f($*)", fast_snippet);
KILN_FAST_MATH(KILN_OPERATION)
#undef KILN_OPERATION
inline constexpr Operation fast_divide = function("fast_divide", "__fdividef($*)", fast_snippet);
inline constexpr Snippet fast_sincos_snippet{"fast_sincos",
                                             R"(
__device__ inline kiln_Pair<float, float> kiln_fast_sincos(float x) {
  kiln_Pair<float, float> r;
  __sincosf(x, &r.first, &r.second);
  return r;
}
)",
                                             {},
                                             {&pair_snippet, &fast_snippet}};
inline constexpr Operation fast_sincos =
    function("fast_sincos", "kiln_fast_sincos($*)", fast_sincos_snippet);

}  // namespace math

#define KILN_OPERATION(name, instruction, value)                                           \
  KILN_DEFINE_INTRINSIC(fast_##name, &math::c_library, T, (T x),                           \
                        "{ asm(\"" instruction ".f32 %0, %0;\" : \"+f\"(x)); return x; }", \
                        { return value; })
KILN_FAST_INSTRUCTIONS(KILN_OPERATION)
#undef KILN_OPERATION

/// A 16-bit float stays one. All else is a `float`, but a kernel's `double` is not narrowed
/// unasked.
template <class... Xs>
struct FastReal {
  static_assert(!((KernelValue<Xs> && std::is_same_v<element_t<Xs>, double>) || ...),
                "kiln: the fast:: functions take float, Half, BFloat16 and integers. For a double, "
                "use the full function, or cast<float>(x)");
  using type = std::conditional_t<HalfFloat<Real<Xs...>>, Real<Xs...>, float>;
};

template <const Operation& Op, class Host, class... Xs>
auto call_fast(Host host, SourceLocation where, Xs&&... operands) {
  return call_as<Op, typename FastReal<Xs...>::type>(host, where, std::forward<Xs>(operands)...);
}

}  // namespace detail

namespace fast {

#define KILN_FUNCTION(name, count) \
  KILN_DEFINE_MATH_##count(name, Scalars, kiln::name, detail::call_fast<detail::math::fast_##name>)
#define KILN_INSTRUCTION(name, instruction, value)                      \
  KILN_DEFINE_MATH_1(name, Scalars, detail::portable::kiln_fast_##name, \
                     detail::call_fast<detail::math::fast_##name>)
KILN_FAST_MATH(KILN_FUNCTION)
KILN_FAST_INSTRUCTIONS(KILN_INSTRUCTION)
#undef KILN_INSTRUCTION
#undef KILN_FUNCTION

template <detail::Scalars X, detail::Scalars Y>
auto divide(X&& x, Y&& y, KILN_WHERE) {
  return detail::call_fast<detail::math::fast_divide>([](float a, float b) { return a / b; }, where,
                                                      std::forward<X>(x), std::forward<Y>(y));
}

template <detail::Scalars X>
auto sincos(X&& x, KILN_WHERE) {
  using T = typename detail::FastReal<X>::type;
  return detail::call_pair<detail::math::fast_sincos, T>(KILN_ON_HOST(kiln::sincos), where,
                                                         std::forward<X>(x));
}

}  // namespace fast
}  // namespace kiln
