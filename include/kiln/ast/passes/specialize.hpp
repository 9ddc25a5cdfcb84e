// Builds a variant's assumptions about its arguments into the program. The debug mode has none, and
// keeps the parts of named spans instead.
#pragma once

#include <kiln/ast/analysis/assumptions.hpp>
#include <kiln/ast/walk.hpp>
#include <kiln/core/options.hpp>

namespace kiln::detail {

/// Needs the program as it was traced, and a launch that `VariantChooser` gives the fast variant.
/// Leaves bounds on the arguments that are sizes, and no test of whether a whole view or array is
/// aligned.
inline void assume_usual_arguments(Program& program) {
  const Definitions definitions(program);
  for (const SizeArgument& size : SizeFinder::find(program, definitions)) {
    program.variables[size.variable].least = size.least;
    program.variables[size.variable].most = most_extent(Variant::fast);
  }
  Table is_test(program.nodes.size());
  for_each_alignment_test(program, definitions, [&](NodeId test, VariableId data) {
    is_test[test] = 1;
    std::size_t& alignment = program.variables[data].alignment;
    alignment = std::max<std::size_t>(alignment,
                                      std::bit_ceil(program[program[test].operands[1]].bits() + 1));
  });
  if (std::ranges::count(is_test, 1) == 0) return;
  Rewriter(program).run([&](NodeId id, Node& node) {
    return is_test[id] != 0 ? make_integer(program, *node.type, 0)
                            : add_node(program, std::move(node));
  });
}

/// Needs a launch that `VariantChooser` gives this variant, which is not the general one.
/// Leaves inner strides of 1. The other strides, the extents and global ids take 32 bits.
inline void assume_compact_views(Program& program, Variant variant) {
  enum Fate : std::uint32_t { unchanged, narrowed, unit };
  Table fates(program.variables.size());
  for (const Parameter& parameter : program.kernel().parameters) {
    for (VariableId id = parameter.first + 1; id < parameter.end(); ++id) {
      fates[id] = id + 1 == parameter.end() ? unit : narrowed;
      program.variables[id].type = &types::i32;
      if (id < parameter.stride(0)) program.variables[id].most = most_extent(variant);
    }
  }
  Rewriter(program).run([&](NodeId, Node& node) {
    std::uint32_t fate = node.is(Op::variable) ? fates[node.variable()] : unchanged;
    if (node.is(Op::global_id) || node.is(Op::global_size)) {
      node.become(node.is(Op::global_id) ? Op::narrow_global_id : Op::narrow_global_size);
      fate = narrowed;
    }
    if (fate == unchanged) return add_node(program, std::move(node));
    if (fate == unit) return make_integer(program, types::i64, 1);
    node.type = &types::i32;
    return make_cast(program, add_node(program, std::move(node)), types::i64);
  });
}

/// Needs a launch whose views have this pattern.
/// Leaves the strides that it names as constants.
inline void assume_strides(Program& program, const LaunchPattern& pattern) {
  std::vector<std::optional<int>> strides(program.variables.size());
  std::size_t view = 0;
  for (const Parameter& parameter : program.kernel().parameters) {
    if (!parameter.is_view() || view == LaunchPattern::most_views) continue;
    if (pattern.unit_axes[view] != 0) strides[parameter.end() - pattern.unit_axes[view]] = 1;
    if ((pattern.broadcasts >> view++ & 1) != 0) strides[parameter.end() - 1] = 0;
  }
  Rewriter(program).run([&](NodeId, Node& node) {
    const std::optional<int> stride =
        node.is(Op::variable) ? strides[node.variable()] : std::nullopt;
    return stride ? make_integer(program, types::i64, *stride) : add_node(program, std::move(node));
  });
}

/// Needs to run before `propagate`.
/// Leaves a named span's extents and strides with its name, so that they are not folded away.
inline void keep_named_spans(Program& program) {
  for (std::size_t id = 0; id < program.variables.size(); ++id) {
    const Variable& data = program.variables[id];
    for (int part = 1; part <= 2 * data.span_rank; ++part) {
      program.variables[id + static_cast<std::size_t>(part)].name = data.name;
    }
  }
}

}  // namespace kiln::detail
