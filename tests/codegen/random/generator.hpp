// From a seed to a program that has no undefined behaviour.
#pragma once

#include "codegen/random/body.hpp"
#include "codegen/random/reference.hpp"

namespace random_programs {

/// Views with gaps, and views that overlap, take the general variant.
inline Argument make_argument(Dice& dice, const Program& program, Type type, bool is_compact) {
  const bool overlaps = !is_compact && program.form != Form::loop_2d && !dice.one_in(3);
  Argument argument{type, !program.arguments.empty() && dice.one_in(4)};
  if (!is_compact && !overlaps) argument.column_stride = dice.among({2, -1});
  const Index width = program.columns * std::abs(argument.column_stride);
  argument.row_stride = overlaps || !dice.one_in(4) ? width : width + 1;
  const Index misalignment = dice.one_in(8) ? 1 : 0;
  argument.matrix_start = misalignment + (argument.column_stride < 0 ? width - 1 : 0);
  const Index matrix_end = (misalignment + program.rows * argument.row_stride + 15) / 16 * 16;
  argument.vector_start = overlaps ? argument.matrix_start : matrix_end;
  argument.elements.resize(static_cast<std::size_t>(matrix_end + program.vector_size()));
  for (Number& element : argument.elements) element = dice.number(type);
  return argument;
}

/// The sizes are those at which warps, and the schedules of `parallel_for`, start to differ.
inline Program make_launch(Dice& dice) {
  Program program;
  program.form = dice.among(
      {Form::kernel, Form::kernel, Form::kernel, Form::kernel, Form::loop_1d, Form::loop_2d});
  program.mode = dice.among({Mode::unchecked, Mode::checked});
  if (program.form == Form::kernel) {
    if (dice.one_in(12)) program.mode = dice.among({Mode::debug, Mode::sanitized});
    program.grid = {dice.between(1, 2), dice.one_in(4) ? 2 : 1};
    program.block = {dice.among({1, 3, 5, 35}), dice.one_in(4) ? 2 : 1};
    program.rows = program.grid[0] * program.grid[1] * program.block_threads();
    program.columns = dice.among({1, 4, 5, 6});
  } else if (program.form == Form::loop_1d) {
    program.rows = dice.among({7, 37, 530, 800});
    program.columns = dice.among({1, 1, 1, 4});
  } else {
    program.rows = dice.among({2, 34});
    program.columns = program.rows == 2 ? dice.among({19, 32}) : dice.among({3, 4, 16});
  }
  program.int_value = dice.number(Type::i32);
  program.wide_value = dice.number(Type::i64);
  const bool is_compact = !dice.one_in(3);
  program.arguments.push_back(make_argument(dice, program, Type::i32, is_compact));
  for (int k = 0; k < 2; ++k) {
    const Type type = dice.between(Type::boolean, Type::f64);
    if (type != Type::i32 && type != program.arguments.back().type)
      program.arguments.push_back(make_argument(dice, program, type, is_compact));
  }
  return program;
}

/// Makes each of these nodes harmless, and keeps as much of it as can be kept.
inline void repair(Node& node, const Culprits& culprits) {
  for (Node& part : node.parts) repair(part, culprits);
  if (!culprits.contains(&node)) return;
  if (node.kind == Kind::binary && !is_float(node.type)) {
    node.op = Op::bit_xor;
  } else if (node.is_value()) {
    node = constant(3, node.type);
  } else if (node.is_span() && !node.parts.empty() && node.parts.back().is_span()) {
    node = Node(node.parts.back());
  } else if (!node.is_span()) {
    node = statement(Kind::block);
  }
}

/// Signed arithmetic and indices are left free, to get as near to their limits as they can. The
/// reference says which went too far.
inline Program make_program(std::uint64_t seed) {
  constexpr int most_repairs = 12;
  for (Dice dice(seed);;) {
    Program program = BodyMaker(dice, make_launch(dice)).make();
    for (int round = 0; round < most_repairs; ++round) {
      const Culprits culprits = Reference(program).culprits();
      if (culprits.empty()) return program;
      repair(program.body, culprits);
    }
  }
}

}  // namespace random_programs
