// `matmul`: the product of matrices, on the fastest units that the device has.
#pragma once

#include <type_traits>

#include <kiln/algorithm/matmul/multiply.hpp>
#include <kiln/launch/arguments/signature.hpp>

namespace kiln {
namespace detail::gemm {

struct NoEpilogue {};

/// The epilogue gets copies, so that it may change them.
template <class Sum, class F, class... Params>
Var<Sum> call_epilogue(const F& epilogue, Var<Sum> sum, Var<Index> batch, Var<Index> row,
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
  return Var<Sum>(call());
}

/// Calls `use` with the epilogue and its arguments, their types erased.
template <class Sum, class F, class... Args>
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
        return gemm::call_epilogue(epilogue, Var<Sum>(sum), Var<Index>(batch), Var<Index>(row),
                                   Var<Index>(column), each...);
      }));
    });
  };
  const auto bind = [&](const TracedKernel& kernel, Callback<void(ArgumentList)> run) {
    Signature<ParameterOf<Args>...>::bind(kernel, where, run, args...);
  };
  constexpr bool is_kept =
      (is_stateless<F> || FunctionPointer<F>) && !(HasKey<ParameterOf<Args>> || ...);
  const Epilogue erased{declare, bind, call_sites<is_kept, Epilogue, F, ParameterOf<Args>...>(),
                        function_address(epilogue)};
  use(&erased);
}

template <class C, class A, class B, class F, class... Args>
void multiply(const Target& target, SourceLocation where, C& c, const A& a, const B& b,
              const F& epilogue, Args&... args) {
  using T = element_t<A>;
  constexpr bool has_one_type =
      std::is_same_v<T, element_t<B>> && Floating<T> && Floating<element_t<C>>;
  constexpr bool has_matrices = C::rank >= 2 && A::rank >= 2 && B::rank >= 2;
  static_assert(has_one_type,
                "kiln: matmul multiplies two arrays of one type, which is float, double, Half or "
                "BFloat16, into an array of any of those. Convert with eval(cast<T>(x))");
  static_assert(has_matrices,
                "kiln: matmul takes matrices, or batches of them. Reshape a vector to one row or "
                "one column");
  static_assert(!std::is_const_v<typename decltype(view_of(c))::element_type>,
                "kiln: cannot write to a const array. In matmul(c, a, b), the first is written");
  if constexpr (has_one_type && has_matrices) {
    const auto run = [&](const Epilogue* erased) {
      multiply_views(target, {view_of(c), &type_of<element_t<C>>()}, {view_of(a), &type_of<T>()},
                     {view_of(b), &type_of<T>()}, erased, where);
    };
    if constexpr (std::is_same_v<F, NoEpilogue>) {
      run(nullptr);
    } else {
      erase_epilogue<std::conditional_t<HalfFloat<T>, float, T>>(run, where, epilogue, args...);
    }
  }
}

}  // namespace detail::gemm

/// Sets `c` to the product of `a` and `b`. Axes before the last two count matrices, and the
/// factors broadcast along them. 16-bit factors add up in `float`.
void matmul(detail::DeviceArray auto&& c, const detail::DeviceArray auto& a,
            const detail::DeviceArray auto& b,
            detail::SourceLocation where = detail::SourceLocation::current()) {
  using namespace detail::gemm;
  detail::gemm::multiply(Target::current(), where, c, a, b, NoEpilogue{});
}

/// The same, but stores `epilogue(sum)`, `epilogue(sum, row, column)` or
/// `epilogue(sum, batch, row, column)`. One with anything in its `[]` is traced again at each call.
void matmul(detail::DeviceArray auto&& c, const detail::DeviceArray auto& a,
            const detail::DeviceArray auto& b, auto epilogue,
            detail::SourceLocation where = detail::SourceLocation::current()) {
  detail::gemm::multiply(detail::gemm::Target::current(), where, c, a, b, epilogue);
}

/// Up to three arguments follow those, as a kernel would get them. More go in a `std::tuple`.
/// Each number of them has an overload, because no default argument can follow a pack.
void matmul(detail::DeviceArray auto&& c, const detail::DeviceArray auto& a,
            const detail::DeviceArray auto& b, auto epilogue, auto&& x,
            detail::SourceLocation where = detail::SourceLocation::current()) {
  detail::gemm::multiply(detail::gemm::Target::current(), where, c, a, b, epilogue, x);
}

void matmul(detail::DeviceArray auto&& c, const detail::DeviceArray auto& a,
            const detail::DeviceArray auto& b, auto epilogue, auto&& x, auto&& y,
            detail::SourceLocation where = detail::SourceLocation::current()) {
  detail::gemm::multiply(detail::gemm::Target::current(), where, c, a, b, epilogue, x, y);
}

void matmul(detail::DeviceArray auto&& c, const detail::DeviceArray auto& a,
            const detail::DeviceArray auto& b, auto epilogue, auto&& x, auto&& y, auto&& z,
            detail::SourceLocation where = detail::SourceLocation::current()) {
  detail::gemm::multiply(detail::gemm::Target::current(), where, c, a, b, epilogue, x, y, z);
}

}  // namespace kiln
