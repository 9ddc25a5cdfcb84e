// An integer argument that brings the caller's line, for functions whose other parameters are a
// pack.
#pragma once

#include <type_traits>

#include <kiln/core/geometry.hpp>
#include <kiln/core/source_location.hpp>

namespace kiln::detail {

struct HostIndex {
  /// An `enum class` is left for other overloads.
  template <class X>
    requires(!std::is_enum_v<X> || std::is_convertible_v<X, Index>)
  HostIndex(X number, SourceLocation place = SourceLocation::current()) : where(place) {
    if constexpr (std::is_convertible_v<X, Index> && !std::is_floating_point_v<X>) {
      value = static_cast<Index>(number);
    } else {
      static_assert(always_false<X>,
                    "kiln: this must be a host integer, not a float or a kernel value. "
                    "Shared memory that is sized at launch is dynamic_shared<T>(), and a kernel "
                    "indexes a captured array through span_of(array)");
    }
  }

  Index value = 0;
  SourceLocation where;
};

}  // namespace kiln::detail
