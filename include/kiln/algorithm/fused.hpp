// Launching kernels that read an array expression. `fuse` makes a `FusedView` of it on the host,
// and the kernel's body gets a `FusedSpan`.
#pragma once

#include <array>

#include <kiln/algorithm/fused_span.hpp>
#include <kiln/launch/kernel.hpp>
#include <kiln/launch/loops/call_sites.hpp>

namespace kiln::detail {

/// The `Count` arguments in `list`, and then the leaves of `input`.
template <std::size_t Count, class E, int Rank>
auto with_leaves(ArgumentList list, const FusedView<E, Rank>& input) {
  std::array<Argument, Count + leaf_count<E>> all{};
  auto next = std::copy_n(list, Count, all.begin());
  for (const auto& leaf : input.leaves) *next++ = leaf.argument();
  return all;
}

/// Launches `body(FusedSpan, parameters...)`. It is traced once for each line in `launch.origin`,
/// or at each call if `body` or a function in the expression is not stateless. `options` must be
/// the same each time.
template <class E, int Rank, class Body, class... Args>
void launch_fused(const KernelOptions& options, const Launch& launch,
                  const FusedView<E, Rank>& input, const Body& body, Args&&... args) {
  using Parameters = Signature<ParameterOf<Args>...>;
  const SourceLocation where = launch.origin.where;
  const auto trace = [&] {
    const auto with_input = [&](ParameterOf<Args>&... parameters) {
      body(FusedSpan<E, Rank>(input.expression,
                              input.user_code && has_side_effects(*input.user_code)),
           parameters...);
    };
    return Parameters::trace(with_input, options, where);
  };
  const auto kernel = trace_for(
      call_sites<((!Composite<E> || is_stateless<E>) && is_stateless<Body>), decltype(trace)>(),
      {where}, trace);
  const auto run = [&](ArgumentList list) {
    launch_kernel(*kernel, launch, with_leaves<sizeof...(Args)>(list, input).data());
  };
  Parameters::bind(*kernel, launch, run, args...);
}

}  // namespace kiln::detail
