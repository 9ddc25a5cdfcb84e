// `kernel_argument`: how a type of the user's says what a kernel gets in its place.
#pragma once

#include <utility>

namespace kiln::detail {

/// What `kernel_argument(host)` gives, if the argument's own namespace has such a function, and
/// else the argument. A temporary result lasts until the launch has been queued.
template <class Host>
decltype(auto) rewritten(Host& host) {
  if constexpr (requires { kernel_argument(host); }) {
    return kernel_argument(host);
  } else {
    return host;
  }
}

template <class Host>
using Rewritten = decltype(detail::rewritten(std::declval<Host&>()));

}  // namespace kiln::detail
