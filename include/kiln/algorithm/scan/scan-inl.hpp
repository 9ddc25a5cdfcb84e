// The kernels of scans. Except for large values, they read and write every element once.
#pragma once

#include <kiln/algorithm/scan.hpp>
#include <kiln/algorithm/scan/look_back.hpp>
#include <kiln/array/copy.hpp>

namespace kiln::detail {
namespace untyped {

/// Scans each line of an input into the same line of `output`.
class Scan {
 public:
  /// `inspected` is the operation's, from `inspect_operation`.
  Scan(const Lines& lines, const AnyView& output, const AnyScan& scan,
       const ParallelLoop& inspected)
      : lines_(lines), output_(output), scan_(scan), type_(*scan.op.type), inspected_(inspected) {}

  void run() const {
    if (wants_core_plans()) return run_on_cores();
    if (is_large_value(type_)) return run_in_memory();
    const std::size_t value_bytes = std::max(type_.size, sizeof(int));  // In registers.
    const int width = lines_.vector_width(value_bytes);
    if (!lines_.is_one_line()) {
      const Index count = lines_.count();
      if (lines_.length() <= serial_length || (count >= serial_lines && lines_.are_interleaved())) {
        return lines_.launch(
            key(Stage::by_threads), {.name = name()}, cover(count, {}, lines_.where),
            {output_.argument(), {&count}, {scan_.init}}, [&] { record_by_threads(); });
      }
      if (lines_.length() <= most_threads * width) return run_by_blocks(1, width);
    }
    run_by_blocks(std::max(thread_bytes / (width * static_cast<int>(value_bytes)), 1), width);
  }

 private:
  static constexpr int most_threads = 256;
  static constexpr int min_blocks = 3;
  static constexpr int thread_bytes = 192;   ///< Of values that a thread keeps in registers.
  static constexpr int serial_length = 16;   ///< What one thread scans faster than a warp.
  static constexpr int serial_lines = 8192;  ///< Enough to fill a device with a thread for each.

  enum class Stage {
    by_blocks,
    by_threads,
    load_rows,
    store_rows,
    total_parts,
    join_parts,
    scan_parts
  };

  bool is_exclusive() const { return scan_.init != nullptr; }
  const char* name() const { return is_exclusive() ? "exclusive_scan" : "inclusive_scan"; }
  std::array<int, 3> key(Stage stage, int vectors = 0) const {
    return {static_cast<int>(stage), is_exclusive(), vectors};
  }

  Span output_parameter() const {
    return span_parameter(*output_.type, static_cast<int>(output_.rank()));
  }
  Value init_parameter() const { return is_exclusive() ? parameter(type_) : zero(type_); }
  Value to_output(const Value& total) const { return value_of(scan_.to_output(node_of(total))); }

  void run_by_blocks(int vectors, int width) const {
    const Index shares = blocks_for(lines_.length(), vectors * width);
    const int threads = whole_warps(shares, most_threads);
    const Index tiles = blocks_for(shares, threads);
    const int tile_count = static_cast<int>(tiles);
    const AnyArray status = TileStatus::allocate(type_, lines_.count(), tiles, lines_.where);
    const bool has_vectors = lines_.has_vectors(width) && Lines::is_aligned(output_, width);
    lines_.launch(
        key(Stage::by_blocks, vectors),
        {.name = name(), .max_threads = most_threads, .min_blocks = min_blocks},
        {.grid = lines_.count() * tiles, .block = threads, .origin = {lines_.where}},
        {output_.argument(), status.argument(), {&tile_count}, {&has_vectors}, {scan_.init}},
        [&] { record_by_blocks(vectors, width); });
  }

