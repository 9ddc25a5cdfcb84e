// Warnings about code that is right, but slower than its author would expect.
#pragma once

#include <kiln/ast/walk.hpp>
#include <kiln/backend/backend.hpp>
#include <kiln/core/settings.hpp>
#include <kiln/core/source_location.hpp>
#include <kiln/core/warning.hpp>

namespace kiln::detail {

/// kiln's own kernels get none, since the user could not act on them.
inline bool gives_hints(SourceLocation where, settings::Hints level = settings::Hints::usual) {
  return settings::hints() >= level && where.file != nullptr && is_users_file(where.file);
}

inline bool holds_double(const Type& type) {
  for (const Field& field : type.fields) {
    if (holds_double(*field.type)) return true;
  }
  return type.element != nullptr ? holds_double(*type.element) : type == types::f64;
}

/// Whether the kernel has a `double` by choice: a parameter, an array or an accumulator.
inline bool wants_double(const Program& program) {
  for (const Variable& variable : program.variables) {
    const bool is_declared = variable.role == Role::parameter || variable.is_array();
    if (is_declared && holds_double(*variable.type)) return true;
  }
  return any_statement(program, [&](const Statement& statement) {
    if (statement.kind != Statement::Kind::declare || statement.value == no_node) return false;
    const Node& value = program[statement.value];
    return *value.type == types::f64 && (value.is(Op::constant) || value.is(Op::cast)) &&
           program.variables[program[statement.target].variable()].role == Role::local;
  });
}

/// Whether C++ made this a `double` operation only because of a constant among floats: a `double`,
/// or an integer that <cmath> converts to one. The tree does not tell those two apart.
inline bool is_widened_by_literal(const Program& program, const Node& node) {
  if (*node.type != types::f64) return false;
  bool has_literal = false;
  bool has_float = false;
  for (const NodeId id : node.operands) {
    const Node& operand = program[id];
    if (!operand.is(Op::constant) && !std::holds_alternative<ImplicitWidening>(operand.attribute))
      return false;
    (operand.is(Op::constant) ? has_literal : has_float) = true;
  }
  return has_literal && has_float;
}

inline void warn_of_double_literals(const Program& program) {
  if (wants_double(program)) return;
  for_each_node(program, [&](NodeId, const Node& node) {
    if (!is_widened_by_literal(program, node) || !gives_hints(node.where)) return;
    warn(node.where,
         {"a constant makes this float arithmetic run in double, which is much slower on a GPU. "
          "0.5 is a double, and functions such as pow convert an integer to one. Write float "
          "literals, as in 0.5f and 2.0f, or cast<double>(x) if double is meant"});
  });
}

inline void warn_of_small_grid(SourceLocation where, const std::string& kernel, Index blocks,
                               const DeviceInfo& device) {
  constexpr int typical_gpu = 128;
  const int processors = device.is_gpu ? device.processors : typical_gpu;
  if (blocks >= processors || !gives_hints(where, settings::Hints::all)) return;
  warn_once(concat({where, " small grid"}),
            {where, ": ", kernel, " is launched with a grid of ", blocks,
             ", which leaves part of a GPU with ", processors,
             " multiprocessors idle. Use more blocks, or smaller ones"});
}

inline bool wants_launch_reports() {
  return settings::hints() == settings::Hints::all ||
         (settings::log_topics() & settings::log_launch) != 0;
}

[[gnu::cold, gnu::noinline]] inline void report_launch(SourceLocation where,
                                                       SourceLocation definition,
                                                       const std::string& kernel,
                                                       const Geometry& geometry,
                                                       const DeviceInfo& device) {
  if (is_users_file(definition.file))
    warn_of_small_grid(where, kernel, volume(geometry.grid), device);
  if ((settings::log_topics() & settings::log_launch) == 0) return;
  log_line({where, ": launching ", kernel, " with a grid of ", describe(geometry.grid),
            ", a block of ", describe(geometry.block), " and ", geometry.shared_bytes,
            " bytes of dynamic shared memory"});
}

}  // namespace kiln::detail
