// What each pointer may point into. Pointers that ever exchange values share their facts.
#pragma once

#include <optional>

#include <kiln/ast/analysis/fact_graph.hpp>
#include <kiln/ast/build.hpp>

namespace kiln::detail {

class Pointers {
 public:
  explicit Pointers(const Program& program)
      : program_(program),
        unknown_(static_cast<VariableId>(program.variables.size())),
        groups_(program.variables.size() + 1),
        origins_(program.nodes.size(), unknown_),
        facts_(program.variables.size() + 1) {
    for_each_node(program, [&](NodeId id, const Node& node) { follow(id, node); });
    for_each_statement(program, [&](const Statement& statement) { follow(statement); });
    for (const Parameter& parameter : program.kernel().parameters) {
      const bool is_raw =
          !parameter.is_view() && program.variables[parameter.first].type->is_pointer();
      if (is_raw) groups_.join(parameter.first, unknown_);
      if (parameter.is_view()) facts_[parameter.first] |= in_view;
    }
    for (VariableId id = 0; id < unknown_; ++id) {
      const Variable& variable = program.variables[id];
      if (variable.is_reference || variable.role == Role::shared_array ||
          variable.role == Role::dynamic_array)
        facts_[id] |= visible;
      if (variable.is_array()) facts_[id] |= not_global;
    }
    for (VariableId id = 0; id <= unknown_; ++id) facts_[groups_.leader(id)] |= facts_[id];
    facts_[groups_.leader(unknown_)] |= untracked;
    for (const Parameter& each : program.kernel().parameters)
      writes_views_ |= each.is_view() && may_be_written(each.first);
  }

  bool may_be_written(VariableId pointer) { return has(pointer, written | untracked); }

  /// Whether the kernel writes through a pointer that is no view and no array of its own.
  bool writes_unknown_memory() { return has(unknown_, written); }

  bool reads_unknown_memory() { return has(unknown_, accessed); }

  bool is_written_through(NodeId pointer) { return has(origins_[pointer], written); }

  /// A number that all pointers into one array share. It is at most the number of variables.
  VariableId alias_set(NodeId pointer) { return groups_.leader(origins_[pointer]); }

  bool may_point_into(NodeId pointer, VariableId array) {
    return alias_set(pointer) == groups_.leader(array);
  }

  /// Whether it is certain that nothing in the kernel writes what the pointer reaches.
  bool is_read_only(NodeId pointer, bool views_are_disjoint) {
    if (writes_views_ && !views_are_disjoint && has(origins_[pointer], in_view)) return false;
    return !has(origins_[pointer], written | untracked | visible) && !writes_unknown_memory();
  }
  bool is_untracked(NodeId pointer) { return has(origins_[pointer], untracked); }

  /// Whether it is certain not to point into shared, local or constant memory.
  bool is_global(NodeId pointer) { return !has(origins_[pointer], not_global); }

  /// Whether it is certain to point into one of the kernel's own arrays or variables.
  bool is_own(NodeId pointer) { return !has(origins_[pointer], in_view | untracked); }

  /// Whether it is certain to point into a view or an array, and not at a variable.
  bool is_in_array(NodeId pointer) { return !has(origins_[pointer], untracked | in_variable); }

  /// Whether no other thread can write what the pointer reaches, or see it change.
  bool is_private(NodeId pointer) { return !has(origins_[pointer], in_view | untracked | visible); }

  /// Whether offsets from this pointer or array fit 32 bits, given whether those in views do.
  bool has_small_offsets(NodeId base, bool views_are_small) {
    if (program_.type(base).is_array()) return true;
    if (has(origins_[base], untracked)) return false;
    return !has(origins_[base], in_view) ||
           (views_are_small && !has(origins_[base], reinterpreted));
  }

 private:
  enum Fact : std::uint32_t {
    written = 1,
    in_view = 2,
    reinterpreted = 4,
    untracked = 8,
    accessed = 16,
    visible = 32,
    not_global = 64,
    in_variable = 128
  };

  bool has(VariableId id, std::uint32_t facts) { return (facts_[groups_.leader(id)] & facts) != 0; }

  /// The variable whose memory holds a place.
  VariableId owner(NodeId place) const {
    const Node& whole = whole_of(program_, place);
    if (whole.is(Op::variable)) return whole.variable();
    return whole.is_subscript() ? origins_[whole.operands[0]] : unknown_;
  }

  /// The pointer goes where this analysis cannot follow it.
  void escape(NodeId pointer) {
    facts_[origins_[pointer]] |= written;
    groups_.join(origins_[pointer], unknown_);
  }

  void follow(NodeId id, const Node& node) {
    const bool is_pointer = node.type->is_pointer();
    if (node.is(Op::variable)) {
      origins_[id] = node.variable();
    } else if (node.is(Op::load)) {
      origins_[id] = origins_[node.operands[0]];
    } else if (node.is(Op::address)) {
      origins_[id] = owner(node.operands[0]);
      if (whole_of(program_, node.operands[0]).is(Op::variable))
        facts_[origins_[id]] |= not_global | in_variable;
    } else if (is_pointer && node.is(Op::select)) {
      origins_[id] = origins_[node.operands[1]];
      groups_.join(origins_[id], origins_[node.operands[2]]);
    } else if (is_pointer && node.is(Op::cast) && program_.type(node.operands[0]).is_pointer()) {
      origins_[id] = origins_[node.operands[0]];
      if (node.type->element->size < program_.type(node.operands[0]).element->size) {
        facts_[origins_[id]] |= reinterpreted;
      }
    } else if (node.is(Op::call)) {
      follow_arguments(node);
    } else if (node.is_subscript()) {
      if (!is_part(program_, node)) facts_[origins_[node.operands[0]]] |= accessed;
    } else if (!node.is(Op::address_bits)) {
      follow_intrinsic(node);
    }
  }

