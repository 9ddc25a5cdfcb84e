// The host's side of the kernels that read an `Input`. They see it as lines: the runs of elements
// that an algorithm reduces, scans or counts, each by itself.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>

#include <kiln/algorithm/expression/erased.hpp>
#include <kiln/array/input_span.hpp>
#include <kiln/ast/vectors.hpp>
#include <kiln/runtime/device/devices.hpp>

namespace kiln::detail::untyped {

/// Whether threads leave each value in memory, and do not pass it through shuffles and shared
/// memory. Those take code for each word at each step, which for 512 bytes compiles for half a
/// minute, and more shared memory than some GPUs have. The limit is 128 bytes and a tag.
inline bool is_large_value(const Type& type) { return type.size > 128 + 16; }

/// How many large values one thread combines, before another launch combines the results.
inline constexpr int large_value_run = 16;

inline bool wants_core_plans() { return current_device().backend.info().wants_core_plans; }

/// The threads of a block that has work for `wanted` of them.
inline int whole_warps(Index wanted, int most) {
  return static_cast<int>(
      std::clamp<Index>(blocks_for(wanted, warp_size) * warp_size, warp_size, most));
}

inline AnyArray new_array(std::initializer_list<Index> extents, const Type& element,
                          SourceLocation where) {
  return {extents, static_cast<Index>(element.size), where, &element};
}

/// Launches the kernel that `record` traces, once for each source line and `plan`. It declares
/// parameters for `arguments`, less those that are null, and then for the leaves of `input`.
inline void launch_recorded(const Input& input, const std::array<int, 6>& plan,
                            const KernelOptions& options, const Launch& launch,
                            std::initializer_list<Argument> arguments, Callback<void()> record) {
  const SourceLocation where = launch.origin.where;
  const auto kernel = trace_for(input.sites, {where, plan}, [&](Tracing tracing) {
    return trace_kernel(options, where, tracing, record);
  });
  launch_kernel(*kernel, launch, Arguments(arguments, input));
}

/// Each line is the last `inner()` axes of the input. Call `choose_axis` before asking about lines.
class Lines {
 public:
  /// Broadcasts the leaves to the input's own shape, and checks the user's functions in it.
  Lines(const Input& given, std::span<const Index> extents, SourceLocation place)
      : input(given), where(place), shape_(row_major_view(nullptr, extents, 1, {})) {
    broadcast_leaves(input, extents, where);
    if (input.check_broadcast == nullptr) return;
    const Index elements = size();
    user_code_ = inspect_input(input, where);
    check_accesses(*user_code_, {&elements, 1}, nullptr, where);
    if (!is_repeatable(*user_code_)) input.check_broadcast(input.expression, elements, where);
  }

  /// Of one array. It refers to `view`, and changes it.
  Lines(AnyView& view, CallSites* sites, SourceLocation place)
      : Lines({.leaves = {&view, 1}, .sites = sites, .type = view.type}, view.extents(), place) {}

  /// Moves `axis` last, or for `all_axes` makes one line with the fewest axes. The same happens to
  /// `output`, which has the input's shape.
  void choose_axis(int axis, AnyView* output = nullptr) {
    AnyView& first = output != nullptr ? *output : shape_;
    const bool is_one_line = axis == all_axes || rank() == 1;
    if (is_one_line) {
      merge_axes(first, input.leaves, AxisOrder::kept);
    } else {
      const auto move_last = [axis](AnyView& view) {
        for (auto k = static_cast<std::size_t>(axis) + 1; k < view.rank(); ++k)
          view.swap_axes(k - 1, k);
      };
      move_last(first);
      for (AnyView& leaf : input.leaves) move_last(leaf);
    }
    shape_ = first;
    inner_ = is_one_line ? rank() : 1;
  }

  std::size_t rank() const { return shape_.rank(); }
  std::size_t inner() const { return inner_; }
  bool is_one_line() const { return inner_ == rank(); }
  /// There are `count()` lines of `length()` elements, and `size()` elements in all.
  Index size() const { return shape_.size(); }
  Index count() const { return element_count(shape_.extents().first(rank() - inner_)); }
  Index length() const { return element_count(shape_.extents().last(inner_)); }

  /// The length of many short lines on the CPU device's cores, or else 0. A kernel that has it as a
  /// constant needs no loop along them.
  int short_length() const {
    constexpr Index longest = 8, many = 4096;
    return length() <= longest && count() >= many && wants_core_plans() ? static_cast<int>(length())
                                                                        : 0;
  }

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
      if (!leaf.is_host_scalar()) widest = std::max(widest, leaf.type->size);
    }
    return std::has_single_bit(widest) && widest < widest_vector
               ? static_cast<int>(widest_vector / widest)
               : 1;
  }

  static bool is_aligned(const AnyView& view, int width) {
    const std::size_t size = view.type->size;
    return view.rank() == 0 ||
           has_aligned_rows(view.data(), view.layout(), size, vector_bytes(size, width));
  }

  /// Whether `Line::load` may start at any multiple of `width`.
  bool has_vectors(int width) const {
    for (const AnyView& leaf : input.leaves) {
      if (!is_aligned(leaf, width)) return false;
    }
    return inner_ == 1 || shape_.extents().back() % width == 0;
  }

  /// Whether a line's elements are farther apart than the lines are, in every array.
  bool are_interleaved() const {
    for (const AnyView& leaf : input.leaves) {
      if (leaf.rank() != 0 && std::abs(leaf.strides().back()) == 1) return false;
    }
    return true;
  }

  /// As `launch_recorded`, for a kernel that makes one `Line` after its other parameters. `key`
  /// tells apart the kernels of one algorithm.
  void launch(std::array<int, 3> key, const KernelOptions& options, const Launch& threads,
              std::initializer_list<Argument> arguments, Callback<void()> record) const {
    launch_recorded(input,
                    {static_cast<int>(rank()), static_cast<int>(inner_),
                     static_cast<int>(input.type->id), key[0], key[1], key[2]},
                    options, threads, arguments, record);
  }

  Input input;
  SourceLocation where;

 private:
  AnyView shape_;  ///< Only its extents matter.
  std::size_t inner_ = 0;
  std::shared_ptr<ParallelLoop> user_code_;  ///< Null if the input has none.
};

}  // namespace kiln::detail::untyped
