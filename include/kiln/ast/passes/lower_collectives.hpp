// Makes shuffles, barriers and shared memory of each reduction and scan. Each has a quick path for
// when all threads are there, and unless that is certain, a compact one for when some have
// returned.
#pragma once

#include <bit>
#include <utility>

#include <kiln/ast/analysis/attendance.hpp>
#include <kiln/ast/builder/untyped.hpp>
#include <kiln/ast/checks/explicit_accesses.hpp>
#include <kiln/ast/checks/local_limit.hpp>

namespace kiln::detail {
namespace untyped {

/// The number of the highest lane in a mask, or -1 if it has none.
inline Value last_of_mask(const Operand& mask) { return warp_size - 1 - count_bits(Op::clz, mask); }

/// The commutative operation that a collective's region applies to its two numbers, if it does
/// nothing else.
inline std::optional<Op> commutative_operation(const Program& program, const Collective& collective,
                                               const Region& region) {
  const auto resolved = [&](NodeId id, std::size_t before) {
    while (before-- > 0) {
      if (program[id].is(Op::variable) &&
          program[region[before].target].variable() == program[id].variable())
        id = region[before].value;
    }
    return id;
  };
  for (std::size_t k = 0; k + 1 < region.size(); ++k) {
    if (region[k].kind != Statement::Kind::declare || region[k].value == no_node) return {};
  }
  const Node& result = program[resolved(region.back().value, region.size() - 1)];
  constexpr Op commutative[] = {Op::add,     Op::multiply, Op::min,    Op::max,
                                Op::bit_and, Op::bit_or,   Op::bit_xor};
  if (!result.type->is_arithmetic() || std::ranges::count(commutative, result.op) == 0) return {};
  const auto is_operand = [&](std::size_t k, VariableId variable) {
    const Node& operand = program[resolved(result.operands[k], region.size() - 1)];
    return operand.is(Op::variable) && operand.variable() == variable;
  };
  const VariableId left = collective.left, right = left + 1;
  bool has_effects = false;
  for (const Statement& statement : region) has_effects |= program[statement.value].effects != 0;
  if (has_effects) return {};
  const bool takes_both = (is_operand(0, left) && is_operand(1, right)) ||
                          (is_operand(0, right) && is_operand(1, left));
  return takes_both ? std::optional(result.op) : std::nullopt;
}

/// Reduces or scans the active lanes of a warp, in groups of the collective's width.
class WarpCollective {
 public:
  WarpCollective(const Collective& collective, const Region& region, Cloner& cloner, NodeId mask,
                 bool is_whole)
      : collective_(collective),
        region_(region),
        cloner_(cloner),
        width_(collective.width),
        is_whole_(is_whole),
        commutative_op_(commutative_operation(Builder::current().program(), collective, region)),
        lane_(lane_id()),
        present_(is_whole ? Value(all_lanes) : ballot(true, FromNode{mask})),
        group_(width_ == warp_size
                   ? Value(present_)
                   : present_ & all_lanes >> (warp_size - width_) << (lane_ & -width_)) {}

  /// A copy of the collective's region.
  Value combine(const Operand& left, const Operand& right) const {
    const Builder builder = Builder::current();
    const NodeId a = builder.snapshot(left.node()), b = builder.snapshot(right.node());
    cloner_.replace_variable(collective_.left, a);
    cloner_.replace_variable(collective_.left + 1, b);
    Region copy;
    cloner_.copy(region_, copy);
    const NodeId result = copy.back().value;
    copy.pop_back();
    for (Statement& statement : copy) builder.trace().record(std::move(statement));
    return value_of(builder.perform(result));
  }

  Value reduce(Value value) const {
    if (width_ == 1) return value;
    if_whole([&] { butterfly(value); },
             [&] {
               scan_present(value);
               value = from_lane(value, last_lane());
             });
    return value;
  }

  Value scan(Value value) const {
    if (width_ == 1) return value;
    const auto scan_all = [&] {
      for (int step = 1; step < width_; step *= 2) scan_step(value, step, true);
    };
    if_whole(scan_all, [&] { scan_present(value); });
    return value;
  }

  /// One step of a scan, for when all lanes below an active lane are active too. A lane
  /// that is not `needed` combines nothing.
  void scan_step(Value& value, int step, const Value& needed) const {
    const Value below = shuffle(Op::shfl_up, value, step, width_);
    if_((width_ == warp_size ? lane_ : lane_ & (width_ - 1)) >= step && needed,
        [&] { value = combine(below, value); });
  }

