// A factor of a product on the host: an array or an expression, and how its leaves lie in memory.
#pragma once

#include <cstdlib>
#include <numeric>
#include <vector>

#include <kiln/algorithm/matmul/multiply.hpp>
#include <kiln/algorithm/matmul/problem.hpp>
#include <kiln/array/copy.hpp>
#include <kiln/array/shaped_views.hpp>
#include <kiln/ast/vectors.hpp>
#include <kiln/tile/untyped/tma.hpp>

namespace kiln::detail::gemm {

using Extents = std::span<const Index>;

/// Kernels take views with these four axes. c has rows and columns for the last two.
enum Axis : std::size_t { outer_batch, inner_batch, line_axis, depth_axis };

/// What a product changes while it reads its factors.
struct Writes {
  const AnyView& c;
  const ParallelLoop* epilogue;  ///< Null unless it has side effects.
  ArgumentList arguments;        ///< The epilogue's.

  bool may_change(const Input& input) const {
    const auto is_reached = [&](const AnyView& leaf) {
      return leaf.has_memory() && (captures_may_reach(*epilogue, leaf.ref()) ||
                                   arguments_may_reach(*epilogue, arguments, leaf.ref(), false));
    };
    return may_alias(c, input, false) ||
           (epilogue != nullptr && std::ranges::any_of(input.leaves, is_reached));
  }
};

/// A factor's last two axes are its lines, which are the rows of a or the columns of b, and its
/// depth.
class Factor : Immovable {
 public:
  /// Broadcasts the factor along the leading axes of c. Copies it if `writes` could change it.
  Factor(const GivenFactor& given, bool is_second, const Writes& writes, SourceLocation where)
      : input_(given.input), shape_(row_major_view(nullptr, given.extents, 1, {})), where_(where) {
    settle_reductions(input_, where);
    broadcast_leaves(input_, given.extents, where);
    if (writes.may_change(input_) || must_run_once(writes)) copy(given.extents.back());
    const AnyView& c = writes.c;
    for_each_view([&](AnyView& view) {
      view.set_rank(c.rank());
      for (std::size_t axis = 0; axis + 2 < c.rank(); ++axis) {
        if (std::exchange(view.extents()[axis], c.extents()[axis]) == 1) view.strides()[axis] = 0;
      }
      if (is_second) view.swap_axes(c.rank() - 2, c.rank() - 1);
    });
  }

  /// A copy that a plan may change. It refers to the memory of this one.
  Factor borrowed() const { return {input_, shape_, where_}; }

  const Input& input() const { return input_; }
  AnyView& shape() { return shape_; }
  bool is_expression() const { return input_.evaluate != nullptr; }

  /// Visits the views that have the factor's shape, and must change together.
  void for_each_view(Callback<void(AnyView&)> visit) {
    for (AnyView* view : ShapedViews({&shape_}, input_.leaves)) visit(*view);
  }

  bool repeats_along(std::size_t axis) const {
    return std::ranges::all_of(input_.leaves, [&](const AnyView& leaf) {
      return !leaf.is_shaped() || leaf.strides()[axis] == 0;
    });
  }

  /// Evaluates the factor into scratch memory, with this stride between its rows.
  void copy(Index row_stride) {
    AnyView padded = shape_;
    padded.extents().back() = row_stride;
    AnyArray packed(padded.extents(), static_cast<Index>(input_.type->size), where_, input_.type);
    packed.slice(packed.rank() - 1, 0, shape_.extents().back());
    is_expression() ? assign_input(packed, input_, true, where_)
                    : copy_views(packed, input_.leaves[0], where_);
    use(std::move(packed));
  }

  // The functions from here on need views with the four axes of `Axis`.

  /// Copies the factor to aligned rows. For bytes the depth becomes the contiguous axis, and wider
  /// types keep their order of axes.
  void repack() { repack(input_.type->size > 1 && describe().is_transposed); }

  /// For the general plan. Makes the factor one array with aligned rows, which run along the lines
  /// if `is_transposed`, and else along the depth.
  void standardise(bool is_transposed) {
    is_transposed_ = is_transposed;
    if (shape_.extents()[depth_axis] == 0) {  // Nothing is read, but TMA wants an array.
      const Index one[] = {1, 1, 1, 1};
      use(AnyArray(one, static_cast<Index>(input_.type->size), where_, input_.type));
    }
    if (is_expression() || describe().feed != Feed::vectors) repack(is_transposed);
  }

