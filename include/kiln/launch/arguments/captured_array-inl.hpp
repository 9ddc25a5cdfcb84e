#pragma once

#include <memory>

#include <kiln/ast/builder/trace.hpp>
#include <kiln/launch/arguments/captured_array.hpp>

namespace kiln::detail {

KILN_API void capture_array(const ViewRef& array, const Provenance& memory, SourceLocation where) {
  Trace& trace = Builder::current().trace();
  trace.note_used_array();
  Program& program = trace.program;
  const CapturedArray added{array.address(), array.bytes()};
  bool is_new = true;
  for (const CapturedArray& known : program.captured_arrays) is_new &= !(known == added);
  if (is_new) program.captured_arrays.push_back(added);

  if (!program.captured_memory) program.captured_memory = std::make_shared<CapturedMemory>();
  CapturedMemory& all = *program.captured_memory;
  for (const CapturedMemory::Entry& known : all.arrays) {
    if (known.address == added.address && known.memory == memory) return;
  }
  all.arrays.push_back({added.address, memory, where});
  if (Allocation* block = trace.allocation_of(array.data))
    all.kept.push_back(Buffer::share(*block, memory.space));
}

}  // namespace kiln::detail
