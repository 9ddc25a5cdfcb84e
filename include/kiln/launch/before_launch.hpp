// `before_launch`: host code that a kernel's lambda leaves to be run at each launch.
#pragma once

#include <type_traits>
#include <utility>

#include <kiln/ast/builder/builder.hpp>
#include <kiln/launch/launch.hpp>

namespace kiln {

/// In a kernel's lambda. Calls `callback(launch)` on the host just before each launch, with the
/// grid and the block that will run, and with its stream current. If that throws, nothing is
/// launched.
template <class F>
void before_launch(F callback, detail::SourceLocation where = detail::SourceLocation::current()) {
  static_assert(std::is_invocable_v<const F&, const Launch&>,
                "kiln: before_launch takes [](const Launch& launch) { ... }, which is not mutable");
  struct BeforeLaunch final : detail::Hook {
    explicit BeforeLaunch(F&& given) : callable(std::move(given)) {}
    bool sees_launches() const override { return true; }
    void before_launch(const Launch& launch) const override {
      const StreamScope scope(launch.stream);
      callable(launch);
    }
    F callable;
  };
  detail::Builder::current(where).own(new BeforeLaunch(std::move(callback)));
}

}  // namespace kiln
