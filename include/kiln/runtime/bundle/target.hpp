// What a bundle's code is for. A target is text: "sm_90" for a GPU, and for the CPU device a kind
// of processor and the instructions that it needs, as in "x86-64 sse4.2 avx2".
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include <kiln/backend/backend.hpp>
#include <kiln/core/os/processor.hpp>

namespace kiln::detail {

inline bool is_gpu_target(std::string_view target) { return target.starts_with("sm_"); }

inline Arch arch_of_target(std::string_view target) {
  return {static_cast<int>(whole_number(target.substr(3)).value_or(0))};
}

inline std::string host_target() {
  std::string target = processor_kind;
  for (const char* extension : host_instructions().extensions) append(target, {" ", extension});
  return target;
}

inline std::string target_of(const DeviceInfo& device) {
  return device.is_gpu ? describe(device.arch) : host_target();
}

/// The words of the target `needed` that `own` lacks. Empty if the code can run there.
inline std::string lacking_words(std::string_view needed, std::string_view own) {
  const std::vector<std::string_view> known = split_text(own, " ");
  std::string lacking;
  for (const std::string_view word : split_text(needed, " ")) {
    if (std::ranges::count(known, word) == 0) append_item(lacking, {word});
  }
  return lacking;
}

}  // namespace kiln::detail
