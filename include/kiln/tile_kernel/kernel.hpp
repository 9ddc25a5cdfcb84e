// `tile_kernel`: from a lambda about tiles to something that can be launched.
#pragma once

#include <concepts>
#include <utility>

#include <kiln/launch/kernel.hpp>
#include <kiln/tile/compiler/operations.hpp>

namespace kiln {

/// The first argument of a tile kernel: `blocks`, `{x, y}`, `{x, y, z}`, or `{grid, stream}`.
struct TileLaunch : Launch {
  TileLaunch(const Dim3& blocks, StreamRef on = {}, KILN_WHERE)
      : Launch{blocks, 1, {}, on, {where}} {}

  template <std::integral X>
  TileLaunch(X x, KILN_WHERE) : TileLaunch(Dim3(x), {}, where) {}
  template <std::integral X, std::integral Y>
  TileLaunch(X x, Y y, KILN_WHERE) : TileLaunch(Dim3(x, y), {}, where) {}
  template <std::integral X, std::integral Y, std::integral Z>
  TileLaunch(X x, Y y, Z z, KILN_WHERE) : TileLaunch(Dim3(x, y, z), {}, where) {}
};

namespace detail {

inline KernelOptions for_tiles(KernelOptions options) {
  options.kind = &tile_kind();
  return options;
}

/// `Traced` is what `kernel` would give for the same lambda.
template <class Traced>
class BasicTileKernel : Traced {
 public:
  BasicTileKernel() = default;

  template <class F>
    requires(!std::is_same_v<F, BasicTileKernel>)
  explicit BasicTileKernel(F body, const KernelOptions& options = {}, KILN_WHERE)
      : Traced(std::move(body), for_tiles(options), where) {}

  /// Fixes the types of a tile kernel with `auto` parameters.
  template <class F>
  BasicTileKernel(const BasicTileKernel<GenericKernel<F>>& generic)
      : Traced(static_cast<const GenericKernel<F>&>(generic)) {}

  explicit operator bool() const { return static_cast<bool>(static_cast<const Traced&>(*this)); }

  /// Queues the kernel, and compiles it first if that is needed.
  template <class... Args>
  void operator()(const TileLaunch& launch, Args&&... args) const {
    Traced::operator()(static_cast<const Launch&>(launch), std::forward<Args>(args)...);
  }

  template <std::same_as<Launch> Threads, class... Args>
  void operator()(const Threads& /*launch*/, Args&&... /*args*/) const {
    static_assert(always_false<Threads>,
                  "kiln: a tile kernel chooses its own threads. Give it the number of blocks, as "
                  "in k(ceil_div(n, 1024), ...) or k({columns, rows}, ...)");
  }

  using Traced::compile, Traced::recompile;

 private:
  template <class>
  friend class BasicTileKernel;
};

template <class Traced>
struct LaunchOf<BasicTileKernel<Traced>> {
  using type = TileLaunch;
};

}  // namespace detail

/// A tile kernel with these parameters, as in `TileKernel<void(Span<float>)>`.
template <class Signature>
using TileKernel = detail::BasicTileKernel<Kernel<Signature>>;

/// Makes a tile kernel of a lambda, which says what one block does. It is traced as `kernel` says.
template <class F>
auto tile_kernel(F body, const KernelOptions& options = {}, KILN_WHERE) {
  using Traced = decltype(kernel(std::declval<F>()));
  return detail::BasicTileKernel<Traced>(std::move(body), options, where);
}

}  // namespace kiln
