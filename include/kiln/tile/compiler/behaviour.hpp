// What the statements of a tile kernel do besides computing, which decides the threads that run
// them and the barriers between them.
#pragma once

#include <cstdint>
#include <map>

#include <kiln/ast/analysis/pointers.hpp>

namespace kiln::detail::untyped::tile_compiler {

/// A bit for each array. Beyond 32, arrays share bits, which costs barriers and pipelining.
using Resources = std::uint64_t;

/// The bits of arrays in global memory. The other bits are for shared memory.
inline constexpr Resources global_memory = 0xffff'ffff;

struct Behaviour {
  Resources reads = 0, writes = 0;
  bool has_side_effects = false;  ///< It must happen once, and not in each thread.
  bool may_fail = false;          ///< With any values, it might fault, raise or never end.
  bool reads_locals = false;

  Behaviour& operator|=(const Behaviour& other) {
    reads |= other.reads;
    writes |= other.writes;
    has_side_effects |= other.has_side_effects;
    may_fail |= other.may_fail;
    reads_locals |= other.reads_locals;
    return *this;
  }
};

class Behaviours {
 public:
  /// `views_are_disjoint`: no written view overlaps another.
  Behaviours(const Program& program, bool views_are_disjoint)
      : program_(program), pointers_(program), views_are_disjoint_(views_are_disjoint) {
    for_each_statement(program.kernel().body,
                       [&](const Statement& each) { written_ |= of_head(each).writes; });
  }

  /// All that the kernel may write.
  Resources written() const { return written_; }

  Behaviour of(NodeId expression) const {
    Behaviour result;
    for_each_operand(program_, expression, [&](NodeId id) { add(result, program_[id]); });
    return result;
  }

  /// Of a statement without its regions.
  Behaviour of_head(const Statement& statement) const {
    Behaviour result{.may_fail = statement.is_loop()};
    for (const NodeId operand : operands_of(statement)) {
      if (operand != no_node) result |= of(operand);
    }
    if (statement.kind == Statement::Kind::store) add_place(result, statement.target, true);
    return result;
  }

  Behaviour of(const Statement& statement) const {
    Behaviour result = of_head(statement);
    for (const Region* region : {&statement.body, &statement.otherwise})
      for_each_statement(*region, [&](const Statement& each) { result |= of_head(each); });
    return result;
  }

  Pointers& pointers() const { return pointers_; }

 private:
  Resources resource_of(NodeId pointer) const {
    const auto numbered = arrays_.try_emplace(pointers_.alias_set(pointer), arrays_.size()).first;
    return Resources{1} << numbered->second % 32;
  }

  bool is_promised_constant(NodeId pointer) const {
    return !pointers_.is_untracked(pointer) &&
           std::ranges::any_of(program_.kernel().parameters, [&](const Parameter& view) {
             return view.promise && view.promise->is_constant &&
                    pointers_.may_point_into(pointer, view.first);
           });
  }

  void add_pointer(Behaviour& to, NodeId pointer, bool writes) const {
    to.may_fail = true;
    if (pointers_.is_own(pointer)) return void(to.reads_locals = true);
    if (!writes && is_promised_constant(pointer)) return;
    const bool is_known = views_are_disjoint_ && !pointers_.is_untracked(pointer);
    (writes ? to.writes : to.reads) |= is_known ? resource_of(pointer) : global_memory;
    to.has_side_effects |= writes;
  }

  /// What a reference parameter leads to counts where its function is called.
  void add_place(Behaviour& to, NodeId place, bool writes) const {
    const Node& whole = whole_of(program_, place);
    if (whole.is(Op::element)) add_pointer(to, whole.operands[0], writes);
  }

  void add_call(Behaviour& to, const Node& call) const {
    to.may_fail = true;
    for_each_argument(program_, call, [&](NodeId argument, VariableId parameter) {
      const Variable& variable = program_.variables[parameter];
      if (variable.is_reference) add_place(to, argument, !variable.is_const);
    });
    if (std::ranges::count(callers_, call.callee()) != 0) return;
    callers_.push_back(call.callee());
    for (const Statement& statement : program_.functions[call.callee()].body) to |= of(statement);
    callers_.pop_back();
  }

  void add(Behaviour& to, const Node& node) const {
    if (node.is(Op::load)) return add_place(to, node.operands[0], false);
    if (node.is(Op::call)) return add_call(to, node);
    if (node.is(Op::load_tile)) return add_pointer(to, node.operands[0], false);
    if (node.is(Op::store_tile) || node.is(Op::add_tile))
      return add_pointer(to, node.operands[0], true);
    if (node.is(Category::tile) || node.is(Op::yield)) return;

    const bool raises = node.is(Category::requirement) || node.is(Op::check);
    const bool may_divide_by_zero = node.is(Category::division) && !node.type->is_float() &&
                                    !node.type->is_half_float() &&
                                    integer_value(program_[node.operands.back()]).value_or(0) == 0;
    to.may_fail |= node.effects != 0 || node.is(Op::element) || may_divide_by_zero;
    to.has_side_effects |= node.has(effect::side_effects) && !raises;
    if (node.is_atomic() && node.get<AtomicOptions>().order != std::memory_order_relaxed) {
      // It orders the accesses of the whole block, as a fence does.
      to.reads |= global_memory;
      to.writes |= global_memory;
    } else if (node.has(effect::acquires) || (node.is(Category::opaque) && !node.is(Op::print))) {
      if (node.has(effect::reads)) to.reads |= global_memory;
      if (node.has(effect::side_effects)) to.writes |= global_memory;
    } else if (node.is_access()) {
      add_pointer(to, node.operands[0], !node.is_read_only_access());
    }
  }

  const Program& program_;
  mutable Pointers pointers_;
  mutable std::map<VariableId, std::size_t> arrays_;  ///< A number for each alias set.
  mutable Table callers_;  ///< The functions that are being looked through.
  bool views_are_disjoint_;
  Resources written_ = 0;
};

}  // namespace kiln::detail::untyped::tile_compiler
