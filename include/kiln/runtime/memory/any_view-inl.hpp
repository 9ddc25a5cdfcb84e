#pragma once

#include <algorithm>
#include <cstdlib>
#include <utility>

#include <kiln/runtime/bundle/rehearsal.hpp>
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
  view.kind = Kind::host_scalar;
  return view;
}

KILN_API AnyView& AnyView::operator=(const AnyView& other) {
  if (this == &other) return *this;
  provenance = other.provenance;
  type = other.type;
  rank_ = other.rank_;
  element_size_ = other.element_size_;
  kind = other.kind;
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

KILN_API void AnyView::move_axis(std::size_t from, std::size_t to) {
  for (; from < to; ++from) swap_axes(from, from + 1);
  for (; from > to; --from) swap_axes(from - 1, from);
}

KILN_API void AnyView::insert_axis(std::size_t axis, Index extent, Index stride) {
  set_rank(rank_ + 1);
  extents()[0] = extent;
  strides()[0] = stride;
  move_axis(0, axis);
}

KILN_API void AnyView::remove_axis(std::size_t axis) {
  move_axis(axis, 0);
  set_rank(rank_ - 1);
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
  for (Index& stride : strides()) stride *= parts;
  insert_axis(rank_, parts);
}

KILN_API AnyView row_major_view(const void* data, std::span<const Index> extents,
                                Index element_size, const Provenance& memory, const Type* element) {
  AnyView view({data, {extents, extents}, element_size}, memory, element);
  set_row_major(extents, view.strides());
  return view;
}

KILN_API AnyArray::AnyArray(std::span<const Index> extents, Index element_size,
                            SourceLocation where, const Type* element) {
  const std::size_t bytes = byte_count(extents, static_cast<std::size_t>(element_size), where);
  // A rehearsal takes plans that do not suit its sizes, whose scratch space could be huge.
  const bool is_real = !is_rehearsal() || bytes == 0;
  buffer_ = Buffer(is_real ? bytes : 1, where);
  AnyView::operator=(row_major_view(is_real ? buffer_.data() : unused_addresses(bytes), extents,
                                    element_size, buffer_.provenance(), element));
}

KILN_API std::size_t merge_axes(std::span<AnyView* const> views, std::size_t begin, std::size_t end,
                                AxisOrder order) {
  const AnyView& first = *views.front();
  for (std::size_t axis = begin; order == AxisOrder::memory && axis < end; ++axis) {
    const Index extent = first.extents()[axis], stride = first.strides()[axis];
    std::size_t place = axis;
    while (place > begin && first.strides()[place - 1] < std::abs(stride)) --place;
    for (AnyView* view : views) {
      if (stride < 0) view->slice(axis, extent - 1, extent, -1);
      view->move_axis(axis, place);
    }
  }

  // From the inside out, each axis joins the one after it, or stays.
  for (std::size_t axis = end; axis-- > begin;) {
    const Index extent = first.extents()[axis];
    const auto joins = [&](const AnyView* view) {
      return view->strides()[axis] == view->strides()[axis + 1] * view->extents()[axis + 1];
    };
    if (extent != 1 && (axis + 1 == end || !std::all_of(views.begin(), views.end(), joins)))
      continue;
    for (AnyView* view : views) {
      if (extent != 1) view->extents()[axis + 1] *= extent;
      view->remove_axis(axis);
    }
    --end;
  }
  return end - begin;
}

}  // namespace kiln::detail
