// Makes the random body of a program.
#pragma once

#include "codegen/random/expressions.hpp"

namespace random_programs {

class BodyMaker final : ExpressionMaker {
 public:
  /// `launch` has all but its body. Its first argument holds `int`s, and can be written.
  BodyMaker(Dice& source, Program launch) : ExpressionMaker(source) {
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

    // A short body lets parallel_for give a thread several iterations.
    add_statements(body, is_kernel ? dice.between(3, 7) : dice.between(1, 4), is_kernel ? 3 : 2);
    store_digest(body);
    if (program.has_checks() && owns_row() && dice.one_in(5)) body.push_back(risk());
    program.body = statement(Kind::block, std::move(body));
    return std::move(program);
  }

 private:
  static Node assign(Node place, Node value) {
    return statement(Kind::assign, {converted(std::move(value), place.type), place});
  }

  /// Returns the new name, which is not yet in scope.
  Node bind(Nodes& out, Kind kind, Node value) {
    const Kind name = value.is_span() ? Kind::span_variable : Kind::variable;
    Node result{name, value.type, {}, program.slots++};
    out.push_back(statement(kind, {std::move(value)}, result.number));
    return result;
  }

  void add_place(const Node& name) {
    scope.values.push_back(name);
    scope.places.push_back(name);
  }

  void add_span(const Node& name, bool is_writable) {
    scope.spans.push_back(name);
    if (is_writable) scope.writable_spans.push_back(name);
  }

  void declare(Nodes& out, Node value) {
    add_place(bind(out, dice.one_in(5) ? Kind::declare_named : Kind::declare, std::move(value)));
  }

  static Node linear(Node major, Node count, Node minor) {
    return binary(Op::add,
                  {binary(Op::multiply, {std::move(major), std::move(count)}), std::move(minor)});
  }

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

  void start_digest(Nodes& out) { scope.digest = bind(out, Kind::declare, constant(1, Type::u64)); }

  void observe(Nodes& out, Node seen) {
    if (is_float(seen.type)) {
      const Node real = bind(out, Kind::declare, converted(std::move(seen), Type::f64));
      seen = {Kind::select,
              Type::u64,
              {binary(Op::equal, {real, real}),
               {Kind::bits, Type::u64, {real}},
               constant(7, Type::u64)}};
    }
    // The value comes first, since it may change the digest.
    const Node kept = bind(out, Kind::declare, std::move(seen));
    out.push_back(assign(scope.digest, linear(scope.digest, constant(33), kept)));
  }

