// The reference's memory, which notices races and reads of what was never written.
#pragma once

#include <algorithm>

#include "codegen/random/program.hpp"

namespace random_programs {

/// Who touches memory, and how many barriers have passed.
struct Visit {
  static constexpr Index nobody = -1, several = -2;

  Index thread = nobody, block = nobody;
  int phase = 0;

  bool races_with(const Visit& now) const {
    return thread != nobody && thread != now.thread && (block != now.block || phase == now.phase);
  }
};

class Cell {
 public:
  Cell() = default;
  explicit Cell(Number initial) : content_(initial) {}

  Result read(const Visit& now) {
    const Index block = read_.block == now.block ? now.block : Visit::several;
    read_ = read_.races_with(now) ? Visit{Visit::several, block, now.phase} : now;
    return written_.races_with(now) ? Result{} : content_;
  }

  /// Returns whether that was defined.
  bool write(Number value, const Visit& now) {
    content_ = value;
    return !std::exchange(written_, now).races_with(now) && !read_.races_with(now);
  }

  Number content() const { return content_.value_or(Number{}); }

 private:
  Result content_;
  Visit written_, read_;
};

using Cells = std::vector<Cell>;

/// A span of rank 1.
struct Line {
  Cells* cells = nullptr;
  Index first = 0, size = 0, stride = 1;

  /// Null if it is out of bounds.
  Cell* at(Wide index) const {
    if (index < 0 || index >= size) return nullptr;
    return &cells->at(static_cast<std::size_t>(first + index * stride));
  }

  /// By NumPy's rules.
  Line slice(std::optional<Index> start, std::optional<Index> stop, Index step) const {
    const Index low = step > 0 ? 0 : -1;
    const Index high = size + low;
    const auto resolve = [&](Index bound) {
      return std::clamp(bound < 0 ? bound + size : bound, low, high);
    };
    const Index from = start ? resolve(*start) : step > 0 ? low : high;
    const Index to = stop ? resolve(*stop) : step > 0 ? high : low;
    Index count = 0;
    for (Index k = from; step > 0 ? k < to : k > to; k += step) ++count;
    return {cells, first + from * stride, count, stride * step};
  }
};

}  // namespace random_programs
