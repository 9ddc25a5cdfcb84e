// Makes random values and spans from the names that are in scope.
#pragma once

#include "codegen/random/dice.hpp"
#include "codegen/random/program.hpp"

namespace random_programs {

/// What the code that is being made can see and do.
struct Scope {
  Nodes values{}, places{};         ///< The variables that can be read, and those that can change.
  Nodes spans{}, writable_spans{};  ///< The same for spans.
  Nodes shared{};                   ///< Spans with one element for each thread of the block.
  Node digest{};                    ///< The variable that gathers values, so that they show.
  bool is_pure = false;             ///< In an arm of `select`, which may have no effects.
  bool is_in_function = false, is_in_loop = false, may_leave = false;
  bool is_uniform = false;  ///< All threads of a block get here together.
  /// How many of `writable_spans` are from outside this block, and how many outlive a local array.
  std::size_t outer_spans = 0, lasting_spans = 0;
};

/// Nothing here avoids undefined behaviour for certain. `make_program` removes what there is.
class ExpressionMaker {
 public:
  virtual ~ExpressionMaker() = default;

 protected:
  explicit ExpressionMaker(Dice& source) : dice(source) {}

  virtual Node statements_within_value(int depth) = 0;
  virtual Node call(int depth) = 0;

  Node value(int depth) {
    if (depth <= 0) return leaf();
    switch (dice.below(scope.is_pure ? 13 : 16)) {
      case 0: return leaf();
      case 1: return truth(depth);
      case 2: return unary(value(depth - 1));
      case 3: return value(dice.among(types), depth - 1);
      case 4: return select(depth);
      case 5:
      case 6: return element(false, depth - 1);
      case 7:
      case 8: return index_arithmetic(depth);
      case 13: return increment(place(depth - 1));
      case 14: return kept_during(value(depth - 1), depth - 1);
      case 15: return owns_row() ? effect(depth - 1) : leaf();
      default: return arithmetic(depth);
    }
  }

  Node value(Type type, int depth) { return converted(value(depth), type); }

  Node integer(int depth) {
    Node result = value(depth);
    if (!is_float(result.type)) return result;
    return converted(std::move(result), dice.between(Type::i8, Type::u64));
  }

  Node truth(int depth) {
    if (depth > 0 && dice.one_in(3)) {
      const Kind kind = dice.among({Kind::both, Kind::either});
      return {kind, Type::boolean, {truth(depth - 1), truth(depth - 1)}};
    }
    if (dice.one_in(5))
      return converted(binary(Op::bit_and, {integer(0), constant(1)}), Type::boolean);
    const Op op = dice.between(Op::less, Op::not_equal);
    if (dice.one_in(3)) return binary(op, {index_arithmetic(depth - 1), index_arithmetic(0)});
    return binary(op, {value(depth - 1), value(depth - 1)});
  }

  /// Integers whose bounds the passes can work out, near the ends of 32 and 64 bits too.
  Node index_arithmetic(int depth) {
    if (depth <= 0) return converted(bounded_leaf(), dice.among({Type::i32, Type::i64, Type::i64}));
    const Op op = dice.among({Op::add, Op::add, Op::subtract, Op::subtract, Op::multiply,
                              Op::multiply, Op::divide, Op::remainder, Op::bit_and, Op::shift_left,
                              Op::shift_right, Op::min, Op::max});
    return binary(op, {index_arithmetic(depth - 1), index_arithmetic(dice.below(depth))});
  }

  /// From 0 to `count - 1`.
  Node below(Node count, int depth) {
    return binary(Op::remainder, {converted(integer(depth), Type::u16), std::move(count)});
  }

  Node place(int depth) { return dice.one_in(2) ? dice.among(scope.places) : element(true, depth); }

  /// An element of an argument that no other thread writes.
  Node own_element(const Argument& argument, int depth) {
    const Node row = variable(own_row);
    if (program.form == Form::loop_2d)
      return {Kind::cell, argument.type, {row, variable(own_column)}};
    Node column = program.columns == 1 ? constant(0) : below(constant(program.columns), depth);
    if (dice.one_in(2)) {
      const Kind kind = dice.among({Kind::cell, Kind::cell, Kind::transposed_cell});
      return {kind, argument.type, {row, std::move(column)}};
    }
    Node index = program.columns == 1 ? row : binary(Op::add, {row_start(), std::move(column)});
    return {Kind::element, argument.type, {std::move(index), {Kind::vector, argument.type}}};
  }

  /// A span of elements that this thread may use.
  Node own_span(const Argument& argument) {
    if (dice.one_in(2)) return {Kind::row, argument.type, {variable(own_row)}};
    const Node stop = binary(Op::add, {row_start(), constant(program.columns)});
    return {Kind::slice,
            argument.type,
            {constant(1), row_start(), stop, {Kind::vector, argument.type}}};
  }

  Node sliced(Node span, int depth) {
    const Type type = span.type;
    if (dice.one_in(8)) return {Kind::every_other, type, {below(constant(2), 0), std::move(span)}};
    const int step = dice.among({1, 1, 1, -1, -1, 2, -2, 3});
    Nodes parts{dice.one_in(4) ? binary(Op::bit_or, {small(0), constant(1)}) : constant(step)};
    if (!dice.one_in(3)) {
      parts.push_back(dice.one_in(2) ? small(depth) : constant(step > 0 ? dice.below(2) : -1));
      if (dice.one_in(2)) parts.push_back(dice.one_in(2) ? small(depth) : constant(step * 9));
    }
    parts.push_back(std::move(span));
    return {Kind::slice, type, std::move(parts)};
  }

