// Turns the body of a `parallel_for` into a kernel that shares the iterations among its threads.
#pragma once

#include <kiln/ast/maker.hpp>
#include <kiln/ast/parallel/plan.hpp>
#include <kiln/core/cache.hpp>

namespace kiln::detail {

/// Each thread runs `repeats` groups of `lanes` iterations. The last axis lies along x.
struct Schedule {
  static constexpr int usual_block = 256;
  static constexpr Index most_narrow = Index{1} << 30;  ///< The longest axis that is not wide.

  int lanes = 1;  ///< Neighbours along the last axis.
  int repeats = 1;
  /// Along the last axis repeats are a block apart, so that a warp's accesses stay together. Along
  /// another they are neighbours, so that a stencil finds its rows in the cache.
  std::size_t repeat_axis = 0;
  bool stages = false;
  bool jams = false;     ///< The iterations share their inner loops.
  bool is_wide = false;  ///< Indices take 64 bits, and start at an origin that each launch gives.
  Dim3 block = 0;        ///< The user's choice, or 0.

  int iterations() const { return lanes * repeats; }
  /// The threads along x in a block, if repeats go along the last axis.
  Index row() const { return block.x != 0 ? block.x : usual_block; }
  /// Whether each iteration that a row's vectors leave over gets a thread of its own.
  bool spreads_rest() const { return lanes > 1 && repeats == 1; }
  bool operator==(const Schedule&) const = default;
  std::size_t hash() const {
    return hash_parts(lanes, repeats, repeat_axis, stages, jams, is_wide, block.x, block.y,
                      block.z);
  }
};

/// In the kernel, the body's index parameters hold the extents. The origin follows them.
class Scheduler {
 public:
  Scheduler(const ParallelBody& body, const IterationPlan& plan, const Schedule& schedule)
      : body_(body),
        plan_(plan),
        schedule_(schedule),
        guards_(body.program),
        program_(body.program),
        make_(program_),
        type_(schedule.is_wide ? types::i64 : types::i32),
        stages_(body.uses.size(), no_node) {}

  Program run() && {
    Region kernel = take_tables();
    for (std::size_t axis = 0; axis < body_.rank; ++axis) {
      firsts_.push_back(declare(kernel, first_index(axis)));
      if (schedule_.is_wide) continue;
      // The last block may reach past the end.
      program_.variables[program_[firsts_.back()].variable()].most =
          Schedule::most_narrow +
          2 * std::max<Index>(Schedule::usual_block, volume(schedule_.block)) *
              schedule_.iterations();
      program_.variables[body_.index(axis)].most = Schedule::most_narrow;
    }
    const NodeId last = number(schedule_.iterations() - 1);
    Statement branch{.kind = Kind::branch, .value = is_in_range(last), .where = make_.where};
    if (schedule_.iterations() == 1) {
      branch.body = iteration(last, false);
    } else {
      for (NodeId id = 0; id < guards_.usual.size(); ++id)
        branch.value = add_guard(branch.value, id);
      branch.body = interior_iterations();
      branch.otherwise = schedule_.spreads_rest() ? remainder_iteration() : edge_iterations();
    }
    kernel.push_back(std::move(branch));
    program_.kernel().body = std::move(kernel);
    return std::move(program_);
  }

 private:
  using Kind = Statement::Kind;

  bool is_last(std::size_t axis) const { return axis + 1 == body_.rank; }

  NodeId number(Index value) { return make_.integer(value); }
  NodeId name(VariableId id) { return make_name(program_, id); }
  /// Unlike `Maker::apply`, this folds no constants.
  NodeId apply(Op op, NodeId a, NodeId b) {
    return make_.operation(op, types::common(program_.type(a), program_.type(b)), {a, b});
  }

  NodeId declare(Region& block, NodeId value) {
    return make_.declare(block, {&program_.type(value)}, value);
  }

  /// Takes the declarations of constant tables out of the body, so that its copies share them.
  Region take_tables() {
    Region tables;
    for_each_region(program_.kernel().body, [&](Region& block) {
      rebuild(block, [&](Statement& statement, Region& out) {
        const bool is_table =
            statement.kind == Kind::declare &&
            program_.variables[program_[statement.target].variable()].role == Role::constant_array;
        (is_table ? tables : out).push_back(std::move(statement));
      });
    });
    return tables;
  }

  NodeId first_index(std::size_t axis) {
    const auto position = [&](Op builtin) {
      const auto along = static_cast<int>(body_.rank - 1 - axis);
      return make_.cast(make_operation(program_, builtin, types::i32, {}, make_.where, Axis{along}),
                        type_);
    };
    const int repeats = axis == schedule_.repeat_axis ? schedule_.repeats : 1;
    const NodeId threads =
        is_last(axis) && repeats > 1 ? number(schedule_.row() * repeats) : position(Op::block_dim);
    const NodeId thread = apply(Op::add, apply(Op::multiply, position(Op::block_idx), threads),
                                position(Op::thread_idx));
    const NodeId first =
        apply(Op::multiply, thread, number(is_last(axis) ? schedule_.lanes : repeats));
    if (!schedule_.is_wide) return first;
    const NodeId origin = make_variable(program_, {&types::i64, Role::parameter});
    program_.kernel().parameters.push_back({program_[origin].variable()});
    return apply(Op::add, origin, first);
  }

