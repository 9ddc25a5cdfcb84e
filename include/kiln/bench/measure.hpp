// `measure`: how long some work takes.
#pragma once

#include <functional>
#include <type_traits>

#include <kiln/bench/hardware.hpp>
#include <kiln/bench/options.hpp>

namespace kiln::bench {
namespace detail {

KILN_API Measurement measure_work(const Work& work, const Options& options, SourceLocation where);

}  // namespace detail

/// Times a callable that queues work on the device. It is called many times.
template <class F>
Measurement measure(F&& work, const Options& options = {},
                    detail::SourceLocation where = detail::SourceLocation::current()) {
  if constexpr (std::is_same_v<std::remove_cvref_t<F>, Work>) {
    return detail::measure_work(work, options, where);
  } else if constexpr (std::is_invocable_v<F&>) {
    return detail::measure_work(std::ref(work), options, where);
  } else {
    static_assert(detail::always_false<F>,
                  "kiln: measure takes a callable with no arguments. Wrap the launch in a lambda, "
                  "as in [&] { saxpy(cover(n), a, x, y); }");
    return {};
  }
}

}  // namespace kiln::bench

#ifndef KILN_COMPILED
#include <kiln/bench/measure-inl.hpp>
#endif
