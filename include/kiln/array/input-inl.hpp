#pragma once

#include <kiln/array/elementwise_kernel.hpp>
#include <kiln/array/input.hpp>
#include <kiln/array/permute_kernel.hpp>
#include <kiln/array/staged_output.hpp>

namespace kiln::detail {

KILN_API void check_destination(const ViewRef& view, const Provenance& memory,
                                SourceLocation where) {
  require_alive(memory, where);
  require_distinct_elements(view.layout, where);
  if (TraceContext* trace = TraceContext::innermost())
    trace->check_write(element_count(view.layout.extents) != 0 ? view.data : nullptr, where);
}

KILN_API NodeIds unravel_node(NodeId position, const NodeIds& extents) {
  const Builder builder = Builder::current();
  const Type& type = builder.type(position);
  NodeIds indices(extents.size(), builder.snapshot(position));
  for (std::size_t axis = extents.size(); axis-- > 1;) {
    const NodeIds operands{indices[axis], builder.convert(extents[axis], type)};
    indices[axis] = builder.perform(builder.apply(Op::modulo, type, operands));
    indices[axis - 1] = builder.perform(builder.apply(Op::divide, type, operands));
  }
  for (NodeId& index : indices) index = builder.convert(index, types::i64);
  return indices;
}

KILN_API void broadcast_leaves(Input& input, std::span<const Index> extents, SourceLocation where) {
  for (AnyView& leaf : input.leaves) {
    if (leaf.is_shaped()) leaf.broadcast_to(extents, where);
    if (leaf.has_memory()) require_usable(leaf.provenance, where);
  }
}

KILN_API bool may_alias(const AnyView& to, const Input& input, bool may_be_in_place) {
  const ViewRef output = to.ref();
  const ByteRange bytes = output.bytes();
  for (const AnyView& leaf : input.leaves) {
    const bool is_in_place = may_be_in_place && leaf.kind == AnyView::Kind::array &&
                             output.has_same_elements(leaf.ref());
    if (leaf.has_memory() && !is_in_place && bytes.meets(leaf.ref().bytes())) return true;
  }
  return false;
}

/// The leaves have the shape of `to`, which is not empty.
inline void plan_assignment(AnyView to, Input& input, bool is_new, SourceLocation where) {
  const auto run = [&](const auto& kernel, bool captures_output) {
    const StagedOutput output(to, !is_new && (captures_output || may_alias(to, input, true)), true,
                              where);
    kernel.run(output, where);
    output.copy_back();
  };
  if (const auto kernel = untyped::PermuteKernel::try_on("assign", false, to, input))
    return run(*kernel, false);
  const untyped::ElementwiseKernel kernel("assign", false, to, input, where);
  if (input.has_user_code() && !is_repeatable(kernel.loop()))
    input.check_broadcast(input.expression, to.size(), where);
  run(kernel, input.has_user_code() && !is_new && captures_may_reach(kernel.loop(), to.ref()));
}

KILN_API void assign_input(AnyView to, Input& input, bool is_new, SourceLocation where) {
  broadcast_leaves(input, to.extents(), where);
  if (to.size() != 0)
    plan_and_launch(input.leaves, [&] { plan_assignment(to, input, is_new, where); });
}

}  // namespace kiln::detail
