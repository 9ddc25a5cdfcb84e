// Ties the work of each `bench::timed` to its two reads of the clock. Compilers keep only data
// dependences, so its inputs become opaque before the first, and the second takes its results.
#pragma once

#include <map>
#include <span>
#include <utility>

#include <kiln/ast/analysis/definitions.hpp>
#include <kiln/ast/analysis/pointers.hpp>
#include <kiln/ast/checks/explicit_accesses.hpp>
#include <kiln/ast/passes/runtime_calls.hpp>
#include <kiln/core/error.hpp>

namespace kiln::detail {

/// The statement that stops the clock that `start` starts.
inline Region::iterator find_stop(const Program& program, Region::iterator start) {
  for (int depth = 0;; ++start) {
    depth += value_is(program, *start, Op::start_timing) ? 1 : 0;
    if (value_is(program, *start, Op::stop_timing) && --depth == 0) return start;
  }
}

inline void refuse_jumps(const Statement& statement, bool is_in_loop) {
  if (statement.kind == Statement::Kind::return_ || (statement.is_jump() && !is_in_loop)) {
    fail<TraceError>(statement.where,
                     {"this jumps out of a timed region, whose cycles would be lost. "
                      "Move it before or after the region, or use if_"});
  }
  for (const Region* arm : {&statement.body, &statement.otherwise}) {
    for (const Statement& inner : *arm) refuse_jumps(inner, is_in_loop || statement.is_loop());
  }
}

inline void check_timed_regions(Program& program) {
  for_each_region(program.kernel().body, [&](Region& block) {
    for (auto start = block.begin(); start != block.end(); ++start) {
      if (!value_is(program, *start, Op::start_timing)) continue;
      for (const Statement& each : std::span(start, find_stop(program, start)))
        refuse_jumps(each, false);
    }
  });
}

class TimedRegionFencer {
 public:
  explicit TimedRegionFencer(Program& program) : program_(program) {
    for (const Parameter& parameter : program.kernel().parameters) {
      if (!parameter.is_view()) visible_.push_back(parameter.first);
    }
  }

  void walk(Region& block) {
    const std::size_t outer = visible_.size();
    for (std::size_t k = 0; k < block.size(); ++k) {
      if (value_is(program_, block[k], Op::start_timing)) k += fence(block, k);
      Statement& statement = block[k];
      if (statement.defines_target()) visible_.push_back(program_[statement.target].variable());
      walk(statement.body);
      walk(statement.otherwise);
      if (statement.kind == Statement::Kind::for_loop) visible_.pop_back();
    }
    visible_.resize(outer);
  }

 private:
  /// A larger variable cannot be in registers, and reading the clock already orders memory.
  static constexpr std::size_t most_bytes = 1024;
  /// A larger parameter may be a tensor map, which must stay where it is.
  static constexpr std::size_t most_parameter_bytes = 64;

  /// For each variable that a region uses and that can be held, whether it may change there.
  using Uses = std::map<VariableId, bool>;

  /// Returns how many statements it has put before the start.
  std::size_t fence(Region& block, std::size_t start) {
    const auto first = block.begin() + static_cast<std::ptrdiff_t>(start);
    const auto stop = find_stop(program_, first);
    Region body(first + 1, stop);
    where_ = first->where;
    Region before;
    const NodeIds results = hold_values(body, before);
    std::ranges::move(body, first + 1);

    constexpr std::uint64_t most_marks = 32767;  // An event has 16 bits.
    const NodeId number = make_constant(program_, types::i32, 1 + regions_++ % most_marks);
    Node starting = program_[first->value], stopping = program_[stop->value];
    starting.operands[0] = stopping.operands[0] = number;
    stopping.operands.insert(stopping.operands.end(), results.begin(), results.end());
    first->value = add_node(program_, std::move(starting));
    stop->value = add_node(program_, std::move(stopping));
    // Loads land before the barriers, so that the warps start together.
    auto place = first;
    while (place != block.begin() && value_is(program_, place[-1], Op::syncthreads)) --place;
    block.insert(place, before.begin(), before.end());
    return before.size();
  }

  /// Adds to `before` what holds the body's inputs, and returns its results.
  NodeIds hold_values(Region& body, Region& before) {
    const Definitions definitions(program_);
    Pointers pointers(program_);
    const Table reads = count_uses(program_, body);
    const Uses uses = find_uses(body, reads, definitions, pointers);
    NodeIds results = find_new_results(body, reads, definitions, pointers);
    std::vector<std::pair<VariableId, NodeId>> copies;
    for (const VariableId id : visible_) {
      const auto found = uses.find(id);
      if (found == uses.end() || !fits_registers(id, definitions)) continue;
      const NodeId initial = definitions.fixed_value(id);
      for (const NodeId value : parts_of(id)) {
        const Type& type = program_.type(value);
        const bool is_changed = found->second;
        if (is_changed) results.push_back(bits_of(value));
        // A concealed pointer would lose its address space, and a constant may be a shuffle's mask.
        if (type.is_pointer()) {
          keep(value, before);
        } else if (is_changed) {
          conceal(value, value, before);
        } else if (!type.is_integer() || initial == no_node ||
                   !program_[initial].is(Op::constant)) {
          conceal(copies.emplace_back(id, make_variable(program_, {&type})).second, value, before);
        }
      }
    }

    Cloner renamer(program_);
    for (const auto& [id, copy] : copies) renamer.replace_variable(id, copy);
    std::map<std::pair<Op, int>, NodeId> positions;
    for (NodeId id = 0; id < reads.size(); ++id) {
      if (reads[id] == 0) continue;
      const Node node = program_[id];
      // What kiln knows of subscripts keeps them as cheap as they are outside a region.
      if (node.is(Op::element)) renamer.replace_node(id, id);
      if (!node.is(Category::position) || node.effects != 0) continue;
      const Axis* const axis = std::get_if<Axis>(&node.attribute);
      const auto [copy, is_new] =
          positions.try_emplace({node.op, axis != nullptr ? axis->number : 0});
      if (is_new) conceal(copy->second = make_variable(program_, {node.type}), id, before);
      renamer.replace_node(id, copy->second);
    }
    for_each_region(body, [&](Region& block) {
      for (Statement& statement : block) {
        if (statement.kind == Statement::Kind::for_loop) continue;
        for (NodeId* operand : operands_of(statement)) *operand = renamer.copy_expression(*operand);
      }
    });
    return results;
  }

