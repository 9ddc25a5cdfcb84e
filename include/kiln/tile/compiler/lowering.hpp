// Records one thread's code for a tile kernel, a step at a time.
#pragma once

#include <kiln/tile/compiler/check.hpp>
#include <kiln/tile/compiler/products.hpp>
#include <kiln/tile/compiler/stores.hpp>

namespace kiln::detail::untyped::tile_compiler {

class Lowering {
 public:
  Lowering(const Analysis& analysis, const Plan& plan)
      : program_(analysis.program),
        graph_(analysis.graph),
        plan_(plan),
        block_(plan.threads, analysis.behaviours.written(), plan.producer.has_value(),
               analysis.scratch_bytes()),
        stages_(analysis, plan, block_),
        pending_(graph_, block_, stages_),
        ahead_(analysis, plan),
        values_(analysis, plan, block_, stages_, pending_, ahead_),
        stores_(analysis, plan, block_, values_),
        products_(graph_, plan, stages_, pending_, values_, ahead_) {
    block_.before_barrier = [this] { pending_.finish_all(); };
  }

  /// Returns the parameters that it has added.
  std::vector<MapArgument> run() {
    const auto trade = [](Op op, int registers) {
      if (registers != 0) perform(op, {registers});
    };
    const auto produce = [&] {
      trade(Op::release_registers, plan_.producer_registers);
      if_(plan_.producer_copies || thread_idx() == plan_.threads, [&] { stages_.produce(); });
    };
    const auto consume = [&] {
      trade(Op::claim_registers, plan_.consumer_registers);
      products_.start();
      lower_steps(0, graph_.size());
      pending_.finish_all();
    };
    if (plan_.starts_early) perform(Op::await_prior_grid);
    plan_.producer ? if_(products_.first_thread() == plan_.threads, produce, consume) : consume();
    // The other blocks may still be releasing this one's stages. A block that can return early
    // gets a slower wait from `add_last_waits`.
    if (plan_.multicasts() && !returns_) perform(Op::cluster_sync);
    return stages_.maps();
  }

 private:
  using Kind = Statement::Kind;

  void lower_steps(StepId first, StepId end) {
    products_.forget_values();
    for (StepId step = first; step < end; step = graph_[step].end) {
      Builder::current(graph_[step].statement.where);
      lower(step);
      pending_.release_after(step);
    }
    products_.forget_values();
  }

  void lower(StepId step) {
    const Step& own = graph_[step];
    if (graph_.works_on_tiles(step)) return lower_operation(step);
    if (own.statement.is_jump()) return lower_jump(step);
    if (own.behaviour.has_side_effects) return run_once(own);
    Behaviour all = own.behaviour;
    const bool is_plain = !graph_.any_within(step, [&](StepId inner) {
      all |= graph_[inner].behaviour;
      return all.has_side_effects || graph_.works_on_tiles(inner) ||
             graph_[inner].statement.is_jump();
    });
    block_.prepare(is_plain ? all : own.behaviour);
    if (is_plain) return void(Builder::current().trace().record(own.statement));
    own.statement.is_loop() ? lower_loop(step) : lower_branch(step);
  }

  void lower_branch(StepId branch) {
    const Step& own = graph_[branch];
    const bool only_computes = !graph_.any_within(branch, [&](StepId step) {
      return graph_.does(step, Op::mma_tile) || graph_.accesses_tile(step) ||
             graph_[step].statement.is_jump() || graph_[step].statement.is_loop();
    });
    pending_.finish([&](const PendingProduct& pending) {
      return !only_computes || graph_.any_within(branch, [&](StepId step) {
        return graph_.touches(step, pending.product.sums);
      });
    });
    const auto arm = [&](StepId first, StepId end) {
      pending_.keep_across([&] {
        lower_steps(first, end);
        if (!only_computes) pending_.finish_all();
      });
    };
    block_.branch(
        own.statement.value, [&] { arm(branch + 1, own.otherwise); },
        [&] { arm(own.otherwise, own.end); });
  }

