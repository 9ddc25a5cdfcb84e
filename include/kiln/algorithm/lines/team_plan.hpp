// Chooses the threads that share each line, and how they read it.
//
// A plan depends only on types, shapes, strides and the kind of device. So does the order of a sum.
#pragma once

#include <kiln/algorithm/lines/lines.hpp>
#include <kiln/launch/limits.hpp>

namespace kiln::detail::untyped {

/// The threads that share one part of one line are a team, and each of them is a lane.
enum class TeamKind : std::uint8_t {
  row,     ///< The block is lanes by lines. They are a power of two, or whole warps.
  column,  ///< The block is neighbouring lines by lanes by more lines.
  /// For the CPU device: the block is the team, whose lanes become those of vectors.
  core,
  thread,  ///< Each thread has a line to itself.
  /// Likewise, but neighbours take neighbouring parts. They leave large values in memory.
  thread_by_parts
};

struct TeamPlan {
  TeamKind kind;
  Dim3 block;
  int runs = 1;   ///< That a lane has in flight.
  int width = 1;  ///< The neighbouring elements in each run.
  /// Whether lines may start or end inside a vector. Those elements are then read singly.
  bool has_edges = false;
  Index parts = 1;  ///< Of each line.
  Index part_length = 0;

  bool reads_batches() const { return kind == TeamKind::row || kind == TeamKind::column; }
  Index lanes() const {
    return kind == TeamKind::column ? block.y : kind <= TeamKind::core ? block.x : 1;
  }

  Launch launch(const Lines& lines) const {
    if (kind == TeamKind::thread_by_parts) return cover(lines.count() * parts, {}, lines.where);
    return {.grid = {blocks_for(lines.count(), volume(block) / lanes()), parts},
            .block = block,
            .origin = {lines.where}};
  }

  /// What a kernel depends on.
  int key() const { return static_cast<int>(kind) | int{has_edges} << 3 | runs << 4 | width << 12; }
};

/// What the work on each line allows.
struct LineWork {
  const Type* widest_state;
  bool commutes;
  bool may_split;  ///< Whether another launch may combine the parts of a line.
};

class TeamPlanner {
 public:
  /// Of a block on a GPU, unless it keeps whole lines in registers.
  static constexpr int most_threads = 512;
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
    return lines_.are_interleaved() ? for_columns() : for_rows();
  }

  /// One in which a single batch of runs holds a whole line, if a block has the registers.
  std::optional<TeamPlan> in_registers() const {
    constexpr int most_elements = 32, most_bytes = 128, most_lanes = 1024;
    if (is_large_value(*work_.widest_state) || wants_core_plans() || lines_.are_interleaved())
      return {};
    const int vector = vector_width(), width = has_whole_vectors(vector) ? vector : 1;
    const int most_runs =
        std::clamp(most_bytes / static_cast<int>(lead_bytes()), 1, most_elements) / width;
    const Index vectors = length_ / width;
    int runs = std::min(width > 1 ? 4 : vectors <= 8 * warp_size ? 8 : 16, most_runs);
    while (runs < most_runs && blocks_for(vectors, runs) > (width > 1 ? 256 : 512))
      runs = std::min(2 * runs, most_runs);
    const Index lanes = blocks_for(vectors, runs);
    if (lanes > most_lanes) return {};
    return TeamPlan{
        TeamKind::row,
        rows_of(lanes <= warp_size ? power_for(lanes, warp_size) : whole_warps(lanes, most_lanes)),
        runs,
        width,
        false,
        1,
        length_};
  }

 private:
  static constexpr int usual_threads = 256;
  static constexpr Index filling_threads = 1 << 18;  ///< About as many as a large GPU holds.

  Index lead_bytes() const {
    return lines_.lead() ? lines_.input.leaves[*lines_.lead()].element_size() : 4;
  }

  /// The elements that a lane has in flight where it reads no vectors.
  int single_runs() const { return lead_bytes() <= 8 ? 8 : lead_bytes() <= 32 ? 4 : 1; }

  /// 1 unless the elements of a line are neighbours in memory.
  int vector_width() const {
    return lines_.lead() && lines_.shape().strides().back() == 1 ? lines_.vector_width() : 1;
  }

  bool has_aligned_starts(int width) const {
    const auto strides = lines_.shape().strides();
    return std::all_of(strides.begin(), strides.end() - 1,
                       [&](Index stride) { return stride % width == 0; });
  }

