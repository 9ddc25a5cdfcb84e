// `per_shape`: a kernel that is traced for each shape of launch.
#pragma once

#include <memory>
#include <mutex>
#include <type_traits>
#include <utility>

#include <kiln/core/append_list.hpp>
#include <kiln/launch/launch.hpp>

namespace kiln {
namespace detail {

template <class Make>
class PerShape {
  using Made = std::invoke_result_t<Make&, const Launch&>;

 public:
  explicit PerShape(Make make) : state_(std::make_shared<State>(std::move(make))) {}

  template <class... Args>
  void operator()(const Launch& launch, Args&&... args) const {
    kernel_for(launch)(launch, args...);
  }

 private:
  struct Instance {
    Launch launch;
    Made kernel;
  };

  struct State {
    explicit State(Make maker) : make(std::move(maker)) {}

    Make make;
    std::mutex mutex;
    AppendList<Instance> instances;
  };

  const Made& kernel_for(const Launch& launch) const {
    if (const Made* found = find(launch)) return *found;
    if (launch.origin.counts_threads) {
      fail<LaunchError>(launch.origin.where,
                        {"this kernel depends on its block, so kiln cannot choose one. Write "
                         "cover(n, {.block = 256})"});
    }
    const std::lock_guard lock(state_->mutex);
    if (const Made* found = find(launch)) return *found;
    return state_->instances.add({launch, state_->make(launch)}).kernel;
  }

  const Made* find(const Launch& launch) const {
    for (const auto& [known, kernel] : state_->instances) {
      if (known.grid == launch.grid && known.block == launch.block &&
          known.shared_bytes == launch.shared_bytes && !launch.origin.counts_threads)
        return &kernel;
    }
    return nullptr;
  }

  std::shared_ptr<State> state_;
};

}  // namespace detail

/// Calls `make(launch)` once for each grid, block and size of shared memory, and launches the
/// kernel that it returns. So those can be constants in the kernel.
template <class Make>
auto per_shape(Make make) {
  static_assert(std::is_invocable_v<Make&, const Launch&>,
                "kiln: per_shape takes [](const Launch& launch) { return kernel(...); }");
  return detail::PerShape<Make>(std::move(make));
}

}  // namespace kiln
