// Runs a user's function on made-up values, where it can do no harm.
#pragma once

#include <kiln/core/callback.hpp>
#include <kiln/core/config.hpp>

namespace kiln::detail {

/// Whether `test` returns true in a copy of this process. It may instead throw, fail an assertion,
/// crash or hang, and none of that shows here.
KILN_API bool holds_in_isolation(Callback<bool()> test);

}  // namespace kiln::detail

#ifndef KILN_COMPILED
#include <kiln/core/isolated-inl.hpp>
#endif