  Value from_lane(const Value& value, const Operand& lane) const {
    return shuffle(Op::shfl, value, lane, warp_size, present_);
  }

  /// -1 in the first lane of a group.
  Value previous_lane() const {
    return is_whole_ && width_ == warp_size ? lane_ - 1 : last_of_mask(group_ & lanemask_lt());
  }
  Value last_lane() const {
    return is_whole_ && width_ == warp_size ? Value(warp_size - 1) : last_of_mask(group_);
  }
  const Value& lane() const { return lane_; }
  bool is_plus() const { return collective_.is_plus; }

 private:
  void if_whole(Callback<void()> whole, Callback<void()> partial) const {
    if (is_whole_) return whole();
    if_(present_ == all_lanes, whole, partial);
  }

  void butterfly(Value& value) const {
    const bool has_instruction =
        commutative_op_ == Op::add || commutative_op_ == Op::min || commutative_op_ == Op::max;
    if (has_instruction && width_ == warp_size && value.type().is_integer() &&
        value.type().size == 4) {
      value = perform(commutative_op_ == Op::add   ? Op::redux_add
                      : commutative_op_ == Op::min ? Op::redux_min
                                                   : Op::redux_max,
                      value.type(), {value});
      return;
    }
    for (int step = 1; step < width_; step *= 2) {
      const Value other = shuffle(Op::shfl_xor, value, step);
      if (commutative_op_) {
        value = combine(value, other);
      } else {
        const Value is_upper = (lane_ & step) != 0;
        value = combine(select(is_upper, other, value), select(is_upper, value, other));
      }
    }
  }

  /// Each step doubles how far back a lane has gathered, and how far back it points.
  void scan_present(Value& value) const {
    Value previous = previous_lane();
    for ([[maybe_unused]] const Value step : range(std::countr_zero(collective_.width)).unroll(1)) {
      const Value below = from_lane(value, previous);
      const Value further = from_lane(previous, previous);
      if_(previous >= 0, [&] {
        value = combine(below, value);
        previous = further;
      });
    }
  }

  Collective collective_;
  const Region& region_;
  Cloner& cloner_;
  int width_;
  bool is_whole_;
  std::optional<Op> commutative_op_;
  Value lane_, present_, group_;
};

/// Combines the totals of a whole block's warps, each of which does so for itself. The tree is the
/// one by which `BlockCollective` would scan up to the last warp, so the bits are the same.
inline Value reduce_whole_block(const WarpCollective& warp, const Value& total, bool may_repeat) {
  const Span totals = shared(total.type(), {warp_size});
  if_(warp.lane() == 0, [&] { totals[thread_rank() >> 5] = total; });
  syncthreads();
  constexpr int few = 8;
  const Value last = (apply(Op::block_threads, types::i32) >> 5) - 1;
  // Each lane takes the warp that is this far before the last.
  const Value distance = warp.lane() & select(last < few, few - 1, warp_size - 1);
  Value value = totals[max(last - distance, 0)];
  if (may_repeat) syncthreads();
  const bool can_pad = warp.is_plus() && value.type().is_arithmetic();
  if (can_pad) value = select(distance <= last, value, cast(value.type(), -0.0F));
  const auto pair = [&](int step) {
    const Value other = shuffle(Op::shfl_xor, value, step);
    if (can_pad) return void(value = warp.combine(value, other));
    const Value is_earlier = (distance & step) != 0;
    const Value earlier = select(is_earlier, value, other);
    value = select(is_earlier, other, value);
    if_(((distance | step) & -step) <= last, [&] { value = warp.combine(earlier, value); });
  };
  for (int step = 1; step < few; step *= 2) pair(step);
  if_(last >= few, [&] {
    for (int step = few; step < warp_size; step *= 2) pair(step);
  });
  return value;
}

/// Scans the totals of a block's warps. Two barriers separate its writes from its reads, so it can
/// be run again at once.
class BlockCollective {
 public:
  /// The last lane of each warp gives that warp's total.
  BlockCollective(const WarpCollective& warp, const Value& total, bool is_whole)
      : warp_(warp),
        is_whole_(is_whole),
        index_(thread_rank() >> 5),
        totals_(shared(total.type(), {warp_size})),
        scanned_(shared(total.type(), {warp_size})) {
    const Value is_last = warp.lane() == warp.last_lane();
    const Value threads = apply(Op::block_threads, types::i32);
    if_(is_last, [&] { totals_[index_] = total; });
    const auto scan = [&] { scan_all((threads - 1) >> 5); };
    if (is_whole) {
      syncthreads();
      scan();
    } else {
      if_(perform(Op::syncthreads_count, types::i32, {true}) == threads, scan,
          [&] { scan_present(is_last); });
    }
    syncthreads();
  }

