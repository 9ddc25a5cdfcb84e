// The way out of the language: CUDA C++ or PTX, with typed operands.
#pragma once

#include <optional>
#include <string>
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
  enum class Passing { copy, constant, reference };
  NodeId node;  ///< For a reference, the address.
  Passing passing = Passing::copy;
};

KILN_API NodeId record_raw(RawLanguage language, const RawCode& raw, const Type& result,
                           std::initializer_list<RawOperand> operands);

/// A variable or an element is the caller's own if the code `may_write`, and else is read-only.
template <class X>
RawOperand raw_operand(X&& operand, bool may_write) {
  if constexpr (KernelValue<X> && std::is_lvalue_reference_v<X>) {
    const NodeId place = node_of(operand);
    if (!may_write || std::is_const_v<std::remove_reference_t<X>>)
      return {place, RawOperand::Passing::constant};
    return {lower_operation(Op::address, type_of<element_t<X>*>(), {place}, {}),
            RawOperand::Passing::reference};
  } else if constexpr (AnyValue<X>) {
    return {node_of(std::forward<X>(operand))};
  } else {
    static_assert(
        requires { shape_of(operand); },
        "kiln: raw code takes kernel values, host scalars, and spans, which arrive as pointers");
    return {shape_of(operand).data};
  }
}

template <class T, class... Args>
auto raw_call(RawLanguage language, const RawCode& raw, Args&&... args) {
  Builder::current(raw.where);
  [[maybe_unused]] const bool may_write =
      language == RawLanguage::cuda && (!raw.pure || std::is_void_v<T>);
  if constexpr (std::is_void_v<T>) {
    record_raw(language, raw, types::nothing,
               {raw_operand(std::forward<Args>(args), may_write)...});
  } else {
    return Var<T>(FromNode{record_raw(language, raw, type_of<T>(),
                                      {raw_operand(std::forward<Args>(args), may_write)...})});
  }
}

}  // namespace detail

/// CUDA C++ that gives a `T`: an expression, or statements that `return`.
template <class T = void, class... Args>
auto inline_cuda(const RawCode& raw, Args&&... args) {
  return detail::raw_call<T>(detail::RawLanguage::cuda, raw, std::forward<Args>(args)...);
}

/// PTX, in which `%0` is the result, if any, and the operands follow. Types choose the registers.
template <class T = void, class... Args>
auto inline_ptx(const RawCode& raw, Args&&... args) {
  return detail::raw_call<T>(detail::RawLanguage::ptx, raw, std::forward<Args>(args)...);
}

}  // namespace kiln
