// Where this process's kernels came from.
#pragma once

#include <cstdint>

#include <kiln/core/config.hpp>

namespace kiln {

/// A kernel object asks the cache once for each variant, so later launches are not counted.
struct CacheStats {
  std::int64_t compiles = 0;
  std::int64_t disk_hits = 0;  ///< In the disk cache or in a bundle.
  std::int64_t memory_hits = 0;
};

KILN_API CacheStats cache_stats();

}  // namespace kiln
