// Kernels whose parameters have run-time types: arguments, control flow, atomics and mistakes.
#include <algorithm>
#include <tuple>

#include <kiln/any.hpp>

#include "support/lines.hpp"
#include "support/programs.hpp"

using namespace kiln;
using namespace testing;

namespace {

using Doubles = std::vector<double>;

/// Checks that tracing `body` for these arguments fails on the caller's line.
template <class Body, class... Args>
void check_refused(Parts parts, const std::string& line, Body body, Args&&... args) {
  const auto trace = [&] { kernel(body)({1, 1}, args...); };
  check_throws<TraceError>(trace, parts);
  check_throws<TraceError>(trace, {line + ":"});
}

}  // namespace

TEST_CASE("a kernel is traced once for each list of types, and new literals compile nothing") {
  const WithoutCrossCheck counting;
  std::vector<AnyType> traced;
  const auto project = kernel([&](std::vector<AnySpan> c, std::vector<AnyVar> k, Span<double> out) {
    const auto i = global_id();
    const AnyVar v = c[0][i] * k[0] + c[1][i];
    traced.push_back(v.type());
    out[i] = cast<double>(v);
  });
  auto prices = to_device({1.5f, 2.5f});
  auto counts = to_device({10, 20});
  auto out = zeros<double>(2);
  const auto results = [&](const std::vector<AnyView>& columns, std::vector<AnyScalar> literals) {
    project({1, 2}, columns, literals, out);
    return to_host(out);
  };
  CHECK(results({prices, counts}, {0.5, 24}) == Doubles{10.75, 21.25});
  const auto compiles = cache_stats().compiles;
  CHECK(results({prices, counts}, {2.0, 7}) == Doubles{13, 25});
  CHECK(cache_stats().compiles == compiles);
  CHECK(results({counts, counts}, {3, 7}) == Doubles{40, 80});
  CHECK(results({prices, counts}, {4.0, 7}) == Doubles{16, 30});
  CHECK((traced == std::vector{type_of<double>, type_of<int>}));
}

TEST_CASE("auto parameters take run-time types, alone and in tuples, as parallel_for does") {
  auto matrix = to_device({1, 2, 3, 4, 5, 6});
  auto sums = zeros<std::int64_t>(2);
  const auto scale = kernel([](auto out, auto pair) {
    auto [m, factor] = pair;
    static_assert(std::is_same_v<decltype(factor), AnyVar>);
    const auto row = thread_idx().x;
    for (auto column : range(AnyVar(m.extent(1)))) out[row] += m(row, column) * factor;
  });
  scale({1, 2}, AnyView(sums), std::tuple(AnyView(matrix.reshape(2, 3)), AnyScalar(10)));
  CHECK(to_host(sums) == std::vector<std::int64_t>{60, 150});

  for (const AnyScalar step : {AnyScalar(1), AnyScalar(__int128{1} << 100)}) {
    parallel_for(2, [](auto i, auto x, auto by) { x[i] += by % 1000; }, AnyView(sums), step);
  }
  CHECK(to_host(sums) == std::vector<std::int64_t>{437, 527});
}

TEST_CASE("parallel_for captures run-time types, and new literals compile nothing") {
  const WithoutCrossCheck counting;
  auto prices = to_device({1.5f, 2.5f, 4.0f});
  auto groups = to_device<std::uint8_t>({1, 0, 1});
  auto sums = zeros<double>(2);
  auto count = zeros<int>(1);
  const std::vector<AnyView> columns{prices, groups};
  const auto add = [&](const std::vector<AnyScalar>& k) {
    parallel_for(3, [&](auto i) {
      atomic_add(sums[columns[1][i]], columns[0][i] * k[0] + cast<int>(k[1] >> 100));
      atomic_add(count[0], i < k[2]);
    });
  };
  add({2.0, __int128{0}, 2});
  const auto compiles = cache_stats().compiles;
  add({10.0, __int128{3} << 100, 2});
  CHECK(cache_stats().compiles == compiles);
  CHECK(to_host(sums) == Doubles{33, 72});
  CHECK(count[0].item() == 4);
}

TEST_CASE("typed arrays, numbers, Vars and Spans mix with untyped ones") {
  auto x = to_device({2, 0, 1, 0});
  kernel([](AnySpan any, AnyVar half, Span<int> same) {
    const AnyVar first = any[0];
    Var<float> total = first;
    total += half;
    auto twice = total * 2;
    twice = first + twice;
    same[3] = same[first] * twice;
    any.typed<int>()[1] = bit_cast<unsigned>(cast(type_of<float>, half)) >> 24;
    AnySpan{same}[any[2] - 1] = 9.75;
    CHECK((first.type() == type_of<int>));
  })({1, 1}, x, 0.5, x);
  CHECK(to_host(x) == Ints{9, 0x3f, 1, 7});
}

