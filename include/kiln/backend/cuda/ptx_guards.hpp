// Rewrites the PTX instructions that ptxas would get wrong. This works on PTX because NVVM arrives
// at those patterns from any number of spellings, and because linked code has no other common form.
#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include <kiln/backend/cuda/cubin.hpp>
#include <kiln/backend/cuda/ptx_facts.hpp>
#include <kiln/core/callback.hpp>
#include <kiln/core/geometry.hpp>

namespace kiln::detail {

/// The code that some versions of ptxas get wrong.
namespace ptxas_fault {
/// `max(max(a, -b), c)` becomes one VIMNMX3, which lacks the minus sign. So do `min` and unsigned.
inline constexpr unsigned lost_negation = 1;
/// `max(min(a, b), 0) == b` becomes one VIMNMX.RELU, whose predicate answers another question.
/// So does that of `min(a, b) == b` in 16 bits.
inline constexpr unsigned clamp_test = 2;
/// A 16-bit negation or `abs` of -32768 is sign-extended to 32768.
inline constexpr unsigned short_negation = 4;
/// A comparison of the integer `-abs(x)` with a constant is folded as if it were `abs(x)`.
inline constexpr unsigned negated_abs = 8;
/// `abs(x) >= 0` and `x * x > -1` are folded to true, though the `float` may be NaN.
inline constexpr unsigned nan_test = 16;
/// `max(min(x, 1), 0)` becomes a saturation, which makes a NaN 0 and not 1.
inline constexpr unsigned saturation = 32;
/// Two operations on 16-bit floats become one, after a `selp` overwrites the first's operand.
inline constexpr unsigned half_pairing = 64;
/// A `selp` of -1.0 and 0.0 converts to an unsigned integer as -1, and not as 0.
inline constexpr unsigned unsigned_mask = 128;
/// Two 16-bit minima become one VIMNMX.S16x2.RELU, though only one of them is clamped at 0.
inline constexpr unsigned clamp_pairing = 256;
/// These are in each version from 12.0 to 13.5, and no instruction gives them away.
inline constexpr unsigned in_all_versions =
    negated_abs | nan_test | saturation | half_pairing | unsigned_mask;
}  // namespace ptxas_fault

/// The faults of the ptxas inside NVRTC or nvJitLink, when it optimises. `lost_negation` and
/// `clamp_test` are in 12.8 and not in 12.4, so the versions between count as faulty.
constexpr unsigned ptxas_faults(int major, int minor, Arch arch) {
  const int version = 100 * major + minor;
  const bool fuses = arch.sm == 90 || arch.sm == 100 || arch.sm == 103;
  const bool fuses_wrongly = fuses && version >= 1205 && version <= 1303;
  return (fuses_wrongly ? ptxas_fault::lost_negation | ptxas_fault::clamp_test : 0) |
         (arch.sm >= 90 && version >= 1208 ? ptxas_fault::clamp_pairing : 0) |
         (version <= 1302 ? ptxas_fault::short_negation : 0) | ptxas_fault::in_all_versions;
}

/// The faults that the machine code does not rule out. The encodings are those of sm_90 to sm_120.
inline unsigned suspected_faults(const std::string& cubin) {
  // An instruction has two halves. The first has the opcode, and the second the modifiers.
  constexpr std::uint64_t opcode_bits = 0x1ff, vimnmx = 0x048, vimnmx3 = 0x00f;
  constexpr std::uint64_t relu = 0x1000, paired = 0x200, no_predicates = 0x7e0000;
  unsigned faults = ptxas_fault::short_negation | ptxas_fault::in_all_versions;
  for_each_section(cubin, [&](std::string_view /*name*/, const Elf64_Shdr& section) {
    if ((section.sh_flags & SHF_EXECINSTR) == 0) return;
    std::uint64_t halves[2];
    for (std::size_t at = 0; at + sizeof halves <= section.sh_size; at += sizeof halves) {
      std::memcpy(halves, &cubin[section.sh_offset + at], sizeof halves);
      const std::uint64_t opcode = halves[0] & opcode_bits;
      if (opcode == vimnmx3) faults |= ptxas_fault::lost_negation;
      if (opcode != vimnmx) continue;
      const std::uint64_t modifiers = halves[1] & (relu | paired);
      if (modifiers != 0 && (halves[1] & no_predicates) != no_predicates)
        faults |= ptxas_fault::clamp_test;
      if (modifiers == (relu | paired)) faults |= ptxas_fault::clamp_pairing;
    }
  });
  return faults;
}

/// Part of the cache's key. Change it with the guards, so that no unguarded cubin is reused.
inline constexpr const char* ptx_guards_revision = "guards 5";

/// As `cvt.rzi.u32.f32` does.
inline bool converts_float_to_unsigned(const PtxInstruction& instruction) {
  return instruction.is("cvt") && instruction.has(".u") && instruction.type() == "f32";
}

class PtxGuards {
 public:
  PtxGuards(const std::string& ptx, unsigned faults)
      : faults_(faults),
        text_(blank_comments(ptx)),
        instructions_(read_instructions(text_)),
        facts_(instructions_) {}

