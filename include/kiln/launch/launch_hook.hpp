// `before_launch`: host code that a kernel's lambda leaves to be run at each launch.
#pragma once

#include <memory>
#include <string>
#include <type_traits>
#include <utility>

#include <kiln/ast/builder/builder.hpp>
#include <kiln/launch/launch.hpp>

namespace kiln {
namespace detail {

/// A program and its copies share a list of these.
class LaunchHook {
 public:
  virtual ~LaunchHook() = default;
  /// `kernel` is as messages name it.
  virtual void run(const Launch& launch, const std::string& kernel) const = 0;

  std::shared_ptr<LaunchHook> next;
};

/// The program owns the hook, which runs after those that it already has.
inline void add_launch_hook(Program& program, LaunchHook* hook) {
  std::shared_ptr<LaunchHook>* last = &program.launch_hooks;
  while (*last) last = &(*last)->next;
  last->reset(hook);
}

}  // namespace detail

/// In a kernel's lambda. Calls `callback(launch)` on the host just before each launch, with the
/// grid and the block that will run, and with its stream current. If that throws, nothing is
/// launched.
template <class F>
void before_launch(F callback, detail::SourceLocation where = detail::SourceLocation::current()) {
  static_assert(std::is_invocable_v<const F&, const Launch&>,
                "kiln: before_launch takes [](const Launch& launch) { ... }, which is not mutable");
  struct Hook final : detail::LaunchHook {
    explicit Hook(F&& given) : callable(std::move(given)) {}
    void run(const Launch& launch, const std::string& /*kernel*/) const override {
      const StreamScope scope(launch.stream);
      callable(launch);
    }
    F callable;
  };
  detail::Program& program = detail::Trace::current(where).program();
  detail::add_launch_hook(program, new Hook(std::move(callback)));
}

}  // namespace kiln
