// Decides where a kernel's own arrays live.
#pragma once

#include <kiln/ast/walk.hpp>

namespace kiln::detail {

/// The bytes that a kernel's own arrays take.
struct Footprint {
  std::size_t static_shared = 0;
  std::size_t reserved_shared =
      0;  ///< Dynamic bytes that come before those that the user asks for.
  std::size_t local = 0;
};

/// CUDA allows only 48 KiB of static shared memory. Past that, the arrays move to dynamic memory.
inline Footprint place_arrays(Program& program) {
  constexpr std::size_t static_limit = 48 * 1024;
  constexpr std::size_t dynamic_alignment = 128;
  Footprint footprint;
  Table shared_arrays, dynamic_arrays;
  for_each_statement(program, [&](const Statement& statement) {
    if (statement.kind != Statement::Kind::declare) return;
    const VariableId id = program[statement.target].variable();
    Variable& array = program.variables[id];
    if (!array.is_array()) return;
    const std::size_t bytes = array.count * array.type->element->size;
    if (array.role == Variable::Role::local_array) footprint.local += bytes;
    if (array.role == Variable::Role::dynamic_array) dynamic_arrays.push_back(id);
    if (array.role == Variable::Role::shared_array) {
      array.offset = round_up(footprint.static_shared, array.alignment);
      footprint.static_shared = array.offset + bytes;
      shared_arrays.push_back(id);
    }
  });
  if (footprint.static_shared <= static_limit) return footprint;

  footprint.reserved_shared =
      round_up(std::exchange(footprint.static_shared, 0), dynamic_alignment);
  for (const VariableId id : shared_arrays)
    program.variables[id].role = Variable::Role::dynamic_array;
  for (const VariableId id : dynamic_arrays)
    program.variables[id].offset = footprint.reserved_shared;
  Rewriter(program).run([&](NodeId, Node& node) {
    const bool is_size = node.is(Code::dynamic_shared_bytes);
    const NodeId id = add_node(program, std::move(node));
    if (!is_size) return id;
    const Type& type = program.type(id);
    return make_operation(program, ops::subtract, type,
                          {id, make_constant(program, type, footprint.reserved_shared)});
  });
  return footprint;
}

}  // namespace kiln::detail
