// What the body of a `parallel_for` allows. It is a kernel whose last parameters are its indices.
#pragma once

#include <kiln/ast/analysis/affine.hpp>
#include <kiln/ast/analysis/outside_writes.hpp>
#include <kiln/ast/analysis/pointers.hpp>
#include <kiln/ast/passes/propagate.hpp>
#include <kiln/ast/passes/prune.hpp>
#include <kiln/ast/vectors.hpp>

namespace kiln::detail {

/// A view can be *staged* if each iteration touches only the element at its own indices. A thread
/// then loads the elements of all its iterations before the first, and stores them after the last.
class ParallelBody {
 public:
  enum Use : std::uint32_t { loaded = 1, stored = 2, direct = 4 };

  ParallelBody(Program traced, std::size_t axes)
      : program(std::move(traced)), rank(axes), uses(program.kernel().parameters.size()) {
    // The indices go after the captures.
    std::vector<Parameter>& parameters = program.kernel().parameters;
    const auto captures = std::ranges::find_if(parameters, &Parameter::is_captured);
    std::rotate(captures - static_cast<std::ptrdiff_t>(rank), captures, parameters.end());
    propagate(program);
    prune(program);
    can_repeat = program.nodes.size() <= most_nodes && !has_obstacles();
    needs_disjoint_views = !writes_only_last();
    if (can_repeat) find_staged_views();
    for (std::uint32_t k = 0; k < uses.size(); ++k) {
      if (is_staged(k)) staged.push_back(k);
    }
    lanes = staged.empty() || streams_directly() ? 1 : widest_lanes();
  }

  const Parameter& parameter(std::size_t k) const { return program.kernel().parameters[k]; }
  VariableId index(std::size_t axis) const { return parameter(uses.size() - rank + axis).first; }
  const Type& pointer(std::size_t view) const {
    return *program.variables[parameter(view).first].type;
  }

  /// The parameter that `node` is a staged element of, or `no_node`.
  std::uint32_t staged_view(const Node& node) const {
    const std::uint32_t view = view_at_own_indices(node);
    return view != no_node && is_staged(view) ? view : no_node;
  }

  /// How indices and addresses change from one iteration to the next along an axis.
  AffineSteps steps_along(std::size_t axis) const {
    constexpr bool views_are_disjoint = true;  // If they are not, only speed is lost.
    return {program, views_are_disjoint, [this, axis](const Node& node) {
              return node.is(Op::variable) && node.variable() == index(axis);
            }};
  }

  /// For each parameter, whether it is a view that is used other than at the iteration's indices.
  Table find_wandering_views() const {
    Table result(uses.size());
    const auto note_use = [&](NodeId id) {
      if (const std::uint32_t view = view_named(id); view != no_node) result[view] = 1;
    };
    for_each_statement(program, [&](const Statement& statement) {
      for (const NodeId operand : operands_of(statement)) note_use(operand);
    });
    for_each_node(program, [&](NodeId, const Node& node) {
      if (view_at_own_indices(node) != no_node) return;
      for (const NodeId operand : node.operands) {
        note_use(operand);
        const std::uint32_t view = view_at_own_indices(whole_of(program, operand));
        if (view != no_node && node.is(Op::address)) result[view] = 1;
      }
    });
    return result;
  }

  Program program;
  std::size_t rank;
  Table uses;                         ///< A set of `Use` for each parameter.
  Table staged;                       ///< The numbers of the parameters that can be staged.
  bool can_repeat = false;            ///< Whether a thread can run several copies of the body.
  bool needs_disjoint_views = false;  ///< Staging reorders the accesses of one iteration.
  int lanes = 1;                      ///< Neighbouring iterations that fill a vector access.

 private:
  using Kind = Statement::Kind;
  static constexpr std::size_t most_nodes = 2048;

  bool is_staged(std::size_t k) const { return uses[k] != 0 && (uses[k] & direct) == 0; }

  bool names(NodeId id, VariableId variable) const {
    return program[id].is(Op::variable) && program[id].variable() == variable;
  }

  /// Each copy would need its own arrays, and `continue` could not stand for a `return` in a loop.
  bool has_obstacles() const {
    return any_statement(program.kernel().body, [&](const Statement& statement) {
      if (statement.kind != Kind::declare) return statement.is_loop() && may_return(statement);
      const Variable& variable = program.variables[program[statement.target].variable()];
      return variable.is_array() && variable.role != Role::constant_array;
    });
  }

