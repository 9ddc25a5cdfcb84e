// A kernel with its types erased: what the templates in kernel.hpp hand their work to.
#pragma once

#include <memory>
#include <string>

#include <kiln/core/abi/argument.hpp>
#include <kiln/core/callback.hpp>
#include <kiln/core/options.hpp>
#include <kiln/launch/compile/compiled_kernel.hpp>
#include <kiln/launch/launch.hpp>

namespace kiln::detail {

/// One run of a lambda: its code, and the values that it captured. Any thread may use it.
class TracedKernel;

/// How often a lambda is traced. Host numbers are constants only in one that is traced once.
enum class Tracing {
  once,
  once_if_self_contained,  ///< At each call if it turns out to reach an array that is no argument.
  each_call
};

/// Runs `body`, which declares the parameters and calls the user's lambda. The lint runs it again.
KILN_API std::shared_ptr<TracedKernel> trace_kernel(const KernelOptions& options,
                                                    SourceLocation where, Tracing tracing,
                                                    Callback<void()> body);

/// A kernel's lambda with its type erased, kept so that it can be traced again.
struct Recipe {
  std::unique_ptr<void, void (*)(void*)> body;
  KernelOptions options;
  SourceLocation where;
};

KILN_API std::shared_ptr<const Recipe> make_recipe(void* body, void (*destroy)(void*),
                                                   const KernelOptions& options,
                                                   SourceLocation where);

/// Makes the parameters of the current trace, from `first` on, the parts of one argument, and gives
/// them its name. Returns their end.
KILN_API std::size_t group_parts(std::size_t first, std::size_t argument,
                                 const std::vector<std::string>& names, bool is_compound);

/// Once the variant is loaded, this allocates only for dozens of arguments. It takes a lock only if
/// an array has been on another stream since its last use, or the stream has been waited for.
KILN_API void launch_kernel(const TracedKernel& kernel, const Launch& launch,
                            ArgumentList arguments);

/// Under `kiln bundle`, records the kernels of `work`, which other sizes would need, and launches
/// none. Otherwise it does nothing.
KILN_API void rehearse_also(Callback<void()> work);

/// The variant that suits `arguments`, or without them the fast one.
KILN_API CompiledKernel compile_kernel(const TracedKernel& kernel, Arch arch,
                                       ArgumentList arguments = nullptr);
KILN_API CompiledKernel compile_kernel(const TracedKernel& kernel, ArgumentList arguments);

/// Throws a `LaunchError` unless the stream's device can use this argument, counted from 0.
KILN_API void check_argument(const TracedKernel& kernel, std::size_t index,
                             const Provenance& memory, const StreamRef& stream,
                             SourceLocation where);

/// As in `kernel "saxpy"`.
KILN_API const std::string& label_of(const TracedKernel& kernel);

struct Program;
KILN_API const Program& program_of(const TracedKernel& kernel);
/// The number of parameters, less those for what the lambda captured.
KILN_API std::size_t count_arguments(const TracedKernel& kernel);

/// For `trace_for`: whether the trace reached no array but its arguments.
KILN_API bool is_reusable(const TracedKernel& kernel);

}  // namespace kiln::detail
