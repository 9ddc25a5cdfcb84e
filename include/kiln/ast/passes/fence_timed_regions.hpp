// Ties the work of each `bench::timed` to its two reads of the clock. Compilers keep only data
// dependences, so the region's inputs become opaque before the first, and the second takes its
// results.
#pragma once

#include <map>
#include <utility>

#include <kiln/ast/analysis/definitions.hpp>
#include <kiln/ast/analysis/pointers.hpp>
#include <kiln/ast/checks/explicit_accesses.hpp>
#include <kiln/ast/passes/runtime_calls.hpp>

namespace kiln::detail {

class RegionFencer {
 public:
  explicit RegionFencer(Program& program) : program_(program) {
    for (const Parameter& parameter : program.kernel().parameters) {
      if (!parameter.is_view()) visible_.push_back(parameter.first);
    }
  }

  void walk(Region& block) {
    const std::size_t outer = visible_.size();
    for (std::size_t k = 0; k < block.size(); ++k) {
      if (runs(block[k], Op::start_timing)) k += fence(block, k);
      Statement& statement = block[k];
      if (declares(statement)) visible_.push_back(program_[statement.target].variable());
      walk(statement.body);
      walk(statement.otherwise);
      if (statement.kind == Statement::Kind::for_loop) visible_.pop_back();
    }
    visible_.resize(outer);
  }

 private:
  /// No thread has registers for more, and memory is held in place by the clock's own effects.
  static constexpr std::size_t most_bytes = 1024;
  /// A larger parameter may be a tensor map, which must stay where it is.
  static constexpr std::size_t most_parameter_bytes = 64;

  /// What a region does with one variable.
  struct Use {
    bool is_changed = false;
    bool is_position = false;  ///< It is in a subscript or in a loop's bounds.
    bool is_known_address = false;
  };

  static bool declares(const Statement& statement) {
    return statement.kind == Statement::Kind::declare ||
           statement.kind == Statement::Kind::for_loop;
  }

  bool runs(const Statement& statement, Op op) const {
    return statement.value != no_node && program_[statement.value].is(op);
  }

  /// Returns how many statements it has put before the start.
  std::size_t fence(Region& block, std::size_t start) {
    const auto number = [&](const Statement& each) {
      return program_[program_[each.value].operands[0]].bits();
    };
    const auto first = block.begin() + static_cast<std::ptrdiff_t>(start);
    const auto stop = std::find_if(first, block.end(), [&](const Statement& each) {
      return runs(each, Op::stop_timing) && number(each) == number(*first);
    });
    Region body(first + 1, stop);
    where_ = first->where;
    Region before;
    const NodeIds results = hold_values(body, before);
    std::ranges::move(body, first + 1);

    Node stopping = program_[stop->value];
    stopping.operands.insert(stopping.operands.end(), results.begin(), results.end());
    stop->value = add_node(program_, std::move(stopping));
    // Loads land before the barriers, so that the warps start together.
    auto place = first;
    while (place != block.begin() && runs(place[-1], Op::syncthreads)) --place;
    block.insert(place, before.begin(), before.end());
    return before.size();
  }

  /// Adds to `before` what holds the body's inputs, and returns its results.
  NodeIds hold_values(Region& body, Region& before) {
    const Definitions definitions(program_);
    const std::map<VariableId, Use> uses = find_uses(body);
    NodeIds results = find_new_results(body);
    Cloner renamer(program_);
    std::vector<std::pair<VariableId, NodeId>> copies;
    for (const VariableId id : visible_) {
      const auto found = uses.find(id);
      if (found == uses.end() || found->second.is_known_address || !fits_registers(id, definitions))
        continue;
      const Use use = found->second;
      for (NodeId value : parts_of(id)) {
        const Type& type = program_.type(value);
        const NodeId initial = definitions.fixed_value(id);
        const bool is_constant = initial != no_node && program_[initial].is(Op::constant);
        // What kiln knows of these makes addresses and loops as cheap as they are elsewhere.
        const bool stays_known = type.is_pointer() || (type.is_integer() && !use.is_changed &&
                                                       (use.is_position || is_constant));
        if (!stays_known) {
          // A mere input may bound a loop, which would cost more if its lanes seemed to part.
          const NodeId may_differ = make_constant(program_, types::boolean, use.is_changed ? 1 : 0);
          const NodeId hidden =
              make_operation(program_, Op::conceal, type, {value, may_differ}, where_);
          if (!use.is_changed)
            value = copies.emplace_back(id, make_variable(program_, {&type})).second;
          before.push_back(
              {.kind = use.is_changed ? Statement::Kind::assign : Statement::Kind::declare,
               .target = value,
               .value = hidden,
               .where = where_});
        }
        before.push_back(make_runtime_call(program_, Op::keep, {bits_of(value)}, where_));
        if (use.is_changed) results.push_back(bits_of(value));
      }
    }
    for (const auto& [id, copy] : copies) renamer.replace_variable(id, copy);
    for_each_region(body, [&](Region& block) {
      for (Statement& statement : block) {
        for (NodeId* operand : operands_of(statement)) *operand = renamer.copy_expression(*operand);
      }
    });
    return results;
  }

  bool fits_registers(VariableId id, const Definitions& definitions) const {
    const Variable& variable = program_.variables[id];
    if (variable.role == Role::local_array)
      return variable.count * variable.type->element->size <= most_bytes;
    const NodeId initial = definitions.fixed_value(id);
    if (variable.is_array() || (initial != no_node && program_[initial].is(Op::allocate)))
      return false;
    return variable.type->size <=
           (variable.role == Role::parameter ? most_parameter_bytes : most_bytes);
  }

