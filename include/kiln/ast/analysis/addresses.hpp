// The pointers by which a kernel reaches memory that is neither its own nor a view argument.
#pragma once

#include <optional>

#include <kiln/ast/build.hpp>

namespace kiln::detail {

/// The value of a pointer that is a constant, as that of a captured array is.
inline std::optional<Index> constant_address(const Program& program, const Node& node) {
  if (!node.is(Code::cast) || !node.type->is_pointer()) return std::nullopt;
  return integer_value(program[node.operands[0]]);
}

/// Whether the node is a pointer that only the running kernel knows: one from memory, from a
/// struct, from an integer or from raw code.
inline bool is_computed_address(const Program& program, const Node& node) {
  if (!node.type->is_pointer()) return false;
  if (node.is(Code::cast))
    return !program.type(node.operands[0]).is_pointer() && !constant_address(program, node);
  return node.is(Code::element) || node.is(Code::index) || node.is(Code::member) ||
         node.is(Code::access) || node.operation->name == "bit_cast" ||
         node.operation->name == "raw";
}

}  // namespace kiln::detail
