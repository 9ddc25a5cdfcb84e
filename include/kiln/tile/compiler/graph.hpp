// A tile kernel's statements in order, and how tiles flow between them. It decides which tiles are
// stored, and which are inline: computed element by element where they are used.
#pragma once

#include <vector>

#include <kiln/ast/analysis/definitions.hpp>
#include <kiln/tile/compiler/behaviour.hpp>
#include <kiln/tile/compiler/layout.hpp>

namespace kiln::detail::untyped::tile_compiler {

using StepId = std::uint32_t;
inline constexpr StepId no_step = ~StepId{0};

inline bool is_tile_access(const Node& node) {
  return node.is(Op::load_tile) || node.is(Op::store_tile) || node.is(Op::add_tile);
}

/// The statement without its regions.
inline Statement head_of(const Statement& whole) {
  return {whole.kind, whole.target, whole.value,    whole.stop,
          whole.step, whole.unroll, whole.counting, whole.where};
}

/// A statement of the kernel. The region of an operation on tiles is a part of its step.
struct Step {
  const Statement& statement;
  const Region* region;  ///< The region that holds the statement.
  StepId parent, loop;   ///< The innermost branch or loop around it, and the innermost loop.
  int depth;             ///< The number of loops around it.
  /// Its inner steps follow it, up to `end`. A branch's second arm starts at `otherwise`.
  StepId otherwise = 0, end = 0;
  Table reads{};          ///< Variables.
  Behaviour behaviour{};  ///< Without that of inner steps.
};

/// Where a variable is defined, read and written.
struct Flow {
  StepId definition = no_step;  ///< A parameter has none.
  Table readers{}, writers{};   ///< Steps. The definition is no writer.
  // The rest is for tiles.
  bool is_inline = false;
  bool is_free = false;  ///< It is inline, and made of no stored tile, so any layout suits it.
  StepId last_use = 0;   ///< Through inline tiles, and to the end of loops that it outlives.
};

class TileGraph {
 public:
  /// It refers to the kernel's statements, which must stay as they are.
  TileGraph(const Program& program, const Behaviours& behaviours)
      : program_(program), definitions_(program), flows_(program.variables.size()) {
    add_steps(program.kernel().body, no_step, behaviours);
    choose_inline_tiles();
  }

  StepId size() const { return static_cast<StepId>(steps_.size()); }
  const Step& operator[](StepId step) const { return steps_[step]; }
  const Flow& flow(VariableId variable) const { return flows_[variable]; }
  const Definitions& definitions() const { return definitions_; }
  /// The variables that are tiles, in the order of their definitions.
  const Table& tiles() const { return tiles_; }

  const Type& type(VariableId tile) const { return *program_.variables[tile].type; }
  const Type& element(VariableId tile) const { return *type(tile).element; }
  const TileShape& shape(VariableId tile) const { return type(tile).shape; }
  const Statement& definition(VariableId variable) const {
    return steps_[flows_[variable].definition].statement;
  }

  /// The value of a step that has one. It is a copy, since adding nodes moves the program's.
  Node operation(StepId step) const { return program_[steps_[step].statement.value]; }
  Node source(VariableId tile) const { return operation(flows_[tile].definition); }
  VariableId operand(const Node& node, std::size_t k) const {
    return program_[node.operands[k]].variable();
  }
  VariableId target(StepId step) const {
    return program_[steps_[step].statement.target].variable();
  }

  /// Of a reduction or a scan: a bit for each axis that it combines.
  int folded_axes(const Node& fold) const {
    return static_cast<int>(program_[fold.operands[2]].bits());
  }
  bool commutes(const Node& fold) const { return program_[fold.operands[3]].bits() != 0; }

  bool does(StepId step, Op op) const {
    const NodeId value = steps_[step].statement.value;
    return value != no_node && program_[value].is(op);
  }

  bool folds(StepId step) const { return does(step, Op::reduce_tile) || does(step, Op::scan_tile); }

  bool accesses_tile(StepId step) const {
    return works_on_tiles(step) && is_tile_access(operation(step));
  }

  bool works_on_tiles(StepId step) const {
    const NodeId value = steps_[step].statement.value;
    return value != no_node &&
           (program_[value].is(Category::tile) || program_.type(value).is_tile());
  }

  /// Whether its definition only gives another tile a new name, or moves its axes.
  bool is_view(VariableId tile) const {
    return does(flows_[tile].definition, Op::variable) ||
           does(flows_[tile].definition, Op::permute_tile);
  }

