// The right answer: runs a program in plain C++, with nothing of kiln.
#pragma once

#include "codegen/random/evaluator.hpp"

namespace random_programs {

/// The threads of a block run each statement together, so a barrier has nothing to wait for. That
/// is as good as any other order, since a race is undefined. An iteration is a block of one thread.
class Reference final : Evaluator {
 public:
  explicit Reference(const Program& subject) : Evaluator(subject) {
    const Index columns = program.form == Form::loop_2d ? program.columns : 1;
    for (; block_rank * program.block_threads() < program.rows * columns; ++block_rank)
      run_block(columns);
  }

  const Culprits& culprits() const { return blamed; }

  Outcome outcome() const {
    Outcome result{raised};
    for (const Cells& buffer : buffers) {
      result.buffers.emplace_back();
      for (const Cell& cell : buffer) result.buffers.back().push_back(cell.content());
    }
    return result;
  }

 private:
  void run_block(Index columns) {
    std::deque<Thread> threads;
    Threads all;
    for (Index rank = 0; rank < program.block_threads(); ++rank) {
      Thread& thread =
          threads.emplace_back(Thread{rank, std::vector<Name>(std::size_t(program.slots))});
      thread.declare(own_row, wrapped(block_rank / columns, Type::i64));
      thread.declare(own_column, wrapped(block_rank % columns, Type::i64));
      thread.declare(int_argument, program.int_value);
      thread.declare(wide_argument, program.wide_value);
      all.push_back(&thread);
    }
    run(program.body, all);
    arrays.clear();
  }

  static Threads running(Threads threads) {
    std::erase_if(threads, [](const Thread* thread) { return thread->flow != Flow::runs; });
    return threads;
  }

  void run(const Node& node, const Threads& threads) override {
    if (threads.empty()) return;
    switch (node.kind) {
      case Kind::block:
        for (const Node& part : node.parts) run(part, running(threads));
        return;
      case Kind::branch: return run_branch(node, threads);
      case Kind::count: return run_count(node, threads);
      case Kind::loop:
        return repeat(node, threads,
                      [&](Thread& thread, int /*trip*/) { return holds(node.parts[0], thread); });
      case Kind::barrier:
        if (std::ssize(threads) != program.block_threads()) blame(node);
        ++phase;
        return;
      default:
        for (Thread* thread : threads) run_alone(node, *thread);
    }
  }

  void run_branch(const Node& node, Threads rest) {
    for (std::size_t k = 0; k + 1 < node.parts.size(); k += 2) {
      Threads taken, others;
      for (Thread* thread : rest)
        (holds(node.parts[k], *thread) ? taken : others).push_back(thread);
      run(node.parts[k + 1], taken);
      rest = others;
    }
    if (node.parts.size() % 2 == 1) run(node.parts.back(), rest);
  }

  void run_count(const Node& node, const Threads& threads) {
    std::vector<std::array<Wide, 3>> bounds(std::size_t(program.block_threads()));
    for (Thread* thread : threads) {
      for (std::size_t k = 0; k < 3; ++k)
        bounds[std::size_t(thread->rank)][k] = value(node.parts[k], *thread).integer();
    }
    repeat(node, threads, [&](Thread& thread, int trip) {
      const auto [start, stop, step] = bounds[std::size_t(thread.rank)];
      const Wide counter = start + trip * step;
      thread.declare(node.number, wrapped(counter, node.parts[0].type));
      return step > 0 ? counter < stop : step < 0 && counter > stop;
    });
  }

  void repeat(const Node& loop, Threads threads, const auto& goes_on) {
    constexpr int most_trips = 12;
    for (int trip = 0; !threads.empty(); ++trip) {
      if (trip > most_trips) return blame(loop);
      Threads inside;
      for (Thread* thread : threads) {
        if (goes_on(*thread, trip)) inside.push_back(thread);
      }
      run(loop.parts.back(), inside);
      threads.clear();
      for (Thread* thread : inside) {
        if (thread->flow != Flow::left && std::exchange(thread->flow, Flow::runs) != Flow::broke)
          threads.push_back(thread);
      }
    }
  }

  void run_alone(const Node& node, Thread& thread) {
    const Nodes& parts = node.parts;
    switch (node.kind) {
      case Kind::declare:
      case Kind::declare_named: return thread.declare(node.number, value(parts[0], thread));
      case Kind::refer: return refer(node.number, operand(parts[0], thread), thread);
      case Kind::declare_span:
      case Kind::declare_named_span: thread[node.number].span = span(parts[0], thread); return;
      case Kind::assign_span: thread[parts[1].number].span = span(parts[0], thread); return;
      case Kind::swap_spans:
        return std::swap(thread[parts[0].number].span, thread[parts[1].number].span);
      case Kind::assign:
      case Kind::update: {
        const Number right = value(parts[0], thread);
        const Operand place = operand(parts[1], thread);
        const bool updates = node.kind == Kind::update;
        return store(place, updates ? arithmetic(node, load(place, thread), right) : right, thread);
      }
      case Kind::swap: {
        const Operand a = operand(parts[0], thread);
        const Operand b = operand(parts[1], thread);
        const Number first = load(a, thread);
        store(a, load(b, thread), thread);
        return store(b, first, thread);
      }
      case Kind::assertion:
        if (!holds(parts[0], thread) && program.has_checks()) raise(node, Raised::assertion_error);
        return;
      case Kind::break_loop: thread.flow = Flow::broke; return;
      case Kind::continue_loop: thread.flow = Flow::continued; return;
      default:
        if (!parts.empty()) thread.result = value(parts[0], thread);
        thread.flow = Flow::left;
    }
  }
};

}  // namespace random_programs
