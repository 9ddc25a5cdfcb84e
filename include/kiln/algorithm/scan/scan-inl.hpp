// Chooses the plan of a scan, and has the kernels in which a thread works alone.
#pragma once

#include <kiln/algorithm/expression/separate_outputs.hpp>
#include <kiln/algorithm/scan/tiles.hpp>

namespace kiln::detail {
namespace untyped {

/// Scans each line of an input into the same line of the output.
class Scan {
 public:
  /// `inspected` comes from `inspect_operation`. With `scans_totals`, the input is the totals of
  /// another scan's parts, which are too few to be cut up again.
  Scan(const ScanWork& work, const ParallelLoop& inspected, bool scans_totals = false)
      : work_(work),
        lines_(work.lines),
        scan_(work.scan),
        type_(work.type()),
        inspected_(inspected),
        scans_totals_(scans_totals) {}

  void run() const {
    constexpr Index lines_to_fill_gpu = 1 << 16, short_length = 64, least_neighbours = 16;
    if (wants_core_plans()) return run_on_cores();
    if (is_large_value(type_)) return run_in_memory();
    const bool is_general = lines_.is_general();
    if (!is_general) match_layouts();
    const bool reads_columns = lines_.are_interleaved(),
               writes_columns = lines_.are_interleaved(work_.output);
    // The general plan's tiles have no columns, so fewer lines repay a thread for each.
    const Index enough_lines = is_general ? lines_to_fill_gpu / 64 : lines_to_fill_gpu;
    if (!lines_.is_one_line() &&
        rehearse_both(reads_columns && writes_columns && lines_.neighbours() >= least_neighbours &&
                      (lines_.count() >= enough_lines || lines_.length() <= short_length))) {
      const int batch = type_.size > 8 || (lines_.length() <= 12 && !is_general)
                            ? 4
                            : 64 / static_cast<int>(std::max(type_.size, sizeof(int)));
      return run_in_parts(lines_.length(), whole_warps(lines_.count(), most_threads), batch);
    }
    scan_by_tiles(
        work_,
        !is_general && (reads_columns || writes_columns) && std::cmp_less(type_.size, sector_bytes),
        !tolerates_padding(inspected_));
  }

 private:
  static constexpr int most_threads = 256;

  bool is_exclusive() const { return work_.is_exclusive(); }
  const char* name() const { return work_.name(); }

  /// Where one side has rows and the other columns, a copy and a scan in place are faster than
  /// scattered accesses.
  void match_layouts() const {
    AnyView& leaf = lines_.input.leaves[0];
    const bool fits_output = lines_.input.leaves.size() == 1 && leaf.kind == AnyView::Kind::array &&
                             leaf.type == work_.output.type;
    if (!fits_output || lines_.are_interleaved() == lines_.are_interleaved(work_.output)) return;
    copy_views(work_.output, leaf, lines_.where);
    leaf = work_.output;
    work_.lines.choose_axes(every_axis << (lines_.rank() - lines_.inner()), &work_.output);
  }

  void run_on_cores() const {
    constexpr Index most_parts = 4096, shortest_part = 4096, many_lines = 64;
    const Index count = lines_.count(), length = lines_.length();
    const Index part_length = lines_.has_side_effects()
                                  ? length
                                  : std::max(blocks_for(length, most_parts),
                                             shortest_part * (count >= many_lines ? 16 : 1));
    // Neighbouring threads become the lanes of vectors, where their lines are neighbours in memory.
    const Index threads = std::clamp<Index>(
        lines_.are_interleaved() ? count : std::min(shortest_part / length, count), 1,
        most_threads);
    run_in_parts(part_length, threads, 1, !lines_.has_side_effects() && !scans_totals_);
  }

  /// Each line is cut into parts, with a thread for each. Where there are several, it first finds
  /// and scans their totals, and so reads the input twice.
  void run_in_parts(Index part_length, Index threads, int batch,
                    bool may_have_parts = false) const {
    const Index count = lines_.count();
    Index parts = blocks_for(lines_.length(), part_length);
    // Three parts take every kernel that any length could.
    if (may_have_parts && is_rehearsal() && lines_.is_general()) parts = 3;
    const AnyArray totals = new_array({parts - 1, count}, type_, lines_.where);
    const auto launch = [&](ScanStage stage, Index launched_parts) {
      work_.launch(stage, lines_.short_length() << 8 | batch,
                   {.max_threads = most_threads, .min_blocks = type_.size <= 8 ? 4 : 0},
                   {.grid = {blocks_for(count, threads), launched_parts},
                    .block = threads,
                    .origin = {lines_.where}},
                   {totals.argument(), Argument{&part_length}},
                   [&] { record_parts(stage == ScanStage::scan_parts, batch); });
    };
    if (parts > 1) launch(ScanStage::total_parts, parts - 1);
    if (parts > 2) {
      AnyView from = totals, to = totals;
      Lines columns(from, scan_.op.sites, lines_.where);
      columns.choose_axes(0b01, &to);
      const AnyScan plain{scan_.op, [](NodeId total) { return total; }};
      Scan({columns, to, plain, nullptr}, inspected_, true).run();
    }
    launch(ScanStage::scan_parts, parts);
  }

