// Kernels of many short, independent expressions. An assembler goes wrong where it fuses a few
// neighbouring operations into one instruction, and a long program seldom has such a group intact.
#pragma once

#include "codegen/random/dice.hpp"
#include "codegen/random/evaluator.hpp"
#include "codegen/random/listing.hpp"

namespace random_programs {

/// The body has a block for each expression. That declares a variable for each input and each
/// operation, and stores the last in its own column of a matrix. Inputs come from the vectors.
class ShortExpressions {
 public:
  static constexpr int count = 250, threads = 64;

  explicit ShortExpressions(std::uint64_t seed) : dice_(seed) {}

  Program make() && {
    program_.block = {threads, 1};
    program_.rows = threads;
    program_.columns = count;
    for (const Type type : {Type::i32, Type::i64, Type::f64}) add_argument(type, true);
    add_argument(Type::i16, false);
    add_argument(dice_.among({Type::u32, Type::u32, Type::u64}), false);
    add_argument(dice_.among({Type::i8, Type::u8, Type::u16}), false);
    add_argument(dice_.among({Type::f16, Type::bf16, Type::f32, Type::f32}), false);
    for (int column = 0; column < count; ++column)
      program_.body.parts.push_back(expression(column));
    return std::move(program_);
  }

 private:
  static constexpr int most_inputs = 4;

  void add_argument(Type type, bool holds_results) {
    const Index size = program_.vector_size();
    Argument argument{.type = type, .row_stride = count, .vector_start = holds_results ? size : 0};
    argument.elements.resize(std::size_t(argument.vector_start + size), {type, 0});
    for (Index k = 0; k < threads + most_inputs * count; ++k)
      argument.elements[std::size_t(argument.vector_start + k)] = number(type);
    program_.arguments.push_back(std::move(argument));
  }

  Number number(Type type) {
    if (is_float(type) || dice_.one_in(2)) return dice_.number(type);
    if (dice_.one_in(3)) return wrapped(dice_.one_in(2) ? least(type) : greatest(type), type);
    return wrapped(dice_.between(-4, 2), type);
  }

  /// Mostly `int` and `short`.
  Type input_type() {
    if (!dice_.one_in(3)) return dice_.among({Type::i32, Type::i32, Type::i16});
    return program_.arguments[std::size_t(dice_.below(std::ssize(program_.arguments)))].type;
  }

  Node expression(int column) {
    statements_.clear();
    variables_.clear();
    first_input_ = next_input_ = most_inputs * column;
    type_ = input_type();
    const Node result = value(dice_.between(3, 6));
    const Type stored = is_float(result.type)       ? Type::f64
                        : size_of(result.type) == 8 ? Type::i64
                                                    : Type::i32;
    statements_.push_back(
        statement(Kind::assign,
                  {converted(result, stored), {Kind::cell, stored, {thread(), constant(column)}}}));
    return statement(Kind::block, statements_);
  }

  static Node thread() { return {Kind::position, Type::i32, {}, thread_x}; }

  Node declare(Node initial) {
    const int slot = first_free_slot + static_cast<int>(variables_.size());
    program_.slots = std::max(program_.slots, slot + 1);
    variables_.push_back(variable(slot, initial.type));
    statements_.push_back(statement(Kind::declare, {std::move(initial)}, slot));
    return variables_.back();
  }

  /// A constant, an earlier input or result, or a new input.
  Node leaf() {
    if (!variables_.empty()) {
      if (dice_.one_in(4))
        return dice_.one_in(3) ? constant(number(type_))
                               : constant(dice_.among({0, 0, 0, 1, -1}), type_);
      if (dice_.one_in(3) || next_input_ == first_input_ + most_inputs)
        return dice_.among(variables_);
    }
    const Type type = dice_.one_in(10) ? input_type() : type_;
    return declare({Kind::element,
                    type,
                    {binary(Op::add, {thread(), constant(next_input_++)}), {Kind::vector, type}}});
  }

  /// Casts that lead back to the expression's own type do not count as operations.
  Node value(int operations) {
    if (operations == 0) return leaf();
    Node result = operation(operations - 1);
    if (result.type == Type::boolean || dice_.one_in(3)) return declare(std::move(result));
    return declare(converted(std::move(result), type_));
  }

  /// Most often one operand has all the operations, since chains are what gets fused.
  Nodes operands(int arity, int operations) {
    Nodes all;
    for (int k = 1; k <= arity; ++k) {
      const int share = k == arity || !dice_.one_in(3) ? operations : dice_.between(0, operations);
      operations -= share;
      const Node next = value(share);
      all.insert(all.begin() + dice_.below(k), next);
    }
    return all;
  }

  static Nodes in_common_type(Nodes all) {
    Type type = all[0].type;
    for (const Node& each : all) type = operand_type(Op::min, type, each.type);
    for (Node& each : all) each = converted(std::move(each), type);
    return all;
  }

  Node number_operand(int operations) {
    const Node operand = value(operations);
    return operand.type == Type::boolean ? converted(operand, Type::i32) : operand;
  }

  Node comparison(const Nodes& both) {
    return binary(dice_.one_in(4) ? Op::equal : dice_.between(Op::less, Op::not_equal), both);
  }

