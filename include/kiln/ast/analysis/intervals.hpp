// Bounds on every integer of a program. They let passes compute in 32 bits, and leave out guards
// that cannot fire.
#pragma once

#include <array>
#include <vector>

#include <kiln/ast/analysis/definitions.hpp>
#include <kiln/ast/analysis/interval.hpp>
#include <kiln/ast/analysis/remainders.hpp>

namespace kiln::detail {

/// Walks the program, and learns from each test and assignment on the way. What a variable may hold
/// at any time is first guessed from its earliest value. If a later one does not fit, the guess
/// grows, and the walk starts again.
class Intervals {
 public:
  /// Whether a product of sizes is taken not to overflow. A pass that drops bounds checks must not
  /// assume that.
  enum class Sizes : std::uint8_t { trusted, may_overflow };

  explicit Intervals(const Program& program, Sizes sizes = Sizes::trusted)
      : program_(program),
        trusts_sizes_(sizes == Sizes::trusted),
        definitions_(program),
        variables_(program.variables.size()),
        is_size_(program.nodes.size()) {
    std::uint32_t position = 0;
    for_each_statement(program, [&](const Statement& statement) {
      ++position;
      if (statement.changes_target() && program[statement.target].is(Op::variable))
        variables_[program[statement.target].variable()].last_write = position;
    });
    constexpr int most_guesses = 4;
    for (int guess = 0; !walk_program(); ++guess) has_given_up_ = guess + 1 >= most_guesses;
    for (NodeId id = 0; id < nodes_.size(); ++id) {
      if (nodes_[id].is_empty()) nodes_[id] = Interval::of(program.type(id));
    }
  }

  /// The bounds over all uses of a node, which must be older than this object.
  Interval operator[](NodeId id) const { return nodes_[id]; }

  const Definitions& definitions() const { return definitions_; }

  /// All that the variable ever holds.
  Interval of_variable(VariableId id) const {
    const Interval always = variables_[id].always;
    return always.is_empty() ? Interval::of(*program_.variables[id].type) : always;
  }

 private:
  using Kind = Statement::Kind;
  using Bound = Interval::Bound;

  /// What a test or an assignment has shown of a variable.
  struct Fact {
    Interval bounds;
    std::uint32_t version = no_node;  ///< The variable's version when this was learnt.
    std::uint32_t position = 0;
  };

  struct VariableState {
    Interval always = Interval::none();
    Fact now{};
    std::uint32_t version = 0;  ///< Counts assignments.
    std::uint32_t last_write = 0;
    bool is_relied_on = false;  ///< Whether this walk has used `always`.
  };

  bool is_tracked(VariableId id) const {
    return program_.variables[id].type->is_integer() && !definitions_.is_pointed_to(id);
  }

  /// Returns whether all guesses held.
  bool walk_program() {
    nodes_.assign(program_.nodes.size(), Interval::none());
    for (VariableState& variable : variables_) variable.is_relied_on = false;
    guesses_hold_ = true;
    position_ = 0;
    for (const Function& function : program_.functions) {
      for (const Parameter& parameter : function.parameters) {
        for (VariableId id = parameter.first; id < parameter.end(); ++id) {
          if (&function == &program_.kernel() || has_given_up_ || variables_[id].always.is_empty())
            include(id, declared_bounds(id));
        }
      }
      walk(function.body);
    }
    return guesses_hold_;
  }

  Interval declared_bounds(VariableId id) const {
    const Variable& variable = program_.variables[id];
    const Interval all = Interval::of(*variable.type);
    return variable.most ? all & Interval{static_cast<Bound>(variable.least),
                                          static_cast<Bound>(*variable.most)}
                         : all;
  }

  /// Adds to what a variable may hold. A guess that was relied on grows in long strides.
  void include(VariableId id, Interval value) {
    VariableState& variable = variables_[id];
    const Interval all = Interval::of(*program_.variables[id].type), before = variable.always;
    if (has_given_up_ && !definitions_.is_fixed(id)) value = all;
    if (value.is_within(before)) return;
    if (variable.is_relied_on) {
      guesses_hold_ = false;
      if (value.low < before.low)
        value.low = value.low >= 0 ? 0 : value.low >= INT32_MIN ? INT32_MIN : all.low;
      if (value.high > before.high) value.high = value.high <= INT32_MAX ? INT32_MAX : all.high;
    }
    variable.always = (before | value) & all;
  }

