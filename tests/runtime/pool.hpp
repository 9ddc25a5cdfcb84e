// For tests of what happens to memory once it has gone back to the driver.
#pragma once

#include <kiln/kiln.hpp>

namespace testing {

/// Leaves more blocks unused than the pool keeps, so that it frees them all.
inline void make_the_pool_free() {
  static int bytes = 0;  // Each size is new, so none is reused.
  for (int k = 0; k < 130; ++k) kiln::empty<char>(++bytes);
}

}  // namespace testing
