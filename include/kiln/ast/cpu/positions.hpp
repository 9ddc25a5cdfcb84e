// A thread's index, rank, lane and global id, in terms of the counters of the loops over threads.
#pragma once

#include <map>
#include <utility>

#include <kiln/ast/cpu/queries.hpp>

namespace kiln::detail {

/// Gives each position that the kernel asks for a variable, which follows from the loops' counters.
class Positions {
 public:
  /// What a loop over threads provides. `place` is a thread's index in its row, `across` the row's
  /// y (or x), and `plane` its z.
  struct Counters {
    NodeId place, across, plane;
  };

  Positions(Program& program, int axis, Region& storage)
      : counters{counter(program), counter(program), counter(program)},
        make_(program),
        axis_(axis),
        storage_(storage) {
    for (NodeId id = 0, count = static_cast<NodeId>(program.nodes.size()); id < count; ++id) {
      const Node node = program[id];
      if (!node.is(Category::position) || node.is(Op::dynamic_shared_bytes)) continue;
      const Axis* const along = std::get_if<Axis>(&node.attribute);
      const NodeId name = of(node.op, along != nullptr ? along->number : 0, *node.type);
      program.nodes[id] = program[name];
    }
  }

  NodeId of(Op op, int axis = 0, const Type& type = types::i32) {
    if (const auto known = names_.find({op, axis}); known != names_.end()) return known->second;
    Program& program = make_.program;
    const Node node{op, &type, {}, Axis{axis}};
    if (info(op).uniformity != Uniformity::thread)
      return names_[{op, axis}] = make_.declare(storage_, add_node(program, Node(node)));
    Variable variable{&type};
    if (op == Op::global_id || op == Op::narrow_global_id) variable.most = program.most_threads - 1;
    if (op == Op::thread_rank) variable.most = most_block_threads - 1;
    const NodeId value = make_.cast(value_of(op, axis), type);
    return names_[{op, axis}] = make_.declare(declarations, variable, value);
  }

  const Counters counters;  ///< Placeholders, which each loop replaces with its own counters.
  Region declarations;      ///< Of the positions that differ between threads.

 private:
  static NodeId counter(Program& program) { return make_variable(program, {&types::i32}); }

  NodeId value_of(Op op, int axis) {
    const auto scaled_sum = [&](NodeId a, NodeId factor, NodeId b) {
      return make_.apply(Op::add, make_.apply(Op::multiply, a, factor), b);
    };
    const auto shifted = [&](unsigned bits) {
      return make_.apply(Op::shift_left, make_.integer(bits, types::u32), of(Op::lane_id));
    };
    const auto inverse = [&](NodeId bits) {
      return make_.operation(Op::bit_not, types::u32, {bits});
    };
    switch (op) {
      case Op::thread_idx:
        return axis == axis_ ? counters.place : axis == 2 ? counters.plane : counters.across;
      case Op::thread_rank: {
        const NodeId row =
            scaled_sum(of(Op::thread_idx, 2), of(Op::block_dim, 1), of(Op::thread_idx, 1));
        return scaled_sum(row, of(Op::block_dim), of(Op::thread_idx));
      }
      case Op::lane_id:
        return make_.apply(Op::bit_and, of(Op::thread_rank), make_.integer(warp_size - 1));
      case Op::lanemask_eq: return shifted(1U);
      case Op::lanemask_lt: return inverse(shifted(~0U));
      case Op::lanemask_le: return inverse(shifted(~1U));
      case Op::lanemask_gt: return shifted(~1U);
      case Op::lanemask_ge: return shifted(~0U);
      default:
        return scaled_sum(make_.cast(of(Op::block_idx, axis), types::i64), of(Op::block_dim, axis),
                          of(Op::thread_idx, axis));
    }
  }

  Maker make_;
  int axis_;
  Region& storage_;
  std::map<std::pair<Op, int>, NodeId> names_;
};

}  // namespace kiln::detail
