#pragma once

#include <kiln/lang/thread.hpp>

namespace kiln {
namespace detail {
namespace ops {

constexpr Operation thread_position(std::string_view spelling) {
  return prefix(spelling.substr(sizeof "(int)" - 1), spelling, Code::thread_position);
}

/// In the order of `Builtin`.
inline constexpr Operation positions[4][3] = {
    {thread_position("(int)threadIdx.x"), thread_position("(int)threadIdx.y"),
     thread_position("(int)threadIdx.z")},
    {thread_position("(int)blockIdx.x"), thread_position("(int)blockIdx.y"),
     thread_position("(int)blockIdx.z")},
    {thread_position("(int)blockDim.x"), thread_position("(int)blockDim.y"),
     thread_position("(int)blockDim.z")},
    {thread_position("(int)gridDim.x"), thread_position("(int)gridDim.y"),
     thread_position("(int)gridDim.z")}};

inline constexpr Snippet syncthreads_snippet{"syncthreads", "",
                                             "inline void __syncthreads() { kiln_barrier(0); }\n"};
inline constexpr Operation syncthreads{.name = "syncthreads",
                                       .spelling = "__syncthreads()",
                                       .effects = effect::communicates | effect::waits,
                                       .needs = &syncthreads_snippet};

}  // namespace ops

/// The node's payload holds the least and the greatest value that CUDA allows.
inline NodeId position_node(Builtin builtin, int axis) {
  Trace& trace = Trace::current();
  if (axis < 0 || axis > 2) {
    fail<TraceError>(trace.where(),
                     {"a grid has no axis ", axis, ". Give 0, 1 or 2, for x, y or z"});
  }
  const bool is_size = builtin == Builtin::block_dim || builtin == Builtin::grid_dim;
  const bool is_in_block = builtin == Builtin::thread_idx || builtin == Builtin::block_dim;
  const std::uint64_t limit = is_in_block ? 1024 : axis == 0 ? INT32_MAX : 65535;
  const std::uint64_t bounds = is_size ? (std::uint64_t{1} << 32) | limit : limit - 1;
  return trace.apply(ops::positions[static_cast<int>(builtin)][axis], types::i32, {}, bounds);
}

KILN_API Position position(Builtin builtin, SourceLocation where) {
  Trace::current(where);
  const auto along = [&](int axis) { return Var<int>(FromNode{position_node(builtin, axis)}); };
  return {along(0), along(1), along(2)};
}

/// The threads in that many blocks. It can pass 32 bits.
inline NodeId threads_in(Builtin blocks, int axis, SourceLocation where) {
  Trace& trace = Trace::current(where);
  const NodeId count = trace.convert(position_node(blocks, axis), types::i64);
  return trace.apply(ops::multiply, types::i64, {count, position_node(Builtin::block_dim, axis)});
}

}  // namespace detail

KILN_API Var<Index> global_id(int axis, detail::SourceLocation where) {
  using namespace detail;
  const NodeId first = threads_in(Builtin::block_idx, axis, where);
  const NodeId offset = position_node(Builtin::thread_idx, axis);
  return Var<Index>(FromNode{lower_operation(ops::add, types::i64, {first, offset}, where)});
}

KILN_API Var<Index> global_size(int axis, detail::SourceLocation where) {
  return Var<Index>(detail::FromNode{detail::threads_in(detail::Builtin::grid_dim, axis, where)});
}

KILN_API void syncthreads(detail::SourceLocation where) {
  detail::perform(detail::ops::syncthreads, {}, where);
}

}  // namespace kiln
