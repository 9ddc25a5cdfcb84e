// From typed expressions, operations and outputs to the forms that compiled functions take.
#pragma once

#include <array>

#include <kiln/algorithm/expression/axes.hpp>
#include <kiln/array/expression.hpp>
#include <kiln/array/input.hpp>

namespace kiln::detail {

/// Visits the shapes that make up an expression's own. Functions that do not keep the shape of
/// their terms have overloads of this, and of `erase_term`.
template <class X>
void for_each_shape(const X& term, SourceLocation where, const auto& visit) {
  if constexpr (Composite<X>) {
    boost::hana::unpack(term.terms,
                        [&](const auto&... terms) { (for_each_shape(terms, where, visit), ...); });
  } else if constexpr (rank_of<X> != 0) {
    visit(term.extents());
  }
}

/// The shape that all the arrays in an expression broadcast to.
template <class E>
Indices<rank_of<E>> extents_of(SourceLocation where, const E& expression) {
  Indices<rank_of<E>> extents{};
  extents.fill(1);
  for_each_shape(expression, where,
                 [&](std::span<const Index> own) { broadcast_with(extents, own, where); });
  return extents;
}

/// The associative operation of a reduction or a scan. It refers to `function`.
struct Operation {
  const Type* type = nullptr;  ///< Of both operands and the result.
  NodeId (*trace)(const void* function, NodeId a, NodeId b) = nullptr;
  const void* function = nullptr;
  CallSites* sites = nullptr;  ///< Null if the function has state.
};

template <class T, class F>
Operation erase_operation(const F& function) {
  const auto trace = [](const void* erased, NodeId a, NodeId b) {
    return node_of((*static_cast<const F*>(erased))(Var<T>(FromNode{a}), Var<T>(FromNode{b})));
  };
  return {&type_of<T>(), trace, &function, call_sites<is_stateless<F>, Operation, F>()};
}

/// A reducer of reduce/reducers.hpp with its types erased. Its functions take and give nodes, and
/// get `combine.function` as their first argument.
struct AnyReducer {
  const char* name = nullptr;
  bool commutes = false;
  bool uses_positions = false;
  bool needs_elements = false;  ///< Whether an empty input is an error.
  NodeId (*identity)() = nullptr;
  /// The state of some elements, whose positions start at `first` and are `step` apart.
  NodeId (*lift)(const void* reducer, const NodeIds& values, NodeId first, NodeId step) = nullptr;
  NodeId (*finish)(const void* reducer, NodeId state, NodeId length, NodeId init) = nullptr;
  Operation combine;           ///< Of two states.
  Operation user_op;           ///< The user's operation that `combine` calls, if there is one.
  const void* init = nullptr;  ///< A host value of that operation's type, if `finish` takes one.
};

/// A reduction inside an expression.
struct LazyReduction {
  Input input;    ///< Some of the expression's leaves. The leaf after them holds the result.
  AnyView shape;  ///< Only the extents matter, which are those of `input`.
  AxisSet axes = 0;
  AnyReducer reducer;
  AnyArray storage;  ///< Of the result, once that has been computed.

