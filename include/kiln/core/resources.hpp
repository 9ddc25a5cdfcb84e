// What a compiled kernel needs of a GPU.
#pragma once

namespace kiln {

struct Resources {
  int registers = 0;       ///< For each thread.
  int spill_bytes = 0;     ///< Stored to local memory for want of registers.
  int shared_bytes = 0;    ///< For each block, without those that a launch adds.
  int local_bytes = 0;     ///< The stack frame of each thread.
  int constant_bytes = 0;  ///< Tables in constant memory.
  int max_threads = 0;     ///< The largest block that its registers and its options allow.
};

}  // namespace kiln
