#pragma once

#include <utility>

#include <kiln/ast/parallel/schedule.hpp>
#include <kiln/launch/memo.hpp>
#include <kiln/launch/parallel_loop.hpp>
#include <kiln/launch/traced_kernel-inl.hpp>

namespace kiln::detail {

/// Which iterations share a block or a warp is kiln's choice, so none may depend on it.
inline void require_independent_iterations(const Program& program) {
  constexpr const char* reason =
      " in the body of parallel_for, whose iterations are independent. To let threads work "
      "together, write a kernel()";
  for_each_statement(program, [&](const Statement& statement) {
    if (statement.kind != Statement::Kind::declare) return;
    const Variable::Role role = program.variables[program[statement.target].variable()].role;
    if (role == Variable::Role::shared_array || role == Variable::Role::dynamic_array)
      fail<TraceError>(statement.where, {"there is no shared memory", reason});
  });
  for_each_node(program, [&](NodeId, const Node& node) {
    if ((node.operation->effects & effect::waits) != 0)
      fail<TraceError>(node.where, {node.operation->name, " cannot be used", reason});
  });
}

class ParallelLoop {
 public:
  using Extents = std::span<const Index>;

  ParallelLoop(std::shared_ptr<TracedKernel> traced, std::size_t rank)
      : traced_(std::move(traced)), body_(traced_->program(), rank), chooser_(body_.program) {
    const Modes modes =
        resolve_modes(traced_->options(), current_device().backend.info().is_gpu, traced_->where());
    // A debugger shows threads, and the sanitizer finds only races between them.
    may_repeat_ = body_.is_light && !modes.debug && !modes.sanitize;
  }

  const TracedKernel& traced() const { return *traced_; }

  void run(Extents extents, ArgumentList arguments, SourceLocation where) {
    const std::size_t rank = extents.size();
    const std::size_t count = body_.uses.size() - rank;
    Indices<3> origin{};
    auto** const all =
        static_cast<const void**>(__builtin_alloca((count + 2 * rank) * sizeof(void*)));
    std::copy_n(arguments, count, all);
    for (std::size_t axis = 0; axis < rank; ++axis) {
      all[count + axis] = &extents[axis];
      all[count + rank + axis] = &origin[rank - 1 - axis];
    }

    Schedule schedule = choose_schedule(extents, all);
    const Dim3 share = along_axes(rank, [&](std::size_t axis) {
      return (axis + 1 == rank ? schedule.lanes : 1) *
             (axis == schedule.repeat_axis ? schedule.repeats : 1);
    });
    const Dim3 work = along_axes(rank, [&](std::size_t axis) { return extents[axis]; });
    const Dim3 threads = blocks_for(work, share);
    const bool repeats_along_x = schedule.repeats > 1 && schedule.repeat_axis + 1 == rank;
    constexpr Index widest_row = 128;
    constexpr Index most_planes = 64;
    const Dim3 block = repeats_along_x || rank == 1
                           ? Dim3(Schedule::block)
                           : spread_block(Schedule::block, threads, widest_row, most_planes);
    const Dim3 grid = blocks_for(threads, block);
    constexpr Index most_narrow = Index{1} << 30;
    constexpr Dim3 largest{INT32_MAX, 65535, 65535};
    schedule.is_wide =
        !is_within(work, {most_narrow, most_narrow, most_narrow}) || !is_within(grid, largest);

    TracedKernel& kernel = kernel_for(schedule);
    for (Index z = 0; z < grid.z; z += largest.z) {
      for (Index y = 0; y < grid.y; y += largest.y) {
        for (Index x = 0; x < grid.x; x += largest.x) {
          origin = {x * block.x * share.x, y * block.y * share.y, z * block.z * share.z};
          const Dim3 part{std::min(grid.x - x, largest.x), std::min(grid.y - y, largest.y),
                          std::min(grid.z - z, largest.z)};
          launch_kernel(kernel, {.grid = part, .block = block, .origin = {where}}, all);
        }
      }
    }
  }

 private:
  /// A grid's x is the last axis.
  static Dim3 along_axes(std::size_t rank, const auto& size) {
    return {size(rank - 1), rank > 1 ? size(rank - 2) : 1, rank > 2 ? size(rank - 3) : 1};
  }

  Schedule choose_schedule(Extents extents, ArgumentList arguments) const {
    constexpr int iterations = 4;
    constexpr Index long_axis = 32;
    Schedule schedule;
    if (!may_repeat_) return schedule;

    bool is_aligned = true;
    schedule.stages = !body_.staged.empty() && (!body_.needs_disjoint_views ||
                                                chooser_.choose({}, arguments) == Variant::fast);
    for (const std::uint32_t view : body_.staged) {
      const auto* words = static_cast<const Index*>(arguments[view]);
      const std::size_t axes = body_.parameter(view).axes();
      const LayoutRef layout{{words + 1, axes}, {words + 1 + axes, axes}};
      for (std::size_t axis = 0; axis < axes; ++axis)
        schedule.stages &= layout.extents[axis] >= extents.last(axes)[axis];
      const std::size_t size = body_.pointer(view).element->size;
      is_aligned &= has_aligned_rows(std::bit_cast<const void*>(words[0]), layout, size,
                                     size * static_cast<std::size_t>(body_.lanes));
    }
    if (schedule.stages && is_aligned) schedule.lanes = body_.lanes;
    schedule.repeats = std::max(iterations / schedule.lanes, 1);
    schedule.repeat_axis = extents.size() - 1;
    for (std::size_t axis = 0; schedule.repeats > 1 && axis + 1 < extents.size(); ++axis) {
      if (extents[axis] >= long_axis) schedule.repeat_axis = axis;
    }
    return schedule;
  }

  TracedKernel& kernel_for(const Schedule& schedule) {
    return *kernels_.find_or_make(schedule, [&] {
      return std::make_shared<TracedKernel>(Scheduler(body_, schedule).run(), traced_->options());
    });
  }

  std::shared_ptr<TracedKernel> traced_;
  ParallelBody body_;
  VariantChooser chooser_;
  bool may_repeat_ = false;
  Memo<Schedule, std::shared_ptr<TracedKernel>> kernels_;
};

KILN_API std::shared_ptr<ParallelLoop> make_loop(std::shared_ptr<TracedKernel> body, int rank) {
  require_independent_iterations(body->program());
  return std::make_shared<ParallelLoop>(std::move(body), static_cast<std::size_t>(rank));
}

KILN_API const TracedKernel& body_of(const ParallelLoop& loop) { return loop.traced(); }

KILN_API void run_loop(ParallelLoop& loop, std::span<const Index> extents, ArgumentList arguments,
                       SourceLocation where) {
  bool is_empty = false;
  for (const Index extent : extents) {
    if (extent < 0) {
      fail<LaunchError>(where, {"cannot run parallel_for over ", describe(extents),
                                ": each extent must be 0 or more"});
    }
    is_empty |= extent == 0;
  }
  if (!is_empty) loop.run(extents, arguments, where);
}

}  // namespace kiln::detail
