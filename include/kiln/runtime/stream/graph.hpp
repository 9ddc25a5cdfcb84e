// `Graph`: work that is recorded once and launched many times.
#pragma once

#include <type_traits>
#include <utility>

#include <kiln/core/callback.hpp>
#include <kiln/runtime/stream/stream.hpp>

namespace kiln {
namespace detail {
struct GraphState;
}

class Graph {
 public:
  Graph() = default;
  Graph(Graph&& other) noexcept : state_(std::exchange(other.state_, nullptr)) {}
  Graph& operator=(Graph other) noexcept {
    std::swap(state_, other.state_);
    return *this;
  }
  /// It does not wait: launches that are under way still finish.
  KILN_API ~Graph();

  /// Calls `body()` with `stream` current, and records the work that it queues instead of running
  /// it. The graph keeps the memory of each array that `body` makes or destroys. Once another array
  /// that it uses is gone, launching it throws.
  template <class F>
  [[nodiscard]] static Graph capture(const StreamRef& stream, F&& body, KILN_WHERE) {
    static_assert(std::is_invocable_v<F&>, "kiln: the body of Graph::capture takes no arguments");
    return record(stream, [&] { body(); }, where);
  }

  /// Queues the work on the stream of its capture, or if that is gone on the current one.
  KILN_API void launch(KILN_WHERE) const;
  KILN_API void launch(const StreamRef& stream, KILN_WHERE) const;

  explicit operator bool() const { return state_ != nullptr; }

 private:
  KILN_API static Graph record(const StreamRef& stream, detail::Callback<void()> body,
                               detail::SourceLocation where);

  detail::GraphState* state_ = nullptr;
};

}  // namespace kiln