TEST_CASE("view_of gives raw memory a type") {
  auto x = to_device({1.0f, 2.0f, 3.0f, 4.0f});
  const AnyView view = view_of(static_cast<void*>(x.data()), type_of<float>, {2, 2});
  kernel([](AnySpan m) { m(1, 0) = m(0, 1) * m.stride(0) + m.size(); })({1, 1}, view);
  CHECK(to_host(view.typed<const float, 2>()) == std::vector{1.0f, 2.0f, 8.0f, 4.0f});
  CHECK(view_of(std::as_const(x).data(), type_of<int>, {4}).is_const());
  check_throws<ShapeError>([&] { view.typed<int>(); },
                           {here(-1), "is a View<float, 2>, and not a View<int, 1>"});
  check_throws<ShapeError>([&] { view_of(x.data() + 1, type_of<double>, {1}); }, {"aligned to 8"});
}

TEST_CASE("branches, loops and select run only what C++ would") {
  auto x = to_device({27, 0, 0, 0, 0, 0, 0});
  const auto collatz = kernel(
      [](AnySpan a) {
        AnyVar n = a[0];
        while_([&] { return n != 1; },
               [&] {
                 if_(n & 1, [&] { n = 3 * n + 1; }).else_if_(n > 0, [&] { n /= 2; });
                 ++a[1];
               });
        a[2] = n < 1 && a[99] > 0;
        a[3] = select(n == 1, [&] { return ++a[4] * 0.5; }, [&] { return a[99]++; }) * 4;
        a[5] = select(n, n + 4, a[99]) + select(n - 1, 100, 200);
        switch_(a[0]).case_(27, [&] { a[6] = 1; }).default_([&] { a[6] = 2; });
        return_if(n);
        a[0] = 0;
      },
      {.checks = true});
  collatz({1, 1}, x);
  CHECK(to_host(x) == Ints{27, 111, 0, 2, 1, 205, 1});
}

TEST_CASE("a range goes by value where its bounds have mixed signs") {
  auto total = zeros<int>();
  kernel([](AnyVar start, AnyVar stop, AnySpan sum) {
    for (auto i : range(start, stop, 2)) sum() += i;
    for (auto i : range(stop)) CHECK((i.type() == type_of<unsigned>));
  })({1, 1}, -6, 3U, total);
  CHECK(total.item() == -10);
}

TEST_CASE("atomics take an element or a value of a run-time type") {
  auto floats = zeros<float>(1);
  auto words = full(5U, 3);
  auto count = zeros<int>();
  kernel([](AnySpan f, AnySpan u, Span<int, 0> typed, AnyVar minus_one) {
    atomic_add(f[0], thread_idx().x);
    atomic_max(u[0], minus_one);
    const AnyVar old = atomic_cas(u[1], 5, 6);
    atomic_sub(typed(), minus_one * (old == 5));
    atomic_store(u[2], atomic_load(u[0]) + 2);
  })({1, 8}, floats, words, count, -1);
  CHECK(to_host(floats)[0] == 28);
  CHECK(to_host(words) == std::vector{5U, 6U, 7U});
  CHECK(count.item() == 1);
}

TEST_CASE("min, max and clamp take const operands beside those of the standard library") {
  CHECK(run({3, 8, 0}, [](AnySpan x) {
          using namespace std;
          const AnyVar a = x[0], b = x[1];
          x[2] = max(a, b) * 10 + min(a, b, 5) + clamp(a, b, b) * 100;
        })[2] == 883);
}

TEST_CASE("any kernel compiles for an architecture and its arguments, with no device") {
  const auto add = kernel([](std::vector<AnySpan> c, AnyVar k) { c[0][global_id()] += k; });
  const std::vector<AnyView> columns{view_of(nullptr, type_of<double>, {0})};
  const CompiledKernel compiled = add.compile(Arch{90}, columns, AnyScalar(1U));
  check_contains(compiled.source(), {"double* __restrict__", "unsigned arg"});
  check_contains(compiled.ptx(), {".target sm_90"});

  const auto copy = kernel([](auto to, auto from) { to[global_id()] = from[global_id()]; });
  auto x = zeros<int>(4);
  CHECK(contains(copy.compile(Arch{80}, x, zeros<int>(4)).source(), "__restrict__"));
  CHECK(!contains(copy.compile(Arch{80}, x, x).source(), "__restrict__"));
}

