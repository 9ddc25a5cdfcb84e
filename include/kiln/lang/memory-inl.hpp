#pragma once

#include <kiln/lang/memory.hpp>

namespace kiln::detail {

KILN_API Shape declare_array(Variable::Role role, const Type& pointer,
                             std::initializer_list<Index> extents, SourceLocation where) {
  Trace& trace = Trace::current(where);
  NodeIds extent_nodes;
  Index bytes = static_cast<Index>(pointer.element->size);
  for (const Index extent : extents) {
    if (extent < 0 || __builtin_mul_overflow(bytes, extent, &bytes) || bytes > INT32_MAX) {
      fail<TraceError>(trace.where(),
                       {"a kernel cannot declare an array of shape ", describe(extents),
                        ". Extents cannot be negative, and the whole must be under 2 GiB"});
    }
    extent_nodes.push_back(trace.integer(extent));
  }
  const Variable array{.type = &pointer,
                       .role = role,
                       .count = static_cast<std::size_t>(element_count(extents)),
                       .alignment = pointer.element->alignment};
  return Shape::row_major(trace.declare(trace.now(), array, no_node, trace.where()),
                          std::move(extent_nodes));
}

}  // namespace kiln::detail
