// Watches the launches of timed work, to learn their modes, their instructions and what they write.
#pragma once

#include <algorithm>
#include <optional>
#include <set>
#include <string>

#include <kiln/ast/analysis/memory_access.hpp>
#include <kiln/ast/vectors.hpp>
#include <kiln/bench/measure.hpp>
#include <kiln/bench/output/text.hpp>
#include <kiln/bench/timing/plausibility.hpp>
#include <kiln/bench/work.hpp>
#include <kiln/core/parse/ptx_reader.hpp>
#include <kiln/launch/kernel_variants.hpp>
#include <kiln/launch/launch_watch.hpp>
#include <kiln/runtime/memory/usable.hpp>

namespace kiln::bench::detail {

inline void add_writes(const Program& traced, ArgumentList arguments, Writes& writes) {
  const MemoryAccess access(traced);
  writes.has_others |= access.writes_computed;
  for (const auto& [address, use] : access.constants) writes.has_others |= use == Use::write;
  for (std::size_t k = 0; k < access.parameters.size(); ++k) {
    const kiln::detail::Parameter& parameter = traced.kernel().parameters[k];
    if (access.parameters[k] != Use::write) continue;
    if (!parameter.is_view() || parameter.is_stored_to || arguments[k].memory == nullptr ||
        parameter.axes() >= AnyView::most_axes) {
      writes.has_others = true;
      continue;
    }
    const Type* const element = traced.variables[parameter.first].type->element;
    AnyView view(unpack_view(arguments[k], parameter.axes(), static_cast<Index>(element->size)),
                 *arguments[k].memory, element);
    // A copy refuses to write one element twice.
    for (std::size_t axis = 0; axis < view.rank(); ++axis) {
      if (view.strides()[axis] == 0 && view.extents()[axis] > 0) view.slice(axis, 0, 1);
    }
    (parameter.is_captured ? writes.captures : writes.arguments).emplace_back(view);
  }
}

/// Sees only kiln's own launches on this thread, and none in a graph.
class KernelsSeen {
 public:
  void watch(Callback<void()> work, const Options& options) {
    const auto note = [&](const Program& traced, const LoadedVariant& variant,
                          const Geometry& geometry, ArgumentList arguments) {
      add(variant);
      lanes_ += static_cast<double>(volume(geometry.grid)) *
                static_cast<double>(std::min<Index>(volume(geometry.block), lanes_per_processor));
      if (options.counters) add_writes(traced, arguments, writes_);
      const auto starts_clock = [](const Node& node) { return node.is(Op::start_timing); };
      if (options.mode == Mode::cycles && std::ranges::any_of(traced.nodes, starts_clock))
        ++timed_launches_;
    };
    const LaunchWatch watch(note);
    work();
  }

  /// Must follow `watch`. It is a separate step so that reading PTX is not timed as the first call.
  void read_code() {
    for (const auto& module : std::exchange(unread_, {})) read_ptx(*module);
  }

  int timed_launches() const { return timed_launches_; }

  /// As `Measurement::modes`.
  std::string modes() const {
    std::string text;
    for (const std::string& mode : modes_) append_item(text, {mode});
    return text.empty() && !seen_.empty() ? std::string(default_modes) : text;
  }

  /// The most lanes that can start an instruction in one cycle on a GPU of any size. Nothing if
  /// an instruction may do more than one fused multiply-add, as on tensor cores.
  std::optional<double> scalar_lanes() const {
    if (seen_.empty() || has_packed_arithmetic_) return std::nullopt;
    return lanes_;
  }

  /// The most bytes that a thread moves to or from global memory at once.
  int widest_access() const { return widest_access_ > 0 ? widest_access_ : int{widest_vector}; }

  /// The arrays that the kernels wrote, except any that have been freed.
  Outputs written() const {
    Outputs alive = writes_.arguments;
    alive.insert(alive.end(), writes_.captures.begin(), writes_.captures.end());
    std::erase_if(alive, [](const Output& each) { return !is_alive(each.provenance); });
    return alive;
  }

 private:
  void add(const LoadedVariant& variant) {
    if (!seen_.insert(variant.lowered).second) return;
    const Modes& modes = variant.lowered->modes;
    for (const auto& [is_on, name] : {std::pair{modes.checks, "checks"},
                                      {modes.on_cpu && !modes.bounds, "no checks"},
                                      {modes.debug, "debug"},
                                      {!modes.optimize && !modes.debug, "no optimize"},
                                      {modes.lineinfo, "lineinfo"},
                                      {modes.sanitize, "sanitize"},
                                      {modes.fast_math, "fast_math"},
                                      {!modes.fma && !modes.on_cpu, "no fma"}}) {
      if (is_on) modes_.insert(name);
    }
    if (!modes.on_cpu) unread_.push_back(variant.module);
    has_packed_arithmetic_ |= variant.lowered->program.links_code;
  }

  void read_ptx(const Module& module) {
    const std::string ptx = blank_comments(module.binary().ptx);
    for (const PtxInstruction& instruction : read_instructions(ptx)) {
      for (const char* part : {"mma", "f16", "f32x2", "dp4a", "dp2a"})
        has_packed_arithmetic_ |= instruction.has(part);
      if (instruction.is("cp")) widest_access_ = std::max(widest_access_, int{widest_vector});
      const bool is_global = !instruction.has(".param") && !instruction.has(".shared") &&
                             !instruction.has(".local") && !instruction.has(".const");
      if (!is_global || !(instruction.is("ld") || instruction.is("st"))) continue;
      const int lanes = instruction.has(".v8")   ? 8
                        : instruction.has(".v4") ? 4
                        : instruction.has(".v2") ? 2
                                                 : 1;
      const int bits = number_in<int>(instruction.type().substr(1)).value_or(128);
      widest_access_ = std::max(widest_access_, lanes * bits / 8);
    }
  }

  std::set<std::shared_ptr<const LoweredKernel>> seen_;
  std::set<std::string> modes_;
  Writes writes_;
  int timed_launches_ = 0;
  std::vector<std::shared_ptr<const Module>> unread_;
  bool has_packed_arithmetic_ = false;
  int widest_access_ = 0;
  double lanes_ = 0;
};

}  // namespace kiln::bench::detail
