// A kernel's resources, from the log of its compiler.
#pragma once

#include <algorithm>
#include <string_view>

#include <kiln/core/resources.hpp>
#include <kiln/core/text.hpp>

namespace kiln::detail {

/// The number before `label` in ptxas's report, or 0.
inline int figure_before(std::string_view log, std::string_view label) {
  const std::size_t end = log.find(label);
  if (end == std::string_view::npos) return 0;
  const std::size_t start = log.find_last_not_of("0123456789", end - 1) + 1;
  return static_cast<int>(whole_number(log.substr(start, end - start)).value_or(0));
}

/// From what `ptxas -v` prints.
[[gnu::cold]] inline Resources read_resources(std::string_view log) {
  constexpr std::string_view frame = " bytes stack frame";
  int all_frames = 0;
  for (std::string_view rest = log; rest.find(frame) != std::string_view::npos;
       rest.remove_prefix(rest.find(frame) + frame.size()))
    all_frames += figure_before(rest, frame);
  // The kernel's own figures follow this line. Those of device functions may come before it.
  log.remove_prefix(std::min(log.find("Compiling entry"), log.size()));
  return {.registers = figure_before(log, " registers"),
          .spill_bytes = figure_before(log, " bytes spill stores"),
          .shared_bytes = figure_before(log, " bytes smem"),
          .local_bytes = figure_before(log, frame),
          .function_bytes = all_frames - figure_before(log, frame)};
}

}  // namespace kiln::detail