  /// From -4 to 3.
  Node small(int depth) {
    Node bits = binary(Op::bit_and, {converted(integer(depth), Type::i32), constant(7)});
    return binary(Op::subtract, {std::move(bits), constant(4)});
  }

  const Argument& argument(bool is_written) {
    const Argument& chosen =
        program.arguments[std::size_t(dice.below(std::ssize(program.arguments)))];
    return is_written && chosen.is_read_only ? program.arguments.front() : chosen;
  }

  bool owns_row() const { return !scope.is_in_function && program.form != Form::loop_2d; }

  static Node size(const Node& span) { return {Kind::size, Type::i64, {span}}; }
  static Node position(Position which) {
    return {Kind::position, which >= global_x ? Type::i64 : Type::i32, {}, which};
  }

  Dice& dice;
  Program program;
  std::vector<Type> types;  ///< A program keeps to a few, so that they meet often.
  Scope scope;

 private:
  Node row_start() const {
    return binary(Op::multiply, {variable(own_row), constant(program.columns)});
  }

  Node leaf() {
    if (dice.one_in(4)) return constant(dice.number(dice.among(types)));
    return dice.one_in(6) ? bounded_leaf() : dice.among(scope.values);
  }

  Node bounded_leaf() {
    const int choice = dice.below(6);
    if (choice == 0 && !scope.spans.empty()) return size(dice.among(scope.spans));
    if (choice == 1) return constant(dice.number(dice.among({Type::i32, Type::i64})));
    if (choice == 2) return constant(dice.between(1, 70));
    if (choice == 3 && program.form == Form::kernel)
      return position(dice.between(thread_x, global_size_x));
    Node name = dice.among(scope.values);
    return dice.one_in(2) ? name : converted(std::move(name), dice.between(Type::i8, Type::u32));
  }

  Node unary(Node operand) {
    return random_programs::unary(dice.between(Op::negate, Op::logical_not), std::move(operand));
  }

  Node arithmetic(int depth) {
    Nodes operands{value(depth - 1),
                   dice.one_in(5) ? index_arithmetic(depth - 1) : value(depth - 1)};
    if (dice.one_in(6)) {  // These are what the passes fold.
      Node& plain = operands[static_cast<std::size_t>(dice.below(2))];
      plain = constant(dice.between(-1, 1), plain.type);
    }
    const Type left = operands[0].type;
    if (dice.one_in(3)) operands[1] = converted(std::move(operands[1]), left);
    const Type right = operands[1].type;
    Op op = dice.between(Op::add, is_float(left) || is_float(right) ? Op::divide : Op::shift_right);
    if (left != right && dice.one_in(3)) op = mixed_operator(left, right);
    if (dice.one_in(8)) op = dice.among({Op::min, Op::max});
    return binary(op, std::move(operands));
  }

  Node select(int depth) {
    const bool has_lambdas = !scope.is_pure && dice.one_in(2);
    const bool was_pure = scope.is_pure;
    Nodes parts{truth(depth - 1)};
    scope.is_pure = !has_lambdas;
    parts.push_back(value(depth - 1));
    const Type type = parts[1].type;
    parts.push_back(value(type, depth - 1));
    scope.is_pure = was_pure;
    return {has_lambdas ? Kind::select_lambdas : Kind::select, type, std::move(parts)};
  }

  Node element(bool is_written, int depth) {
    const Nodes& spans = is_written ? scope.writable_spans : scope.spans;
    if (!spans.empty() && (scope.is_in_function || dice.one_in(2))) {
      const Node span = dice.among(spans);
      if (!scope.is_pure && dice.one_in(6))
        return {Kind::element, span.type, {constant(0), sliced(span, depth)}};
      Node chosen{Kind::element, span.type, {below(size(span), depth), span}};
      if (is_written || !dice.one_in(3)) return chosen;
      // The element must not be read if the span is empty.
      return {Kind::select,
              span.type,
              {binary(Op::greater, {size(span), constant(0)}),
               {Kind::element, span.type, {binary(Op::subtract, {size(span), constant(1)}), span}},
               constant(dice.number(span.type))}};
    }
    const Argument& source = argument(is_written);
    if (!source.is_read_only || dice.one_in(2)) return own_element(source, depth);
    const Node all{Kind::vector, source.type};
    const bool is_bias = program.form == Form::loop_2d && dice.one_in(2);
    return {Kind::element,
            source.type,
            {is_bias ? variable(own_column) : below(size(all), depth), all}};
  }

  static Node increment(Node place) {
    if (place.type == Type::boolean) return place;
    return {Kind::increment, place.type, {place}};
  }

  Node kept_during(Node early, int depth) {
    return {Kind::kept_during, early.type, {early, statements_within_value(depth)}};
  }

  Node effect(int depth) {
    if (dice.one_in(2)) return call(depth);
    Node atomic{Kind::atomic_xor,
                Type::i32,
                {value(Type::i32, depth), variable(own_row), below(constant(program.columns), 0)}};
    if (depth > 0) return atomic;
    // The element on the left is read after the atomic has changed it.
    return binary(Op::subtract,
                  {{Kind::cell, Type::i32, {atomic.parts[1], atomic.parts[2]}}, atomic});
  }
};

}  // namespace random_programs
