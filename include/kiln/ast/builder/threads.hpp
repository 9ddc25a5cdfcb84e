// Records the operations by which threads find their place and work together.
#pragma once

#include <kiln/ast/builder/handle.hpp>
#include <kiln/core/callback.hpp>

namespace kiln::detail {

/// One of the positions that have an axis, such as `Op::thread_idx` or `Op::global_id`.
KILN_API NodeId record_position(Op op, int axis, SourceLocation where);

KILN_API void record_fence(MemoryScope scope, SourceLocation where);

/// The address of an element. Throws if `target` is a variable, which no other thread can see.
KILN_API NodeId address_in_memory(const Handle& target, const Type& pointer, SourceLocation where);

/// `operands` start with an address, and numbers among the rest may still have types of their own.
KILN_API NodeId record_atomic(Op atomic, NodeIds operands, AtomicOptions options);

/// `Op::shfl`, `Op::shfl_up`, `Op::shfl_down` or `Op::shfl_xor`. `lane` may be any integer.
KILN_API NodeId record_shuffle(Op shuffle, NodeId mask, NodeId value, NodeId lane, int width);

/// How a reduction or a scan combines two values, which it gets as variables.
struct Combiner {
  Callback<NodeId(NodeId, NodeId)> combine;
  bool is_plus;
};

/// The operands are as ast/operation_list.hpp says. `combiner` is traced once.
KILN_API NodeId record_collective(Op collective, NodeIds operands, int width,
                                  const Combiner& combiner);

}  // namespace kiln::detail
