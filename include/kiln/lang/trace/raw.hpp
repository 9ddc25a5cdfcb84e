// The way out of the language: CUDA C++ or PTX, with typed operands.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>

#include <kiln/lang/memory/span.hpp>

namespace kiln {

/// The text for `inline_cuda` or `inline_ptx`. In C++ text, `$0`, `$1`, ... are the operands.
struct RawCode {
  std::string code{};
  /// C++ for the CPU device: an expression, or statements that `return`. Without it, running the
  /// kernel there is a `CompileError`.
  std::optional<std::string> cpu{};
  /// Promises that the result depends on the operands alone and that nothing else happens.
  bool pure = false;
  detail::BracesLocation where{};
};

namespace detail {

enum class RawLanguage { cuda, ptx };

struct RawOperand {
  enum class Passing { copy, constant, immediate, reference, result };
  NodeId node;  ///< For a reference or a part of the result, the address.
  Passing passing = Passing::copy;

  bool is_written() const { return passing >= Passing::reference; }
};

template <class T>
struct InOut {
  Var<T>& place;
};

struct Immediate {
  NodeId constant;
};

template <class T>
RawOperand written_operand(Var<T>& place, RawOperand::Passing passing) {
  return {lower_operation(Op::address, type_of<T*>(), {node_of(place)}, {}), passing};
}

template <class T>
RawOperand raw_operand(InOut<T> operand, bool /*may_write*/) {
  return written_operand(operand.place, RawOperand::Passing::reference);
}

inline RawOperand raw_operand(Immediate operand, bool /*may_write*/) {
  return {operand.constant, RawOperand::Passing::immediate};
}

KILN_API NodeId record_raw(RawLanguage language, const RawCode& raw, const Type& result,
                           std::initializer_list<RawOperand> operands);

/// A variable or an element goes by reference if the code `may_write`, and else as a const copy.
template <class X>
RawOperand raw_operand(X&& operand, bool may_write) {
  if constexpr (KernelValue<X> && std::is_lvalue_reference_v<X>) {
    if constexpr (!std::is_const_v<std::remove_reference_t<X>>) {
      if (may_write) return written_operand(operand, RawOperand::Passing::reference);
    }
    return {node_of(operand), RawOperand::Passing::constant};
  } else if constexpr (AnyValue<X>) {
    return {node_of(std::forward<X>(operand))};
  } else {
    static_assert(
        requires { shape_of(operand); },
        "kiln: raw code takes kernel values, host scalars, and spans, which arrive as pointers");
    return {shape_of(operand).data};
  }
}

template <class T>
struct TupleResult {};

template <class... Parts>
struct TupleResult<std::tuple<Parts...>> {
  using Vars = std::tuple<Var<Parts>...>;
};

template <class T, class... Args>
auto raw_call(RawLanguage language, const RawCode& raw, Args&&... args) {
  Builder::current(raw.where);
  [[maybe_unused]] const bool may_write =
      language == RawLanguage::cuda && (!raw.pure || std::is_void_v<T>);
  if constexpr (std::is_void_v<T>) {
    record_raw(language, raw, types::nothing,
               {raw_operand(std::forward<Args>(args), may_write)...});
  } else if constexpr (requires { typename TupleResult<T>::Vars; }) {
    typename TupleResult<T>::Vars results;
    std::apply(
        [&](auto&... each) {
          record_raw(language, raw, types::nothing,
                     {written_operand(each, RawOperand::Passing::result)...,
                      raw_operand(std::forward<Args>(args), may_write)...});
        },
        results);
    return results;
  } else {
    return Var<T>(FromNode{record_raw(language, raw, type_of<T>(),
                                      {raw_operand(std::forward<Args>(args), may_write)...})});
  }
}

}  // namespace detail

/// An operand of `inline_ptx` that it both reads and writes.
template <class X>
auto inout(X&& place) {
  if constexpr (std::is_same_v<X, Var<element_t<X>>&>) {
    return detail::InOut<element_t<X>>{place};
  } else {
    static_assert(
        detail::always_false<X>,
        "kiln: inout takes a variable or an element that is not const. Copy the value to a Var");
    return detail::Immediate{};
  }
}

/// An operand of `inline_ptx` that is a number in the instruction itself, and not in a register.
template <class X>
detail::Immediate immediate(const X& number, KILN_WHERE) {
  if constexpr (detail::Integer<X>) {
    return {detail::Builder::current(where).constant(detail::type_of<decltype(+number)>(),
                                                     static_cast<std::uint64_t>(number))};
  } else {
    static_assert(detail::always_false<X>,
                  "kiln: immediate takes a host integer. Pass any other value as it is");
    return {};
  }
}

/// CUDA C++ that gives a `T`: an expression, or statements that `return`.
template <class T = void, class... Args>
auto inline_cuda(const RawCode& raw, Args&&... args) {
  return detail::raw_call<T>(detail::RawLanguage::cuda, raw, std::forward<Args>(args)...);
}

/// PTX, in which `%0` is the result, if any, and the operands follow. Types choose the registers.
/// Each part of a `std::tuple` is a result.
template <class T = void, class... Args>
auto inline_ptx(const RawCode& raw, Args&&... args) {
  return detail::raw_call<T>(detail::RawLanguage::ptx, raw, std::forward<Args>(args)...);
}

}  // namespace kiln
