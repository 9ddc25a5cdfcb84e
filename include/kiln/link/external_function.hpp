// `external_function`: a device function that is defined in linked code.
#pragma once

#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <kiln/lang/control/function_parts.hpp>
#include <kiln/lang/control/raise.hpp>
#include <kiln/lang/memory/span.hpp>
#include <kiln/link/linkable.hpp>
#include <kiln/link/prototype.hpp>

namespace kiln {

struct ExternalOptions {
  /// The function returns an `int` that is 0 for success, and stores its result through a first
  /// parameter, as those written for Numba do. Any other status is an `Error` from the kernel.
  bool returns_status = false;
  /// The function waits for the whole grid, with cooperative groups. A kernel that calls it is
  /// launched as one that calls `grid_sync` is.
  bool cooperative = false;
};

namespace detail {

/// A pointer or a reference is passed as an address, and all else by value.
template <class P>
const Type& passed_type() {
  using Target = std::remove_cv_t<std::remove_pointer_t<std::remove_reference_t<P>>>;
  if constexpr (std::is_void_v<P>) {
    return types::nothing;
  } else if constexpr (!Storable<Target>) {
    static_assert(always_false<P>,
                  "kiln: an external function takes and returns types that kernels can hold, and "
                  "takes pointers and references to them");
    return types::nothing;
  } else if constexpr (std::is_pointer_v<P> || std::is_reference_v<P>) {
    return type_of<Target*>();
  } else {
    return type_of<Target>();
  }
}

template <class T, int N>
NodeId pointer_to_elements(const Span<T, N>& span) {
  if constexpr (N > 0) {
    Var<Index> packed = 1;
    for (int axis = N - 1; axis >= 0; --axis) {
      if_(span.stride(axis) != packed && span.extent(axis) > 1 && span.size() > 0, [] {
        throw_<ShapeError>(
            "this span has gaps or is out of order, so it cannot be passed as a pointer");
      });
      if (axis > 0) packed *= span.extent(axis);
    }
  }
  return shape_of(span).data;
}

template <class P, class X>
NodeId external_argument(X&& argument) {
  using Target = std::remove_pointer_t<std::remove_reference_t<P>>;
  using T = std::remove_cv_t<Target>;
  if constexpr (std::is_pointer_v<P>) {
    constexpr bool suits = requires { Span<Target, Plain<X>::rank>(argument); };
    static_assert(suits,
                  "kiln: a pointer parameter takes a Span of its type. To pass one variable or "
                  "element, declare the parameter as a reference");
    if constexpr (suits) return pointer_to_elements(argument);
  } else if constexpr (std::is_reference_v<P> && !std::is_const_v<Target>) {
    static_assert(std::is_convertible_v<X, Var<T>&>,
                  "kiln: a reference parameter takes a variable or an element of its own type that "
                  "can be written");
    return Builder::current().apply(Op::address, type_of<T*>(), {node_of(argument)});
  } else {
    static_assert(ConvertsTo<X, T>,
                  "kiln: this argument does not convert to the external function's parameter");
    // A const reference is the caller's own value, unless that must be converted.
    const NodeId node = node_as<T>(std::forward<X>(argument));
    const bool is_own = std::is_reference_v<P> &&
                        std::is_convertible_v<std::add_pointer_t<X>, const Var<T>*> &&
                        std::is_lvalue_reference_v<X>;
    const NodeId value = is_own ? node : Builder::current().snapshot(node);
    return std::is_reference_v<P> ? Builder::current().apply(Op::address, type_of<T*>(), {value})
                                  : value;
  }
  return no_node;
}

KILN_API NodeId record_external_call(const Prototype& prototype, const std::vector<Linkable>& code,
                                     NodeIds arguments);

/// Calls a function with `returns_status`, and raises an error unless the status is 0.
KILN_API NodeId record_checked_call(const Prototype& prototype, const std::vector<Linkable>& code,
                                    NodeIds arguments);

}  // namespace detail

template <class Signature>
class ExternalFunction;

/// Call it in a kernel or a device function. A `T*` takes a span, and a `T&` a variable or element.
template <class Result, class... Params>
class ExternalFunction<Result(Params...)>
    : public detail::KnowsCallSite<ExternalFunction<Result(Params...)>> {
  static_assert(
      !std::is_pointer_v<Result> && !std::is_reference_v<Result>,
      "kiln: an external function returns a value. Return an index in place of a pointer");

 public:
  ExternalFunction(std::string name, std::vector<Linkable> code, ExternalOptions options,
                   detail::SourceLocation where)
      : prototype_{std::move(name),
                   {&detail::passed_type<Result>(), &detail::passed_type<Params>()...},
                   where,
                   options.cooperative},
        code_(std::move(code)),
        returns_status_(options.returns_status) {
    detail::check_symbol(prototype_.name, where);
    if (!options.returns_status) return;
    // Even a function with no result takes a pointer for it.
    using Stored = std::conditional_t<std::is_void_v<Result>, std::int64_t, Result>;
    prototype_.types[0] = &detail::type_of<Stored*>();
    prototype_.types.insert(prototype_.types.begin(), &detail::types::i32);
  }

 private:
  friend detail::KnowsCallSite<ExternalFunction>;

  template <class... Args>
  auto call(Args&&... args) const {
    using namespace detail;
    NodeIds arguments;
    if constexpr (sizeof...(Args) != sizeof...(Params)) {
      static_assert(always_false<Args...>,
                    "kiln: give one argument for each parameter of the external function");
    } else {
      arguments = {external_argument<Params>(std::forward<Args>(args))...};
    }
    const auto record = returns_status_ ? record_checked_call : record_external_call;
    [[maybe_unused]] const NodeId result = record(prototype_, code_, std::move(arguments));
    if constexpr (!std::is_void_v<Result>) return Var<Result>(FromNode{result});
  }

  detail::Prototype prototype_;
  std::vector<Linkable> code_;
  bool returns_status_;
};

/// Declares the function with this symbol. A kernel that calls it links `code`, each piece once.
template <class Signature>
ExternalFunction<Signature> external_function(
    std::string name, std::vector<Linkable> code, ExternalOptions options = {},
    detail::SourceLocation where = detail::SourceLocation::current()) {
  return {std::move(name), std::move(code), options, where};
}

}  // namespace kiln