  /// The index of this thread's iteration number `k`.
  NodeId index(std::size_t axis, NodeId k) {
    const NodeId lanes = number(schedule_.lanes);
    NodeId result = firsts_[axis];
    if (axis == schedule_.repeat_axis && schedule_.repeats > 1) {
      const NodeId step = number(is_last(axis) ? schedule_.row() * schedule_.lanes : 1);
      result = apply(Op::add, result, apply(Op::multiply, apply(Op::divide, k, lanes), step));
    }
    if (is_last(axis) && schedule_.lanes > 1) {
      result = apply(Op::add, result, schedule_.repeats > 1 ? apply(Op::modulo, k, lanes) : k);
    }
    return result;
  }

  NodeId is_in_range(NodeId k) {
    NodeId result = make_.truth(true);
    for (std::size_t axis = 0; axis < body_.rank; ++axis) {
      const NodeId extent = make_.cast(name(body_.index(axis)), type_);
      const NodeId fits =
          make_operation(program_, Op::less, types::boolean, {index(axis, k), extent});
      result = make_operation(program_, Op::logical_and, types::boolean, {result, fits});
    }
    return result;
  }

  /// Neighbouring iterations keep their branches: a wrong guess would lose vector accesses.
  Guards::Outcome usual(NodeId id) const {
    return schedule_.lanes == 1 ? Guards::Outcome{guards_.usual[id]} : Guards::unknown;
  }

  /// `condition`, and that the node `id`, if it is a guard, goes its usual way in each iteration.
  NodeId add_guard(NodeId condition, NodeId id) {
    for (int k = 0; usual(id) != Guards::unknown && k < schedule_.iterations(); ++k) {
      NodeId test = expand(id, number(k));
      if (usual(id) == Guards::fails)
        test = make_operation(program_, Op::logical_not, types::boolean, {test});
      condition = make_operation(program_, Op::logical_and, types::boolean, {condition, test});
    }
    return condition;
  }

  /// A part of a guard in iteration `k`, with no variables of the body.
  NodeId expand(NodeId id, NodeId k) {
    Node node = body_.program[id];
    if (node.is(Op::variable)) {
      for (std::size_t axis = 0; axis < body_.rank; ++axis) {
        if (node.variable() == body_.index(axis)) return make_.cast(index(axis, k), types::i64);
      }
      const NodeId value = guards_.definitions.fixed_value(node.variable());
      return value == no_node ? id : expand(value, k);
    }
    for (NodeId& operand : node.operands) operand = expand(operand, k);
    return add_node(program_, std::move(node));
  }

  /// A loop over the thread's iterations, whose body is yet to be written.
  Statement loop(int unroll) {
    const NodeId start = number(0);
    Statement each = make_.count(start, number(schedule_.iterations()));
    each.unroll = unroll;
    return each;
  }

  /// For a thread whose iterations are all in range, and all go the usual way.
  Region interior_iterations() {
    Region block;
    if (schedule_.stages) transfer(block, ParallelBody::loaded);
    if (schedule_.jams) {
      std::vector<Cloner> cloners;
      for (int k = 0; k < schedule_.iterations(); ++k)
        cloners.push_back(start_iteration(number(k), block));
      jam(program_.kernel().body, cloners, block);
    } else {
      Statement each = loop(full_unroll);
      each.body = iteration(each.target, true);
      block.push_back(std::move(each));
    }
    if (schedule_.stages) transfer(block, ParallelBody::stored);
    return block;
  }

  /// For a thread at an edge.
  Region edge_iterations() {
    Statement each = loop(1);
    const NodeId is_inside = is_in_range(each.target);
    make_.branch(each.body, is_inside, iteration(each.target, false));
    return {std::move(each)};
  }

  /// For a thread that comes after the last whole vector of its row. With no loop, it compiles
  /// faster.
  Region remainder_iteration() {
    Region block;
    const NodeId lanes = number(schedule_.lanes),
                 extent = make_.cast(name(body_.index(body_.rank - 1)), type_);
    const NodeId rest = declare(block, apply(Op::bit_and, extent, number(-schedule_.lanes)));
    const NodeId beyond = apply(Op::max, apply(Op::subtract, firsts_.back(), rest), number(0));
    firsts_.back() = declare(block, apply(Op::add, rest, apply(Op::divide, beyond, lanes)));
    const NodeId is_inside = is_in_range(number(0));
    make_.branch(block, is_inside, iteration(number(0), false));
    return block;
  }

