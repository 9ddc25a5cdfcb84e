// CUDA's limit on the size of a kernel's arguments. The CPU device keeps it too.
#pragma once

#include <kiln/core/error.hpp>
#include <kiln/launch/lowered_kernel.hpp>

namespace kiln::detail {

/// Counts the parameters as they are printed, kiln's own included.
inline std::size_t parameter_bytes(const LoweredKernel& lowered) {
  constexpr std::size_t word = sizeof(Index);
  const Function& kernel = lowered.program.kernel();
  std::size_t bytes = 0;
  for (const Slot& slot : lowered.printed.slots) {
    const Parameter& parameter = kernel.parameters[slot.argument];
    const Type& type = *lowered.program.variables[parameter.first + slot.offset / word].type;
    const bool is_whole_view = parameter.is_view() && lowered.modes.debug;
    bytes = round_up(bytes, type.alignment) +
            (is_whole_view ? word * (parameter.end() - parameter.first) : type.size);
  }
  return kernel.takes_errors ? round_up(bytes, word) + sizeof(kiln_ErrorChannel) : bytes;
}

inline void check_parameter_space(const LoweredKernel& lowered, const std::string& kernel,
                                  SourceLocation where) {
  constexpr std::size_t limit = 32764;
  if (const std::size_t bytes = parameter_bytes(lowered); bytes > limit) {
    fail<LaunchError>(where,
                      {"cannot launch ", kernel, ": its arguments take ", bytes,
                       " bytes, but CUDA allows ", limit, ". Pass large values in an Array"});
  }
}

}  // namespace kiln::detail
