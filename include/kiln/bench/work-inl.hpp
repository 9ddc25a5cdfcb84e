#pragma once

#include <kiln/bench/work.hpp>
#include <kiln/launch/compile/lowered_kernel.hpp>
#include <kiln/runtime/cache/kernel_cache.hpp>
#include <kiln/runtime/device/devices.hpp>

namespace kiln::bench {

KILN_API void detail::inspect_launch(const CompiledKernel& compiled, const Launch& launch,
                                     const std::vector<Outputs>& arrays, Inspection& inspection) {
  const LoweredKernel& lowered = lowered_of(compiled);
  Backend& backend = current_device().backend;
  const Compiler compiler =
      lowered.compiler(backend.compiler(lowered.modes), backend.info().is_gpu);
  append(inspection.identity,
         {compiler.identity, flags_of(compiler), "\n", describe(launch.grid), " ",
          describe(launch.block), " ", launch.shared_bytes.value, "\n", lowered.printed.cuda});

  // A list or a tuple is several parameters. Then any array that is not const may be written.
  const auto& parameters = lowered.program.kernel().parameters;
  const bool are_paired = parameters.size() == arrays.size();
  for (std::size_t k = 0; k < arrays.size(); ++k) {
    if (are_paired && lowered.program.variables[parameters[k].first].is_read_only) continue;
    inspection.written.insert(inspection.written.end(), arrays[k].begin(), arrays[k].end());
  }
}

KILN_API Work Work::then(const Work& next) const {
  const detail::WorkParts &first = parts_, &second = next.parts_;
  if (!first.skipped.empty() || !second.skipped.empty())
    return first.skipped.empty() ? next : *this;
  detail::WorkParts both{[=] { return first.run() + second.run(); }};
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
