#pragma once

#include <kiln/ast/vectors.hpp>
#include <kiln/bench/timing/kernels_seen.hpp>
#include <kiln/bench/work.hpp>
#include <kiln/launch/compile/lowered_kernel.hpp>
#include <kiln/runtime/cache/kernel_cache.hpp>
#include <kiln/runtime/device/devices.hpp>

namespace kiln::bench {

KILN_API void detail::inspect_launch(Callback<void()> run, const Launch& launch,
                                     Inspection& inspection) {
  const auto note = [&](const Program& traced, const LoadedVariant& variant, const Geometry&,
                        ArgumentList arguments) {
    const LoweredKernel& lowered = *variant.lowered;
    Backend& backend = variant.device->backend;
    const auto options = [&] {
      if (!reason_not_to_compile(backend).empty()) return lowered.key().text;
      const Compiler compiler =
          lowered.compiler(backend.compiler(lowered.modes), backend.info().is_gpu);
      return compiler.identity + flags_of(compiler);
    };
    append(inspection.identity,
           {options(), "\n", describe(launch.grid), " ", describe(launch.block), " ",
            launch.shared_bytes.value, "\n", lowered.printed.cuda});
    add_writes(traced, arguments, inspection.writes);
  };
  const LaunchWatch watch(note, true);
  run();
}

KILN_API void detail::describe_array(const ViewRef& array, std::string& identity) {
  append(identity,
         {describe(array.layout.extents), describe(array.layout.strides),
          reinterpret_cast<std::uintptr_t>(array.data) % std::uintptr_t{cache_line_bytes}});
}

KILN_API Work Work::then(const Work& next) const {
  const detail::WorkParts &first = parts_, &second = next.parts_;
  if (!first.skipped.empty() || !second.skipped.empty())
    return first.skipped.empty() ? next : *this;
  detail::WorkParts both{[=] {
    const double figure = first.run();  // The operands of + may be evaluated in either order.
    return figure + second.run();
  }};
  if (first.inspect && second.inspect) {
    both.inspect = [=](detail::Inspection& inspection) {
      first.inspect(inspection);
      second.inspect(inspection);
    };
  }
  return Work(std::move(both));
}

KILN_API Work skip(std::string reason) {
  if (reason.empty()) reason = "no reason was given";
  const auto refuse = [reason]() -> double {
    detail::fail<Error>({"this work is skipped, which only tune allows: ", reason});
  };
  return Work(detail::WorkParts{.run = refuse, .skipped = reason});
}

}  // namespace kiln::bench
