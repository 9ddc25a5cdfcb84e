#pragma once

#include <algorithm>

#include <kiln/core/layout.hpp>

namespace kiln::detail {

KILN_API std::string describe(std::span<const Index> extents) {
  std::string list;
  for (const Index extent : extents) append_item(list, {extent});
  return concat({"{", list, "}"});
}

KILN_API std::size_t byte_count(std::span<const Index> extents, std::size_t element_size,
                                SourceLocation where) {
  auto bytes = static_cast<Index>(element_size);
  bool overflows = false;
  bool is_empty = false;
  for (const Index extent : extents) {
    if (extent < 0) {
      fail<ShapeError>(where, {"the shape ", describe(extents), " has a negative extent"});
    }
    is_empty |= extent == 0;
    overflows |= __builtin_mul_overflow(bytes, extent, &bytes);
  }
  if (overflows && !is_empty) {
    fail<OutOfMemory>(where, {"the size of shape ", describe(extents), " with elements of ",
                              element_size, " bytes overflows 63 bits"});
  }
  return static_cast<std::size_t>(bytes);
}

KILN_API void set_row_major(std::span<const Index> extents, std::span<Index> strides) {
  for (std::size_t axis = 0; axis < extents.size(); ++axis) {
    strides[axis] = element_count(extents.subspan(axis + 1));
  }
}

KILN_API bool is_row_major(LayoutRef layout) {
  if (element_count(layout.extents) == 0) return true;
  Index expected = 1;
  for (std::size_t axis = layout.extents.size(); axis-- > 0;) {
    if (layout.extents[axis] != 1 && layout.strides[axis] != expected) return false;
    expected *= layout.extents[axis];
  }
  return true;
}

/// Gives an extent of -1 the value that makes `count` elements. Returns whether they are `count`.
inline bool infer_extent(std::span<Index> extents, Index count) {
  Index known = 1;
  Index* unknown = nullptr;
  for (Index& extent : extents) {
    if (extent == -1 && unknown == nullptr) {
      unknown = &extent;
    } else if (extent < 0 || __builtin_mul_overflow(known, extent, &known)) {
      return false;
    }
  }
  if (unknown == nullptr) return known == count;
  if (known == 0 || count % known != 0) return false;
  *unknown = count / known;
  return true;
}

KILN_API void reshape(LayoutRef from, std::span<Index> extents, std::span<Index> strides,
                      SourceLocation where) {
  const Index count = element_count(from.extents);
  if (!infer_extent(extents, count)) {
    fail<ShapeError>(where, {"cannot reshape ", describe(from.extents), " to ", describe(extents),
                             ": the new shape must hold exactly ", count, " elements"});
  }
  if (is_row_major(from)) return set_row_major(extents, strides);

  // From the inside out, each new axis is cut from a run of evenly spaced elements.
  std::size_t next = from.extents.size();
  Index run = 1;
  Index stride = 1;
  for (std::size_t axis = extents.size(); axis-- > 0;) {
    while (run % extents[axis] != 0) {
      if (from.extents[--next] == 1) continue;
      if (run == 1) stride = from.strides[next];
      if (from.strides[next] != run * stride) {
        fail<ShapeError>(where, {"cannot reshape ", describe(from.extents), " with strides ",
                                 describe(from.strides), " to ", describe(extents),
                                 " in place; copy it to a new array first"});
      }
      run *= from.extents[next];
    }
    strides[axis] = stride;
    stride *= extents[axis];
    run /= extents[axis];
  }
}

KILN_API void broadcast(LayoutRef from, std::span<const Index> extents, std::span<Index> strides,
                        SourceLocation where) {
  byte_count(extents, 1, where);
  bool fits = from.extents.size() <= extents.size();
  std::fill(strides.begin(), strides.end(), 0);
  for (std::size_t old = 0; fits && old < from.extents.size(); ++old) {
    const std::size_t axis = extents.size() - from.extents.size() + old;
    if (from.extents[old] == extents[axis]) {
      strides[axis] = from.strides[old];
    } else {
      fits = from.extents[old] == 1;
    }
  }
  if (!fits) {
    fail<ShapeError>(where, {"cannot broadcast ", describe(from.extents), " to ", describe(extents),
                             ": counted from the last axis, each extent must be equal or 1"});
  }
}

}  // namespace kiln::detail
