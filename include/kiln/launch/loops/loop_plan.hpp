// How the body of a parallel loop is run: the schedule for each call, and the kernel for each
// schedule.
#pragma once

#include <memory>
#include <numeric>
#include <span>

#include <kiln/ast/parallel/effects.hpp>
#include <kiln/ast/parallel/schedule.hpp>
#include <kiln/core/cache.hpp>
#include <kiln/core/small_buffer.hpp>
#include <kiln/launch/launch_kernel-inl.hpp>
#include <kiln/launch/loops/access_checks.hpp>
#include <kiln/launch/loops/parallel_loop.hpp>

namespace kiln::detail {

/// Which iterations share a block or a warp is kiln's choice, so none may depend on it.
inline void require_independent_iterations(const Program& program) {
  constexpr const char* reason =
      " in the body of parallel_for or in a function of an algorithm, whose iterations are "
      "independent. To let threads work together, write a kernel()";
  for_each_statement(program, [&](const Statement& statement) {
    if (statement.kind != Statement::Kind::declare) return;
    const Role role = program.variables[program[statement.target].variable()].role;
    if (role == Role::shared_array || role == Role::dynamic_array)
      fail<TraceError>(statement.where, {"there is no shared memory", reason});
  });
  for_each_node(program, [&](NodeId, const Node& node) {
    if (node.has(effect::waits | effect::convergent))
      fail<TraceError>(node.where, {feature_of(node.op), " cannot be used", reason});
  });
  for_each_node(program, [&](NodeId, const Node& node) {
    if (!node.is(Category::position)) return;
    fail<TraceError>(
        node.where, {feature_of(node.op),
                     " cannot be used in the body of parallel_for or in a function of an "
                     "algorithm: kiln chooses the threads, and one may run several iterations. Use "
                     "the index that parallel_for gives the lambda, or write a kernel()"});
  });
}

/// Each `ArgumentList` here has the call's arguments and then the captures.
class LoopPlan {
 public:
  using Extents = std::span<const Index>;

  LoopPlan(const KernelCode& code, std::size_t rank)
      : options_(code.options()),
        body_(code.program(), rank),
        plan_(body_),
        chooser_(body_.program),
        modes_(resolve_modes(options_, current_device().backend.info().is_gpu, code.where())),
        checks_(body_.program, rank, modes_),
        unrepeatable_(find_unrepeatable(body_.program)),
        has_raw_pointers_(has_raw_pointers(body_.program)),
        wandering_views_(body_.find_wandering_views()) {
    // A debugger shows threads, and the sanitizer finds only races between them.
    may_repeat_ = body_.can_repeat && !modes_.debug && !modes_.sanitize;
  }

  const Program& program() const { return body_.program; }
  const Modes& modes() const { return modes_; }
  const AccessChecks& checks() const { return checks_; }
  const Node* unrepeatable() const { return unrepeatable_; }
  bool uses_raw_pointers() const { return has_raw_pointers_; }

  /// Captured arrays do not count, so `arguments` may end before them.
  bool arguments_may_reach(ArgumentList arguments, const ViewRef& output,
                           bool may_be_in_place) const {
    for (std::size_t k = 0; k < body_.uses.size(); ++k) {
      if (!body_.parameter(k).is_view() || body_.parameter(k).is_captured) continue;
      const ViewRef view = view_argument(arguments, k);
      const bool is_in_place =
          may_be_in_place && wandering_views_[k] == 0 && output.has_same_elements(view);
      if (!is_in_place && view.bytes().meets(output.bytes())) return true;
    }
    return false;
  }

