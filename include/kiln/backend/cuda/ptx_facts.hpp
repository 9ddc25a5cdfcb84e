// What ptxas may make of each register, once it has unrolled, inlined and folded.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include <kiln/core/parse/ptx_reader.hpp>
#include <kiln/core/text.hpp>

namespace kiln::detail {

/// How the names of the registers that guards declare begin. ptxas knows nothing about the value of
/// an opaque one, so it has no facts, and no guard is ever put on it again.
inline constexpr std::string_view guard_register = "%kiln_", opaque_register = "%kiln_opaque";

/// Each fact means "may be". The order of instructions is ignored, so a register has the facts of
/// all that is assigned to it, and of all that reads it.
class PtxFacts {
 public:
  enum Fact : unsigned {
    // Facts about how the value was made, which flow forward.
    constant = 1 << 0,
    zero = 1 << 1,
    negative_constant = 1 << 2,
    difference = 1 << 3,  ///< A sum with a negated term.
    negation = 1 << 4,    ///< A sum with no other terms.
    minimum = 1 << 5,     ///< The result of a `selp` may be a minimum or a maximum.
    maximum = 1 << 6,
    clamped_at_zero = 1 << 7,
    magnitude = 1 << 8,  ///< Known not to be negative, as `abs` is. With `negation`, minus such.
    float_one = 1 << 9,
    capped_at_one = 1 << 10,
    short_extreme = 1 << 11,  ///< A minimum or a maximum in 16 bits.
    // Facts about how it is used, which flow backward.
    enters_minimum = 1 << 12,  ///< A comparison by `<` or `>` may be part of either.
    enters_maximum = 1 << 13,
    enters_by_select = 1 << 14,  ///< A `selp` passes it on to a minimum or a maximum.
    enters_half_math = 1 << 15,  ///< With no `selp` on the way.
  };

  explicit PtxFacts(const std::vector<PtxInstruction>& instructions)
      : values_(instructions.size()), is_pending_(instructions.size()) {
    for (std::uint32_t k = 0; k < instructions.size(); ++k) {
      for (const std::string_view operand : instructions[k].operands)
        values_[k].emplace_back(&find(instructions[k], operand))->mentions.push_back(k);
      schedule(k);
    }
    // A value only gains bits, so each instruction is visited a bounded number of times.
    for (std::size_t next = 0; next < worklist_.size(); ++next) {
      const std::uint32_t k = worklist_[next];
      is_pending_[k] = 0;
      flow_forward(instructions[k], values_[k]);
      flow_backward(instructions[k], values_[k]);
    }
  }

  /// Whether an operand has any of these facts.
  bool has(std::size_t instruction, std::size_t operand, unsigned facts) const {
    return values_[instruction][operand]->has(facts);
  }

  bool is_literal(std::size_t instruction, std::size_t operand) const {
    return values_[instruction][operand]->is_literal;
  }

  /// Which of `enters_minimum` and `enters_maximum` an instruction gives its sources.
  static unsigned orders(const PtxInstruction& instruction) {
    if (!instruction.is_32_bit_integer()) return 0;
    if (instruction.is("min")) return enters_minimum;
    if (instruction.is("max")) return enters_maximum;
    const bool is_ordering =
        instruction.is("setp") && !instruction.has(".eq") && !instruction.has(".ne");
    return is_ordering ? enters_minimum | enters_maximum : 0;
  }

 private:
  static constexpr unsigned forward_facts = enters_minimum - 1;
  /// The bits of 1.0 as a `Half`, a `float` and a `double`.
  static constexpr std::uint64_t one_f16 = 0x3C00, one_f32 = 0x3F800000,
                                 one_f64 = 0x3FF0000000000000;

  struct Value {
    unsigned facts = 0;
    /// A hashed set of the registers that it is a sum of, with the lowest bit for constants. Two
    /// sums can cancel only if their sets meet.
    std::uint64_t terms = 0;
    bool is_literal = false;
    bool is_opaque = false;
    std::vector<std::uint32_t> mentions{};  ///< The instructions that have it as an operand.

    bool has(unsigned any) const { return (facts & any) != 0; }
  };
  using Values = std::vector<Value*>;

  /// ptxas keeps local arrays and the parameters of inlined functions in registers.
  static bool is_copy(const PtxInstruction& instruction) {
    if (instruction.is("ld") || instruction.is("st"))
      return instruction.has(".local") || instruction.has(".param");
    return instruction.is("mov") || instruction.is("cvt");
  }

