// Makes a kernel run a whole block, as one loop over its threads for each segment.
//
// A block's threads lie in rows along one axis, and the loop along a row is the innermost. If no
// thread waits for another, each row runs all segments before the next starts.
#pragma once

#include <optional>

#include <kiln/ast/checks/explicit_accesses.hpp>
#include <kiln/ast/cpu/carried.hpp>
#include <kiln/ast/cpu/positions.hpp>
#include <kiln/ast/cpu/remove_jumps.hpp>
#include <kiln/ast/passes/place_arrays.hpp>

namespace kiln::detail {

class ThreadLoops {
 public:
  /// If `waits`, each segment runs for all rows before the next starts.
  ThreadLoops(Program& program, LoopLayout& layout, bool waits, bool checks)
      : program_(program),
        make_(program),
        layout_(layout),
        waits_(waits),
        uses_(program),
        viewed_alignment_(viewed_alignment(program)),
        checks_(checks),
        kernel_(Segmenter(program, checks).run()),
        positions_(program, layout.axis, uniform_positions_),
        cloner_(program) {}

  void run() {
    if (kernel_.is_cut && layout_.longest_run != 0) layout_.longest_run = most_block_threads;
    width_ = layout_.longest_run == 0
                 ? positions_.of(Op::block_dim, layout_.axis)
                 : make_.declare(uniform_positions_,
                                 {.type = &types::i32, .most = layout_.longest_run, .least = 1},
                                 make_.operation(Op::run_threads, types::i32));
    rows_ = make_.declare(uniform_positions_,
                          make_.apply(Op::multiply, positions_.of(Op::block_dim, 1 - layout_.axis),
                                      positions_.of(Op::block_dim, 2)));
    const NodeId threads = waits_ ? positions_.of(Op::block_threads) : width_;
    const Positions::Counters& counters = positions_.counters;
    carried_.emplace(program_, kernel_, uses_, positions_.declarations, uniform_positions_,
                     NodeIds{counters.place, counters.across, counters.plane}, checks_);
    spread_interleaved_elements();
    storage_.assign(program_.variables.size(), no_node);
    provided_in_.assign(program_.variables.size(), no_node);

    Region body;
    const auto run_segments = [&](Region& out) {
      if (kernel_.is_cut) make_.perform(out, Op::enter_block, {threads});
      expand(kernel_.body);
      append_statements(out, std::move(kernel_.body));
    };
    waits_ ? run_segments(body) : for_each_row(body, run_segments);
    Region& kernel = program_.kernel().body = std::move(uniform_positions_);
    append_statements(kernel, std::move(kernel_.storage));
    append_statements(kernel, std::move(body));
    make_accesses_explicit(program_);
  }

 private:
  using Kind = Statement::Kind;

  /// Makes `row` the current one, with the position that all its threads share.
  void enter_row(NodeId row, Region& out) {
    const Variable position{.type = &types::i32, .most = most_block_threads - 1};
    row_ = across_ = plane_ = make_.declare(out, position, row);
    if (program_.blocks == BlockShape::one_row) return;
    // The test spares blocks of one plane a division.
    const NodeId side = positions_.of(Op::block_dim, 1 - layout_.axis);
    plane_ = make_.declare(out, position,
                           make_.select(make_.apply(Op::less, row_, side), make_.integer(0),
                                        make_.apply(Op::divide, row_, side)));
    across_ = make_.declare(
        out, position, make_.apply(Op::subtract, row_, make_.apply(Op::multiply, plane_, side)));
  }

  void for_each_row(Region& out, Callback<void(Region&)> fill) {
    if (program_.blocks == BlockShape::one_row) {
      enter_row(make_.integer(0), out);
      return fill(out);
    }
    Statement rows = make_.count(make_.integer(0), rows_);
    enter_row(rows.target, rows.body);
    fill(rows.body);
    out.push_back(std::move(rows));
  }

  NodeId rank_at(NodeId place) const {
    return waits_ ? make_.apply(Op::add, make_.apply(Op::multiply, row_, width_), place) : place;
  }

  void run_segment(Region& out) {
    const auto whole_row = [&](Region& region) { add_loop(make_.integer(0), width_, region); };
    if (kernel_.is_cut && !kernel_.segments[segment_].is_first) return run_live_threads(out);
    waits_ ? for_each_row(out, whole_row) : whole_row(out);
  }

