// matmul with its types erased: what the templates in matmul.hpp hand their work to.
#pragma once

#include <optional>

#include <kiln/algorithm/matmul/plan.hpp>
#include <kiln/ast/builder/value.hpp>
#include <kiln/launch/loops/call_sites.hpp>
#include <kiln/launch/traced_kernel.hpp>
#include <kiln/runtime/device/device.hpp>
#include <kiln/runtime/memory/any_view.hpp>

namespace kiln::detail::gemm {

/// What a device offers. Tests give others than the true one.
struct Target {
  Arch arch;
  bool is_gpu;
  int processors;
  std::optional<Tiling> tiling{};  ///< In place of the quickest.
  bool wants_core_plans = false;

  KILN_API static Target current();
};

/// The user's epilogue and its arguments.
struct Epilogue {
  using Function = Callback<NodeId(FromNode sum, FromNode batch, FromNode row, FromNode column)>;

  /// Adds its parameters to the current trace, and passes on the function that uses them.
  Callback<void(Callback<void(Function)> use)> declare;
  /// Checks its arguments, and passes them on. The kernel is for error messages.
  Callback<void(const TracedKernel&, Callback<void(ArgumentList)> use)> bind;
  CallSites* sites;  ///< Null if it must be traced at each call.
  AnyFunction address;
};

/// Those that suit factors of this type, from the largest down.
KILN_API std::span<const Tiling> tilings_for(const Type& type, const Target& target,
                                             const Sizes& sizes);

/// Each view has its `type`. `epilogue` may be null.
KILN_API void multiply_views(const Target& target, const AnyView& c, AnyView a, AnyView b,
                             const Epilogue* epilogue, SourceLocation where);

}  // namespace kiln::detail::gemm