  /// Whether the result may be this source unchanged: a copy, or what folds to one, as `x & mask`
  /// does in the trip of an unrolled loop where the mask is all ones.
  static bool may_pass_on(const PtxInstruction& instruction, const Values& operands,
                          std::size_t source) {
    if (is_copy(instruction) || instruction.is("selp")) return true;
    if (instruction.has_floats()) return false;
    const bool is_binary = instruction.results == 1 && operands.size() == 3;
    // No constant makes a 32-bit minimum or maximum vanish, and `0 - x` is not `x`.
    const bool is_subtrahend = source == 2 && instruction.is("sub");
    if (!is_binary || orders(instruction) != 0 || is_subtrahend) return false;
    const std::size_t other = source == 1 ? 2 : 1;
    return operands[other]->is_literal ? may_be_identity(instruction, instruction.operands[other])
                                       : operands[other]->has(constant);
  }

  /// Whether this literal may leave the other operand as it is, as in `x * 1` and `x + 0`.
  static bool may_be_identity(const PtxInstruction& instruction, std::string_view literal) {
    const std::optional<std::uint64_t> bits = ptx_literal_bits(literal);
    if (!bits) return true;
    if (instruction.is("mul") || instruction.is("div")) return *bits == 1;
    if (!instruction.is("and")) return *bits == 0;
    const std::string_view type = instruction.type();
    const std::uint64_t all_ones = type == "b16"   ? UINT16_MAX
                                   : type == "b32" ? UINT32_MAX
                                                   : UINT64_MAX;
    return (*bits & all_ones) == all_ones;
  }

  Value& find(const PtxInstruction& instruction, std::string_view operand) {
    // NVVM's name for a kernel's parameter, to which no call passes anything.
    const bool is_from_host = instruction.is_in_kernel && operand.find("_param_") != operand.npos;
    const bool is_memory = operand[0] == '[' && is_copy(instruction) && !is_from_host;
    Value& value = by_name_[is_memory ? (instruction.has(".local") ? "local" : "param")
                                      : concat({instruction.function, " ", operand})];
    if (value.terms != 0) return value;
    if (is_ptx_literal(operand)) return value = {literal_facts(operand), 1, true};
    value.is_opaque = operand.starts_with(opaque_register);
    // A guard's registers take no hash, so that guarding leaves those of the others as they were.
    if (!operand.starts_with(guard_register)) value.terms = std::uint64_t{2} << (registers_++ % 63);
    return value;
  }

  static unsigned literal_facts(std::string_view text) {
    const std::optional<std::uint64_t> bits = ptx_literal_bits(text);
    if (!bits) return constant | zero | negative_constant | float_one;
    // An integer of 2^31 or more may be a negative one that is written without a sign.
    const int sign_bit = text.starts_with("0d") || text.starts_with("0D") ? 63 : 31;
    const bool is_one = *bits == one_f16 || *bits == one_f32 || *bits == one_f64;
    return constant | (*bits == 0 ? zero : 0U) | (*bits >> sign_bit != 0 ? negative_constant : 0U) |
           (is_one ? float_one : 0U);
  }

  void schedule(std::uint32_t instruction) {
    if (std::exchange(is_pending_[instruction], 1) == 0) worklist_.push_back(instruction);
  }

  void merge(Value& value, unsigned facts, std::uint64_t terms = 0) {
    const bool adds_bits = (facts & ~value.facts) != 0 || (terms & ~value.terms) != 0;
    if (!adds_bits || value.is_literal || value.is_opaque) return;
    value.facts |= facts;
    value.terms |= terms;
    for (const std::uint32_t instruction : value.mentions) schedule(instruction);
  }

  static unsigned folded(const Value& a, const Value& b) {
    if (!a.has(constant) || !b.has(constant)) return 0;
    return constant | zero | ((a.facts | b.facts) & negative_constant);
  }

  static Value negated(const Value& a) {
    return {(a.facts & (constant | zero | magnitude)) | (a.has(constant) ? negative_constant : 0U) |
                (a.is_literal ? 0U : negation | difference),
            a.terms};
  }

  static Value sum(const Value& a, const Value& b) {
    const unsigned either = a.facts | b.facts;
    const bool cancels = (either & difference) != 0 && (a.terms & b.terms) != 0;
    const bool is_all_negated =
        (either & negation) != 0 && a.has(negation | zero) && b.has(negation | zero);
    return {folded(a, b) | (either & difference) |
                (cancels || is_all_negated ? negation | (either & magnitude) : 0U),
            a.terms | b.terms};
  }