  /// A block for each tile of each line.
  void record_by_blocks(int vectors, int width) const {
    const Span output = output_parameter(), status = span_parameter(types::u64, 2);
    const Value tiles = parameter(types::i32), has_vectors = parameter(types::boolean);
    const Value init = init_parameter();
    // Lines vary fastest, so that interleaved ones meet in the cache.
    const Value count = lines_.is_one_line() ? Value(1) : as_int(status.extent(0));
    const Value number = block_idx() % count, tile = block_idx() / count;
    const Line line(lines_, number);
    const PaddedOperation op{scan_.op, !tolerates_padding(inspected_)};
    const Value start = as_index(tile) * (block_dim() * (vectors * width));
    const Value full_warps =
        as_int(min((line.size() - start) / (warp_size * vectors * width), warp_size));
    const LookBack look_back(op, status.row(number), tile, tiles);
    const Share share = Share::striped(start, vectors, width);
    const Value is_full = has_vectors && share.lies_within(line);

    // Places past the end of the line get padding, since the operation need have no identity.
    const Span values = local(type_, {vectors, width});
    const auto load_one = [&](const Value& vector, const Value& k) {
      values(vector, k) = line.padded(share.position(vector, k));
    };
    if_(is_full, [&] { share.load(line, values); }, [&] { share.for_each_index(load_one); });

    if (is_exclusive())
      if_(share.first == 0, [&] { values(0, 0) = apply(op, init, values(0, 0)); });
    const Value before = look_back.before_warp(scan_warp(values, op, share, line),
                                               most_threads / warp_size, full_warps);
    const Value has_before = tile > 0 || thread_idx() >= warp_size;
    if_(has_before, [&] {
      share.for_each_index([&](const Value& vector, const Value& k) {
        values(vector, k) =
            op.when(share.position(vector, k) < line.size(), before, values(vector, k));
      });
    });
    if (is_exclusive())
      if_(thread_idx() % warp_size == 0, [&] { values(0, 0) = select(has_before, before, init); });

    const auto store_vectors = [&] {
      for (const Value vector : range(vectors).unroll()) {
        line.store(output, share.position(vector), width,
                   [&](int k) { return to_output(values(vector, k)); });
      }
    };
    if_(is_full, store_vectors, [&] {
      share.for_each_index([&](const Value& vector, const Value& k) {
        const Value position = share.position(vector, k);
        if_(position < line.size(),
            [&] { line.element(output, position) = to_output(values(vector, k)); });
      });
    });
  }

  /// Scans the values of a warp in place, and returns their total. An exclusive scan leaves the
  /// very first as it is.
  Value scan_warp(const Span& values, const PaddedOperation& op, const Share& share,
                  const Line& line) const {
    const Value lane = thread_idx() % warp_size;
    const int last = share.width - 1;
    Value total = zero(type_);
    for (const Value vector : range(share.vectors).unroll()) {
      const auto is_real = [&](int k) { return share.position(vector, k) < line.size(); };
      const Span own = values.row(vector);
      for (int k = 1; k <= last; ++k) own[k] = op.when(is_real(k), own[k - 1], own[k]);
      Value scanned = scan_lanes(own[last], op, is_real(last));
      if_(vector > 0, [&] { scanned = op.when(is_real(last), total, scanned); });
      const Value below = shuffle(Op::shfl_up, scanned, 1);
      const Value before = select(lane == 0, total, below);
      total = shuffle(Op::shfl, scanned, warp_size - 1);

      for (int k = last; is_exclusive() && k > 0; --k) own[k] = own[k - 1];
      if_(vector > 0 || lane > 0, [&] {
        for (int k = 0; k <= last; ++k)
          own[k] = is_exclusive() && k == 0 ? Value(before) : op.when(is_real(k), before, own[k]);
      });
    }
    return total;
  }

  /// A thread for each line.
  void record_by_threads() const {
    constexpr int batch = 8;  // Read together, since a read cannot pass a write to the same array.
    const Span output = output_parameter();
    const Value count = parameter(types::i64);
    Value total = init_parameter();
    const Value number = global_id();
    return_if(number >= count);
    const Line line(lines_, number);
    const Span values = local(type_, {batch});
    for (const Value start : range(0, line.size(), batch)) {
      for (const Value k : range(batch).unroll()) values[k] = line.padded(start + k);
      for (const Value k : range(batch).unroll()) {
        if_(start + k < line.size(), [&] {
          Value next = values[k];
          if_(start + k > 0 || is_exclusive(), [&] { next = apply(scan_.op, total, next); });
          line.element(output, start + k) = to_output(is_exclusive() ? total : next);
          total = next;
        });
      }
    }
  }

