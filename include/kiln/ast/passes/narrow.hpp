// Does 64-bit arithmetic in 32 bits wherever every value is known to fit. A GPU needs two
// instructions for a 64-bit sum or comparison, and dozens more for a division.
#pragma once

#include <kiln/ast/analysis/subscripts.hpp>

namespace kiln::detail {

inline bool has_64_bits(const Type& type) { return type.is_integer() && type.size == 8; }

/// The operands of `node` that would be narrowed with it, as a range of their numbers.
inline std::pair<std::size_t, std::size_t> narrowed_operands(const Node& node) {
  switch (node.op) {
    case Op::shift_left:
    case Op::shift_right: return {0, 1};
    case Op::select: return {1, 3};
    case Op::negate:
    case Op::abs:
    case Op::clamp:
    case Op::floor_div:
    case Op::ceil_div:
    case Op::floor_mod: return {0, node.operands.size()};
    case Op::cast: return {0, node.type->is_float() ? 1 : 0};
    default: return {0, has_common_type(node.op) ? 2 : 0};
  }
}

/// The type of 32 bits in which a 64-bit operation gives the same value, or null.
inline const Type* narrow_type(const Program& program, const Intervals& intervals, NodeId id) {
  const Node& node = program[id];
  const auto [first, end] = narrowed_operands(node);
  Interval all = node.type->is_integer() ? intervals[id] : Interval{};
  for (std::size_t k = first; k < end; ++k) {
    if (!has_64_bits(program.type(node.operands[k]))) return nullptr;
    all = all | intervals[node.operands[k]];
  }
  const bool has_halves =
      node.type->is_half_float() || (end > 0 && program.type(node.operands.back()).is_half_float());
  if (first == end || has_halves ||
      (node.is_shift() && !intervals[node.operands[1]].is_within({0, 31})))
    return nullptr;
  if (all.fits(types::i32)) return &types::i32;
  // The compiler does more with a signed sum, even a wide one, since it may assume that it never
  // wraps.
  return node.is(Category::division) && all.fits(types::u32) ? &types::u32 : nullptr;
}

/// Gives variables their narrow types, and returns which have changed.
inline Table narrow_variables(Program& program, const Intervals& intervals) {
  Table is_narrowed(program.variables.size());
  for (VariableId id = 0; id < is_narrowed.size(); ++id) {
    const Variable& variable = program.variables[id];
    is_narrowed[id] = has_64_bits(*variable.type) && variable.name.empty() &&
                      intervals.of_variable(id).fits(types::i32);
  }
  for_each_region(program, [&](Region& block) {
    for (Statement& loop : block) {
      if (loop.kind != Statement::Kind::for_loop) continue;
      std::uint32_t& counter = is_narrowed[program[loop.target].variable()];
      counter &= intervals[loop.stop].fits(types::i32) ? 1U : 0U;
      const Interval start = intervals[loop.value];
      const Type& type = program.type(loop.value);
      // A loop that starts beyond its counter's values makes no trips.
      if (counter != 0 && start.high > INT32_MAX)
        loop.value = make_operation(program, Op::min, type,
                                    {loop.value, make_integer(program, type, INT32_MAX)});
      if (counter != 0 && start.low < INT32_MIN)
        loop.value = make_operation(program, Op::max, type,
                                    {loop.value, make_integer(program, type, INT32_MIN)});
    }
  });
  for (VariableId id = 0; id < is_narrowed.size(); ++id) {
    if (is_narrowed[id] != 0) program.variables[id].type = &types::i32;
  }
  return is_narrowed;
}

/// Needs constants to be propagated, and extents to have the types of the variant.
/// Leaves every value as it was, but for subscripts that are out of bounds and unchecked. Leaves
/// the types of named variables too.
inline void narrow(Program& program, bool checks_bounds) {
  const Intervals intervals(program);
  std::vector<const Type*> narrow_types(program.nodes.size());
  for_each_node(program, [&](NodeId id, const Node&) {
    narrow_types[id] = narrow_type(program, intervals, id);
  });
  if (!checks_bounds) {
    const SubscriptBounds subscripts(program, intervals);
    for (NodeId id = 0; id < narrow_types.size(); ++id) {
      if (subscripts.fits(id)) narrow_types[id] = &types::i32;
    }
  }
  const Table is_narrowed = narrow_variables(program, intervals);
  narrow_types.resize(program.nodes.size());

  Rewriter(program).run([&](NodeId id, Node& node) {
    const Type& type = *node.type;
    if (node.is(Op::cast) && narrow_types[id] == nullptr && type.is_integer())
      return make_cast(program, node.operands[0], type);
    if (node.is(Op::variable) && is_narrowed[node.variable()] != 0) {
      node.type = &types::i32;
    } else if (node.is(Op::call)) {
      NodeId* argument = node.operands.data();
      for_each_argument(program, node, [&](NodeId value, VariableId parameter) {
        *argument++ = is_narrowed[parameter] != 0 ? make_cast(program, value, types::i32) : value;
      });
    } else if (const Type* const narrow = narrow_types[id]) {
      const auto [first, end] = narrowed_operands(node);
      for (std::size_t k = first; k < end; ++k)
        node.operands[k] = make_cast(program, node.operands[k], *narrow);
      if (type.is_integer()) node.type = narrow;
    }
    return make_cast(program, add_node(program, std::move(node)), type);
  });

  for_each_region(program, [&](Region& block) {
    for (Statement& statement : block) {
      if (statement.target == no_node || !program[statement.target].is(Op::cast)) continue;
      statement.target = program[statement.target].operands[0];
      for (NodeId* value : {&statement.value, &statement.stop}) {
        if (*value != no_node) *value = make_cast(program, *value, types::i32);
      }
    }
  });
}

}  // namespace kiln::detail
