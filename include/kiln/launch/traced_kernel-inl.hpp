#pragma once

#include <span>
#include <utility>

#include <kiln/ast/trace_program.hpp>
#include <kiln/launch/compile/build.hpp>
#include <kiln/launch/compile/lowered_kernel.hpp>
#include <kiln/launch/compile/modes.hpp>
#include <kiln/launch/compile/variant.hpp>
#include <kiln/launch/launch_memory.hpp>
#include <kiln/launch/limits.hpp>
#include <kiln/launch/nested_launch.hpp>
#include <kiln/launch/system_atomics.hpp>
#include <kiln/launch/traced_kernel.hpp>
#include <kiln/runtime/cache/kernel_cache.hpp>
#include <kiln/runtime/memory/allocate.hpp>
#include <kiln/runtime/memory/usable.hpp>
#include <kiln/runtime/stream/submission.hpp>
#include <kiln/runtime/stream/tracing_stream.hpp>
#include <kiln/runtime/stream/waiting.hpp>

namespace kiln::detail {

class TracedKernel {
 public:
  /// A variant that is ready to launch on one device.
  struct Prepared {
    DeviceState* device;
    std::shared_ptr<const LoweredKernel> lowered;
    LaunchMemory memory;
    std::shared_ptr<const Module> module;
    const LoadedKernel* loaded;
    std::shared_ptr<const SiteTable> sites{};  ///< Null if it cannot raise.
    std::span<const Slot> slots = lowered->printed.slots;
    Index reserved_shared = static_cast<Index>(lowered->footprint.reserved_shared);
    bool is_plain = false;  ///< A launch has nothing to do but pass its arguments.
    bool has_launch_hooks = false;
    bool reports_launches = wants_launch_reports();
    SystemAtomics system_atomics{};

    CompiledKernel inspect() const {
      return {lowered, device->backend.info().arch, module, &device->backend, loaded};
    }
  };

  TracedKernel(Program program, KernelOptions options)
      : program_(std::move(program)),
        options_(std::move(options)),
        chooser_(program_),
        label_(options_.name.empty() ? concat({"the kernel at ", where()})
                                     : concat({"kernel \"", options_.name, "\""})) {}

  const std::string& label() const { return label_; }
  const Program& program() const { return program_; }
  const KernelOptions& options() const { return options_; }

  [[gnu::always_inline]] const Prepared& prepare(DeviceState& device, const Launch& launch,
                                                 ArgumentList arguments) {
    const Variant variant = chooser_.choose(launch, arguments);
    return prepared_.find_or_make({&device, variant},
                                  [&] { return load(device, variant, launch.origin.where); });
  }

  std::shared_ptr<const LoweredKernel> lower(Variant variant, bool is_gpu) const {
    return std::make_shared<const LoweredKernel>(program_, variant,
                                                 resolve_modes(options_, is_gpu, where()));
  }

  std::shared_ptr<Module> build(const LoweredKernel& lowered, const Compiler& compiler,
                                Arch arch) const {
    return Build{label_, program_, lowered, arch}.run(compiler);
  }

  SourceLocation where() const { return program_.kernel().where; }

 private:
  struct Key {
    const DeviceState* device;
    Variant variant;

    bool operator==(const Key&) const = default;
    std::size_t hash() const { return hash_parts(device, variant); }
  };

  Prepared load(DeviceState& device, Variant variant, SourceLocation caller) const {
    Backend& backend = device.backend;
    const DeviceInfo& info = backend.info();
    const auto lowered = lower(variant, info.is_gpu);
    check_architecture(lowered->program, info.arch, label_);
    if (const auto own = static_cast<Index>(lowered->footprint.reserved_shared);
        own > info.max_shared_bytes) {
      refuse_shared_memory(caller, label_, own, 0, info);
    }
    const auto module = build(*lowered, backend.compiler(lowered->modes), info.arch);
    Prepared prepared{&device, lowered, LaunchMemory(program_), module,
                      &module->load(device, lowered->traits())};
    if (lowered->has(effect::raises)) {
      prepared.sites = process_wide<SiteTables>().find(label_, lowered->program.sites);
    }
    prepared.system_atomics = {program_, backend};
    for (const auto& hook : program_.hooks) prepared.has_launch_hooks |= hook->sees_launches();
    prepared.is_plain = !lowered->program.kernel().takes_errors && !lowered->modes.debug &&
                        !lowered->has(effect::cooperates) && !prepared.reports_launches &&
                        !prepared.has_launch_hooks && prepared.system_atomics.is_empty();
    for (const auto& hook : program_.hooks) hook->on_load(prepared.inspect());
    if (const Hook* hook = process_wide<ProcessHook>().hook) hook->on_load(prepared.inspect());
    return prepared;
  }

