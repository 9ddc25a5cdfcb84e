// How many iterations of a parallel loop a thread should run, by what the body costs.
#pragma once

#include <kiln/ast/analysis/cost.hpp>
#include <kiln/ast/parallel/body.hpp>
#include <kiln/ast/parallel/guards.hpp>

namespace kiln::detail {

/// A thread with one short iteration spends most of its life starting, and waiting for one load.
/// Several iterations share that time, and any loads that they have in common. They also multiply
/// the registers and the time to compile.
class IterationPlan {
 public:
  explicit IterationPlan(const ParallelBody& body) {
    Costs costs(body.program);
    const Cost cost = costs.of(body.program.kernel().body);
    if (cost.instructions > most_instructions && !streams(body)) widest_row = 8;
    if (!body.can_repeat) return;
    if (cost.instructions > most_instructions / 2) {
      plan_shared_loops(body, costs);
    } else if (!is_bound_by_atomics(body.program, body.program.kernel().body)) {
      plan_straight_line(body, cost);
    }
  }

  int iterations = 1;
  int lanes = 1;  ///< How many iterations may be neighbours that fill a vector access.
  /// If set, the iterations are spread along this axis, and make the trips of some loops together.
  std::optional<std::size_t> jammed_axis;
  Table is_shared;  ///< For each variable, whether it is the counter of such a loop.
  /// The most threads in a block's row. A long body that streams nothing gets square warps, whose
  /// threads branch alike.
  Index widest_row = 128;

 private:
  using Kind = Statement::Kind;
  static constexpr double most_instructions = 900;  ///< Of all a thread's iterations.

  /// Whether neighbouring iterations go through memory side by side, which needs long rows. Reading
  /// and writing one pixel does not count.
  static bool streams(const ParallelBody& body) {
    constexpr double one_pixel = 6;
    if (body.rank == 1 || body.program.functions.size() > 1) return true;
    return count_streamed(body.program, body.steps_along(body.rank - 1),
                          body.program.kernel().body) > one_pixel;
  }

  static double count_streamed(const Program& program, const AffineSteps& steps,
                               const Region& region) {
    double count = 0;
    for (const Statement& statement : region) {
      NodeIds places;
      if (statement.kind == Kind::store) places.push_back(statement.target);
      if (statement.value != no_node) note_loads(program, statement.value, places);
      for (const NodeId place : places) {
        const Step step = steps[id_of_whole(program, place)];
        count += step.is_affine() && !step.is_invariant() ? 1 : 0;
      }
      const double inner = count_streamed(program, steps, statement.body) +
                           count_streamed(program, steps, statement.otherwise);
      count += statement.is_loop() && inner > 0 ? HUGE_VAL : inner;
    }
    return count;
  }

  /// An atomic in every iteration takes longer than all else.
  static bool is_bound_by_atomics(const Program& program, const Region& region) {
    for (const Statement& statement : region) {
      if (statement.value != no_node && program[statement.value].is_read_modify_write())
        return true;
      if (statement.is_loop() && is_bound_by_atomics(program, statement.body)) return true;
      if (may_return(statement)) break;
    }
    return false;
  }

  void plan_straight_line(const ParallelBody& body, Cost cost) {
    std::size_t widest = 1;
    for_each_node(body.program, [&](NodeId, const Node& node) {
      if (node.is(Op::element) && !is_part(body.program, node))
        widest = std::max(widest, node.type->size);
    });
    constexpr double most_loaded_bytes = 160;  // Loaded values wait in registers.
    constexpr std::size_t most_bytes_of_one_array = 64;
    iterations = std::max(widest <= 2 ? 8 : 4, body.lanes);
    while (iterations > 1 &&
           (iterations * cost.instructions > most_instructions ||
            iterations * cost.loaded_bytes > most_loaded_bytes ||
            static_cast<std::size_t>(iterations) * widest > most_bytes_of_one_array))
      iterations /= 2;
    lanes = std::min(body.lanes, iterations);
  }

  /// What the iterations along one axis do if they share their long loops, with one trip of each.
  struct Survey {
    const ParallelBody& body;
    Costs& costs;
    const Guards& guards;
    AffineSteps steps;
    Table is_shared = Table(body.program.variables.size());
    double instructions = 0;
    std::size_t state_bytes = 0;  ///< Of the variables that stay alive during the innermost loops.
    NodeIds places{};             ///< The places that the loops read.
  };

  void plan_shared_loops(const ParallelBody& body, Costs& costs) {
    constexpr double most_jammed_instructions = 1200;
    constexpr std::size_t most_state_bytes = 256;
    const Guards guards(body.program);
    // The last axis is the last choice, since a warp's threads already share loads along it.
    for (std::size_t k = 0; k < body.rank && !jammed_axis; ++k) {
      const std::size_t axis = (2 * body.rank - 2 - k) % body.rank;
      Survey survey{body, costs, guards, body.steps_along(axis)};
      walk(body.program.kernel().body, survey, false);
      int count = 4;
      while (count > 1 && (count * survey.instructions > most_jammed_instructions ||
                           static_cast<std::size_t>(count) * survey.state_bytes > most_state_bytes))
        count /= 2;
      const auto is_common = [&](NodeId place) { return survey.steps[place].is_invariant(); };
      if (count == 1 || std::ranges::none_of(survey.places, is_common)) continue;
      jammed_axis = axis;
      iterations = count;
      is_shared = std::move(survey.is_shared);
    }
  }

  /// Follows what `Scheduler::jam` would do. Returns whether the region has a shared loop.
  static bool walk(const Region& region, Survey& survey, bool is_in_loop) {
    const Program& program = survey.body.program;
    bool has_loop = false;
    std::size_t declared_bytes = 0;
    for (const Statement& statement : region) {
      const auto usual =
          statement.kind == Kind::branch ? survey.guards.usual[statement.value] : Guards::unknown;
      if (usual != Guards::unknown) {
        if (!walk(usual == Guards::holds ? statement.body : statement.otherwise, survey,
                  is_in_loop))
          continue;
        has_loop = true;
        survey.state_bytes += std::exchange(declared_bytes, 0);
      } else if (is_worth_sharing(statement, survey)) {
        survey.is_shared[program[statement.target].variable()] = 1;
        walk(statement.body, survey, true);
        has_loop = true;
        survey.state_bytes += std::exchange(declared_bytes, 0);
      } else {
        survey.instructions +=
            has_jump(statement) ? HUGE_VAL : survey.costs.of(statement).instructions;
        if (statement.kind == Kind::declare) declared_bytes += program.type(statement.target).size;
        if (is_in_loop && statement.value != no_node)
          note_loads(program, statement.value, survey.places);
      }
    }
    return has_loop;
  }

  static bool is_worth_sharing(const Statement& loop, Survey& survey) {
    constexpr double short_loop = 100;
    return loop.kind == Kind::for_loop && survey.costs.of(loop).instructions > short_loop &&
           survey.steps[loop.value].is_invariant() && survey.steps[loop.stop].is_invariant() &&
           survey.steps[loop.step].is_invariant();
  }

  static bool has_jump(const Statement& statement) {
    const auto any = [](const Region& region) { return std::ranges::any_of(region, has_jump); };
    return statement.is_jump() || any(statement.body) || any(statement.otherwise);
  }

  static void note_loads(const Program& program, NodeId id, NodeIds& places) {
    if (program[id].is(Op::load)) places.push_back(program[id].operands[0]);
    for (const NodeId operand : program[id].operands) note_loads(program, operand, places);
  }
};

}  // namespace kiln::detail
