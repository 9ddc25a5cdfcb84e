// Tells the sanitizer's checker of every access to memory and every synchronisation.
#pragma once

#include <kiln/ast/hooks.hpp>
#include <kiln/codegen/cpu/checker.hpp>

namespace kiln::detail {
namespace ops::checker {

constexpr Operation call(std::string_view spelling, Effects effects = effect::writes) {
  return hook("sanitize", spelling, checker_snippet, effects);
}

inline constexpr Operation use = call("kiln_use(($0), $1, $2)", effect::reads);
inline constexpr Operation point = call("kiln_check(point($*))");
inline constexpr Operation start = call("kiln_check(start(kiln_errors, $*))", effect::raises);
inline constexpr Operation leave = call("kiln_check(leave())");
inline constexpr Operation finish = call("kiln_check(finish())");
inline constexpr Operation share = call("kiln_check(share($*))");
inline constexpr Operation forget = call("kiln_check(forget($0.data, $1))");
inline constexpr Operation fence = call("kiln_check(fence($0))");
inline constexpr Operation acquire = call("kiln_check(acquire($*))");
inline constexpr Operation arrive = call("kiln_check(arrive())");
inline constexpr Operation pass_block = call("kiln_check(pass_block())");
inline constexpr Operation pass_warp = call("kiln_check(pass_warp())");
inline constexpr Operation join_warpgroup = call("kiln_check(join_warpgroup())");
inline constexpr Operation pass_grid = call("kiln_check(pass_grid())");

}  // namespace ops::checker

/// It needs each operation that has effects to be a statement of its own, as it was traced.
class Sanitizer {
 public:
  explicit Sanitizer(Program& program) : program_(program) {}

  void run() {
    replace_statements(program_, [&](Statement& statement, Block& out) {
      where_ = statement.where;
      if (statement.kind == Statement::Kind::assign)
        statement.target = watch(statement.target, Access::Kind::write);
      for (NodeId* operand : {&statement.value, &statement.stop, &statement.step}) {
        if (*operand != no_node) *operand = watch(*operand, Access::Kind::read);
      }
      surround(statement, out);
    });
    hook_exits(program_, ops::checker::leave, ops::checker::finish);
    for (const Variable& variable : program_.variables) {
      // Linked code may write it as an `extern __shared__` array.
      if (program_.linkage && variable.role == Variable::Role::dynamic_array)
        sees_all_writes_ = false;
    }
    const NodeId sees_all_writes =
        make_constant(program_, types::boolean, sees_all_writes_ ? 1 : 0);
    hook_start(program_, ops::checker::start,
               {make_landmark(program_, program_.kernel().where), sees_all_writes});
  }

 private:
  template <class Value>
  NodeId number(Value value) {
    return make_integer(program_, types::i32, static_cast<std::int64_t>(value));
  }

  /// The same expression, with its use of memory reported.
  NodeId watch(NodeId id, Access::Kind kind) {
    const Node& whole = whole_of(program_, id);
    const bool is_in_memory =
        whole.is(Code::index) ||
        (whole.is(Code::variable) && program_.variables[whole.variable()].is_reference);
    const SourceLocation where =
        kind == Access::Kind::read && whole.is(Code::index) ? whole.where : where_;
    const NodeId place = watch_operands(id);
    if (!is_in_memory) return place;
    const NodeIds operands{place, make_landmark(program_, where), number(kind)};
    return add_node(program_, {&ops::checker::use, &program_.type(id), operands, 0, where});
  }

  /// As `watch`, for a place that is named but neither read nor written.
  NodeId watch_operands(NodeId id) {
    Node node = program_[id];
    if (node.operands.empty()) return id;
    const Table is_named = named_operands(program_, node);
    for (std::size_t k = 0; k < node.operands.size(); ++k) {
      NodeId& operand = node.operands[k];
      // Inline CUDA may write through a pointer.
      if (node.is(Code::other) && (node.operation->effects & effect::writes) != 0 &&
          program_.type(operand).is_pointer())
        sees_all_writes_ = false;
      operand = is_named[k] != 0 ? watch_operands(operand) : watch(operand, Access::Kind::read);
    }
    return add_node(program_, std::move(node));
  }

  void surround(Statement& statement, Block& out) {
    const auto call = [&](const Operation& hook, NodeIds operands = {}) {
      out.push_back(make_hook(program_, hook, std::move(operands), where_));
    };
    const NodeId declared = statement.kind == Statement::Kind::declare ? statement.target : no_node;
    const Code code =
        statement.value == no_node ? Code::other : program_[statement.value].operation->code;
    const Access access = Access::of(code == Code::other ? 0 : program_[statement.value].payload);
    const NodeId address = code == Code::access ? program_[statement.value].operands[0] : no_node;

    if (code == Code::access) {
      if (access.releases) call(ops::checker::fence, {number(access.scope)});
      call(ops::checker::point,
           {address, make_landmark(program_, where_), number(access.kind), number(access.scope)});
    }
    if (code == Code::barrier || code == Code::warp_barrier || code == Code::grid_barrier)
      call(ops::checker::arrive);
    if (code == Code::warpgroup_barrier) call(ops::checker::join_warpgroup);
    out.push_back(std::move(statement));

    if (code == Code::access && access.kind >= Access::Kind::atomic_load &&
        access.kind != Access::Kind::atomic_store)
      call(ops::checker::acquire, {number(access.scope), number(declared != no_node)});
    if (code == Code::fence && access.kind == Access::Kind::write)
      call(ops::checker::fence, {number(access.scope)});
    if (code == Code::barrier) call(ops::checker::pass_block);
    if (code == Code::warp_barrier) call(ops::checker::pass_warp);
    if (code == Code::warpgroup_barrier)
      call(ops::checker::acquire, {number(MemoryScope::block), number(false)});
    if (code == Code::grid_barrier) call(ops::checker::pass_grid);
    if (declared == no_node) return;
    if (program_.type(declared).name == "kiln_Allocation")
      call(ops::checker::forget, {declared, program_[out.back().value].operands[0]});
    const Variable& variable = program_.variables[program_[declared].variable()];
    if (variable.role == Variable::Role::shared_array)
      call(ops::checker::share, {declared, number(variable.count)});
  }

  Program& program_;
  SourceLocation where_;
  bool sees_all_writes_ = true;
};

inline void sanitize(Program& program) { Sanitizer(program).run(); }

}  // namespace kiln::detail
