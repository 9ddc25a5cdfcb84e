// The host's side of the kernels that read an `Input`. They see it as lines: the runs of elements
// that an algorithm reduces, scans or counts, each by itself.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <optional>

#include <kiln/algorithm/expression/erased.hpp>
#include <kiln/array/general_plan.hpp>
#include <kiln/array/input_span.hpp>
#include <kiln/ast/vectors.hpp>

namespace kiln::detail::untyped {

/// Whether threads leave each value in memory, and do not pass it through shuffles and shared
/// memory. Shuffles take code for each word at each step, which for 512 bytes compiles for half a
/// minute, and more shared memory than some GPUs have. The limit is 128 bytes and a tag.
inline bool is_large_value(const Type& type) { return type.size > 128 + 16; }

/// How many large values one thread combines, before another launch combines the results.
inline constexpr int large_value_run = 16;

inline bool wants_core_plans() { return planned_device().wants_core_plans; }

/// The threads of a block that has work for `wanted` of them.
inline int whole_warps(Index wanted, int most) {
  return static_cast<int>(
      std::clamp<Index>(blocks_for(wanted, warp_size) * warp_size, warp_size, most));
}

inline AnyArray new_array(std::initializer_list<Index> extents, const Type& element,
                          SourceLocation where) {
  return {extents, static_cast<Index>(element.size), where, &element};
}

/// Launches the kernel that `record` traces, once for each source line, `plan` and `details`. It
/// declares parameters for `arguments`, less those that are null, and then for the leaves of
/// `input`.
inline void launch_recorded(const Input& input, const std::array<int, 6>& plan,
                            const KernelOptions& options, const Launch& launch,
                            std::initializer_list<Argument> arguments, Callback<void()> record,
                            const std::string& details = {}) {
  const SourceLocation where = launch.origin.where;
  const auto kernel =
      trace_for(input.sites, {.where = where, .plan = plan, .name = details},
                [&](Tracing tracing) { return trace_kernel(options, where, tracing, record); });
  launch_kernel(*kernel, launch, Arguments(arguments, input));
}

/// The neighbouring elements that a thread takes together are a run.
struct RunShape {
  int width = 1;
  /// Whether they are at one position of neighbouring lines, and not along a line.
  bool is_transposed = false;

  int positions() const { return is_transposed ? 1 : width; }
  int lines() const { return is_transposed ? width : 1; }
};

/// Each line is the last `inner()` axes of the input. Call `choose_axes` before asking about lines.
class Lines {
 public:
  /// Computes the reductions inside the input, broadcasts its leaves to its own shape, and checks
  /// the user's functions in it.
  Lines(const Input& given, std::span<const Index> extents, SourceLocation place)
      : input(given), where(place), shape_(row_major_view(nullptr, extents, 1, {})) {
    settle_reductions(input, where);
    broadcast_leaves(input, extents, where);
    if (!input.has_user_code()) return;
    const Index elements = size();
    user_code_ = inspect_input(input, where);
    check_accesses(*user_code_, {&elements, 1}, nullptr, where);
    if (!is_repeatable(*user_code_)) input.check_broadcast(input.expression, elements, where);
  }

  /// The lines of one array. They refer to `view`, and change it.
  Lines(AnyView& view, CallSites* sites, SourceLocation place)
      : Lines({.leaves = {&view, 1}, .sites = sites, .type = view.type}, view.extents(), place) {}

  /// As `plan_and_launch`. Each run of `work` gets the lines as they are now.
  void plan(Callback<void(Lines&)> work) {
    if (!uses_bundles()) return work(*this);
    plan_and_launch(input.leaves, [&] {
      Lines own = *this;
      work(own);
    });
  }

  /// Moves `axes` last, and merges what axes it can. `output` has the input's shape, and changes
  /// with it. The elements of a line come in `order`, and the lines in `order_of_lines`.
  void choose_axes(AxisSet axes, AnyView* output = nullptr, AxisOrder order = AxisOrder::kept,
                   AxisOrder order_of_lines = AxisOrder::memory) {
    const ShapedViews views({&shape_, output}, input.leaves);
    choose_lead();

    std::size_t outer = rank();
    for (std::size_t axis = outer; axis-- > 0;) {
      if (!has_axis(axes, axis)) continue;
      --outer;
      for (AnyView* view : views) view->move_axis(axis, outer);
    }
    const bool is_empty = size() == 0;
    const std::size_t all = rank();
    inner_ = merge_axes(views, outer, all, is_empty ? AxisOrder::kept : order);
    merge_axes(views, 0, outer, is_empty ? AxisOrder::kept : order_of_lines);
    is_general_ = wants_general_plan();
    if (is_general_) {  // Which axes merge, and which leaf leads, depend on sizes and strides.
      lead_.reset();
      for (AnyView* view : views) {
        for (std::size_t k = inner_; k < all - outer; ++k)
          view->insert_axis(view->rank() - k, 1, 0);
        while (view->rank() < all) view->insert_axis(0, 1, 0);
      }
      inner_ = all - outer;
    }
    if (inner_ == 0) {
      inner_ = 1;
      for (AnyView* view : views) view->insert_axis(view->rank());
    }
    indexes_narrowly_ =
        lead_ && shape_.strides().back() != 1 && !wants_core_plans() &&
        std::ranges::all_of(views, [](const AnyView* view) { return has_narrow_offsets(*view); });
    constexpr Index longest = 8, many = 4096;
    const bool is_short = !is_general_ && length() <= longest && count() >= many;
    short_length_ = is_short && wants_core_plans() ? static_cast<int>(length()) : 0;
  }

  /// Whether the lines are for a general plan, which has no lead and reads no vectors.
  bool is_general() const { return is_general_; }

