// Makes a whole body: where a thread is, what it shares with others, and how it ends.
#pragma once

#include "codegen/random/statements.hpp"

namespace random_programs {

class BodyMaker final : StatementMaker {
 public:
  /// `launch` has all but its body. Its first argument holds `int`s, and can be written.
  BodyMaker(Dice& source, Program launch) : StatementMaker(source) {
    program = std::move(launch);
    for (const Argument& each : program.arguments) types.push_back(each.type);
    for (int k = 0; k < 2; ++k) types.push_back(dice.between(Type::boolean, Type::f64));
  }

  Program make() && {
    const bool is_kernel = program.form == Form::kernel;
    Nodes body;
    scope.values = {variable(own_row), variable(int_argument, Type::i32), variable(wide_argument)};
    if (program.form == Form::loop_2d) scope.values.push_back(variable(own_column));
    if (is_kernel) find_own_row(body);
    start_digest(body);
    declare(body, own_element(argument(false), 0));
    if (owns_row() && dice.one_in(2)) declare_two_spans(body);
    scope.is_uniform = is_kernel && program.block_threads() > 1 && dice.one_in(2);
    scope.may_leave = !scope.is_uniform;
    for (int k = scope.is_uniform ? dice.between(1, 3) : 0; k > 0; --k) declare_shared(body);

    if (owns_row() && dice.one_in(3)) add_aliasing(body);
    // A short body lets parallel_for give a thread several iterations.
    for (int k = is_kernel ? 0 : dice.below(3); k > 0; --k) add_elementwise(body);
    add_statements(body, dice.between(1, is_kernel ? 6 : 3), is_kernel ? 3 : 2);
    for (const Node& array : scope.shared)
      observe(body,
              binary(Op::add, {{Kind::element, array.type, {thread_rank(), array}}, size(array)}));
    store_digest(body);
    if (program.has_checks() && owns_row() && dice.one_in(5)) body.push_back(risk());
    program.body = statement(Kind::block, std::move(body));
    return std::move(program);
  }

 private:
  static Node thread_rank() {
    return linear(position(thread_y), position(threads_x), position(thread_x));
  }

  Node row_of_thread(Node rank) const {
    return linear(linear(position(block_y), position(blocks_x), position(block_x)),
                  constant(program.block_threads()), std::move(rank));
  }

  void find_own_row(Nodes& out) const {
    const bool is_flat = program.grid[1] == 1 && program.block[1] == 1;
    const Node row = is_flat ? position(global_x) : row_of_thread(thread_rank());
    out.push_back(statement(Kind::declare, {converted(row, Type::i64)}, own_row));
  }

  /// If the two views overlap, the second store changes what the first one left.
  void add_aliasing(Nodes& out) {
    const Type type = argument(true).type;
    const Node row = variable(own_row);
    const Node index =
        program.columns == 1 ? row : binary(Op::multiply, {row, constant(program.columns)});
    Nodes places{{Kind::cell, type, {row, constant(0)}},
                 {Kind::element, type, {index, {Kind::vector, type}}}};
    if (dice.one_in(2)) std::swap(places[0], places[1]);
    for (const Node& place : places) out.push_back(assign(place, value(0)));
    observe(out, places[0]);
  }

  /// What parallel_for treats specially: a store to the iteration's own element, which a test of
  /// its indices may guard.
  void add_elementwise(Nodes& out) {
    const Node target = own_element(argument(true), 0);
    const Node store = assign(target, value(1));
    if (dice.one_in(3)) return out.push_back(store);
    const bool is_column = program.form == Form::loop_2d && dice.one_in(2);
    const Op op = dice.between(Op::less, Op::not_equal);
    const Node guard =
        binary(op, {variable(is_column ? own_column : own_row),
                    constant(dice.below(is_column ? program.columns : program.rows))});
    out.push_back(statement(Kind::branch, {guard, statement(Kind::block, {store})}));
  }

  /// Spans of one type can be swapped and assigned to each other.
  void declare_two_spans(Nodes& out) {
    const Argument& source = argument(true);
    add_span(bind(out, Kind::declare_span, own_span(source)), true);
    add_span(bind(out, Kind::declare_span, sliced(own_span(source), 0)), true);
  }

  /// A statement that checks may have to stop.
  Node risk() {
    const Argument& target = argument(true);
    if (dice.one_in(4)) return {.kind = Kind::assertion, .parts = {truth(1)}, .may_raise = true};
    if (dice.one_in(2)) {
      const Node index = binary(
          Op::add, {below(constant(2), 0), constant(dice.among<Index>({-1, program.columns - 1}))});
      return assign({.kind = Kind::element,
                     .type = target.type,
                     .parts = {index, own_span(target)},
                     .may_raise = true},
                    value(0));
    }
    const Op op = dice.among({Op::divide, Op::remainder});
    Node quotient = binary(op, {integer(0), below(constant(5), 0)});
    quotient.may_raise = true;
    return assign(own_element(target, 0), std::move(quotient));
  }

  /// Large arrays move to dynamic shared memory, in front of what the launch asks for.
  void declare_shared(Nodes& out) {
    const Type type = dice.among(types);
    const auto threads = static_cast<int>(program.block_threads());
    Node array{Kind::shared, type, {}, threads};
    if (program.shared_bytes == 0 && dice.one_in(3)) {
      array.kind = Kind::dynamic_shared;
      program.shared_bytes = threads * size_of(type);
      array = {Kind::slice, type, {constant(-1), array}};
    } else if (size_of(type) >= 4 && dice.one_in(2)) {
      array.number = 50'000 / size_of(type);
      array = {Kind::slice, type, {constant(1), constant(dice.among({-threads, 0})), array}};
    }
    scope.shared.push_back(bind(out, Kind::declare_span, std::move(array)));
    exchange(out, {Kind::element, type, {thread_rank(), scope.shared.back()}}, 1);
  }

  /// Each thread writes `own`, and reads what another one wrote there.
  void exchange(Nodes& out, const Node& own, int depth) {
    const Node threads = constant(program.block_threads());
    const Node next = binary(Op::add, {thread_rank(), constant(program.block_threads() / 2 + 1)});
    const Node peer = dice.one_in(3) ? below(threads, 0) : binary(Op::remainder, {next, threads});
    Node theirs = own;
    theirs.parts[0] = own.kind == Kind::cell ? row_of_thread(peer) : peer;
    for (int round = dice.between(1, 2); round > 0; --round) {
      out.push_back(assign(own, value(depth)));
      out.push_back(statement(Kind::barrier));
      declare(out, theirs);
      out.push_back(statement(Kind::barrier));
    }
  }

  /// An exchange through shared or global memory, or a block that holds more of them.
  void add_teamwork(Nodes& out, int depth) override {
    if (depth > 1 && dice.one_in(2)) {
      const Node body = block(depth - 1, [&](Nodes& inner) {
        scope.is_uniform = true;
        add_teamwork(inner, 0);
      });
      const Node trips = binary(Op::subtract, {constant(2), position(block_x)});
      return out.push_back(
          dice.one_in(3)
              ? statement(Kind::branch, {converted(trips, Type::boolean), body})
              : statement(Kind::count, {constant(0), trips, constant(1), body}, program.slots++));
    }
    const Node array = dice.among(scope.shared);
    if (dice.one_in(2))
      return exchange(out, {Kind::element, array.type, {thread_rank(), array}}, 1);
    exchange(out, {Kind::cell, argument(true).type, {variable(own_row), constant(0)}}, 1);
  }
};

}  // namespace random_programs