  void follow_arguments(const Node& call) {
    for_each_argument(program_, call, [&](NodeId argument, VariableId parameter) {
      if (program_.type(argument).is_pointer()) groups_.join(parameter, origins_[argument]);
      const Variable& variable = program_.variables[parameter];
      if (variable.is_reference && !program_[argument].is(Op::variable)) {
        if (!variable.is_const) facts_[owner(argument)] |= written;
        if (program_.type(argument).is_pointer()) escape(argument);
      }
    });
  }

  /// An operation with effects uses the memory at once. A pure one keeps the pointer in its value.
  void follow_intrinsic(const Node& node) {
    // Code that kiln cannot see may hand out any address.
    if (std::holds_alternative<InlineCodeRef>(node.attribute) && node.is(Category::opaque) &&
        !node.is(Op::print))
      facts_[unknown_] |= not_global;
    for (const NodeId operand : node.operands) {
      if (!program_.type(operand).is_pointer()) continue;
      if (node.effects == 0 || node.type->is_pointer()) {
        escape(operand);
      } else if (node.has(effect::side_effects)) {
        facts_[origins_[operand]] |= written;
      }
    }
  }

  void follow(const Statement& statement) {
    const bool to_variable =
        statement.target != no_node && program_[statement.target].is(Op::variable);
    if (statement.changes_target() && !to_variable) {
      facts_[owner(statement.target)] |= written;
    }
    if (statement.value == no_node || !program_.type(statement.value).is_pointer()) return;
    if (to_variable) {
      groups_.join(origins_[statement.target], origins_[statement.value]);
    } else {
      escape(statement.value);
    }
  }

  const Program& program_;
  VariableId unknown_;  ///< Stands for all memory that is not a variable's.
  Partition groups_;
  Table origins_;
  Table facts_;
  bool writes_views_ = false;
};

/// Visits each step by which a pointer comes from another, as two vertices of a `FactGraph` over
/// the nodes and variables of a traced program.
inline void for_each_pointer_step(const Program& program,
                                  Callback<void(std::uint32_t from, std::uint32_t to)> visit) {
  const auto flow = [&](NodeId value, VariableId target) {
    visit(value, vertex_of(program, target));
  };
  for_each_node(program, [&](NodeId id, const Node& node) {
    if (node.is(Op::call)) return for_each_argument(program, node, flow);
    if (!node.type->is_pointer()) return;
    if (node.is(Op::variable)) {
      visit(vertex_of(program, node.variable()), id);
    } else if (node.is(Op::address)) {
      const Node& whole = whole_of(program, node.operands[0]);
      if (whole.is(Op::element)) visit(whole.operands[0], id);
    } else if (node.is(Op::cast) || node.is(Op::select) || node.is(Op::load)) {
      for (const NodeId operand : node.operands) visit(operand, id);
    }
  });
  for_each_statement(program, [&](const Statement& statement) {
    if (statement.target == no_node || statement.value == no_node) return;
    const Node& target = program[statement.target];
    if (target.is(Op::variable)) flow(statement.value, target.variable());
  });
}

/// For each node, whether some path makes it point into a local array.
inline Table find_local_pointers(const Program& program) {
  FactGraph local(program.nodes.size() + program.variables.size());
  for (VariableId id = 0; id < program.variables.size(); ++id) {
    if (program.variables[id].role == Role::local_array) local.start(vertex_of(program, id));
  }
  for_each_pointer_step(program,
                        [&](std::uint32_t from, std::uint32_t to) { local.link(from, to); });
  return local.spread();
}

/// For each node and variable, whether some path leads from it to one of `pointers`.
inline Table find_pointer_sources(const Program& program, const NodeIds& pointers) {
  FactGraph sources(program.nodes.size() + program.variables.size());
  for (const NodeId pointer : pointers) sources.start(pointer);
  for_each_pointer_step(program,
                        [&](std::uint32_t from, std::uint32_t to) { sources.link(to, from); });
  return sources.spread();
}

/// The value of a pointer that is a constant.
inline std::optional<Index> constant_address(const Program& program, const Node& node) {
  if (!node.is(Op::cast) || !node.type->is_pointer()) return std::nullopt;
  return integer_value(program[node.operands[0]]);
}

/// Whether the node is a pointer that only the running kernel knows: one from memory, from a
/// struct, from an integer or from raw code.
inline bool is_computed_address(const Program& program, const Node& node) {
  if (!node.type->is_pointer()) return false;
  if (node.is(Op::cast))
    return !program.type(node.operands[0]).is_pointer() && !constant_address(program, node);
  return node.is_subscript() || node.is(Op::member) || node.is_access() || node.is(Op::bit_cast) ||
         node.is(Op::raw);
}

}  // namespace kiln::detail
