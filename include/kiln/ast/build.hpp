// Adds nodes to a program, with the conversions that C++ would apply made explicit.
#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <utility>

#include <kiln/ast/tree.hpp>
#include <kiln/core/numbers/float_environment.hpp>

namespace kiln::detail {

inline NodeId add_node(Program& program, Node&& node) {
  program.nodes.push_back(std::move(node));
  return static_cast<NodeId>(program.nodes.size() - 1);
}

/// A float constant takes its bits. An integer takes its value, and wraps to its type.
inline NodeId make_constant(Program& program, const Type& type, std::uint64_t bits) {
  if (type.is_integer()) {
    const int unused = 64 - type.bits();
    bits <<= unused;
    bits = type.is_signed() ? static_cast<std::uint64_t>(static_cast<std::int64_t>(bits) >> unused)
                            : bits >> unused;
  }
  return add_node(program, {Op::constant, &type, {}, Bits{bits}});
}

inline NodeId make_integer(Program& program, const Type& type, std::int64_t value) {
  return make_constant(program, type, static_cast<std::uint64_t>(value));
}

/// The value of an integer or bool constant.
inline std::optional<std::int64_t> integer_value(const Node& node) {
  if (!node.is(Op::constant) || node.type->is_float()) return std::nullopt;
  return static_cast<std::int64_t>(node.bits());
}

inline double float_value(const Node& constant) {
  if (constant.type->size == 8) return std::bit_cast<double>(constant.bits());
  return std::bit_cast<float>(static_cast<std::uint32_t>(constant.bits()));
}

/// A node that names a variable.
inline NodeId make_name(Program& program, VariableId id) {
  program.nodes.emplace_back(Op::variable, program.variables[id].type, NodeIds{}, VariableRef{id});
  return static_cast<NodeId>(program.nodes.size() - 1);
}

/// Adds a variable, and returns a node that names it.
inline NodeId make_variable(Program& program, Variable variable) {
  program.variables.push_back(std::move(variable));
  return make_name(program, static_cast<VariableId>(program.variables.size() - 1));
}

/// Adds the variables of a parameter that is not yet any function's. For a view, `type` is the type
/// of its pointer.
inline Parameter make_parameter(Program& program, const Type& type, int rank = not_a_view) {
  const Parameter parameter{static_cast<VariableId>(program.variables.size()), rank};
  for (VariableId id = parameter.first; id < parameter.end(); ++id) {
    const bool is_first = id == parameter.first;
    Variable& part = program.variables.emplace_back();
    part.type = is_first ? &type : &types::i64;
    part.role = Role::parameter;
    if (!is_first && id < parameter.stride(0)) part.most = most_extent(Variant::general);
  }
  return parameter;
}

/// A node for each of the parameter's variables.
inline NodeIds make_names(Program& program, const Parameter& parameter) {
  NodeIds names(parameter.end() - parameter.first);
  for (VariableId k = 0; k < names.size(); ++k) names[k] = make_name(program, parameter.first + k);
  return names;
}

/// Adds a site, and returns its number as a constant.
inline NodeId make_site(Program& program, Site site) {
  program.sites.push_back(std::move(site));
  return make_constant(program, types::i32, program.sites.size() - 1);
}

template <class Number>
Number constant_as(const Node& constant) {
  if (constant.type->is_float()) return static_cast<Number>(float_value(constant));
  if (constant.type->is_signed()) return static_cast<Number>(*integer_value(constant));
  return static_cast<Number>(constant.bits());
}

/// The bits of a constant that is converted to `Float`, as a kernel would convert it.
template <class Float, class Bits>
Bits converted_bits(const Node& constant) {
  const DefaultFloatEnvironment environment;
  // Being volatile keeps the conversion inside that environment.
  const volatile Float value = constant_as<Float>(constant);
  return std::bit_cast<Bits>(Float{value});
}

/// A constant's bits, with those of a float moved up so that its sign is lost. Tests of floats go
/// by these, since -ffast-math and flush-to-zero change what a comparison says.
inline std::uint64_t magnitude_bits(const Node& constant) {
  if (!constant.type->is_float()) return constant.bits();
  return constant.bits() << (65 - constant.type->bits());
}

/// The bits of a constant in another type, unless that conversion is left to the kernel.
inline std::optional<std::uint64_t> bits_as(const Type& to, const Node& constant) {
  if (to == types::f32) return converted_bits<float, std::uint32_t>(constant);
  if (to == types::f64) return converted_bits<double, std::uint64_t>(constant);
  if (to.is_bool()) return magnitude_bits(constant) != 0 ? 1 : 0;
  if (to.is_integer() && !constant.type->is_float()) return constant.bits();
  return std::nullopt;
}

inline NodeId make_cast(Program& program, NodeId value, const Type& to) {
  const Node& node = program[value];
  const Type& from = *node.type;
  if (from == to) return value;
  if (from.is_narrow_float && to != types::f32) {
    return make_cast(program, make_cast(program, value, types::f32), to);
  }
  if (const auto bits = node.is(Op::constant) ? bits_as(to, node) : std::nullopt) {
    const NodeId converted = make_constant(program, to, *bits);
    program.nodes[converted].is_host_number = program[value].is_host_number;
    return converted;
  }
  // A widening loses nothing, and nor does one between integers lose the bits that `to` keeps. So
  // the next conversion can start from the narrow value.
  if (node.is(Op::cast) && to.is_arithmetic()) {
    const Type& source = program.type(node.operands[0]);
    const bool keeps_bits =
        source.is_integer() && from.is_integer() && to.is_integer() && to.size <= from.size;
    if (keeps_bits || types::holds_all(from, source))
      return make_cast(program, node.operands[0], to);
  }
  return add_node(program, {Op::cast, &to, {value}, {}, node.where});
}

/// A cast that C++ would make implicitly. One from `float` to `double` is marked as such.
inline NodeId convert_operand(Program& program, NodeId operand, const Type& to) {
  const bool widens = program.type(operand) == types::f32 && to == types::f64;
  const NodeId result = make_cast(program, operand, to);
  if (widens && program[result].is(Op::cast)) program.nodes[result].attribute = ImplicitWidening{};
  return result;
}

inline NodeId make_operation(Program& program, Op op, const Type& type, NodeIds operands,
                             SourceLocation where = {}, Attribute attribute = {}) {
  const Typing typing = info(op).typing;
  const auto is_scalar = [&](NodeId id) { return program.type(id).is_scalar(); };
  for (NodeId& operand : operands) {
    if (typing == Typing::converting) {
      operand = convert_operand(program, operand, type);
    } else if (typing == Typing::promoting && is_scalar(operand)) {
      operand = make_cast(program, operand, types::promoted(program.type(operand)));
    }
  }
  // Only the low bits of a shift's count matter.
  if (typing == Typing::promoting && operands.size() == 2 &&
      program.type(operands[1]).is_wide_integer())
    operands[1] = make_cast(program, operands[1], types::i32);
  if (has_common_type(op) && is_scalar(operands[0]) && is_scalar(operands[1])) {
    const Type& common = types::common(program.type(operands[0]), program.type(operands[1]));
    // The operators of 16-bit floats take a wide integer as it is, since converting could round it.
    const bool takes_integers = common.is_half_float() && op != Op::min && op != Op::max;
    for (NodeId& operand : operands) {
      const Type& own = program.type(operand);
      const bool is_kept = takes_integers && own.is_integer() && own.size > 1;
      operand = convert_operand(program, operand, is_kept ? types::promoted(own) : common);
    }
  }
  return add_node(program, {op, &type, std::move(operands), attribute, where});
}

/// A statement that runs an operation which has no result.
inline Statement make_effect(Program& program, Op op, NodeIds operands, SourceLocation where) {
  return {.value = make_operation(program, op, types::nothing, std::move(operands), where),
          .where = where};
}

/// The type of `op`'s result, by its `Typing`. If the typing leaves that open, it is `first`.
inline const Type& result_type(Op op, const Type& first, const Type& second) {
  switch (info(op).typing) {
    case Typing::arithmetic: return types::common(first, second);
    case Typing::promoting: return types::promoted(first);
    case Typing::comparison:
    case Typing::test: return types::boolean;
    case Typing::statement: return types::nothing;
    default: return first;
  }
}

}  // namespace kiln::detail
