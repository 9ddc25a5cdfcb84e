// The forms of a kernel that a launch falls back on when it has a bundle and no compiler: each
// variant down to the general one, and then the same with all host numbers as arguments.
#pragma once

#include <kiln/launch/arguments/view_groups.hpp>
#include <kiln/launch/kernel_variants.hpp>
#include <kiln/launch/shared_code.hpp>

namespace kiln::detail {

/// No bundle has a kernel, and it cannot be compiled.
struct KILN_EXPORT MissingCode : CompileError {
  using CompileError::CompileError;
};

/// Launches `kernel` in this form. Returns false if the form has no code, which is always so in a
/// rehearsal, so that every form is tried.
using Attempt = Callback<bool(const TracedKernel& kernel, const Form& form)>;

/// The kernel with arguments in the place of all its host numbers.
inline TracedKernel generalised(const Recording& recording, ViewGroups::Sharing sharing) {
  const Program& program = recording.program;
  const ViewGroups views(program, recording.captures, sharing);
  TracedKernel kernel{nullptr, recording.captures.borrowed(views.sources())};
  const NumberLifter lifter = NumberLifter::of_all(program);
  for (const NodeId number : lifter.lifted()) kernel.captures.add_number(program[number].bits());

  const auto changed = [&] {
    Program copy = program;
    views.apply(copy);
    lifter.apply(copy);
    return copy;
  };
  Table key = views.groups();
  key.push_back(static_cast<std::uint32_t>(sharing));
  kernel.code = recording.is_shared()
                    ? SharedCode::find_general(recording, key, changed)
                    : *recording.general->find_or_make(key, [&] {
                        Program finished = changed();
                        finish_program(finished);
                        return std::make_shared<KernelCode>(std::move(finished), recording.options);
                      });
  return kernel;
}

/// Tries each variant from `form.least` on.
inline bool try_variants(const TracedKernel& kernel, Form form, Attempt attempt) {
  for (const Variant variant : {Variant::fast, Variant::compact, Variant::general}) {
    if (variant < form.least) continue;
    form.least = variant;
    if (attempt(kernel, form)) return true;
  }
  return false;
}

/// Arguments that suit the fast variant seldom gain by it in an algorithm's general plan.
inline Variant first_variant() { return wants_general_plan() ? Variant::compact : Variant::fast; }

/// Tries the forms that take any value of what the lambda captured.
inline bool try_any_captures(const TracedKernel& kernel, Attempt attempt) {
  using enum ViewGroups::Sharing;
  const Recording* const recording = kernel.recording.get();
  const RecordedTarget* const rehearsed = planning().rehearsed;
  return recording != nullptr &&
         (try_variants(generalised(*recording, if_equal), {first_variant(), rehearsed, true},
                       attempt) ||
          attempt(generalised(*recording, never), {Variant::general, rehearsed, true}));
}

[[gnu::cold]] inline void rehearse_forms(const TracedKernel& kernel, Attempt attempt) {
  const Form first{first_variant(), planning().rehearsed};
  leave_out_failures([&] {
    if (!kernel.recording || !kernel.recording->is_shared())
      return void(try_variants(kernel, first, attempt));
    // Shared code is made for one kind of device.
    const Recording& recording = *kernel.recording;
    TracedKernel own{nullptr, recording.captures.borrowed()};
    own.code = SharedCode::find(recording.program, recording.options, own.captures);
    try_variants(own, first, attempt);
  });
  leave_out_failures([&] { try_any_captures(kernel, attempt); });
}

[[noreturn, gnu::cold]] inline void refuse_missing(const KernelCode& code, DeviceState& device,
                                                   SourceLocation where) {
  // An algorithm catches this, perhaps at each call, to try its general plan. So it needs no text.
  if (planning().plan == PlanKind::special) throw MissingCode("");
  const std::string target = target_of(device.backend.info());
  std::string cause = process_wide<Bundles>().mismatch(target);
  if (cause.empty()) {
    std::string names;
    for (const Bundle* bundle : process_wide<Bundles>().open_all())
      append_item(names, {bundle->name()});
    cause = concat({"it is not in ", names,
                    ". Make that again from this build of the program, with the same KILN_ "
                    "variables and an input that launches this kernel. It differs too if ",
                    code.program().links_code
                        ? "its linked code, a header of that or an include path has changed"
                        : "a host value shapes its trace, such as the length of a C++ loop or of "
                          "a shared array"});
  }
  const std::string reason = reason_not_to_compile(device.backend);
  fail<MissingCode>(
      where, {"cannot launch ", code.label(), ": ", cause,
              ". Nor can it be compiled: ", reason.empty() ? "a warning has said why" : reason});
}

/// For a launch on `device` whose first form had no code, or any launch under `kiln bundle`.
[[gnu::cold, gnu::noinline]] inline void try_other_forms(const TracedKernel& kernel,
                                                         DeviceState& device, SourceLocation where,
                                                         Attempt attempt) {
  if (is_rehearsal()) return rehearse_forms(kernel, attempt);
  if (settings::is_bundling() && attempt(kernel, {}))
    return rehearse_for_each_target([&] { rehearse_forms(kernel, attempt); });
  if (try_variants(kernel, {Variant::compact}, attempt) || try_any_captures(kernel, attempt))
    return;
  refuse_missing(*kernel.code, device, where);
}

/// Launches the most special form that has code, through `attempt`, which is an `Attempt`.
[[gnu::always_inline]] inline void launch_some_form(
    const TracedKernel& kernel, const StreamRef& stream, SourceLocation where,
    const std::predicate<const TracedKernel&, const Form&> auto& attempt) {
  if (settings::is_bundling() || !attempt(kernel, Form())) [[unlikely]]
    try_other_forms(kernel, resolve(stream).device, where, attempt);
}

}  // namespace kiln::detail
