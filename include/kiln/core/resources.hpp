// What a compiled kernel is made of, and what it needs of a GPU.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace kiln {

struct Resources {
  int registers = 0;       ///< For each thread.
  int spill_bytes = 0;     ///< Stored to local memory for want of registers.
  int shared_bytes = 0;    ///< For each block, without those that a launch adds.
  int local_bytes = 0;     ///< The stack frame of each thread.
  int constant_bytes = 0;  ///< Tables in constant memory.
  int max_threads = 0;     ///< The largest block that its registers and its options allow.
  int function_bytes = 0;  ///< The stack frames of the functions that are not inlined, added up.
};

/// How often each instruction stands in some code, however often it runs.
struct OpcodeCounts {
  /// Of all that start with these whole parts: "LDG" counts "LDG.E.64" too.
  int operator[](std::string_view opcode) const {
    int total = 0;
    for (const auto& [name, count] : all) {
      if (name.starts_with(opcode) && (name.size() == opcode.size() || name[opcode.size()] == '.'))
        total += count;
    }
    return total;
  }

  std::vector<std::pair<std::string, int>> all;  ///< With their modifiers, the commonest first.
};

struct Instructions {
  OpcodeCounts kernel;
  OpcodeCounts timed;  ///< Between the reads of the clock of each `bench::timed`.
};

/// How many blocks of one size a GPU can hold at once.
struct Occupancy {
  int threads = 0;               ///< In each block.
  int blocks_per_processor = 0;  ///< 0 if such a block cannot be launched.
  int blocks_per_device = 0;  ///< The smallest grid that fills it, and the largest for `grid_sync`.
  double fraction = 0;        ///< Of the warps that it has room for.
};

}  // namespace kiln
