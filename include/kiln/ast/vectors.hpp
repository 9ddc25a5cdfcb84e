// Vector accesses: several consecutive elements, read or written by one instruction.
#pragma once

#include <algorithm>
#include <bit>

#include <kiln/ast/build.hpp>
#include <kiln/core/layout.hpp>

namespace kiln::detail {

/// The most bytes that a thread moves with one instruction.
inline constexpr std::size_t widest_vector = 16;

/// What a GPU's caches read and write at once.
inline constexpr Index sector_bytes = 32;
/// What a GPU's caches look up at once.
inline constexpr int cache_line_bytes = 128;

/// The bytes of each access that moves `count` elements: one element, if they make no vector.
constexpr std::size_t vector_bytes(std::size_t element_size, int count) {
  const std::size_t bytes = std::min(element_size * static_cast<std::size_t>(count), widest_vector);
  return std::has_single_bit(element_size) && element_size < bytes ? bytes : element_size;
}

/// Whether the last axis has no gaps, and each row starts at a multiple of `bytes_each` bytes.
inline bool has_aligned_rows(const void* data, LayoutRef layout, std::size_t element_size,
                             std::size_t bytes_each) {
  if (bytes_each == element_size) return true;
  auto offsets = std::bit_cast<std::size_t>(data);
  for (std::size_t axis = 0; axis + 1 < layout.strides.size(); ++axis) {
    if (layout.extents[axis] > 1)
      offsets |= static_cast<std::size_t>(layout.strides[axis]) * element_size;
  }
  return layout.strides.back() == 1 && (offsets & (bytes_each - 1)) == 0;
}

/// The `bytes` that start at the place `element`, as one place. `bytes` is 2, 4, 8 or 16, and
/// divides the address. `element` has a pointer for its first operand.
inline NodeId make_vector_place(Program& program, NodeId element, std::size_t bytes) {
  const Type& vector = bytes == widest_vector ? types::vector128 : types::integer(bytes, false);
  const SourceLocation where = program[element].where;  // Adding a node moves the others.
  const NodeId start =
      make_operation(program, Op::address, program.type(program[element].operands[0]), {element});
  return make_operation(
      program, Op::index, vector,
      {make_cast(program, start, pointer_to(vector)), make_integer(program, types::i32, 0)}, where);
}

}  // namespace kiln::detail
