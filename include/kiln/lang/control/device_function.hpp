// `device_function`: a real function in the printed source, so it can return early and recurse.
#pragma once

#include <functional>
#include <memory>
#include <tuple>
#include <type_traits>
#include <utility>

#include <kiln/ast/builder/functions.hpp>
#include <kiln/lang/control/function_parts.hpp>

namespace kiln {

/// Leaves the device function that is being traced, with its result.
template <detail::Passable X>
void return_(X&& result, KILN_WHERE) {
  detail::NodeIds nodes;
  detail::Builder::current(where);
  detail::Parts<detail::Plain<X>>::flatten(std::forward<X>(result), nodes);
  detail::record_return(nodes, where);
}

namespace detail {

/// Refers to the result of a `return_if`, which is read after the condition. Since both operands
/// need a conversion, a user's own `return_if` wins.
struct DeferredResult {
  template <Passable X>
  DeferredResult(X&& result)
      : flatten([&result](NodeIds& nodes) {
          Parts<Plain<X>>::flatten(std::forward<X>(result), nodes);
        }) {}

  std::function<void(NodeIds&)> flatten;
};

}  // namespace detail

/// `return_(result)` in the threads for which `condition` holds. Only those evaluate `result`, by
/// the rules for an arm of `select`.
template <class = void>
void return_if(const detail::Condition& condition, const detail::DeferredResult& result,
               KILN_WHERE) {
  using namespace detail;
  const Builder builder = Builder::current(where);
  NodeIds nodes;
  result.flatten(nodes);
  const NodeId test = condition.handle().place(Role::temporary);
  // C++ has evaluated `result` already. A `select` moves that work under the condition.
  for (NodeId& node : nodes) {
    const Type& type = builder.type(node);
    const NodeId zero = type.is_record() || type.is_array()
                            ? builder.assemble(type, {})
                            : builder.convert(builder.integer(0), type);
    node = builder.snapshot(lower_operation(Op::select, type, {test, node, zero}, where));
  }
  record_branch(test, [&] { record_return(nodes, where); }, [] {});
}

namespace detail {

/// The parameter for an argument `X`. A const argument stays const, since it may go by reference.
template <class X>
using ParameterLike =
    std::conditional_t<KernelValue<X> && std::is_const_v<std::remove_reference_t<X>>,
                       const Passed<X>, Passed<X>>;

template <std::size_t K, class X>
struct InPlaceParameter : InPlace<X> {
  InPlaceParameter() : InPlace<X>(NewParameters{}) {}
};

/// Declares the parameters of a function from left to right, as bases are constructed.
template <class Indices, class... Xs>
struct HeldParameters;

template <std::size_t... K, class... Xs>
struct HeldParameters<std::index_sequence<K...>, Xs...> : InPlaceParameter<K, Xs>... {
  template <class F>
  decltype(auto) pass_to(const F& body) {
    return body(static_cast<PassedRef<Xs>>(static_cast<InPlaceParameter<K, Xs>&>(*this).value)...);
  }
};

/// What a call gives, if the lambda returns a `Result`.
template <class Result>
struct Returned {
  static_assert(std::is_void_v<Result>,
                "kiln: a device function returns a value, a span, or a tuple of them");
  using type = void;
};

template <Passable Result>
struct Returned<Result> : std::type_identity<Passed<Result>> {};

template <class F>
concept HasOneSignature = !std::is_class_v<F> || requires { &F::operator(); };

template <class F>
class DeviceFunction : public KnowsCallSite<DeviceFunction<F>> {
  /// Whether the lambda's first parameter is the function itself.
  template <class... Params>
  static constexpr bool takes_self = !std::is_invocable_v<const F&, Params...>;

  template <class... Params>
  static constexpr bool is_callable_with =
      std::disjunction_v<std::is_invocable<const F&, Params...>,
                         std::is_invocable<const F&, const DeviceFunction&, Params...>>;

