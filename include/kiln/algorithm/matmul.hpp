// `matmul`: the product of matrices, on the fastest units that the device has.
#pragma once

#include <type_traits>

#include <kiln/algorithm/matmul/multiply.hpp>
#include <kiln/launch/arguments/signature.hpp>

namespace kiln {
namespace detail::gemm {

struct NoEpilogue {};

/// The epilogue gets copies, so that it may change them.
template <class Result, class Sum, class F, class... Params>
Var<Result> call_epilogue(const F& epilogue, Var<Sum> sum, Var<Index> batch, Var<Index> row,
                          Var<Index> column, Params... params) {
  using Place = Var<Index>&;
  const auto call = [&] {
    if constexpr (std::is_invocable_v<const F&, Var<Sum>&, Params&...>) {
      return epilogue(sum, params...);
    } else if constexpr (std::is_invocable_v<const F&, Var<Sum>&, Place, Place, Params&...>) {
      return epilogue(sum, row, column, params...);
    } else {
      static_assert(
          std::is_invocable_v<const F&, Var<Sum>&, Place, Place, Place, Params&...>,
          "kiln: the epilogue of matmul takes the sum; then nothing, or its row and "
          "column, or its batch, row and column; and then one parameter for each argument");
      return epilogue(sum, batch, row, column, params...);
    }
  };
  static_assert(NumberValue<decltype(call())>,
                "kiln: the epilogue of matmul must return the number to store");
  const TraceContext::Iteration iteration;
  return Var<Result>(call());
}

/// Calls `use` with the epilogue and its arguments, their types erased.
template <class Result, class Sum, class F, class... Args>
void erase_epilogue(Callback<void(const Epilogue*)> use, SourceLocation where, const F& epilogue,
                    Args&... args) {
  const auto declare = [&](Callback<void(Epilogue::Function)> trace) {
    ArgumentKey key;
    (measure_argument<ParameterOf<Args>>(args, key), ...);
    [[maybe_unused]] const std::size_t* unread = key.data();
    boost::hana::basic_tuple<ParameterOf<Args>...> parameters{
        declare_parameter<ParameterOf<Args>>(unread)...};
    trace([&](FromNode sum, FromNode batch, FromNode row, FromNode column) {
      return node_of(boost::hana::unpack(parameters, [&](auto&... each) {
        return gemm::call_epilogue<Result>(epilogue, Var<Sum>(sum), Var<Index>(batch),
                                           Var<Index>(row), Var<Index>(column), each...);
      }));
    });
  };
  const auto bind = [&](const TracedKernel& kernel, Callback<void(ArgumentList)> run) {
    Signature<ParameterOf<Args>...>::bind(kernel, where, run, args...);
  };
  const Epilogue erased{declare, bind, type_of<Result>(), function_address(epilogue)};
  use(&erased);
}

template <class T>
concept Fp8 = std::is_class_v<T> && is_fp8(description_of<T>);
template <class T>
concept Byte = std::is_same_v<T, std::int8_t> || std::is_same_v<T, std::uint8_t>;

/// The type that the factors are multiplied in, or `void`. Beside an expression, a factor of
/// another type converts as it would in `a * b`.
template <class A, class B>
auto factor_type() {
  using X = element_t<A>;
  using Y = element_t<B>;
  if constexpr (std::is_same_v<X, Y>) {
    return std::type_identity<X>{};
  } else if constexpr (Fp8<X> && Fp8<Y>) {
    return std::type_identity<Half>{};
  } else if constexpr ((Composite<A> || Composite<B>) && requires(Var<X> x, Var<Y> y) { x* y; }) {
    return std::type_identity<
        element_t<decltype(std::declval<Var<X>>() * std::declval<Var<Y>>())>>{};
  } else {
    return std::type_identity<void>{};
  }
}

/// What a factor's kernels depend on. Arrays of any rank share theirs.
template <class X>
using FactorKey = std::conditional_t<Composite<X>, X, element_t<X>>;

template <class C, class A, class B, class F, class... Args>
void multiply(const Target& target, SourceLocation where, C& c, const A& a, const B& b,
              const F& epilogue, Args&... args) {
  using T = typename decltype(factor_type<A, B>())::type;
  using Out = element_t<C>;
  constexpr bool has_epilogue = !std::is_same_v<F, NoEpilogue>;
  constexpr bool has_one_type = Floating<T> || Fp8<T> || Byte<T>;
  constexpr bool holds_sums =
      Floating<Out> || (Byte<T> && Integer<Out> &&
                        (has_epilogue || (std::is_signed_v<Out> && sizeof(Out) >= sizeof(int))));
  constexpr bool has_matrices = C::rank >= 2 && A::rank >= 2 && B::rank >= 2;
  static_assert(has_one_type,
                "kiln: matmul multiplies two arrays of one type, which is float, double, Half, "
                "BFloat16, an fp8 type, int8_t or uint8_t. Convert a factor with cast<T>(x)");
  static_assert(holds_sums || !has_one_type,
                "kiln: the result of matmul is an array of floats, or of int for factors of "
                "integers. To store narrower integers, give an epilogue that scales the sums");
  static_assert(has_matrices,
                "kiln: matmul takes matrices, or batches of them. Reshape a vector to one row or "
                "one column");
  static_assert(!std::is_const_v<typename decltype(view_of(c))::element_type>,
                "kiln: cannot write to a const array. In matmul(c, a, b), the first is written");
  if constexpr (has_one_type && holds_sums && has_matrices) {
    const auto a_extents = extents_of(where, a);
    const auto b_extents = extents_of(where, b);
    ErasedInput<A, T> left(a, where);
    ErasedInput<B, T> right(b, where);
    constexpr bool is_cacheable =
        (is_stateless<F> || FunctionPointer<F>) && !(HasKey<ParameterOf<Args>> || ...) &&
        (!Composite<A> || is_stateless<A>) && (!Composite<B> || is_stateless<B>);
    CallSites* const sites =
        call_sites<is_cacheable, Product, FactorKey<A>, FactorKey<B>, F, ParameterOf<Args>...>();
    const auto run = [&](const Epilogue* erased) {
      run_product(target, {{view_of(c), &type_of<Out>()},
                           {left, a_extents},
                           {right, b_extents},
                           erased,
                           sites,
                           where});
    };
    if constexpr (!has_epilogue) {
      run(nullptr);
    } else if constexpr (Byte<T>) {
      erase_epilogue<std::conditional_t<HalfFloat<Out>, float, Out>, int>(run, where, epilogue,
                                                                          args...);
    } else {
      using Sum = std::conditional_t<std::is_same_v<T, double>, double, float>;
      erase_epilogue<Sum, Sum>(run, where, epilogue, args...);
    }
  }
}

}  // namespace detail::gemm

/// Sets `c` to the product of `a` and `b`. Axes before the last two count matrices, and the
/// factors broadcast along them. A factor may be an expression. Floats of 16 bits or fewer add up
/// in `float`, and bytes in `int`.
void matmul(detail::DeviceArray auto&& c, const detail::Elementwise auto& a,
            const detail::Elementwise auto& b,
            detail::SourceLocation where = detail::SourceLocation::current()) {
  using namespace detail::gemm;
  detail::gemm::multiply(Target::current(), where, c, a, b, NoEpilogue{});
}

/// Multiplies, and stores `epilogue(sum)`, `epilogue(sum, row, column)` or
/// `epilogue(sum, batch, row, column)`. An epilogue with captures is traced again at each call.
void matmul(detail::DeviceArray auto&& c, const detail::Elementwise auto& a,
            const detail::Elementwise auto& b, auto epilogue,
            detail::SourceLocation where = detail::SourceLocation::current()) {
  detail::gemm::multiply(detail::gemm::Target::current(), where, c, a, b, epilogue);
}

/// Passes up to three more arguments to the epilogue, as a kernel would get them. More go in a
/// `std::tuple`. Each number of them has an overload, because no default argument can follow a
/// pack.
void matmul(detail::DeviceArray auto&& c, const detail::Elementwise auto& a,
            const detail::Elementwise auto& b, auto epilogue, auto&& x,
            detail::SourceLocation where = detail::SourceLocation::current()) {
  detail::gemm::multiply(detail::gemm::Target::current(), where, c, a, b, epilogue, x);
}

void matmul(detail::DeviceArray auto&& c, const detail::Elementwise auto& a,
            const detail::Elementwise auto& b, auto epilogue, auto&& x, auto&& y,
            detail::SourceLocation where = detail::SourceLocation::current()) {
  detail::gemm::multiply(detail::gemm::Target::current(), where, c, a, b, epilogue, x, y);
}

void matmul(detail::DeviceArray auto&& c, const detail::Elementwise auto& a,
            const detail::Elementwise auto& b, auto epilogue, auto&& x, auto&& y, auto&& z,
            detail::SourceLocation where = detail::SourceLocation::current()) {
  detail::gemm::multiply(detail::gemm::Target::current(), where, c, a, b, epilogue, x, y, z);
}

}  // namespace kiln
