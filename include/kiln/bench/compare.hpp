// `compare`: which of several ways to do one thing is faster, and by how much.
#pragma once

#include <string>
#include <vector>

#include <kiln/bench/measure.hpp>
#include <kiln/bench/report.hpp>

namespace kiln::bench {

/// The variants of a comparison gave different outputs.
struct KILN_EXPORT MismatchError : Error {
  using Error::Error;
};

struct Variant {
  std::string name;
  Work work;
};

/// Checks that the variants agree, and times them in turns. The report has a result for each, and
/// all but the first have their `ratio` to the first. The outputs end as they began.
KILN_API Report compare(const std::vector<Variant>& variants, const Options& options = {},
                        detail::SourceLocation where = detail::SourceLocation::current());

}  // namespace kiln::bench

#ifndef KILN_COMPILED
#include <kiln/bench/compare-inl.hpp>
#endif