  /// Returns false if there is no code in this form.
  bool run(const Form& form, Extents extents, ArgumentList arguments,
           const CapturedValues& captures, const ThreadChoice& choice, SourceLocation where) {
    const std::size_t rank = extents.size();
    const std::size_t count = body_.uses.size() - rank;
    Indices<3> origin{};
    const SmallBuffer<Argument> storage(count + 2 * rank);
    Argument* const all = storage.data();
    std::copy_n(arguments, count, all);
    for (std::size_t axis = 0; axis < rank; ++axis) {
      all[count + axis] = {&extents[axis]};
      all[count + rank + axis] = {&origin[rank - 1 - axis]};
    }

    // On the CPU device, a row of threads is the loop that the host compiler vectorises.
    const DeviceInfo& device = form.planned_for(current_device());
    const bool is_for_cores =
        device.wants_core_plans && choice.per_thread == 0 && !modes_.debug && !modes_.sanitize;
    Schedule schedule = is_for_cores || form.least != Variant::fast
                            ? Schedule()
                            : choose_schedule(device, extents, all, choice.per_thread);
    schedule.block = choice.block;
    const Dim3 share = along_axes(rank, [&](std::size_t axis) {
      return (axis + 1 == rank ? schedule.lanes : 1) *
             (axis == schedule.repeat_axis ? schedule.repeats : 1);
    });
    const Dim3 work = along_axes(rank, [&](std::size_t axis) { return extents[axis]; });
    Dim3 threads = blocks_for(work, share);
    if (schedule.spreads_rest()) threads.x = work.x / schedule.lanes + work.x % schedule.lanes;
    const bool repeats_along_x = schedule.repeats > 1 && schedule.repeat_axis + 1 == rank;

    const Dim3 block =
        choice.block != Dim3(0) ? choice.block
        : is_for_cores          ? block_for_cores(work, device.processors)
        : repeats_along_x || rank == 1
            ? Dim3(Schedule::usual_block)
            : spread_block(Schedule::usual_block, threads, plan_.widest_row, largest_block.z);
    const Dim3 grid = blocks_for(threads, block);
    constexpr Index most_narrow = Schedule::most_narrow;
    schedule.is_wide = form.least == Variant::general ||
                       !is_within(work, {most_narrow, most_narrow, most_narrow}) ||
                       !is_within(grid, largest_grid);

    KernelCode& kernel = kernel_for(schedule);
    const auto for_all_parts = [&](const auto& holds) {
      bool all_hold = true;
      for (Index z = 0; z < grid.z; z += largest_grid.z) {
        for (Index y = 0; y < grid.y; y += largest_grid.y) {
          for (Index x = 0; x < grid.x; x += largest_grid.x) {
            origin = {x * block.x * share.x, y * block.y * share.y, z * block.z * share.z};
            const Dim3 part{std::min(grid.x - x, largest_grid.x),
                            std::min(grid.y - y, largest_grid.y),
                            std::min(grid.z - z, largest_grid.z)};
            all_hold &= holds(Launch{.grid = part, .block = block, .origin = {where}});
          }
        }
      }
      return all_hold;
    };
    // Parts may need different variants. Another form would run them all again, so none starts
    // until all have code.
    const auto has_code = [&](const Launch& part) {
      return kernel.variant_for(current_device(), form, part, all) != nullptr;
    };
    return (is_within(grid, largest_grid) || for_all_parts(has_code)) &&
           for_all_parts(
               [&](const Launch& part) { return launch_code(kernel, form, part, all, captures); });
  }

 private:
  ViewRef view_argument(ArgumentList arguments, std::size_t k) const {
    return unpack_view(arguments[k], body_.parameter(k).axes(),
                       static_cast<Index>(body_.pointer(k).element->size));
  }

  /// A grid's x is the last axis.
  static Dim3 along_axes(std::size_t rank, const auto& size) {
    return {size(rank - 1), rank > 1 ? size(rank - 2) : 1, rank > 2 ? size(rank - 3) : 1};
  }

  /// Rows are as long as can be, and a small loop still has some blocks for each core.
  static Dim3 block_for_cores(const Dim3& work, int cores) {
    constexpr double blocks_each = 16;
    const double iterations =
        static_cast<double>(work.x) * static_cast<double>(work.y) * static_cast<double>(work.z);
    const auto threads = static_cast<Index>(std::bit_floor(static_cast<unsigned>(
        std::clamp<double>(iterations / (cores * blocks_each), 1, Schedule::usual_block))));
    return spread_block(threads, work, threads, largest_block.z);
  }

