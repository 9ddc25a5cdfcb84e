// Records one thread's code for a tile kernel, a step at a time.
#pragma once

#include <set>

#include <kiln/tile/compiler/check.hpp>
#include <kiln/tile/compiler/multiply.hpp>
#include <kiln/tile/compiler/values.hpp>

namespace kiln::detail::untyped::tile_compiler {

class Lowering {
 public:
  Lowering(const Analysis& analysis, const Plan& plan, int scratch_bytes)
      : program_(analysis.program),
        graph_(analysis.graph),
        plan_(plan),
        block_(plan.threads, analysis.behaviours.written(), plan.producer.has_value(),
               scratch_bytes),
        stages_(analysis, plan, block_),
        flights_(stages_),
        values_(analysis, plan, block_, stages_, flights_) {
    block_.before_barrier = [this] { flights_.finish_all_but(0); };
  }

  /// Returns the parameters that it has added.
  std::vector<MapArgument> run() {
    if (plan_.uses(Instruction::wgmma))
      first_thread_ = perform(Op::warpgroup_id, types::i32) * warpgroup_size;
    const auto trade = [](Op op, int registers) {
      if (registers != 0) perform(op, {registers});
    };
    const auto produce = [&] {
      trade(Op::release_registers, plan_.producer_registers);
      if_(thread_idx() == plan_.threads, [&] { stages_.produce(); });
    };
    const auto consume = [&] {
      trade(Op::claim_registers, plan_.consumer_registers);
      lower_region(0, graph_.size());
    };
    plan_.producer ? if_(first_thread_ == plan_.threads, produce, consume) : consume();
    return stages_.maps();
  }

 private:
  using Kind = Statement::Kind;

  void lower_steps(StepId first, StepId end) {
    const std::size_t outer = held_.size();
    for (StepId step = first; step < end; step = graph_[step].end) {
      Builder::current(graph_[step].statement.where);
      lower(step);
      // The next use of a stage is in the next trip, or there is none.
      for (std::size_t k = outer; k < held_.size();) {
        if (graph_.flow(held_[k]).last_use >= graph_[step].end) {
          ++k;
          continue;
        }
        flights_.release(held_[k]);
        held_.erase(held_.begin() + static_cast<std::ptrdiff_t>(k));
      }
    }
  }

  void lower_region(StepId first, StepId end) {
    lower_steps(first, end);
    flights_.finish_all_but(0);
    zeros_.clear();
  }

  void lower(StepId step) {
    const Step& own = graph_[step];
    if (graph_.works_on_tiles(step)) return lower_operation(step);
    if (own.statement.is_jump()) return lower_jump(step);
    if (own.behaviour.acts) return run_once(own);
    Behaviour all = own.behaviour;
    const bool is_plain = !graph_.any_within(step, [&](StepId inner) {
      all |= graph_[inner].behaviour;
      return all.acts || graph_.works_on_tiles(inner) || graph_[inner].statement.is_jump();
    });
    block_.prepare(is_plain ? all : own.behaviour);
    if (is_plain) return void(Builder::current().trace().record(own.statement));
    flights_.finish_all_but(0);
    zeros_.clear();
    if (own.statement.is_loop()) return lower_loop(step);
    block_.branch(
        own.statement.value, [&] { lower_region(step + 1, own.otherwise); },
        [&] { lower_region(own.otherwise, own.end); });
  }

  void lower_jump(StepId step) {
    const Statement& jump = graph_[step].statement;
    flights_.finish_all_but(0);
    for (const VariableId tile : held_) {
      if (jump.kind != Kind::return_ && graph_.flow(tile).definition > graph_[step].loop)
        flights_.release(tile);
    }
    if (jump.kind == Kind::break_loop) block_.prepare_break();
    if (jump.kind == Kind::continue_loop) block_.prepare_continue();
    Builder::current().trace().record(jump);
  }

  void lower_loop(StepId loop) {
    const Statement& old = graph_[loop].statement;
    Stages::Prefetch prefetch(stages_, loop);
    const std::optional<Flights::Flight> carried = find_carried(loop);
    const bool multiplies =
        graph_.any_within(loop, [&](StepId step) { return graph_.does(step, Op::mma_tile); });
    const int unroll = old.unroll == 0 && multiplies ? 1 : old.unroll;
    block_.loop(
        {old.kind, old.target, old.value, old.stop, old.step, unroll, old.counting, old.where},
        [&] {
          prefetch.start_trip();
          if (!carried) return lower_region(loop + 1, graph_[loop].end);
          flights_.add(*carried);
          lower_steps(loop + 1, graph_[loop].end);
          flights_.carry_over(*carried);
          zeros_.clear();
        });
  }

