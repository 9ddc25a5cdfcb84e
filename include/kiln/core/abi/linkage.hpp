// The hooks by which <kiln/link.hpp> joins in, so that a program without it compiles none of it.
#pragma once

#include <string>

#include <kiln/core/callback.hpp>
#include <kiln/core/config.hpp>
#include <kiln/core/options.hpp>

namespace kiln::detail {

class Backend;
struct Compiler;
struct LoadedKernel;
struct Type;

/// The external functions that one kernel calls, and their code.
class Linkage : Immovable {
 public:
  virtual ~Linkage() = default;

  /// For the printed source.
  virtual std::string declarations(Callback<std::string(const Type&)> type_name) const = 0;
  /// A compiler that does what `plain` does, and then links.
  virtual Compiler extend(const Compiler& plain, const Modes& modes, bool is_gpu) const = 0;
  /// Called before the kernel's first launch on a device.
  virtual void on_load(const LoadedKernel& kernel, Backend& backend) const = 0;
};

}  // namespace kiln::detail