TEST_CASE("what would not compile on a Var is a TraceError with the line, the types and the fix") {
  auto x = zeros<float>(1);
  auto bytes = zeros<std::uint8_t>(1);
  const __int128 wide = 1;
  // clang-format off
  check_refused({"% needs integers", "float and int", "fmod"}, here(), [](AnySpan a) { a[0] % 2; }, x);
  check_refused({"<<= needs integers", "int and double"}, here(), [](AnyVar a) { a <<= 0.5; }, 1);
  check_refused({"~ needs an integer", "bool", "Use !"}, here(), [](AnyVar a) { ~a; }, true);
  check_refused({"index must be an integer", "float", "cast<int>"}, here(), [](AnySpan a) { a[a[0]]; }, x);
  check_refused({"at most 64 bits", "__int128", "cast<Index>"}, here(), [](AnySpan a, AnyVar i) { a[i]; }, x, wide);
  check_refused({"slice does not take float"}, here(), [](Span<float> a, AnyVar n) { a.slice(n, none); }, x, 1.0f);
  check_refused({"grid_stride does not take float"}, here(), [](AnyVar n) { grid_stride(n); }, 1.0f);
  check_refused({"does not suit float", "cast<T>"}, here(), [](AnyVar a) { print("{:x}", a); }, 1.0f);
  check_refused({"rank 1", "indices is 2"}, here(), [](AnySpan a) { a(0, 0); }, x);
  check_refused({"read-only", "not const"}, here(), [](AnySpan a) { a[0] = 1; }, std::as_const(x));
  check_refused({"read-only"}, here(), [](AnySpan a) { a[0] += 1; }, std::as_const(x));
  check_refused({"read-only"}, here(), [](AnySpan a) { atomic_add(a[0], 1); }, std::as_const(x));
  check_refused({"Span<const float, 1>, and not a Span<float, 1>"}, here(), [](AnySpan a) { a.typed<float>(); }, std::as_const(x));
  check_refused({"not a Span<float, 1>"}, here(), [](AnySpan a, AnySpan b) { a = b; }, x, bytes);
  check_refused({"popc does not take double", "one of signed char"}, here(), [](AnyVar a) { popc(a); }, 1.0);
  check_refused({"sqrt does not take __int128"}, here(), [](AnyVar a) { sqrt(a); }, wide);
  check_refused({"fast::exp does not take double"}, here(), [](AnyVar a) { fast::exp(a); }, 1.0);
  check_refused({"ldexp does not take float"}, here(), [](AnyVar a) { ldexp(a, a); }, 1.0f);
  check_refused({"range does not take float"}, here(), [](AnyVar a) { range(a); }, 1.0f);
  check_refused({"is -1, but the other is unsigned"}, here(), [](AnyVar a) { range(-1, a); }, 1U);
  check_refused({"switch_ does not take float"}, here(), [](AnyVar a) { switch_(a); }, 1.0f);
  check_refused({"add_overflow needs integers", "float and int"}, here(), [](AnyVar a) { add_overflow(a, 1); }, 1.0f);
  check_refused({"no conversion from __int128 to Half"}, here(), [](AnyVar a) { cast<Half>(a); }, wide);
  check_refused({"same size", "float and double"}, here(), [](AnyVar a) { bit_cast<double>(a); }, 1.0f);
  check_refused({"atomic_add does not take unsigned char"}, here(), [](AnySpan a) { atomic_add(a[0], 1); }, bytes);
  check_refused({"was given a variable"}, here(), [](AnyVar a) { atomic_add(a, 1); }, 1);
  // clang-format on
}

TEST_CASE("an argument or a type of the wrong kind does not compile") {
  const std::string header = "#include <kiln/any.hpp>\n";
  check_contains(first_error("kernel([](AnySpan) {})({1, 1}, 1.5);", header),
                 {"an AnySpan needs an Array, a View or an AnyView"});
  check_contains(first_error("auto type = type_of<int*>;", header), {"a run-time type is bool"});
  check_contains(first_error("kernel([](Span<int>) {})({1, 1}, v);", header + "extern AnyView v;"),
                 {"needs an AnySpan", ".typed<int>()"});
  check_contains(first_error("kernel([](Var<int>) {})({1, 1}, AnyScalar(1));", header),
                 {"an AnyScalar needs an AnyVar parameter"});
  check_contains(first_error("kernel([](AnyVar n) { if (n > 0) return_(); });", header),
                 {"use_if_or_while_or_select_to_test"});
}