  /// Returns whether `ptx`, the text that was given to the constructor, has changed.
  bool apply(std::string& ptx) const {
    std::string guarded;
    std::size_t copied = 0;
    for (std::size_t k = 0; k < instructions_.size(); ++k) {
      const std::string replacement = is_short_negation(k) ? widened(k) : with_opaque_operands(k);
      if (replacement.empty()) continue;
      const std::string_view old = instructions_[k].text;
      const auto start = static_cast<std::size_t>(old.data() - text_.data());
      append(guarded,
             {std::string_view(ptx).substr(copied, start - copied), "{ ", replacement, " }"});
      copied = start + old.size();
    }
    ptx.replace(0, copied, guarded);
    return copied != 0;
  }

 private:
  using enum PtxFacts::Fact;

  bool guards(unsigned fault) const { return (faults_ & fault) != 0; }

  bool is_short_negation(std::size_t k) const {
    const PtxInstruction& instruction = instructions_[k];
    if (!guards(ptxas_fault::short_negation) || instruction.type() != "s16" ||
        instruction.operands.size() < 2)
      return false;
    return instruction.is("neg") || instruction.is("abs") ||
           (instruction.is("sub") && facts_.has(k, 1, zero));
  }

  /// Does a 16-bit instruction in 32 bits, as the GPU does anyway, and cuts the result back to 16.
  [[gnu::cold]] std::string widened(std::size_t k) const {
    const PtxInstruction& instruction = instructions_[k];
    const char* extend = instruction.is("abs") ? "cvt.s32.s16" : "cvt.u32.u16";
    // Facts go by name and not by scope, so each instruction gets names of its own.
    const std::string wide = concat({guard_register, "wide", k, "_"});
    std::string text = concat({".reg .b32 ", wide, "<3>; "}), sources;
    for (std::size_t n = 1; n < instruction.operands.size(); ++n) {
      append(text, {extend, " ", wide, n, ", ", instruction.operands[n], "; "});
      append(sources, {", ", wide, n});
    }
    return concat({text, instruction.opcode.substr(0, 3), ".s32 ", wide, "0", sources, "; ",
                   instruction.predicate, " cvt.u16.u32 ", instruction.operands[0], ", ", wide,
                   "0;"});
  }

  /// Whether this source is negated, in a minimum or maximum that is nested with another.
  bool may_lose_sign(std::size_t k, std::size_t source, std::size_t other) const {
    const unsigned order = PtxFacts::orders(instructions_[k]);
    if (!guards(ptxas_fault::lost_negation) || order == 0 || !facts_.has(k, source, negation))
      return false;
    const unsigned same = ((order & enters_minimum) != 0 ? minimum : 0U) |
                          ((order & enters_maximum) != 0 ? maximum : 0U);
    const bool is_inner = instructions_[k].is("setp") ? facts_.has(k, source, enters_by_select)
                                                      : facts_.has(k, 0, order);
    return is_inner || facts_.has(k, other, same);
  }

