#pragma once

#include <kiln/ast/builder/trace.hpp>
#include <kiln/launch/arguments/captured_array.hpp>
#include <kiln/launch/arguments/captured_values.hpp>
#include <kiln/runtime/memory/allocation.hpp>

namespace kiln::detail {

/// Two parts of an array, such as `x[j]` and `x[k]`, may be equal in one call and not in the next.
inline bool is_part_of_array(const CapturedView& view) {
  const Allocation* const block = view.memory.block;
  if (block == nullptr) return view.array.layout.extents.empty();
  const auto [first, end] = view.array.bytes();
  return static_cast<std::size_t>(end - first) < block->bytes;
}

inline const Parameter& parameter_for(const CapturedView& view, Trace& trace) {
  if (trace.captured_values == nullptr) {
    fail<TraceError>(trace.where(), {"an exported function cannot capture an array, since no "
                                     "launch of kiln's would pass it. Take it as a T* parameter"});
  }
  trace.note_used_array();
  const std::size_t number =
      trace.captured_values->add_array(view.array, view.memory, *view.pointer.element,
                                       !trace.numbers_may_vary || !is_part_of_array(view));
  if (number == trace.captures.size()) {
    TraceLimits::check_captures(number + 1, trace.where());
    if (number == 0) trace.captures.reserve(CapturedValues::usual_arrays);
    const auto rank = static_cast<int>(view.array.layout.extents.size());
    Parameter& added =
        trace.captures.emplace_back(make_parameter(trace.program, view.pointer, rank));
    added.is_const = added.is_captured = true;
    added.captured_at = trace.where();
    if (Allocation* block = trace.allocation_of(view.array.data))
      trace.captured_values->kept.push_back(Buffer::share(*block, view.memory.space));
  }
  trace.captures[number].is_const &= view.is_const;
  return trace.captures[number];
}

KILN_API Shape CapturedView::shape(SourceLocation where) const {
  Trace& trace = Builder::current(where).trace();
  return Shape::from_parts(make_names(trace.program, parameter_for(*this, trace)));
}

KILN_API NodeId CapturedView::element(std::initializer_list<NodeId> indices) const {
  Trace& trace = Builder::current().trace();
  Program& program = trace.program;
  const Parameter& parameter = parameter_for(*this, trace);
  NodeIds operands(1 + 3 * indices.size(), make_name(program, parameter.first));
  for (unsigned axis = 0; axis < indices.size(); ++axis) {
    operands[1 + 3 * axis] = indices.begin()[axis];
    operands[2 + 3 * axis] = make_name(program, parameter.extent(axis));
    operands[3 + 3 * axis] = make_name(program, parameter.stride(axis));
  }
  return add_node(program, {Op::element, pointer.element, std::move(operands), {}, trace.where()});
}

}  // namespace kiln::detail