  /// Runs the segment for each stretch of a row in which no thread has ended.
  void run_live_threads(Region& out) {
    const bool has_rows = waits_ && program_.blocks != BlockShape::one_row;
    const NodeId zero = make_.integer(0);
    const NodeId row = has_rows ? make_.declare(out, {&types::i32}, zero) : zero;
    const NodeId place = make_.declare(out, {&types::i32}, zero);
    Statement stretches{.kind = Kind::loop, .where = make_.where};
    Region& body = stretches.body;
    if (waits_) enter_row(row, body);
    const NodeId first_rank = make_.declare(body, rank_at(zero)),
                 end_rank = make_.declare(body, rank_at(width_));
    const auto skip = [&](bool finds_live, NodeId from) {
      const NodeId rank = make_.operation(
          Op::skip_threads, types::i32,
          {make_.truth(finds_live), make_.apply(Op::add, first_rank, from), end_rank});
      return make_.declare(body, {.type = &types::i32, .most = most_block_threads},
                           make_.apply(Op::subtract, rank, first_rank));
    };
    const NodeId start = skip(true, place), stop = skip(false, start);
    add_loop(start, stop, body);
    make_.assign(body, place, stop);
    Region next_row;
    if (has_rows) {
      make_.assign(next_row, place, zero);
      make_.assign(next_row, row, make_.apply(Op::add, row, make_.integer(1)));
    }
    make_.break_if(next_row, has_rows ? make_.apply(Op::equal, row, rows_) : make_.truth(true));
    make_.branch(body, make_.apply(Op::equal, stop, width_), std::move(next_row));
    out.push_back(std::move(stretches));
  }

  void expand(Region& region) {
    rebuild(region, [&](Statement& statement, Region& out) {
      expand(statement.body);
      expand(statement.otherwise);
      if (statement.kind != Kind::evaluate || !program_[statement.value].is(Op::segment))
        return out.push_back(std::move(statement));
      segment_ = static_cast<std::uint32_t>(program_[program_[statement.value].operands[0]].bits());
      make_.where = statement.where;
      if (has_work()) run_segment(out);
    });
  }

  /// Whether the segment does more than declare values that other segments recompute.
  bool has_work() const {
    return !std::ranges::all_of(kernel_.segments[segment_].body, [&](const Statement& statement) {
      return statement.kind == Kind::declare &&
             (*carried_)[program_[statement.target].variable()].definition != no_node &&
             !may_act(program_, statement.value);
    });
  }

  void add_loop(NodeId start, NodeId stop, Region& out) {
    Statement loop = make_.count(start, stop);
    const NodeId place = loop.target;
    rank_ = make_.declare(loop.body,
                          {.type = &types::i32,
                           .most = waits_ ? std::optional(most_block_threads - 1) : std::nullopt},
                          rank_at(place));
    const Positions::Counters& counters = positions_.counters;
    for (const auto& [stand_in, counter] : {std::pair{counters.place, place},
                                            {counters.across, across_},
                                            {counters.plane, plane_},
                                            {kernel_.rank, rank_}})
      cloner_.replace_variable(program_[stand_in].variable(), counter);

    head_ = &loop.body;
    Region work;
    cloner_.copy(guarded_body(0), work);

    remove_jumps(program_, work, Kind::return_, [&](const Statement&, Region& region) {
      if (!kernel_.segments[segment_].is_last) make_.perform(region, Op::mark_ended, {rank_});
    });
    Region on_failure;
    make_.perform(on_failure, Op::report_failure, {place, row_, kernel_.phase});
    if (kernel_.is_cut) make_.perform(on_failure, Op::mark_ended, {rank_});
    make_.branch(loop.body, make_.operation(Op::attempt, types::boolean), std::move(work),
                 std::move(on_failure));
    out.push_back(std::move(loop));
  }

  /// The segment's statements under its predicates from `depth` on. A value is computed again only
  /// under the predicates that it first was.
  Region guarded_body(std::size_t depth) {
    const Segment& segment = kernel_.segments[segment_];
    Region out;
    const auto provide_node = [&](NodeId id) { provide(id, out); };
    if (depth < segment.predicates.size()) {
      for_each_operand(program_, segment.predicates[depth], provide_node);
      make_.branch(out, segment.predicates[depth], guarded_body(depth + 1));
      return out;
    }
    for_each_statement(segment.body, [&](const Statement& statement) {
      for_each_operand(program_, statement, provide_node);
    });
    for (const Statement& statement : segment.body) add_statement(statement, out);
    return out;
  }

  void add_statement(const Statement& statement, Region& out) {
    const VariableId variable =
        statement.kind == Kind::declare ? program_[statement.target].variable() : no_node;
    const CarriedBy carried_by =
        variable != no_node ? (*carried_)[variable].carried_by : CarriedBy::none;
    if (carried_by < CarriedBy::array) {
      out.push_back(statement);
      if (carried_by == CarriedBy::slot) make_.assign(out, storage_for(variable), statement.target);
    } else if (statement.value != no_node) {
      out.push_back(statement);
      out.back().kind = Kind::assign;
    }
  }

  /// If the node names a carried value, makes that value available in this segment.
  void provide(NodeId id, Region& out) {
    if (!program_[id].is(Op::variable)) return;
    const VariableId variable = program_[id].variable();
    if (variable >= provided_in_.size() ||
        std::exchange(provided_in_[variable], segment_) == segment_)
      return;
    const CarriedValues::Value& value = (*carried_)[variable];
    if (value.carried_by >= CarriedBy::array) {
      cloner_.replace_variable(variable, own_part(variable, value.carried_by));
    } else if (value.carried_by == CarriedBy::slot && value.home != segment_) {
      cloner_.replace_variable(variable, storage_for(variable));
    } else if (value.carried_by == CarriedBy::recomputing && value.home != segment_) {
      for_each_operand(program_, value.definition, [&](NodeId operand) { provide(operand, out); });
      out.push_back(
          {.kind = Kind::declare, .target = id, .value = value.definition, .where = make_.where});
    }
  }