  void keep(NodeId value, Region& out) {
    out.push_back(make_effect(program_, Op::keep, {bits_of(value)}, where_));
  }

  /// `target` is the value's own place, or a variable to declare.
  void conceal(NodeId target, NodeId value, Region& out) {
    const bool is_changed = target == value;
    // A mere input may bound a loop, which would cost more if its lanes seemed to part.
    const NodeId may_differ = make_constant(program_, types::boolean, is_changed ? 1 : 0);
    out.push_back({.kind = is_changed ? Statement::Kind::assign : Statement::Kind::declare,
                   .target = target,
                   .value = make_operation(program_, Op::conceal, program_.type(value),
                                           {value, may_differ}, where_),
                   .where = where_});
    keep(target, out);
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

  /// A pointer into a known array waits for no load, and to keep it would force a local array into
  /// memory.
  bool is_known_address(NodeId name, Pointers& pointers) const {
    const Variable& variable = program_.variables[program_[name].variable()];
    return variable.type->is_pointer() && !variable.is_array() && !pointers.is_untracked(name);
  }

  /// Makes an integer of a pointer, which as an operand would count as written through.
  NodeId bits_of(NodeId value) {
    if (!program_.type(value).is_pointer()) return value;
    return make_operation(program_, Op::address_bits, types::u64, {value}, where_);
  }

  /// Whether unrolling loops could make the node a constant.
  bool is_static(NodeId id, const Definitions& definitions) const {
    const auto holds = [&](NodeId each) { return each != no_node && is_static(each, definitions); };
    const Node& node = program_[id];
    if (node.is(Op::variable)) {
      return holds(definitions.fixed_value(node.variable())) ||
             std::ranges::all_of(definitions.bounds(node.variable()), holds);
    }
    return node.effects == 0 && !node.is(Category::position) &&
           std::ranges::all_of(node.operands, holds);
  }

  Uses find_uses(const Region& body, const Table& reads, const Definitions& definitions,
                 Pointers& pointers) const {
    Uses uses;
    const auto for_each_array = [&](NodeId pointer, Callback<void(VariableId)> visit) {
      for (const VariableId id : visible_) {
        if (program_.variables[id].role == Role::local_array &&
            pointers.may_point_into(pointer, id))
          visit(id);
      }
    };
    for (NodeId id = 0; id < reads.size(); ++id) {
      const Node& node = program_[id];
      if (reads[id] == 0) continue;
      if (node.is(Op::variable) && !is_known_address(id, pointers))
        uses[node.variable()] |= definitions.is_pointed_to(node.variable());
      if (node.type->is_pointer())
        for_each_array(id, [&](VariableId array) { uses[array] = true; });
    }
    for_each_statement(body, [&](const Statement& statement) {
      if (!statement.changes_target()) return;
      const Node& whole = whole_of(program_, statement.target);
      if (whole.is(Op::variable) && uses.contains(whole.variable())) uses[whole.variable()] = true;
    });
    // An array that is indexed at run time is in memory, where to read all of it would take long.
    for_each_node(program_, [&](NodeId, const Node& node) {
      if (!node.is(Op::element)) return;
      for_each_array(node.operands[0], [&](VariableId array) {
        for (std::size_t k = 1; k < node.operands.size(); k += 3) {
          if (!is_static(node.operands[k], definitions)) uses.erase(array);
        }
      });
    });
    return uses;
  }

  /// The values that the body declares, and later code reads.
  NodeIds find_new_results(const Region& body, const Table& reads, const Definitions& definitions,
                           Pointers& pointers) {
    const Table all_reads = count_uses(program_, program_.kernel().body);
    Table is_read_outside(program_.variables.size());
    for (NodeId id = 0; id < reads.size(); ++id) {
      if (program_[id].is(Op::variable) && all_reads[id] != reads[id])
        is_read_outside[program_[id].variable()] = 1;
    }

    NodeIds results;
    for (const Statement& statement : body) {
      if (statement.kind != Statement::Kind::declare) continue;
      const VariableId id = program_[statement.target].variable();
      if (is_read_outside[id] == 0 || is_known_address(statement.target, pointers) ||
          !fits_registers(id, definitions))
        continue;
      for (const NodeId part : parts_of(id)) results.push_back(bits_of(part));
    }
    return results;
  }

  Program& program_;
  Table visible_;  ///< The variables that are in scope.
  SourceLocation where_;
  std::uint64_t regions_ = 0;
};

/// Makes each thread add up its regions, and write to memory only as it ends.
inline void defer_cycle_notes(Program& program) {
  const NodeId total = make_variable(program, {&types::i64});
  NodeId address = no_node;
  replace_statements(program, [&](Statement& statement, Region& out) {
    if (value_is(program, statement, Op::note_cycles)) {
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
  TimedRegionFencer(program).walk(program.kernel().body);
  defer_cycle_notes(program);
  make_accesses_explicit(program);
}

}  // namespace kiln::detail
