#pragma once

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <vector>

#include <kiln/algorithm/expression/erased.hpp>

namespace kiln::detail {

// These traces have a `CallKey::plan` of zeros, which no kernel in the same `CallSites` has.

KILN_API std::shared_ptr<ParallelLoop> inspect_input(const Input& input, SourceLocation where) {
  const auto body = [&] {
    NodeIds values;
    for (const AnyView& leaf : input.leaves)
      values.push_back(declare_any_value(leaf.kind == AnyView::Kind::table ? pointer_to(*leaf.type)
                                                                           : *leaf.type));
    Builder::current().add_parameter(types::i64);  // The loop's index.
    return input.evaluate(input.expression, values.data());
  };
  return trace_for(input.sites, {where}, [&](Tracing tracing) {
    return inspect_function("map", 1, where, tracing, body);
  });
}

KILN_API std::shared_ptr<ParallelLoop> inspect_operation(const Operation& operation, Index calls,
                                                         SourceLocation where) {
  const auto body = [&] {
    const NodeId a = declare_any_value(*operation.type), b = declare_any_value(*operation.type);
    Builder::current().add_parameter(types::i64);  // The loop's index.
    return operation.trace(operation.function, a, b);
  };
  auto function = trace_for(operation.sites, {where}, [&](Tracing tracing) {
    return inspect_function("operation", 1, where, tracing, body);
  });
  require_repeatable(*function,
                     "the operation of a reduction or a scan, which kiln may run more than once on "
                     "the same values. Move it into a map of the input");
  check_accesses(*function, {&calls, 1}, nullptr, where);
  return function;
}

KILN_API bool is_same_leaf(const AnyView& a, const AnyView& b) {
  if (a.kind != b.kind || a.type != b.type) return false;
  if (a.is_host_scalar()) return std::memcmp(a.data(), b.data(), a.type->size) == 0;
  return a.data() == b.data() && std::ranges::equal(a.extents(), b.extents()) &&
         std::ranges::equal(a.strides(), b.strides());
}

/// Whether two arrays whose bytes interleave, as two columns of a matrix do, have any in common. It
/// searches for an index of each at which their elements meet.
class SharedElements {
 public:
  /// With `axis`, only elements of `a` at index 0 along it, and of `b` at later ones.
  SharedElements(const ViewRef& a, const ViewRef& b, std::size_t axis = no_axis)
      : width_(a.element_size + b.element_size - 2),
        target_(b.address() - a.address() - a.element_size + 1) {
    for (std::size_t k = 0; k < a.layout.extents.size(); ++k)
      add(a.layout.strides[k] * a.element_size, k == axis ? 0 : a.layout.extents[k] - 1);
    for (std::size_t k = 0; k < b.layout.extents.size(); ++k) {
      const Index step = b.layout.strides[k] * b.element_size;
      if (k == axis) target_ += step;
      add(-step, b.layout.extents[k] - (k == axis ? 2 : 1));
    }
  }

  /// False too if the strides are so irregular that the search gives up.
  bool exist() { return search(0, target_); }

 private:
  static constexpr std::size_t no_axis = ~std::size_t{0};

  struct Axis {
    Index step, last;
  };

  /// Keeps the steps positive, distinct and descending.
  void add(Index step, Index last) {
    if (step == 0 || last == 0) return;
    if (step < 0) target_ -= step * last;
    step = std::abs(step);
    auto place = axes_.begin();
    while (place != axes_.end() && place->step > step) ++place;
    if (place == axes_.end() || place->step != step) place = axes_.insert(place, {step, 0});
    place->last += last;
  }

  /// Whether the axes from `first` on can add up to between `low` and `low + width_`.
  bool search(std::size_t first, Index low) {
    if (first == axes_.size()) return low <= 0 && low + width_ >= 0;
    const auto [step, last] = axes_[first];
    Index rest = 0, unit = step;
    for (std::size_t k = first + 1; k < axes_.size(); ++k) {
      rest += axes_[k].step * axes_[k].last;
      unit = std::gcd(unit, axes_[k].step);
    }
    const Index high = low + width_;
    if (high < 0 || high - high % unit < low) return false;
    for (Index k = std::max<Index>((low - rest) / step, 0); k <= std::min(high / step, last); ++k) {
      if (--budget_ < 0) return false;
      if (search(first + 1, low - k * step)) return true;
    }
    return false;
  }

  Index width_, target_;
  std::vector<Axis> axes_;
  int budget_ = 1 << 16;
};

KILN_API void require_separate_outputs(const ViewRef& a, const ViewRef& b, std::size_t outer,
                                       const char* names, SourceLocation where) {
  if (!a.bytes().meets(b.bytes())) return;
  bool move_together = true, collide = false;
  for (std::size_t axis = 0; axis < outer; ++axis) {
    if (a.layout.extents[axis] == 1) continue;
    move_together &=
        a.layout.strides[axis] * a.element_size == b.layout.strides[axis] * b.element_size;
    collide |= SharedElements(a, b, axis).exist() || SharedElements(b, a, axis).exist();
  }
  if (collide || (!move_together && SharedElements(a, b).exist())) {
    fail<ShapeError>(where, {names,
                             " share memory at different indices, so each would overwrite "
                             "the other. Give one of them an array of its own"});
  }
}

}  // namespace kiln::detail
