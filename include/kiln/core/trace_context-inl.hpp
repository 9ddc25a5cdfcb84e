#pragma once

#include <utility>

#include <kiln/core/source_location.hpp>
#include <kiln/core/trace_context.hpp>

namespace kiln::detail {

KILN_API TraceContext*& TraceContext::innermost() {
  thread_local TraceContext* trace = nullptr;
  return trace;
}

KILN_API TraceContext::Iteration::Iteration()
    : trace_(*innermost()),
      outer_(std::exchange(trace_.iteration_block_, trace_.position().block)) {
  trace_.has_iterations = true;
}

KILN_API const TraceContext::MadeArray* TraceContext::find(const void* data) const {
  const auto address = reinterpret_cast<std::uintptr_t>(data);
  for (const MadeArray& array : arrays_) {
    if (array.first <= address && address < array.end) return &array;
  }
  return nullptr;
}

KILN_API Allocation* TraceContext::allocation_of(const void* data) const {
  const MadeArray* array = find(data);
  return array != nullptr ? array->allocation : nullptr;
}

KILN_API void TraceContext::note_allocation(Allocation* allocation, const void* data,
                                            std::size_t bytes) {
  const auto first = reinterpret_cast<std::uintptr_t>(data);
  arrays_.push_back({allocation, first, first + bytes, position().block});
}

KILN_API void TraceContext::note_release(const Allocation* allocation) {
  for (MadeArray& array : arrays_) {
    if (array.allocation != allocation) continue;
    array = arrays_.back();
    return arrays_.pop_back();
  }
  if (outer_ != nullptr) outer_->note_release(allocation);
}

KILN_API SourceLocation TraceContext::users_line(SourceLocation where) const {
  return where.file != nullptr && is_users_file(where.file) ? where : position().where;
}

KILN_API void TraceContext::check_work(SourceLocation where) {
  note_used_array();
  if (const Position now = position(); !now.is_nested || now.block == iteration_block_) return;
  fail<TraceError>(users_line(where),
                   {"this is work for the host, inside a device branch or loop. It would happen "
                    "once, while tracing, whichever way the threads go. Move it before the branch "
                    "or loop, or work on elements: array[i]"});
}

KILN_API void TraceContext::check_write(const void* data, SourceLocation where) {
  check_work(where);
  const MadeArray* array = find(data);
  if (data == nullptr || (array != nullptr && array->block == position().block)) return;
  fail<TraceError>(users_line(where),
                   {"this changes an array that was made outside the lambda that is being traced. "
                    "That would happen once, while tracing, and not when the kernel runs. Move it "
                    "out of the lambda, or write the elements: array[i] = value"});
}

KILN_API void TraceContext::check_wait(SourceLocation where) {
  if (!has_used_arrays_) refuse("this waits for the device", where);
  check_work(where);
}

KILN_API void TraceContext::refuse(const char* action, SourceLocation where) const {
  fail<TraceError>(users_line(where),
                   {action,
                    " inside a lambda that is being traced. That would happen once, while "
                    "tracing, and not when the kernel runs. Move it out of the lambda"});
}

}  // namespace kiln::detail
