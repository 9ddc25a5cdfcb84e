#pragma once

#include <algorithm>
#include <utility>

#include <kiln/runtime/memory/any_view.hpp>

namespace kiln::detail {

KILN_API AnyView::AnyView(const ViewRef& view, const Provenance& memory, const Type* element)
    : provenance(memory),
      type(element),
      rank_(view.layout.extents.size()),
      element_size_(view.element_size) {
  words_[0] = view.address();
  for (std::size_t axis = 0; axis < rank_; ++axis) {
    extents()[axis] = view.layout.extents[axis];
    strides()[axis] = view.layout.strides[axis];
  }
}

KILN_API AnyView AnyView::scalar(const void* value, const Type& type, std::size_t size) {
  AnyView view({value, {}, static_cast<Index>(size)}, {}, &type);
  view.is_host_scalar_ = true;
  return view;
}

KILN_API AnyView& AnyView::operator=(const AnyView& other) {
  if (this == &other) return *this;
  provenance = other.provenance;
  type = other.type;
  rank_ = other.rank_;
  element_size_ = other.element_size_;
  is_host_scalar_ = other.is_host_scalar_;
  std::copy_n(other.words_, 1 + 2 * rank_, words_);
  return *this;
}

KILN_API void AnyView::slice(std::size_t axis, Index first, Index count, Index step) {
  words_[0] += first * strides()[axis] * element_size_;
  extents()[axis] = count;
  strides()[axis] *= step;
}

KILN_API void AnyView::swap_axes(std::size_t a, std::size_t b) {
  std::swap(extents()[a], extents()[b]);
  std::swap(strides()[a], strides()[b]);
}

KILN_API void AnyView::set_rank(std::size_t rank) {
  if (rank == rank_) return;
  const AnyView old = *this;
  rank_ = rank;
  for (std::size_t back = 1; back <= rank; ++back) {
    extents()[rank - back] = back <= old.rank_ ? old.extents()[old.rank_ - back] : 1;
    strides()[rank - back] = back <= old.rank_ ? old.strides()[old.rank_ - back] : 1;
  }
}

KILN_API void AnyView::broadcast_to(std::span<const Index> shape, SourceLocation where) {
  if (std::ranges::equal(extents(), shape)) return;
  const AnyView old = *this;
  rank_ = shape.size();
  broadcast(old.layout(), shape, strides(), where);
  std::copy(shape.begin(), shape.end(), extents().begin());
}

KILN_API void AnyView::split_elements(Index part_size) {
  const Index parts = std::exchange(element_size_, part_size) / part_size;
  set_rank(rank_ + 1);
  for (std::size_t axis = 1; axis < rank_; ++axis) {
    strides()[axis] *= parts;
    swap_axes(axis - 1, axis);
  }
  extents().back() = parts;
}

KILN_API AnyView row_major_view(const void* data, std::span<const Index> extents,
                                Index element_size, const Provenance& memory, const Type* element) {
  AnyView view({data, {extents, extents}, element_size}, memory, element);
  set_row_major(extents, view.strides());
  return view;
}

KILN_API AnyArray::AnyArray(std::span<const Index> extents, Index element_size,
                            SourceLocation where, const Type* element)
    : buffer_(byte_count(extents, static_cast<std::size_t>(element_size), where), where) {
  AnyView::operator=(
      row_major_view(buffer_.data(), extents, element_size, buffer_.provenance(), element));
}

KILN_API void merge_axes(AnyView& first, std::span<AnyView> others, AxisOrder order) {
  const auto for_each_view = [&](const auto& visit) {
    for (AnyView& view : others) {
      if (view.rank() != 0) visit(view);
    }
    visit(first);
  };
  const std::size_t rank = first.rank();
  for (std::size_t axis = 0; order == AxisOrder::memory && axis < rank; ++axis) {
    const Index extent = first.extents()[axis];
    if (first.strides()[axis] < 0)
      for_each_view([&](AnyView& view) { view.slice(axis, extent - 1, extent, -1); });
    for (std::size_t k = axis; k > 0 && first.strides()[k - 1] < first.strides()[k]; --k)
      for_each_view([&](AnyView& view) { view.swap_axes(k - 1, k); });
  }

  // From the inside out, each axis joins the last that was kept, or moves next to it.
  std::size_t kept = rank;
  for (std::size_t axis = rank; axis-- > 0;) {
    const Index extent = first.extents()[axis];
    if (extent == 1) continue;
    bool joins = kept < rank;
    for_each_view([&](const AnyView& view) {
      joins = joins && view.strides()[axis] == view.strides()[kept] * view.extents()[kept];
    });
    kept -= joins ? 0 : 1;
    for_each_view([&](AnyView& view) {
      view.extents()[kept] = joins ? view.extents()[kept] * extent : extent;
      if (!joins) view.strides()[kept] = view.strides()[axis];
    });
  }
  for_each_view([&](AnyView& view) {
    view.set_rank(rank - kept);
    if (kept == rank) view.set_rank(1);
  });
}

}  // namespace kiln::detail
