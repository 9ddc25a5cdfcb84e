// What the headers for MPI and for NCCL share.
#pragma once

#include <kiln/array/copy.hpp>
#include <kiln/runtime/memory/memory.hpp>

namespace kiln::detail {

inline int checked_rank(int rank, int size, SourceLocation where) {
  if (rank < 0 || rank >= size) {
    fail<Error>(where, {"there is no rank ", rank, ". This communicator's are 0 to ", size - 1});
  }
  return rank;
}

/// The view of an array that is only read. Without const, it can stand where its staged copy does.
template <DeviceArray X>
auto origin(const X& array) {
  const auto view = view_of(array);
  using T = element_t<X>;
  return View<T, X::rank>(const_cast<T*>(view.data()), layout_of(view), residence_of(view));
}

/// The start of `buffer`, as a contiguous array of the shape of `other`.
template <class T, int N>
View<T, N> packed_like(const View<T, N>& other, Array<std::byte>& buffer) {
  return {reinterpret_cast<T*>(buffer.data()), row_major<N>(other.extents()),
          residence_of(view_of(buffer))};
}

}  // namespace kiln::detail
