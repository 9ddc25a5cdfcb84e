// The checks on the arrays that algorithms write.
#pragma once

#include <kiln/array/input.hpp>

namespace kiln::detail {

/// The view of an algorithm's output.
template <DeviceArray To>
auto writable_view(To& to, SourceLocation where) {
  require_usable(residence_of(view_of(to)), where);
  return destination(to, where);
}

/// Two outputs, whose first `outer` axes have the same extents, may share bytes only at equal
/// indices along those. `names` is what the message calls them.
KILN_API void require_separate_outputs(const ViewRef& a, const ViewRef& b, std::size_t outer,
                                       const char* names, SourceLocation where);

}  // namespace kiln::detail
