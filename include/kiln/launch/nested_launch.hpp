// A launch from inside a lambda that is being traced. It may change only arrays of that trace.
#pragma once

#include <bit>

#include <kiln/ast/analysis/memory_access.hpp>
#include <kiln/core/abi/argument.hpp>
#include <kiln/core/trace_context.hpp>

namespace kiln::detail {

[[gnu::cold, gnu::noinline]] inline void check_nested_launch(TraceContext& trace,
                                                             const Program& program,
                                                             ArgumentList arguments,
                                                             SourceLocation where) {
  trace.check_work(where);
  for_each_node(program, [&](NodeId, const Node& node) {
    if (node.is(Op::print)) trace.refuse("this launches a kernel that prints,", where);
  });
  const MemoryAccess access(program);
  if (access.writes_computed)
    trace.refuse("this launches a kernel that writes through a raw pointer,", where);
  for (const auto& [address, use] : access.constants) {
    if (use == Use::write) trace.check_write(std::bit_cast<const void*>(address), where);
  }
  const std::vector<Parameter>& parameters = program.kernel().parameters;
  for (std::size_t k = 0; k < parameters.size(); ++k) {
    // A tensor map's bytes are no view. It was checked when it was made.
    if (access.parameters[k] != Use::write || parameters[k].is_stored_to) continue;
    const ViewRef view = unpack_view(arguments[k], parameters[k].axes(), 1);
    if (element_count(view.layout.extents) != 0) trace.check_write(view.data, where);
  }
}

}  // namespace kiln::detail