  /// Whether this source of a comparison is a minimum or maximum, in 16 bits or clamped at 0.
  bool tests_clamp(std::size_t k, std::size_t source) const {
    const PtxInstruction& instruction = instructions_[k];
    if (!guards(ptxas_fault::clamp_test) || !instruction.is("setp") || instruction.has_floats())
      return false;
    // A register that is also assigned 0 can be a clamp made with a branch.
    return facts_.has(k, source, short_extreme) ||
           (instruction.is_32_bit_integer() && facts_.has(k, source, clamped_at_zero | zero) &&
            facts_.has(k, source, minimum | maximum));
  }

  /// Whether this source is a 16-bit minimum or maximum, and is about to be raised to 0.
  bool clamps_short(std::size_t k, std::size_t source, std::size_t other) const {
    const PtxInstruction& instruction = instructions_[k];
    return guards(ptxas_fault::clamp_pairing) &&
           (instruction.is("max") || instruction.is("setp")) && !instruction.has_floats() &&
           facts_.has(k, source, short_extreme) && facts_.has(k, other, zero);
  }

  /// Whether this source may be a choice of -1.0 or 0.0, and is about to become unsigned.
  bool converts_mask(std::size_t k, std::size_t source) const {
    return guards(ptxas_fault::unsigned_mask) && converts_float_to_unsigned(instructions_[k]) &&
           facts_.has(k, source, negative_constant) && facts_.has(k, source, zero);
  }

  bool tests_negated_abs(std::size_t k, std::size_t source, std::size_t other) const {
    const PtxInstruction& instruction = instructions_[k];
    return guards(ptxas_fault::negated_abs) && instruction.is("setp") &&
           !instruction.has_floats() && facts_.has(k, source, magnitude) &&
           facts_.has(k, source, negation) && facts_.has(k, other, constant);
  }

  /// Whether a comparison of this source is true for each magnitude but NaN.
  bool tests_for_nan(std::size_t k, std::size_t source, std::size_t other) const {
    const PtxInstruction& instruction = instructions_[k];
    if (!guards(ptxas_fault::nan_test) || !instruction.is("setp") || instruction.type() != "f32" ||
        !facts_.has(k, source, magnitude))
      return false;
    const bool is_first = source < other;
    const bool splits_at_zero =
        instruction.has(is_first ? ".ge" : ".le") || instruction.has(is_first ? ".ltu" : ".gtu");
    return facts_.has(k, other, negative_constant | (splits_at_zero ? zero : 0U));
  }

  /// Whether this source is at most 1, and is about to be raised to 0.
  bool may_saturate(std::size_t k, std::size_t source, std::size_t other) const {
    const PtxInstruction& instruction = instructions_[k];
    return guards(ptxas_fault::saturation) && (instruction.is("max") || instruction.is("setp")) &&
           instruction.has_floats() && facts_.has(k, source, capped_at_one) &&
           facts_.has(k, other, zero);
  }

  /// Whether ptxas may compute a `selp`'s other arm in the register of this one, which arithmetic
  /// on 16-bit floats also reads.
  bool may_be_overwritten(std::size_t k, std::size_t source, std::size_t other) const {
    return guards(ptxas_fault::half_pairing) && instructions_[k].is("selp") &&
           facts_.has(k, source, enters_half_math) && !facts_.is_literal(k, other);
  }

  /// `source` and `other` number the first two sources, in either order. There may be only one.
  bool needs_guard(std::size_t k, std::size_t source, std::size_t other) const {
    if (facts_.is_literal(k, source) || instructions_[k].type().ends_with("x2")) return false;
    const bool is_only_source = other == instructions_[k].operands.size();
    if (is_only_source) return converts_mask(k, source);
    return may_lose_sign(k, source, other) || tests_clamp(k, source) ||
           clamps_short(k, source, other) || tests_negated_abs(k, source, other) ||
           tests_for_nan(k, source, other) || may_saturate(k, source, other) ||
           may_be_overwritten(k, source, other);
  }

