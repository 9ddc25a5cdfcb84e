// Launches a tile kernel: looks at the arguments, and finds or makes the code that suits them.
#pragma once

#include <numeric>

#include <kiln/launch/kernel_variants.hpp>
#include <kiln/tile/compiler/compile.hpp>
#include <kiln/tile/compiler/operations-inl.hpp>

namespace kiln::detail::untyped::tile_compiler {

/// Some axes of a view, in a new order.
class SelectedAxes {
 public:
  SelectedAxes(const ViewRef& view, std::span<const unsigned> axes)
      : whole_(view), rank_(axes.size()) {
    for (std::size_t k = 0; k < rank_; ++k) {
      extents_[k] = view.layout.extents[axes[k]];
      strides_[k] = view.layout.strides[axes[k]];
    }
  }

  ViewRef view() const {
    return {whole_.data, {{extents_.data(), rank_}, {strides_.data(), rank_}}, whole_.element_size};
  }

 private:
  ViewRef whole_;
  std::size_t rank_;
  std::array<Index, most_map_axes> extents_{}, strides_{};
};

class TileSpecializer final : public Specializer {
 public:
  explicit TileSpecializer(const KernelCode& traced)
      : traced_(traced), parameters_(traced.program().kernel().parameters) {
    check_tile_options(traced.options(), traced.where());
    refuse_threads(traced.program());
    const Program program = simplified(traced.program(), {});
    const Behaviours behaviours(program, true);
    const TileGraph graph(program, behaviours);
    AgreementCheck(program, graph, behaviours.pointers()).run();
    check_sizes(graph, traced.options());
    if (!has_promises_) find_relevant_arguments(program, graph);
  }

  std::shared_ptr<KernelCode> code_for(Arch arch, ArgumentList arguments) override {
    return find({arch, max_shared_bytes_of(arch), typical_processors}, Variant::fast, arguments)
        ->code;
  }

  std::shared_ptr<KernelCode> code_for(const DeviceState& device, const Form& form,
                                       ArgumentList arguments) override {
    return find(target_for(form.planned_for(device)), form.least, arguments)->code;
  }

  bool prepare(DeviceState& device, const Form& form, const Launch& launch, ArgumentList arguments,
               Launcher launcher) override {
    // The code has clusters only where they share loads, but a grid must suit every device.
    if (Dim3 grid = launch.grid; volume(traced_.options().cluster) > 1)
      fit_clusters(launch, traced_.options().cluster, traced_.label(), grid);
    const auto chosen = find(target_for(form.planned_for(device)), form.least, arguments);
    const std::size_t count = chosen->maps.size();
    const SmallBuffer<kiln_TensorMap, 8> maps(count);
    const SmallBuffer<Argument> all(parameters_.size() + count);
    Argument* next = std::copy_n(arguments, parameters_.size(), all.data());
    for (std::size_t k = 0; k < count; ++k) {
      const auto& [source, box] = chosen->maps[k];
      maps.data()[k] =
          make_tensor_map(SelectedAxes(view_of(arguments, source.parameter), source.axes).view(),
                          box, form.rehearsed == nullptr ? &device : nullptr);
      *next++ = {&maps.data()[k]};
    }
    return launcher(*chosen->code, {launch.grid, chosen->threads, {}, launch.stream, launch.origin},
                    all.data());
  }

 private:
  struct Specialization {
    std::shared_ptr<KernelCode> code;
    int threads;
    std::vector<MapArgument> maps;
  };

  /// The processors only say how far ahead to prefetch, which must not make a bundle miss.
  static Target target_for(const DeviceInfo& device) {
    return {device.arch, device.max_shared_bytes,
            uses_bundles() ? typical_processors : device.processors, device.wants_core_plans};
  }

  /// The kernel is specialised only for the arguments that a tile's address may depend on.
  void find_relevant_arguments(const Program& program, const TileGraph& graph) {
    FactGraph matters(program.variables.size());
    for (StepId step = 0; step < graph.size(); ++step) {
      const Statement& statement = graph[step].statement;
      const bool accesses = graph.accesses_tile(step);
      const bool gives_number = statement.target != no_node &&
                                program[statement.target].is(Op::variable) &&
                                !graph.works_on_tiles(step);
      multiplies_ |= graph.does(step, Op::mma_tile);
      for (const VariableId input : graph[step].reads) {
        if (accesses) matters.start(input);
        const bool is_stop = statement.stop != no_node &&
                             program[statement.stop].is(Op::variable) &&
                             program[statement.stop].variable() == input;
        if (gives_number && (!is_stop || std::ranges::count(graph[step].reads, input) > 1))
          matters.link(graph.target(step), input);
      }
    }
    const Table is_reached = matters.spread();
    for (std::uint32_t k = 0; k < parameters_.size(); ++k) {
      const Type& type = *program.variables[parameters_[k].first].type;
      if (is_reached[parameters_[k].first] != 0 && (type.is_integer() || type.is_pointer()))
        relevant_.push_back(k);
    }
  }