  void learn(VariableId id, Interval bounds) {
    VariableState& variable = variables_[id];
    forgotten_.emplace_back(id, variable.now);
    variable.now = {bounds, variable.version, position_};
  }

  void forget_since(std::size_t count) {
    for (; forgotten_.size() > count; forgotten_.pop_back())
      variables_[forgotten_.back().first].now = forgotten_.back().second;
  }

  void assign(VariableId id, Interval value) {
    if (!is_tracked(id)) return;
    include(id, value);
    ++variables_[id].version;
    learn(id, value);
  }

  Interval read(VariableId id) {
    if (!is_tracked(id)) return Interval::of(*program_.variables[id].type);
    VariableState& variable = variables_[id];
    const Fact& fact = variable.now;
    // A fact from outside a loop may be out of date in its second trip.
    const bool outlasts_loop = fact.position > loop_start_ || variable.last_write <= fact.position;
    if (fact.version == variable.version && outlasts_loop) return fact.bounds;
    if (variable.always.is_empty()) variable.always = declared_bounds(id);
    variable.is_relied_on = true;
    return variable.always;
  }

  void walk(const Region& region, NodeId condition = no_node, bool holds = true) {
    const std::size_t known = forgotten_.size();
    if (condition != no_node) assume(condition, holds);
    for (const Statement& statement : region) walk(statement);
    forget_since(known);
  }

  void walk(const Statement& statement) {
    ++position_;
    const auto value_of = [&](NodeId id) { return id == no_node ? Interval{} : evaluate(id); };
    const Interval value = value_of(statement.value), stop = value_of(statement.stop),
                   step = value_of(statement.step);
    if (statement.kind == Kind::branch) {
      walk(statement.body, statement.value, true);
      walk(statement.otherwise, statement.value, false);
      if (statement.otherwise.empty() && !statement.body.empty() && statement.body.back().is_jump())
        assume(statement.value, false);
      return;
    }
    if (statement.target != no_node && !program_[statement.target].is(Op::variable)) {
      evaluate(statement.target);
    } else if (statement.kind == Kind::for_loop) {
      const Interval up{value.low, stop.high - 1}, down{stop.low + 1, value.high};
      const Interval counter = step.low >= 0 ? up : step.high <= 0 ? down : up | down;
      assign(program_[statement.target].variable(), counter.is_empty() ? value : counter);
    } else if (statement.target != no_node) {
      const VariableId id = program_[statement.target].variable();
      const bool is_given = statement.value != no_node && !program_.variables[id].most;
      assign(id, is_given || statement.changes_target() ? value : declared_bounds(id));
    }
    if (statement.body.empty()) return;
    const std::uint32_t outer = std::exchange(loop_start_, position_);
    walk(statement.body);
    loop_start_ = outer;
  }

  Interval evaluate(NodeId id) {
    const Node& node = program_[id];
    std::array<Interval, 3> operands;
    bool are_integers = true;
    if (node.is(Op::call)) {
      for_each_argument(program_, node, [&](NodeId argument, VariableId parameter) {
        const Interval value = evaluate(argument);
        if (is_tracked(parameter)) include(parameter, value);
      });
    }
    for (std::size_t k = 0; !node.is(Op::call) && k < node.operands.size(); ++k) {
      const std::size_t known = forgotten_.size();
      if (k > 0 && is_lazy(node)) assume(node.operands[0], k == 1 && !node.is(Op::logical_or));
      const Interval operand = evaluate(node.operands[k]);
      forget_since(known);
      if (k < operands.size()) operands[k] = operand;
      const Type& type = program_.type(node.operands[k]);
      are_integers &= type.is_integer() || type.is_bool();
    }
    if (!node.type->is_integer()) return Interval::of(*node.type);

    Interval result = Interval::of(*node.type);
    const Interval exact = node.is(Op::constant)
                               ? Interval{constant_as<Bound>(node), constant_as<Bound>(node)}
                           : node.is(Op::variable)       ? read(node.variable())
                           : node.is(Category::position) ? position_interval(program_, node)
                           : are_integers                ? operation_interval(node, operands)
                                                         : result;
    // Signed overflow is undefined, but hashes rely on it. So only a product of sizes is taken not
    // to overflow, and a hash stops being one at its first sum.
    is_size_[id] = trusts_sizes_ && is_size(node) && (exact.is_within(result) || !node.is(Op::add));
    if (exact.is_within(result)) result = exact;
    if (is_size_[id] != 0 && node.type->is_signed() && !node.is(Op::cast))
      result.low = std::max<Bound>(result.low, 0);
    if (node.is(Op::subtract) && operands[0].low >= 0 &&
        RemainderMatcher::matches(program_, definitions_, node))
      result = operands[0] | Interval{};
    nodes_[id] = nodes_[id] | result;
    return result;
  }

