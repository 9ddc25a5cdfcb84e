// The Euclidean length of any number of values.
#pragma once

#include <span>

#include <kiln/lang/span.hpp>

namespace kiln {

/// The square root of the sum of squares, with no overflow on the way. One thread does all of it.
template <class T>
  requires detail::Scalar<std::remove_const_t<T>>
auto norm(const Span<T>& values, KILN_WHERE) {
  using Result = detail::Real<T>;
  Var<detail::Widened<Result>> length(where);
  for (auto i : range(0, values.size(where), 1, where)) length = hypot(length, values[i], where);
  return Var<Result>(length, where);
}

template <class Values>
  requires detail::Scalar<typename Values::value_type> &&
           requires(const Values& values) { std::span(values); }
auto norm(const Values& values) {
  using Result = detail::Real<typename Values::value_type>;
  detail::Widened<Result> length = 0;
  for (const auto value : values) length = hypot(length, value);
  return static_cast<Result>(length);
}

/// One over that.
template <class Values>
  requires requires(const Values& values) { kiln::norm(values); }
auto rnorm(const Values& values) {
  return 1 / kiln::norm(values);
}

}  // namespace kiln