TEST_CASE("a variable warns of a type that it cannot hold, even inside a container") {
  const CaughtWarnings warnings;
  const auto warned = [&](auto change) {
    const std::size_t before = warnings.all.size();
    kernel([&](std::vector<AnyVar> stack) { change(stack); })(
        {1, 1}, std::vector<AnyScalar>{1, 0.5, short{2}});
    return warnings.all.size() > before ? warnings.all.back() : "";
  };
  // clang-format off
  check_contains(warned([](auto& s) { s[0] = s[0] * s[1]; }), {here(), "type int", "type double", "cast(v.type(), ...)", "pop"});
  check_contains(warned([](auto& s) { s[2] = s[0]; }), {here(), "type short", "type int"});
  check_contains(warned([](auto& s) { s[0] += 1; std::swap(s[0], s[1]); }), {here(), "std::swap"});
  check_contains(warned([](auto& s) { s[0] += 1; s.erase(s.begin()); }), {here(), "container"});
  CHECK(warned([](auto& s) { s[1] = s[0]; s[0] = s[2]; s[0] = cast(s[0].type(), s[1]); }).empty());
  // clang-format on
}

TEST_CASE("a host integer warns only if it does not fit, and an element takes any type") {
  const CaughtWarnings warnings;
  auto bytes = zeros<std::uint8_t>(1);
  kernel([](AnySpan s, AnyVar real) {
    AnyVar byte = s[0];
    byte = 255;
    s[0] = real;
    s[0] = 300;
  })({1, 1}, bytes, 0.5);
  REQUIRE(warnings.all.size() == 1);
  check_contains(warnings.all[0], {place_of("s[0] = 300"), "300 does not fit", "becomes 44"});
}

TEST_CASE("switch_ compares an AnyVar as it does a Var of its type") {
  const auto choose = [](auto x) { switch_(x[0]).case_(-1, [&] { x[1] = 1U; }); };
  const std::vector<unsigned> values{~0U, 0};
  CHECK(run(values, choose)[1] == 1);
  CHECK(run(values, [&](Span<unsigned> x) { choose(AnySpan(x)); })[1] == 1);
}

TEST_CASE("a captured element is assigned an AnyVar, and updated in the common type") {
  auto halves = full(0.5, 1);
  const AnyView view = halves;
  auto t = to_device({7, 10, 1});
  parallel_for(1, [&](auto i) {
    t[0] = view[i] * 4;
    t[1] *= view[i];
    t[2] += view[i] * 2;
  });
  CHECK(to_host(t) == Ints{2, 5, 2});
}

TEST_CASE("an AnyVar bounds grid_stride and slices") {
  auto x = zeros<int>(4);
  kernel([](Span<int> s, AnyVar n, AnyVar huge) {
    for (auto i : grid_stride(n)) s[i] = 1;
    s.slice(n, huge)[1] = 2;
    slice<0>(s, none, none, -n)[1] = 3;
  })({1, 1}, x, short{2}, ~std::uint64_t{0});
  CHECK(to_host(x) == Ints{1, 3, 0, 2});
}

TEST_CASE("view_of takes a shape whose rank is known at run time") {
  auto x = to_device({0, 1, 2, 3, 4, 5});
  const auto shaped = [&](const std::vector<Index>& shape) {
    return view_of(x.data(), type_of<int>, shape);
  };
  CHECK(shaped({2, 3}).typed<int, 2>()(1, 1).item() == 4);
  CHECK(shaped({}).rank() == 0);
  CHECK(view_of(std::as_const(x).data(), type_of<int>, std::vector<Index>{6}).is_const());
  check_throws<ShapeError>([&] { shaped({-2, -3}); },
                           {place_of("type_of<int>, shape)"), "negative"});
  check_throws<ShapeError>([&] { shaped(std::vector<Index>(33, 1)); }, {"at most 32 axes"});
}

TEST_CASE("child: print" * doctest::skip()) {
  kernel([](std::vector<AnyVar> v) { print("[{} {:.2f} {} {:x}]\n", v[0], v[1], v[2], v[0] + 1); })(
      {1, 1}, std::vector<AnyScalar>{254, Half(0.5f), true});
  synchronize();
}

TEST_CASE("print shows an AnyVar by its type") {
  check_contains(run_in_child("child: print").output, {"[254 0.50 true ff]"});
}
