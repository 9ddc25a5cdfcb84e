// How each value that one segment leaves for another gets there.
#pragma once

#include <vector>

#include <kiln/ast/cpu/address_uses.hpp>
#include <kiln/ast/cpu/segments.hpp>

namespace kiln::detail {

enum class CarriedBy : std::uint8_t {
  none,              ///< One segment has it to itself, or none declares it.
  recomputing,       ///< It follows from the thread's position, so indices stay affine.
  slot,              ///< All threads agree on it, so one copy is enough.
  array,             ///< Each thread has an element of an array.
  interleaved_array  ///< For a local array: one array for each element, so accesses vectorise.
};

class CarriedValues {
 public:
  struct Value {
    CarriedBy carried_by = CarriedBy::none;
    std::uint32_t home = no_node;  ///< The segment that declares it.
    NodeId definition = no_node;   ///< Its value, if any segment could compute that.
    bool is_fixed = false;
  };

  /// `uses` are from before the kernel was cut. `positions` declares the variables that each
  /// segment must compute for itself, from the variables of `uniform` and the loops' `counters`.
  CarriedValues(const Program& program, const SegmentedKernel& kernel, const AddressUses& uses,
                const Region& positions, const Region& uniform, const NodeIds& counters,
                bool checks)
      : program_(program),
        kernel_(kernel),
        values_(program.variables.size()),
        costs_(program.variables.size()),
        uses_(uses),
        checks_(checks) {
    const std::size_t known = kernel.is_uniform.size();
    for (VariableId id = 0; id < known; ++id) values_[id].is_fixed = uses.definitions.is_fixed(id);
    for (const Statement& position : positions) {
      values_[variable_of(position)] = {CarriedBy::recomputing, no_node, position.value, true};
    }
    for (const Statement& position : uniform) values_[variable_of(position)].is_fixed = true;
    for (const NodeId counter : counters) values_[program[counter].variable()].is_fixed = true;
    const auto count = static_cast<std::uint32_t>(kernel.segments.size());
    for (std::uint32_t segment = 0; segment < count; ++segment) note_declarations(segment);

    for (std::uint32_t segment = 0; segment < count; ++segment) {
      for_each_mention(segment, [&](VariableId variable) { mention(variable, segment); });
    }
    // A variable whose address is taken may be used in any later segment.
    for (VariableId id = 0; id < known; ++id) {
      if (uses.is_pointed_to[id] != 0 && values_[id].home < count - 1)
        values_[id].carried_by = per_thread_storage(id);
    }
  }

  const Value& operator[](VariableId id) const { return values_[id]; }

 private:
  static constexpr std::uint32_t most_recomputed_nodes = 96;

  void for_each_mention(std::uint32_t segment, Callback<void(VariableId)> visit) const {
    const auto visit_node = [&](NodeId id) {
      if (program_[id].is(Op::variable)) visit(program_[id].variable());
    };
    for (const NodeId predicate : kernel_.segments[segment].predicates)
      for_each_operand(program_, predicate, visit_node);
    for_each_statement(kernel_.segments[segment].body, [&](const Statement& statement) {
      for_each_operand(program_, statement, visit_node);
    });
  }

  VariableId variable_of(const Statement& statement) const {
    return program_[statement.target].variable();
  }

  bool is_uniform(VariableId id) const {
    return id < kernel_.is_uniform.size() && kernel_.is_uniform[id] != 0 && values_[id].is_fixed;
  }

  void note_declarations(std::uint32_t segment) {
    for (const Statement& statement : kernel_.segments[segment].body) {
      if (statement.kind != Statement::Kind::declare) continue;
      const VariableId variable = variable_of(statement);
      Value& value = values_[variable];
      value.home = segment;
      value.is_fixed |= variable >= kernel_.is_uniform.size();  // A new variable is a predicate.
      const Type& type = program_.type(statement.target);
      if (!value.is_fixed || statement.value == no_node ||
          !(type.is_integer() || type.is_bool() || type.is_pointer()))
        continue;
      for_each_operand(program_, statement.value,
                       [&](NodeId id) { costs_[variable] += cost_of(program_[id]); });
      if (costs_[variable] <= most_recomputed_nodes) value.definition = statement.value;
    }
  }

  std::uint32_t cost_of(const Node& node) const {
    constexpr std::uint32_t impossible = most_recomputed_nodes + 1;
    // A check must run where it stood.
    if (node.effects != 0 || is_checked_division(program_, node, checks_)) return impossible;
    if (!node.is(Op::variable)) return 1;
    const Value& value = values_[node.variable()];
    if (value.definition != no_node) return 1 + costs_[node.variable()];
    return value.is_fixed && (value.home == no_node || is_uniform(node.variable())) ? 1
                                                                                    : impossible;
  }

  CarriedBy per_thread_storage(VariableId id) const {
    return id < uses_.is_plain.size() && uses_.is_plain[id] != 0 ? CarriedBy::interleaved_array
                                                                 : CarriedBy::array;
  }

  void mention(VariableId variable, std::uint32_t segment) {
    Value& value = values_[variable];
    if (value.home == no_node || value.home == segment || value.carried_by != CarriedBy::none)
      return;
    if (value.definition == no_node) {
      value.carried_by = is_uniform(variable) ? CarriedBy::slot : per_thread_storage(variable);
      return;
    }
    value.carried_by = CarriedBy::recomputing;
    for_each_operand(program_, value.definition, [&](NodeId id) {
      if (program_[id].is(Op::variable)) mention(program_[id].variable(), segment);
    });
  }

  const Program& program_;
  const SegmentedKernel& kernel_;
  std::vector<Value> values_;
  Table costs_;
  const AddressUses& uses_;
  bool checks_;
};

}  // namespace kiln::detail
