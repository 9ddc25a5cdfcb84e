// Runs a kernel on the CPU device as loops and on fibers, which must not differ.
#pragma once

#include <kiln/launch/compile/lowered_kernel.hpp>

#include "support/testing.hpp"

namespace testing {

/// How the last kernel that was loaded while this lives runs.
struct LastKernel {
  std::optional<kiln::detail::LoopLayout> loops;
  std::string source;

  OnLoad watch{[this](const kiln::CompiledKernel& kernel) {
    loops = lowered_of(kernel).layout;
    source = lowered_of(kernel).printed.cpu;
  }};
};

/// What a launch left in its output, and the message of its error.
template <class T>
struct Outcome {
  std::vector<T> values;
  std::string error{};
  bool ran_as_loops = false;
};

/// `launch(options, out)` makes the kernel and launches it. A kernel that is not optimised runs on
/// fibers.
template <class T>
Outcome<T> outcome_of(bool on_fibers, kiln::Index size, const auto& launch) {
  const LastKernel last;
  Outcome<T> outcome{std::vector<T>(static_cast<std::size_t>(size))};
  try {
    launch(kiln::KernelOptions{.name = "both", .optimize = !on_fibers, .fma = false},
           kiln::view_of(outcome.values.data(), {size}));
    kiln::synchronize();
  } catch (const kiln::Error& error) {
    outcome.error = error.what();
  }
  outcome.ran_as_loops = last.loops.has_value();
  return outcome;
}

}  // namespace testing