  /// The parameter whose pointer `id` is, or `no_node`.
  std::uint32_t view_named(NodeId id) const {
    if (id == no_node || !program[id].is(Op::variable)) return no_node;
    for (std::uint32_t k = 0; k < uses.size(); ++k) {
      if (parameter(k).is_view() && parameter(k).first == program[id].variable()) return k;
    }
    return no_node;
  }

  /// A view of lower rank, such as `bias[j]`, takes the last indices.
  std::uint32_t view_at_own_indices(const Node& node) const {
    const std::uint32_t k = node.is(Op::element) ? view_named(node.operands[0]) : no_node;
    if (k == no_node) return no_node;
    const Parameter& view = parameter(k);
    if (view.axes() == 0 || view.axes() > rank || node.operands.size() != 1 + 3 * view.axes())
      return no_node;
    for (unsigned axis = 0; axis < view.axes(); ++axis) {
      const NodeId* part = &node.operands[1 + 3 * axis];
      if (!names(part[0], index(rank - view.axes() + axis)) || !names(part[1], view.extent(axis)) ||
          !names(part[2], view.stride(axis)))
        return no_node;
    }
    return k;
  }

  void note(std::uint32_t view, Use use) {
    if (view != no_node) uses[view] |= use;
  }

  void find_staged_views() {
    Pointers pointers(program);
    if (pointers.writes_unknown_memory() || sees_outside_writes(program)) return;
    const Table is_wandering = find_wandering_views();
    for (std::uint32_t k = 0; k < uses.size(); ++k) {
      if (is_wandering[k] != 0) note(k, direct);
    }
    Table reads = count_uses(program);
    for_each_statement(program, [&](const Statement& statement) {
      if (!statement.changes_target()) return;
      note(view_at_own_indices(whole_of(program, statement.target)), stored);
      --reads[statement.target];
    });
    for_each_node(program, [&](NodeId id, const Node& node) {
      if (reads[id] != 0) note(view_at_own_indices(node), loaded);
      if (!node.is(Op::call)) return;
      for (const NodeId operand : node.operands) {  // The callee may write through a reference.
        const std::uint32_t view = view_at_own_indices(whole_of(program, operand));
        if (view != no_node && pointers.may_be_written(parameter(view).first)) note(view, direct);
      }
    });

    // No store is deferred that a fence or an atomic may publish, or a raw pointer may read.
    const bool is_observable = has_effects(program, effect::communicates) ||
                               (pointers.reads_unknown_memory() && needs_disjoint_views);
    for (std::uint32_t k = 0; k < uses.size(); ++k) {
      if (!is_staged(k)) continue;
      const bool can_defer =
          !is_observable && parameter(k).axes() == rank && always_stores(program.kernel().body, k);
      if (pointer(k).element->size > widest_vector || ((uses[k] & stored) != 0 && !can_defer))
        note(k, direct);
    }
  }

  bool always_stores(const Region& block, std::uint32_t view) const {
    for (const Statement& statement : block) {
      if (statement.kind == Kind::store && view_at_own_indices(program[statement.target]) == view)
        return true;
      if (statement.kind == Kind::branch && always_stores(statement.body, view) &&
          always_stores(statement.otherwise, view))
        return true;
      if (may_return(statement)) return false;
    }
    return false;
  }

  /// Whether all reads come before the one write, so that overlap cannot change what they see.
  bool writes_only_last() const {
    const Region& body = program.kernel().body;
    const auto stores_early = [&](const Statement& statement) {
      return statement.kind == Kind::store && &statement != &body.back();
    };
    return !has_effects(program, effect::writes) && !any_statement(body, stores_early);
  }

  /// Whether neighbouring iterations touch neighbouring elements that are not staged. Such
  /// iterations are best left to neighbouring threads. An index that was read from memory does not
  /// count.
  bool streams_directly() const {
    const AffineSteps steps = steps_along(rank - 1);
    bool result = false;
    for_each_node(program, [&](NodeId, const Node& node) {
      if (node.is(Op::element) && node.operands.size() > 1 && staged_view(node) == no_node)
        result |= steps[node.operands[node.operands.size() - 3]].follows_index();
    });
    return result;
  }

  int widest_lanes() const {
    std::size_t largest = 1;
    for (const std::uint32_t view : staged) {
      if (!std::has_single_bit(pointer(view).element->size)) return 1;
      largest = std::max(largest, pointer(view).element->size);
    }
    return static_cast<int>(widest_vector / largest);
  }
};

}  // namespace kiln::detail
