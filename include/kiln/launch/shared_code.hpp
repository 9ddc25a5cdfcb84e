// Lets the calls of a lambda that is traced each time share their code, whatever they capture.
#pragma once

#include <memory>
#include <mutex>
#include <utility>

#include <kiln/ast/captures/fingerprint.hpp>
#include <kiln/ast/captures/lift_numbers.hpp>
#include <kiln/ast/captures/pin_rounding.hpp>
#include <kiln/ast/captures/stale_reads.hpp>
#include <kiln/ast/trace_program.hpp>
#include <kiln/launch/arguments/view_merger.hpp>
#include <kiln/launch/kernel_variants.hpp>

namespace kiln::detail {

/// Whether programs with this one's fingerprint can share code. A hook's state is no part of that.
inline bool is_comparable(const Program& program) {
  return std::ranges::none_of(program.hooks, &Hook::has_state);
}

inline void refuse_stale_reads(const std::vector<StaleRead>& reads,
                               const CapturedValues& captures) {
  for (const auto& [read, written, where] : reads) {
    if (!captures.bytes(read).meets(captures.bytes(written))) continue;
    fail<TraceError>(where, {"this reads a view of one element, such as auto v = x[0] gives, after "
                             "the kernel may have written to that array. Write Var v = x[0] for "
                             "the old value, or auto& v = x[0]() for the element itself"});
  }
}

/// The code of the recorded programs that have one fingerprint, on one kind of device. It is made
/// at most three times: for the first call, with arguments for what then differed, and with
/// arguments for all.
class SharedCode {
 public:
  /// The code for this program. Leaves in `captures` the hidden arguments that it takes.
  static std::shared_ptr<KernelCode> find(const Program& recorded, const KernelOptions& options,
                                          CapturedValues& captures) {
    return of(recorded, options, captures)->code_for(recorded, options, captures);
  }

  /// The code of what `generalised` makes of a recording, whose views then have these `groups`.
  /// Unlike the code from `find`, it does not depend on the calls so far.
  static std::shared_ptr<KernelCode> find_general(const Recording& recording, const Table& groups,
                                                  Callback<Program()> generalised) {
    const auto shared = of(recording.program, recording.options, recording.captures);
    const auto make = [&] { return shared->make(generalised(), recording.options); };
    return is_comparable(recording.program) ? *shared->general_.find_or_make(groups, make) : make();
  }

 private:
  struct Tables {
    Cache<Fingerprint, SharedCode, kept_kernels> by_device[2];
  };

  SharedCode(const Program& first, const CapturedValues& captures, bool is_gpu)
      : is_gpu_(is_gpu),
        stale_reads_(StaleReadFinder::find(first)),
        lifter_(first),
        merger_(captures) {}

  static std::shared_ptr<SharedCode> of(const Program& recorded, const KernelOptions& options,
                                        const CapturedValues& captures) {
    const bool is_gpu = planned_device().is_gpu;
    auto& known = process_wide<Tables>().by_device[is_gpu ? 1 : 0];
    return known.find_or_make(Fingerprint(recorded, options), [&] {
      warn_of_double_literals(recorded);
      return SharedCode(recorded, captures, is_gpu);
    });
  }

  std::shared_ptr<KernelCode> code_for(const Program& program, const KernelOptions& options,
                                       CapturedValues& captures) {
    refuse_stale_reads(stale_reads_, captures);
    std::shared_ptr<KernelCode> replaced;  // Destroyed after the lock is released.
    const std::lock_guard lock(mutex_);
    if (!lifter_.suits(program) || !merger_.suits(captures)) {
      const bool is_last_step = std::exchange(has_generalised_, true);
      lifter_.generalise(program, is_last_step);
      merger_.generalise(captures, is_last_step);
      replaced.swap(code_);
    }
    merger_.apply(captures);
    for (const NodeId number : lifter_.lifted()) captures.add_number(program[number].bits());
    if (code_) return code_;

    Program changed = program;
    merger_.apply(changed);
    lifter_.apply(changed);
    auto code = make(std::move(changed), options);
    if (is_comparable(program)) code_ = code;
    return code;
  }

  std::shared_ptr<KernelCode> make(Program program, KernelOptions options) const {
    finish_program(program);
    options.fma = is_gpu_;
    if (is_gpu_) {
      pin_rounding(program);
    } else if (host_instructions().has_fma) {
      fuse_products(program);
    }
    return std::make_shared<KernelCode>(std::move(program), std::move(options));
  }

  const bool is_gpu_;
  const std::vector<StaleRead> stale_reads_;
  GeneralCodes general_;
  std::mutex mutex_;  ///< Guards the rest.
  NumberLifter lifter_;
  ViewMerger merger_;
  bool has_generalised_ = false;
  std::shared_ptr<KernelCode> code_;
};

}  // namespace kiln::detail
