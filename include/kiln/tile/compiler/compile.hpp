// From a tile kernel's program to an ordinary one, for one target.
#pragma once

#include <kiln/ast/checks/explicit_accesses.hpp>
#include <kiln/ast/passes/propagate.hpp>
#include <kiln/ast/passes/prune.hpp>
#include <kiln/tile/compiler/lowering.hpp>
#include <kiln/tile/compiler/planner.hpp>

namespace kiln::detail::untyped::tile_compiler {

/// The same value in 64 bits, with no overflow in its sums and products of `int`s.
inline NodeId widened_index(Program& program, const Definitions& definitions, NodeId id,
                            int depth = 0) {
  constexpr int deepest = 8;
  const auto is_stable = [&](NodeId value) {
    bool result = true;
    for_each_operand(program, value, [&](NodeId part) {
      result &= program[part].is(Op::variable) ? definitions.is_fixed(program[part].variable())
                                               : program[part].effects == 0;
    });
    return result;
  };
  const Node node = program[id];
  const auto part = [&](NodeId value) {
    return widened_index(program, definitions, value, depth + 1);
  };
  if (depth < deepest && node.type->is_signed() && node.type->size >= 4) {
    if (node.is(Op::add) || node.is(Op::subtract) || node.is(Op::multiply))
      return make_operation(program, node.op, types::i64,
                            {part(node.operands[0]), part(node.operands[1])}, node.where);
    if (node.is(Op::cast) && program.type(node.operands[0]) == types::i32)
      return part(node.operands[0]);
    const NodeId value = node.is(Op::variable) ? definitions.fixed_value(node.variable()) : no_node;
    if (value != no_node && is_stable(value)) return part(value);
  }
  return make_cast(program, id, types::i64);
}

/// Needs nothing. Leaves corners such as `block_idx().x * 1024` right in arrays past 2^31 elements.
inline void widen_corners(Program& program) {
  const Definitions definitions(program);
  for_each_region(program, [&](Region& region) {
    for (Statement& statement : region) {
      if (statement.value == no_node || !is_tile_access(program[statement.value])) continue;
      Node access = program[statement.value];
      for (std::size_t axis = 0; axis < 3; ++axis) {
        NodeId& corner = access.operands[corner_operand(axis)];
        corner = widened_index(program, definitions, corner);
      }
      statement.value = add_node(program, std::move(access));
    }
  });
}

/// Needs nothing. Leaves no direct conversion of a byte to a float of 16 bits. Through `float` it
/// is exact too, and `Op::widen` then replaces a slow instruction.
inline void widen_bytes_to_floats(Program& program) {
  Rewriter(program).run([&](NodeId, Node& node) {
    if (node.is(Op::cast) && node.type->is_half_float()) {
      const Type& from = program.type(node.operands[0]);
      if (from.size == 1 && from.is_integer())
        node.operands[0] = make_cast(program, node.operands[0], types::f32);
    }
    return add_node(program, std::move(node));
  });
}

/// Needs a tile kernel as it was traced. Leaves no copies of tiles or of spans that it can do
/// without.
inline Program simplified(Program program, const Target& target) {
  assume_unit_strides(program, target);
  widen_corners(program);
  propagate(program);
  if (fold_unit_extent_tests(program, target)) propagate(program);
  prune(program);
  widen_bytes_to_floats(program);
  return program;
}

struct ThreadProgram {
  Program program;
  int threads = 0, blocks = 0;
  std::vector<MapArgument> maps{};  ///< Its last parameters.
};

inline Index used_shared_bytes(const Program& program) {
  std::size_t bytes = 0;
  for (const Variable& array : program.variables) {
    if (array.role == Role::shared_array)
      bytes = round_up(bytes, array.alignment) + array.count * array.type->element->size;
  }
  return static_cast<Index>(round_up(bytes, 1024));
}

inline ThreadProgram lower_with(Program tiles, const Target& target, const KernelOptions& options,
                                const Modes& modes, int most_stages) {
  ThreadProgram result{std::move(tiles)};
  Program& program = result.program;
  const Analysis analysis(program, target);
  const Plan plan = Planner(analysis, options, modes, most_stages).run();
  result.threads = plan.threads + plan.producer_threads();
  result.blocks = plan.blocks;
  program.waits_only_for_itself = analysis.may_read_ahead;

  if (!plan.multicasts()) program.cluster = {};
  Trace trace(program, program.kernel().where);
  result.maps = Lowering(analysis, plan).run();
  trace.finish();
  make_accesses_explicit(program);
  return result;
}

/// Needs a program that has passed the checks of check.hpp. Leaves no tiles.
inline ThreadProgram lower_tiles(const Program& traced, const Target& target,
                                 const KernelOptions& options, const Modes& modes) {
  const Program tiles = simplified(traced, target);
  // Only the finished code shows how much of the shared memory is left for stages.
  for (int stages = wanted_stages(options);; --stages) {
    ThreadProgram result = lower_with(tiles, target, options, modes, stages);
    const Index bytes = used_shared_bytes(result.program);
    if (bytes <= target.max_shared_bytes) return result;
    if (stages > 0) continue;
    fail<TraceError>(traced.kernel().where,
                     {"this kernel's tiles need ", bytes, " bytes of shared memory, of which ",
                      describe(target.arch), " has ", target.max_shared_bytes,
                      ". They are too large", tiles::advice_on_size});
  }
}

}  // namespace kiln::detail::untyped::tile_compiler
