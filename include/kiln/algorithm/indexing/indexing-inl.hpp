#pragma once

#include <kiln/algorithm/indexing.hpp>
#include <kiln/array/elementwise_kernel.hpp>
#include <kiln/core/abi/site.hpp>

namespace kiln::detail {

KILN_API NodeId elementwise::record_index_check(NodeId index, NodeId extent) {
  using namespace untyped;
  const Builder builder = Builder::current();
  const NodeId is_inside = builder.snapshot(untyped::node_of(
      untyped::cast(types::u64, FromNode{index}) < untyped::cast(types::u64, FromNode{extent})));
  builder.require(Op::require, is_inside, raise_as<BoundsError>,
                  "an array of indices holds {}, but the first axis has extent {}. They count from "
                  "0, and never from the end",
                  builder.convert(index, types::i64), extent);
  return is_inside;
}

KILN_API bool try_scatter(Input& input, std::span<const Index> extents, bool is_new,
                          SourceLocation where) {
  const AnyView to = input.leaves.front();
  if (!is_new && may_alias(to, {.leaves = input.leaves.subspan(1)}, false)) return false;
  settle_reductions(input, where);
  broadcast_leaves(input, extents, where);
  AnyView shape = row_major_view(nullptr, extents, 1, {}, &types::u8);
  shape.kind = AnyView::Kind::positions;
  if (shape.size() == 0) return true;
  if (input.has_user_code()) input.check_broadcast(input.expression, shape.size(), where);
  bool has_run = false;
  plan_and_launch(input.leaves, [&] {
    AnyView merged = shape;
    const untyped::ElementwiseKernel kernel("scatter_add", false, merged, input, where);
    has_run = is_new || !input.has_user_code() || !captures_may_reach(kernel.loop(), to.ref());
    if (has_run) kernel.run(merged, where);
  });
  return has_run;
}

}  // namespace kiln::detail
