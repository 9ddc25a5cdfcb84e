// The shapes that matmul takes, and how any number of leading axes becomes one.
#pragma once

#include <algorithm>
#include <span>

#include <kiln/algorithm/matmul/plan.hpp>
#include <kiln/algorithm/shapes.hpp>
#include <kiln/array/copy.hpp>

namespace kiln::detail::gemm {

using Extents = std::span<const Index>;

/// The axes that count matrices.
inline Extents leading(Extents axes) { return axes.first(axes.size() - 2); }

/// Throws unless the shapes fit together.
inline Sizes checked_sizes(Extents c, Extents a, Extents b, SourceLocation where) {
  const auto refuse = [&](Pieces reason) {
    fail<ShapeError>(where, {"cannot multiply ", describe(a), " by ", describe(b), " into ",
                             describe(c), ": ", concat(reason)});
  };
  const Sizes sizes{element_count(leading(c)), a.last(2)[0], b.back(), a.back()};
  if (b.last(2)[0] != sizes.depth) {
    refuse({"a has ", sizes.depth, " columns, but b has ", b.last(2)[0],
            " rows. To multiply by a transpose, pass its transpose()"});
  }
  if (c.last(2)[0] != sizes.rows || c.back() != sizes.columns)
    refuse({"the product has ", sizes.rows, " rows and ", sizes.columns, " columns"});
  for (const Extents factor : {a, b}) {
    for (std::size_t back = 3; back <= factor.size(); ++back) {
      const Index count = factor.last(back)[0], wanted = back <= c.size() ? c.last(back)[0] : 1;
      if (count != 1 && count != wanted)
        refuse({"a factor has ", count, " matrices along an axis where c has ", wanted,
                ". It needs as many, or 1"});
    }
  }
  return sizes;
}

/// The same matrices with the leading axes of `c`, along which those that it lacks repeat.
template <int Rank, class T, int N>
View<T, Rank> spread(const View<T, N>& view, const Indices<Rank>& c) {
  Layout<Rank> layout{c};
  for (std::size_t back = 1; back <= std::size_t{std::min(N, Rank)}; ++back) {
    if (back > 2 && view.extents()[N - back] == 1) continue;
    layout.extents[Rank - back] = view.extents()[N - back];
    layout.strides[Rank - back] = view.strides()[N - back];
  }
  return {view.data(), layout, residence_of(view)};
}

/// Matrices along one axis. Those that no one stride walks go to scratch memory.
template <class T, int N>
class Batch {
 public:
  Batch(const View<T, N>& matrices, SourceLocation where) : matrices_(matrices) {
    if constexpr (N > 3) {
      if (!is_staged()) return;
      scratch_ = {matrices.extents(), where};
      kiln::copy(scratch_, matrices, where);
    }
  }

  View<T, 3> view() {
    const View<T, N> all = is_staged() ? View<T, N>(view_of(scratch_)) : matrices_;
    const Extents extents = all.extents(), strides = all.strides();
    const Layout<3> layout{{element_count(leading(extents)), extents[N - 2], extents[N - 1]},
                           {*even_spacing(LayoutRef{leading(extents), leading(strides)}),
                            strides[N - 2], strides[N - 1]}};
    return {all.data(), layout, residence_of(all)};
  }

  /// For one that has been written.
  void copy_back(SourceLocation where) const {
    if constexpr (N > 3) {
      if (is_staged()) kiln::copy(matrices_, scratch_, where);
    }
  }

 private:
  bool is_staged() const {
    return !even_spacing(LayoutRef{leading(matrices_.extents()), leading(matrices_.strides())});
  }

  View<T, N> matrices_;
  Array<std::remove_const_t<T>, N> scratch_;
};

}  // namespace kiln::detail::gemm
