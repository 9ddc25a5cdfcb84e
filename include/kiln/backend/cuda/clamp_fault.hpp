// A fault of ptxas 13.0, for sm_90 to sm_11x. It makes one instruction of an `int` minimum or
// maximum, a clamp at 0 and a test of the result, as in `max(min(a, b), 0) == b`. But that
// instruction tests the value from before the clamp. Many spellings lead there, so kiln looks at
// the machine code.
#pragma once

#include <cstdint>

#include <kiln/backend/cuda/elf.hpp>
#include <kiln/core/geometry.hpp>

namespace kiln::detail::clamp_fault {

/// Ends the PTX of a kernel that was assembled without optimising, which alone avoids the fault.
inline constexpr std::string_view mark = "// Assembled with -O0, to avoid a fault of ptxas.\n";

constexpr bool can_strike(Arch arch) { return arch.sm >= 90 && arch.sm < 120; }

/// Whether some VIMNMX.RELU sets a predicate.
inline bool is_in(const std::string& cubin) {
  constexpr std::uint64_t opcode_bits = 0x1ff, vimnmx = 0x048;  // In an instruction's first half.
  constexpr std::uint64_t relu = 0x1000, no_predicates = 0x7e0000;  // In its second.
  bool found = false;
  for_each_section(cubin, [&](std::string_view /*name*/, const Elf64_Shdr& section) {
    if ((section.sh_flags & SHF_EXECINSTR) == 0) return;
    std::uint64_t halves[2];
    for (std::size_t at = 0; at + sizeof halves <= section.sh_size; at += sizeof halves) {
      std::memcpy(halves, &cubin[section.sh_offset + at], sizeof halves);
      found |= (halves[0] & opcode_bits) == vimnmx && (halves[1] & relu) != 0 &&
               (halves[1] & no_predicates) != no_predicates;
    }
  });
  return found;
}

}  // namespace kiln::detail::clamp_fault