  Program program_;
  KernelOptions options_;
  VariantChooser chooser_;
  std::string label_;
  Cache<Key, Prepared> prepared_;
};

KILN_API std::shared_ptr<TracedKernel> trace_kernel(const KernelOptions& options,
                                                    SourceLocation where, Callback<void()> body) {
  check_options(options, where);
  Program program = trace_program(options.name, where, [&] {
    Trace& trace = Builder::current().trace();
    trace.program.cluster = options.cluster;
    trace_outside_capture(body);
    trace.name_parameters(0, options.arg_names);
  });
  warn_of_double_literals(program);
  return std::make_shared<TracedKernel>(std::move(program), options);
}

KILN_API std::size_t group_parts(std::size_t first, std::size_t argument,
                                 const std::vector<std::string>& names, bool is_compound) {
  Program& program = Builder::current().program();
  for (std::size_t k = first; k < program.kernel().parameters.size(); ++k) {
    Parameter& part = program.kernel().parameters[k];
    part.argument = argument;
    if (argument >= names.size() || names[argument].empty()) continue;
    program.variables[part.first].name =
        is_compound ? concat({names[argument], "_", k - first}) : names[argument];
  }
  return program.kernel().parameters.size();
}

[[noreturn, gnu::cold]] inline void refuse_argument(const TracedKernel& kernel, std::size_t index,
                                                    const Residence& memory,
                                                    const DeviceState& device,
                                                    SourceLocation where) {
  refuse_memory(device, memory, {"argument ", index + 1, " of ", kernel.label()}, where);
}

KILN_API void check_argument(const TracedKernel& kernel, std::size_t index, const Residence& memory,
                             const StreamRef& stream, SourceLocation where) {
  const DeviceState& device = resolve(stream).device;
  if (!can_use(device, memory)) refuse_argument(kernel, index, memory, device, where);
}

[[gnu::cold, gnu::noinline]] inline void check_memory(const TracedKernel& kernel,
                                                      ArgumentList arguments,
                                                      const DeviceState& device,
                                                      SourceLocation where) {
  const Program& program = kernel.program();
  for (const Parameter& parameter : program.kernel().parameters) {
    const Residence* const memory = (arguments++)->memory;
    if (memory != nullptr && !can_use(device, *memory))
      refuse_argument(kernel, parameter.argument, *memory, device, where);
  }
  if (!program.captured_memory) return;
  for (const CapturedMemory::Entry& array : program.captured_memory->arrays) {
    if (can_use(device, array.memory)) continue;
    refuse_memory(device, array.memory,
                  {"the array that ", kernel.label(), " captures at ", array.where}, where);
  }
}

/// The word that `grid_sync` counts in. Each launch has its own, so none can spoil another's.
[[gnu::noinline]] inline Buffer make_grid_counter(StreamState& stream, SourceLocation where) {
  const StreamScope scope(StreamAccess::refer_to(stream));
  Buffer counter;
  try {
    counter = {allocate_block(stream, sizeof(std::uint64_t), where), MemorySpace::device};
  } catch (const OutOfMemory&) {
    fail<OutOfMemory>(where, {"no device memory is left for grid_sync to count in"});
  }
  zero_bytes({counter.data(), counter.residence()}, sizeof(std::uint64_t));
  return counter;
}

/// A graph needs the kernel's code, and what its lambda made, when the kernel itself is gone.
[[gnu::noinline]] inline void keep_in_graph(Capture& capture, const TracedKernel& kernel,
                                            const TracedKernel::Prepared& prepared) {
  capture.keep(prepared.module.get(), [&] { return prepared.module; });
  capture.keep(prepared.sites.get(), [&] { return prepared.sites; });
  if (const auto& captured = kernel.program().captured_memory) {
    for (const Buffer& made : captured->kept) keep_in_graph(capture, *made.residence().block);
  }
}

/// What a kernel gets after the user's arguments. Each is null if it does not take that.
struct HiddenArguments {
  const kiln_ErrorChannel* errors = nullptr;
  const Buffer* grid_counter = nullptr;
};

[[gnu::always_inline]] inline void submit_launch(Submission& submission, const TracedKernel& kernel,
                                                 const TracedKernel::Prepared& prepared,
                                                 const Geometry& geometry, ArgumentList arguments,
                                                 HiddenArguments hidden, SourceLocation where) {
  auto** const values = static_cast<const void**>(
      __builtin_alloca(prepared.slots.size() * sizeof(void*) + sizeof hidden));
  const void** next = values;
  for (const Slot& slot : prepared.slots)
    *next++ = static_cast<const std::byte*>(arguments[slot.argument].bytes) + slot.offset;
  if (hidden.errors != nullptr) *next++ = hidden.errors;

  auto* const uses = static_cast<MemoryUse*>(
      __builtin_alloca((prepared.memory.most_arrays() + 1) * sizeof(MemoryUse)));
  Work work = prepared.memory.work(arguments, uses);
  DeviceState& device = *prepared.device;
  for (const MemoryUse& array : work.arrays) {
    if (!can_use(device, *array.memory)) check_memory(kernel, arguments, device, where);
  }
  void* const counter = hidden.grid_counter != nullptr ? hidden.grid_counter->data() : nullptr;
  if (counter != nullptr) {
    *next = &counter;
    uses[work.arrays.size()] = {&hidden.grid_counter->residence(), Use::write};
    work.arrays = {uses, work.arrays.size() + 1};
  }

  if (submission.capture()) keep_in_graph(*submission.capture(), kernel, prepared);
  submission.run(work, [&](NativeStream native) {
    device.backend.launch(*prepared.loaded, geometry, const_cast<void**>(values), native);
  });
}

[[gnu::noinline]] inline void launch_in_general(StreamState& stream, const TracedKernel& kernel,
                                                const TracedKernel::Prepared& prepared,
                                                const Launch& launch, const Geometry& geometry,
                                                ArgumentList arguments) {
  const SourceLocation where = launch.origin.where;
  Backend& backend = stream.device.backend;
  const bool cooperates = prepared.loaded->traits.cooperates;
  if (cooperates) check_cooperative(where, kernel.label(), geometry, *prepared.loaded, backend);
  prepared.system_atomics.check(arguments, kernel.label(), where);
  if (prepared.reports_launches)
    report_launch(where, kernel.where(), kernel.label(), geometry, backend.info());
  if (prepared.has_launch_hooks) {
    check_memory(kernel, arguments, stream.device, where);
    for (const auto& hook : kernel.program().hooks)
      hook->before_launch({geometry.grid,
                           geometry.block,
                           launch.shared_bytes,
                           StreamAccess::refer_to(stream),
                           {where}});
  }

  const Buffer counter = cooperates ? make_grid_counter(stream, where) : Buffer();
  Submission submission(stream);
  const kiln_ErrorChannel errors =
      prepared.sites ? submission.errors().argument(*prepared.sites) : kiln_ErrorChannel{};
  const bool takes_errors = prepared.lowered->program.kernel().takes_errors;
  submit_launch(submission, kernel, prepared, geometry, arguments,
                {takes_errors ? &errors : nullptr, cooperates ? &counter : nullptr}, where);
  if (prepared.lowered->modes.debug) wait_if_running(stream);
}

/// The driver's launch pushes kiln out of the processor's caches. So each line of code that the
/// next one touches costs time, and the plain case is one straight function.
[[gnu::flatten]] KILN_API void launch_kernel(TracedKernel& kernel, const Launch& launch,
                                             ArgumentList arguments) {
  if (TraceContext* trace = TraceContext::innermost())
    check_nested_launch(*trace, kernel.program(), arguments, launch.origin.where);
  if (!has_threads(launch, kernel.label())) return;
  StreamState& stream = resolve(launch.stream);
  const TracedKernel::Prepared& prepared = kernel.prepare(stream.device, launch, arguments);
  const Geometry geometry = resolve_geometry(launch, *prepared.loaded, prepared.reserved_shared,
                                             stream.device.backend.info(), kernel.label());
  if (!prepared.is_plain)
    return launch_in_general(stream, kernel, prepared, launch, geometry, arguments);
  Submission submission(stream);
  submit_launch(submission, kernel, prepared, geometry, arguments, {}, launch.origin.where);
}

KILN_API CompiledKernel compile_kernel(TracedKernel& kernel, Arch arch) {
  const auto lowered = kernel.lower(Variant::fast, true);
  check_architecture(lowered->program, arch, kernel.label());
  const Compiler compiler = process_wide<Nvrtc>().compiler(arch, lowered->modes);
  return {lowered, arch, kernel.build(*lowered, compiler, arch)};
}

KILN_API CompiledKernel compile_kernel(TracedKernel& kernel, ArgumentList arguments) {
  return kernel.prepare(current_device(), {.origin = {kernel.where()}}, arguments).inspect();
}

KILN_API const std::string& label_of(const TracedKernel& kernel) { return kernel.label(); }
KILN_API const Program& program_of(const TracedKernel& kernel) { return kernel.program(); }
KILN_API bool is_reusable(const TracedKernel& kernel) {
  return !kernel.program().uses_other_arrays;
}

}  // namespace kiln::detail
