// What the generators share.
#pragma once

#include <cstdint>
#include <numbers>
#include <type_traits>
#include <vector>

#include <kiln/lang/math/functions.hpp>
#include <kiln/lang/values/record.hpp>

namespace kiln::detail {

/// A `T`, on the host or in the kernel.
template <class G, class T>
concept ValueOf = AnyValue<G> && std::is_same_v<element_t<G>, T>;

template <class G, class T = float>
constexpr void check_draw() {
  static_assert(
      !std::is_const_v<std::remove_reference_t<G>>,
      "kiln: a draw changes its generator. Take the states as Span<T>, not Span<const T>");
  static_assert(std::is_same_v<T, float> || std::is_same_v<T, double>,
                "kiln: random_uniform and random_normal give float or double");
}

/// A draw from a host generator happens once, while tracing. That is right in code that runs once,
/// and in the block that made the generator, since each run of that block would make it anew. A
/// generator is a plain value with no identity, so two words of its state stand for it.
class HostGenerators {
 public:
  static void note_made(std::uint64_t a, std::uint64_t b) {
    if (const TraceContext* trace = repeating_trace())
      Builder::current().state<HostGenerators>().made_.push_back({a, b, trace->position().block});
  }

  static void check_draw(std::uint64_t a, std::uint64_t b, SourceLocation where) {
    const TraceContext* const trace = repeating_trace();
    if (trace == nullptr) return;
    const std::vector<Made>& made = Builder::current().state<HostGenerators>().made_;
    for (auto each = made.rbegin(); each != made.rend(); ++each) {
      if (each->a == a && each->b == b && each->block == trace->position().block) return;
    }
    fail<TraceError>(
        Builder::current(where).where(),
        {"this draws from a host generator inside a device loop, branch or function. It would draw "
         "once, while tracing, and repeat that number. Make the generator a kernel value, as in "
         "philox(seed, i) or Var<Philox> generator = philox(seed, 0)"});
  }

 private:
  struct Made {
    std::uint64_t a, b;
    std::uint32_t block;
  };

  /// Null outside a trace, and in the outermost block of a `kernel`.
  static const TraceContext* repeating_trace() {
    const TraceContext* const trace = TraceContext::innermost();
    const bool repeats =
        trace != nullptr && (trace->position().block != 0 || trace->is_in_iteration());
    return repeats ? trace : nullptr;
  }

  std::vector<Made> made_;
};

/// A normal number from two uniform ones, of which the first is given by its logarithm.
template <class T, class X, class Y>
Like<T, X> box_muller(const X& logarithm, const Y& turn) {
  return sqrt(T(-2) * logarithm) * cos(2 * std::numbers::pi_v<T> * turn);
}

}  // namespace kiln::detail
