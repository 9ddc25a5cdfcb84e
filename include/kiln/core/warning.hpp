// Warnings: said once each, to standard error or to the user's handler.
#pragma once

#include <functional>
#include <string_view>

#include <kiln/core/text.hpp>

namespace kiln {

/// Sends warnings to `handler`. An empty handler sends them to standard error again.
KILN_API void set_warning_handler(std::function<void(std::string_view)> handler);

namespace detail {

/// Warns, unless this process has already warned about `topic`.
KILN_API void warn_once(std::string_view topic, Pieces message);

/// Warns about a place in the user's program, once for each place and message.
KILN_API void warn(SourceLocation where, Pieces message);

/// While one lives, this thread may compile a kernel many times with no warning, as a tuner does.
struct ExpectedCompiles : Immovable {
  ExpectedCompiles() { ++depth(); }
  ~ExpectedCompiles() { --depth(); }

  static int& depth() {
    thread_local int count = 0;
    return count;
  }
};

/// Writes one line of what KILN_LOG asks for to standard error.
KILN_API void log_line(Pieces message);

}  // namespace detail
}  // namespace kiln
