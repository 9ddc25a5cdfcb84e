#pragma once

#include <kiln/ast/checks/local_limit.hpp>
#include <kiln/ast/threads.hpp>
#include <kiln/lang/memory/arrays.hpp>

namespace kiln::detail {
namespace ops {

inline constexpr Operation dynamic_shared_bytes{.name = "dynamic_shared_bytes",
                                                .spelling = "kiln_shared_bytes()",
                                                .needs = &dynamic_shared_bytes_snippet,
                                                .code = Code::dynamic_shared_bytes};

}  // namespace ops

KILN_API Shape declare_array(Variable array, std::initializer_list<Index> extents,
                             SourceLocation where) {
  Trace& trace = Trace::current(where);
  NodeIds extent_nodes;
  Index bytes = static_cast<Index>(array.type->element->size);
  for (const Index extent : extents) {
    if (extent < 0 || __builtin_mul_overflow(bytes, extent, &bytes) || bytes > INT32_MAX) {
      fail<TraceError>(trace.where(),
                       {"a kernel cannot declare an array of shape ", describe(extents),
                        ". Extents cannot be negative, and the whole must be under 2 GiB"});
    }
    extent_nodes.push_back(trace.integer(extent));
  }
  if (array.role == Variable::Role::local_array) trace.on_finish(check_local_limit);
  array.count = static_cast<std::size_t>(element_count(extents));
  return Shape::row_major(trace.declare(trace.now(), std::move(array), no_node, trace.where()),
                          std::move(extent_nodes));
}

KILN_API Shape declare_dynamic_array(Variable array, SourceLocation where) {
  Trace& trace = Trace::current(where);
  const NodeId length = trace.apply(ops::divide, types::u32,
                                    {trace.apply(ops::dynamic_shared_bytes, types::u32, {}),
                                     trace.constant(types::u32, array.type->element->size)});
  return Shape::row_major(trace.declare(trace.now(), std::move(array), no_node, trace.where()),
                          {trace.convert(length, types::i64)});
}

}  // namespace kiln::detail
