// One traced tree, and the variants of it that have been compiled and loaded.
#pragma once

#include <atomic>
#include <optional>
#include <span>
#include <utility>

#include <kiln/core/cache.hpp>
#include <kiln/launch/arguments/captured_values.hpp>
#include <kiln/launch/compile/build.hpp>
#include <kiln/launch/compile/modes.hpp>
#include <kiln/launch/compile/variant.hpp>
#include <kiln/launch/launch_memory.hpp>
#include <kiln/launch/limits.hpp>
#include <kiln/launch/specializer.hpp>
#include <kiln/launch/traced_kernel.hpp>
#include <kiln/runtime/bundle/rehearsal.hpp>
#include <kiln/runtime/cache/kernel_cache.hpp>
#include <kiln/runtime/cache/site_tables.hpp>

namespace kiln::detail {

class LoopPlan;

/// Which of a kernel's forms a launch asks for. forms.hpp goes through them.
struct Form {
  /// The most special variant that may run. Past `fast`, a loop's schedule and a tile kernel's
  /// layouts assume no size and no alignment either.
  Variant least = Variant::fast;
  const RecordedTarget* rehearsed = nullptr;  ///< If set, the code is recorded and never launched.
  bool has_lifted_numbers = false;            ///< Host numbers are arguments. For a rehearsal.

  const DeviceInfo& planned_for(const DeviceState& device) const {
    return rehearsed != nullptr ? rehearsed->device : device.backend.info();
  }
};

/// A variant that is ready to launch on one device.
struct LoadedVariant {
  DeviceState* device;
  std::shared_ptr<const LoweredKernel> lowered;
  LaunchMemory memory;
  std::shared_ptr<const Module> module;
  const LoadedKernel* entry;
  std::shared_ptr<const SiteTable> sites{};  ///< Null if it cannot raise.
  std::span<const Slot> slots = lowered->printed.slots;
  Index reserved_shared = static_cast<Index>(lowered->footprint.reserved_shared);
  bool is_plain = false;  ///< A launch has nothing to do but pass its arguments.
  bool has_launch_hooks = false;
  bool reports_launches = wants_launch_reports();
  SystemAtomics system_atomics{};

  CompiledKernel inspect() const {
    return {lowered, device->backend.info().arch, module, &device->backend, entry};
  }
};

/// A traced program and its loaded variants. It holds no argument, so calls that capture different
/// values can share it.
class KernelCode : Immovable {
 public:
  KernelCode(Program program, KernelOptions options)
      : program_(std::move(program)),
        options_(std::move(options)),
        chooser_(program_, options_.max_threads),
        label_(options_.name.empty() ? concat({"the kernel at ", where()})
                                     : concat({"kernel \"", options_.name, "\""})),
        specializer_(options_.kind != nullptr ? options_.kind->make_specializer(*this) : nullptr) {}

  const std::string& label() const { return label_; }
  const Program& program() const { return program_; }
  const KernelOptions& options() const { return options_; }
  const VariantChooser& chooser() const { return chooser_; }
  /// Null if the program is one thread's, and so can be lowered as it is.
  Specializer* specializer() const { return specializer_.get(); }

  /// Null if no bundle has it and it cannot be compiled, and in a rehearsal.
  [[gnu::always_inline]] const LoadedVariant* variant_for(DeviceState& device, const Form& form,
                                                          const Launch& launch,
                                                          ArgumentList arguments) {
    const DeviceInfo& info = form.planned_for(device);
    Key key{&device, std::max(chooser_.choose(launch, arguments), form.least)};
    if (info.wants_core_plans && form.least == Variant::fast)
      key.pattern = chooser_.find_pattern(key.variant, launch, arguments);
    if (form.rehearsed != nullptr) return rehearse(form, key, launch.origin.where), nullptr;
    const Lookup& lookup = look_up(device, key, launch.origin.where);
    return lookup.variant ? &*lookup.variant
                          : look_in_new_bundles(lookup, device, key, launch.origin.where);
  }

  std::shared_ptr<const LoweredKernel> lower(Variant variant, bool is_gpu,
                                             const LaunchPattern& pattern = {}) const {
    return std::make_shared<const LoweredKernel>(program_, variant,
                                                 resolve_modes(options_, is_gpu, where()), pattern);
  }

  Build build(const LoweredKernel& lowered, Arch arch) const {
    return {label_, program_, lowered, arch};
  }

  SourceLocation where() const { return program_.kernel().where; }

  /// For the body of a parallel loop: the loop's plan, keyed by its rank.
  Cache<int, std::shared_ptr<LoopPlan>> loop_plans;
  std::atomic<bool> is_linted = false;

