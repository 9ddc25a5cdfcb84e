// Refuses two outputs of one algorithm that would overwrite each other.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <vector>

#include <kiln/runtime/memory/any_view.hpp>

namespace kiln::detail {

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

/// Two outputs, whose first `outer` axes have the same extents, may share bytes only at equal
/// indices along those. `names` is what the message calls them.
inline void require_separate_outputs(const ViewRef& a, const ViewRef& b, std::size_t outer,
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