  /// The extents of all leaves, and the strides of the `lead`.
  const AnyView& shape() const { return shape_; }
  /// The leaf with the most bytes to read, whose layout the plan follows. Scalars alone have none.
  std::optional<std::size_t> lead() const { return lead_; }
  std::size_t rank() const { return shape_.rank(); }
  std::size_t inner() const { return inner_; }
  bool is_one_line() const { return inner_ == rank(); }
  /// There are `count()` lines of `length()` elements, and `size()` elements in all.
  Index size() const { return shape_.size(); }
  Index count() const { return element_count(shape_.extents().first(rank() - inner_)); }
  Index length() const { return element_count(shape_.extents().last(inner_)); }

  /// The length of many short lines on the CPU device's cores, or else 0. A kernel that has it as a
  /// constant needs no loop along them.
  int short_length() const { return short_length_; }

  /// The kernels trace this operation too, so they may be kept only if it has no state either.
  void depend_on(const Operation& operation) {
    if (operation.sites == nullptr) input.sites = nullptr;
  }

  /// With side effects, each element must be read exactly once.
  bool has_side_effects() const { return user_code_ && detail::has_side_effects(*user_code_); }

  /// Whether writing `to` could change what another index reads, or what the user's functions do.
  bool may_alias(const AnyView& to, bool may_be_in_place) const {
    return to.size() != 0 && size() != 0 &&
           ((user_code_ && captures_may_reach(*user_code_, to.ref())) ||
            detail::may_alias(to, input, may_be_in_place));
  }

  /// How many elements one vector access moves, in the widest of the arrays and of `widest` bytes.
  int vector_width(std::size_t widest = 1) const {
    for (const AnyView& leaf : input.leaves) {
      if (leaf.kind == AnyView::Kind::array) widest = std::max(widest, leaf.type->size);
    }
    return !is_general_ && std::has_single_bit(widest) && widest < widest_vector
               ? static_cast<int>(widest_vector / widest)
               : 1;
  }

  /// `vector_width()` if the elements of a line are neighbours in memory, and else 1.
  int contiguous_width() const {
    return lead_ && shape_.strides().back() == 1 ? vector_width() : 1;
  }

  /// By how many elements the lead starts past a vector of `width`.
  Index skew(int width) const {
    const AnyView& leaf = input.leaves[*lead_];
    return leaf.ref().address() / leaf.element_size() % width;
  }

  std::size_t axis_of(RunShape run) const { return rank() - 1 - (run.is_transposed ? inner_ : 0); }

  /// Whether the lead's strides along all other axes are multiples of the run.
  bool has_aligned_starts(RunShape run) const {
    for (std::size_t axis = 0; axis < rank(); ++axis) {
      if (axis != axis_of(run) && shape_.strides()[axis] % run.width != 0) return false;
    }
    return true;
  }

  /// Whether each run of `width` positions that starts at a multiple of that lies in one row.
  bool has_runs(int width) const { return inner_ == 1 || shape_.extents().back() % width == 0; }

  /// Whether the elements of a line are farther apart in this array than the lines are.
  bool are_interleaved(const AnyView& array) const {
    if (is_one_line() || length() <= 1) return false;
    const Index between_lines = std::abs(array.strides()[rank() - inner_ - 1]);
    return between_lines != 0 && between_lines < std::abs(array.strides().back());
  }
  bool are_interleaved() const { return are_interleaved(shape_); }
  /// How many lines lie along the last of the outer axes.
  Index neighbours() const { return is_one_line() ? 1 : shape_.extents()[rank() - inner_ - 1]; }

  /// Whether a kernel divides to find indices, and can do so in 32 bits.
  bool divides_narrowly() const {
    return !is_general_ && (inner_ > 1 || rank() - inner_ > 1) &&
           std::max(size(), count()) <= UINT32_MAX;
  }

  /// Whether a kernel should find offsets in 32 bits by itself. No launch's variant does that for
  /// rows with gaps.
  bool indexes_narrowly() const { return indexes_narrowly_; }

  /// As `launch_recorded`, for a kernel that makes one `Line` after its other parameters. `key`
  /// tells apart the kernels of one algorithm.
  void launch(std::array<int, 3> key, const KernelOptions& options, const Launch& threads,
              std::initializer_list<Argument> arguments, Callback<void()> record,
              const std::string& details = {}) const {
    launch_recorded(input,
                    {static_cast<int>(rank()),
                     static_cast<int>((lead_ ? *lead_ + 1 : 0) << 8 | inner_ << 2) |
                         int{indexes_narrowly_} << 1 | int{divides_narrowly()},
                     static_cast<int>(input.type->id), key[0], key[1], key[2]},
                    options, threads, arguments, record, details);
  }

  Input input;
  SourceLocation where;

 private:
  void choose_lead() {
    double most = 0;
    for (std::size_t k = 0; k < input.leaves.size(); ++k) {
      const AnyView& leaf = input.leaves[k];
      if (!is_shaped_array(leaf)) continue;
      auto bytes = static_cast<double>(leaf.element_size());
      for (std::size_t axis = 0; axis < rank(); ++axis)
        bytes *= leaf.strides()[axis] != 0 ? static_cast<double>(leaf.extents()[axis]) : 1;
      if (bytes > most) most = bytes, lead_ = k;
    }
    if (lead_) std::ranges::copy(input.leaves[*lead_].strides(), shape_.strides().begin());
  }

  AnyView shape_;
  std::optional<std::size_t> lead_;
  std::size_t inner_ = 0;
  // Kernels ask for these while they are traced, when the thread no longer knows its plan.
  int short_length_ = 0;
  bool indexes_narrowly_ = false, is_general_ = false;
  std::shared_ptr<ParallelLoop> user_code_;  ///< Null if the input has none.
};

}  // namespace kiln::detail::untyped