 private:
  struct Key {
    const void* device;  ///< Its `DeviceState`, or in a rehearsal the `RecordedTarget`.
    Variant variant;
    LaunchPattern pattern{};
    int bundles = 0;  ///< 0, or for another try after a miss, the number of bundles now loaded.

    bool operator==(const Key&) const = default;
    std::size_t hash() const { return hash_parts(device, variant); }
  };

  /// A failure is kept too, since a deployed program meets it at each launch.
  struct Lookup {
    int bundles;  ///< How many had been loaded at the time.
    std::optional<LoadedVariant> variant;
  };

  [[gnu::always_inline]] const Lookup& look_up(DeviceState& device, const Key& key,
                                               SourceLocation caller) {
    return variants_.find_or_make(
        key, [&] { return Lookup{process_wide<Bundles>().count(), load(device, key, caller)}; });
  }

  /// Tries a missing variant again, if a bundle has been loaded since the miss.
  [[gnu::noinline]] const LoadedVariant* look_in_new_bundles(const Lookup& missed,
                                                             DeviceState& device, Key key,
                                                             SourceLocation caller) {
    key.bundles = process_wide<Bundles>().count();
    const Lookup& lookup = key.bundles == missed.bundles ? missed : look_up(device, key, caller);
    return lookup.variant ? &*lookup.variant : nullptr;
  }

  [[gnu::cold, gnu::noinline]] void rehearse(const Form& form, Key key, SourceLocation caller) {
    const DeviceInfo& info = form.rehearsed->device;
    key.device = form.rehearsed;
    if (form.least != Variant::fast) key.variant = form.least;  // Whatever these arguments allow.
    recorded_.find_or_make(key, [&] {
      const auto lowered = lower_for(info, key, caller);
      build(*lowered, info.arch).record(form.rehearsed->name, form.has_lifted_numbers);
      return true;
    });
  }

  /// Throws if the device could not run it.
  std::shared_ptr<const LoweredKernel> lower_for(const DeviceInfo& info, const Key& key,
                                                 SourceLocation caller) const {
    auto lowered = lower(key.variant, info.is_gpu, key.pattern);
    check_architecture(lowered->program, info.arch, label_);
    if (const auto own = static_cast<Index>(lowered->footprint.reserved_shared);
        own > info.max_shared_bytes) {
      refuse_shared_memory(caller, label_, own, 0, info);
    }
    return lowered;
  }

  std::optional<LoadedVariant> load(DeviceState& device, const Key& key,
                                    SourceLocation caller) const {
    Backend& backend = device.backend;
    const Hook* const observer = process_wide<ProcessHook>().hook;
    if (observer != nullptr) observer->on_build(program_);
    const auto lowered = lower_for(backend.info(), key, caller);
    const auto module = build(*lowered, backend.info().arch).for_device(backend);
    if (!module) return std::nullopt;
    LoadedVariant loaded{&device, lowered, LaunchMemory(program_), module,
                         &module->load(device, lowered->traits())};
    if (lowered->has(effect::raises)) {
      loaded.sites = process_wide<SiteTables>().find(label_, lowered->running().sites);
    }
    loaded.system_atomics = {program_, backend};
    for (const auto& hook : program_.hooks) loaded.has_launch_hooks |= hook->sees_launches();
    loaded.is_plain = !lowered->running().kernel().takes_errors && !lowered->modes.debug &&
                      !lowered->has(effect::cooperates) && !loaded.reports_launches &&
                      !loaded.has_launch_hooks && loaded.system_atomics.is_empty();
    for (const auto& hook : program_.hooks) hook->on_load(loaded.inspect());
    if (observer != nullptr) observer->on_load(loaded.inspect());
    return loaded;
  }

  Program program_;
  KernelOptions options_;
  VariantChooser chooser_;
  std::string label_;
  std::unique_ptr<Specializer> specializer_;
  Cache<Key, Lookup> variants_;
  Cache<Key, bool> recorded_;
};

/// The code of a program with no host numbers, for each way of sharing its captured views.
using GeneralCodes = Cache<Table, std::shared_ptr<KernelCode>, 16>;

/// A program as it was recorded, from which the other forms of its kernel can be made.
struct Recording {
  Program program;
  KernelOptions options;
  CapturedValues captures;
  std::unique_ptr<GeneralCodes> general;  ///< Null if a `SharedCode` keeps the kernel's code.

  bool is_shared() const { return !general; }
};

class TracedKernel {
 public:
  /// The number of arguments that a caller gives.
  std::size_t argument_count() const {
    return code->program().kernel().parameters.size() - captures.size();
  }

  std::shared_ptr<KernelCode> code;
  CapturedValues captures;
  bool has_used_arrays = false;  ///< Other than its arguments, so its next trace might differ.
  std::unique_ptr<Recording> recording{};  ///< Null unless `uses_bundles()` and it may capture.
};

}  // namespace kiln::detail
