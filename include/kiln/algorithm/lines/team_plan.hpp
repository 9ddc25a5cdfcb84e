// Chooses the threads that share each line, and how they read it.
//
// The order of a sum of floats depends only on types, shapes, strides and the kind of device.
#pragma once

#include <kiln/algorithm/lines/batch.hpp>
#include <kiln/launch/limits.hpp>

namespace kiln::detail::untyped {

/// The threads that share one part of one line are a team, and each of them is a lane.
enum class TeamKind : std::uint8_t {
  row,     ///< The block is lanes by lines. Lanes are a power of two, or whole warps.
  column,  ///< The block is neighbouring lines by lanes by more lines.
  /// For the CPU device: the block is the team, whose lanes become those of vectors.
  core,
  thread,  ///< Each thread has a line to itself.
  /// For large values, which stay in memory: each thread has one part of a line.
  thread_by_parts
};

inline bool is_one_thread(TeamKind kind) {
  return kind == TeamKind::thread || kind == TeamKind::thread_by_parts;
}

struct TeamPlan {
  TeamKind kind;
  Dim3 block;
  int runs = 1;  ///< The runs that a lane has in flight.
  RunShape run{};
  /// Whether lines may start or end inside a vector. Those elements are then read singly.
  bool has_edges = false;
  Index parts = 1;  ///< Of each line.
  Index part_length = 0;
  /// Whether the edges follow from the lead's address, and not only from its strides. Vectors then
  /// serve at any address, but the order of the elements depends on the address.
  bool follows_address = false;

  bool reads_batches() const { return kind == TeamKind::row || kind == TeamKind::column; }
  Index lanes() const {
    return kind == TeamKind::column ? block.y : is_one_thread(kind) ? 1 : block.x;
  }

  Launch launch(const Lines& lines) const {
    if (kind == TeamKind::thread_by_parts) return cover(lines.count() * parts, {}, lines.where);
    return {.grid = {blocks_for(lines.count() / run.lines(), volume(block) / lanes()), parts},
            .block = block,
            .origin = {lines.where}};
  }

  LeafReads reads(const Lines& lines) const {
    return {lines, run, follows_address ? lines.skew(run.width) : 0};
  }

  /// What a kernel depends on.
  int key() const {
    return static_cast<int>(kind) | int{has_edges} << 3 | runs << 4 | run.width << 12 |
           int{follows_address} << 20;
  }
};

/// What the work on each line allows.
struct LineWork {
  const Type* widest_state;
  bool commutes;
  bool may_split;         ///< Whether another launch may combine the parts of a line.
  bool is_exact = false;  ///< Whether no order could change a result.
};

class TeamPlanner {
 public:
  /// The largest block on a GPU, and the largest that keeps whole lines in registers.
  static constexpr int most_threads = 512;
  static constexpr int most_threads_in_registers = most_block_threads;
  /// A lane counts its place in a part as an `int`.
  static constexpr Index longest_part = Index{1} << 30;

  /// Each thread of a column's block keeps a state in shared memory.
  static int most_column_threads(const Type& state) {
    return state.size > 32 ? usual_threads : most_threads;
  }

  TeamPlanner(const Lines& lines, const LineWork& work)
      : lines_(lines),
        work_(work),
        count_(lines.count()),
        length_(std::max<Index>(lines.length(), 1)) {}

  TeamPlan plan() const {
    if (is_large_value(*work_.widest_state)) return for_large_values();
    if (wants_core_plans()) return for_cores();
    return of_several_lines(lines_.are_interleaved()) ? for_columns() : for_rows();
  }

  /// A plan in which whole blocks of `threads` take parts of the lines, about `blocks` in all.
  TeamPlan for_blocks(int threads, Index blocks) const {
    TeamPlan plan = reading_rows();
    plan.block = threads;
    return split(plan, blocks_for(blocks, count_), Index{threads} * plan.run.width);
  }

