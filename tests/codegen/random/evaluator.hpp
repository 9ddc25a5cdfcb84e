// The reference's values, places and spans, as one thread sees them.
#pragma once

#include <deque>
#include <set>

#include "codegen/random/memory.hpp"

namespace random_programs {

/// The nodes that did something undefined.
using Culprits = std::set<const Node*>;

class Evaluator {
 public:
  virtual ~Evaluator() = default;

 protected:
  enum class Flow { runs, broke, continued, left };

  struct Name {
    Cell own;
    Cell* place = nullptr;
    Line span;
  };

  struct Thread {
    Index rank;
    std::vector<Name> names;
    Flow flow = Flow::runs;
    Number result{};

    Name& operator[](int slot) { return names[static_cast<std::size_t>(slot)]; }
    void declare(int slot, Number value) {
      (*this)[slot].place = &((*this)[slot].own = Cell(value));
    }
  };

  using Threads = std::vector<Thread*>;

  /// A place, which is read only when it is used, or else a value.
  struct Operand {
    const Node& node;
    Cell* place;
    Number value{node.type, 1};
  };

  explicit Evaluator(const Program& subject) : program(subject) {
    for (const Argument& argument : program.arguments)
      buffers.emplace_back(argument.elements.begin(), argument.elements.end());
  }

  /// A value may hold statements.
  virtual void run(const Node& node, const Threads& threads) = 0;

  void blame(const Node& node) { blamed.insert(&node); }

  Number defined(const Node& node, Result result) {
    if (!result) blame(node);
    return result.value_or(Number{node.type, 1});
  }

  void raise(const Node& node, Raised error) {
    if (node.may_raise) raised = error;
    if (!node.may_raise) blame(node);
  }

  Visit visit(const Thread& thread) const {
    return {block_rank * program.block_threads() + thread.rank, block_rank, phase};
  }

  Number load(const Operand& from, Thread& thread) {
    return from.place == nullptr ? from.value : defined(from.node, from.place->read(visit(thread)));
  }

  void store(const Operand& to, Number value, Thread& thread) {
    if (to.place != nullptr && !to.place->write(convert(value, to.node.type), visit(thread)))
      blame(to.node);
  }

  Number value(const Node& node, Thread& thread) { return load(operand(node, thread), thread); }
  bool holds(const Node& node, Thread& thread) { return value(node, thread).value != 0; }
  Index index(const Node& node, Thread& thread) {
    return static_cast<Index>(value(node, thread).integer());
  }

  Operand operand(const Node& node, Thread& thread) {
    if (node.kind > Kind::transposed_cell) return {node, nullptr, rvalue(node, thread)};
    Cell* place = nullptr;
    if (node.kind == Kind::variable) {
      place = thread[node.number].place;
    } else if (node.kind == Kind::element) {
      const Index at = index(node.parts[0], thread);
      place = span(node.parts[1], thread).at(at);
    } else {
      place = cell(node, node.parts[0], node.parts[1], thread);
    }
    if (place == nullptr) raise(node, Raised::bounds_error);
    return {node, place};
  }

  Cell* cell(const Node& node, const Node& row, const Node& column, Thread& thread) {
    const Line line = row_of(node, index(row, thread));
    return line.at(index(column, thread));
  }

  /// With the casts that the tracer gives to operands that do not meet as they are.
  static Result compute_as_traced(Op op, Number a, Number b) {
    if (op == mixed_operator(a.type, b.type)) return compute(op, a, b);
    const Type type = operand_type(op, a.type, b.type);
    return compute(op, convert(a, type), convert(b, type));
  }

  Number arithmetic(const Node& node, Number a, Number b) {
    const Type type = operand_type(node.op, a.type, b.type);
    const bool is_checked = is_float(type) ? program.mode == Mode::debug : program.has_checks();
    const bool divides = node.op == Op::divide || node.op == Op::remainder;
    if (divides && is_checked && convert(b, type).value == 0) raise(node, Raised::division_error);
    return defined(node, compute_as_traced(node.op, a, b));
  }