  /// The last product of a loop may run on into the next trip, so that the tensor cores never
  /// drain.
  std::optional<Flights::Flight> find_carried(StepId loop) {
    auto last = plan_.products.lower_bound(graph_[loop].end);
    if (last == plan_.products.begin() || graph_[(--last)->first].parent != loop)
      return std::nullopt;
    const Product& product = last->second;
    if (product.instruction != Instruction::wgmma || graph_.flow(product.sums).definition > loop ||
        graph_.any_within(loop, [&](StepId step) { return graph_[step].statement.is_jump(); }))
      return std::nullopt;
    const Registers& sums = values_.storage(product.sums);
    Flights::Flight flight{product, sums, row_pieces(sums.layout())};
    for (const VariableId tile : std::set{product.a.tile, product.b.tile}) {
      const auto staging = plan_.stagings.find(tile);
      if (staging == plan_.stagings.end() || graph_.flow(tile).definition < loop) continue;
      if (staging->second.transport != Transport::tma || staging->second.stages < 2)
        return std::nullopt;
      flight.releases.push_back({tile, Builder::current().snapshot(node_of(-1)), true});
    }
    return flight;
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
    if (node.is(Op::store_tile) || node.is(Op::add_tile)) return values_.store(step);
    if (node.is(Op::mma_tile)) return multiply(step);
    if (!node.type->is_tile()) {
      const NodeId total = node_of(values_.total(step));
      return void(Builder::current().trace().record(
          {.kind = Kind::declare, .target = statement.target, .value = total}));
    }
    const VariableId tile = graph_.target(step);
    graph_.is_zero(statement.value) ? void(zeros_.insert(tile)) : void(zeros_.erase(tile));
    if (statement.kind == Kind::assign) return values_.assign(tile, node.variable());
    if (plan_.is_copied(tile)) {
      if (plan_.stagings.at(tile).transport != Transport::tma) return;
      stages_.acquire(tile);
      if (graph_[step].loop != no_step) held_.push_back(tile);
      return;
    }
    if (!graph_.flow(tile).is_inline) values_.define(tile);
    if (!plan_.stagings.contains(tile) || is_staged_by_product(tile)) return;
    stages_.write(tile, values_.evaluate(tile));
  }

  /// Such a factor goes to shared memory only at its product, so that no barrier parts its loads
  /// from those of the other. Any other goes there where it is defined, which may be outside a
  /// loop.
  bool is_staged_by_product(VariableId tile) const {
    const auto uses = [&](const auto& each) {
      return each.second.a.tile == tile || each.second.b.tile == tile;
    };
    const auto first = std::ranges::find_if(plan_.products, uses);
    return plan_.stagings.contains(tile) && !plan_.is_copied(tile) &&
           std::ranges::count_if(plan_.products, uses) == 1 &&
           graph_[first->first].region == graph_[graph_.flow(tile).definition].region;
  }

  void multiply(StepId step) {
    const Product& product = plan_.products.at(step);
    const Node node = graph_.operation(step);
    const VariableId left = graph_.operand(node, 1), right = graph_.operand(node, 2);
    const Registers& sums = values_.storage(product.sums);
    const bool adds = zeros_.erase(product.sums) == 0;
    if (plan_.threads == 1) {
      const auto widened = [&](VariableId factor) {
        const RegisterLayout layout{graph_.shape(factor)};
        const Reader read = values_.read(factor, layout);
        return Registers(sums.element(), layout, [&](const Slot& slot) {
          return node_of(cast(sums.element(), FromNode{read(slot)}));
        });
      };
      return multiply_registers(sums, widened(left), widened(right));
    }

    const int depth = graph_.shape(left)[2];
    LeftFactor a;
    if (product.a_is_in_registers) {
      flights_.finish(
          [](const Flights::Flight& flight) { return flight.product.a_is_in_registers; });
      a.held = values_.copy(left, left_factor_layout(sums.layout(), depth));
    }
    std::vector<std::pair<VariableId, Registers>> staged;
    for (const VariableId tile : std::set{product.a.tile, product.b.tile}) {
      if (is_staged_by_product(tile)) staged.emplace_back(tile, values_.evaluate(tile));
    }
    for (const auto& [tile, values] : staged) stages_.write(tile, values);
    const auto in_shared = [&](const Factor& factor) {
      const SharedTile tile = stages_.read(factor.tile);
      return factor.is_transposed ? tile.transpose() : tile;
    };
    if (!a.held) a.shared.emplace(in_shared(product.a));
    const SharedTile b = in_shared(product.b);

    if (product.instruction != Instruction::wgmma) flights_.finish_sums(product.sums);
    if (product.instruction == Instruction::fma) return multiply_by_fma(sums, *a.shared, b, depth);
    if (product.instruction == Instruction::mma) return multiply_by_mma(sums, a, b, depth);
    multiply_by_wgmma(sums, a, b, depth, adds, first_thread_);
    flights_.add({product, sums, row_pieces(sums.layout())});
  }

  const Program& program_;
  const TileGraph& graph_;
  const Plan& plan_;
  Block block_;
  Stages stages_;
  Flights flights_;
  Values values_;
  Value first_thread_ = 0;      ///< Of this warpgroup.
  Table held_;                  ///< The tiles whose stages the producer is waiting to get back.
  std::set<VariableId> zeros_;  ///< The tiles that are certain to be all zeros here.
};

}  // namespace kiln::detail::untyped::tile_compiler