  /// The tile that a view is of, and which of its axes each axis of the view is.
  std::pair<VariableId, AxisOrder> viewed(VariableId view) const {
    const Node node = source(view);
    if (node.is(Op::variable)) return {node.variable(), {0, 1, 2}};
    const auto axis = [&](std::size_t k) {
      return static_cast<std::size_t>(program_[node.operands[k]].bits());
    };
    return {operand(node, 0), {axis(1), axis(2), axis(3)}};
  }

  /// What a variable that never changes was made from, through any copies.
  NodeId resolve(NodeId id) const {
    while (program_[id].is(Op::variable)) {
      const NodeId value = definitions_.fixed_value(program_[id].variable());
      if (value == no_node) break;
      id = value;
    }
    return id;
  }

  /// Whether a number, or each element of a tile, is certain to have only zeros for bits.
  bool is_zero(NodeId id) const {
    const Node& node = program_[id];
    if (node.is(Op::constant)) return node.bits() == 0;
    if (node.is(Op::construct)) return node.operands.empty();
    if (node.is(Op::cast) || node.is(Op::from_bits)) return is_zero(node.operands[0]);
    const NodeId value =
        node.is(Op::variable) ? definitions_.fixed_value(node.variable()) : no_node;
    if (value == no_node) return false;
    if (!program_[value].is(Op::map_tile)) return is_zero(value);
    return is_zero(program_[definition(node.variable()).body.back().value].operands[0]);
  }

  bool contains(StepId outer, StepId step) const {
    return step > outer && step < steps_[outer].end;
  }

  bool any_within(StepId outer, Callback<bool(StepId)> holds) const {
    for (StepId step = outer + 1; step < steps_[outer].end; ++step) {
      if (holds(step)) return true;
    }
    return false;
  }

  bool has_jumps(StepId outer) const {
    return any_within(outer, [&](StepId step) { return steps_[step].statement.is_jump(); });
  }

  /// Whether the step's own code reads or changes a stored tile, directly or through inline tiles.
  bool touches(StepId step, VariableId tile) const {
    return std::ranges::any_of(steps_[step].reads, [&](VariableId input) {
      const Flow& flow = flows_[input];
      return input == tile || (flow.is_inline && !flow.is_free && touches(flow.definition, tile));
    });
  }

  /// The greatest total `size` of the stored tiles that are alive at once, and where that is.
  std::pair<Index, StepId> peak(Callback<Index(VariableId)> size) const {
    std::vector<Index> changes(steps_.size() + 1);
    for (const VariableId tile : tiles_) {
      if (flows_[tile].is_inline) continue;
      changes[flows_[tile].definition] += size(tile);
      changes[std::max(flows_[tile].last_use, flows_[tile].definition + 1)] -= size(tile);
    }
    std::pair<Index, StepId> best{};
    Index alive = 0;
    for (StepId step = 0; step < steps_.size(); ++step) {
      alive += changes[step];
      if (alive > best.first) best = {alive, step};
    }
    return best;
  }

 private:
  using Kind = Statement::Kind;

  void add_steps(const Region& region, StepId parent, const Behaviours& behaviours) {
    const bool is_in_loop = parent != no_step && steps_[parent].statement.is_loop();
    const StepId loop = is_in_loop || parent == no_step ? parent : steps_[parent].loop;
    for (const Statement& statement : region) {
      const StepId id = size();
      steps_.push_back(
          {statement, &region, parent, loop, loop != no_step ? steps_[loop].depth + 1 : 0});
      const bool is_control = statement.is_loop() || statement.kind == Kind::branch;
      steps_[id].behaviour = is_control ? behaviours.of_head(statement) : behaviours.of(statement);
      note_variables(id, statement);
      if (is_control) {
        add_steps(statement.body, id, behaviours);
        steps_[id].otherwise = size();
        add_steps(statement.otherwise, id, behaviours);
      } else {
        for_each_statement(statement.body,
                           [&](const Statement& each) { note_variables(id, each); });
      }
      steps_[id].end = size();
      if (statement.kind == Kind::declare && type(target(id)).is_tile())
        tiles_.push_back(target(id));
    }
  }