  /// Moves the staged views that have this use between memory and the thread's arrays.
  void transfer(Region& block, ParallelBody::Use use) {
    for (const std::uint32_t view : body_.staged) {
      if (stages_[view] == no_node) declare_stage(block, view);
      if ((body_.uses[view] & use) == 0) continue;
      for (int k = 0; k < schedule_.iterations(); k += schedule_.lanes) {
        NodeId to = vector_at(staged_element(view, number(k)));
        NodeId from = vector_at(element(view, number(k)));
        if (use == ParallelBody::stored) std::swap(to, from);
        const NodeId value = make_.operation(Op::load, program_.type(from), {from});
        block.push_back({.kind = Kind::store, .target = to, .value = value, .where = make_.where});
      }
    }
  }

  void declare_stage(Region& block, std::uint32_t view) {
    const Type& pointer = body_.pointer(view);
    const std::size_t alignment =
        schedule_.lanes > 1 ? vector_bytes(pointer.element->size, schedule_.lanes) : 1;
    stages_[view] =
        make_.declare(block, {.type = &pointer,
                              .role = Role::local_array,
                              .count = static_cast<std::size_t>(schedule_.iterations()),
                              .alignment = std::max(alignment, pointer.element->alignment)});
  }

  NodeId vector_at(NodeId place) {
    if (schedule_.lanes == 1) return place;
    return make_vector_place(program_, place,
                             vector_bytes(program_.type(place).size, schedule_.lanes));
  }

  NodeId staged_element(std::uint32_t view, NodeId k) {
    return make_operation(program_, Op::index, *body_.pointer(view).element, {stages_[view], k});
  }

  /// The launch has checked the bounds.
  NodeId element(std::uint32_t view, NodeId k) {
    const Parameter& parameter = body_.parameter(view);
    NodeIds operands{name(parameter.first)};
    for (unsigned axis = 0; axis < parameter.axes(); ++axis) {
      const NodeId at = index(body_.rank - parameter.axes() + axis, k);
      operands.push_back(make_.cast(at, types::i64));
      operands.push_back(make_.integer(unknown_extent, types::i64));
      operands.push_back(name(parameter.stride(axis)));
    }
    return make_.operation(Op::element, *body_.pointer(view).element, std::move(operands));
  }

  /// Declares the indices of iteration `k`, and returns a cloner whose copies use them.
  Cloner start_iteration(NodeId k, Region& block) {
    Cloner cloner(program_);
    for (std::size_t axis = 0; axis < body_.rank; ++axis)
      cloner.replace_variable(body_.index(axis),
                              declare(block, make_.cast(index(axis, k), types::i64)));
    return cloner;
  }

  /// Makes the next copy use the thread's arrays, and take each guard's usual way.
  void assume_interior(Cloner& cloner, NodeId k) {
    for (NodeId id = 0; id < body_.program.nodes.size(); ++id) {
      const std::uint32_t view = schedule_.stages ? body_.staged_view(body_.program[id]) : no_node;
      if (view != no_node) cloner.replace_node(id, staged_element(view, k));
      if (usual(id) != Guards::unknown)
        cloner.replace_node(id, make_.truth(usual(id) == Guards::holds));
    }
  }

  /// Unroll and jam: one copy of each loop that the iterations share, with a copy of its body for
  /// each.
  void jam(const Region& region, std::vector<Cloner>& cloners, Region& out) {
    for (const Statement& statement : region) {
      if (statement.kind == Kind::branch && usual(statement.value) != Guards::unknown) {
        jam(usual(statement.value) == Guards::holds ? statement.body : statement.otherwise, cloners,
            out);
      } else if (statement.kind == Kind::for_loop &&
                 plan_.is_shared[program_[statement.target].variable()] != 0) {
        Statement head = statement;
        head.body.clear();
        cloners.front().copy({head}, out);
        for (Cloner& cloner : cloners)
          cloner.replace_variable(program_[statement.target].variable(), out.back().target);
        jam(statement.body, cloners, out.back().body);
      } else {
        for (std::size_t k = 0; k < cloners.size(); ++k) {
          assume_interior(cloners[k], number(static_cast<Index>(k)));
          cloners[k].copy({statement}, out);
        }
      }
    }
  }

  /// A copy of the body, with variables of its own.
  Region iteration(NodeId k, bool is_interior) {
    Region block;
    Cloner cloner = start_iteration(k, block);
    if (is_interior) assume_interior(cloner, k);
    cloner.copy(program_.kernel().body, block);
    // No body that returns from inside a loop is repeated, so this continues the right one.
    for_each_region(block, [&](Region& region) {
      for (Statement& statement : region) {
        if (statement.kind == Kind::return_ && !program_[k].is(Op::constant))
          statement.kind = Kind::continue_loop;
      }
    });
    return block;
  }

  const ParallelBody& body_;
  const IterationPlan& plan_;
  const Schedule& schedule_;
  Guards guards_;
  Program program_;
  Maker make_;
  const Type& type_;  ///< Of the indices.
  NodeIds firsts_;    ///< For each axis, the index of the thread's first iteration.
  NodeIds stages_;    ///< For each staged parameter, the thread's array.
};

}  // namespace kiln::detail