  /// `rest` is how many operations its operands have.
  Node operation(int rest) {
    const Op extreme = dice_.among({Op::min, Op::max});
    switch (dice_.below(20)) {
      case 0:
      case 1:
      case 2: return negation(number_operand(rest));
      case 3: {
        const Op op = dice_.among({Op::abs, Op::abs, Op::bit_not, Op::logical_not});
        return unary(op, number_operand(rest));
      }
      case 4: return reinterpreted(number_operand(rest));
      case 5:
        return {
            Kind::clamp,
            type_,
            {converted(value(rest), type_), converted(leaf(), type_), converted(leaf(), type_)}};
      case 6:
      case 7: return selection(rest);
      case 8:
      case 9:
      case 10: return arithmetic(operands(2, rest));
      case 11:
      case 12:
      case 13: return comparison(operands(2, rest));
      case 14: {
        const Nodes three = operands(3, rest);
        return binary(extreme, {binary(extreme, {three[0], three[1]}), three[2]});
      }
      default: return binary(extreme, operands(2, rest));
    }
  }

  Node negation(const Node& x) {
    switch (dice_.below(is_float(x.type) ? 4 : 5)) {
      case 0: return binary(Op::subtract, {constant(0, x.type), x});
      case 1: return binary(dice_.one_in(4) ? Op::divide : Op::multiply, {x, constant(-1, x.type)});
      case 4: return binary(Op::add, {unary(Op::bit_not, x), constant(1)});
      default: return unary(Op::negate, x);
    }
  }

  /// A cast to any type, or a `bit_cast`.
  Node reinterpreted(const Node& x) {
    if (x.type == Type::f16 || x.type == Type::bf16 || dice_.one_in(2))
      return converted(x, dice_.between(Type::i8, Type::f64));
    const int signed_type = 2 * static_cast<int>(std::bit_width(unsigned(size_of(x.type)))) - 1;
    return {Kind::bits, static_cast<Type>(signed_type + dice_.below(2)), {x}};
  }

  /// Half of these choose between the values that they compare.
  Node selection(int rest) {
    const Nodes compared = in_common_type(operands(2, rest));
    Nodes arms = compared;
    if (dice_.one_in(2)) arms[std::size_t(dice_.below(2))] = converted(leaf(), arms[0].type);
    if (dice_.one_in(2)) std::swap(arms[0], arms[1]);
    const Kind kind = dice_.one_in(4) ? Kind::select_lambdas : Kind::select;
    return {kind, arms[0].type, {comparison(compared), arms[0], arms[1]}};
  }

  Node arithmetic(Nodes both) {
    const bool has_float = is_float(both[0].type) || is_float(both[1].type);
    Op op = dice_.between(Op::add, has_float ? Op::divide : Op::shift_right);
    if (dice_.one_in(3)) op = dice_.among({Op::add, Op::subtract});
    return binary(op, std::move(both));
  }

  Dice dice_;
  Program program_;
  Nodes statements_, variables_;  ///< Of the expression that is being made, as are the rest.
  Type type_ = Type::i32;         ///< Most of its inputs and results have this.
  int first_input_ = 0, next_input_ = 0;
};

/// Inputs are extreme, so nearly every sum overflows in some thread. To keep such operations, only
/// that thread's result is passed over.
class ShortReference final : Evaluator {
 public:
  explicit ShortReference(const Program& subject)
      : Evaluator(subject), thread_{0, std::vector<Name>(std::size_t(subject.slots))} {}

  Result evaluate(const Node& expression, Index row) {
    blamed.clear();
    thread_.rank = row;
    run(expression, {});
    const Number result = value(expression.parts.back().parts[0], thread_);
    return blamed.empty() ? Result(result) : Result();
  }

  /// Finds an expression's result among a device's buffers.
  Number stored(const Node& expression, Index row,
                const std::vector<std::vector<Number>>& results) {
    const Node& cell = expression.parts.back().parts[1];
    return results[argument_of(cell.type)]
                  [std::size_t(row * program.columns + index(cell.parts[1], thread_))];
  }

  /// Whether a constant, or a variable in the last evaluation, is -0.
  bool has_negative_zero(const Node& node) {
    const Exact own =
        node.kind == Kind::declare ? thread_[node.number].own.content().value : node.value;
    return (own == 0 && std::signbit(own)) ||
           std::ranges::any_of(node.parts,
                               [&](const Node& part) { return has_negative_zero(part); });
  }

  /// Their values in the last evaluation.
  std::string variables(const Node& expression) {
    std::string text;
    for (const Node& part : expression.parts) {
      if (part.kind != Kind::declare) continue;
      text += (text.empty() ? "v" : ", v") + std::to_string(part.number) + " = " +
              text_of(thread_[part.number].own.content().value);
    }
    return text;
  }

 private:
  void run(const Node& expression, const Threads& /*threads*/) override {
    for (const Node& part : expression.parts) {
      if (part.kind == Kind::declare) thread_.declare(part.number, value(part.parts[0], thread_));
    }
  }

  Thread thread_;
};

}  // namespace random_programs
