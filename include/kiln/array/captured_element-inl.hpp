#pragma once

#include <kiln/array/captured_element.hpp>
#include <kiln/ast/builder/trace.hpp>
#include <kiln/ast/captures/stale_reads.hpp>
#include <kiln/launch/arguments/captured_values.hpp>
#include <kiln/launch/traced_kernel.hpp>

namespace kiln::detail {

KILN_API NodeId read_picked(const CapturedView& view, const PickPoint& picked) {
  const Builder builder = Builder::current();
  Trace& trace = builder.trace();
  const NodeId place = view.element({});
  if (trace.is_visible(picked.point) && !trace.is_fresh(picked.point)) {
    builder.on_finish<remove_unchanged_marks>();
    const Statement mark{
        .value = builder.apply(Op::unchanged, types::nothing, {trace.program[place].operands[0]}),
        .where = trace.where()};
    trace.statements.insert(picked.point.anchor, mark);
    trace.statements.insert(trace.now().anchor, mark);
  }
  return place;
}

KILN_API void refuse_temporary(const void* data) {
  demand(Builder::current().trace().allocation_of(data) == nullptr, {},
         {"this uses the result of work on whole arrays, such as sum(x), as a kernel value. That "
          "work would be done once, while tracing. Do it before the lambda, or sum in each thread "
          "with span_of(x).sum()"});
}

KILN_API void change_element(const CapturedView& view, const PickPoint* name, bool needs_trace,
                             SourceLocation where, Callback<void()> statement) {
  Trace* const trace = Trace::active();
  const auto is_kernels = [&] {
    return trace->allocation_of(view.array.data) == nullptr ||
           (trace->captured_values != nullptr && trace->captured_values->uses(view.memory.block));
  };
  if (needs_trace || (trace != nullptr && is_kernels())) {
    const Builder builder = Builder::current(where);
    if (name != nullptr && builder.trace().made(name->point)) refuse_named_element(builder.where());
    return statement();
  }
  if (where.file == nullptr) where = trace != nullptr ? trace->where() : SourceLocation::current();
  launch_kernel(*trace_kernel({.name = "assign"}, where, Tracing::each_call, statement),
                {.grid = 1, .block = 1, .origin = {where}}, nullptr);
}

}  // namespace kiln::detail
