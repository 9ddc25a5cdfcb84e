// What ptxas may make of each register, once it has unrolled, inlined and folded.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include <kiln/core/ptx_reader.hpp>
#include <kiln/core/string_map.hpp>
#include <kiln/core/text.hpp>

namespace kiln::detail {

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

  explicit PtxFacts(const std::vector<PtxInstruction>& instructions) {
    for (const PtxInstruction& instruction : instructions) {
      values_.emplace_back();
      for (const std::string_view operand : instruction.operands)
        values_.back().push_back(&find(instruction, operand));
    }
    const std::size_t count = instructions.size();
    while (has_changed_) {
      has_changed_ = false;
      for (std::size_t k = 0; k < count; ++k) flow_forward(instructions[k], values_[k]);
      for (std::size_t k = count; k-- > 0;) flow_backward(instructions[k], values_[k]);
    }
  }

  /// Whether an operand has any of these facts.
  bool has(std::size_t instruction, std::size_t operand, unsigned facts) const {
    return values_[instruction][operand]->has(facts);
  }

  bool is_literal(std::size_t instruction, std::size_t operand) const {
    return values_[instruction][operand]->is_literal;
  }

  /// Which of `enters_minimum` and `enters_maximum` it gives its sources.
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

  struct Value {
    unsigned facts = 0;
    /// A hashed set of the registers that it is a sum of, with the lowest bit for constants. Two
    /// sums can cancel only if their sets meet.
    std::uint64_t terms = 0;
    bool is_literal = false;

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
    if (orders(instruction) != 0 || instruction.results != 1 || operands.size() != 3) return false;
    if (source == 2 && instruction.is("sub")) return false;
    const Value& other = *operands[3 - source];
    if (!other.is_literal) return other.has(constant);
    const bool multiplies = instruction.is("mul") || instruction.is("div");
    return instruction.operands[3 - source] == (multiplies              ? "1"
                                                : instruction.is("and") ? "-1"
                                                                        : "0");
  }

  Value& find(const PtxInstruction& instruction, std::string_view operand) {
    // NVVM's name for a kernel's parameter, to which no call passes anything.
    const bool is_from_host = instruction.is_in_kernel && operand.find("_param_") != operand.npos;
    const bool is_memory = operand[0] == '[' && is_copy(instruction) && !is_from_host;
    Value& value = by_name_[is_memory ? (instruction.has(".local") ? "local" : "param")
                                      : concat({instruction.function, " ", operand})];
    if (value.terms != 0) return value;
    if (operand[0] != '-' && (operand[0] < '0' || operand[0] > '9')) {
      return value = {0, std::uint64_t{2} << (registers_++ % 63)};
    }
    return value = {literal_facts(operand), 1, true};
  }

  static unsigned literal_facts(std::string_view text) {
    const bool is_float = text.starts_with("0f") || text.starts_with("0d");
    // Large integers may be negative ones that are written without a sign.
    const bool is_negative = is_float ? text[2] >= '8' : text[0] == '-' || text.size() >= 10;
    const bool is_zero = text.find_first_not_of("0xXU", is_float ? 2 : 0) == text.npos;
    const bool is_one = text == "0f3F800000" || text == "0d3FF0000000000000" || text == "15360";
    return constant | (is_zero ? zero : 0U) | (is_negative ? negative_constant : 0U) |
           (is_one ? float_one : 0U);
  }

  void merge(Value& value, unsigned facts, std::uint64_t terms = 0) {
    if (value.is_literal) return;
    has_changed_ |= (facts & ~value.facts) != 0 || (terms & ~value.terms) != 0;
    value.facts |= facts;
    value.terms |= terms;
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

  StringMap<Value> by_name_;
  std::vector<Values> values_;  ///< The operands of each instruction.
  unsigned registers_ = 0;
  bool has_changed_ = true;
};

}  // namespace kiln::detail
