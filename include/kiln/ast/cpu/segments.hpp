// Cuts a kernel at its waits, into segments that each thread can run from end to end by itself.
// What is left between the segments runs once for the block.
#pragma once

#include <vector>

#include <kiln/ast/cpu/placement.hpp>

namespace kiln::detail {

/// The length of an array with an element for each thread of a block. The spare elements keep such
/// arrays in different sets of the cache.
inline constexpr int thread_slots = most_block_threads + 16;

struct Segment {
  NodeIds predicates;  ///< A thread takes part if all hold. Each may rely on those before it.
  Region body;
  bool is_first = false;  ///< No thread can have ended before it.
  bool is_last = false;
};

struct SegmentedKernel {
  Region storage;  ///< Declarations that last as long as the block.
  Region body;     ///< It has an `Op::segment` in the place of each segment.
  std::vector<Segment> segments;
  /// Whether the kernel waits. If not, it is one segment, and nothing notes which threads have
  /// ended.
  bool is_cut = false;
  NodeId rank = no_node;   ///< Stands for a thread's index into the arrays of `add_array`.
  NodeId phase = no_node;  ///< As `kiln_Block::fail` takes it.
  Table is_uniform;        ///< For each variable, whether all threads give it the same value.

  /// Declares an array with `count` elements for each thread.
  NodeId add_array(const Maker& make, const Type& element, std::size_t count = 1,
                   std::size_t alignment = 1) {
    constexpr std::size_t cache_line = 64;
    return make.declare(storage,
                        {.type = &pointer_to(element),
                         .role = Role::local_array,
                         .count = count * thread_slots,
                         .alignment = std::max({alignment, element.alignment, cache_line})});
  }

  /// Declares a variable that each thread stores the same value in.
  NodeId add_slot(const Maker& make, const Type& type) {
    return make.declare(storage, {&type},
                        type.is_arithmetic() ? make.cast(make.integer(0), type) : no_node);
  }
};

class Segmenter {
 public:
  Segmenter(Program& program, bool checks)
      : program_(program), make_(program), placement_(program, checks) {
    result_.is_uniform.resize(program.variables.size());
    for_each_node(program, [&](NodeId id, const Node& node) {
      if (node.is(Op::variable)) result_.is_uniform[node.variable()] = placement_.is_uniform(id);
    });
    result_.is_cut = placement_.has_waits();
    result_.rank = make_variable(program, {&types::i32});
    result_.phase = result_.add_slot(make_, types::i64);
  }

  SegmentedKernel run() && {
    result_.body = cut(program_.kernel().body);
    const Region& body = result_.body;
    if (!body.empty() && body.back().kind == Kind::evaluate &&
        program_[body.back().value].is(Op::segment))
      result_.segments.back().is_last = true;
    return std::move(result_);
  }

 private:
  using Kind = Statement::Kind;

  /// No statement may be pending.
  Region cut(const Region& region) {
    Region out;
    for (const Statement& statement : region) {
      make_.where = statement.where;
      const bool returns_some = statement.kind == Kind::return_ && !predicates_.empty();
      if (!placement_.is_split(statement) || returns_some) {
        place(statement, returns_some, out);
      } else if (statement.kind == Kind::branch) {
        cut_branch(statement, out);
      } else if (statement.is_loop()) {
        cut_loop(statement, out);
      } else if (statement.is_jump()) {
        end_segment(out);
        out.push_back(statement);
      } else {
        cut_at_wait(statement, out);
      }
    }
    end_segment(out);
    return out;
  }

  void place(const Statement& statement, bool is_per_thread, Region& out) {
    if (statement.kind == Kind::declare && names_shared_array(program_, program_[statement.target]))
      return result_.storage.push_back(statement);
    if (is_per_thread || !placement_.is_scalar(statement)) return pending_.push_back(statement);
    // A declaration can go ahead of the pending statements, which change no scalar.
    if (statement.kind == Kind::declare) return out.push_back(statement);
    const bool has_loop =
        any_statement({statement}, [](const Statement& each) { return each.is_loop(); });
    // A loop might never end for values that no thread comes here with.
    if (has_loop) return make_.branch(out, holds_in_any(make_.truth(true), out), {statement});
    end_segment(out);
    out.push_back(statement);
  }

