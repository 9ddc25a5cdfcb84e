// What one thread can do with all the elements of a `Span`.
#pragma once

#include <cstdint>
#include <string>  // Brings std::plus, at no further cost.
#include <type_traits>

#include <kiln/ast/builder/span.hpp>
#include <kiln/lang/control/loop.hpp>
#include <kiln/lang/control/select.hpp>
#include <kiln/lang/math/reductions.hpp>

namespace kiln {

template <class T, int N = 1>
class Span;

namespace detail {

/// These are members, and not free functions, because programs have their own `sum` and `count`.
template <class T, int N>
class SpanAlgorithms {
  using Item = std::remove_const_t<T>;
  using Total = SumOf<Item>;
  template <class Init>
  using Wider = Widened<Holding<Computed<Item>, Init>>;

 public:
  /// Stores `value` in every element.
  void fill(const Var<Item>& value, KILN_WHERE) const {
    const Var<Item> kept(value, where);
    for_each([&](auto& element) { element = kept; }, self());
  }

  /// Copies in row-major order. `from` broadcasts to this shape, by NumPy's rules.
  template <class U, int M>
  void copy_from(const Span<U, M>& from, KILN_WHERE) const {
    static_assert(M <= N, "kiln: copy_from cannot copy from a Span of a higher rank");
    Builder::current(where);
    const Span<U, N> repeated(shape_of(from).broadcast(shape_of(self()).extents));
    for_each([](auto& element, auto& source) { element = source; }, self(), repeated);
  }

  /// `result = combine(result, element)` for each element in turn. The result has the type of
  /// `init`, unless that would wrap or truncate what `combine` makes of the elements.
  template <AnyValue Init, class Combine>
  auto reduce(const Init& init, Combine combine, KILN_WHERE) const {
    using Own = element_t<Init>;
    if constexpr (!needs_wider_result<Own, Combine>()) {
      return fold<Own>(init, combine, where);
    } else if constexpr (HostValue<Init>) {
      return fold<Wider<Own>>(initial_value<Wider<Own>>(init, where), combine, where);
    } else {
      return fold<Wider<Own>>(init, combine, where);
    }
  }

  auto sum(KILN_WHERE) const { return total<false>(where); }
  auto prod(KILN_WHERE) const { return product<false>(where); }
  auto mean(KILN_WHERE) const { return cast_if_needed<MeanOf<Item>>(average<false>(where)); }

  /// The population variance, which divides by the size.
  auto var(KILN_WHERE) const { return var_or_stddev<false>(where); }
  auto stddev(KILN_WHERE) const { return var_or_stddev<true>(where); }

  // `min` and `max` ignore NaNs, and `minimum` and `maximum` propagate them.
#define KILN_DEFINE_EXTREME(name)                                                               \
  auto name(KILN_WHERE) const {                                                                 \
    static_assert(check_order<Item>());                                                         \
    using Key = KeyOf<Item>;                                                                    \
    Builder::current(where);                                                                    \
    const Var<Item> first(FromNode{shape_of(self()).first_element()});                          \
    const auto choose = [](auto& a, auto& b) { return kiln::name(a, with_same_bits<Key>(b)); }; \
    return with_same_bits<Item>(fold<Key>(with_same_bits<Key>(first), choose, where));          \
  }
  KILN_DEFINE_EXTREME(min)
  KILN_DEFINE_EXTREME(max)
  KILN_DEFINE_EXTREME(minimum)
  KILN_DEFINE_EXTREME(maximum)
#undef KILN_DEFINE_EXTREME

  Var<Index> count_nonzero(KILN_WHERE) const {
    return fold<Index>(0, [](auto& a, auto& b) { return a + is_nonzero(b); }, where);
  }

  Var<bool> any(KILN_WHERE) const { return count_nonzero(where) != 0; }
  Var<bool> all(KILN_WHERE) const { return count_nonzero(where) == self().size(); }

  // These three leave NaNs out.
  auto nansum(KILN_WHERE) const { return total<true>(where); }
  auto nanprod(KILN_WHERE) const { return product<true>(where); }
  auto nanmean(KILN_WHERE) const { return cast_if_needed<MeanOf<Item>>(average<true>(where)); }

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

  template <class Init, class Combine>
  static constexpr bool needs_wider_result() {
    if constexpr (Scalar<Init> && Numeric<Item>) {
      using Step = element_t<std::invoke_result_t<Combine&, Var<Init>&, const Var<Item>&>>;
      if constexpr (Scalar<Step> && !fits_in<Computed<Item>, Init>) {
        if constexpr (!fits_in<Step, Init> || std::is_same_v<Combine, std::plus<>>)
          return std::is_invocable_v<Combine&, Var<Wider<Init>>&, const Var<Item>&>;
      }
    }
    return false;
  }

  template <class Result>
  Var<Result> fold(const auto& init, auto&& combine, SourceLocation where) const {
    Var<Result> result(init, where);
    for_each([&](const Var<Item> element) { result = combine(result, element); }, self());
    return result;
  }

  template <class To, class From>
  static Var<To> cast_if_needed(const Var<From>& value) {
    if constexpr (std::is_same_v<To, From>) {
      return value;
    } else {
      return kiln::cast<To>(value);
    }
  }

