// Runs a user's function on made-up values, where it can do no harm.
#pragma once

#include <kiln/core/callback.hpp>
#include <kiln/core/config.hpp>

namespace kiln::detail {

/// Whether `test` returns true in a copy of this process. One that throws, fails an assertion or
/// crashes gives false. One that hangs has no answer to remember, so that throws a `TraceError` for
/// the line that is being traced.
KILN_API bool holds_in_isolation(Callback<bool()> test);

}  // namespace kiln::detail