  /// Declares `copy`, and sets it by a `prmt` that leaves each byte in place, which ptxas does not
  /// see through. It folds away `mov`, `cvt`, and arithmetic with 0 or 1, and it crashes on an
  /// identity `lop3` that is compared with 0.
  [[gnu::cold]] static std::string opaque_copy(std::string_view copy, std::string_view operand,
                                               std::string_view bits) {
    const std::string word = concat({copy, bits == "32" ? "" : "_word"});
    const std::string declaration = concat({".reg .b", bits, " ", copy, "; "});
    const auto identity = [&](std::string_view from) {
      return concat({"prmt.b32 ", word, ", ", from, ", 0, 0x3210; "});
    };
    if (bits == "32") return declaration + identity(operand);
    if (bits == "16") {
      return concat({declaration, ".reg .b32 ", word, "; mov.b16 ", copy, ", ", operand,
                     "; cvt.u32.u16 ", word, ", ", copy, "; ", identity(word), "cvt.u16.u32 ", copy,
                     ", ", word, "; "});
    }
    const std::string halves = concat({"{", copy, "_low, ", word, "}"});
    return concat({declaration, ".reg .b32 ", copy, "_low, ", word, "; mov.b64 ", halves, ", ",
                   operand, "; ", identity(word), "mov.b64 ", copy, ", ", halves, "; "});
  }

  std::string with_opaque_operands(std::size_t k) const {
    const PtxInstruction& instruction = instructions_[k];
    const std::size_t first = instruction.results;
    std::string copies, text(instruction.text);
    for (const std::size_t n : {first + 1, first}) {
      if (n >= instruction.operands.size() || !needs_guard(k, n, n == first ? n + 1 : first))
        continue;
      const std::string_view operand = instruction.operands[n], type = instruction.type();
      const std::string copy = concat({opaque_register, n});
      copies += opaque_copy(copy, operand, type.substr(type.size() - 2));
      text.replace(static_cast<std::size_t>(operand.data() - instruction.text.data()),
                   operand.size(), copy);
    }
    return copies.empty() ? copies : copies + text;
  }

  unsigned faults_;
  std::string text_;
  std::vector<PtxInstruction> instructions_;
  PtxFacts facts_;
};

/// Whether an opcode that starts with `prefix` passes `test`. This is much faster than reading all
/// instructions, and gives `test` only the opcode.
inline bool has_opcode(std::string_view ptx, std::string_view prefix,
                       Callback<bool(const PtxInstruction&)> test) {
  PtxInstruction found;
  for (std::size_t at = 0; (at = ptx.find(prefix, at)) != ptx.npos; ++at) {
    found.opcode = ptx.substr(at, ptx.find_first_of(" \t\r\n{[%;/", at) - at);
    if (test(found)) return true;
  }
  return false;
}

/// Returns whether `ptx` has changed. PTX that has been guarded against these faults does not.
inline bool guard_ptx(std::string& ptx, unsigned faults) {
  const auto has = [&](const char* opcode) { return ptx.find(opcode) != ptx.npos; };
  const auto only_if = [&](bool may_strike, unsigned fault) {
    faults &= may_strike ? ~0U : ~fault;
  };
  const auto is_f32 = [](const PtxInstruction& each) { return each.type() == "f32"; };
  const auto has_floats = [](const PtxInstruction& each) { return each.has_floats(); };
  // Most kernels need no analysis.
  only_if(has("neg.s16") || has("abs.s16") || has("sub.s16"), ptxas_fault::short_negation);
  only_if(has("abs.s"), ptxas_fault::negated_abs);
  only_if(has_opcode(ptx, "setp.", is_f32), ptxas_fault::nan_test);
  only_if(has_opcode(ptx, "max.", has_floats) || has_opcode(ptx, "setp.", has_floats),
          ptxas_fault::saturation);
  only_if(has("f16") && has("selp"), ptxas_fault::half_pairing);
  only_if(has_opcode(ptx, "cvt.", &converts_float_to_unsigned), ptxas_fault::unsigned_mask);
  return faults != 0 && PtxGuards(ptx, faults).apply(ptx);
}

/// Calls `rebuild`, which may replace `cubin`, with each of `faults` that the cubin does not rule
/// out. One guard can change the code so that it needs another.
inline void avoid_faults(unsigned faults, const std::string& cubin,
                         Callback<void(unsigned suspected)> rebuild) {
  while (const unsigned suspected = faults & suspected_faults(cubin)) {
    faults &= ~suspected;
    rebuild(suspected);
  }
}

}  // namespace kiln::detail
