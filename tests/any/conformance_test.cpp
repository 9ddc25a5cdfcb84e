// An `AnyVar` gives the types and the values that a `Var` does, for all pairs of types.
#include <functional>
#include <string>
#include <vector>

#include <kiln/any.hpp>
#include <kiln/ast/builder/untyped.hpp>
#include <kiln/ast/trace_program.hpp>
#include <kiln/launch/compile/lowered_kernel.hpp>

#include "support/numbers.hpp"

using namespace kiln;
using namespace testing;
using detail::TypeList;

namespace {

namespace lists = detail::dynamic;
using Function = AnyVar (*)(const AnyVar&, const AnyVar&);

/// One function on one pair of types, in its two forms.
struct Case {
  const char* text;
  AnyType a, b;
  Function typed, untyped;

  std::string title() const { return detail::concat({text, " of ", a.name(), " and ", b.name()}); }

  /// Printing needs no compiler, so thousands of cases take a moment.
  std::string source(Function form) const {
    const auto parameter = [](AnyType type) {
      return AnyVar(detail::FromNode{detail::Builder::current().add_parameter(described(type))[0]});
    };
    const detail::Program program = detail::trace_program("form", {"form", 1}, [&] {
      const AnyVar x = parameter(a), y = parameter(b), result = form(x, y);
      const auto out = detail::untyped::span_parameter(described(result.type()), 0);
      out() = detail::FromNode{lists::take(result)};
    });
    return detail::LoweredKernel(program, detail::Variant::general, {.verify = true}).printed.cuda;
  }
};

template <class F, class A, class... Bs>
void add_row(std::vector<Case>& cases, const char* text, TypeList<Bs...> /*seconds*/) {
  const Function untyped = [](const AnyVar& x, const AnyVar& y) -> AnyVar { return F{}(x, y); };
  (cases.push_back(
       {text, type_of<A>, type_of<Bs>,
        [](const AnyVar& x, const AnyVar& y) -> AnyVar { return F{}(cast<A>(x), cast<Bs>(y)); },
        untyped}),
   ...);
}

template <class F, class... As, class Seconds>
void add_cases(std::vector<Case>& cases, const char* text, F /*function*/,
               TypeList<As...> /*firsts*/, Seconds seconds) {
  (add_row<F, As>(cases, text, seconds), ...);
}

/// The cases of an expression of `x` and `y`, for two lists of types.
#define ADD(Firsts, Seconds, ...)                                                                 \
  add_cases(                                                                                      \
      cases, #__VA_ARGS__, [](auto x, [[maybe_unused]] auto y) { return __VA_ARGS__; }, Firsts{}, \
      Seconds{})

AnyVar edge_value(AnyType type, Span<const std::int64_t> integers, Span<const double> floats,
                  const Var<int>& k) {
  return type.is_floating() ? cast(type, floats[k]) : cast(type, integers[k % integers.size()]);
}

Var<__uint128_t> bits_of(const AnyVar& value) {
  if (!value.type().is_floating()) return value;
  return select(isnan(value), 1U, bit_cast<std::uint64_t>(cast<double>(value)));
}

/// Two forms that print alike are alike. The others run, on all pairs of edge values.
void check_cases(std::vector<Case> cases) {
  std::erase_if(cases, [](const Case& c) { return c.source(c.typed) == c.source(c.untyped); });
  if (cases.empty()) return;
  const auto compare = kernel(
      [&](Span<int> differences, Span<const std::int64_t> integers, Span<const double> floats) {
        for (std::size_t k = 0; k < cases.size(); ++k) {
          const AnyVar x = edge_value(cases[k].a, integers, floats, block_idx().x);
          const AnyVar y = edge_value(cases[k].b, integers, floats, thread_idx().x);
          const AnyVar wanted = cases[k].typed(x, y), got = cases[k].untyped(x, y);
          CHECK_MESSAGE(got.type().name() == wanted.type().name(), cases[k].title());
          if_(bits_of(got) != bits_of(wanted), [&] { atomic_add(differences[k], 1); });
        }
      },
      {.optimize = false});
  auto differences = zeros<int>(cases.size());
  const auto floats = to_device(edge_values<double>());
  compare({floats.size(), floats.size()}, differences, to_device(edge_values<std::int64_t>()),
          floats);
  const Ints counts = to_host(differences);
  for (std::size_t k = 0; k < cases.size(); ++k) CHECK_MESSAGE(counts[k] == 0, cases[k].title());
}

using All = lists::AllTypes;
using Narrow = lists::TypesUpTo64Bits;
using Wide = TypeList<__int128_t, __uint128_t>;
using AllIntegers = lists::Joined<lists::IntegersAndBool, Wide>;
/// One of each kind that some rule tells apart.
using Some = TypeList<std::uint8_t, int, unsigned, std::uint64_t, Half, BFloat16, float>;
using SomeIntegers = TypeList<std::int8_t, std::uint16_t, int, unsigned>;
using One = TypeList<int>;

}  // namespace

TEST_CASE("operators and select convert their operands as those of a Var do") {
  std::vector<Case> cases;
  ADD(All, All, x / y);
  ADD(All, Some, x <= y);
  ADD(Some, Some, select(x > 0, x, y));
  ADD(Some, Some, x *= y);
  ADD(AllIntegers, SomeIntegers, x >> y);
  ADD(SomeIntegers, Wide, x << y);
  ADD(SomeIntegers, SomeIntegers, x % y);
  ADD(All, One, -x);
  ADD(All, One, +x);
  ADD(All, One, !x || y);
  ADD(SomeIntegers, One, ~x);
  ADD(Some, One, x++);
  ADD(Some, One, --x);
  ADD(Some, One, 2.5f - x);
  check_cases(cases);
}

TEST_CASE("functions of floats choose the type that those of a Var do") {
  std::vector<Case> cases;
  ADD(Narrow, One, exp(x));
  ADD(Some, Some, atan2(x, y));
  ADD(Some, One, fma(x, 2.0f, x));
  ADD(Some, One, fast::pow(x, 0.5));
  ADD(Some, One, isnormal(x));
  ADD(Some, One, llround(x));
  ADD(Some, One, frexp(x).second);
  ADD(Some, One, ldexp(x, y));
  ADD(Some, One, powi(x, y));
  ADD(TypeList<float>, One, jn(y % 8, x));
  check_cases(cases);
}

TEST_CASE("functions of integers go by value where those of a Var do") {
  std::vector<Case> cases;
  ADD(All, All, min(x, y));
  ADD(Some, Some, max(x, y));
  ADD(Some, Some, floor_div(x, y));
  ADD(Some, Some, clamp(x, y, 100));
  ADD(Some, SomeIntegers, clamp(x, 3, y));
  ADD(SomeIntegers, SomeIntegers, hadd(x, y));
  ADD(SomeIntegers, SomeIntegers, sad(x, y, 3));
  ADD(SomeIntegers, SomeIntegers, mul_overflow(x, y).second);
  ADD(SomeIntegers, Wide, sub_overflow(x, y).first);
  ADD(SomeIntegers, One, byte_perm(x, y, 0x5140));
  ADD(All, One, min(255, x));
  ADD(Some, One, floor_mod(x, 7));
  ADD(All, One, abs(x));
  ADD(lists::Integers, One, clz(x));
  check_cases(cases);
}
