#pragma once

#include <kiln/ast/builder/shape-inl.hpp>
#include <kiln/lang/memory/heap.hpp>

namespace kiln::detail {

inline constexpr Snippet malloc_snippet{"malloc", "", R"(
extern "C" void* malloc(unsigned long);
extern "C" void free(void*);
)"};

// Its destructor frees the memory on every way out of the block, and `kiln_unwind` follows the
// chain of them when the thread raises. A double holds any size.
inline constexpr Snippet allocation_snippet{"allocation",
                                            R"(
struct kiln_Allocation {
  void* data;
  const void* earlier;
  const kiln_ErrorChannel& errors;
  __device__ kiln_Allocation(double bytes, const kiln_ErrorChannel& channel)
      : data(bytes < 1e14 ? malloc(bytes < 1 ? 1 : bytes) : nullptr), earlier(channel.allocation), errors(channel) {
    errors.allocation = this;
  }
  kiln_Allocation(const kiln_Allocation&) = delete;
  __device__ ~kiln_Allocation() { free(data), errors.allocation = earlier; }
};
#define kiln_unwind(errors) for (auto* each = (const kiln_Allocation*)errors.allocation; each != nullptr; each = (const kiln_Allocation*)each->earlier) free(each->data)
)",
                                            {},
                                            {&malloc_snippet, &ops::error_channel_snippet}};

namespace types {
inline constexpr Type allocation{.kind = Type::Kind::library,
                                 .name = "kiln_Allocation",
                                 .size = 24,
                                 .alignment = 8,
                                 .definition = &allocation_snippet};
}  // namespace types

namespace ops {
inline constexpr Operation allocate{.name = "allocate",
                                    .spelling = "$T($0, kiln_errors)",
                                    .effects = effect::writes | effect::raises,
                                    .needs = &allocation_snippet,
                                    .code = Code::allocate};
inline constexpr Operation allocated = prefix("allocated", "($T)$0.data", Code::other);
}  // namespace ops

KILN_API Shape allocate_array(const Type& pointer, NodeIds extents) {
  Trace& trace = Trace::current();
  const NodeId zero = trace.integer(0);
  // The checks are statements, so the extents must keep their values across them.
  for (NodeId& extent : extents) extent = Handle(extent).place(Variable::Role::temporary);

  NodeId bytes = trace.convert(trace.constant(types::i64, pointer.element->size), types::f64);
  for (const NodeId extent : extents) {
    require_shape<ShapeError>(ops::require, index_test(ops::greater_equal, extent, zero),
                              "heap_array cannot make an array with an extent of {}", extent, zero);
    bytes = trace.apply(ops::multiply, types::f64, {bytes, extent});
  }
  const NodeId allocation =
      trace.declare(trace.now(), {&types::allocation},
                    trace.apply(ops::allocate, types::allocation, {bytes}), trace.where());
  const NodeId data = trace.perform(trace.apply(ops::allocated, pointer, {allocation}));
  require_shape<OutOfMemory>(
      ops::require,
      index_test(ops::not_equal, trace.apply(ops::address_bits, types::i64, {data}), zero),
      "the heap has no room for {} elements of {} bytes. All threads of a GPU share 8 MiB: pass an "
      "Array as scratch space",
      product(extents), trace.constant(types::i64, pointer.element->size));
  return Shape::row_major(data, std::move(extents));
}

}  // namespace kiln::detail
