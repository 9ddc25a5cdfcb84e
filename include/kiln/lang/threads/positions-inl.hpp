#pragma once

#include <kiln/ast/positions.hpp>
#include <kiln/lang/threads/positions.hpp>

namespace kiln {
namespace detail {

KILN_API Position position(Builtin builtin, SourceLocation where) {
  Trace& trace = Trace::current(where);
  const auto along = [&](int axis) {
    return Var<int>(FromNode{make_position(trace.program(), builtin, axis, trace.where())});
  };
  return {along(0), along(1), along(2)};
}

inline Var<Index> global_position(bool is_size, int axis, SourceLocation where) {
  Trace& trace = Trace::current(where);
  if (axis < 0 || axis > 2) {
    fail<TraceError>(trace.where(),
                     {"a grid has no axis ", axis, ". Give 0, 1 or 2, for x, y or z"});
  }
  const int row = is_size ? 1 : 0;
  return Var<Index>(FromNode{trace.apply(ops::global_positions[row][axis], types::i64, {},
                                         static_cast<unsigned>(3 * row + axis))});
}

}  // namespace detail

KILN_API Var<Index> global_id(int axis, detail::SourceLocation where) {
  return detail::global_position(false, axis, where);
}

KILN_API Var<Index> global_size(int axis, detail::SourceLocation where) {
  return detail::global_position(true, axis, where);
}

}  // namespace kiln