  /// Without `writes`, the kernel only finds each part's total. A part's own total is kept
  /// apart from what comes before it, so that small floats are not lost beside a great one. It
  /// reads `batch` elements together, since a read cannot pass a write to the same array.
  void record_parts(bool writes, int batch) const {
    const Span totals = span_parameter(type_, 2);
    const Value part_length = parameter(types::i64);
    const ScanWriter writer(work_);
    const Index known = lines_.short_length();
    const Value number = lines_.is_one_line() ? Value(Index{0}) : global_id();
    const Value part = known != 0 ? Value(Index{0}) : as_index(block_idx(1));
    return_if(number >= totals.extent(1));
    const Line line(lines_, number);
    Value before = writer.init, total = zero(type_);
    if_(writes && part > 0, [&] {
      before = is_exclusive() ? apply(scan_.op, before, totals(part - 1, number))
                              : Value(totals(part - 1, number));
    });
    const auto write = [&](const Value& position) {
      Value whole = total;
      if_(is_exclusive() || part > 0, [&] { whole = apply(scan_.op, before, whole); });
      writer.write(line, position, whole);
    };
    const auto add = [&](const Value& position, const Value& element, const Value& is_first) {
      if (writes && is_exclusive())
        if_(is_first, [&] { writer.write(line, position, before); }, [&] { write(position); });
      if_(is_first, [&] { total = element; }, [&] { total = apply(scan_.op, total, element); });
      if (writes && !is_exclusive()) write(position);
    };

    const Value start = known != 0 ? Value(Index{0}) : part * part_length;
    const Value stop = known != 0 ? Value(known) : min(start + part_length, line.size());
    if (batch == 1) {
      add(start, value_of(Builder::current().snapshot(node_of(line[start]))), true);
      for (const Value k : range(start + 1, stop))
        add(k, value_of(Builder::current().snapshot(node_of(line[k]))), false);
    } else {
      const Span values = local(type_, {batch});
      for (const Value first : range(start, stop, batch).unroll(1)) {
        const Value left = as_int(min(stop - first, batch));
        for (const Value k : range(batch).unroll()) {
          values[k] = zero(type_);
          if_(k < left, [&] { values[k] = line[first + k]; });
        }
        for (const Value k : range(batch).unroll())
          if_(k < left, [&] { add(first + k, values[k], k == 0 && first == start); });
      }
    }
    if (!writes) totals(part, number) = total;
  }

  /// For large values. Each line is copied to a row of scratch memory, and is scanned there.
  void run_in_memory() const {
    const AnyArray scratch = new_array({lines_.count(), lines_.length()}, type_, lines_.where);
    const Launch each_element = cover(scratch.size(), {}, lines_.where);
    lines_.launch({static_cast<int>(ScanStage::load_rows)}, {.name = name()}, each_element,
                  {scratch.argument()}, [&] {
                    const Span rows = span_parameter(type_, 2);
                    return_if(global_id() >= rows.size());
                    const Value row = global_id() / rows.extent(1),
                                place = global_id() % rows.extent(1);
                    rows(row, place) = Line(lines_, row)[place];
                  });
    scan_rows(scratch);
    work_.launch(ScanStage::store_rows, 0, {}, each_element, {scratch.argument()}, [&] {
      const Span rows = span_parameter(type_, 2);
      const ScanWriter writer(work_);
      Value total = writer.init;
      return_if(global_id() >= rows.size());
      const Value row = global_id() / rows.extent(1), place = global_id() % rows.extent(1);
      if (is_exclusive()) {
        if_(place > 0, [&] { total = apply(scan_.op, total, rows(row, place - 1)); });
      } else {
        total = rows(row, place);
      }
      writer.write(Line(lines_, row), place, total);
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

  const ScanWork& work_;
  const Lines& lines_;
  const AnyScan& scan_;
  const Type& type_;
  const ParallelLoop& inspected_;
  bool scans_totals_;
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
  const StagedOutput to(output, is_staged, true, where);
  lines.depend_on(scan.op);
  lines.plan([&](untyped::Lines& own) {
    AnyView merged = to;
    own.choose_axes(axes, &merged);
    untyped::Scan({own, merged, scan, nullptr}, *inspected).run();
  });
  to.copy_back();
}

KILN_API void reduce_runs(AnyView values_out, AnyRuns runs, const Input& input,
                          std::span<const Index> extents, const AnyScan& scan,
                          SourceLocation where) {
  untyped::Lines lines(input, extents, where);
  const Index room = std::min(values_out.size(), runs.keys_out.size());
  AnyView keys_out = runs.keys_out;
  keys_out.slice(0, 0, room);
  values_out.slice(0, 0, room);
  require_separate_outputs(keys_out.ref(), values_out.ref(), 1, "the two outputs of reduce_by_key",
                           where);
  if (room != 0 && keys_out.data() == values_out.data())
    fail<ShapeError>(
        where,
        {"reduce_by_key got one array as both outputs. Give the keys and the values one each"});
  if (lines.size() == 0) return zero_bytes(runs.count.target(), runs.count.size_bytes());
  const auto inspected = inspect_operation(scan.op, 0, where);
  const auto is_read = [&](const AnyView& output) {
    return captures_may_reach(*inspected, output.ref()) || lines.may_alias(output, false);
  };
  StagedOutput keys(keys_out, is_read(keys_out), false, where),
      values(values_out, is_read(values_out), false, where);
  runs.keys_out = keys;
  lines.depend_on(scan.op);
  lines.plan([&](untyped::Lines& own) {
    own.choose_axes(every_axis);
    untyped::Scan({own, values, scan, &runs}, *inspected).run();
  });
  keys.copy_back();
  values.copy_back();
}

}  // namespace kiln::detail
