// Records reductions and scans of a warp or a block, each as one operation.
#pragma once

#include <kiln/ast/builder/builder.hpp>
#include <kiln/core/callback.hpp>

namespace kiln::detail {

/// How a reduction or a scan combines two values, which it gets as variables.
struct Combiner {
  Callback<NodeId(NodeId, NodeId)> combine;
  bool is_plus;
};

/// The operands are as ast/operation_list.hpp says. `combiner` is traced once.
KILN_API NodeId record_collective(Op collective, NodeIds operands, int width,
                                  const Combiner& combiner);

}  // namespace kiln::detail
