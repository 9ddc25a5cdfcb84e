#pragma once

#include <kiln/core/pick_point.hpp>

namespace kiln::detail {

KILN_API void PickPoint::mark(SourceLocation line) {
  if (line.file != nullptr) where = line;
  TraceContext* const trace = TraceContext::innermost();
  if (trace == nullptr || trace->made(point)) return;
  trace->reach(line);
  point = trace->now();
}

KILN_API PickPoint& PickPoint::operator=(const PickPoint& other) {
  if (const TraceContext* trace = TraceContext::innermost(); trace != nullptr && has_element_)
    refuse_named_element(trace->position().where);
  point = other.point;
  where = other.where;
  has_element_ = other.has_element_;
  return *this;
}

}  // namespace kiln::detail