  /// A plan in which a single batch of runs holds a whole line, if a block has the registers.
  std::optional<TeamPlan> in_registers() const {
    constexpr int most_elements = 32, most_bytes = 128;
    if (is_large_value(*work_.widest_state) || wants_core_plans() || lines_.are_interleaved())
      return {};
    TeamPlan plan = reading_rows();
    // Each edge needs a lane.
    if (plan.has_edges && length_ < 8 * plan.run.width * plan.run.width)
      plan.run.width = has_whole_vectors(plan.run.width) ? plan.run.width : 1;
    const int width = plan.run.width;
    const int most_runs =
        std::clamp(most_bytes / static_cast<int>(lead_bytes()), 1, most_elements) / width;
    const Index vectors = length_ / width;
    int runs = std::min(width > 1 ? 4 : vectors <= 8 * warp_size ? 8 : 16, most_runs);
    while (runs < most_runs && blocks_for(vectors, runs) > (width > 1 ? 256 : 512))
      runs = std::min(2 * runs, most_runs);
    const Index lanes = blocks_for(vectors, runs);
    if (lanes > most_threads_in_registers) return {};
    plan.block = rows_of(lanes <= warp_size ? power_for(lanes, warp_size)
                                            : whole_warps(lanes, most_threads_in_registers));
    // Narrow elements are bound by instructions, which a run that no lane has would waste.
    plan.runs = most_runs == 4 && 3 * plan.lanes() >= vectors ? 3 : runs;
    plan.has_edges = !has_whole_vectors(width);
    plan.part_length = length_;
    return plan;
  }

 private:
  static constexpr int usual_threads = 256;
  static constexpr Index resident_threads = 1 << 18;  ///< About as many as a large GPU holds.

  /// A choice that can hold only if there are several lines.
  bool of_several_lines(bool chosen) const {
    return !lines_.is_one_line() && rehearse_both(chosen);
  }

  Index lead_bytes() const {
    if (lines_.is_general()) return static_cast<Index>(lines_.input.type->size);
    return lines_.lead() ? lines_.input.leaves[*lines_.lead()].element_size() : 4;
  }

  static int runs_in_flight(Index run_bytes) {
    return run_bytes <= 8 ? 8 : run_bytes <= 32 ? 4 : 1;
  }

  bool has_whole_vectors(int width) const {
    return lines_.has_aligned_starts({width}) && lines_.shape().extents().back() % width == 0;
  }

  /// Cuts each line into about `wanted` parts, which are multiples of `step`.
  TeamPlan split(TeamPlan plan, Index wanted, Index step) const {
    const Index parts =
        work_.may_split ? std::max(wanted, blocks_for(length_, longest_part / 2)) : 1;
    plan.part_length = blocks_for(blocks_for(length_, step), parts) * step;
    plan.parts = blocks_for(length_, plan.part_length);
    return plan;
  }

  Dim3 rows_of(Index lanes) const {
    const Index lines = std::min(std::max<Index>(usual_threads / lanes, 1), count_);
    return {lanes, lanes >= warp_size ? lines : round_up(lines, warp_size / lanes)};
  }

  /// How a row's lanes read it, with no block yet.
  TeamPlan reading_rows() const {
    int width = lines_.contiguous_width();
    const bool may_have_edges = lines_.inner() == 1 &&
                                (work_.commutes || lines_.has_aligned_starts({width})) &&
                                (lines_.is_one_line() || length_ >= 8 * width);
    const bool is_shifted = work_.is_exact && lines_.lead() && lines_.skew(width) != 0;
    // One kernel serves a single line of any length.
    const bool has_edges = may_have_edges && width > 1 &&
                           (lines_.is_one_line() || is_shifted || !has_whole_vectors(width));
    if (!has_edges && !has_whole_vectors(width)) width = 1;
    return {.kind = TeamKind::row,
            .block = 1,
            .runs = width > 1 ? std::min(32 / width, 4) : runs_in_flight(lead_bytes()),
            .run = {width},
            .has_edges = has_edges,
            .follows_address = has_edges && work_.is_exact};
  }

