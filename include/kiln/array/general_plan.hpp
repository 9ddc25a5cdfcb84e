// Lets an algorithm fall back on its general plan, where a bundle lacks the kernels that would suit
// its sizes and there is no compiler.
#pragma once

#include <span>

#include <kiln/core/callback.hpp>
#include <kiln/runtime/bundle/rehearsal.hpp>
#include <kiln/runtime/memory/any_view.hpp>

namespace kiln::detail {

/// `plan_and_launch` for a program that makes or uses bundles.
KILN_API void try_plans(std::span<AnyView> views, Callback<void()> work);

/// Under `kiln bundle`, records the general kernels of copies. Any call may need one for strides or
/// overlaps that it has not met yet.
KILN_API void rehearse_copies();

/// `work` plans and launches, and asks `wants_general_plan`. It may be run several times, and each
/// run finds `views` as they are now. So it must change nothing else that matters before it has
/// launched each of its special kernels once.
inline void plan_and_launch(std::span<AnyView> views, Callback<void()> work) {
  uses_bundles() ? try_plans(views, work) : work();
}

}  // namespace kiln::detail