  template <class... Args>
  static auto result_of() {
    if constexpr (!(Passable<Args> && ...)) {
      static_assert(
          always_false<F>,
          "kiln: a device function takes values, spans, and tuples of them. Capture anything else");
    } else if constexpr (!takes_self<PassedRef<ParameterLike<Args>>...>) {
      return std::invoke_result<const F&, PassedRef<ParameterLike<Args>>...>{};
    } else if constexpr (is_callable_with<PassedRef<ParameterLike<Args>>...>) {
      return std::invoke_result<const F&, const DeviceFunction&,
                                PassedRef<ParameterLike<Args>>...>{};
    } else {
      static_assert(
          always_false<F>,
          "kiln: these arguments do not suit the device function's lambda. Check their number and "
          "types. It takes Var<T> for a number, and spans, tuples and const values by value or by "
          "const reference");
      return std::type_identity<Var<int>>{};
    }
  }

  template <class... Args>
  using WrittenResult = typename decltype(result_of<Args...>())::type;
  template <class... Args>
  using ResultOf = Plain<WrittenResult<Args...>>;

  /// The type under which a trace is cached. Only a generic lambda sees that an argument is const.
  template <class X>
  using SignatureType = std::conditional_t<HasOneSignature<F>, Passed<X>, ParameterLike<X>>;

 public:
  DeviceFunction(F body, FunctionOptions options, SourceLocation where)
      : state_(std::make_shared<State>(FunctionIdentity{std::move(options), where},
                                       std::move(body))) {}

  // There is no move, which would leave a function with no body behind.
  DeviceFunction(const DeviceFunction&) = default;
  DeviceFunction& operator=(const DeviceFunction&) = default;

 private:
  friend KnowsCallSite<DeviceFunction>;

  template <class... Args>
  auto call(Args&&... args) const -> typename Returned<ResultOf<Args...>>::type {
    using Result = ResultOf<Args...>;
    static_assert(
        !holds_reference<WrittenResult<Args...>>,
        "kiln: a device function cannot return a reference. Return a value, a span or a pointer");
    const SourceLocation where = Builder::current().where();
    NodeIds arguments;
    (Parts<Plain<Args>>::flatten(std::forward<Args>(args), arguments), ...);
    const std::uint32_t function =
        find_function(state_, &Signature<SignatureType<Args>...>::identity, [&] {
          if constexpr (is_callable_with<PassedRef<ParameterLike<Args>>...>)
            trace<Result, ParameterLike<Args>...>();
        });
    const NodeIds results = record_call(function, std::move(arguments), where);
    if constexpr (AnyValue<Result>) {
      return Passed<Result>(FromNode{results[0]});
    } else if constexpr (!std::is_void_v<Result>) {
      KnownParts parts{results.data()};
      return Parts<Result>::make(parts);
    }
  }

  struct State : FunctionIdentity {
    State(FunctionIdentity identity, F lambda)
        : FunctionIdentity(std::move(identity)), body(std::move(lambda)) {}
    F body;
  };

  template <class... Params>
  struct KILN_LOCAL Signature {
    static constexpr char identity = 0;  ///< Its address stands for `Params`.
  };

  template <class Result, class... Params>
  void trace() const {
    HeldParameters<std::index_sequence_for<Params...>, Params...> parameters;
    const auto run = [this](PassedRef<Params>... passed) -> decltype(auto) {
      if constexpr (takes_self<PassedRef<Params>...>) {
        return state_->body(*this, passed...);
      } else {
        return state_->body(passed...);
      }
    };
    if constexpr (std::is_void_v<Result>) {
      parameters.pass_to(run);
    } else {
      if constexpr (AnyValue<Result>) {
        set_result(type_of<element_t<Result>>());
      } else {
        set_results([] { InPlaceParameter<0, Result>(); });
      }
      return_(parameters.pass_to(run), {});
    }
  }

  std::shared_ptr<const State> state_;
};

}  // namespace detail

/// Makes a real function of a lambda. Each kernel traces it once for each list of argument types.
/// To recurse, take `self` first and state the result: `[](auto& self, Var<int> n) -> Var<int>`.
template <class F>
detail::DeviceFunction<F> device_function(F body, FunctionOptions options = {}, KILN_WHERE) {
  return {std::move(body), std::move(options), where};
}

}  // namespace kiln