  void note_variables(StepId step, const Statement& statement) {
    const bool defines = statement.kind == Kind::declare || statement.kind == Kind::for_loop;
    if (defines && &statement == &steps_[step].statement) flows_[target(step)].definition = step;
    if (statement.kind == Kind::assign)
      flows_[whole_of(program_, statement.target).variable()].writers.push_back(step);
    for (const NodeId operand : operands_of(statement)) {
      if (operand == no_node || (defines && operand == statement.target)) continue;
      for_each_operand(program_, operand, [&](NodeId id) {
        if (!program_[id].is(Op::variable)) return;
        steps_[step].reads.push_back(program_[id].variable());
        flows_[program_[id].variable()].readers.push_back(step);
      });
    }
  }

  bool could_be_inline(VariableId tile) const {
    const StepId step = flows_[tile].definition;
    const Behaviour& behaviour = steps_[step].behaviour;
    return definitions_.is_fixed(tile) && !behaviour.has_side_effects && !behaviour.may_fail &&
           (is_view(tile) || does(step, Op::map_tile) || does(step, Op::iota_tile));
  }

  static constexpr int expensive = 1000;

  /// About the instructions that an element takes, if it comes from coordinates and numbers alone.
  std::vector<int> find_costs() const {
    std::vector<int> costs(flows_.size(), expensive);
    for (const VariableId tile : tiles_) {
      if (!could_be_inline(tile)) continue;
      int cost = 0;
      for (const VariableId input : steps_[flows_[tile].definition].reads)
        cost += type(input).is_tile() ? costs[input] : 0;
      for_each_statement(definition(tile).body, [&](const Statement& statement) {
        for_each_operand(program_, statement, [&](NodeId id) {
          const Node& node = program_[id];
          const bool is_slow =
              node.is(Category::library) || (node.is(Op::divide) && node.type->is_float());
          cost += is_slow ? expensive : node.operands.size() > 1 ? 1 : 0;
        });
      });
      costs[tile] = std::min(cost, expensive);
    }
    return costs;
  }

  /// Whether something that the step reads may have changed by the time of `until`.
  bool is_stale(StepId step, StepId until) const {
    return std::ranges::any_of(steps_[step].reads, [&](VariableId variable) {
      const Table& writers = flows_[variable].writers;
      const auto next = std::ranges::upper_bound(writers, step);
      return definitions_.is_pointed_to(variable) || (next != writers.end() && *next < until);
    });
  }

  /// Users come first, since an inline tile is computed wherever its own users are.
  void choose_inline_tiles() {
    constexpr int cheap = 12, deepest = 100;
    struct Demand {
      StepId until = 0;
      int times = 0;  ///< How often each element would be computed. 2 stands for more too.
      int depth = 0;  ///< The longest chain of inline tiles that it would be nested in.
    };
    const std::vector<int> costs = find_costs();
    std::vector<Demand> demands(flows_.size());
    for (auto tile = tiles_.rbegin(); tile != tiles_.rend(); ++tile) {
      Flow& flow = flows_[*tile];
      Demand& demand = demands[*tile];
      for (const StepId reader : flow.readers) {
        Demand use{reader, 1, 0};
        StepId last = reader;
        const bool defines = steps_[reader].statement.kind == Kind::declare;
        if (defines && flows_[target(reader)].is_inline) {
          use = demands[target(reader)];
          last = flows_[target(reader)].last_use;
        }
        if (does(reader, Op::map_tile) && shape(target(reader)) != shape(*tile)) use.times *= 2;
        for (StepId loop = steps_[reader].loop; loop != no_step && loop > flow.definition;
             loop = steps_[loop].loop) {
          use = {std::max(use.until, steps_[loop].end), 2 * use.times, use.depth};
          last = std::max(last, steps_[loop].end - 1);
        }
        demand = {std::max(demand.until, use.until), std::min(demand.times + use.times, 2),
                  std::max(demand.depth, use.depth + 1)};
        flow.last_use = std::max(flow.last_use, last);
      }
      flow.is_inline = could_be_inline(*tile) && demand.depth < deepest &&
                       (demand.times < 2 || is_view(*tile) || costs[*tile] <= cheap) &&
                       !is_stale(flow.definition, demand.until);
    }
    for (const VariableId tile : tiles_) {
      flows_[tile].is_free =
          flows_[tile].is_inline &&
          std::ranges::all_of(steps_[flows_[tile].definition].reads, [&](VariableId input) {
            return !type(input).is_tile() || flows_[input].is_free;
          });
    }
  }

  const Program& program_;
  Definitions definitions_;
  std::vector<Step> steps_;
  std::vector<Flow> flows_;
  Table tiles_;
};

}  // namespace kiln::detail::untyped::tile_compiler
