// Lets the calls of a lambda that is traced each time share their code, whatever they capture.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include <kiln/ast/captures/fingerprint.hpp>
#include <kiln/ast/captures/lift_numbers.hpp>
#include <kiln/ast/captures/pin_rounding.hpp>
#include <kiln/ast/trace_program.hpp>
#include <kiln/launch/kernel_variants.hpp>

namespace kiln::detail {

/// The code of the recorded programs that have one fingerprint, on one kind of device.
class SharedCode {
 public:
  /// The code for this program. Adds the numbers that it takes as arguments to `captures`.
  static std::shared_ptr<KernelCode> find(Program&& recorded, const KernelOptions& options,
                                          CapturedValues& captures) {
    const bool is_gpu = current_device().backend.info().is_gpu;
    auto& known = process_wide<Tables>().by_device[is_gpu ? 1 : 0];
    const auto shared = known.find_or_make(Fingerprint(recorded, options), [&] {
      warn_of_double_literals(recorded);
      return SharedCode(recorded);
    });
    return shared->code_for(std::move(recorded), options, is_gpu, captures);
  }

 private:
  struct Tables {
    Cache<Fingerprint, SharedCode, kept_kernels> by_device[2];
  };

  explicit SharedCode(const Program& first) : lifter_(first) {}

  std::shared_ptr<KernelCode> code_for(Program&& program, const KernelOptions& options, bool is_gpu,
                                       CapturedValues& captures) {
    std::shared_ptr<KernelCode> replaced;  // Ends after the lock does.
    const std::lock_guard lock(mutex_);
    if (!lifter_.suits(program)) {
      lifter_.generalise(program);
      replaced.swap(code_);
    }
    for (const NodeId number : lifter_.lifted()) captures.add_number(program[number].bits());
    if (code_) return code_;

    const bool is_comparable = std::ranges::none_of(program.hooks, &Hook::has_state);
    lifter_.apply(program);
    finish_program(program);
    // The CPU device would call the C library for each fused product, so there none is fused.
    KernelOptions pinned = options;
    pinned.fma = is_gpu;
    if (is_gpu) pin_rounding(program);
    auto code = std::make_shared<KernelCode>(std::move(program), std::move(pinned));
    if (is_comparable) code_ = code;
    return code;
  }

  std::mutex mutex_;
  NumberLifter lifter_;
  std::shared_ptr<KernelCode> code_;  ///< For the lifter as it is now.
};

}  // namespace kiln::detail