  /// What stands for a variable that has a place for each thread.
  NodeId own_part(VariableId variable, CarriedBy carried_by) {
    const NodeId store = storage_for(variable);
    if (!program_.variables[variable].is_array()) return make_.element(store, rank_);
    const auto spacing =
        static_cast<std::int64_t>(carried_by == CarriedBy::array ? padded_count(variable) : 1);
    const NodeId first =
        make_.apply(Op::multiply, make_.cast(rank_, types::i64), make_.integer(spacing));
    return make_.declare(*head_, make_.address(make_.element(store, first)));
  }

  /// A local array's length, rounded up so that the next thread's copy is aligned too.
  std::size_t padded_count(VariableId id) const {
    const Variable& array = program_.variables[id];
    std::size_t count = std::max<std::size_t>(array.count, 1);
    while (count * array.type->element->size % std::max(array.alignment, viewed_alignment_) != 0)
      ++count;
    return count;
  }

  NodeId storage_for(VariableId id) {
    if (storage_[id] != no_node) return storage_[id];
    const Variable variable = program_.variables[id];
    return storage_[id] = (*carried_)[id].carried_by == CarriedBy::slot
                              ? kernel_.add_slot(make_, *variable.type)
                          : variable.is_array()
                              ? kernel_.add_array(make_, *variable.type->element, padded_count(id),
                                                  variable.alignment)
                              : kernel_.add_array(make_, *variable.type);
  }

  /// Scales the strides into interleaved arrays by `thread_slots`. That puts operands after their
  /// users, but only the segments' copies of these nodes are kept.
  void spread_interleaved_elements() {
    Table is_spread(program_.variables.size());
    for (const auto& [array, set] : uses_.sets)
      is_spread[set] |= (*carried_)[array].carried_by == CarriedBy::interleaved_array;
    for (const auto& [element, set] : uses_.elements) {
      for (std::size_t k = 3; is_spread[set] != 0 && k < program_[element].operands.size();
           k += 3) {
        const NodeId stride =
            make_.apply(Op::multiply, program_[element].operands[k], make_.integer(thread_slots));
        program_.nodes[element].operands[k] = stride;
      }
    }
  }

  Program& program_;
  Maker make_;
  LoopLayout& layout_;
  bool waits_;
  AddressUses uses_;
  std::size_t viewed_alignment_;
  bool checks_;
  SegmentedKernel kernel_;
  Region uniform_positions_;
  Positions positions_;
  Cloner cloner_;
  std::optional<CarriedValues> carried_;
  NodeIds storage_;    ///< For each variable, its slot or its array.
  Table provided_in_;  ///< For each variable, the last segment that it was provided in.
  NodeId width_ = no_node, rows_ = no_node;

  // Of the loops that are being written.
  std::uint32_t segment_ = 0;
  NodeId row_ = no_node, across_ = no_node, plane_ = no_node, rank_ = no_node;
  Region* head_ = nullptr;
};

/// Needs nothing. Leaves the kernel's parameters unchanged: a thread changes a copy of its own.
inline void copy_changed_parameters(Program& program) {
  const Definitions definitions(program);
  const Maker make(program);
  Cloner cloner(program);
  Region body;
  for (const Parameter& parameter : program.kernel().parameters) {
    for (VariableId id = parameter.first; id < parameter.end(); ++id) {
      if (definitions.is_fixed(id)) continue;
      cloner.replace_variable(
          id, make.declare(body, {program.variables[id].type}, make_name(program, id)));
    }
  }
  if (body.empty()) return;
  cloner.copy(program.kernel().body, body);
  program.kernel().body = std::move(body);
}

/// Needs loops in lockstep, parameters that never change, and no `return_` unless the kernel
/// `waits`. Leaves no wait and no position of a thread. May shorten the layout's runs.
inline void make_thread_loops(Program& program, LoopLayout& layout, bool waits, bool checks) {
  ThreadLoops(program, layout, waits, checks).run();
}

/// Needs every check to be in place. Leaves an `attempt` only around code that can fail.
inline void drop_idle_attempts(Program& program) {
  replace_statements(program, [&](Statement& statement, Region& out) {
    bool may_fail =
        statement.kind != Statement::Kind::branch || !program[statement.value].is(Op::attempt);
    if (may_fail) return out.push_back(std::move(statement));
    for_each_statement(statement.body, [&](const Statement& each) {
      for_each_operand(program, each,
                       [&](NodeId id) { may_fail |= program[id].has(effect::raises); });
    });
    may_fail ? out.push_back(std::move(statement))
             : append_statements(out, std::move(statement.body));
  });
}

}  // namespace kiln::detail
