// A layout such as "(m,n),(n,p)->(m,p)", and the extents that its names stand for in one call.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include <kiln/core/layout.hpp>

namespace kiln::detail {

class CoreShapes {
 public:
  /// A layout, with the caller's line.
  struct Text {
    template <std::convertible_to<std::string_view> X>
    Text(const X& layout, SourceLocation place = SourceLocation::current())
        : text(layout), where(place) {}

    std::string_view text;
    SourceLocation where;
  };

  struct Parameter {
    int rank;
    bool is_output;
  };

  /// Throws unless the layout is well formed and describes these parameters.
  KILN_API CoreShapes(const Text& layout, std::span<const Parameter> parameters);

  /// Notes the last extents of an argument.
  KILN_API void match(std::size_t operand, std::span<const Index> extents);

  /// Gives the last extents of an output that is to be allocated.
  KILN_API void derive(std::size_t operand, std::span<Index> extents) const;

 private:
  static constexpr Index unknown = -1;

  struct Axis {
    std::size_t operand;
    std::string_view name;
    Index extent;
  };

  struct Parser;

  [[noreturn]] KILN_API void refuse(Pieces problem) const;

  Text layout_;
  std::vector<Axis> axes_;
};

}  // namespace kiln::detail
