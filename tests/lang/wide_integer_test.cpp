// 128-bit integers, arithmetic that reports overflow, and compare-and-swap of 16 bytes.
#include <limits>

#include <kiln/algorithm.hpp>

#include "support/numbers.hpp"
#include "support/programs.hpp"

using namespace kiln;
using namespace testing;

namespace {

using I128 = __int128;
using U128 = unsigned __int128;

struct Account {
  int id;
  I128 balance;
};

struct alignas(16) Slot {
  std::uint64_t key, value;
};

constexpr I128 huge = I128{0x1234'5678'9abc'def0} << 40 | 77;
constexpr I128 least = std::numeric_limits<I128>::min();

template <class T>
std::vector<T> wide_values() {
  const I128 word = I128{1} << 64;
  std::vector<T> values;
  for (const I128 value :
       {I128{0}, I128{1}, I128{7}, word / 2, word - 1, word, word + 3, huge, ~least})
    values.insert(values.end(), {static_cast<T>(value), static_cast<T>(~value)});
  return values;
}

/// Calls `compute(x, y, emit)` for all pairs of values, in a kernel and on the host.
template <class A, class B, class Compute, class Reference>
void check_pairs(const std::vector<A>& xs, const std::vector<B>& ys, Compute compute,
                 Reference reference) {
  std::vector<U128> wanted;
  for (const A x : xs) {
    for (const B y : ys)
      reference(x, y, [&](auto result) { wanted.push_back(static_cast<U128>(result)); });
  }
  const std::size_t columns = wanted.size() / xs.size() / ys.size();
  auto results = zeros<U128>(xs.size(), ys.size(), columns);
  kernel([&](Span<const A> a, Span<const B> b, Span<U128, 3> out) {
    const Var<int> i = block_idx().x, j = thread_idx().x;
    int column = 0;
    compute(a[i], b[j], [&](const auto& result) { out(i, j, column++) = result; });
  })({xs.size(), ys.size()}, to_device(xs), to_device(ys), results);
  const std::vector<U128> got = to_host(results);
  const auto first = static_cast<std::size_t>(std::ranges::mismatch(got, wanted).in1 - got.begin());
  CHECK_MESSAGE(first == got.size(), "result ", first % columns, " of pair ", first / columns);
}

template <class A, class B>
void check_overflow(const std::vector<A>& xs, const std::vector<B>& ys) {
  const auto compute = [](auto x, auto y, auto emit) {
    for (const auto& [wrapped, overflowed] :
         {add_overflow(x, y), sub_overflow(x, y), sub_overflow(y, x), mul_overflow(x, y)}) {
      emit(wrapped);
      emit(overflowed);
    }
  };
  const auto reference = [&](A x, B y, auto emit) {
    decltype(add_overflow(x, y).first) results[4]{};
    const bool overflowed[] = {
        __builtin_add_overflow(x, y, results), __builtin_sub_overflow(x, y, results + 1),
        __builtin_sub_overflow(y, x, results + 2), __builtin_mul_overflow(x, y, results + 3)};
    std::vector<U128> wanted, on_host;
    for (int k = 0; k < 4; ++k)
      wanted.insert(wanted.end(), {static_cast<U128>(results[k]), overflowed[k]});
    compute(x, y, [&](auto result) { on_host.push_back(static_cast<U128>(result)); });
    REQUIRE((on_host == wanted));
    for (const U128 result : wanted) emit(result);
  };
  check_pairs(xs, ys, compute, reference);
}

}  // namespace

KILN_STRUCT(Account, id, balance);
KILN_STRUCT(Slot, key, value);

TEST_CASE_TEMPLATE("128-bit integers compute as on the host", T, I128, U128) {
  const auto compute = [](auto x, auto y, auto emit) {
    const auto a = cast<U128>(x), b = cast<U128>(y);
    emit(a + b), emit(a - b), emit(a * b), emit(-a), emit(x >> 2), emit((x >> 2) - huge / 3);
    emit(x & y), emit(x | 5), emit(x ^ y), emit(~x), emit(!x), emit(x && y);
    emit(x < y), emit(x >= y), emit(x == y), emit(x != 1U), emit(x / 10), emit(x % 1000);
    emit(kiln::min(x, y)), emit(kiln::max(x, y)), emit(kiln::abs(x)), emit(select(x > y, x, 3));
    emit(kiln::min(x, cast<int>(y))), emit(kiln::max(a, cast<Index>(y))), emit(kiln::min(x, 9));
    emit(cast<short>(x)), emit(cast<T>(cast<int>(x))), emit(cast<bool>(x));
    emit(bit_cast<std::uint64_t>(cast<double>(x))), emit(bit_cast<unsigned>(cast<float>(x)));
  };
  check_pairs(wide_values<T>(), wide_values<T>(), compute, compute);
}

TEST_CASE_TEMPLATE("128-bit division by 0 or -1, and long shifts, have kiln's results", T, I128,
                   U128) {
  const auto compute = [](auto x, auto y, auto emit) {
    emit(x / y), emit(x % y), emit(x << y), emit(x >> cast<int>(y)), emit(1U << y);
  };
  const auto reference = [](T x, T y, auto emit) {
    const bool negates = std::is_same_v<T, I128> && y == T(-1);
    emit(y == 0 ? 0 : negates ? static_cast<T>(0 - static_cast<U128>(x)) : x / y);
    emit(y == 0 || negates ? 0 : x % y);
    emit(x << (y & 127)), emit(x >> (y & 127)), emit(1U << (y & 31));
  };
  check_pairs(wide_values<T>(), wide_values<T>(), compute, reference);
  const auto divide = [] {
    run(std::vector<T>{0}, [](Span<T> x) { x[0] = 1 / x[0]; }, {1, 1}, {.checks = true});
  };
  check_throws<DivisionError>(divide, {"integer division by zero"});
}

TEST_CASE("floats saturate in 128-bit integers") {
  static_assert(cast<I128>(-1e300) == least && cast<U128>(0x1p128) == ~U128{0} &&
                cast<U128>(-1.5f) == 0);
  const auto compute = [](auto x, auto scale, auto emit) {
    emit(cast<I128>(x * scale)), emit(cast<U128>(x * scale));
    emit(cast<I128>(cast<float>(x * scale))), emit(cast<I128>(cast<Half>(x)));
  };
  check_pairs(edge_values<double>(), std::vector{1.0, 0x1p70, 0x1p127, 0x1p128}, compute, compute);
}

TEST_CASE("128-bit integers are arguments, fields and constants") {
  auto accounts = to_device(std::vector<Account>{{1, huge}});
  kernel([](Span<Account> a, Var<I128> amount, Var<Account> other) {
    a[0].balance += amount - other.balance;
    a[0].balance -= huge * 2;
    ++a[0].balance;
  })({1, 1}, accounts, huge * 4, Account{2, -5});
  CHECK((to_host(accounts)[0].balance == huge * 3 + 6));
  check_throws<LaunchError>([] { kernel([](Var<Index>) {})({1, 1}, least); },
                            {"is -170141183460469231731687303715884105728, but"});
  check_throws<LaunchError>([] { kernel([](Var<U128>) {})({1, 1}, -1); },
                            {"holds 0 to 340282366920938463463374607431768211455"});
}

TEST_CASE("sums of 128-bit integers keep all their bits") {
  CHECK((sum(full(huge, 5000)).item() == huge * 5000));
}

TEST_CASE("child: print" * doctest::skip()) {
  run(std::vector{least}, [](Span<I128> x) {
    print("[{} {:+} {:#x} {:06}]\n", x[0], cast<U128>(x[0]), x[0] >> 60, x[0] >> 125);
  });
}

TEST_CASE("print shows every digit of a 128-bit integer") {
  check_contains(
      run_in_child("child: print").output,
      {"[-170141183460469231731687303715884105728 +170141183460469231731687303715884105728 "
       "0xfffffffffffffff80000000000000000 -00004]"});
}

TEST_CASE("functions that count in 64 bits refuse 128, under either dialect") {
  check_contains(first_error("kernel([](Var<__int128> x) { popc(x); });"), {"popc is not defined"});
  const TemporaryFolder folder;
  const std::string source = folder.write("gnu.cpp", R"(
#include <kiln/kiln.hpp>
using namespace kiln;
static_assert(std::is_integral_v<__int128> && !detail::Scalars<Var<__int128>>);
auto k = kernel([](Span<__int128> x, Var<unsigned __int128> y) {
  x[0] = min(abs(x[1]), y) * mul_overflow(x[2], 3).first + cast<__int128>(x[3] * Half(2));
  print("{}", x.sum());
  static_assert(std::is_same_v<decltype(x.sum()), Var<__int128>>);
});
void launch(View<__int128> x) { k({1, 1}, x, x[0].item()); })");
  Words command = compile_command();
  command.insert(command.end(), {"-std=gnu++20", "-DKILN_COMPILED", "-fsyntax-only", source});
  CHECK(run_command(command).output == "");
}

TEST_CASE("overflow is that of the exact result, at every width and with mixed signs") {
  check_overflow(edge_values<std::int8_t>(), edge_values<std::int8_t>());
  check_overflow(edge_values<std::int16_t>(), edge_values<std::uint16_t>());
  check_overflow(edge_values<int>(), edge_values<std::uint8_t>());
  check_overflow(edge_values<std::int64_t>(), edge_values<std::int64_t>());
  check_overflow(edge_values<std::uint64_t>(), edge_values<int>());
  check_overflow(wide_values<I128>(), wide_values<I128>());
  check_overflow(wide_values<U128>(), wide_values<I128>());
  static_assert(add_overflow(std::int8_t{100}, std::int8_t{28}) ==
                std::pair(std::int8_t{-128}, true));
  static_assert(sub_overflow(1, 2UL) == std::pair(~0UL, true));
  CHECK(run({1 << 30, 0, 0}, [](Span<int> x) {
          x[1] = mul_overflow(x[0], 2).second;
          x[2] = mul_overflow(2LL, x[0]).second;
        }) == Ints{1 << 30, 1, 0});
}

int add_overflow(long /*a*/, long /*b*/) { return 1; }
int add_overflow(const Var<int>& /*a*/, const Var<int>& /*b*/) { return 2; }
void return_if(Var<bool> condition, Var<int> value) {
  if_(condition, [&] { return_(value + 1000); });
}
int sub_overflow(auto /*a*/, auto /*b*/, auto* /*result*/) { return 3; }

template <class A, class B>
concept CallsKilns = requires(A a, B b) { add_overflow(a, b).second; };

TEST_CASE("a program's own add_overflow does not lose to kiln's") {
  int result = 0;
  CHECK(add_overflow(1L, 2) == 1);
  CHECK(sub_overflow(1, 2, &result) == 3);
  static_assert(!CallsKilns<int, int>, "it is ambiguous");
  CHECK(run({0}, [](Span<int> x) { x[0] = add_overflow(x[0] + 1, 1); }) == Ints{2});
}

TEST_CASE("a program's own return_if wins, even if it converts both operands") {
  const auto f = device_function([](Var<int> n) -> Var<int> {
    return_if(n & 1, 5);
    return 0;
  });
  CHECK(run({1}, [&](Span<int> x) { x[0] = f(x[0]); }) == Ints{1005});
}

TEST_CASE("arithmetic that reports overflow takes captured elements") {
  auto t = to_device({INT32_MAX, 1});
  auto w = full(~least, 1);
  auto flags = zeros<int>(5);
  parallel_for(1, [&](auto i) {
    flags[0] = kiln::add_overflow(t[0], t[i + 1]).second;
    flags[1] = kiln::add_overflow(w[0], 1).second;
    flags[2] = mul_overflow(t[1], w[0]).second;
    flags[3] = sub_overflow(-2, t[0]).second;
    flags[4] = sub_overflow(t[i], t[1]).second;
  });
  CHECK(to_host(flags) == Ints{1, 1, 0, 1, 0});
}

TEST_CASE("min and max take three 128-bit integers") {
  const auto results = run<I128>({1, huge, -huge}, [](Span<I128> w) {
    const Var<I128> greatest = max(w[0], w[1], w[2]);
    w[1] = min(w[0], 5, w[2]);
    w[0] = greatest;
  });
  CHECK((results[0] == huge && results[1] == -huge));
}

TEST_CASE("a 128-bit label matches only its own value") {
  const CaughtWarnings warnings;
  const auto choose = [](Span<Index> x) {
    switch_(x[0]).case_(I128{1} << 64, [&] { x[1] = 1; }).case_(U128{0}, [&] { x[1] = 2; });
  };
  CHECK(run<Index>({0, 0}, choose)[1] == 2);
  REQUIRE(warnings.all.size() == 1);
  check_contains(warnings.all[0], {"cannot hold 18446744073709551616", "never matches"});
}

TEST_CASE("a 128-bit index is refused") {
  check_contains(first_error("kernel([](Span<int> x, Var<__int128> i) { x[i] = 1; });"),
                 {"at most 64 bits", "cast<Index>"});
  check_contains(first_error("auto x = zeros<int>(1); x[__int128{1}].item();"),
                 {"at most 64 bits", "cast<Index>"});
}

TEST_CASE("a host integer that does not fit gets a warning, with 128 bits on either side") {
  const CaughtWarnings warnings;
  run({0}, [](Span<int> x) {
    x[0] = I128{7};
    x[0] = (I128{1} << 64) + 3;
    const Var<U128> all_ones = -1;
  });
  REQUIRE(warnings.all.size() == 2);
  check_contains(warnings.all[0], {here(-4), "18446744073709551619 does not fit", "becomes 3"});
  check_contains(warnings.all[1], {"-1 does not fit", "340282366920938463463374607431768211455"});
}

TEST_CASE("atomic_cas swaps 16 bytes in one step" *
          doctest::skip(Device::current().arch() < Arch{90})) {
  auto total = full((I128{1} << 64) - 100, 1);
  auto slot = to_device(std::vector<Slot>{{0, 0}});
  auto winners = zeros<int>();
  const auto add = kernel([](Span<I128> sum, Span<Slot> table, Span<int, 0> count) {
    Var<I128> expected = 0, seen = 0;
    while_([&] { return (seen = atomic_cas(sum[0], expected, expected + 1)) != expected; },
           [&] { expected = seen; });
    const auto key = cast<std::uint64_t>(global_id() + 1);
    const auto old = atomic_cas(table[0], Slot{0, 0}, Var<Slot>(key, key * 3));
    atomic_add(count(), old.key == 0U);
  });
  add({8, 32}, total, slot, winners);
  CHECK((to_host(total)[0] == (I128{1} << 64) + 156));
  CHECK(to_host(slot)[0].value == to_host(slot)[0].key * 3);
  CHECK(winners.item() == 1);
  check_contains(add.compile(Arch{90}).ptx(), {"atom.gpu.cas.b128"});
  check_throws<CompileError>([&] { add.compile(Arch{80}); },
                             {"atomic_cas of 16 bytes needs sm_90 or later"});
}
