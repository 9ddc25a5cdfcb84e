// A `parallel_for` with its types erased.
#pragma once

#include <memory>
#include <span>

#include <kiln/ast/builder/builder.hpp>
#include <kiln/launch/traced_kernel.hpp>

namespace kiln::detail {

/// One traced body, and how it is run. Any thread may use it.
class ParallelLoop;

/// The last `rank` parameters of `body` are the indices, each a `Var<Index>`.
KILN_API std::shared_ptr<ParallelLoop> make_loop(std::shared_ptr<TracedKernel> body, int rank);

KILN_API const TracedKernel& body_of(const ParallelLoop& loop);
inline bool is_reusable(const ParallelLoop& loop) { return is_reusable(body_of(loop)); }

/// What the user asks of a schedule. A 0 leaves the choice to kiln.
struct ThreadChoice {
  Dim3 block = 0;
  int per_thread = 0;
};

/// `arguments` are for the parameters before the indices. Once the kernel is loaded, this takes no
/// lock and allocates nothing.
KILN_API void run_loop(const ParallelLoop& loop, std::span<const Index> extents,
                       ArgumentList arguments, SourceLocation where,
                       const ThreadChoice& choice = {});

// An algorithm with a kernel of its own traces the user's function as a loop too, only to ask these
// questions of it.

/// `body` declares the parameters, as for `make_loop`, and returns the function's result.
KILN_API std::shared_ptr<ParallelLoop> inspect_function(const char* name, int rank,
                                                        SourceLocation where, Tracing tracing,
                                                        Callback<NodeId()> body);
/// Throws if the function has a `return_`, which would end it without a result.
KILN_API void refuse_returns(const ParallelLoop& loop);
/// A value of which nothing is known, to stand for the data that the function is given.
KILN_API NodeId declare_any_value(const Type& type);

/// Throws what `run_loop` would for an access that is certain to be wrong. If the user knows the
/// iterations by another `shape` than `extents`, the message gives that.
KILN_API void check_accesses(const ParallelLoop& loop, std::span<const Index> extents,
                             ArgumentList arguments, SourceLocation where,
                             std::span<const Index> shape = {});

/// Whether the function may change anything that outlasts its call.
KILN_API bool has_side_effects(const ParallelLoop& loop);
/// Whether the function may be given made-up data, if the result is dropped.
KILN_API bool tolerates_padding(const ParallelLoop& loop);
/// Whether a second run on the same data would go unnoticed.
KILN_API bool is_repeatable(const ParallelLoop& loop);
/// Throws unless `is_repeatable`. In the message, `reason` follows "atomic_add cannot be used in ".
KILN_API void require_repeatable(const ParallelLoop& loop, const char* reason);

/// Whether a captured array or a raw pointer may lead to `output`.
KILN_API bool captures_may_reach(const ParallelLoop& loop, const ViewRef& output);
/// Whether a view argument may lead to `output`. With `may_be_in_place`, an iteration's own element
/// does not count.
KILN_API bool arguments_may_reach(const ParallelLoop& loop, ArgumentList arguments,
                                  const ViewRef& output, bool may_be_in_place);

}  // namespace kiln::detail
