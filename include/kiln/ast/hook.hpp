// How a feature that few programs use joins in the life of a kernel. The code that records the
// feature adds its hook, so a header-only program that never uses it compiles none of it.
#pragma once

#include <string>

#include <kiln/core/callback.hpp>
#include <kiln/core/config.hpp>

namespace kiln {

class CompiledKernel;
struct Launch;

namespace detail {

struct CodeKey;
struct Compiler;
struct Modes;
struct Program;
struct Type;

/// A kernel and its variants share their hooks, and call them in the order in which they came.
class Hook : Immovable {
 public:
  virtual ~Hook() = default;

  /// Whether it holds something of its own. Traces with such a hook cannot share their code.
  virtual bool has_state() const { return true; }

  /// Sees the whole program once, when tracing ends.
  virtual void on_finish(Program& /*program*/) const {}
  /// Runs before the passes of each variant, and replaces operations that no pass knows. The
  /// CPU device's loops lower those themselves, and skip it. Returns the name of its pass, for
  /// dumps and the verifier.
  virtual const char* on_lower(Program& /*program*/) const { return nullptr; }
  /// Adds to the printed source, ahead of its functions.
  virtual void declare(std::string& /*source*/,
                       Callback<std::string(const Type&)> /*type_name*/) const {}
  /// May replace the compiler with one that does more.
  virtual void on_compile(Compiler& /*compiler*/, const Modes& /*modes*/, bool /*is_gpu*/) const {}
  /// Adds to a bundle's key all that `on_compile` would add to the cache's, with no compiler.
  virtual void extend_key(CodeKey& /*key*/) const {}
  /// Sees the traced program of each variant that is about to be built. Only `ProcessHook` gets it.
  virtual void on_build(const Program& /*traced*/) const {}
  /// Runs before a variant's first launch on a device.
  virtual void on_load(const CompiledKernel& /*kernel*/) const {}

  /// Whether it has a `before_launch`, which takes launches off their quickest path.
  virtual bool sees_launches() const { return false; }
  virtual void before_launch(const Launch& /*launch*/) const {}
};

/// The tests set this hook, which sees every kernel load. It also turns the verifier on.
struct ProcessHook {
  const Hook* hook = nullptr;
};

}  // namespace detail
}  // namespace kiln