  void store_digest(Nodes& out) {
    const Argument& chosen = argument(true);
    const bool holds_bits = !is_float(chosen.type) && chosen.type != Type::boolean;
    const Node rest = binary(Op::remainder, {scope.digest, constant(1000003)});
    out.push_back(statement(Kind::update,
                            {rest, own_element(holds_bits ? chosen : program.arguments[0], 0)}));
    out.back().op = Op::bit_xor;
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

  /// `prepare` adjusts the block's own scope.
  Node block(int depth, const auto& prepare) {
    const Scope outer = scope;
    Nodes out;
    scope.is_uniform = false;
    prepare(out);
    add_statements(out, dice.between(1, 2), depth);
    scope = outer;
    return statement(Kind::block, std::move(out));
  }

  Node block(int depth) {
    return block(depth, [](Nodes& /*out*/) {});
  }

  /// Most of the variables are observed at the end. The others are left for the passes to remove.
  void add_statements(Nodes& out, int count, int depth) {
    for (; count > 0; --count) add_statement(out, depth);
    for (const Node& name : Nodes(scope.places)) {
      const bool is_declared_here = std::any_of(
          out.begin(), out.end(), [&](const Node& each) { return each.number == name.number; });
      if (is_declared_here && !dice.one_in(5)) observe(out, name);
    }
  }

  void add_statement(Nodes& out, int depth) {
    const int size = std::min(depth + 1, dice.between(1, 3));
    if (scope.is_uniform && dice.one_in(3)) return add_teamwork(out, depth);
    switch (dice.below(depth > 0 ? 17 : 12)) {
      case 0: return declare(out, value(size));
      case 1: return declare(out, dice.one_in(2) ? value(0) : index_arithmetic(size - 1));
      case 2:
        return add_place(bind(out, Kind::refer, dice.one_in(3) ? sum(size) : place(size - 1)));
      case 3:
      case 4: return add_assignment(out, size);
      case 5: return add_update(out, size);
      case 6: return add_swap(out, size);
      case 7:
      case 8: return add_span_statement(out, size);
      case 9:
      case 10: return observe(out, value(size));
      case 11: return add_jump(out, size);
      case 12:
      case 13: return add_branch(out, depth);
      case 14:
      case 15: return add_count(out, depth);
      default: return add_loop(out, depth);
    }
  }

  Node sum(int depth) { return binary(Op::add, {value(depth - 1), value(depth - 1)}); }

  void add_assignment(Nodes& out, int depth) {
    Node stored = value(depth);
    out.push_back(assign(place(depth - 1), std::move(stored)));
  }

  void add_update(Nodes& out, int depth) {
    Node update = statement(Kind::update, {value(depth), place(depth - 1)});
    const Type type = update.parts[1].type;
    if (dice.one_in(2)) update.parts[0] = converted(std::move(update.parts[0]), type);
    update.op = update.parts[0].type != type
                    ? mixed_operator(type, update.parts[0].type)
                    : dice.between(Op::add, is_float(type) ? Op::divide : Op::shift_right);
    out.push_back(std::move(update));
  }

  void add_swap(Nodes& out, int depth) {
    Nodes places{place(depth - 1), place(depth - 1)};
    if (places[0].type != places[1].type) return out.push_back(assign(places[0], places[1]));
    out.push_back(statement(Kind::swap, std::move(places)));
  }

  void add_span_statement(Nodes& out, int depth) {
    const int choice = dice.below(6);
    if (choice < 3 && !scope.writable_spans.empty()) {
      const Nodes pair{dice.among(scope.writable_spans), dice.among(scope.writable_spans)};
      if (pair[0].type == pair[1].type && pair[0].number != pair[1].number)
        return out.push_back(statement(dice.among({Kind::swap_spans, Kind::assign_span}), pair));
      if (choice == 0)
        return out.push_back(statement(Kind::assign_span, {sliced(pair[0], 0), pair[0]}));
      return add_span(bind(out, Kind::declare_span, sliced(pair[0], depth - 1)), true);
    }
    if (choice < 5 && owns_row()) {
      const Argument& source = argument(false);
      Node span = dice.one_in(2) ? own_span(source) : sliced(own_span(source), depth - 1);
      return add_span(bind(out, Kind::declare_span, std::move(span)), !source.is_read_only);
    }
    const Type type = dice.among(types);
    const Node array = bind(out, Kind::declare_span, {Kind::local, type, {}, dice.between(1, 6)});
    const Node k = variable(program.slots++);
    const Node fill = assign({Kind::element, type, {k, array}}, binary(Op::add, {k, value(0)}));
    out.push_back(statement(
        Kind::count,
        {constant(0, Type::i64), size(array), constant(1), statement(Kind::block, {fill})},
        k.number));
    add_span(array, true);
  }

  void add_jump(Nodes& out, int depth) {
    Node jump = statement(dice.among({Kind::break_loop, Kind::continue_loop}));
    if (!scope.is_in_loop || (scope.may_leave && dice.one_in(5))) {
      if (!scope.may_leave) return add_update(out, depth);
      jump = statement(Kind::leave, scope.is_in_function ? Nodes{scope.digest} : Nodes{});
    }
    Nodes body;
    if (jump.kind == Kind::leave && !scope.is_in_function && !dice.one_in(4)) store_digest(body);
    body.push_back(std::move(jump));
    out.push_back(statement(Kind::branch, {truth(depth - 1), statement(Kind::block, body)}));
  }

  /// Conditions and blocks take turns, and a last block is the `else_`.
  void add_branch(Nodes& out, int depth) {
    Nodes parts;
    for (int arms = dice.one_in(3) ? 2 : 1; arms > 0; --arms) {
      parts.push_back(truth(dice.below(3)));
      parts.push_back(block(depth - 1));
    }
    if (dice.one_in(2)) parts.push_back(block(depth - 1));
    out.push_back(statement(Kind::branch, std::move(parts)));
  }

  /// Some run at the very end of their type, where a plain `for` would wrap.
  void add_count(Nodes& out, int depth) {
    const Node counter = variable(program.slots++, dice.between(Type::i32, Type::u64));
    const int step = dice.among({1, 1, 1, 2, 3, -1, -2, -3});
    const int length = (step > 0 ? 1 : -1) * dice.between(1, 5);
    Node stop =
        converted(dice.one_in(2) ? constant(step > 0 ? length : 0) : small(1), counter.type);
    if (dice.one_in(4))
      stop =
          constant(wrapped(step > 0 ? greatest(counter.type) : least(counter.type), counter.type));
    if (stop.kind != Kind::constant) stop = bind(out, Kind::declare, std::move(stop));
    Nodes parts{binary(Op::subtract, {stop, constant(length)}), stop,
                dice.one_in(4) ? small(0) : constant(step)};
    parts.push_back(block(depth - 1, [&](Nodes& body) {
      scope.is_in_loop = true;
      observe(body, counter);
      add_place(counter);
      if (stop.kind == Kind::variable && dice.one_in(3)) add_place(stop);
    }));
    out.push_back(statement(Kind::count, std::move(parts), counter.number));
  }

  void add_loop(Nodes& out, int depth) {
    const Node trips = bind(out, Kind::declare, constant(0));
    const Node is_early = binary(Op::less, {{Kind::increment, Type::i32, {trips}}, constant(3)});
    out.push_back(
        statement(Kind::loop, {{Kind::both, Type::boolean, {is_early, truth(1)}},
                               block(depth - 1, [&](Nodes&) { scope.is_in_loop = true; })}));
  }

  /// An exchange through shared or global memory, or a block that holds more of them.
  void add_teamwork(Nodes& out, int depth) {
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

  Node statements_within_value(int depth) override {
    return block(depth - 1, [&](Nodes& /*out*/) { scope.is_in_loop = scope.may_leave = false; });
  }

  /// The function takes an `int` by reference, an `Index` and a span, and returns its digest.
  Node call(int depth) override {
    const Argument& ints = program.arguments.front();
    Node lent = place(0);
    if (lent.type != Type::i32) lent = own_element(ints, 0);
    Node result{
        Kind::call, Type::u64, {lent, value(Type::i64, depth), own_span(ints)}, program.slots};
    program.slots += 3;

    const Scope outer = std::exchange(scope, {.is_in_function = true, .may_leave = true});
    add_place(variable(result.number, Type::i32));
    add_place(variable(result.number + 1));
    add_span({Kind::span_variable, Type::i32, {}, result.number + 2}, true);
    Nodes body;
    start_digest(body);
    add_statements(body, dice.between(1, 3), 1);
    result.parts.push_back(statement(Kind::block, std::move(body)));
    result.parts.push_back(scope.digest);
    scope = outer;
    return result;
  }
};

}  // namespace random_programs