  Value total() const { return scanned_[last_of_mask(present_)]; }

  /// Combines `value` with the total of the earlier warps, if there are any.
  void add_earlier(Value& value, bool comes_first) const {
    if_(previous(index_) >= 0, [&] {
      const Value earlier = scanned_[previous(index_)];
      value = comes_first ? warp_.combine(value, earlier) : warp_.combine(earlier, value);
    });
  }

 private:
  Value previous(const Value& index) const {
    return is_whole_ ? index - 1 : last_of_mask(present_ & ~(all_lanes << index));
  }

  void scan_all(const Value& last) {
    present_ = all_lanes >> (warp_size - 1 - last);
    if_(index_ == 0, [&] {
      Value value = totals_[min(warp_.lane(), last)];
      // The other lanes hold copies, on which only a plain sum may run unnoticed.
      const Value needed = warp_.is_plus() ? Value(true) : warp_.lane() <= last;
      for (const int step : {1, 2, 4}) warp_.scan_step(value, step, needed);
      if_(last >= 8, [&] {
        for (const int step : {8, 16}) warp_.scan_step(value, step, needed);
      });
      scanned_[warp_.lane()] = value;
    });
  }

  void scan_present(const Value& is_last) {
    const Span warps = shared(types::u32, {1});
    if_(is_last, [&] { atomic(Op::atomic_store, warps[0], {0U}); });
    syncthreads();
    if_(is_last, [&] { atomic(Op::atomic_or, warps[0], {1U << index_}); });
    syncthreads();
    present_ = warps[0];
    if_(is_last && index_ == last_of_mask(present_), [&] {
      for (const Value k : range(index_ + 1).unroll(1)) {
        if_(present_ >> k & 1U, [&] {
          scanned_[k] = totals_[k];
          if_(previous(k) >= 0,
              [&] { scanned_[k] = warp_.combine(scanned_[previous(k)], totals_[k]); });
        });
      }
    });
  }

  const WarpCollective& warp_;
  bool is_whole_;
  Value index_;
  Span totals_, scanned_;
  Value present_ = 0U;  ///< The warps that still have threads.
};

inline Value expand_collective(const Node& node, const Region& region, Cloner& cloner,
                               Attendance attendance) {
  const WarpCollective warp(node.get<Collective>(), region, cloner, node.operands[0],
                            attendance.has_whole_warps());
  const bool is_whole = attendance.has_whole_block();
  const bool reduces = node.is(Op::warp_reduce) || node.is(Op::block_reduce);
  Value own =
      reduces ? warp.reduce(value_of(node.operands[1])) : warp.scan(value_of(node.operands[1]));
  if (node.is(Op::block_reduce) && is_whole)
    return reduce_whole_block(warp, own, attendance.may_repeat);
  if (node.is(Op::block_reduce)) return BlockCollective(warp, own, is_whole).total();
  if (node.is(Op::block_scan)) BlockCollective(warp, own, is_whole).add_earlier(own, false);
  if (!node.is(Op::block_exclusive_scan)) return own;

  Value result = value_of(node.operands[2]);
  const Value previous = warp.previous_lane();
  const Value below = warp.from_lane(own, previous);
  BlockCollective(warp, own, is_whole).add_earlier(result, true);
  if_(previous >= 0, [&] { result = warp.combine(result, below); });
  return result;
}

}  // namespace untyped

/// Needs the program as it was traced.
/// Leaves no collective, and new atomics and shared arrays.
inline void lower_collectives(Program& program) {
  const Attendances attendances(program);
  Trace trace(program, program.kernel().where);
  Cloner cloner(program);
  replace_statements(program, [&](Statement& statement, Region& out) {
    if (value_is(program, statement, Category::collective)) {
      trace.reach(statement.where);
      trace.statements.open({});
      const std::uint32_t scope = trace.statements.scope_id();
      statement.value = untyped::expand_collective(Node(program[statement.value]),
                                                   std::exchange(statement.body, {}), cloner,
                                                   attendances[statement.value])
                            .handle()
                            .take();
      trace.statements.leave();
      for (Statement& each : trace.statements.collect(scope)) out.push_back(std::move(each));
    }
    out.push_back(std::move(statement));
  });
  make_accesses_explicit(program);
  check_local_limit(program);  // Each copy of an operation has its own arrays.
}

}  // namespace kiln::detail
