#pragma once

#include <algorithm>
#include <utility>

#include <kiln/ast/analysis/pointers.hpp>
#include <kiln/ast/builder/control.hpp>
#include <kiln/ast/builder/threads.hpp>
#include <kiln/ast/fold.hpp>
#include <kiln/ast/passes/lower_collectives.hpp>

namespace kiln::detail {

KILN_API NodeId record_position(Op op, int axis, SourceLocation where) {
  const Builder builder = Builder::current(where);
  demand(axis >= 0 && axis <= 2, {},
         {"a grid has no axis ", axis, ". Give 0, 1 or 2, for x, y or z"});
  const Type& type = op == Op::global_id || op == Op::global_size ? types::i64 : types::i32;
  return make_operation(builder.program(), op, type, {}, builder.where(), Axis{axis});
}

KILN_API void record_fence(MemoryScope scope, SourceLocation where) {
  const Builder builder = Builder::current(where);
  builder.perform(make_operation(builder.program(), Op::fence, types::nothing, {}, builder.where(),
                                 Fence{scope, true}));
}

/// A GPU faults on an atomic in local memory, although the CPU device would run it.
inline void refuse_local_atomics(Program& program) {
  const Table is_local = find_local_pointers(program);
  for_each_node(program, [&](NodeId, const Node& node) {
    if (!node.is_atomic() || is_local[node.operands[0]] == 0) return;
    fail<TraceError>(node.where,
                     {"this needs global or shared memory, but it was given an element "
                      "of a local array. No other thread sees that: use plain operators"});
  });
}

KILN_API NodeId address_in_memory(const Handle& target, const Type& pointer, SourceLocation where) {
  const Builder builder = Builder::current(where);
  const NodeId place = target.place();
  demand(!whole_of(builder.program(), place).is(Op::variable), {},
         {"this needs an element of an array, such as x[i], but it was given a "
          "variable. `auto v = x[i]` copies: write `auto& v = x[i]`",
          builder.trace().function() == 0 ? "" : ". Give a device function the span itself"});
  return builder.apply(Op::address, pointer, {place});
}

inline std::uint64_t greatest_value(const Type& integer) {
  return ~std::uint64_t{0} >> (64 - integer.bits() + (integer.is_signed() ? 1 : 0));
}

/// The nearest value of the integer type `to`.
inline NodeId clamp_to(NodeId value, const Type& to) {
  const Builder builder = Builder::current();
  const Type& from = builder.type(value);
  const auto bound = [&](Op extreme, std::uint64_t bits) {
    const Type& type = types::promoted(from);
    Node node{extreme,
              &type,
              {builder.convert(value, type), builder.constant(type, bits)},
              {},
              builder.where()};
    value = fold(builder.program(), node);
  };
  if (greatest_value(from) > greatest_value(to)) bound(Op::min, greatest_value(to));
  if (from.is_signed() && !types::holds_all(to, from))
    bound(Op::max, to.is_signed() ? ~greatest_value(to) : 0);
  return builder.convert(value, to);
}

/// Converts the values in `operands` to the element's type, with the result that the operation's
/// formula has for their true values.
inline void convert_values(Op atomic, NodeIds& operands, const Type& to) {
  const Builder builder = Builder::current();
  const Type& from = builder.type(operands[1]);
  const auto test = [&](Op comparison, NodeId a, NodeId b) {
    return builder.apply(comparison, types::boolean, {a, b});
  };
  const bool is_minimum = atomic == Op::atomic_min || atomic == Op::atomic_nanmin;
  const bool is_extreme = is_minimum || atomic == Op::atomic_max || atomic == Op::atomic_nanmax;
  if (from.is_integer() && (atomic == Op::atomic_inc || atomic == Op::atomic_dec)) {
    // As in C++'s `old >= v`, a limit of -1 is the whole range.
    const Type& bits = types::integer(std::max(from.size, to.size), false);
    operands[1] = clamp_to(builder.convert(operands[1], bits), to);
  } else if (from.is_integer() && is_extreme) {
    operands[1] = clamp_to(operands[1], to);
  } else if (from.is_float() && to.is_integer() && is_extreme) {
    // A NaN is ignored. The conversion saturates, but would make that 0.
    const NodeId value = builder.snapshot(operands[1]);
    const NodeId neutral =
        builder.constant(to, is_minimum ? greatest_value(to) : ~greatest_value(to));
    operands[1] = builder.apply(
        Op::select, to, {test(Op::equal, value, value), builder.convert(value, to), neutral});
  } else if (atomic == Op::atomic_cas && from.is_integer() && from.size > to.size) {
    // No element equals an expected value that is too wide for it. If the low bits match all the
    // same, the swap stores those bits again, and so changes nothing.
    const NodeId expected = builder.snapshot(operands[1]);
    const auto fits = [&](bool is_signed) {
      const NodeId narrow = builder.convert(expected, types::integer(to.size, is_signed));
      return test(Op::equal, builder.convert(narrow, from), expected);
    };
    const NodeId stored = builder.snapshot(builder.convert(operands[2], to));
    operands[1] = builder.convert(expected, to);
    operands[2] = builder.apply(
        Op::select, to,
        {test(Op::logical_or, fits(from.is_signed()), fits(false)), stored, operands[1]});
  }
  for (std::size_t k = 1; k < operands.size(); ++k) operands[k] = builder.convert(operands[k], to);
}

KILN_API NodeId record_atomic(Op atomic, NodeIds operands, AtomicOptions options) {
  const Builder builder = Builder::current();
  builder.on_finish<refuse_local_atomics>();
  const std::memory_order order = options.order;
  const bool is_load = info(atomic).category == Category::atomic_load;
  const bool is_store = info(atomic).category == Category::atomic_store;
  const bool only_acquires =
      order == std::memory_order_acquire || order == std::memory_order_consume;
  if ((is_load && order == std::memory_order_release) || (is_store && only_acquires) ||
      ((is_load || is_store) && order == std::memory_order_acq_rel)) {
    fail<TraceError>(builder.where(),
                     {info(atomic).name, " cannot ", is_load ? "release" : "acquire",
                      ". Its .order is std::memory_order_relaxed, _",
                      is_load ? "acquire" : "release", " or _seq_cst"});
  }
  const Type& element = *builder.type(operands[0]).element;
  if (!is_load) convert_values(atomic, operands, element);
  if (atomic == Op::atomic_cas && element.size == 16) atomic = Op::wide_atomic_cas;
  const NodeId node = make_operation(builder.program(), atomic, is_store ? types::nothing : element,
                                     std::move(operands), builder.where(), options);
  if (order != std::memory_order_relaxed)
    builder.program().nodes[node].effects |= info(Op::fence).effects;
  return builder.perform(node);
}

KILN_API NodeId record_shuffle(Op shuffle, NodeId mask, NodeId value, NodeId lane, int width) {
  const Builder builder = Builder::current();
  const std::int64_t known = builder.known_integer(lane).value_or(-1);
  if (shuffle == Op::shfl || (known >= 0 && known < warp_size)) {
    lane = builder.convert(lane, types::i32);
  } else {
    shuffle = shuffle == Op::shfl_up     ? Op::shfl_up_any
              : shuffle == Op::shfl_down ? Op::shfl_down_any
                                         : Op::shfl_xor_any;
  }
  return builder.perform(
      builder.apply(shuffle, builder.type(value),
                    {mask, value, lane, make_integer(builder.program(), types::i32, width)}));
}

KILN_API NodeId record_collective(Op collective, NodeIds operands, int width,
                                  const Combiner& combiner) {
  struct Lowering final : Hook {
    bool has_state() const override { return false; }
    const char* on_lower(Program& program) const override {
      lower_collectives(program);
      return "lower_collectives";
    }
  };
  const Builder builder = Builder::current();
  builder.state<Lowering>();
  Program& program = builder.program();
  const Type& type = builder.type(operands[1]);
  const NodeId left = make_variable(program, {&type, Role::operand});
  const NodeId right = make_variable(program, {&type, Role::operand});
  const NodeId combined = make_variable(program, {&type, Role::operand});
  const Collective attribute{program[left].variable(), static_cast<std::uint8_t>(width),
                             combiner.is_plus};
  const NodeId value =
      make_operation(program, collective, type, std::move(operands), builder.where(), attribute);
  const NodeId result = make_variable(program, {&type, Role::temporary});
  ScopedArm region(
      builder.trace().record({.kind = Statement::Kind::declare, .target = result, .value = value}),
      Arm::body);
  builder.assign(combined, combiner.combine(left, right));
  region.close();
  return result;
}

}  // namespace kiln::detail