  /// The variable itself, or each element of a local array.
  NodeIds parts_of(VariableId id) {
    const Variable variable = program_.variables[id];
    if (!variable.is_array()) return {make_name(program_, id)};
    const auto integer = [&](std::size_t value) {
      return make_constant(program_, types::i64, value);
    };
    NodeIds parts;
    for (std::size_t k = 0; k < variable.count; ++k) {
      NodeIds operands{make_name(program_, id), integer(k), integer(variable.count), integer(1)};
      parts.push_back(add_node(
          program_, {Op::element, variable.type->element, std::move(operands), {}, where_}));
    }
    return parts;
  }

  /// Such a pointer waits for no load, and to show it would force a local array into memory.
  bool is_known_address(NodeId name, Pointers& pointers) const {
    const Variable& variable = program_.variables[program_[name].variable()];
    return variable.type->is_pointer() && !variable.is_array() && !pointers.is_untracked(name);
  }

  /// A pointer that is passed as such would count as written through.
  NodeId bits_of(NodeId value) {
    if (!program_.type(value).is_pointer()) return value;
    return make_operation(program_, Op::address_bits, types::u64, {value}, where_);
  }

  std::map<VariableId, Use> find_uses(const Region& body) const {
    std::map<VariableId, Use> uses;
    Pointers pointers(program_);
    enum Seen : std::uint32_t { used = 1, position = 2 };
    Table seen(program_.nodes.size());
    const auto change = [&](NodeId place) {
      const Node& whole = whole_of(program_, place);
      if (whole.is(Op::variable)) uses[whole.variable()].is_changed = true;
    };
    for_each_statement(body, [&](const Statement& statement) {
      if (statement.changes_target()) change(statement.target);
      for (const NodeId operand : operands_of(statement)) {
        if (operand != no_node) seen[operand] |= statement.is_loop() ? position : used;
      }
    });
    for (auto id = static_cast<NodeId>(seen.size()); id-- > 0;) {
      if (seen[id] == 0) continue;
      const Node& node = program_[id];
      for (const NodeId operand : node.operands)
        seen[operand] |= node.is(Op::element) ? position : seen[id];
      if (node.is(Op::variable)) {
        uses[node.variable()].is_position |= (seen[id] & position) != 0;
        uses[node.variable()].is_known_address = is_known_address(id, pointers);
      }
      if (node.is(Op::address)) change(node.operands[0]);
      if (node.is(Op::call)) {
        for_each_argument(program_, node, [&](NodeId argument, VariableId parameter) {
          if (program_.variables[parameter].is_reference) change(argument);
        });
      }
      if (!node.type->is_pointer()) continue;
      for (const VariableId array : visible_) {
        if (program_.variables[array].role == Role::local_array &&
            pointers.may_point_into(id, array))
          uses[array].is_changed = true;
      }
    }
    return uses;
  }

  /// The values that the body declares, and later code reads.
  NodeIds find_new_results(const Region& body) {
    const auto count_mentions = [&](const Region& region) {
      Table reads(program_.nodes.size()), counts(program_.variables.size());
      for_each_statement(region, [&](const Statement& statement) {
        for (const NodeId operand : operands_of(statement)) {
          if (operand != no_node) ++reads[operand];
        }
      });
      for (std::size_t id = reads.size(); id-- > 0;) {
        const Node& node = program_.nodes[id];
        for (const NodeId operand : node.operands) reads[operand] += reads[id];
        if (node.is(Op::variable)) counts[node.variable()] += reads[id];
      }
      return counts;
    };
    const Definitions definitions(program_);
    Pointers pointers(program_);
    const Table inside = count_mentions(body), all = count_mentions(program_.kernel().body);
    NodeIds results;
    for (const Statement& statement : body) {
      if (statement.kind != Statement::Kind::declare) continue;
      const VariableId id = program_[statement.target].variable();
      if (inside[id] == all[id] || is_known_address(statement.target, pointers) ||
          !fits_registers(id, definitions))
        continue;
      for (const NodeId part : parts_of(id)) results.push_back(bits_of(part));
    }
    return results;
  }

  Program& program_;
  Table visible_;  ///< The variables that are in scope.
  SourceLocation where_;
};

/// Makes each thread add up its regions, and write to memory only as it ends.
inline void defer_cycle_notes(Program& program) {
  const NodeId total = make_variable(program, {&types::i64});
  NodeId address = no_node;
  replace_statements(program, [&](Statement& statement, Region& out) {
    if (statement.value != no_node && program[statement.value].is(Op::note_cycles)) {
      address = program[statement.value].operands[0];
      const NodeId cycles = program[statement.value].operands[1];
      statement.kind = Statement::Kind::assign;
      statement.target = total;
      statement.value = make_operation(program, Op::add, types::i64, {total, cycles});
    }
    out.push_back(std::move(statement));
  });
  prepend(program.kernel().body, {.kind = Statement::Kind::declare,
                                  .target = total,
                                  .value = make_integer(program, types::i64, 0),
                                  .where = program.kernel().where});
  call_at_exits(program, Op::note_cycles, Op::note_cycles, {address, total});
}

/// Needs the program as it was traced, with each start and stop in one block of the kernel.
inline void fence_timed_regions(Program& program) {
  RegionFencer(program).walk(program.kernel().body);
  defer_cycle_notes(program);
  make_accesses_explicit(program);
}

}  // namespace kiln::detail
