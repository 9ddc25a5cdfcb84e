// What the reductions of a `Span` and those of arrays share: which element types have a sum or an
// order, and the types that they are computed in.
#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <type_traits>

#include <kiln/core/error.hpp>
#include <kiln/core/numbers/vec.hpp>
#include <kiln/lang/math/functions.hpp>

namespace kiln::detail {

/// The numbers that make up a `T`. Vectors, complex numbers and durations specialise this.
template <class T>
struct Components {
  using Type = Computed<T>;
  template <class U>
  using With = U;  ///< A `T` made of other numbers.

  static const Var<T>& get(const Var<T>& value, int /*k*/) { return value; }
  static Var<T> build(const auto& component) { return component(0); }
};

template <class T, int N>
struct Components<Vec<T, N>> {
  using Type = T;
  template <class U>
  using With = Vec<U, N>;

  static Var<T> get(const Var<Vec<T, N>>& value, int k) { return value[k]; }
  static Var<Vec<T, N>> build(const auto& component) {
    Var<Vec<T, N>> result;
    for (int k = 0; k < N; ++k) result[k] = component(k);
    return result;
  }
};

template <class T>
using ComponentOf = typename Components<T>::Type;

template <class T, class U>
using WithComponents = typename Components<T>::template With<U>;

template <class T>
concept HasComponents = !std::is_same_v<ComponentOf<T>, Computed<T>>;

/// The `To` whose components are `compute` of those of the operands.
template <class To, class... Ts>
Var<To> componentwise(const auto& compute, const Var<Ts>&... operands) {
  return Components<To>::build([&](int k) { return compute(Components<Ts>::get(operands, k)...); });
}

template <class N>
using WideInteger =
    std::conditional_t<Integer<N> && std::is_unsigned_v<N>, std::uint64_t, std::int64_t>;

/// A `Vec` of 8-bit or 16-bit integers gets 64-bit lanes, since narrow sums would soon overflow.
/// Any other `T` stays as it is.
template <class T, class Lane = typename VecTraits<T>::Lane>
using WideVec =
    std::conditional_t<VecTraits<T>::is_vec && Integer<Lane> && sizeof(Lane) < sizeof(int),
                       WithComponents<T, WideInteger<Lane>>, T>;

/// As in NumPy, integers are summed in 64 bits and averaged as doubles.
template <class T, class N = Computed<T>>
using SumOf = std::conditional_t<IntegerLike<N>, WideInteger<N>, WideVec<Widened<T>>>;

template <class T>
using MeanOf = std::conditional_t<std::is_integral_v<ComponentOf<T>> || Integer128<ComponentOf<T>>,
                                  WithComponents<T, double>, Widened<T>>;

/// The type in which a total of type `T` is accumulated: `T`, with `float` for 16-bit floats.
template <class T>
using Accumulator = WithComponents<T, Widened<ComponentOf<T>>>;

template <class T>
concept Summable = Numeric<T> || Integer128<T> ||
                   (std::is_class_v<T> && requires(Var<T> a, const Var<T> b) { a + b; });

template <class T>
constexpr bool check_sum() {
  static_assert(Summable<T>,
                "kiln: these elements have no +. Convert 8-bit floats, scoped enums and bytes with "
                "cast, subtract an origin from time points or pointers, or use reduce with an op");
  static_assert(!rules::add::is_overloaded<T, T>,
                "kiln: this enum has its own operator+, which a kernel cannot run. Use reduce "
                "with an op, or add up cast<int>(x)");
  return true;
}

template <class A, class B>
constexpr bool check_product() {
  if constexpr (Summable<A> && Summable<B> && (std::is_class_v<A> || std::is_class_v<B>)) {
    static_assert(
        requires(Var<Computed<A>> a, const Var<Computed<B>> b) { a* b; },
        "kiln: these elements have no *. Multiply numbers instead, such as the count() of a "
        "duration, a field of a struct or a cast of a Vec");
  }
  return check_sum<A>() && check_sum<B>();
}

/// Whether an element counts for `any`, `all` and `count`.
template <class T>
Var<bool> is_nonzero(const Var<T>& value) {
  if constexpr (HasComponents<T> && !VecTraits<T>::is_vec) {
    return value != T{};
  } else {
    static_assert(std::is_constructible_v<bool, T>,
                  "kiln: these elements are neither true nor false. Count or test a comparison, "
                  "such as x != value");
    return kiln::cast<bool>(value);
  }
}

/// How to take the mean of values of type `T`. Where their `Total` can overflow, a spare total that
/// is less exact goes along with it, and is used only then.
template <class T>
struct Averaging {
  static_assert(check_sum<T>());
  using Number = ComponentOf<T>;
  using Real = MeanOf<Number>;
  static constexpr bool is_integer64 = Integer<Number> && sizeof(Number) == 8;
  static constexpr bool has_spare =
      is_integer64 || (Floating<Number> && !std::is_same_v<Number, Half>);
  using Mean = WithComponents<T, Real>;
  using Total = WithComponents<T, std::conditional_t<is_integer64, std::uint64_t, Real>>;