  TeamPlan for_rows() const {
    constexpr Index part_bytes = Index{256} * 1024, fewest_blocks = 264, most_blocks = 8192;
    const Index wanted_blocks =
        std::clamp(count_ * length_ * lead_bytes() / part_bytes, fewest_blocks, most_blocks);
    TeamPlan plan = reading_rows();
    const int runs = plan.runs, width = plan.run.width;
    // A few unaligned elements would not repay a team's bookkeeping.
    if (of_several_lines(width == 1 && length_ <= 24 && count_ >= warp_size))
      return split({TeamKind::thread, whole_warps(count_, most_threads)}, 1, 1);

    // Where there is plenty of work, a lane takes several batches, since totals have a cost.
    const Index batches = blocks_for(std::max<Index>(length_ / width, 1), runs);
    const Index each = std::clamp<Index>(count_ * batches / (2 * resident_threads), 1, 4);
    const Index lanes =
        std::max(power_for(batches, warp_size), power_for(blocks_for(batches, each), most_threads));
    const bool is_long = batches > 4 * lanes || count_ * lanes < resident_threads / 4;
    plan.block = rows_of(lanes);
    return split(plan, is_long && batches > 2 * lanes ? blocks_for(wanted_blocks, count_) : 1,
                 lanes * runs * width);
  }

  /// A thread takes several neighbouring lines, where they make aligned vectors.
  RunShape run_across() const {
    if (lines_.is_general()) return {};
    const RunShape run{std::min(lines_.vector_width(), 4), true};
    const bool is_large = count_ * length_ >= run.width * resident_threads;
    const bool has_vectors = lines_.shape().strides()[lines_.axis_of(run)] == 1 &&
                             lines_.neighbours() % run.width == 0 && lines_.has_aligned_starts(run);
    const bool is_shifted = has_vectors && work_.is_exact && lines_.skew(run.width) != 0;
    return is_large && has_vectors && !is_shifted && work_.widest_state->size <= 16 ? run
                                                                                    : RunShape{};
  }

  TeamPlan for_columns() const {
    constexpr Index deepest_block = 64;
    const RunShape run = run_across();
    const Index run_bytes = lead_bytes() * run.width, teams = count_ / run.width,
                neighbours = lines_.neighbours() / run.width;
    const int runs =
        std::min(runs_in_flight(run_bytes), length_ <= 4 && !lines_.is_general() ? 4 : 8);
    const Index wanted = std::max<Index>(
        std::min((run.width > 1 ? 1 : 2) * resident_threads / teams, length_ / runs), 1);
    // With no parts, narrow blocks are the only way to have many lanes.
    const Index threads =
        work_.may_split ? usual_threads : most_column_threads(*work_.widest_state);
    const Index narrowest =
        work_.may_split ? warp_size : std::max<Index>(32 / run_bytes, 8 / run.width);
    const Index across = neighbours <= 2 * narrowest
                             ? neighbours
                             : std::max(threads / power_for(wanted, threads), narrowest);
    const Index lanes = std::min(wanted, threads / across);
    const Index depth =
        std::min({threads / (across * lanes), blocks_for(teams, across), deepest_block});
    return split({TeamKind::column, {across, lanes, depth}, runs, run}, wanted / lanes,
                 lanes * runs);
  }

  TeamPlan for_cores() const {
    constexpr Index run = 256, most_parts = 8192;  // A run is what one thread adds up at least.
    const bool are_interleaved = count_ >= warp_size && lines_.are_interleaved();
    const bool by_lanes = work_.commutes && rehearse_both(!are_interleaved && length_ > run / 2);
    const Index threads = by_lanes ? power_for(length_ / 4, most_threads)
                                   : blocks_for(count_, blocks_for(count_, most_threads));
    return split({by_lanes ? TeamKind::core : TeamKind::thread, threads},
                 std::min(blocks_for(resident_threads, count_), most_parts),
                 by_lanes          ? threads * run
                 : are_interleaved ? run / 4
                                   : run);
  }

  TeamPlan for_large_values() const {
    constexpr Index threads = 1 << 16;
    const Index part_length =
        std::max<Index>(blocks_for(length_, blocks_for(threads, count_)), large_value_run);
    return {.kind = TeamKind::thread_by_parts,
            .block = 1,
            .parts = blocks_for(length_, part_length),
            .part_length = part_length};
  }

  const Lines& lines_;
  LineWork work_;
  Index count_, length_;
};

}  // namespace kiln::detail::untyped
