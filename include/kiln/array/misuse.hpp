// Operators that exist only to say what is wrong. Without them a compiler would list every
// overload. Each needs a conversion of both operands and is a template, so any other overload wins.
#pragma once

#include <iosfwd>

#include <kiln/array/operands.hpp>
#include <kiln/lang/math/define_function.hpp>
#include <kiln/lang/memory/span.hpp>
#include <kiln/lang/values/record_layout.hpp>

namespace kiln {

namespace detail {

struct Anything {
  template <class X>
  Anything(const X& /*value*/) {}
};

/// An operand that has no operators. Its constructors have the messages.
struct Misused {
  template <class T, int N>
  Misused(const Span<T, N>& /*span*/) {
    static_assert(always_false<T>,
                  "kiln: operators do not apply to a whole Span. Index it: x[i], or m(i, j)");
  }

  template <Elementwise X>
  Misused(const X& /*array*/) {
    static_assert(always_false<X>,
                  "kiln: operators on whole arrays need #include <kiln/algorithm.hpp>, and beside "
                  "the array a host number or another array. In a kernel's lambda, index it: x[i]. "
                  "Copy host data with to_device first");
  }

  template <Record T>
  Misused(const Var<T>& /*record*/) {
    static_assert(always_false<T>,
                  "kiln: this struct has no such operator in kernels. Define one that takes "
                  "Var<T>, as in Var<V> operator+(const Var<V>& a, const Var<V>& b)");
  }
};

/// Only a host number or a kernel value can stand to the left of a `Misused`.
struct Left {
  template <class X>
    requires Number<X> || KernelNumber<X>
  Left(const X& /*value*/) {}
};

struct Unprintable {
  template <class X>
    requires KernelValue<X> || CapturedValue<X>
  Unprintable(const X& /*value*/) {
    static_assert(always_false<X>,
                  "kiln: this value is on the device. In a kernel, write print(\"{}\", v). On the "
                  "host, fetch it with .item()");
  }
};

#define KILN_REFUSE_UPDATE(symbol, name)                                                           \
  template <Arithmetic Host, KernelNumber X>                                                       \
  void operator symbol##=(Host& /*variable*/, X&& /*value*/) {                                     \
    static_assert(always_false<X>,                                                                 \
                  "kiln: a host variable cannot hold a kernel value. Declare it as Var<T> inside " \
                  "the lambda. To add up all iterations, use atomic_add(total[0], v) or sum");     \
  }
KILN_ARITHMETIC_OPERATORS(KILN_REFUSE_UPDATE)
#undef KILN_REFUSE_UPDATE

}  // namespace detail

#define KILN_REFUSE_OPERATOR(symbol, name)                             \
  template <class = void>                                              \
  detail::Refused operator symbol(detail::Misused, detail::Anything) { \
    return {};                                                         \
  }                                                                    \
  template <class = void>                                              \
  detail::Refused operator symbol(detail::Left, detail::Misused) {     \
    return {};                                                         \
  }
KILN_REFUSE_OPERATOR(+, add)
KILN_REFUSE_OPERATOR(-, subtract)
KILN_REFUSE_OPERATOR(*, multiply)
KILN_REFUSE_OPERATOR(/, divide)
KILN_COMPARISON_OPERATORS(KILN_REFUSE_OPERATOR)
#undef KILN_REFUSE_OPERATOR

template <class = void>
std::ostream& operator<<(std::ostream& stream, detail::Unprintable /*value*/) {
  return stream;
}

}  // namespace kiln
