// A `parallel_for` with its types erased.
#pragma once

#include <memory>
#include <span>

#include <kiln/launch/traced_kernel.hpp>

namespace kiln::detail {

/// One traced body, and the kernels that have been made from it. Any thread may use it.
class ParallelLoop;

/// The last `rank` parameters of `body` are the indices, each a `Var<Index>`.
KILN_API std::shared_ptr<ParallelLoop> make_loop(std::shared_ptr<TracedKernel> body, int rank);

KILN_API const TracedKernel& body_of(const ParallelLoop& loop);

/// `arguments` are for the other parameters. Once its kernel is loaded, this takes no lock and
/// allocates nothing.
KILN_API void run_loop(ParallelLoop& loop, std::span<const Index> extents, ArgumentList arguments,
                       SourceLocation where);

}  // namespace kiln::detail

#ifndef KILN_COMPILED
#include <kiln/launch/parallel_loop-inl.hpp>
#endif
