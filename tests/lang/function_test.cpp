#include <cstdio>
#include <functional>
#include <tuple>

#include "support/programs.hpp"
#include "support/testing.hpp"

using namespace kiln;
using namespace testing;

TEST_CASE("a device function returns early, and only from itself") {
  const auto find = device_function([](Span<const int> items, Var<int> wanted) -> Var<int> {
    for (auto i : range(items.size())) if_(items[i] == wanted, [&] { return_(i); });
    return -1;
  });
  CHECK(run({5, 7, 9, 0, 0}, [&](auto a) {
          a[3] = find(a.slice(0, 3), 9);
          a[4] = find(a.slice(0, 3), 8);
        }) == Ints{5, 7, 9, 2, -1});
}

TEST_CASE("return_if evaluates its result only where it returns") {
  const auto check = [](auto body) {
    const auto at = device_function(body);
    const auto both = [&](Span<int> a) { a[0] = at(a, 1) + 100 * at(a, 1 << 30); };
    CHECK(run({0, 7}, both, {1, 1}, {.checks = true}) == Ints{-93, 7});
  };
  check([](Span<const int> x, Var<int> j) -> Var<int> {
    return_if(j < x.size(), x[j]);
    return -1;
  });
  check([](Span<const int> x, Var<int> j) -> Var<int> {
    return_if(j < x.size() && x[j] > 0, 2 * x[j] - max(x[j], 0));
    return -1;
  });
  check([](Span<const int> x, Var<int> j) -> Var<int> {
    return_if(j >= x.size(), -1);
    return x[j];
  });
}

TEST_CASE("return_if gives vectors, spans and tuples") {
  using I2 = Vec<int, 2>;
  const auto find = device_function([](Span<int> x, Var<int> j) {
    return_if(j < x.size(), std::tuple(Var<I2>{x[j], j}, x.slice(j, none)));
    return std::tuple(Var<I2>{-1, -1}, x);
  });
  const auto both = [&](Span<int> a) {
    const auto [hit, rest] = find(a, 1);
    const auto [miss, whole] = find(a, 1 << 30);
    rest[0] = hit.x + hit.y;
    whole[0] = miss.x;
  };
  CHECK(run({0, 7}, both, {1, 1}, {.checks = true}) == Ints{-1, 8});
}

TEST_CASE("a generic device function is printed once for each list of types") {
  const auto twice = device_function([](auto x) { return x + x; }, {.name = "twice"});
  const auto body = [&](Span<int> a) {
    a[0] = twice(twice(a[0]));
    a[0] += twice(0.25f);
  };
  CHECK(run({3}, body) == Ints{12});
  const std::string source = kernel(body).compile(Arch{90}).source();
  check_contains(source, {"int twice_function(int", "float twice_function_2(float"});
  CHECK_FALSE(contains(source, "twice_function_3"));
}

TEST_CASE("a kernel whose own text is the same is not stale when a helper changes") {
  for (const int result : {1, 2}) {
    const auto helper = device_function([=] { return result; }, {.name = "helper"});
    const std::string code = std::to_string(10 * result);
    CHECK(run({0}, [&](auto a) { a[0] = helper(); }) == Ints{result});
    CHECK(run({0}, [&](auto a) { a[0] = inline_cuda<int>({code, code}); }) == Ints{10 * result});
  }
}

TEST_CASE("a device function recurses") {
  const auto fibonacci = device_function([](auto& self, Var<int> n) -> Var<int> {
    if_(n < 2, [&] { return_(n); });
    return self(n - 1) + self(n - 2);
  });
  CHECK(run({10}, [&](auto a) { a[0] = fibonacci(a[0]); }) == Ints{55});
}

TEST_CASE("device functions recurse through each other") {
  std::function<Var<bool>(Var<int>)> is_even, is_odd;
  is_even = device_function([&](Var<int> n) -> Var<bool> { return n == 0 || is_odd(n - 1); });
  is_odd = device_function([&](Var<int> n) -> Var<bool> { return n != 0 && is_even(n - 1); });
  CHECK(run({6, 7}, [&](auto a) { a[thread_idx().x] = is_even(a[thread_idx().x]); }, {1, 2}) ==
        Ints{1, 0});
}

TEST_CASE("recursion with no base case is refused") {
  const auto endless = device_function([](auto& self, Var<int> n) -> Var<int> { return self(n); });
  check_throws<TraceError>([&] { run({1}, [&](auto a) { a[0] = endless(a[0]); }); },
                           {"function_test.cpp", "no way to stop"});
}

TEST_CASE("a reference parameter changes the caller's value, and a copy does not") {
  const auto bump = device_function([](auto& target, auto copy) { target += ++copy; });
  const auto bump_twice = device_function([&](Var<int>& target) {
    bump(target, 0);
    bump(target, 0);
  });
  CHECK(run({1, 10, 0}, [&](auto a) {
          Var<int> x = 5;
          bump(x, a[0]);
          bump(a[1], x);
          bump_twice(x);
          a[2] = x;
        }) == Ints{1, 18, 9});
}

TEST_CASE("a const reference parameter shows a change to its argument, and a copy does not") {
  const auto through_span = device_function([](Span<int> a, const Var<int>& seen, Var<int> copy) {
    a[0] += 1;
    return 10 * seen + copy;
  });
  const auto through_alias = device_function([](Var<int>& changed, const Var<int>& seen) {
    changed += 1;
    return seen;
  });
  CHECK(run({5, 0, 0}, [&](auto a) {
          a[1] = through_span(a, a[0], a[0]);
          Var<int> value = 2;
          a[2] = through_alias(value, value);
        }) == Ints{6, 65, 3});
}

