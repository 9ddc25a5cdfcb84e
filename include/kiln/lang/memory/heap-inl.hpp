#pragma once

#include <kiln/ast/builder/trace.hpp>
#include <kiln/lang/memory/heap.hpp>

namespace kiln::detail {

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
