// Makes random statements.
#pragma once

#include "codegen/random/expressions.hpp"

namespace random_programs {

class StatementMaker : protected ExpressionMaker {
 protected:
  using ExpressionMaker::ExpressionMaker;

  /// A statement for all threads of a block together.
  virtual void add_teamwork(Nodes& out, int depth) = 0;

  static Node assign(Node place, Node value) {
    return statement(Kind::assign, {converted(std::move(value), place.type), place});
  }

  /// Returns the new name, which is not yet in scope.
  Node bind(Nodes& out, Kind kind, Node value) {
    const Kind name = value.is_span() ? Kind::span_variable : Kind::variable;
    Node result{name, value.type, {}, program.slots++};
    if (kind == Kind::declare_span && dice.one_in(5)) kind = Kind::declare_named_span;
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

  /// `prepare` adjusts the block's own scope.
  Node block(int depth, const auto& prepare) {
    const Scope outer = scope;
    Nodes out;
    scope.is_uniform = false;
    scope.outer_spans = scope.writable_spans.size();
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

 private:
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
      case 9: return observe(out, value(size));
      case 10:
        return dice.one_in(4) ? out.push_back(statement(Kind::assertion, {truth(size - 1)}))
                              : observe(out, value(size));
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
    const Nodes spans(scope.writable_spans.begin() + static_cast<int>(scope.lasting_spans),
                      scope.writable_spans.end());
    if (choice < 3 && !spans.empty()) {
      const Nodes pair{dice.among(spans), dice.among(spans)};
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
    scope.lasting_spans = scope.outer_spans;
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
