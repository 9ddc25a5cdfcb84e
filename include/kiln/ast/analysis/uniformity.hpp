// Which threads are certain to agree on each value, among those that compute it together.
#pragma once

#include <vector>

#include <kiln/ast/analysis/intervals.hpp>
#include <kiln/ast/analysis/pointers.hpp>

namespace kiln::detail {

/// In blocks that are whole warps wide, finds the numbers of warps and of rows, such as
/// `global_id() / 32` and `thread_idx().y`, and tests such as `thread_idx().x < 32`, which all
/// lanes share.
inline Table find_warp_numbers(const Program& program, const Definitions& definitions) {
  // All lanes agree on a `shared` value, and on a `multiple` of 32. `with_lane` is such a multiple
  // plus the lane's number. None of the three is negative.
  enum Form : std::uint32_t { other, shared, multiple, with_lane };
  Table forms(program.nodes.size());
  const Intervals intervals(program);
  const auto form_of = [&](NodeId id, const Node& node) -> std::uint32_t {
    const std::uint32_t a = node.operands.empty() ? other : forms[node.operands.front()];
    const std::uint32_t b = node.operands.empty() ? other : forms[node.operands.back()];
    const std::uint32_t least = std::min(a, b), most = std::max(a, b);
    const auto along = [&](Form x) { return node.get<Axis>().number == 0 ? x : shared; };
    const auto constant = [&](NodeId value) { return integer_value(program[value]).value_or(-1); };
    switch (node.op) {
      case Op::constant:
        return constant(id) < 0 ? other : constant(id) % warp_size == 0 ? multiple : shared;
      case Op::variable:
        return definitions.fixed_value(node.variable()) < id
                   ? forms[definitions.fixed_value(node.variable())]
                   : other;
      case Op::thread_idx:
      case Op::narrow_global_id:
      case Op::global_id: return along(with_lane);
      case Op::thread_rank: return with_lane;
      case Op::block_dim:
      case Op::narrow_global_size:
      case Op::global_size: return along(multiple);
      case Op::block_idx:
      case Op::grid_dim: return shared;
      case Op::cast:
        return !node.type->is_signed() || intervals[node.operands[0]].fits(*node.type) ? a : other;
      case Op::add: return most != with_lane ? least : least == multiple ? with_lane : other;
      case Op::multiply: return least == other || most == with_lane ? other : most;
      case Op::divide:
        return a != other && (b == multiple || (b == shared && a != with_lane)) ? shared : other;
      case Op::shift_right:
        return a != other && constant(node.operands[1]) >= 5 && constant(node.operands[1]) < 32
                   ? shared
                   : other;
      case Op::less:
      case Op::greater_equal: return a == with_lane && b == multiple ? shared : other;
      default: return other;
    }
  };
  Table result(forms.size());
  for_each_node(program, [&](NodeId id, const Node& node) {
    if (node.type->is_bool() || (node.type->is_integer() && node.type->size >= 4))
      forms[id] = form_of(id, node);
    result[id] = forms[id] == shared || forms[id] == multiple;
  });
  return result;
}

/// A value varies if its operation does, if an operand does, or if it was assigned under a
/// condition that does.
class Uniformities {
 public:
  /// When threads that load from one address are taken to get one value.
  enum class Memory : std::uint8_t {
    aliased,   ///< If the kernel never writes there. Its views may overlap.
    disjoint,  ///< If the kernel never writes there. No written view overlaps another.
    race_free  ///< Always. To differ, one of them must have raced with a write.
  };

  Uniformities(const Program& program, Memory memory)
      : program_(program),
        next_region_(vertex_of(program, static_cast<VariableId>(program.variables.size()))),
        graph_(next_region_ + count_regions(program)),
        homes_(program.variables.size(), no_node),
        levels_(next_region_ + count_regions(program), Uniformity::grid) {
    link_values(memory);
    for (const Function& function : program.functions)
      link_region(function.body, next_region_++, no_node);

    const std::vector<Uniformity> own = levels_;
    for (const Uniformity level : {Uniformity::block, Uniformity::warp, Uniformity::thread}) {
      for (std::uint32_t vertex = 0; vertex < own.size(); ++vertex) {
        if (own[vertex] == level) graph_.start(vertex);
      }
      const Table varies = graph_.spread();
      for (std::uint32_t vertex = 0; vertex < own.size(); ++vertex) {
        if (varies[vertex] != 0) levels_[vertex] = level;
      }
    }
  }