  void lower_jump(StepId step) {
    const Statement& jump = graph_[step].statement;
    pending_.finish_all();
    returns_ |= jump.kind == Kind::return_;
    if (jump.kind != Kind::return_) pending_.release_within(graph_[step].loop);
    if (jump.kind == Kind::break_loop) block_.prepare_break();
    if (jump.kind == Kind::continue_loop) block_.prepare_continue();
    Builder::current().trace().record(jump);
  }

  void lower_loop(StepId loop) {
    Statement head = head_of(graph_[loop].statement);
    const auto multiplies = [&](StepId step) { return graph_.does(step, Op::mma_tile); };
    if (head.unroll == 0 && graph_.any_within(loop, multiplies)) head.unroll = 1;
    pending_.finish_all();
    Stages::Copies copies(stages_, loop);
    ahead_.start(loop);
    products_.overlap_trips(loop, [&](Callback<void(Callback<void()>)> trip) {
      block_.loop(head, [&] {
        copies.start_trip();
        trip([&] { lower_steps(loop + 1, graph_[loop].end); });
        ahead_.refill(loop);
      });
    });
    products_.after_loop(loop);
  }

  /// The first thread runs the statement, and tells the others what it has given to variables.
  void run_once(const Step& step) {
    Trace& trace = Builder::current().trace();
    Statement statement = step.statement;
    if (block_.threads() == 1) return void(trace.record(statement));
    if (statement.kind == Kind::declare) {
      trace.record({.kind = Kind::declare, .target = statement.target, .where = statement.where});
      statement.kind = Kind::assign;
    }
    Table changed;
    for_each_changed_place(program_, statement, [&](const Node& whole) {
      if (whole.is(Op::variable)) changed.push_back(whole.variable());
    });
    std::vector<SharedArray> slots;
    Resources all_slots = 0;
    for (const VariableId variable : changed)
      all_slots |=
          slots.emplace_back(block_.allocate(*program_.variables[variable].type, 1)).resource;

    block_.prepare(AccessKind::by_first_thread,
                   step.behaviour.reads | step.behaviour.writes | all_slots);
    const auto name = [&](std::size_t k) { return make_name(trace.program, changed[k]); };
    if_(thread_idx() == 0, [&] {
      trace.record(statement);
      for (std::size_t k = 0; k < changed.size(); ++k) at(slots[k].data, 0) = FromNode{name(k)};
    });
    block_.prepare(AccessKind::read, all_slots);
    for (std::size_t k = 0; k < changed.size(); ++k)
      Builder::current().assign(name(k), node_of(at(slots[k].data, 0)));
  }

  void lower_operation(StepId step) {
    const Statement& statement = graph_[step].statement;
    const Node node = graph_.operation(step);
    if (node.is(Op::store_tile) || node.is(Op::add_tile)) return stores_.store(step);
    if (node.is(Op::mma_tile)) return products_.multiply(step);
    if (!node.type->is_tile()) {
      const NodeId total = node_of(values_.total(step));
      return void(Builder::current().trace().record(
          {.kind = Kind::declare, .target = statement.target, .value = total}));
    }
    const VariableId tile = graph_.target(step);
    products_.note_value(tile, graph_.is_zero(statement.value));
    if (statement.kind == Kind::assign) return values_.assign(tile, node.variable());
    if (plan_.is_copied(tile)) {
      if (plan_.stagings.at(tile).is_produced) pending_.acquire(tile);
      return;
    }
    if (!graph_.flow(tile).is_inline) values_.define(tile);
    products_.after_definition(tile);
  }

  const Program& program_;
  const TileGraph& graph_;
  const Plan& plan_;
  Block block_;
  Stages stages_;
  PendingProducts pending_;
  LoadsAhead ahead_;
  Values values_;
  Stores stores_;
  Products products_;
  bool returns_ = false;
};

}  // namespace kiln::detail::untyped::tile_compiler