  Schedule choose_schedule(const DeviceInfo& device, Extents extents, ArgumentList arguments,
                           int per_thread) const {
    constexpr Index long_axis = 32;
    Schedule schedule;
    const bool is_told = per_thread != 0;
    const int iterations = is_told ? per_thread : plan_.iterations;
    if (!may_repeat_ || iterations == 1) return schedule;
    const int lanes = is_told ? std::gcd(per_thread, body_.lanes) : plan_.lanes;

    bool is_aligned = true;
    schedule.stages = !body_.staged.empty() && (!body_.needs_disjoint_views ||
                                                chooser_.choose({}, arguments) != Variant::general);
    for (const std::uint32_t view : body_.staged) {
      const auto [data, layout, element_size] = view_argument(arguments, view);
      const std::size_t axes = layout.extents.size();
      for (std::size_t axis = 0; axis < axes; ++axis)
        schedule.stages &= layout.extents[axis] >= extents.last(axes)[axis];
      const auto size = static_cast<std::size_t>(element_size);
      is_aligned &= has_aligned_rows(data, layout, size, size * static_cast<std::size_t>(lanes));
    }
    if (schedule.stages && is_aligned && extents.back() >= lanes) schedule.lanes = lanes;
    schedule.repeats = iterations / schedule.lanes;
    if (!is_told) {
      // Without vectors, more than 8 iterations gain nothing.
      schedule.repeats = std::min(schedule.repeats, 8);
      if (!fills_device(device, extents, schedule.iterations())) schedule.repeats = 1;
    }
    if (schedule.iterations() == 1) return {};

    schedule.jams = plan_.jammed_axis && schedule.lanes == 1;
    schedule.repeat_axis = extents.size() - 1;
    for (std::size_t axis = 0; schedule.repeats > 1 && axis + 1 < extents.size(); ++axis) {
      if (extents[axis] >= long_axis) schedule.repeat_axis = axis;
    }
    schedule.repeat_axis = plan_.jammed_axis.value_or(schedule.repeat_axis);
    // Threads whose iterations are not all in range run them one after another.
    const bool is_last = schedule.repeat_axis + 1 == extents.size();
    const Index shortest =
        is_last ? Index{4} * Schedule::usual_block * schedule.iterations() : long_axis;
    if (!is_told && device.is_gpu && schedule.repeats > 1 &&
        extents[schedule.repeat_axis] < shortest) {
      schedule.repeats = 1;
      if (schedule.lanes == 1) return {};
    }
    return schedule;
  }

  /// Whether enough threads are left to fill the GPU if each runs this many iterations.
  static bool fills_device(const DeviceInfo& device, Extents extents, int iterations) {
    constexpr double threads_per_processor = 1024;
    double threads = 1.0 / iterations;
    for (const Index extent : extents) threads *= static_cast<double>(extent);
    return !device.is_gpu || threads >= threads_per_processor * device.processors;
  }

  KernelCode& kernel_for(const Schedule& schedule) {
    return *kernels_.find_or_make(schedule, [&] {
      KernelOptions options = options_;
      // Launch bounds keep a large block within a multiprocessor's registers.
      if (volume(schedule.block) > Schedule::usual_block)
        options.max_threads = static_cast<int>(volume(schedule.block));
      return std::make_shared<KernelCode>(Scheduler(body_, plan_, schedule).run(),
                                          std::move(options));
    });
  }

  KernelOptions options_;
  ParallelBody body_;
  IterationPlan plan_;
  VariantChooser chooser_;
  Modes modes_;
  AccessChecks checks_;
  const Node* unrepeatable_;
  bool has_raw_pointers_;
  Table wandering_views_;
  bool may_repeat_ = false;
  Cache<Schedule, std::shared_ptr<KernelCode>> kernels_;
};

}  // namespace kiln::detail