  const Type& type_of(std::size_t parameter) const {
    return *traced_.program().variables[parameters_[parameter].first].type;
  }

  ViewRef view_of(ArgumentList arguments, std::size_t parameter) const {
    return unpack_view(arguments[parameter], parameters_[parameter].axes(),
                       size_of(*type_of(parameter).element));
  }

  ArgumentFacts facts_of(ArgumentList arguments, std::size_t parameter) const {
    const auto zeros = [](Index bits) {
      return static_cast<std::uint8_t>(low_zeros(static_cast<std::uint64_t>(bits)));
    };
    if (arguments == nullptr) return {1, most_zeros, most_zeros, parameters_[parameter].is_view()};
    if (!parameters_[parameter].is_view())
      return {.alignment = zeros(*static_cast<const std::uint8_t*>(arguments[parameter].bytes))};

    const ViewRef view = view_of(arguments, parameter);
    const auto [extents, strides] = view.layout;
    ArgumentFacts facts;
    Index offsets = view.address(), lengths = 0;
    std::array<unsigned, most_map_axes> axes{};  // For TMA, which wants the contiguous one last.
    std::iota(axes.begin(), axes.end(), 0U);
    for (std::size_t axis = 0; axis < strides.size(); ++axis) {
      if (strides[axis] != 1 || strides.size() - axis > 8) {
        offsets |= strides[axis] * view.element_size;
        continue;
      }
      facts.unit_strides |= static_cast<std::uint8_t>(1 << (strides.size() - 1 - axis));
      lengths |= extents[axis];
      if (strides.size() <= axes.size()) std::swap(axes[axis], axes[strides.size() - 1]);
    }
    facts.alignment = zeros(offsets);
    facts.extent_zeros = zeros(lengths);
    facts.is_mappable =
        multiplies_ && facts.alignment == most_zeros && std::has_single_bit(facts.unit_strides) &&
        strides.size() <= axes.size() &&
        unmappable(SelectedAxes(view, {axes.data(), strides.size()}).view()).empty();
    return facts;
  }

  Target as_promised(Target target) const {
    target.views_are_disjoint = false;
    for (const Parameter& parameter : parameters_) {
      const ViewPromise promise = parameter.promise.value_or(ViewPromise{});
      target.arguments.push_back(
          {.unit_strides = promise.is_contiguous,
           .alignment = static_cast<std::uint8_t>(promise.is_aligned ? most_zeros : 0),
           .is_mappable = promise.is_aligned});
    }
    return target;
  }

  std::shared_ptr<Specialization> find(Target target, Variant least, ArgumentList arguments) {
    if (has_promises_)
      return specializations_.find_or_make(target, [&] { return specialize(as_promised(target)); });
    const bool is_general = least == Variant::general;
    target.views_are_disjoint =
        !is_general && (arguments == nullptr || traced_.chooser().are_disjoint(arguments));
    target.arguments.resize(parameters_.size());
    for (const std::size_t k : relevant_) {
      if (is_general) break;
      ArgumentFacts& facts = target.arguments[k] = facts_of(arguments, k);
      // A core's compiler needs no alignment.
      if (target.is_core || least == Variant::compact) facts = {facts.unit_strides};
    }
    return specializations_.find_or_make(target, [&] { return specialize(target); });
  }

  Specialization specialize(const Target& target) const {
    KernelOptions options = traced_.options();
    if ((settings::dump_stages() & settings::dump_capture) != 0)
      dump_stage("tiles", traced_.label(), dump_tree(traced_.program(), true));
    ThreadProgram lowered = lower_tiles(traced_.program(), target, options,
                                        resolve_modes(options, false, traced_.where()));
    options.kind = nullptr;
    options.warps = options.stages = 0;
    options.cluster = lowered.program.cluster;
    options.max_threads = lowered.threads;
    options.min_blocks = std::max(options.min_blocks, lowered.blocks);
    return {std::make_shared<KernelCode>(std::move(lowered.program), options), lowered.threads,
            std::move(lowered.maps)};
  }

  const KernelCode& traced_;
  const std::vector<Parameter>& parameters_;
  bool has_promises_ = has_promises(traced_.program());
  Table relevant_;
  bool multiplies_ = false;
  Cache<Target, Specialization, kept_kernels> specializations_;
};

}  // namespace kiln::detail::untyped::tile_compiler

namespace kiln::detail {

KILN_API const KernelKind& tile_kind() {
  static constexpr KernelKind kind{
      [] { Builder::current().state<tiles::TileTrace>().is_tile_kernel = true; },
      [](const KernelCode& traced) -> std::unique_ptr<Specializer> {
        return std::make_unique<untyped::tile_compiler::TileSpecializer>(traced);
      }};
  return kind;
}

}  // namespace kiln::detail
