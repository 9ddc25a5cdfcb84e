// Runs one generic function on the host and in a kernel.
#pragma once

#include <sstream>
#include <vector>

#include <kiln/linalg.hpp>

#include "support/testing.hpp"

template <class T, int N>
struct doctest::StringMaker<kiln::Vec<T, N>> {
  static String convert(const kiln::Vec<T, N>& v) {
    std::ostringstream text;
    for (int k = 0; k < N; ++k) text << (k == 0 ? "(" : ", ") << static_cast<double>(v[k]);
    return (text.str() + ")").c_str();
  }
};

namespace testing {

/// What `function` gives in a kernel, whose arguments its operands are.
template <class F, class... Xs>
auto in_kernel(F function, const Xs&... operands) {
  using Result = decltype(function(operands...));
  auto result = kiln::zeros<Result>(1);
  kiln::kernel([=](kiln::Span<Result> out, kiln::Var<Xs>... x) {
    static_assert(std::is_same_v<kiln::element_t<decltype(function(x...))>, Result>);
    out[0] = function(x...);
  })({1, 1}, result, operands...);
  return result[0].item();
}

/// Checks that `function` gives `expected`, and its type, on the host and in a kernel.
template <class Result, class F, class... Xs>
void check_gives(const Result& expected, F function, const Xs&... operands) {
  static_assert(std::is_same_v<decltype(function(operands...)), Result>);
  CHECK(function(operands...) == expected);
  CHECK(in_kernel(function, operands...) == expected);
}

/// `function` of each input on the host, and then of each in a kernel.
template <class F, class X>
auto on_both_sides(F function, const std::vector<X>& inputs) {
  using Result = decltype(function(inputs[0]));
  auto outputs = kiln::empty<Result>(inputs.size());
  kiln::parallel_for(
      outputs.size(), [=](auto i, auto to, auto from) { to[i] = function(from[i]); }, outputs,
      kiln::to_device(inputs));
  std::vector<Result> results;
  for (const X& input : inputs) results.push_back(function(input));
  for (const Result& output : kiln::to_host(outputs)) results.push_back(output);
  return results;
}

}  // namespace testing
