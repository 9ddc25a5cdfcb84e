// From typed expressions, operations and outputs to the forms that compiled functions take.
#pragma once

#include <climits>

#include <kiln/array/expression.hpp>
#include <kiln/array/input.hpp>

namespace kiln::detail {

/// The `Axis` of an algorithm that was given none. It takes all elements in row-major order.
inline constexpr int all_axes = INT_MIN;

template <int Axis, class E>
constexpr bool check_axis() {
  static_assert(Axis == all_axes || (Axis >= 0 && Axis < rank_of<E>),
                "kiln: this array has no such axis. Axes are counted from 0 to the rank - 1");
  return true;
}

/// The shape that all the arrays in an expression broadcast to.
template <class E>
Indices<rank_of<E>> extents_of(SourceLocation where, const E& expression) {
  Indices<rank_of<E>> extents{};
  extents.fill(1);
  for_each_leaf(expression, [&]<class Leaf>(const Leaf& leaf) {
    if constexpr (rank_of<Leaf> != 0) broadcast_with(extents, layout_of(leaf).extents, where);
  });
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

/// An `Input` that holds its leaves. Its elements are those of `E`, converted to `Result`. `Key`
/// are the other types that the caller's kernels depend on.
template <class E, class Result = element_t<E>, class... Key>
class ErasedInput : public Input {
 public:
  explicit ErasedInput(const E& given)
      : Input{.leaves = leaves_,
              .expression = std::addressof(given),
              .sites = call_sites<(!Composite<E> || is_stateless<E>), ErasedInput>(),
              .type = &type_of<Result>()} {
    AnyView* next = leaves_;
    for_each_leaf(given, [&]<class Leaf>(const Leaf& leaf) {
      if constexpr (HostValue<Leaf>) {
        *next++ = AnyView::scalar(std::addressof(leaf), type_of<Leaf>(), sizeof leaf);
      } else {
        *next++ = {leaf, &type_of<element_t<Leaf>>()};
      }
    });
    if constexpr (Composite<E> || !std::is_same_v<Result, element_t<E>>) {
      evaluate = [](const void* erased, const NodeId* values) {
        return node_of(
            kiln::cast<Result>(detail::evaluate(*static_cast<const E*>(erased), values)));
      };
    }
    if constexpr (UserExpression<E>) {
      check_broadcast = [](const void* erased, Index size, SourceLocation where) {
        check_broadcast_effects(*static_cast<const E*>(erased), size, where);
      };
    }
  }
  ErasedInput(const ErasedInput&) = delete;
  ErasedInput& operator=(const ErasedInput&) = delete;

 private:
  AnyView leaves_[leaf_count<E>];
};

/// Refuses a part of an expression that is broadcast to `size` elements, and so is computed again
/// for each, if that would show.
template <class X>
void check_broadcast_effects(const X& term, Index size, SourceLocation where) {
  if constexpr (UserExpression<X>) {
    if (element_count(extents_of(where, term)) < size) {
      return require_repeatable(*inspect_input(ErasedInput<X>(term), where),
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

/// Two outputs, whose first `outer` axes have the same extents, may share bytes only at equal
/// indices along those. `names` is what the message calls them.
KILN_API void require_separate_outputs(const ViewRef& a, const ViewRef& b, std::size_t outer,
                                       const char* names, SourceLocation where);

}  // namespace kiln::detail