  AnyView& result() const { return input.leaves.data()[input.leaves.size()]; }
};

/// Traces a `cast`, which for a struct may run a constructor of the user's.
using Conversion = NodeId (*)(NodeId value);

template <class To, class From>
NodeId trace_conversion(NodeId value) {
  return node_of(kiln::cast<To>(Var<From>(FromNode{value})));
}

// The user's functions are first traced by themselves, so that kiln can refuse what no schedule
// could run, and learn what they do besides giving a value.

/// One element of the input, as the body of a loop of rank 1 that takes no arguments.
KILN_API std::shared_ptr<ParallelLoop> inspect_input(const Input& input, SourceLocation where);

/// Throws if it would show how often the operation runs. It will run at least `calls` times.
KILN_API std::shared_ptr<ParallelLoop> inspect_operation(const Operation& operation, Index calls,
                                                         SourceLocation where);

template <class X>
void check_broadcast_effects(const X& term, Index size, SourceLocation where);

/// `Result` is what the elements are converted to. `Key` are the other types that the caller's
/// kernels depend on.
template <class Result, class... Key, class E>
Input input_of(const E& expression, AnyView* leaves) {
  Input input{.leaves = {leaves, leaf_count<E>},
              .expression = std::addressof(expression),
              .sites = call_sites<(!Composite<E> || is_stateless<E>), Input, E, Result, Key...>(),
              .type = &type_of<Result>()};
  if constexpr (Composite<E> || !std::is_same_v<Result, element_t<E>>) {
    input.evaluate = [](const void* erased, const NodeId* values) {
      return node_of(kiln::cast<Result>(evaluate(*static_cast<const E*>(erased), values)));
    };
  }
  if constexpr (UserExpression<E>) {
    input.check_broadcast = [](const void* erased, Index size, SourceLocation where) {
      check_broadcast_effects(*static_cast<const E*>(erased), size, where);
    };
  }
  return input;
}

template <class X>
inline constexpr std::size_t lazy_count = 0;
template <class F, class... Terms>
inline constexpr std::size_t lazy_count<ArrayExpression<F, Terms...>> =
    (lazy_count<Terms> + ... + 0);

/// Where the next parts of an expression go.
struct Eraser {
  AnyView* leaf;
  LazyReduction* reduction;
  SourceLocation where;
};

template <class X>
void erase_term(const X& term, Eraser& next) {
  if constexpr (Composite<X>) {
    boost::hana::unpack(term.terms, [&](const auto&... terms) { (erase_term(terms, next), ...); });
  } else if constexpr (DeviceArray<X>) {
    *next.leaf++ = {view_of(term), &type_of<element_t<X>>()};
  } else {
    *next.leaf++ = AnyView::scalar(std::addressof(term), type_of<X>(), sizeof term);
  }
}

/// An `Input` that holds its leaves. The parameters are those of `input_of`.
template <class E, class Result = element_t<E>, class... Key>
class ErasedInput : public Input {
 public:
  ErasedInput(const E& given, SourceLocation where)
      : Input(input_of<Result, Key...>(given, leaves_)) {
    reductions = reductions_.data();
    reduction_count = reductions_.size();
    Eraser eraser{leaves_, reductions, where};
    erase_term(given, eraser);
  }
  ErasedInput(const ErasedInput&) = delete;
  ErasedInput& operator=(const ErasedInput&) = delete;

 private:
  AnyView leaves_[leaf_count<E>];
  std::array<LazyReduction, lazy_count<E>> reductions_;
};

/// Whether two leaves are certain to have the same values.
KILN_API bool is_same_leaf(const AnyView& a, const AnyView& b);

/// Computes each reduction inside an input, whose result then is a leaf like any other.
KILN_API void settle_reductions(Input& input, SourceLocation where);

/// Refuses a part of an expression that is broadcast to `size` elements, and so is computed again
/// for each, if that would show.
template <class X>
void check_broadcast_effects(const X& term, Index size, SourceLocation where) {
  if constexpr (UserExpression<X>) {
    if (own_leaf_count<decltype(term.function)> != 0) return;  // Its value is in memory.
    if (element_count(extents_of(where, term)) < size) {
      return require_repeatable(*inspect_input(ErasedInput<X>(term, where), where),
                                "a function whose result is broadcast: it would run more than once "
                                "for each of its elements. Broadcast eval(map(...)) instead");
    }
    boost::hana::unpack(term.terms, [&](const auto&... terms) {
      (check_broadcast_effects(terms, size, where), ...);
    });
  }
}

/// The view of an algorithm's output.
template <DeviceArray To>
auto writable_view(To& to, SourceLocation where) {
  require_usable(provenance_of(view_of(to)), where);
  return destination(to, where);
}

}  // namespace kiln::detail
