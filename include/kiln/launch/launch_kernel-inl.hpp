// One launch: chooses the variant, checks the arguments, and submits it to the stream.
#pragma once

#include <bit>

#include <kiln/ast/analysis/memory_access.hpp>
#include <kiln/core/abi/argument.hpp>
#include <kiln/core/small_buffer.hpp>
#include <kiln/core/trace_context.hpp>
#include <kiln/launch/forms.hpp>
#include <kiln/launch/launch_watch.hpp>
#include <kiln/runtime/memory/allocate.hpp>
#include <kiln/runtime/memory/usable.hpp>
#include <kiln/runtime/stream/submission.hpp>
#include <kiln/runtime/stream/waiting.hpp>

namespace kiln::detail {

KILN_API LaunchWatch*& LaunchWatch::current() {
  thread_local LaunchWatch* watch = nullptr;
  return watch;
}

[[gnu::cold, gnu::noinline]] inline void check_nested_launch(TraceContext& trace,
                                                             const Program& program,
                                                             ArgumentList arguments,
                                                             SourceLocation where) {
  trace.check_work(where);
  for_each_node(program, [&](NodeId, const Node& node) {
    if (node.is(Op::print)) trace.refuse("this launches a kernel that prints,", where);
  });
  const MemoryAccess access(program);
  if (access.writes_computed)
    trace.refuse("this launches a kernel that writes through a raw pointer,", where);
  for (const auto& [address, use] : access.constants) {
    if (use == Use::write) trace.check_write(std::bit_cast<const void*>(address), where);
  }
  const std::vector<Parameter>& parameters = program.kernel().parameters;
  for (std::size_t k = 0; k < parameters.size(); ++k) {
    // A tensor map's bytes are no view. It was checked when it was made.
    if (access.parameters[k] != Use::write || parameters[k].is_stored_to) continue;
    const ViewRef view = unpack_view(arguments[k], parameters[k].axes(), 1);
    if (element_count(view.layout.extents) != 0) trace.check_write(view.data, where);
  }
}

[[noreturn, gnu::cold]] inline void refuse_argument(const KernelCode& kernel, std::size_t index,
                                                    const Provenance& memory,
                                                    const DeviceState& device,
                                                    SourceLocation where) {
  refuse_memory(device, memory, {"argument ", index + 1, " of ", kernel.label()}, where);
}

KILN_API void check_argument(const TracedKernel& kernel, std::size_t index,
                             const Provenance& memory, const StreamRef& stream,
                             SourceLocation where) {
  const DeviceState& device = resolve(stream).device;
  if (!can_use(device, memory)) refuse_argument(*kernel.code, index, memory, device, where);
}

[[gnu::cold, gnu::noinline]] inline void check_memory(const KernelCode& kernel,
                                                      ArgumentList arguments,
                                                      const DeviceState& device,
                                                      SourceLocation where) {
  for (const Parameter& parameter : kernel.program().kernel().parameters) {
    const Provenance* const memory = (arguments++)->memory;
    if (memory == nullptr || can_use(device, *memory)) continue;
    if (!parameter.is_captured) refuse_argument(kernel, parameter.argument, *memory, device, where);
    refuse_memory(device, *memory,
                  {"the array that ", kernel.label(), " captures at ", parameter.captured_at},
                  where);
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
  zero_bytes({counter.data(), counter.provenance()}, sizeof(std::uint64_t));
  return counter;
}

/// A graph needs the kernel's code, and what its lambda made, when the kernel itself is gone.
[[gnu::noinline]] inline void keep_in_graph(Capture& capture, const LoadedVariant& variant,
                                            const CapturedValues& captures) {
  capture.keep(variant.module.get(), [&] { return variant.module; });
  capture.keep(variant.sites.get(), [&] { return variant.sites; });
  for (const Buffer& made : captures.kept) keep_in_graph(capture, *made.provenance().block);
}

/// What a kernel gets after the user's arguments. Each is null if it does not take that.
struct HiddenArguments {
  static constexpr std::size_t most = 2;

  const kiln_ErrorChannel* errors = nullptr;
  const Buffer* grid_counter = nullptr;
};

[[gnu::always_inline]] inline void submit_launch(Submission& submission, const KernelCode& kernel,
                                                 const LoadedVariant& variant,
                                                 const Geometry& geometry, ArgumentList arguments,
                                                 const CapturedValues& captures,
                                                 HiddenArguments hidden, SourceLocation where) {
  const SmallBuffer<const void*, 256> values(variant.slots.size() + HiddenArguments::most);
  const void** next = values.data();
  for (const Slot& slot : variant.slots)
    *next++ = static_cast<const std::byte*>(arguments[slot.argument].bytes) + slot.offset;
  if (hidden.errors != nullptr) *next++ = hidden.errors;

  const SmallBuffer<MemoryUse> storage(variant.memory.most_arrays() + 1);
  MemoryUse* const uses = storage.data();
  Work work = variant.memory.work(arguments, uses);
  DeviceState& device = *variant.device;
  for (const MemoryUse& array : work.arrays) {
    if (!can_use(device, *array.memory)) check_memory(kernel, arguments, device, where);
  }
  void* const counter = hidden.grid_counter != nullptr ? hidden.grid_counter->data() : nullptr;
  if (counter != nullptr) {
    *next = &counter;
    uses[work.arrays.size()] = {&hidden.grid_counter->provenance(), Use::write};
    work.arrays = {uses, work.arrays.size() + 1};
  }

  if (submission.capture()) keep_in_graph(*submission.capture(), variant, captures);
  submission.run(work, [&](NativeStream native) {
    device.backend.launch(*variant.entry, geometry, const_cast<void**>(values.data()), native);
  });
}

/// For a variant that is not `is_plain`: one with errors, hooks, reports or `grid_sync`.
[[gnu::noinline]] inline void launch_with_extras(StreamState& stream, const KernelCode& kernel,
                                                 const LoadedVariant& variant, const Launch& launch,
                                                 const Geometry& geometry, ArgumentList arguments,
                                                 const CapturedValues& captures) {
  const SourceLocation where = launch.origin.where;
  Backend& backend = stream.device.backend;
  const bool cooperates = variant.entry->traits.cooperates;
  if (cooperates) check_cooperative(where, kernel.label(), geometry, *variant.entry, backend);
  variant.system_atomics.check(arguments, kernel.label(), where);
  if (variant.reports_launches)
    report_launch(where, kernel.where(), kernel.label(), geometry, backend.info());
  if (variant.has_launch_hooks) {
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
      variant.sites ? submission.errors().argument(*variant.sites) : kiln_ErrorChannel{};
  const bool takes_errors = variant.lowered->running().kernel().takes_errors;
  submit_launch(submission, kernel, variant, geometry, arguments, captures,
                {takes_errors ? &errors : nullptr, cooperates ? &counter : nullptr}, where);
  if (variant.lowered->modes.debug) wait_if_running(stream);
}

/// Returns false if there is no code in this form. `arguments` end with the captures. The driver's
/// launch evicts kiln from the processor's caches, so the plain case is flattened into one function
/// that touches few cache lines.
[[gnu::flatten, gnu::noinline]] inline bool launch_code(KernelCode& kernel, const Form& form,
                                                        const Launch& launch,
                                                        ArgumentList arguments,
                                                        const CapturedValues& captures) {
  if (TraceContext* trace = TraceContext::innermost())
    check_nested_launch(*trace, kernel.program(), arguments, launch.origin.where);
  if (form.rehearsed == nullptr && !has_threads(launch, kernel.label())) return true;
  StreamState& stream = resolve(launch.stream);
  const LoadedVariant* const found = kernel.variant_for(stream.device, form, launch, arguments);
  if (found == nullptr) return false;
  const LoadedVariant& variant = *found;
  const Geometry geometry = resolve_geometry(launch, *variant.entry, variant.reserved_shared,
                                             stream.device.backend.info(), kernel.label());
  if (const LaunchWatch* watch = LaunchWatch::current()) [[unlikely]] {
    watch->see(kernel.program(), variant, geometry, arguments);
    if (watch->is_dry_run) return true;
  }
  if (variant.is_plain) {
    Submission submission(stream);
    submit_launch(submission, kernel, variant, geometry, arguments, captures, {},
                  launch.origin.where);
  } else {
    launch_with_extras(stream, kernel, variant, launch, geometry, arguments, captures);
  }
  return true;
}

KILN_API void rehearse_also(Callback<void()> work) { rehearse_for_each_target(work); }

KILN_API void launch_kernel(const TracedKernel& kernel, const Launch& launch,
                            ArgumentList arguments) {
  const auto attempt = [&](const TracedKernel& each, const Form& form) {
    const auto launcher = [&](KernelCode& code, const Launch& threads, ArgumentList all) {
      return launch_code(code, form, threads, all, kernel.captures);
    };
    return each.captures.append_to(arguments, each.argument_count(), [&](ArgumentList all) {
      Specializer* const specializer = each.code->specializer();
      if (specializer == nullptr) return launcher(*each.code, launch, all);
      if (form.rehearsed == nullptr && !has_threads(launch, each.code->label())) return true;
      return specializer->prepare(resolve(launch.stream).device, form, launch, all, launcher);
    });
  };
  launch_some_form(kernel, launch.stream, launch.origin.where, attempt);
}

}  // namespace kiln::detail
