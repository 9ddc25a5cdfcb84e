// From a typed array expression to the `Input` that compiled functions read.
#pragma once

#include <array>

#include <kiln/algorithm/fused_view.hpp>
#include <kiln/array/input.hpp>

namespace kiln::detail {

/// An `Input` that holds its leaves. Its elements are those of `E`, converted to `Result`. `Key`
/// are the other types that the caller's kernels depend on.
template <class E, class Result = element_t<E>, class... Key>
class ErasedInput : public Input {
 public:
  explicit ErasedInput(const E& given)
      : Input{leaves_, trace_element, std::addressof(given),
              call_sites<(!Composite<E> || is_stateless<E>), ErasedInput>()} {
    AnyView* next = leaves_;
    for_each_leaf(given, [&]<class Leaf>(const Leaf& leaf) {
      if constexpr (HostValue<Leaf>) {
        *next++ = AnyView::scalar(std::addressof(leaf), type_of<Leaf>(), sizeof leaf);
      } else {
        *next++ = {leaf, &type_of<element_t<Leaf>>()};
      }
    });
    if constexpr (UserExpression<E>) {
      check_broadcast = [](const void* erased, Index size, SourceLocation where) {
        check_broadcast_effects(*static_cast<const E*>(erased), size, where);
      };
    }
  }
  ErasedInput(const ErasedInput&) = delete;
  ErasedInput& operator=(const ErasedInput&) = delete;

 private:
  static NodeId trace_element(const void* erased, const NodeId* leaves) {
    return node_of(kiln::cast<Result>(detail::evaluate(*static_cast<const E*>(erased), leaves)));
  }

  AnyView leaves_[leaf_count<E>];
};

}  // namespace kiln::detail
