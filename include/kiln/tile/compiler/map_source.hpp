// Finds the kernel argument that a load's span is a part of, so that TMA can do the load.
#pragma once

#include <optional>
#include <vector>

#include <kiln/tile/compiler/analysis.hpp>
#include <kiln/tile/untyped/tma.hpp>

namespace kiln::detail::untyped::tile_compiler {

/// A span as TMA sees it: some axes of an argument, with an index for each but the last two.
struct MapSource {
  std::size_t parameter = 0;
  std::vector<unsigned> axes{};  ///< The last has a stride of 1.
  NodeIds corner{};
};

/// For a load of rank 2 whose rows are aligned.
inline std::optional<MapSource> find_map_source(const Analysis& analysis, const Access& load) {
  const Program& program = analysis.program;
  const TileGraph& graph = analysis.graph;
  const std::size_t inner = load.axis, outer = 3 - inner;
  NodeIds corner{load.corner[outer], load.corner[inner]};
  NodeIds extents{load.extents[outer], load.extents[inner]},
      strides{load.strides[outer], load.strides[inner]};
  const auto add_axis = [&](NodeId index, NodeId extent, NodeId stride) {
    corner.insert(corner.begin(), index);
    extents.insert(extents.begin(), extent);
    strides.insert(strides.begin(), stride);
  };
  if (!load.is_whole[0]) add_axis(load.corner[0], load.extents[0], load.strides[0]);
  NodeId pointer = graph.resolve(load.data);
  while (program[pointer].is(Op::address) &&
         program[program[pointer].operands[0]].is_flat_element()) {
    const NodeIds& row = program[program[pointer].operands[0]].operands;
    add_axis(row[1], row[2], row[3]);
    pointer = graph.resolve(row[0]);
  }

  const auto names = [&](NodeId id, VariableId variable) {
    const Node& node = program[graph.resolve(id)];
    return node.is(Op::variable) && node.variable() == variable &&
           graph.definitions().is_fixed(variable);
  };
  // An index is computed again where the load is.
  bool is_stable = true;
  for (std::size_t k = 0; k + 2 < corner.size(); ++k) {
    is_stable &= analysis.is_repeatable(analysis.behaviours.of(corner[k]));
    for_each_operand(program, corner[k], [&](NodeId id) {
      is_stable &=
          !program[id].is(Op::variable) || graph.definitions().is_fixed(program[id].variable());
    });
  }
  const auto& parameters = program.kernel().parameters;
  const auto view = std::ranges::find_if(
      parameters, [&](const Parameter& each) { return names(pointer, each.first); });
  if (view == parameters.end() || !is_stable || corner.size() > most_map_axes) return std::nullopt;

  MapSource source{static_cast<std::size_t>(view - parameters.begin()), {}, corner};
  const ArgumentFacts& facts = analysis.target.arguments[source.parameter];
  for (std::size_t k = 0; k < corner.size(); ++k) {
    unsigned axis = 0;
    while (axis < view->axes() && !names(extents[k], view->extent(axis))) ++axis;
    if (axis == view->axes() || std::ranges::count(source.axes, axis) != 0) return std::nullopt;
    if (k + 1 == corner.size() ? !facts.is_unit(*view, axis)
                               : !names(strides[k], view->stride(axis)))
      return std::nullopt;
    source.axes.push_back(axis);
  }
  return facts.is_mappable ? std::optional(source) : std::nullopt;
}

}  // namespace kiln::detail::untyped::tile_compiler