  /// Each line is cut into parts, with a thread for each. Where there are several, two launches
  /// first find the total up to the end of each. That reads the input twice, so not if that would
  /// show.
  void run_on_cores() const {
    constexpr Index most_parts = 4096, shortest_part = 4096, many_lines = 64;
    const Index count = lines_.count(), length = lines_.length();
    const Index part_length = lines_.has_side_effects()
                                  ? length
                                  : std::max(blocks_for(length, most_parts),
                                             shortest_part * (count >= many_lines ? 16 : 1));
    const Index parts = blocks_for(length, part_length);
    // Neighbouring threads become the lanes of vectors, where their lines are neighbours in memory.
    const Index threads = std::clamp<Index>(
        lines_.are_interleaved() ? count : std::min(shortest_part / length, count), 1,
        most_threads);
    const AnyArray totals = new_array({count, parts - 1}, type_, lines_.where);
    const auto launch = [&](Stage stage, Index launched_parts) {
      const bool writes = stage == Stage::scan_parts;
      lines_.launch(key(stage, lines_.short_length()), {.name = name()},
                    {.grid = {blocks_for(count, threads), launched_parts},
                     .block = threads,
                     .origin = {lines_.where}},
                    {totals.argument(),
                     {&part_length},
                     writes ? output_.argument() : Argument{},
                     {writes ? scan_.init : nullptr}},
                    [&] { record_parts(writes); });
    };
    if (parts > 1) launch(Stage::total_parts, parts - 1);
    if (parts > 2) {
      launch_recorded({.sites = scan_.op.sites},
                      {static_cast<int>(Stage::join_parts), is_exclusive()}, {.name = name()},
                      {.grid = count, .block = 1, .origin = {lines_.where}}, {totals.argument()},
                      [&] {
                        const Span row = span_parameter(type_, 2).row(as_index(block_idx()));
                        for (const Value k : range(1, row.size()))
                          row[k] = apply(scan_.op, row[k - 1], row[k]);
                      });
    }
    launch(Stage::scan_parts, parts);
  }

  /// Unless it `writes` the output, it only finds each part's total. A part's own total is kept
  /// apart from what comes before it, so that small floats are not lost beside a great one.
  void record_parts(bool writes) const {
    const Span totals = span_parameter(type_, 2);
    const Value part_length = parameter(types::i64);
    const Span output = writes ? output_parameter() : totals;
    Value before = writes ? init_parameter() : zero(type_);
    const Value number = lines_.is_one_line() ? Value(Index{0}) : global_id(),
                part = lines_.short_length() != 0 ? Value(Index{0}) : as_index(block_idx(1));
    return_if(number >= totals.extent(0));
    const Line line(lines_, number);
    if_(writes && part > 0, [&] {
      before = is_exclusive() ? apply(scan_.op, before, totals(number, part - 1))
                              : Value(totals(number, part - 1));
    });
    const auto write = [&](const Value& position, Value total) {
      if_(is_exclusive() || part > 0, [&] { total = apply(scan_.op, before, total); });
      line.element(output, position) = to_output(total);
    };

    const Index known = lines_.short_length();
    const Value start = known != 0 ? Value(Index{0}) : part * part_length;
    const Value stop = known != 0 ? Value(known) : min(start + part_length, line.size());
    Value total = line[start];
    if (writes && is_exclusive()) line.element(output, start) = to_output(before);
    if (writes && !is_exclusive()) write(start, total);
    for (const Value k : range(start + 1, stop)) {
      const Value next = line[k];
      if (writes && is_exclusive()) write(k, total);
      total = apply(scan_.op, total, next);
      if (writes && !is_exclusive()) write(k, total);
    }
    if (!writes) totals(number, part) = total;
  }

