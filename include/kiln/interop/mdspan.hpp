// Views from and to `mdspan`: the standard library's if it has one, and otherwise the toolkit's.
#pragma once

#include <version>

#ifdef __cpp_lib_mdspan
#include <mdspan>
#elif __has_include(<cuda/std/mdspan>)
#include <cuda/std/array>
#include <cuda/std/mdspan>
#else
#error "kiln: <kiln/interop/mdspan.hpp> needs C++23's <mdspan>, or CCCL on the include path"
#endif

#include <kiln/kiln.hpp>
#include <kiln/runtime/memory/array.hpp>

namespace kiln {
namespace detail {

#ifdef __cpp_lib_mdspan
namespace md = ::std;
#else
namespace md = ::cuda::std;
#endif

/// From any library, with plain pointers and a layout that has strides.
template <class M>
concept StridedMdspan = std::is_pointer_v<typename M::data_handle_type> && M::is_always_strided();

}  // namespace detail

template <detail::StridedMdspan M>
auto view_of(const M& span, detail::SourceLocation where = detail::SourceLocation::current()) {
  detail::Layout<static_cast<int>(M::rank())> layout;
  if constexpr (M::rank() > 0) {
    for (std::size_t axis = 0; axis < M::rank(); ++axis) {
      layout.extents[axis] = static_cast<Index>(span.extent(axis));
      layout.strides[axis] = static_cast<Index>(span.stride(axis));
    }
  }
  return detail::foreign_view(span.data_handle(), layout, where);
}

/// An `mdspan` with `layout_stride`, which allows neither reversed nor broadcast axes.
template <detail::DeviceArray X>
auto to_mdspan(X&& array, detail::SourceLocation where = detail::SourceLocation::current()) {
  namespace md = detail::md;
  const auto view = view_of(std::forward<X>(array));
  constexpr std::size_t rank = decltype(view)::rank;
  using Extents = md::dextents<Index, rank>;
  using Result = md::mdspan<typename decltype(view)::element_type, Extents, md::layout_stride>;

  md::array<Index, rank> extents{}, strides{};
  for (std::size_t axis = 0; axis != rank; ++axis) {
    extents[axis] = view.extents()[axis];
    strides[axis] = view.strides()[axis];
    if (strides[axis] > 0) continue;
    if (extents[axis] > 1 && view.size() != 0) {
      detail::fail<ShapeError>(
          where, {"an mdspan needs positive strides, but these are ",
                  detail::describe(view.strides()), ". Copy the view to a new array first"});
    }
    strides[axis] = 1;
  }
  return Result(view.data(), typename Result::mapping_type(Extents(extents), strides));
}

}  // namespace kiln