  /// Whether it is a sum or a product of extents, of arguments that are sizes, and of small
  /// numbers.
  bool is_size(const Node& node) const {
    constexpr std::uint64_t small = 1024;
    if (node.is(Op::constant)) return node.bits() <= small;
    if (node.is(Op::variable)) {
      const Variable& variable = program_.variables[node.variable()];
      const NodeId value = definitions_.fixed_value(node.variable());
      if (value != no_node) return is_size_[value] != 0;
      return variable.most && definitions_.is_fixed(node.variable()) &&
             variables_[node.variable()].always.low >= 0;
    }
    const bool keeps_value = node.is(Op::cast) && nodes_[node.operands[0]].fits(*node.type);
    return (keeps_value || node.is(Op::add) || node.is(Op::multiply)) &&
           std::ranges::all_of(node.operands,
                               [&](NodeId operand) { return is_size_[operand] != 0; });
  }

  /// Learns from a condition that has just been evaluated. Only its top levels count, so that a
  /// long chain of `&&` takes linear time.
  void assume(NodeId id, bool holds, int levels = 8) {
    const Node& node = program_[id];
    if (levels == 0) return;
    if (node.is(Op::logical_not)) return assume(node.operands[0], !holds, levels - 1);
    if (node.is(holds ? Op::logical_and : Op::logical_or)) {
      for (const NodeId operand : node.operands) assume(operand, holds, levels - 1);
    }
    const bool is_less = node.is(Op::less) || node.is(Op::less_equal);
    if (!is_less && !node.is(Op::greater) && !node.is(Op::greater_equal)) return;
    const bool is_in_order = is_less == holds;
    const NodeId lesser = node.operands[is_in_order ? 0 : 1],
                 greater = node.operands[is_in_order ? 1 : 0];
    if (!program_.type(lesser).is_integer() || !program_.type(greater).is_integer()) return;
    const Bound gap = (node.is(Op::less) || node.is(Op::greater)) == holds ? 1 : 0;
    limit(lesser, {-HUGE_VALL, (*this)[greater].high - gap});
    limit(greater, {(*this)[lesser].low + gap, HUGE_VALL});
  }

  void limit(NodeId id, Interval bounds) {
    const Node& node = program_[id];
    if (node.is(Op::cast) && (*this)[node.operands[0]].fits(*node.type))
      return limit(node.operands[0], bounds);
    if (!node.is(Op::variable) || !is_tracked(node.variable())) return;
    bounds = bounds & read(node.variable());
    if (!bounds.is_empty()) learn(node.variable(), bounds);
  }

  const Program& program_;
  bool trusts_sizes_;
  Definitions definitions_;
  std::vector<Interval> nodes_;
  std::vector<VariableState> variables_;
  Table is_size_;
  bool guesses_hold_ = true, has_given_up_ = false;

  // Where the walk is. Positions count statements.
  std::uint32_t position_ = 0, loop_start_ = 0;
  std::vector<std::pair<VariableId, Fact>> forgotten_;  ///< The facts that newer ones replaced.
};

/// For a loop's counter that is about to become a plain variable: keeps what is known of its
/// values.
inline void promise_bounds(Program& program, VariableId counter, const Intervals& intervals) {
  Variable& variable = program.variables[counter];
  variable.role = Role::local;
  const Interval bounds = intervals.of_variable(counter);
  if (!bounds.fits(types::i64)) return;
  variable.least = static_cast<std::int64_t>(bounds.low);
  variable.most = static_cast<std::int64_t>(bounds.high);
}

}  // namespace kiln::detail