  void end_segment(Region& out) {
    if (pending_.empty()) return;
    make_.perform(out, Op::segment, {make_.integer(std::ssize(result_.segments))});
    const bool is_first = result_.segments.empty() && loops_ == 0;
    result_.segments.push_back({predicates_, std::exchange(pending_, {}), is_first});
  }

  /// A value that all threads agree on, for use once the pending segment has ended.
  NodeId as_scalar(NodeId value) {
    if (placement_.is_scalar(value)) return value;
    const NodeId slot = result_.add_slot(make_, program_.type(value));
    make_.assign(pending_, slot, value);
    return slot;
  }

  /// Stores each thread's value in an array, and returns the array.
  NodeId gathered(NodeId value) {
    const NodeId array = result_.add_array(make_, program_.type(value));
    make_.assign(pending_, make_.element(array, result_.rank), value);
    return array;
  }

  /// Combines a value of each thread by `op`, from 0. The result is ready once the segment ends.
  NodeId accumulated(Op op, NodeId value, Region& out) {
    const Type& type = program_.type(value);
    const NodeId total = make_.declare(out, {&type}, make_.integer(0, type));
    make_.assign(pending_, total, make_.apply(op, total, value));
    return total;
  }

  /// Ends the segment, and returns whether the test holds in any thread.
  NodeId holds_in_any(NodeId test, Region& out) {
    const auto is_test = [&](const Node& node) {
      return node.is(Op::variable) && program_[test].is(Op::variable) &&
             node.variable() == program_[test].variable();
    };
    if (pending_.empty() || pending_.back().kind != Kind::branch ||
        !is_test(program_[pending_.back().value])) {
      end_segment(out);  // Alone in its segment, the test can become the bounds of the loop.
      make_.branch(pending_, test, {});
    }
    const NodeId any = make_.declare(out, {&types::boolean}, make_.truth(false));
    prepend(
        pending_.back().body,
        {.kind = Kind::assign, .target = any, .value = make_.truth(true), .where = make_.where});
    end_segment(out);
    return any;
  }

  void cut_branch(const Statement& branch, Region& out) {
    if (placement_.is_uniform(branch.value)) {
      const NodeId test = as_scalar(branch.value);
      end_segment(out);
      Region body = cut(branch.body);
      return make_.branch(out, test, std::move(body), cut(branch.otherwise));
    }
    const NodeId test = make_.declare(pending_, branch.value);
    for (const Region* arm : {&branch.body, &branch.otherwise}) {
      if (arm->empty()) continue;
      const NodeId predicate = arm == &branch.body ? test : make_.negation(test);
      const NodeId is_taken = holds_in_any(predicate, out);
      predicates_.push_back(predicate);
      make_.branch(out, is_taken, cut(*arm));
      predicates_.pop_back();
    }
  }

  void cut_loop(const Statement& loop, Region& out) {
    Statement head{.kind = loop.kind, .target = loop.target, .where = loop.where};
    if (loop.kind == Kind::for_loop) {
      head.value = as_scalar(loop.value);
      head.stop = as_scalar(loop.stop);
      head.step = as_scalar(loop.step);
    }
    end_segment(out);
    make_.break_if(head.body, make_.operation(Op::have_all_ended, types::boolean));
    ++loops_;
    append_statements(head.body, cut(loop.body));
    --loops_;
    out.push_back(std::move(head));
  }

  void cut_at_wait(const Statement& statement, Region& out) {
    const Node wait = program_[statement.value];
    const NodeId result = wait.is(Category::collective) ? combine(wait, out) : exchange(wait, out);
    end_segment(out);
    if (!wait.is(Op::lockstep) && !wait.is(Op::any_thread)) {
      const NodeId carry = make_.integer(is_block_wide(wait) ? UINT32_MAX : 0, types::i64);
      make_.assign(
          out, result_.phase,
          make_.apply(Op::add, make_.apply(Op::bit_or, result_.phase, carry), make_.integer(1)));
    }
    if (statement.kind == Kind::evaluate) return;
    Statement use = statement;
    use.value = result;
    (placement_.is_scalar(statement.target) ? out : pending_).push_back(std::move(use));
  }