  bool has_whole_vectors(int width) const {
    return has_aligned_starts(width) && lines_.shape().extents().back() % width == 0;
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

  TeamPlan for_rows() const {
    constexpr Index wanted_blocks = 8192;
    int width = vector_width();
    const bool may_have_edges = lines_.inner() == 1 &&
                                (work_.commutes || has_aligned_starts(width)) &&
                                (lines_.is_one_line() || length_ >= 8 * width);
    // One kernel serves a single line of any length.
    const bool has_edges =
        may_have_edges && width > 1 && (lines_.is_one_line() || !has_whole_vectors(width));
    if (!has_edges && !has_whole_vectors(width)) width = 1;
    // A few unaligned elements would not repay a team's bookkeeping.
    if (width == 1 && length_ <= 24 && count_ >= warp_size)
      return split({TeamKind::thread, whole_warps(count_, most_threads)}, 1, 1);
    const int runs = width > 1 ? std::min(32 / width, 4) : single_runs();

    // Where there is plenty of work, a lane takes several batches, since totals have a cost.
    const Index batches = blocks_for(std::max<Index>(length_ / width, 1), runs);
    const Index each = std::clamp<Index>(count_ * batches / (2 * filling_threads), 1, 4);
    const Index lanes =
        std::max(power_for(batches, warp_size), power_for(blocks_for(batches, each), most_threads));
    const bool is_long = batches > 4 * lanes || count_ * lanes < filling_threads / 4;
    return split({TeamKind::row, rows_of(lanes), runs, width, has_edges},
                 is_long && batches > 2 * lanes ? blocks_for(wanted_blocks, count_) : 1,
                 lanes * runs * width);
  }

  TeamPlan for_columns() const {
    constexpr Index deepest_block = 64;
    const int runs = single_runs();
    const Index neighbours = lines_.shape().extents()[lines_.rank() - lines_.inner() - 1];
    const Index wanted = std::max<Index>(std::min(2 * filling_threads / count_, length_ / runs), 1);
    // With no parts, narrow blocks are the only way to have many lanes.
    const Index threads =
        work_.may_split ? usual_threads : most_column_threads(*work_.widest_state);
    const Index narrowest = work_.may_split ? warp_size : std::max<Index>(32 / lead_bytes(), 8);
    const Index across = neighbours <= 2 * narrowest
                             ? neighbours
                             : std::max(threads / power_for(wanted, threads), narrowest);
    const Index lanes = std::min(wanted, threads / across);
    const Index depth =
        std::min({threads / (across * lanes), blocks_for(count_, across), deepest_block});
    return split({TeamKind::column, {across, lanes, depth}, runs}, wanted / lanes, lanes * runs);
  }

  TeamPlan for_cores() const {
    constexpr Index run = 256, most_parts = 8192;  // A run is what one thread adds up at least.
    const bool are_interleaved = count_ >= warp_size && lines_.are_interleaved();
    const bool by_lanes = work_.commutes && !are_interleaved && length_ > run / 2;
    const Index threads = by_lanes ? power_for(length_ / 4, most_threads)
                                   : blocks_for(count_, blocks_for(count_, most_threads));
    return split({by_lanes ? TeamKind::core : TeamKind::thread, threads},
                 std::min(blocks_for(filling_threads, count_), most_parts),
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

/// How a kernel reads each leaf. A leaf that is the same as an earlier one is not read again.
class LeafReads {
 public:
  LeafReads(const Lines& lines, const TeamPlan& plan) {
    const std::span leaves = lines.input.leaves;
    for (const AnyView& leaf : leaves) {
      const auto is_same = [&](const AnyView& other) {
        return leaf.kind == AnyView::Kind::array && is_same_leaf(leaf, other);
      };
      const auto twin = std::ranges::find_if(leaves, is_same) - leaves.begin();
      code_ += twin < std::min<Index>(std::ssize(code_), singly) ? static_cast<char>(twin)
               : has_vectors(lines, plan, leaf)                  ? as_vectors
                                                                 : singly;
    }
  }

  /// Whether the plan's runs are aligned vectors of this array, which has the shape of the lines.
  static bool has_vectors(const Lines& lines, const TeamPlan& plan, const AnyView& array) {
    if (plan.width == 1 || array.kind != AnyView::Kind::array || !array.is_shaped()) return false;
    const auto bytes = static_cast<Index>(vector_bytes(array.type->size, plan.width));
    Index offsets = array.ref().address();
    for (std::size_t axis = 0; axis + 1 < array.rank(); ++axis)
      offsets |= (array.strides()[axis] - lines.shape().strides()[axis]) * array.element_size();
    return array.strides().back() == 1 && bytes > array.element_size() && offsets % bytes == 0;
  }

  std::size_t source(std::size_t leaf) const {
    return code_[leaf] < singly ? static_cast<std::size_t>(code_[leaf]) : leaf;
  }
  bool is_by_vectors(std::size_t leaf) const { return code_[leaf] == as_vectors; }
  const std::string& key() const { return code_; }

 private:
  static constexpr char singly = 126, as_vectors = 127;

  std::string code_;
};

}  // namespace kiln::detail::untyped
