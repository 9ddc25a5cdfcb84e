#pragma once

#include <utility>

#include <kiln/ast/builder/collective.hpp>
#include <kiln/ast/builder/control.hpp>
#include <kiln/ast/passes/lower_collectives.hpp>

namespace kiln::detail {

KILN_API NodeId record_collective(Op collective, NodeIds operands, int width,
                                  const Combiner& combiner) {
  struct Lowering final : Hook {
    void on_lower(Program& program) const override { lower_collectives(program); }
  };
  const Builder builder = Builder::current();
  builder.state<Lowering>();
  Program& program = builder.program();
  const Type& type = builder.type(operands[1]);
  const NodeId left = make_variable(program, {&type, Role::operand});
  const NodeId right = make_variable(program, {&type, Role::operand});
  const NodeId combined = make_variable(program, {&type, Role::operand});
  const Collective attribute{program[left].variable(), static_cast<std::uint8_t>(width),
                             combiner.is_plus};
  const NodeId value =
      make_operation(program, collective, type, std::move(operands), builder.where(), attribute);
  const NodeId result = make_variable(program, {&type, Role::temporary});
  ScopedArm region(
      builder.trace().record({.kind = Statement::Kind::declare, .target = result, .value = value}),
      Arm::body);
  builder.assign(combined, combiner.combine(left, right));
  region.close();
  return result;
}

}  // namespace kiln::detail
