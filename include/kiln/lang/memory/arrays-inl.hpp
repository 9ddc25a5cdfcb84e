#pragma once

#include <cstring>

#include <kiln/ast/builder/trace.hpp>
#include <kiln/lang/memory/arrays.hpp>

namespace kiln::detail {

KILN_API void copy_without_padding(const Type& type, const char* from, char* to) {
  if (type.is_record()) {
    for (const Field& field : type.fields) {
      copy_without_padding(*field.type, from + field.offset, to + field.offset);
    }
  } else if (type.is_array()) {
    for (std::size_t offset = 0; offset < type.size; offset += type.element->size) {
      copy_without_padding(*type.element, from + offset, to + offset);
    }
  } else {
    std::memcpy(to, from, type.size);
  }
}

KILN_API void HostTable::add_extent(std::size_t axis, Index extent) {
  if (axis == extents_.size()) extents_.push_back(extent);
  if (extents_[axis] != extent) {
    fail<TraceError>(where_,
                     {"constant needs rows of one length, but axis ", axis, " has ", extents_[axis],
                      " elements in one place and ", extent, " in another"});
  }
}

KILN_API void HostTable::add_element(const void* element) {
  const Type& type = *pointer_.element;
  bytes_.resize(bytes_.size() + type.size);
  copy_without_padding(type, static_cast<const char*>(element), &bytes_[bytes_.size() - type.size]);
}

// The table is printed as words, because CUDA has no constant expression for a NaN or a half.
KILN_API Shape HostTable::declare(std::size_t rank) const {
  const Builder builder = Builder::current(where_);
  struct Tables {
    std::size_t bytes = 0;
  };
  if ((builder.state<Tables>().bytes += bytes_.size()) > TraceLimits::most_table_bytes) {
    fail<TraceError>(where_, {"this kernel's constant tables pass ", TraceLimits::most_table_bytes,
                              " bytes, which is the limit. A C++ loop runs while tracing: if this "
                              "is in one, make the table before it. Pass a large one as a Span"});
  }
  NodeIds words, extents;
  for (std::size_t offset = 0; offset < bytes_.size(); offset += sizeof(std::uint32_t)) {
    std::uint32_t word = 0;
    std::memcpy(&word, &bytes_[offset], std::min(sizeof word, bytes_.size() - offset));
    words.push_back(builder.constant(types::u32, word));
  }
  for (std::size_t axis = 0; axis < rank; ++axis) {
    extents.push_back(builder.integer(axis < extents_.size() ? extents_[axis] : 0));
  }
  const Variable table{.type = &type_of<std::uint32_t*>(),
                       .role = Role::constant_array,
                       .count = words.size(),
                       .alignment = std::max(pointer_.element->alignment, alignof(std::uint32_t))};
  const NodeId contents = builder.apply(Op::initializer, types::nothing, std::move(words));
  const NodeId data = builder.trace().declare(table, contents);
  return Shape::row_major(builder.convert(data, pointer_), std::move(extents));
}

KILN_API Shape allocate_array(const Type& pointer, NodeIds extents) {
  const Builder builder = Builder::current();
  const NodeId zero = builder.integer(0),
               size = builder.constant(types::i64, pointer.element->size);
  // The checks are statements, so the extents must keep their values across them.
  for (NodeId& extent : extents) extent = builder.snapshot(extent);
  NodeId bytes = builder.convert(size, types::f64);
  for (const NodeId extent : extents) {
    builder.require(Op::require, builder.apply(Op::greater_equal, types::boolean, {extent, zero}),
                    raise_as<ShapeError>, "heap_array cannot make an array with an extent of {}",
                    extent, zero);
    bytes = builder.apply(Op::multiply, types::f64, {bytes, extent});
  }
  const NodeId allocation = builder.trace().declare(
      {&types::allocation}, builder.apply(Op::allocate, types::allocation, {bytes}));
  const NodeId data = builder.perform(builder.apply(Op::allocated, pointer, {allocation}));
  const Shape array = Shape::row_major(data, std::move(extents));
  builder.require(
      Op::require,
      builder.apply(Op::not_equal, types::boolean,
                    {builder.apply(Op::address_bits, types::i64, {data}), zero}),
      raise_as<OutOfMemory>,
      "the heap has no room for {} elements of {} bytes. All threads of a GPU share 8 MiB: pass an "
      "Array as scratch space",
      array.size(), size);
  return array;
}

}  // namespace kiln::detail
