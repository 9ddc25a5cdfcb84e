// An array expression with its types erased: what a copy, a fill or an algorithm reads.
#pragma once

#include <span>

#include <kiln/launch/loops/call_sites.hpp>
#include <kiln/launch/loops/parallel_loop.hpp>
#include <kiln/runtime/memory/any_view.hpp>
#include <kiln/runtime/memory/array.hpp>

namespace kiln::detail {

struct LazyReduction;

/// Refers to an expression and to its leaves, which the functions below change in place.
struct Input {
  /// The arrays and the scalars, from left to right, each with its `type`.
  std::span<AnyView> leaves{};
  /// Traces one element, given a node for the value of each leaf. If null, there is one leaf, and
  /// that is the element.
  NodeId (*evaluate)(const void* expression, const NodeId* leaves) = nullptr;
  const void* expression = nullptr;
  CallSites* sites = nullptr;  ///< Null if a function in the expression has state.
  /// Null unless the expression has user code. Throws if a part of the expression would be
  /// computed again for several of `size` elements, and that would show.
  void (*check_broadcast)(const void* expression, Index size, SourceLocation where) = nullptr;
  const Type* type = nullptr;  ///< Of the elements. Only the algorithms need it.
  /// The reductions in the expression, inner ones first. Their results are leaves that
  /// stay unused until `settle_reductions` has run.
  LazyReduction* reductions = nullptr;
  std::size_t reduction_count = 0;

  bool has_user_code() const { return check_broadcast != nullptr; }
};

/// The indices of the element that is `position` places from the start, in row-major order. It
/// divides in the type of `position`.
KILN_API NodeIds unravel_node(NodeId position, const NodeIds& extents);

/// Broadcasts each shaped leaf to `extents`. Throws if a leaf does not fit them, or if the current
/// device cannot use it.
KILN_API void broadcast_leaves(Input& input, std::span<const Index> extents, SourceLocation where);

/// Whether writing `to` could change what another index of a leaf reads.
KILN_API bool may_alias(const AnyView& to, const Input& input, bool may_be_in_place);

/// Evaluates an input with no reductions into `to`, whose `type` it has. The two may overlap unless
/// `is_new`.
KILN_API void assign_input(AnyView to, Input& input, bool is_new, SourceLocation where);

/// Throws if the array is gone, overlaps itself, or may not change while this thread traces.
KILN_API void check_destination(const ViewRef& view, const Provenance& memory,
                                SourceLocation where);

/// The view of an array that is about to be written.
template <DeviceArray X>
auto destination(X& array, SourceLocation where) {
  const auto view = view_of(array);
  static_assert(!std::is_const_v<typename decltype(view)::element_type>,
                "kiln: cannot write to a const array. In copy(to, from), the first is written");
  check_destination(erased(view), provenance_of(view), where);
  return view;
}

}  // namespace kiln::detail