  /// `step(result, element)` for each element, or for each that is not a NaN.
  template <bool SkipsNan, class Result>
  Var<Result> accumulate(const Result& init, const auto& step, SourceLocation where) const {
    const auto combine = [&](auto& a, auto& b) {
      if constexpr (SkipsNan) {
        return kiln::select(b == b, step(a, b), a);
      } else {
        return step(a, b);
      }
    };
    return fold<Result>(init, combine, where);
  }

  template <bool SkipsNan>
  auto total(SourceLocation where) const {
    static_assert(check_sum<Item>());
    using Sum = Accumulator<Total>;
    const auto add = [](auto& a, auto& b) { return a + cast_if_needed<Sum>(b); };
    return cast_if_needed<Total>(accumulate<SkipsNan>(Sum{}, add, where));
  }

  template <bool SkipsNan>
  auto product(SourceLocation where) const {
    static_assert(check_product<Item, Item>());
    using Product = Accumulator<Total>;
    const auto multiply = [](auto& a, auto& b) { return a * cast_if_needed<Product>(b); };
    return cast_if_needed<Total>(accumulate<SkipsNan>(Product(1), multiply, where));
  }

  template <bool SkipsNan>
  auto average(SourceLocation where) const {
    using Average = Averaging<Item>;
    Var<typename Average::Total> sum(where);
    Var<typename Average::Mean> spare;
    Var<Index> count;
    const auto add = [&](const Var<Item>& element) {
      sum = sum + Average::term(element);
      if constexpr (Average::has_spare) spare = spare + Average::spare_term(element);
      if constexpr (SkipsNan) ++count;
    };
    const auto visit = [&](const Var<Item> element) {
      if constexpr (SkipsNan) {
        if_(element == element, [&] { add(element); });
      } else {
        add(element);
      }
    };
    for_each(visit, self());
    if constexpr (!SkipsNan) count = self().size();
    if constexpr (Average::has_spare) {
      return Average::mean(sum, spare, count);
    } else {
      return Average::mean(sum, count);
    }
  }

  /// The variance, or its root. As in NumPy, the variance of complex numbers is real.
  template <bool IsRoot>
  auto var_or_stddev(SourceLocation where) const {
    using Mean = typename Averaging<Item>::Mean;
    static_assert(Scalar<ComponentOf<Item>> && (IsRoot || !requires { typename Item::period; }),
                  "kiln: var takes numbers, complex numbers and Vecs, and stddev durations too. "
                  "Use a field of a struct, or the count() of a duration");
    const Var<Mean> centre = average<false>(where);
    const auto of = [&](int k) {
      return component_var_or_stddev<IsRoot>(k, Components<Mean>::get(centre, k));
    };
    if constexpr (Number<Item> && HasComponents<Item>) {
      const Var<ComponentOf<Item>> x = of(0), y = of(1);
      return IsRoot ? Var(kiln::hypot(x, y)) : Var(x + y);
    } else {
      return cast_if_needed<MeanOf<Item>>(Components<Mean>::build(of));
    }
  }

  /// `var_or_stddev` of one component. Floats whose squares leave the range are redone, scaled.
  template <bool IsRoot, class Real>
  Var<Real> component_var_or_stddev(int k, const Var<Real>& centre) const {
    using Part = ComponentOf<Item>;
    const auto variance = [&](const auto& deviation) -> Var<Real> {
      Var<Real> sum, squares;
      const auto add = [&](const Var<Item> element) {
        const Var<Real> from_centre =
            deviation(cast_if_needed<Part>(Components<Item>::get(element, k)));
        sum += from_centre;
        squares += from_centre * from_centre;
      };
      for_each(add, self());
      // `sum` corrects for the rounding error of the mean.
      const Var<Real> count = kiln::cast<Real>(self().size());
      const Var<Real> result = (squares - sum * (sum / count)) / count;
      return kiln::select(result < 0 && kiln::isfinite(result), Real(0), result);
    };
    Var<Real> result = variance([&](const Var<Part>& x) { return distance_from(centre, x); });
    Var<Real> scale = 1;
    if constexpr (Floating<Part> && Averaging<Item>::has_spare) {
      constexpr auto factor = static_cast<Real>(sizeof(Real) == 4 ? 0x1p86 : 0x1p600);
      constexpr auto least = static_cast<Real>(sizeof(Real) == 4 ? 0x1p-100 : 0x1p-900);
      if_(result < least || !kiln::isfinite(result), [&] {
        const Var<bool> is_small = kiln::isfinite(result);
        const Var<Real> up = kiln::select(is_small, factor, Real(1));
        const Var<Real> down = kiln::select(is_small, Real(1), 1 / factor);
        result = variance([&](const Var<Part>& x) { return (x * down - centre * down) * up; });
        scale = 1 / (up * down);
      });
    }
    return IsRoot ? Var<Real>(kiln::sqrt(result) * scale) : Var<Real>(result * scale * scale);
  }

  /// `x - centre`. An integer that a `double` cannot hold is subtracted before it is converted.
  template <class Real, class Part>
  static Var<Real> distance_from(const Var<Real>& centre, const Var<Part>& x) {
    if constexpr (Averaging<Part>::is_integer64) {
      const Var<Part> origin = kiln::cast<Part>(centre);
      const Var<std::uint64_t> up =
          kiln::cast<std::uint64_t>(x) - kiln::cast<std::uint64_t>(origin);
      return kiln::select(x < origin, -kiln::cast<Real>(0 - up), kiln::cast<Real>(up)) -
             (centre - origin);
    } else {
      return x - centre;
    }
  }
};

}  // namespace detail
}  // namespace kiln