  /// For large values. Each line is copied to a row of scratch memory, and is scanned there.
  void run_in_memory() const {
    const AnyArray scratch = new_array({lines_.count(), lines_.length()}, type_, lines_.where);
    const Launch each_element = cover(scratch.size(), {}, lines_.where);
    lines_.launch(key(Stage::load_rows), {.name = name()}, each_element, {scratch.argument()}, [&] {
      const Span rows = span_parameter(type_, 2);
      return_if(global_id() >= rows.size());
      const Value row = global_id() / rows.extent(1), place = global_id() % rows.extent(1);
      rows(row, place) = Line(lines_, row)[place];
    });
    scan_rows(scratch);
    lines_.launch(key(Stage::store_rows), {.name = name()}, each_element,
                  {output_.argument(), scratch.argument(), {scan_.init}}, [&] {
                    const Span output = output_parameter(), rows = span_parameter(type_, 2);
                    Value total = init_parameter();
                    return_if(global_id() >= rows.size());
                    const Value row = global_id() / rows.extent(1),
                                place = global_id() % rows.extent(1);
                    if (is_exclusive()) {
                      if_(place > 0, [&] { total = apply(scan_.op, total, rows(row, place - 1)); });
                    } else {
                      total = rows(row, place);
                    }
                    Line(lines_, row).element(output, place) = to_output(total);
                  });
  }

  /// Each thread scans a short run. The last values of the runs are scanned in the same way, and
  /// each is then put in front of the next run's values.
  void scan_rows(const AnyView& rows) const {
    const Index length = rows.extents()[1], runs = blocks_for(length, large_value_run);
    const auto combine_runs = [&](bool adds_earlier) {
      constexpr int not_an_inspection = 1;
      launch_recorded({.sites = scan_.op.sites}, {not_an_inspection, is_exclusive()},
                      {.name = name()}, cover(rows.extents()[0] * runs, {}, lines_.where),
                      {rows.argument(), {&runs}, {&adds_earlier}}, [&] { record_runs(); });
    };
    combine_runs(false);
    if (runs == 1) return;
    AnyView ends = rows;
    ends.slice(1, large_value_run - 1, length / large_value_run, large_value_run);
    scan_rows(ends);
    combine_runs(true);
  }

  /// A thread for each run. It combines each value with the one before it, or given `adds_earlier`
  /// with the last of the run before. Then it skips a run's last value, which has that already.
  void record_runs() const {
    const Span rows = span_parameter(type_, 2);
    const Value runs = parameter(types::i64), adds_earlier = parameter(types::boolean);
    const Value row = global_id() / runs, start = global_id() % runs * large_value_run;
    return_if(row >= rows.extent(0) || (adds_earlier && start == 0));
    const Value first = start + select(adds_earlier, 0, 1);
    const Value stop = min(first + (large_value_run - 1), rows.extent(1));
    for (const Value k : range(first, stop).unroll(1))
      rows(row, k) = apply(scan_.op, rows(row, select(adds_earlier, start, k) - 1), rows(row, k));
  }

  const Lines& lines_;
  const AnyView& output_;
  const AnyScan& scan_;
  const Type& type_;
  const ParallelLoop& inspected_;
};

}  // namespace untyped

KILN_API void scan_input(const AnyView& output, const Input& input, std::span<const Index> extents,
                         AxisSet axes, const AnyScan& scan, SourceLocation where) {
  untyped::Lines lines(input, extents, where);
  if (!std::ranges::equal(extents, output.extents())) {
    fail<ShapeError>(where, {"cannot scan the shape ", describe(extents), " into the shape ",
                             describe(output.extents()), ". The shapes must be equal"});
  }
  if (output.size() == 0) return;
  const Index length = length_along(axes, extents);
  const auto inspected = inspect_operation(scan.op, length - 1, where);
  const bool is_staged =
      captures_may_reach(*inspected, output.ref()) || lines.may_alias(output, true);
  const AnyArray staged = is_staged ? AnyArray(output, where) : AnyArray();
  AnyView to = is_staged ? staged : output;
  lines.depend_on(scan.op);
  lines.choose_axes(axes, &to);
  untyped::Scan(lines, to, scan, *inspected).run();
  if (is_staged) copy_views(output, staged, where);
}

}  // namespace kiln::detail
