// What one thread can do with all the elements of a `Span`.
#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

#include <kiln/lang/loop.hpp>
#include <kiln/lang/math.hpp>
#include <kiln/lang/select.hpp>
#include <kiln/lang/span_parts.hpp>

namespace kiln {

template <class T, int N = 1>
class Span;

namespace detail {

/// These are members, and not free functions, because programs have their own `sum` and `count`.
template <class T, int N>
class SpanAlgorithms {
  using Item = std::remove_const_t<T>;
  using Where = SourceLocation;
  using Total = SumOf<Item>;
  using Average = MeanOf<Item>;

 public:
  /// Stores `value` in every element.
  void fill(const Var<Item>& value, Where where = Where::current()) const {
    const Var<Item> kept(value, where);
    for_each([&](auto& element) { element = kept; }, self());
  }

  /// Copies in row-major order. `from` broadcasts to this shape, by NumPy's rules.
  template <class U, int M>
  void copy_from(const Span<U, M>& from, Where where = Where::current()) const {
    static_assert(M <= N, "kiln: copy_from cannot copy from a Span of a higher rank");
    Trace::current(where);
    const Span<U, N> repeated(shape_of(from).broadcast(shape_of(self()).extents));
    for_each([](auto& element, auto& source) { element = source; }, self(), repeated);
  }

  /// `result = combine(result, element)` for each element in turn.
  template <AnyValue Init, class Combine>
  Var<element_t<Init>> reduce(const Init& init, Combine combine,
                              Where where = Where::current()) const {
    Var<element_t<Init>> result(init, where);
    for_each([&](const Var<Item> element) { result = combine(result, element); }, self());
    return result;
  }

  auto sum(Where where = Where::current()) const { return total<Total>(where); }

  auto prod(Where where = Where::current()) const {
    return reduce(Total(1), [](auto& a, auto& b) { return a * b; }, where);
  }

  auto mean(Where where = Where::current()) const {
    return total<Average>(where) / cast<Average>(self().size());
  }

  /// Of the whole population.
  auto var(Where where = Where::current()) const {
    const Var<Average> centre = mean(where);
    const auto add_square = [&](auto& a, auto& b) { return a + (b - centre) * (b - centre); };
    return reduce(Average{}, add_square, where) / cast<Average>(self().size());
  }

  auto stddev(Where where = Where::current()) const { return sqrt(var(where)); }

  // `min` and `max` ignore NaNs, and `minimum` and `maximum` propagate them.
#define KILN_DEFINE_EXTREME(name)                                                   \
  Var<Item> name(Where where = Where::current()) const {                            \
    Trace::current(where);                                                          \
    const Var<Item> first(FromNode{shape_of(self()).first_element()});              \
    return reduce(first, [](auto& a, auto& b) { return kiln::name(a, b); }, where); \
  }
  KILN_DEFINE_EXTREME(min)
  KILN_DEFINE_EXTREME(max)
  KILN_DEFINE_EXTREME(minimum)
  KILN_DEFINE_EXTREME(maximum)
#undef KILN_DEFINE_EXTREME

  Var<Index> count_nonzero(Where where = Where::current()) const {
    return reduce(Index{0}, [](auto& a, auto& b) { return a + cast<bool>(b); }, where);
  }

  Var<bool> any(Where where = Where::current()) const { return count_nonzero(where) != 0; }
  Var<bool> all(Where where = Where::current()) const {
    return count_nonzero(where) == self().size();
  }

  // These three leave NaNs out.
  auto nansum(Where where = Where::current()) const { return total_of_numbers<Total>(where); }

  auto nanprod(Where where = Where::current()) const {
    return reduce(Total(1), [](auto& a, auto& b) { return select(b == b, a * b, a); }, where);
  }

  auto nanmean(Where where = Where::current()) const {
    const auto count = reduce(Index{0}, [](auto& a, auto& b) { return a + (b == b); }, where);
    return total_of_numbers<Average>(where) / cast<Average>(count);
  }

 private:
  const Span<T, N>& self() const { return static_cast<const Span<T, N>&>(*this); }

  /// Traces `visit` once, inside device loops over all elements of spans that have one shape.
  template <class Visit, int Rank, class... Others>
  static void for_each(const Visit& visit, const Span<T, Rank>& first, const Others&... others) {
    if constexpr (Rank == 0) {
      visit(first(), others()...);
    } else {
      for (auto i : range(first.extent(0))) {
        if constexpr (Rank == 1) {
          visit(first[i], others[i]...);
        } else {
          for_each(visit, first[i], others[i]...);
        }
      }
    }
  }

  template <class Sum>
  Var<Sum> total(Where where) const {
    return reduce(Sum{}, [](auto& a, auto& b) { return a + b; }, where);
  }

  template <class Sum>
  Var<Sum> total_of_numbers(Where where) const {
    return reduce(Sum{}, [](auto& a, auto& b) { return select(b == b, a + b, a); }, where);
  }
};

}  // namespace detail
}  // namespace kiln
