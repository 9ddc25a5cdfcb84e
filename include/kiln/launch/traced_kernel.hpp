// A kernel with its types erased: what the templates in kernel.hpp hand their work to.
#pragma once

#include <memory>
#include <string>

#include <kiln/core/callback.hpp>
#include <kiln/core/options.hpp>
#include <kiln/launch/compiled_kernel.hpp>
#include <kiln/launch/launch.hpp>

namespace kiln::detail {

/// One traced tree and the variants that have been made from it. Any thread may use it.
class TracedKernel;

/// One address for each parameter. A view is its address, extents and strides, as `Index` values.
using ArgumentList = const void* const*;

/// Runs `body`, which declares the parameters and calls the user's lambda.
KILN_API std::shared_ptr<TracedKernel> trace_kernel(const KernelOptions& options,
                                                    SourceLocation where, Callback<void()> body);

/// Once the variant is loaded, this takes no lock and allocates nothing.
KILN_API void launch_kernel(TracedKernel& kernel, const Launch& launch, ArgumentList arguments);

KILN_API CompiledKernel compile_kernel(TracedKernel& kernel, Arch arch);
KILN_API CompiledKernel compile_kernel(TracedKernel& kernel, ArgumentList arguments);

/// As in `kernel "saxpy"`.
KILN_API const std::string& label_of(const TracedKernel& kernel);

struct Program;
KILN_API const Program& program_of(const TracedKernel& kernel);

/// For `trace_for`: whether the trace reached no array but its arguments.
KILN_API bool is_reusable(const TracedKernel& kernel);

/// If set, sees each variant that is loaded. The tests use it to send every kernel through NVRTC.
struct LoadObserver {
  void (*notify)(const CompiledKernel&) = nullptr;
};

}  // namespace kiln::detail

#ifndef KILN_COMPILED
#include <kiln/launch/traced_kernel-inl.hpp>
#endif
