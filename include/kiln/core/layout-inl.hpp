#pragma once

#include <algorithm>
#include <cstdlib>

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

KILN_API void require_row_major(LayoutRef layout, const char* user, SourceLocation where) {
  if (is_row_major(layout)) return;
  fail<ShapeError>(where,
                   {user, " needs a contiguous array, but shape ", describe(layout.extents),
                    " has strides ", describe(layout.strides), ". Copy it to a new array first"});
}

/// Infers an extent of -1. Returns whether the shape then has `count` elements.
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

KILN_API void broadcast_with(std::span<Index> extents, std::span<const Index> other,
                             SourceLocation where) {
  const std::span<Index> shared = extents.last(other.size());
  for (std::size_t axis = 0; axis < other.size(); ++axis) {
    if (shared[axis] == other[axis] || shared[axis] == 1 || other[axis] == 1) continue;
    const auto first =
        std::find_if(extents.begin(), extents.end() - 1, [](Index n) { return n != 1; });
    fail<ShapeError>(where, {"cannot broadcast the shapes ", describe({first, extents.end()}),
                             " and ", describe(other),
                             " together: counted from the last axis, extents must be equal or 1"});
  }
  for (std::size_t axis = 0; axis < other.size(); ++axis) {
    if (other[axis] != 1) shared[axis] = other[axis];
  }
}

KILN_API void permute(LayoutRef from, std::span<const Index> axes, std::span<Index> extents,
                      std::span<Index> strides, SourceLocation where) {
  for (std::size_t k = 0; k < axes.size(); ++k) {
    if (axes[k] < 0 || axes[k] >= std::ssize(axes) ||
        std::count(axes.begin(), axes.end(), axes[k]) != 1) {
      fail<ShapeError>(where, {"cannot permute ", describe(from.extents), " by ", describe(axes),
                               ": give each axis from 0 to ", axes.size() - 1, " once"});
    }
    extents[k] = from.extents[static_cast<std::size_t>(axes[k])];
    strides[k] = from.strides[static_cast<std::size_t>(axes[k])];
  }
}

KILN_API void resize_elements(std::span<Index> extents, std::span<Index> strides, Index old_size,
                              Index new_size, SourceLocation where) {
  const auto refuse = [&](const char* reason) {
    fail<ShapeError>(where, {"cannot view shape ", describe(extents), " with strides ",
                             describe(strides), " and elements of ", old_size,
                             " bytes as elements of ", new_size, " bytes: ", reason});
  };
  const bool is_empty = element_count(extents) == 0;
  const std::size_t last = extents.size() - 1;
  if (!is_empty && extents[last] != 1 && strides[last] != 1)
    refuse("the last axis must have a stride of 1. Copy it to a new array first");
  if (extents[last] * old_size % new_size != 0)
    refuse("the last axis must hold a whole number of them");
  for (std::size_t axis = 0; axis < last; ++axis) {
    if (!is_empty && extents[axis] != 1 && strides[axis] * old_size % new_size != 0)
      refuse("rows must be a whole number of them apart");
  }
  for (Index& stride : strides) stride = stride * old_size / new_size;
  extents[last] = extents[last] * old_size / new_size;
  strides[last] = 1;
}

/// Whether steps along the axes in the mask `axes` can add up to `distance`. Unless `has_moved`,
/// at least one must be taken. The longest stride goes first, which constrains the others.
inline bool can_travel(LayoutRef layout, std::uint64_t axes, Index distance, bool has_moved) {
  if (axes == 0) return has_moved && distance == 0;
  std::size_t longest = 0;
  Index stride = -1;
  Index range = 0;
  for (std::size_t axis = 0; axis < layout.extents.size(); ++axis) {
    if ((axes >> axis & 1) == 0) continue;
    const Index length = std::abs(layout.strides[axis]);
    range += (layout.extents[axis] - 1) * length;
    if (length > stride) longest = axis, stride = length;
  }
  const Index most = layout.extents[longest] - 1;
  range -= most * stride;
  const Index last = std::min(most, (distance + range) / stride);
  for (Index steps = std::max(has_moved ? -most : 0, (distance - range) / stride); steps <= last;
       ++steps) {
    if (can_travel(layout, axes & ~(std::uint64_t{1} << longest), distance - steps * stride,
                   has_moved || steps != 0))
      return true;
  }
  return false;
}

inline bool overlaps_itself(LayoutRef layout) {
  if (element_count(layout.extents) == 0) return false;
  std::uint64_t axes = 0;
  for (std::size_t axis = 0; axis < layout.extents.size(); ++axis) {
    if (layout.extents[axis] == 1) continue;
    if (layout.strides[axis] == 0) return true;
    axes |= std::uint64_t{1} << axis;
  }
  return can_travel(layout, axes, 0, false);
}

KILN_API void require_distinct_elements(LayoutRef layout, SourceLocation where) {
  if (!overlaps_itself(layout)) return;
  fail<ShapeError>(
      where,
      {"cannot write to a view of shape ", describe(layout.extents), " with strides ",
       describe(layout.strides),
       ", because it overlaps itself. Write to the array that it was made from, or to a copy"});
}

}  // namespace kiln::detail
