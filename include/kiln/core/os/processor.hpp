// The instructions that the host's processor has, beyond its architecture's baseline.
#pragma once

#include <vector>

#include <kiln/core/config.hpp>
#include <kiln/core/process_wide.hpp>

namespace kiln::detail {

#ifdef __x86_64__
inline constexpr const char* processor_kind = "x86-64";
#else
inline constexpr const char* processor_kind = "aarch64";
#endif

inline constexpr int fewest_vector_registers = 16;

struct InstructionSet {
  std::vector<const char*> extensions;  ///< As the `-m` flags of g++ and clang name them.
  int vector_registers = 32;
  bool has_fma = true;
};

/// Unlike `-march=native`, its extensions tell machines apart that share a cache of kernels.
inline InstructionSet detect_instructions() {
  InstructionSet set;
#ifdef __x86_64__
#define KILN_FEATURE(name) \
  if (__builtin_cpu_supports(name)) set.extensions.push_back(name)
  KILN_FEATURE("sse4.2");
  KILN_FEATURE("popcnt");
  KILN_FEATURE("avx");
  KILN_FEATURE("fma");
  KILN_FEATURE("avx2");
  KILN_FEATURE("bmi");
  KILN_FEATURE("bmi2");
  KILN_FEATURE("avx512f");
  KILN_FEATURE("avx512vl");
  KILN_FEATURE("avx512bw");
  KILN_FEATURE("avx512dq");
  KILN_FEATURE("avx512cd");
#undef KILN_FEATURE
  set.vector_registers = __builtin_cpu_supports("avx512f") ? 32 : fewest_vector_registers;
  set.has_fma = __builtin_cpu_supports("fma") != 0;
#endif
  return set;
}

struct HostInstructions {
  InstructionSet set = detect_instructions();
};

inline const InstructionSet& host_instructions() { return process_wide<HostInstructions>().set; }

}  // namespace kiln::detail