TEST_CASE("a device function takes and returns tuples and spans") {
  const auto divide = device_function([](std::pair<Var<int>, Var<int>> operands) {
    if_(operands.second == 0, [&] { return_(std::tuple(-1, -1)); });
    return std::tuple(operands.first / operands.second, operands.first % operands.second);
  });
  const auto tail = device_function([](Span<int> items) { return items.slice(2, none); },
                                    {.inlining = Inlining::never});
  CHECK(run({17, 5, 0, 0, 0}, [&](auto a) {
          auto [quotient, rest] = divide(std::pair(a[0], a[1]));
          auto out = tail(a);
          out[0] = quotient;
          out[1] = rest;
          out[2] = std::get<0>(divide(std::pair(a[0], 0)));
        }) == Ints{17, 5, 3, 2, -1});
}

TEST_CASE("inlining is the user's choice") {
  const auto ptx_with = [](Inlining inlining) {
    const auto next = device_function([](Var<int> x) { return x + 1; }, {.inlining = inlining});
    return kernel([&](Span<int> a) { a[0] = next(a[0]); }).compile(Arch{90}).ptx();
  };
  CHECK(contains(ptx_with(Inlining::never), ".func"));
  CHECK_FALSE(contains(ptx_with(Inlining::always), ".func"));
}

TEST_CASE("a device function cannot capture a kernel value") {
  const auto body = [](auto a) { device_function([&] { a[0] = 1; })(); };
  check_throws<TraceError>([&] { run({0}, body); }, {here(-1), "Pass it as an argument"});
}

TEST_CASE("return_ must suit the function that it leaves") {
  check_throws<TraceError>([] { run({0}, [](auto a) { return_(a[0]); }); },
                           {here(-1), "a kernel returns nothing"});
  const auto no_result = device_function([](Var<int> x) { return_(x); });
  check_throws<TraceError>([&] { run({0}, [&](auto a) { no_result(a[0]); }); },
                           {here(-2), "does not match"});
}

TEST_CASE("inline CUDA and PTX run their CPU bodies on the CPU device") {
  CHECK(run({0xF0F, 6, 0, 0}, [](auto a) {
          a[0] = inline_ptx<int>(
              {.code = "popc.b32 %0, %1;", .cpu = "__builtin_popcount($0)", .pure = true}, a[0]);
          a[1] = inline_cuda<int>({.code = "__mul24($0, $1)", .cpu = "$0 * $1"}, a[1], 7);
          const char* store = "for (int k = 2; k < 4; ++k) $0[k] = $0[k - 1] + 1;";
          inline_cuda({.code = store, .cpu = store}, a);
        }) == Ints{8, 42, 43, 44});
}

void read_lane(Span<int> a) { a[thread_idx().x] = inline_ptx<int>({"mov.u32 %0, %%laneid;"}); }
const std::string read_lane_line = here(-1);

TEST_CASE("inline PTX needs no CPU body on a GPU" * needs_gpu()) {
  CHECK(run({9, 9, 9}, read_lane, {1, 3}) == Ints{0, 1, 2});
}

TEST_CASE("inline PTX with no CPU body is refused by the CPU device" * needs_cpu()) {
  check_throws<CompileError>([] { run({0}, read_lane); }, {read_lane_line, "give it a .cpu body"});
}

TEST_CASE("raw code cannot use an operand that it lacks") {
  const auto body = [](auto a) { a[0] = inline_cuda<int>({"$0 + $1"}, a[0]); };
  check_throws<TraceError>([&] { run({0}, body); }, {here(-1), "uses $1", "1 operands"});
}

TEST_CASE("child: print" * doctest::skip()) {
  run({-7}, [](auto a) {
    auto x = a[0];
    print("[{} {} {} {}]\n", x, cast<unsigned char>(x), x * Index{1'000'000'000'000}, x < 0);
    print("[{} {} {:.2f} {:e}]\n", x / 2.0f, 0.1 + x * 0, 3.14159f, 1500.0);
    print("[{:5}|{:<5}|{:05}|{:#x}|{:6}|{:>4}]\n", x, x, x, 255, "ab", std::string("c"));
    print("[100% {{\"$0\"}} {} {} {} é]\n", 'k', block_dim(), std::tuple(x, std::pair(1.5, "%s")));
  });
}

TEST_CASE("print formats as std::format does") {
  const Outcome child = run_in_child("child: print");
  REQUIRE(child.succeeded);
  check_contains(child.output, {"[-7 249 -7000000000000 true]\n[-3.5 0.1 3.14 1.500000e+03]\n",
                                "[   -7|-7   |-0007|0xff|ab    |   c]\n",
                                "[100% {\"$0\"} k (1, 1, 1) (-7, (1.5, %s)) é]\n"});
}

TEST_CASE("a format that does not match its arguments does not compile") {
  check_contains(first_error(R"(print("{} {}", Var<int>{});)"),
                 {"more_placeholders_than_arguments"});
  check_contains(first_error(R"(print("{:f}", Var<int>{});)"), {"does_not_suit_its_argument"});
}

TEST_CASE("inline code cannot include a file, whose edits the cache would miss") {
  for (const char* code :
       {"/* gain */ # include <a.h>\n", "%:include <a.h>\n", "#inc\\\nlude <a.h>\n",
        "#/**/include_next<a.h>\n", "char quote = '\"';\n#include <a.h>\n"}) {
    const auto including = [&] { inline_cuda({.code = code}); };
    check_throws<TraceError>([&] { kernel(including); }, {here(-1), "cannot include a file"});
  }
}

TEST_CASE("inline code may have other directives beside the word include") {
  const auto run = kernel([] {
    const char* code = "\n#define N 1\nint include = N; // #include <a.h>\n(void)include;";
    inline_cuda({.code = code, .cpu = code});
  });
  check_contains(run.compile().source(), {"int include = N;"});
}
