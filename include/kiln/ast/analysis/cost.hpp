// A guess at how much work code is, for the passes that decide whether to make copies of it.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include <kiln/ast/analysis/pointers.hpp>

namespace kiln::detail {

struct Cost {
  /// Both are infinite for a loop whose trips are not known, and for recursion.
  double instructions = 0;
  double loaded_bytes = 0;  ///< Other than from the kernel's own arrays.

  Cost& operator+=(Cost other) {
    instructions += other.instructions;
    loaded_bytes += other.loaded_bytes;
    return *this;
  }
};

/// Whether it is a function of the math library that takes more than a few instructions.
inline bool is_library_call(const Node& node) {
  constexpr Op quick[] = {Op::floor, Op::ceil,     Op::trunc, Op::rint,
                          Op::fabs,  Op::copysign, Op::rsqrt};
  return node.is(Category::library) && std::ranges::count(quick, node.op) == 0;
}

/// Estimates a `Cost` for code whose nodes were in the program when this object was made.
class Costs {
 public:
  explicit Costs(const Program& program)
      : program_(program), pointers_(program), functions_(program.functions.size()) {}

  /// The cost of running the region once, with both arms of each branch.
  Cost of(const Region& region) {
    Cost total;
    for (const Statement& statement : region) total += of(statement);
    return total;
  }

  Cost of(const Statement& statement) {
    const double count = statement.is_loop() ? trips(statement) : 1;
    if (std::isinf(count)) return endless;
    Cost total = count > 0 ? of(statement.body) : Cost{};
    total = {count * total.instructions, count * total.loaded_bytes};
    total += of(statement.otherwise);
    for (const NodeId operand : operands_of(statement)) {
      if (operand != no_node) total += of(operand);
    }
    if (statement.kind == Statement::Kind::branch || statement.kind == Statement::Kind::store)
      ++total.instructions;
    return total;
  }

  /// A loop's trip count. It is exact up to 2^53, and infinite unless the bounds are constants.
  double trips(const Statement& loop) const {
    if (loop.kind != Statement::Kind::for_loop) return HUGE_VAL;
    const Node &start = program_[loop.value], &stop = program_[loop.stop],
               &step = program_[loop.step];
    if (!start.is(Op::constant) || !stop.is(Op::constant) || integer_value(step).value_or(0) == 0)
      return HUGE_VAL;
    using Exact = long double;
    const Exact way = constant_as<Exact>(step) > 0 ? 1 : -1;
    const Exact distance = way * (constant_as<Exact>(stop) - constant_as<Exact>(start));
    if (distance <= 0) return 0;
    const auto length = static_cast<std::uint64_t>(way * constant_as<Exact>(step));
    const std::uint64_t count = (static_cast<std::uint64_t>(distance) - 1) / length + 1;
    return static_cast<double>(count);
  }

 private:
  static constexpr Cost endless{HUGE_VAL, HUGE_VAL};

  Cost of(NodeId id) {
    const Node& node = program_[id];
    Cost total = node.is(Op::call) ? of_function(node.callee()) : Cost{instructions(node)};
    if (node.is(Category::read) || (node.is(Op::load) && !is_in_own_array(node.operands[0])))
      total.loaded_bytes = static_cast<double>(node.type->size);
    for (const NodeId operand : node.operands) total += of(operand);
    return total;
  }

  Cost of_function(std::uint32_t index) {
    const Function& function = program_.functions[index];
    if (!functions_[index]) functions_[index] = function.is_recursive ? endless : of(function.body);
    return *functions_[index];
  }

  bool is_in_own_array(NodeId place) {
    const Node& whole = whole_of(program_, place);
    return whole.is(Op::variable) || pointers_.is_private(whole.operands[0]);
  }

  double instructions(const Node& node) const {
    if (node.operands.empty() || is_part(program_, node)) return 0;
    const Type& operand = program_.type(node.operands.back());
    // A function of the math library has a path for each range of its argument.
    const double library_call = operand.size > 4 ? 80 : 40;
    if (node.is(Category::division)) {
      if (!operand.is_float() && program_[node.operands.back()].is(Op::constant)) return 4;
      return 20;
    }

    if (node.is(Op::cast)) return node.type->is_float() != operand.is_float() ? 1 : 0;
    if (node.is(Op::construct) || node.is(Op::initializer) || node.is(Op::address)) return 0;
    return is_library_call(node) ? library_call : 1;
  }

  const Program& program_;
  Pointers pointers_;
  std::vector<std::optional<Cost>> functions_;
};

}  // namespace kiln::detail