  /// The largest leaf decides whether the factor counts as transposed.
  Problem::Factor describe() const {
    Problem::Factor result{Feed::computed, false, 1, 0};
    for (const Axis axis : {outer_batch, inner_batch})
      result.matrices *= repeats_along(axis) ? 1 : shape_.extents()[axis];
    double most = -1;
    for (AnyView leaf : input_.leaves) {
      if (!is_shaped_array(leaf)) continue;
      const LeafForm form = lay_out(leaf);
      const auto bytes = static_cast<double>(leaf.size_bytes());
      result.bytes += bytes;
      if (bytes > std::exchange(most, std::max(most, bytes)))
        result.is_transposed = form.is_transposed;
      if (is_expression()) continue;
      const Index period = std::gcd(leaf.strides()[2] * leaf.element_size(), cache_line_bytes);
      result.straddling = 1 - static_cast<double>(period) / cache_line_bytes;
      result.feed = !form.is_aligned                                 ? Feed::elements
                    : form.is_transposed && leaf.element_size() == 1 ? Feed::transposed
                                                                     : Feed::vectors;
    }
    return result;
  }

  /// Leaves each array as a kernel takes it. Nothing but a launch may follow.
  FactorForm prepare_for_launch(const Tiling& tiling) {
    FactorForm form{is_expression()};
    for (AnyView& leaf : input_.leaves) {
      LeafForm own = is_shaped_array(leaf) ? lay_out(leaf) : LeafForm{};
      // Floats are transposed on their way to large tiles, an element at a time, so one kernel
      // serves.
      if (!is_expression() && *input_.type == types::f32 && !own.is_transposed &&
          std::min(tiling.rows, tiling.columns) >= 32)
        own.is_aligned = false;
      form.leaves += std::bit_cast<char>(own);
    }
    return form;
  }

 private:
  Factor(const Input& input, const AnyView& shape, SourceLocation where)
      : input_(input),
        leaves_(input.leaves.begin(), input.leaves.end()),
        shape_(shape),
        where_(where) {
    input_.leaves = leaves_;
  }

  void use(AnyArray array) {
    shape_ = scratch_ = std::move(array);
    input_ = {.leaves = {static_cast<AnyView*>(&scratch_), 1}, .type = input_.type};
  }

  void repack(bool transposes) {
    for (const Axis axis : {outer_batch, inner_batch}) {
      if (repeats_along(axis)) for_each_view([&](AnyView& view) { view.slice(axis, 0, 1); });
    }
    const auto size = static_cast<Index>(input_.type->size);
    if (transposes) for_each_view([](AnyView& view) { view.swap_axes(line_axis, depth_axis); });
    // Long rows start on lines of the cache.
    const Index line = cache_line_bytes / size, length = shape_.extents().back();
    copy(round_up(length, length > 4 * line ? line : untyped::chunk_bytes / size));
    if (transposes) for_each_view([](AnyView& view) { view.swap_axes(line_axis, depth_axis); });
  }

  /// Whether it would show that an element is computed several times, or during the writes.
  bool must_run_once(const Writes& writes) const {
    if (!input_.has_user_code()) return false;
    const auto function = inspect_input(input_, where_);
    const Index size = shape_.size();
    check_accesses(*function, {&size, 1}, nullptr, where_);
    return !is_repeatable(*function) || captures_may_reach(*function, writes.c.ref()) ||
           writes.epilogue != nullptr;
  }

  /// Puts the axis last along which elements are nearest. An axis along which the leaf repeats gets
  /// an extent of 1.
  LeafForm lay_out(AnyView& leaf) const {
    const auto shrink = [&](std::size_t axis) {
      const bool repeats = leaf.strides()[axis] == 0 && leaf.extents()[axis] > 1;
      if (repeats) leaf.extents()[axis] = 1;
      return repeats;
    };
    const auto distance = [&](std::size_t axis) {
      return leaf.extents()[axis] == 1 ? INT64_MAX : std::abs(leaf.strides()[axis]);
    };
    LeafForm form;
    shrink(outer_batch), shrink(inner_batch);
    // A plain array keeps its shape, so that its tiles can be the factor's.
    form.repeats_lines = is_expression() && shrink(line_axis);
    form.repeats_depth = is_expression() && shrink(depth_axis);
    form.is_transposed = is_transposed_.value_or(distance(line_axis) < distance(depth_axis));
    if (form.is_transposed) leaf.swap_axes(line_axis, depth_axis);
    for (std::size_t axis = 0; axis < 4; ++axis) {
      if (leaf.extents()[axis] == 1) leaf.strides()[axis] = axis == 3 ? 1 : 0;
    }
    form.is_contiguous = leaf.strides()[3] == 1;
    form.is_aligned = unmappable(leaf.ref()).empty();
    return form;
  }

  Input input_;
  std::vector<AnyView> leaves_;        ///< Empty unless this came from `borrowed()`.
  std::optional<bool> is_transposed_;  ///< Unless it is set, the strides decide.
  AnyView shape_;                      ///< Only its extents matter.
  AnyArray scratch_;
  SourceLocation where_;
};

}  // namespace kiln::detail::gemm
