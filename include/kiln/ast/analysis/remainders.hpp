// Recognises a remainder that is written as `i - i / n * n`, which is how many unflatten an index.
#pragma once

#include <algorithm>
#include <vector>

#include <kiln/ast/analysis/definitions.hpp>

namespace kiln::detail {

/// Compares products by their factors, in any order and through any copies.
class RemainderMatcher {
 public:
  static bool matches(const Program& program, const Definitions& definitions,
                      const Node& difference) {
    RemainderMatcher matcher(program, definitions);
    Factors product, minuend;
    return matcher.gather(difference.operands[1], product, true) && !matcher.divisor_.empty() &&
           matcher.gather(difference.operands[0], minuend, false) &&
           std::ranges::is_permutation(minuend, matcher.dividend_) &&
           std::ranges::is_permutation(product, matcher.divisor_);
  }

 private:
  /// Each is a constant's bits, or the id of a variable that never changes.
  using Factors = std::vector<std::pair<Op, std::uint64_t>>;

  RemainderMatcher(const Program& program, const Definitions& definitions)
      : program_(program), definitions_(definitions) {}

  /// Adds the factors of a product to `factors`. With `seeks_quotient`, the first factor that is
  /// a division fills `dividend_` and `divisor_` instead.
  bool gather(NodeId id, Factors& factors, bool seeks_quotient) {
    const Node& node = program_[id];
    const NodeIds& parts = node.operands;
    seeks_quotient &= divisor_.empty();
    if (--budget_ < 0 || !node.type->is_signed()) return false;
    if (node.is(Op::cast))
      return types::holds_all(*node.type, program_.type(parts[0])) &&
             gather(parts[0], factors, seeks_quotient);
    if (node.is(Op::multiply))
      return gather(parts[0], factors, seeks_quotient) && gather(parts[1], factors, seeks_quotient);
    if (node.is(Op::divide) && seeks_quotient)
      return gather(parts[0], dividend_, false) && gather(parts[1], divisor_, false);
    if (node.is(Op::constant)) {
      factors.emplace_back(node.op, node.bits());
      return true;
    }
    if (!node.is(Op::variable) || !definitions_.is_fixed(node.variable())) return false;
    const NodeId value = definitions_.fixed_value(node.variable());
    if (value != no_node &&
        (program_[value].is(Op::multiply) || (seeks_quotient && program_[value].is(Op::divide))))
      return gather(value, factors, seeks_quotient);
    factors.emplace_back(node.op, node.variable());
    return true;
  }

  const Program& program_;
  const Definitions& definitions_;
  Factors dividend_, divisor_;
  int budget_ = 32;  ///< Of nodes to look at.
};

}  // namespace kiln::detail
