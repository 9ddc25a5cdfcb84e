// Lets a benchmark see which kernels its work launches.
#pragma once

#include <utility>

#include <kiln/core/abi/argument.hpp>
#include <kiln/core/callback.hpp>
#include <kiln/core/config.hpp>

namespace kiln::detail {

struct Geometry;
struct LoadedVariant;
struct Program;

/// While it lives, it sees each launch that this thread makes.
class LaunchWatch : Immovable {
 public:
  using Observer =
      Callback<void(const Program& traced, const LoadedVariant&, const Geometry&, ArgumentList)>;

  explicit LaunchWatch(Observer observer, bool dry_run = false)
      : see(observer), is_dry_run(dry_run) {}
  ~LaunchWatch() { current() = outer_; }

  /// Null if there is none.
  KILN_API static LaunchWatch*& current();

  const Observer see;
  const bool is_dry_run;  ///< Kernels are compiled and loaded, and not launched.

 private:
  LaunchWatch* const outer_ = std::exchange(current(), this);
};

}  // namespace kiln::detail
