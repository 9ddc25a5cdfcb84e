// How a kernel whose program is not one thread's, such as a tile kernel, comes to be launched.
#pragma once

#include <memory>

#include <kiln/core/abi/argument.hpp>
#include <kiln/core/callback.hpp>
#include <kiln/launch/launch.hpp>

namespace kiln::detail {

class KernelCode;
struct DeviceState;
struct Form;

/// Makes ordinary kernels of such a program, each for one device and one kind of arguments. Their
/// parameters start with the program's own. Any thread may use it.
class Specializer : Immovable {
 public:
  using Launcher = Callback<bool(KernelCode&, const Launch&, ArgumentList)>;

  virtual ~Specializer() = default;

  /// With no `arguments`, this gives the code for contiguous, aligned arrays.
  virtual std::shared_ptr<KernelCode> code_for(Arch arch, ArgumentList arguments) = 0;
  virtual std::shared_ptr<KernelCode> code_for(const DeviceState&, const Form&,
                                               ArgumentList arguments) = 0;

  /// Gives `launcher` the kernel, its threads and all its arguments. Only the grid of `launch` and
  /// its stream count. Returns what `launcher` does.
  virtual bool prepare(DeviceState&, const Form&, const Launch& launch, ArgumentList arguments,
                       Launcher launcher) = 0;
};

/// What sets a kind of kernel, such as tile kernels, apart from a kernel of threads.
struct KernelKind {
  void (*start_trace)();
  /// Throws a `TraceError` if the program is not one of this kind.
  std::unique_ptr<Specializer> (*make_specializer)(const KernelCode& traced);
};

}  // namespace kiln::detail
