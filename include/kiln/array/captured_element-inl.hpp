#pragma once

#include <kiln/array/captured_element.hpp>
#include <kiln/ast/builder/trace.hpp>
#include <kiln/launch/traced_kernel.hpp>

namespace kiln::detail {

KILN_API NodeId read_as_picked(NodeId place, const PickPoint& picked) {
  Trace& trace = Builder::current().trace();
  if (!trace.made(picked.point) || trace.is_fresh(picked.point)) return place;
  trace.check_visible(picked.point, picked.where);
  return trace.declare(picked.point, {&trace.program.type(place), Role::temporary}, place,
                       picked.where);
}

KILN_API void refuse_temporary(const void* data) {
  demand(Builder::current().trace().allocation_of(data) == nullptr, {},
         {"this uses the result of work on whole arrays, such as sum(x), as a kernel value. That "
          "work would be done once, while tracing. Do it before the lambda, or sum in each thread "
          "with span_of(x).sum()"});
}

KILN_API void change_element(const void* data, const PickPoint* name, bool needs_trace,
                             SourceLocation where, Callback<void()> statement) {
  Trace* const trace = Trace::active();
  if (needs_trace || (trace != nullptr && trace->allocation_of(data) == nullptr)) {
    const Builder builder = Builder::current(where);
    if (name != nullptr && builder.trace().made(name->point)) refuse_named_element(builder.where());
    return statement();
  }
  if (where.file == nullptr) where = trace != nullptr ? trace->where() : SourceLocation::current();
  launch_kernel(*trace_kernel({.name = "assign"}, where, Tracing::each_call, statement),
                {.grid = 1, .block = 1, .origin = {where}}, nullptr);
}

}  // namespace kiln::detail