  Uniformity operator[](NodeId id) const { return levels_[id]; }

  /// Which threads agree on whether they run a statement, leaving aside those that have returned.
  /// `number` counts statements in the order of `for_each_statement`.
  Uniformity control(std::size_t number) const { return levels_[controls_[number]]; }

 private:
  static std::size_t count_regions(const Program& program) {
    std::size_t count = program.functions.size();
    for_each_statement(program, [&](const Statement&) { ++count; });
    return count;
  }

  /// Lanes that give different masks get different answers.
  bool involves_whole_warp(const Node& node) const {
    return integer_value(program_[node.operands[0]]) == all_lanes &&
           (node.is(Category::vote) || node.get<Collective>().width == warp_size);
  }

  void link_values(Memory memory) {
    Pointers pointers(program_);
    const bool memory_is_fixed = !has_effects(program_, effect::acquires);
    const Definitions definitions(program_);
    const Table is_warp_number = program_.blocks != BlockShape::any
                                     ? find_warp_numbers(program_, definitions)
                                     : Table(program_.nodes.size());
    for (VariableId id = 0; id < program_.variables.size(); ++id) {
      const Role role = program_.variables[id].role;
      if (definitions.is_pointed_to(id) || role == Role::local_array || role == Role::operand)
        levels_[vertex_of(program_, id)] = Uniformity::thread;
    }
    for_each_node(program_, [&](NodeId id, const Node& node) {
      if (node.is(Op::variable)) graph_.link(vertex_of(program_, node.variable()), id);
      if (node.is(Op::call)) {
        for_each_argument(program_, node, [&](NodeId argument, VariableId parameter) {
          graph_.link(argument, vertex_of(program_, parameter));
        });
      }
      Uniformity level = info(node.op).uniformity;
      const bool divides_lanes = (node.is(Op::divide) || node.is(Op::shift_right) ||
                                  node.is(Op::less) || node.is(Op::greater_equal)) &&
                                 is_warp_number[node.operands[0]] == 0;
      if ((node.is(Category::vote) || node.is(Op::warp_reduce)) && !involves_whole_warp(node))
        level = Uniformity::thread;
      if (node.is(Op::load) && memory != Memory::race_free) {
        const Node& whole = whole_of(program_, node.operands[0]);
        if (!memory_is_fixed || whole.is(Op::variable) ||
            !pointers.is_read_only(whole.operands[0], memory == Memory::disjoint))
          level = Uniformity::thread;
      }
      if (is_warp_number[id] != 0 && (level == Uniformity::thread || divides_lanes))
        level = Uniformity::warp;
      if (level != Uniformity::operands) levels_[id] = level;
      for (std::size_t k = 0; level == Uniformity::operands && k < node.operands.size(); ++k)
        graph_.link(node.operands[k], id);
    });
  }

  /// A region's vertex stands for the conditions under which it runs. `loop` is the nearest loop's.
  void link_region(const Region& region, std::uint32_t control, std::uint32_t loop) {
    for (const Statement& statement : region) {
      const Node* const whole =
          statement.target != no_node ? &whole_of(program_, statement.target) : nullptr;
      const std::uint32_t inner = next_region_++;
      controls_.push_back(control);
      graph_.link(control, inner);
      for (const NodeId operand : operands_of(statement)) {
        if (operand != no_node) graph_.link(operand, inner);
      }
      if (whole != nullptr && whole->is(Op::variable)) {
        const std::uint32_t variable = vertex_of(program_, whole->variable());
        std::uint32_t& home = homes_[whole->variable()];
        if (!statement.changes_target()) home = control;
        if (home != control) graph_.link(control, variable);
        for (const NodeId source : {statement.target, statement.value, statement.step}) {
          if (source != no_node) graph_.link(source, variable);
        }
      }
      // Threads that leave a loop at different trips take different values out of it.
      if (statement.is_jump() && statement.kind != Statement::Kind::return_)
        graph_.link(control, loop);
      link_region(statement.body, inner, statement.is_loop() ? inner : loop);
      link_region(statement.otherwise, inner, loop);
    }
  }

  const Program& program_;
  std::uint32_t next_region_;
  FactGraph graph_;
  Table homes_;     ///< For each variable, the region that declares it.
  Table controls_;  ///< For each statement, the vertex of its region.
  std::vector<Uniformity> levels_;
};

}  // namespace kiln::detail