  static Var<Total> term(const Var<T>& value) {
    return componentwise<Total>([](const auto& x) { return kiln::cast<ComponentOf<Total>>(x); },
                                value);
  }

  static Var<Mean> spare_term(const Var<T>& value) {
    constexpr Real scale = is_integer64 ? 1 : Real(0x1p-64);
    return componentwise<Mean>([=](const auto& x) { return kiln::cast<Real>(x) * scale; }, value);
  }

  static Var<Mean> mean(const Var<Total>& total, const Var<std::int64_t>& count) {
    using Count = std::conditional_t<Scalar<Real>, Real, double>;
    static_assert(
        requires(Var<Count> n) { total / n; },
        "kiln: a mean divides by a double, and these elements have no such /");
    return total / kiln::cast<Count>(count);
  }

  static Var<Mean> mean(const Var<Total>& totals, const Var<Mean>& spares,
                        const Var<std::int64_t>& count) {
    const Var<Real> n = kiln::cast<Real>(count);
    const auto divide = [&](const auto& total, const Var<Real>& spare) -> Var<Real> {
      if constexpr (is_integer64) {
        return kiln::select(kiln::fabs(spare) < 0x1p62, kiln::cast<std::int64_t>(total), spare) / n;
      } else {
        // `spare` is the sum of the terms scaled by 2^-64, for when `total` has overflowed. The
        // mean of finite numbers is finite, so one that rounds to infinity becomes the largest.
        return make_expression<Op::average, Real>({}, total, spare, n,
                                                  std::numeric_limits<Real>::max());
      }
    };
    return componentwise<Mean>(divide, totals, spares);
  }
};

/// The number type with the bits and the order of `T`. Durations and time points specialise this.
template <class T>
struct OrderKey : std::conditional<std::is_pointer_v<T>, std::uintptr_t, Underlying<T>> {};

template <class T>
using KeyOf = typename OrderKey<T>::type;

template <class T>
constexpr bool check_order() {
  static_assert(!Integer128<T>,
                "kiln: this takes numbers of up to 64 bits. For the least or the greatest 128-bit "
                "integer, use reduce with min or max");
  static_assert(ScalarOrWide<KeyOf<T>>,
                "kiln: these elements have no order. Compare a number made from each, such as "
                "abs(z), cast<float>(x) or a field. To sort them, use sort(keys, elements)");
  static_assert(!rules::less::is_overloaded<T, T>,
                "kiln: this enum has its own operator<, which a kernel cannot run. Map it to "
                "integers in that order. To sort it, use sort(integers, enums)");
  return true;
}

/// An element as its key, or a key as its element.
template <class To, class From>
Var<To> with_same_bits(const Var<From>& value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else {
    return kiln::bit_cast<To>(value);
  }
}

/// Whether each `From` converts to `To` with no wrapping or truncation. An integer counts as
/// fitting any floating-point type.
template <Scalar From, Scalar To>
inline constexpr bool fits_in =
    std::is_integral_v<From> && std::is_integral_v<To>
        ? std::numeric_limits<From>::digits <= std::numeric_limits<To>::digits &&
              (std::is_signed_v<To> || !std::is_signed_v<From>)
        : std::is_same_v<std::common_type_t<From, To>, To>;

/// The type in which elements of type `T` are combined with an `Other`. It is their common type,
/// but `int64_t` where that would make a signed operand unsigned. A `T` of `uint64_t` is kept.
template <class T, class Other, class Common = std::common_type_t<T, Other>>
using Holding = std::conditional_t<IntegerLike<Common> && std::is_unsigned_v<Common> &&
                                       !(std::is_unsigned_v<T> && sizeof(T) == 8) &&
                                       (std::is_signed_v<T> || std::is_signed_v<Other>),
                                   std::int64_t, Common>;

/// As `Holding`, but `T` itself if that is the common type. So an initial value of `0`, which is an
/// `int`, does not make a reduction of unsigned elements signed.
template <class T, class Init>
using HoldingInit =
    std::conditional_t<std::is_same_v<std::common_type_t<T, Init>, T>, T, Holding<T, Init>>;

/// The initial value of a reduction or a scan, in the type that it works in.
template <class T, class Init>
T initial_value(const Init& init, SourceLocation where) {
  if constexpr (Integer<T> && Numeric<Init> && !std::is_same_v<T, Init>) {
    const auto value = +static_cast<Widened<Computed<Init>>>(init);
    if (static_cast<long double>(kiln::cast<T>(value)) != static_cast<long double>(value)) {
      fail<TraceError>(
          where,
          {"the initial value ",
           Floating<Init> ? shortest_text(static_cast<double>(value)) : std::to_string(value),
           " does not fit the ", std::is_signed_v<T> ? "signed " : "unsigned ", 8 * sizeof(T),
           "-bit integers that it is combined with. Give a value of their "
           "type, or cast the elements to a type that holds it"});
    }
  }
  if constexpr (HasComponents<T> && Scalar<Init>) {
    return static_cast<T>(static_cast<ComponentOf<T>>(init));
  } else {
    return static_cast<T>(init);
  }
}

}  // namespace kiln::detail
