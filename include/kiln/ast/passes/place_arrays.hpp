// Decides where a kernel's own arrays live.
#pragma once

#include <algorithm>

#include <kiln/ast/walk.hpp>

namespace kiln::detail {

/// The bytes that a kernel's own arrays take.
struct Footprint {
  std::size_t static_shared = 0;
  /// Dynamic bytes besides those that the user asks for.
  std::size_t reserved_shared = 0;
  std::size_t local = 0;
};

/// Dynamic shared memory has one of these two alignments.
inline constexpr std::size_t usual_dynamic_alignment = 128;
inline constexpr std::size_t greatest_alignment = 1024;

/// The greatest alignment that `as<U>` asks of any pointer. Every array gets it.
inline std::size_t viewed_alignment(const Program& program) {
  std::size_t alignment = 1;
  for_each_node(program, [&](NodeId, const Node& node) {
    if (node.is(Op::cast) && node.type->is_pointer() &&
        program.type(node.operands[0]).is_pointer()) {
      alignment = std::max(alignment, node.type->element->alignment);
    }
  });
  return alignment;
}

/// Keeps `dynamic_shared` from counting the bytes that the kernel's own arrays take.
inline void hide_reserved_bytes(Program& program, std::size_t reserved) {
  Rewriter(program).run([&](NodeId, Node& node) {
    const bool is_size = node.is(Op::dynamic_shared_bytes);
    const NodeId id = add_node(program, std::move(node));
    if (!is_size) return id;
    const Type& type = program.type(id);
    return make_operation(program, Op::subtract, type,
                          {id, make_constant(program, type, reserved)});
  });
}

/// The kernel's own arrays keep their offsets, and what `dynamic_shared` views comes after them.
/// If the kernel links code they go last instead, since that code's `extern __shared__` arrays
/// start where the memory does.
inline void place_dynamic_arrays(Program& program, const Table& dynamic_arrays,
                                 Footprint& footprint) {
  std::size_t alignment = usual_dynamic_alignment;
  for (const VariableId id : dynamic_arrays) {
    if (program.variables[id].alignment > alignment) alignment = greatest_alignment;
  }
  footprint.static_shared = round_up(footprint.static_shared, alignment);
  footprint.reserved_shared = round_up(footprint.reserved_shared, alignment);
  const bool own_go_last = program.links_code && footprint.reserved_shared != 0;
  for (const VariableId id : dynamic_arrays) {
    Variable& array = program.variables[id];
    if (array.role == Role::dynamic_array) {
      array.offset = own_go_last ? 0 : footprint.reserved_shared;
    } else if (own_go_last) {
      array.offset = footprint.reserved_shared - array.offset;
      array.is_from_end = true;
    }
    array.role = Role::dynamic_array;
    array.alignment = alignment;
  }
  if (own_go_last) footprint.reserved_shared += alignment;  // For the rounding of the end.
  if (footprint.reserved_shared != 0) hide_reserved_bytes(program, footprint.reserved_shared);
}

/// CUDA allows only 48 KiB of static shared memory. Past that, the arrays move to dynamic memory.
/// So do those of a cluster, whose blocks the CPU device runs on one thread of the host.
/// Tables that do not fit in the 64 KiB of constant memory move to global memory.
/// A kernel that links code leaves all static shared and constant memory to that code, whose needs
/// are not known here.
/// Needs all arrays to be declared, so it runs last.
/// Leaves each array with its final role, alignment and offset.
inline Footprint place_arrays(Program& program) {
  const std::size_t for_grid_sync =
      has_effects(program, effect::cooperates) ? greatest_alignment : 0;
  const std::size_t static_limit = program.links_code ? 0 : 48 * 1024 - for_grid_sync;
  const std::size_t constant_limit = program.links_code ? 0 : 64 * 1024;
  const std::size_t least_alignment = viewed_alignment(program);
  Footprint footprint;
  std::size_t constant_bytes = 0;
  Table shared_arrays, dynamic_arrays;
  for_each_statement(program, [&](const Statement& statement) {
    if (statement.kind != Statement::Kind::declare) return;
    const VariableId id = program[statement.target].variable();
    Variable& array = program.variables[id];
    if (!array.is_array()) {
      if (array.type->is_array() || array.type->is_record()) footprint.local += array.type->size;
      return;
    }
    const std::size_t bytes = array.count * array.type->element->size;
    array.alignment = std::max(array.alignment, least_alignment);
    if (array.role == Role::local_array) footprint.local += bytes;
    if (array.role == Role::dynamic_array) dynamic_arrays.push_back(id);
    if (array.role == Role::shared_array) {
      array.offset = round_up(footprint.static_shared, array.alignment);
      footprint.static_shared = array.offset + bytes;
      shared_arrays.push_back(id);
    }
    if (array.role == Role::constant_array) {
      const std::size_t end = round_up(constant_bytes, array.alignment) + bytes;
      if (end > constant_limit)
        array.role = Role::global_array;
      else
        constant_bytes = end;
    }
  });

  if (footprint.static_shared > static_limit || volume(program.cluster) > 1) {
    for (const VariableId id : shared_arrays) dynamic_arrays.push_back(id);
    footprint.reserved_shared = std::exchange(footprint.static_shared, 0);
  }
  if (!dynamic_arrays.empty()) place_dynamic_arrays(program, dynamic_arrays, footprint);
  return footprint;
}

}  // namespace kiln::detail