  Number rvalue(const Node& node, Thread& thread) {
    const auto part = [&](std::size_t k) { return value(node.parts[k], thread); };
    switch (node.kind) {
      case Kind::constant: return {node.type, node.value};
      case Kind::position: return wrapped(position(node.number, thread), node.type);
      case Kind::size: return wrapped(span(node.parts[0], thread).size, node.type);
      case Kind::unary: return defined(node, compute(node.op, part(0)));
      case Kind::convert: return convert(part(0), node.type);
      case Kind::bits: return defined(node, bits_of(part(0), node.type));
      case Kind::clamp: return defined(node, clamped(part(0), part(1), part(2)));
      case Kind::both: return holds(node.parts[0], thread) ? part(1) : Number{node.type, 0};
      case Kind::either: return holds(node.parts[0], thread) ? Number{node.type, 1} : part(1);
      case Kind::select:
      case Kind::select_lambdas: return part(holds(node.parts[0], thread) ? 1 : 2);
      case Kind::binary: {
        const Operand left = operand(node.parts[0], thread);
        const Number right = part(1);
        return arithmetic(node, load(left, thread), right);
      }
      case Kind::increment:
        return update(node, operand(node.parts[0], thread), Op::add, {Type::i32, 1}, thread);
      case Kind::atomic_xor: {
        const Number bits = part(0);
        const Operand place{node, cell(node, node.parts[1], node.parts[2], thread)};
        if (place.place == nullptr) blame(node);
        return update(node, place, Op::bit_xor, bits, thread);
      }
      case Kind::kept_during: {
        const Number early = part(0);
        run(node.parts[1], {&thread});
        return early;
      }
      default: return call(node, thread);
    }
  }

  /// Returns the old value.
  Number update(const Node& node, const Operand& place, Op op, Number right, Thread& thread) {
    const Number old = load(place, thread);
    store(place, defined(node, compute_as_traced(op, old, right)), thread);
    return old;
  }

  void refer(int slot, const Operand& target, Thread& thread) {
    thread.declare(slot, target.value);
    if (target.place != nullptr) thread[slot].place = target.place;
  }

  Number call(const Node& node, Thread& thread) {
    refer(node.number, operand(node.parts[0], thread), thread);
    thread.declare(node.number + 1, value(node.parts[1], thread));
    thread[node.number + 2].span = span(node.parts[2], thread);
    run(node.parts[3], {&thread});
    if (std::exchange(thread.flow, Flow::runs) == Flow::left) return thread.result;
    return value(node.parts[4], thread);
  }

  Index position(int which, const Thread& thread) const {
    const auto [width, height] = program.block;
    const Index x = thread.rank % width, y = thread.rank / width;
    const Index blocks = program.grid[0], across = block_rank % blocks, down = block_rank / blocks;
    const std::array<Index, position_count> all{x,
                                                y,
                                                across,
                                                down,
                                                width,
                                                height,
                                                blocks,
                                                across * width + x,
                                                down * height + y,
                                                blocks * width};
    return all[static_cast<std::size_t>(which)];
  }

  std::size_t argument_of(Type type) const {
    std::size_t k = 0;
    while (program.arguments[k].type != type) ++k;
    return k;
  }

  Line row_of(const Node& node, Index row) {
    const std::size_t k = argument_of(node.type);
    const Argument& layout = program.arguments[k];
    if (row >= 0 && row < program.rows)
      return {&buffers[k], layout.matrix_start + row * layout.row_stride, program.columns,
              layout.column_stride};
    blame(node);
    return {};
  }

  Line span(const Node& node, Thread& thread) {
    std::vector<Index> numbers;
    for (const Node& part : node.parts) {
      if (part.is_value()) numbers.push_back(index(part, thread));
    }
    const auto bound = [&](std::size_t k) {
      return k < numbers.size() ? std::optional(numbers[k]) : std::nullopt;
    };
    switch (node.kind) {
      case Kind::span_variable: return thread[node.number].span;
      case Kind::row: return row_of(node, numbers[0]);
      case Kind::vector: {
        const std::size_t k = argument_of(node.type);
        return {&buffers[k], program.arguments[k].vector_start, program.vector_size()};
      }
      case Kind::slice:
      case Kind::every_other: {
        const Line whole = span(node.parts.back(), thread);
        const bool is_slice = node.kind == Kind::slice;
        if (is_slice && numbers[0] != 0 && std::abs(numbers[0]) < 9)
          return whole.slice(bound(1), bound(2), numbers[0]);
        if (!is_slice && whole.size % 2 == 0 && numbers[0] >> 1 == 0)
          return whole.slice(numbers[0], {}, 2);
        blame(node);
        return whole;
      }
      default:
        // All threads reach a shared array together, and the first one makes it.
        if (node.kind == Kind::local || thread.rank == 0)
          arrays.emplace_back(std::size_t(node.number));
        return {&arrays.back(), 0, node.number};
    }
  }

  const Program& program;
  std::vector<Cells> buffers;
  std::deque<Cells> arrays;  ///< Those that this block has declared.
  Index block_rank = 0;
  int phase = 0;
  Raised raised = Raised::nothing;
  Culprits blamed;
};

}  // namespace random_programs
