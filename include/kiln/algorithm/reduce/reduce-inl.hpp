// The kernels of all reductions.
//
// Each line is cut into parts, and a second launch reduces the states of those. The cuts depend
// only on the shape, the strides and the kind of device, so floating-point results are the same
// from run to run.
#pragma once

#include <kiln/algorithm/lines/line.hpp>
#include <kiln/algorithm/reduce.hpp>
#include <kiln/launch/limits.hpp>

namespace kiln::detail {
namespace untyped {

/// One launch of a reduction, and those that follow it.
class Reduction {
 public:
  /// The first launch reads elements. Each later one reads the states that the one before it left.
  Reduction(const Lines& lines, const AnyReducer& reducer, const AnyView& results, bool is_first)
      : lines_(lines), reducer_(reducer), results_(results), is_first_(is_first) {}

  void run() const {
    const Index count = lines_.count(), length = std::max<Index>(lines_.length(), 1);
    if (is_large_value(state_type())) {
      const Index part_length =
          std::max<Index>(blocks_for(length, blocks_for(large_threads, count)), large_value_run);
      const Index parts = blocks_for(length, part_length);
      return launch(Strategy::large_states, cover(count * parts, {}, lines_.where), part_length,
                    parts);
    }
    if (wants_core_plans()) return run_on_cores(count, length);
    const bool is_serial =
        count >= warp_size && (length <= serial_length || (is_first_ && lines_.are_interleaved()));
    const int share = vectors * lines_.vector_width();
    // Many lines keep the device busy with one warp each, which spares them most barriers.
    const Index tiles_each = count >= wanted_blocks ? 4 : 1;
    const int threads =
        whole_warps(is_serial ? count : blocks_for(length, tiles_each * share), most_threads);
    const Index step = is_serial ? serial_length : threads * share;
    const Index most_parts =
        is_first_ ? blocks_for(is_serial ? serial_threads : wanted_blocks, count) : 1;
    const Index part_length = blocks_for(blocks_for(length, step), most_parts) * step;
    const Index parts = blocks_for(length, part_length);
    const Index blocks = is_serial ? blocks_for(count, threads) : count;
    launch(is_serial ? Strategy::by_threads : Strategy::by_blocks,
           {.grid = {blocks, parts}, .block = threads, .origin = {lines_.where}}, part_length,
           parts);
  }

 private:
  static constexpr int most_threads = 512;
  static constexpr int vectors = 4;         ///< That a thread has in flight.
  static constexpr int serial_length = 32;  ///< What one thread reduces faster than a warp.
  /// About how many parts each `Strategy` cuts all the lines into.
  static constexpr int wanted_blocks = 8192, serial_threads = 1 << 18, large_threads = 1 << 16;

  enum class Strategy {
    by_blocks,     ///< A block for each part. The grid is lines by parts.
    by_threads,    ///< A thread for each part. Neighbours take neighbouring lines.
    large_states,  ///< A thread for each part. Neighbours take neighbouring parts.
    /// As `by_blocks`, for the CPU device. In each trip, the threads take one element each, and so
    /// become the lanes of vectors.
    by_lanes
  };

  void run_on_cores(Index count, Index length) const {
    constexpr Index run = 256, most_parts = 8192;  // A run is what one thread adds up at least.
    const bool are_interleaved = count >= warp_size && lines_.are_interleaved();
    const bool by_lanes = reducer_.commutes && !are_interleaved && length > run / 2;
    const Index threads = by_lanes ? power_for(length / 4, most_threads)
                                   : blocks_for(count, blocks_for(count, most_threads));
    const Index step = by_lanes ? threads * run : are_interleaved ? run / 4 : run;
    const Index wanted_parts =
        is_first_ ? std::min(blocks_for(serial_threads, count), most_parts) : 1;
    const Index part_length = blocks_for(blocks_for(length, step), wanted_parts) * step;
    const Index parts = blocks_for(length, part_length);
    launch(by_lanes ? Strategy::by_lanes : Strategy::by_threads,
           {.grid = {by_lanes ? count : blocks_for(count, threads), parts},
            .block = threads,
            .origin = {lines_.where}},
           part_length, parts);
  }

  static bool has_line_in_each_block(Strategy strategy) {
    return strategy == Strategy::by_blocks || strategy == Strategy::by_lanes;
  }

  const Type& state_type() const { return *reducer_.combine.type; }

