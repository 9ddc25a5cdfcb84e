// Several consecutive elements, read or written in one access.
#pragma once

#include <algorithm>
#include <bit>

#include <kiln/ast/build.hpp>
#include <kiln/core/layout.hpp>

namespace kiln::detail {

/// The most bytes that a thread moves with one instruction.
inline constexpr std::size_t widest_word = 16;

/// The bytes of each access that moves `count` elements: one element, if they make no word.
constexpr std::size_t word_size(std::size_t element_size, int count) {
  const std::size_t bytes = std::min(element_size * static_cast<std::size_t>(count), widest_word);
  return std::has_single_bit(element_size) && element_size < bytes ? bytes : element_size;
}

/// Whether the last axis has no gaps, and each row starts at a multiple of `word` bytes.
inline bool has_aligned_rows(const void* data, LayoutRef layout, std::size_t element_size,
                             std::size_t word) {
  if (word == element_size) return true;
  auto offsets = std::bit_cast<std::size_t>(data);
  for (std::size_t axis = 0; axis + 1 < layout.strides.size(); ++axis) {
    if (layout.extents[axis] > 1)
      offsets |= static_cast<std::size_t>(layout.strides[axis]) * element_size;
  }
  return layout.strides.back() == 1 && (offsets & (word - 1)) == 0;
}

namespace types {

inline constexpr Snippet u128_snippet{"word", "typedef uint4 kiln_Word;\n",
                                      "struct alignas(16) kiln_Word { unsigned parts[4]; };\n"};
inline constexpr Type u128{.kind = Type::Kind::library,
                           .name = "kiln_Word",
                           .size = widest_word,
                           .alignment = widest_word,
                           .definition = &u128_snippet};

template <const Type& Word>
inline constexpr Type word_pointer{Type::Kind::pointer, {}, sizeof(void*), alignof(void*), &Word};

}  // namespace types

/// The `bytes` that start at the place `element`, as one place. `bytes` is 2, 4, 8 or 16, and
/// divides the address. `element` has a pointer for its first operand.
inline NodeId make_word(Program& program, NodeId element, std::size_t bytes) {
  using namespace types;
  const Type& pointer = bytes == 2   ? word_pointer<u16>
                        : bytes == 4 ? word_pointer<u32>
                        : bytes == 8 ? word_pointer<u64>
                                     : word_pointer<u128>;
  const SourceLocation where = program[element].where;  // Adding a node moves the others.
  const NodeId start =
      make_operation(program, ops::address, program.type(program[element].operands[0]), {element});
  const NodeId word = make_cast(program, start, pointer);
  return make_operation(program, ops::index, *pointer.element,
                        {word, make_integer(program, i32, 0)}, where);
}

}  // namespace kiln::detail
