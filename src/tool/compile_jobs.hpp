// Compiles what a program has recorded for `kiln bundle`, on all cores.
#pragma once

#include <string>
#include <vector>

#include <kiln/runtime/bundle/recorder.hpp>

namespace kiln::tool {

inline std::string short_name(const std::string& target) {
  return detail::is_gpu_target(target) ? target : "cpu";
}

/// Shows its progress. The order of the entries does not depend on that of the jobs.
std::vector<detail::BundleEntry> compile_all(std::vector<detail::CompileJob> jobs);

}  // namespace kiln::tool
