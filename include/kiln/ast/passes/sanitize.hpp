// Tells the sanitizer's checker of every access to memory and every synchronisation.
#pragma once

#include <algorithm>

#include <kiln/ast/passes/runtime_calls.hpp>

namespace kiln::detail {

class Sanitizer {
 public:
  explicit Sanitizer(Program& program) : program_(program) {}

  void run() {
    replace_statements(program_, [&](Statement& statement, Region& out) {
      where_ = statement.where;
      for (NodeId* operand : operands_of(statement)) {
        if (*operand != no_node) *operand = watch(*operand);
      }
      if (statement.kind == Statement::Kind::store)
        statement.target = report(statement.target, Category::write, where_);
      surround(statement, out);
    });
    call_at_exits(program_, Op::checker_leave, Op::checker_finish);
    for (const Variable& variable : program_.variables) {
      // Linked code may write it as an `extern __shared__` array.
      if (program_.links_code && variable.role == Role::dynamic_array) sees_all_writes_ = false;
    }
    const NodeId sees_all_writes =
        make_constant(program_, types::boolean, sees_all_writes_ ? 1 : 0);
    call_at_start(program_, Op::checker_start,
                  {make_line_site(program_, program_.kernel().where), sees_all_writes});
  }

 private:
  template <class Value>
  NodeId number(Value value) {
    return make_integer(program_, types::i32, static_cast<std::int64_t>(value));
  }

  /// As `Kind` in codegen/cpu/checker_order.hpp numbers it.
  NodeId kind_of(Category access) {
    static_assert(static_cast<int>(Category::atomic_update) - static_cast<int>(Category::read) ==
                  5);
    return number(static_cast<int>(std::min(access, Category::atomic_update)) -
                  static_cast<int>(Category::read));
  }

  NodeId report(NodeId place, Category access, SourceLocation where) {
    return make_operation(program_, Op::checker_use, program_.type(place),
                          {place, make_line_site(program_, where), kind_of(access)}, where);
  }

  /// The same expression, with its loads reported.
  NodeId watch(NodeId id) {
    Node node = program_[id];
    if (node.operands.empty()) return id;
    for (NodeId& operand : node.operands) {
      if (node.is(Category::opaque) && node.has(effect::writes) &&
          program_.type(operand).is_pointer())
        sees_all_writes_ = false;
      operand = watch(operand);
    }
    if (!node.is(Op::load)) return add_node(program_, std::move(node));
    const Node& whole = whole_of(program_, node.operands[0]);
    return report(node.operands[0], Category::read, whole.is(Op::index) ? whole.where : where_);
  }

  void surround(Statement& statement, Region& out) {
    const auto call = [&](Op op, NodeIds operands = {}) {
      out.push_back(make_effect(program_, op, std::move(operands), where_));
    };
    const NodeId declared = statement.kind == Statement::Kind::declare ? statement.target : no_node;
    const Node node = statement.value != no_node ? program_[statement.value] : Node{};
    const AtomicOptions options = node.is_atomic() ? node.get<AtomicOptions>() : AtomicOptions{};
    const Category category = info(node.op).category;

    if (options.order == std::memory_order_release)
      call(Op::checker_fence, {number(options.scope)});
    if (node.is_access())
      call(Op::checker_point, {node.operands[0], make_line_site(program_, where_),
                               kind_of(category), number(options.scope)});
    if (node.is(Category::block_barrier) || node.is(Category::warp_barrier) ||
        node.is(Category::grid_barrier))
      call(Op::checker_arrive);
    if (node.is(Category::warpgroup_barrier)) call(Op::checker_join_warpgroup);

    out.push_back(std::move(statement));

    if (node.is_atomic() && !node.is(Category::atomic_store))
      call(Op::checker_acquire, {number(options.scope), number(declared != no_node)});
    if (node.is(Category::fence) && node.get<Fence>().releases)
      call(Op::checker_fence, {number(node.get<Fence>().scope)});
    if (node.is(Category::block_barrier)) call(Op::checker_pass_block);
    if (node.is(Category::warp_barrier)) call(Op::checker_pass_warp);
    if (node.is(Category::warpgroup_barrier))
      call(Op::checker_acquire, {number(MemoryScope::block), number(false)});
    if (node.is(Category::grid_barrier)) call(Op::checker_pass_grid);
    if (node.is(Op::allocate)) call(Op::checker_forget, {declared, node.operands[0]});
    if (declared == no_node) return;
    const Variable& variable = program_.variables[program_[declared].variable()];
    if (variable.role == Role::shared_array)
      call(Op::checker_share, {declared, number(variable.count)});
  }

  Program& program_;
  SourceLocation where_;
  bool sees_all_writes_ = true;
};

/// Needs lowered elements, and each operation with effects in a statement of its own.
/// Leaves calls of the checker around each access and each synchronisation.
inline void sanitize(Program& program) { Sanitizer(program).run(); }

}  // namespace kiln::detail
