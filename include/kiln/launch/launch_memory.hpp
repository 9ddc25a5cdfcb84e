// From what a kernel does with memory to what the runtime must know of each launch.
#pragma once

#include <algorithm>
#include <vector>

#include <kiln/ast/analysis/memory_access.hpp>
#include <kiln/core/abi/argument.hpp>
#include <kiln/launch/arguments/captured_array.hpp>
#include <kiln/runtime/stream/work.hpp>

namespace kiln::detail {

class LaunchMemory {
 public:
  /// It refers to the program's captured memory.
  explicit LaunchMemory(const Program& program) {
    const MemoryAccess access(program);
    parameters_ = access.parameters;
    polls_ = access.polls;

    // Linked code may keep pointers of its own.
    is_opaque_ = access.has_pointer_parameters || access.uses_computed || program.links_code;
    if (program.captured_memory) {
      for (const CapturedMemory::Entry& array : program.captured_memory->arrays)
        captured_.push_back({&array.memory, Use::poll});
    }
    for (const auto& [address, use] : access.constants) {
      bool is_array = false;
      for (std::size_t k = 0; k < captured_.size(); ++k) {
        if (program.captured_memory->arrays[k].address != address) continue;
        is_array = true;
        captured_[k].use = std::max(captured_[k].use, use);
      }
      is_opaque_ |= !is_array && address != 0;
    }
  }

  std::size_t most_arrays() const { return parameters_.size() + captured_.size(); }

  /// The result refers to `room`, which holds `most_arrays()`.
  Work work(ArgumentList arguments, MemoryUse* room) const {
    MemoryUse* next = room;
    for (std::size_t k = 0; k < parameters_.size(); ++k) {
      if (arguments[k].memory != nullptr) *next++ = {arguments[k].memory, parameters_[k]};
    }
    for (const MemoryUse& array : captured_) *next++ = array;
    return {.arrays = {room, next}, .is_opaque = is_opaque_, .polls = polls_};
  }

 private:
  std::vector<Use> parameters_;
  std::vector<MemoryUse> captured_;
  bool is_opaque_ = false, polls_ = false;
};

}  // namespace kiln::detail