  static Value product(const Value& a, const Value& b) {
    const unsigned either = a.facts | b.facts;
    const bool is_negated = (either & (negation | negative_constant)) != 0;
    return {folded(a, b) | (either & (zero | difference)) |
                (is_negated ? negation | difference | (either & magnitude) : 0U),
            (a.is_literal ? 0 : a.terms) | (b.is_literal ? 0 : b.terms)};
  }

  static unsigned capping(const PtxInstruction& instruction, const Value& a, const Value& b) {
    const bool may_cap = instruction.is("min") || instruction.is("selp");
    return may_cap && (a.has(float_one) || b.has(float_one)) ? capped_at_one : 0U;
  }

  /// The facts that an operation on floats gives its result.
  static Value computed_float(const PtxInstruction& instruction, const Values& operands) {
    if (instruction.is("abs") || instruction.is("ex2")) return {magnitude};
    if (is_copy(instruction) || instruction.results != 1 || operands.size() < 3) return {};
    const Value &a = *operands[1], &b = *operands[2];
    const bool keeps_sign = instruction.is("add") || instruction.is("mul") ||
                            instruction.is("min") || instruction.is("max");
    const bool is_magnitude =
        (instruction.is("mul") && &a == &b) ||
        (keeps_sign && a.has(magnitude | constant) && b.has(magnitude | constant));
    return {(is_magnitude ? magnitude : 0U) | capping(instruction, a, b) |
            (instruction.is("max") ? (a.facts | b.facts) & capped_at_one : 0U)};
  }

  /// The facts that an operation on integers gives its result.
  static Value computed(const PtxInstruction& instruction, const Values& operands) {
    if (is_copy(instruction) || instruction.results != 1 || operands.size() < 2) return {};
    const Value& a = *operands[1];
    if (instruction.is("neg")) return negated(a);
    if (instruction.is("abs")) return {magnitude};
    if (operands.size() < 3) return {};
    const Value& b = *operands[2];
    if (instruction.is("add")) return sum(a, b);
    if (instruction.is("sub")) return sum(a, negated(b));
    if (instruction.is("mul") || instruction.is("shl")) return product(a, b);
    if (instruction.is("mad") && operands.size() == 4) return sum(product(a, b), *operands[3]);
    const bool clamps =
        a.has(zero | clamped_at_zero) || b.has(zero | clamped_at_zero) || instruction.has(".relu");
    const unsigned facts = folded(a, b) | (clamps ? clamped_at_zero : 0U) |
                           (instruction.type().ends_with("16") ? short_extreme : 0U);
    if (instruction.is("selp")) return {facts | minimum | maximum | capping(instruction, a, b)};
    if (instruction.is("min")) return {facts | minimum};
    if (instruction.is("max")) return {facts | maximum};
    return {folded(a, b)};
  }

  void flow_forward(const PtxInstruction& instruction, const Values& operands) {
    if (instruction.is("setp")) return;
    Value result = instruction.has_floats() ? computed_float(instruction, operands)
                                            : computed(instruction, operands);
    for (std::size_t k = instruction.results; k < operands.size(); ++k) {
      if (!may_pass_on(instruction, operands, k)) continue;
      result.facts |= operands[k]->facts & forward_facts;
      result.terms |= operands[k]->terms;
    }
    for (std::size_t k = 0; k < instruction.results; ++k)
      merge(*operands[k], result.facts, result.terms);
  }

  void flow_backward(const PtxInstruction& instruction, const Values& operands) {
    unsigned uses = 0;
    for (std::size_t k = 0; k < instruction.results; ++k)
      uses |= operands[k]->facts & ~forward_facts;
    if (instruction.is("selp") || instruction.has_floats()) uses &= ~unsigned{enters_half_math};
    if (instruction.is("selp") && uses != 0) uses |= enters_by_select;
    const bool is_half_math = !instruction.is("cvt") && instruction.type().ends_with("f16");
    const unsigned own = orders(instruction) | (is_half_math ? enters_half_math : 0U);
    for (std::size_t k = instruction.results; k < operands.size(); ++k)
      merge(*operands[k], own | (may_pass_on(instruction, operands, k) ? uses : 0));
  }

  std::unordered_map<std::string, Value> by_name_;
  std::vector<Values> values_;  ///< The operands of each instruction.
  unsigned registers_ = 0;
  std::vector<std::uint32_t> worklist_, is_pending_;
};

}  // namespace kiln::detail