  /// A bit for each warp that has come to a warp operation.
  NodeId attending_warps(Region& out) {
    if (predicates_.empty()) return make_.integer(all_lanes, types::u32);
    const NodeId warp = make_.apply(Op::shift_right, result_.rank, make_.integer(5));
    return accumulated(Op::bit_or, make_.apply(Op::shift_left, make_.integer(1, types::u32), warp),
                       out);
  }

  /// Ends the segment with an operation on all threads, which writes `results`.
  NodeId own_result(Op op, NodeIds operands, NodeId results, Region& out) {
    end_segment(out);
    make_.perform(out, op, std::move(operands));
    return make_.element(results, result_.rank);
  }

  /// For a barrier, a vote or a shuffle. Returns its value, if it has one.
  NodeId exchange(const Node& wait, Region& out) {
    if (*wait.type == types::nothing) return no_node;
    if (wait.is(Op::any_thread)) return holds_in_any(wait.operands[0], out);
    if (!wait.is(Category::block_barrier) && !wait.is(Category::vote)) return shuffle(wait, out);

    // All threads give true if none gives false.
    const bool counts_false = wait.is(Op::syncthreads_and) || wait.is(Op::warp_all);
    const NodeId test = make_.cast(wait.operands.back(), types::boolean);
    const NodeId vote = make_.cast(counts_false ? make_.negation(test) : test, types::u32);
    NodeId tally = no_node;
    if (wait.is(Category::vote)) {
      const NodeId results = result_.add_array(make_, types::u32);
      tally =
          own_result(Op::ballot_all, {attending_warps(out), results, gathered(vote)}, results, out);
    } else {
      tally = accumulated(Op::add, vote, out);
    }
    if (!wait.type->is_bool()) return make_.cast(tally, *wait.type);
    return make_.apply(counts_false ? Op::equal : Op::not_equal, tally,
                       make_.integer(0, types::u32));
  }

  NodeId shuffle(const Node& wait, Region& out) {
    // As `kiln_shuffle_all` numbers them.
    const int kind = wait.is(Op::shfl)                                      ? 0
                     : wait.is(Op::shfl_up) || wait.is(Op::shfl_up_any)     ? 1
                     : wait.is(Op::shfl_down) || wait.is(Op::shfl_down_any) ? 2
                                                                            : 3;
    const NodeId amount = wait.operands[2], results = result_.add_array(make_, *wait.type);
    // The values have a warp of room on each side, so a whole warp can be read at an offset.
    const NodeId room = result_.add_array(make_, *wait.type, 2), margin = make_.integer(warp_size);
    make_.assign(pending_, make_.element(room, make_.apply(Op::add, result_.rank, margin)),
                 wait.operands[1]);
    return own_result(
        Op::shuffle_all,
        {make_.integer(kind), attending_warps(out), results,
         make_.address(make_.element(room, margin)),
         placement_.is_uniform(amount) ? as_scalar(amount) : gathered(amount), wait.operands[3]},
        results, out);
  }

  NodeId combine(const Node& wait, Region& out) {
    Node call = program_[wait.operands.back()];
    for (std::size_t k = 2; k < call.operands.size(); ++k)
      call.operands[k] = as_scalar(call.operands[k]);
    const NodeId combiner = add_node(program_, std::move(call));
    const NodeId values = gathered(wait.operands[1]),
                 results = result_.add_array(make_, *wait.type);
    if (wait.is(Op::block_reduce)) {
      end_segment(out);
      return make_.declare(
          out, make_.operation(Op::block_reduce_all, *wait.type, {results, values, combiner}));
    }
    if (is_block_wide(wait)) {
      const bool is_exclusive = wait.is(Op::block_exclusive_scan);
      const NodeId firsts = is_exclusive ? gathered(wait.operands[2]) : values;
      return own_result(Op::block_scan_all,
                        {make_.truth(is_exclusive), results, values, firsts, combiner}, results,
                        out);
    }
    return own_result(wait.is(Op::warp_reduce) ? Op::warp_reduce_all : Op::warp_scan_all,
                      {attending_warps(out), results, values,
                       make_.integer(wait.get<Collective>().width), combiner},
                      results, out);
  }

  Program& program_;
  Maker make_;
  Placement placement_;
  SegmentedKernel result_;
  Region pending_;  ///< The segment that has not ended yet.
  NodeIds predicates_;
  int loops_ = 0;  ///< How many loops are around the statement that is being cut.
};

}  // namespace kiln::detail
