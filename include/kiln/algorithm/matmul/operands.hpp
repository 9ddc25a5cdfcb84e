// Brings matmul's arrays into the form that its kernels take.
#pragma once

#include <cstdlib>

#include <kiln/algorithm/matmul/plan.hpp>
#include <kiln/tile/tensor_map.hpp>

namespace kiln::detail::gemm {

/// Whether the matrices are better walked down their columns than along their rows.
template <class T>
bool is_column_major(const View<T, 3>& view) {
  if (fits_tensor_map(view)) return false;
  if (fits_tensor_map(view.permute(0, 2, 1))) return true;
  if (view.extent(1) == 1 || view.extent(2) == 1) return view.extent(1) > 1;
  return std::abs(view.stride(1)) < std::abs(view.stride(2));
}

/// An axis of one element may have any stride, but kernels step along it past the edge.
template <class T>
View<T, 3> with_plain_strides(const View<T, 3>& view) {
  Layout<3> layout = layout_of(view);
  for (std::size_t axis = 0; axis < 3; ++axis) {
    if (layout.extents[axis] == 1) layout.strides[axis] = axis == 2 ? 1 : 0;
  }
  return {view.data(), layout, residence_of(view)};
}

/// A factor with its contiguous axis last.
template <class T>
class StoredFactor {
 public:
  /// `lines` has a line in each row.
  explicit StoredFactor(View<const T, 3> lines) {
    if (lines.stride(0) == 0) lines = lines.slice(0, 1);
    view = lines;
    if (is_column_major(lines)) turn();
    view = with_plain_strides(view);
    storage.is_aligned = fits_tensor_map(view);
  }

  /// Puts the other axis last.
  void turn() {
    view = view.permute(0, 2, 1);
    storage.is_across = !storage.is_across;
  }

  /// Moves it to scratch memory with aligned rows. That costs little beside the product, and spares
  /// the tensor cores' kernels every other layout.
  void repack(SourceLocation where) {
    // Long rows start on lines of the cache.
    constexpr Index line = 128 / sizeof(T), chunk = chunk_bytes / sizeof(T);
    const Index unit = view.extent(2) > 4 * line ? line : chunk;
    scratch_ = Array<T, 3>(
        {view.extent(0), view.extent(1), blocks_for(view.extent(2), unit) * unit}, where);
    const View<T, 3> packed = kiln::slice<2>(view_of(scratch_), 0, view.extent(2));
    kiln::copy(packed, view, where);
    view = packed;
    storage.is_aligned = fits_tensor_map(view);
  }

  View<const T, 3> view;
  Storage storage;

 private:
  Array<T, 3> scratch_;
};

}  // namespace kiln::detail::gemm
