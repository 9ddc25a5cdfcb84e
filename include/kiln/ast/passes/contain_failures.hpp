// A GPU faults if a warp that has lost a lane reaches a matrix instruction, and hangs if a barrier
// loses an arrival. So there a failed thread goes on, and this pass keeps it from doing harm.
//
// A failed thread still reads what is within bounds, so that it takes the same branches as its
// warp. It still writes shared memory within bounds, so that its block's protocols end. It skips
// all else.
#pragma once

#include <kiln/ast/passes/lower_elements.hpp>
#include <kiln/ast/passes/runtime_calls.hpp>
#include <kiln/core/options.hpp>

namespace kiln::detail {

class FailureContainer {
 public:
  FailureContainer(Program& program, bool checks_bounds)
      : program_(program), pointers_(program), checks_bounds_(checks_bounds) {}

  void run() {
    replace_statements(program_, [&](Statement& statement, Region& out) {
      if (statement.changes_target())
        statement.target = guard_place(statement.target, Op::guarded_place);
      if (statement.value != no_node && is_skipped(program_[statement.value]))
        return skip_after_failure(statement, out);
      for (NodeId* operand : {&statement.value, &statement.stop, &statement.step}) {
        if (*operand != no_node) *operand = guard(*operand);
      }
      out.push_back(std::move(statement));
    });
    call_at_start(program_, Op::go_on);
  }

 private:
  using Kind = Statement::Kind;

  static bool is_skipped(const Node& node) {
    return node.has(effect::escapes) || (node.is_access() && !node.has(effect::convergent));
  }

  /// Whether the place is a variable of this thread, or a part of one of its arrays.
  bool is_private(NodeId place) {
    if (!is_in_memory(program_, place)) return true;
    const Node& whole = whole_of(program_, place);
    return whole.is_subscript() && pointers_.is_private(whole.operands[0]);
  }

  /// A constant that says whether the place exists for certain if its indices are within bounds.
  NodeId is_bounded(NodeId place) {
    const Node& whole = whole_of(program_, place);
    bool result = whole.is(Op::variable);
    if (whole.is(Op::element)) {
      const Node& base = program_[whole.operands[0]];
      result = base.is(Op::constant) || !pointers_.is_untracked(whole.operands[0]) ||
               (base.is(Op::variable) && program_.variables[base.variable()].is_array());
      for (std::size_t k = 2; k < whole.operands.size(); k += 3)
        result &= integer_value(program_[whole.operands[k]]) != unknown_extent;
    }
    return make_constant(program_, types::boolean, result ? 1 : 0);
  }

  /// A copy of the place, inside a `wrapper` node if it is in memory that other threads can see.
  NodeId guard_place(NodeId id, Op wrapper) {
    const NodeId place = guard(id);
    const SourceLocation where = program_[id].where;
    if (!is_private(id))
      return make_operation(program_, wrapper, program_.type(id), {place, is_bounded(id)}, where);
    return wrapper == Op::guarded_read
               ? make_operation(program_, Op::load, program_.type(id), {place}, where)
               : place;
  }

  /// The same expression, with its loads and its indices guarded.
  NodeId guard(NodeId id) {
    Node node = program_[id];
    if (node.operands.empty()) return id;
    if (node.is(Op::load)) return guard_place(node.operands[0], Op::guarded_read);
    for (NodeId& operand : node.operands) operand = guard(operand);
    if (node.is(Op::element)) confine_indices(node);
    // A check that shows values is about a shape, so the span that follows it is wrong.
    if (node.is(Category::requirement) &&
        program_.sites[program_[node.operands[1]].bits()].shows_values)
      node.become(Op::require_shape);
    return add_node(program_, std::move(node));
  }

  void confine_indices(Node& element) {
    for (std::size_t axis = 0; 1 + 3 * axis < element.operands.size(); ++axis) {
      if (!needs_check(program_, element, axis)) continue;
      NodeId* const part = &element.operands[1 + 3 * axis];
      const NodeId index = checks_bounds_ ? check_index(program_, element, axis) : part[0];
      part[0] = make_operation(program_, Op::confine, types::i64, {index, part[1]}, element.where);
      part[1] = make_integer(program_, types::i64, unknown_extent);
    }
  }

  bool may_fail(NodeId id) const {
    const Node& node = program_[id];
    bool result = node.effects != 0 || node.is(Category::division);
    for (const NodeId operand : node.operands) result |= may_fail(operand);
    return result;
  }

  /// Works out the operands first, since they may be what fails. A skipped operation gives 0.
  void skip_after_failure(Statement& statement, Region& out) {
    const SourceLocation where = statement.where;
    const auto declare = [&](NodeId value) {
      const NodeId name = make_variable(program_, {&program_.type(value)});
      out.push_back({.kind = Kind::declare, .target = name, .value = value, .where = where});
      return name;
    };
    const Node original = program_[statement.value];
    const NodeId strays = declare(make_operation(program_, Op::strays, types::u32, {}));
    Node node = original;
    for (NodeId& operand : node.operands) {
      operand = guard(operand);
      if (may_fail(operand)) operand = declare(operand);
    }

    NodeId runs = make_operation(program_, Op::is_sound, types::boolean, {});
    if (node.is_access() && program_[original.operands[0]].is(Op::address)) {
      const NodeId bounded = is_bounded(program_[original.operands[0]].operands[0]);
      runs = make_operation(program_, node.is_read_only_access() ? Op::may_read : Op::may_write,
                            types::boolean, {node.operands[0], strays, bounded});
    }
    statement.value = add_node(program_, std::move(node));
    if (statement.kind == Kind::declare) {
      out.push_back(statement);
      out.back().value = make_operation(program_, Op::zero, *original.type, {});
      statement.kind = Kind::assign;
    }
    out.push_back({.kind = Kind::branch, .value = runs, .where = where});
    out.back().body.push_back(std::move(statement));
  }

  Program& program_;
  Pointers pointers_;  ///< It knows only the nodes from before this pass.
  bool checks_bounds_;
};

/// Needs elements that are not yet lowered. On the CPU device a failed thread just ends.
/// Leaves each write and wait under a test of whether the thread has failed, if the kernel has a
/// matrix instruction or an mbarrier and may raise.
inline void contain_failures(Program& program, const Modes& modes) {
  if (modes.on_cpu || !has_effects(program, effect::convergent)) return;
  const bool raises = modes.checks || modes.bounds || any_node(program, [](const Node& node) {
                        return node.is(Category::requirement);
                      });
  program.failed_threads_go_on = raises;
  if (raises) FailureContainer(program, modes.bounds).run();
}

}  // namespace kiln::detail