  void launch(Strategy strategy, const Launch& threads, Index part_length, Index parts) const {
    const Index count = lines_.count();
    const bool is_large = strategy == Strategy::large_states,
               by_blocks = has_line_in_each_block(strategy);
    const bool has_vectors = lines_.has_vectors(lines_.vector_width());
    AnyArray states = new_array({count, parts > 1 ? parts : 0}, state_type(), lines_.where);
    // A core writes and reads the states of neighbouring lines as vectors.
    if (strategy == Strategy::by_threads && parts > 1 && count > 1 && wants_core_plans())
      states.strides()[0] = 1, states.strides()[1] = count;
    KernelOptions options{.name = reducer_.name};
    if (!is_large) options.max_threads = most_threads;
    lines_.launch({static_cast<int>(strategy), reducer_.extra != nullptr, lines_.short_length()},
                  options, threads,
                  {{&part_length},
                   {is_large ? &parts : nullptr},
                   {by_blocks ? &has_vectors : nullptr},
                   {by_blocks ? nullptr : &count},
                   states.argument(),
                   results_.argument(),
                   {reducer_.extra}},
                  [&] { record(strategy); });
    if (parts == 1) return;
    if (lines_.is_one_line()) states.set_rank(1);
    Lines rest(states, reducer_.combine.sites, lines_.where);
    rest.choose_axis(1);
    Reduction(rest, reducer_, results_, false).run();
  }

  /// The kernel writes `states(line, part)`, or `results[line]` if `states` has no columns.
  void record(Strategy strategy) const {
    const bool is_large = strategy == Strategy::large_states,
               by_blocks = has_line_in_each_block(strategy);
    const Value part_length = parameter(types::i64);
    const Value parts = is_large ? parameter(types::i64) : Value(1);
    const Value has_vectors = by_blocks ? parameter(types::boolean) : Value(false);
    const Value count = by_blocks ? Value(0) : parameter(types::i64);
    const Span states = span_parameter(state_type(), 2),
               results = span_parameter(*results_.type, 1);
    const Value extra = reducer_.extra != nullptr ? parameter(*reducer_.extra_type) : Value(0);

    const Value number = by_blocks              ? as_index(block_idx())
                         : is_large             ? global_id() / parts
                         : lines_.is_one_line() ? Value(Index{0})
                                                : global_id();
    const Value part = is_large ? global_id() % parts : as_index(block_idx(1));
    if (!by_blocks) return_if(number >= count);
    const Line line(lines_, number);
    const Index known = is_large ? 0 : lines_.short_length();
    const Value start = known != 0 ? Value(Index{0}) : part * part_length;
    const Value stop = known != 0 ? Value(known) : min(start + part_length, line.size());
    Value total = value_of(reducer_.identity());
    const auto deliver = [&](const Value& state) {
      const auto finish = [&] {
        results[number] = value_of(reducer_.finish(node_of(state), node_of(extra)));
      };
      if_(states.extent(1) == 0, finish, [&] { states(number, part) = state; });
    };
    if (by_blocks) {
      const Value state = strategy == Strategy::by_lanes
                              ? reduce_in_lanes(total, line, start, stop)
                              : reduce_in_block(total, line, start, stop, has_vectors);
      return if_(thread_idx() == 0, [&] { deliver(state); });
    }
    for (const Value k : range(start, stop).unroll(is_large ? 1 : 8)) add(total, line[k], k);
    deliver(total);
  }

  void add(Value& total, const Value& element, const Value& position) const {
    const Value state =
        is_first_ ? value_of(reducer_.lift(node_of(element), node_of(position))) : Value(element);
    total = apply(reducer_.combine, total, state);
  }

  Value block_total(const Value& own) const {
    return collective(Op::block_reduce, own, [&](const Value& a, const Value& b) {
      return apply(reducer_.combine, a, b);
    });
  }

  Value reduce_in_lanes(Value& total, const Line& line, const Value& start,
                        const Value& stop) const {
    for (const Value k : range(start + thread_idx(), stop, block_dim())) add(total, line[k], k);
    return block_total(total);
  }

  Value reduce_in_block(Value& total, const Line& line, const Value& start, const Value& stop,
                        const Value& has_vectors) const {
    const int width = lines_.vector_width();
    for (const Value tile : range(start, stop, block_dim() * (vectors * width))) {
      const Share share =
          (reducer_.commutes ? Share::striped : Share::blocked)(tile, vectors, width);
      Value own = value_of(reducer_.identity());
      share.for_each(line, has_vectors, [&](const Value& element, const Value& position) {
        add(own, element, position);
      });
      if (!reducer_.commutes) own = block_total(own);
      total = apply(reducer_.combine, total, own);
    }
    return reducer_.commutes ? block_total(total) : Value(total);
  }

  const Lines& lines_;
  const AnyReducer& reducer_;
  const AnyView& results_;
  bool is_first_;
};

}  // namespace untyped

KILN_API void reduce_input(const AnyView& results, const Input& input,
                           std::span<const Index> extents, int axis, const AnyReducer& reducer,
                           SourceLocation where) {
  untyped::Lines lines(input, extents, where);
  if (reducer.user_op.trace != nullptr)
    inspect_operation(reducer.user_op, std::max<Index>(lines.size() - results.size(), 0), where);
  if (results.size() == 0) return;
  lines.depend_on(reducer.combine);
  lines.choose_axis(axis);
  AnyView flat = results;
  merge_axes(flat, {}, AxisOrder::kept);
  untyped::Reduction(lines, reducer, flat, true).run();
}

}  // namespace kiln::detail
