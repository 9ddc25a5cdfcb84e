// Atomic operations and cache hints, against plain C++.
#include <cmath>
#include <cstdint>
#include <limits>

#include "support/programs.hpp"
#include "support/testing.hpp"

using namespace kiln;
using namespace testing;

namespace {

template <class T>
bool is_same_value(T a, T b) {
  return a != a ? b != b
                : a == b &&
                      std::signbit(static_cast<double>(a)) == std::signbit(static_cast<double>(b));
}

/// Applies every operation that `T` has to every pair of `values`, in global and shared memory.
template <class T>
void check_updates(const std::vector<T>& values) {
  std::vector<T (*)(T, T)> references;
  const auto apply = kernel(
      [&](Span<const T> in, Span<T, 4> out) {
        const auto i = thread_idx().x, j = thread_idx().y;
        const auto near = shared<T>(8, 8);
        const auto check = [&](auto update, T (*reference)(T, T)) {
          const auto results = out[references.size()][i][j];
          references.push_back(reference);
          near(i, j) = results[0] = in[i];
          results[1] = update(results[0], in[j], MemoryScope::device);
          results[3] = update(near(i, j), in[j], MemoryScope::block);
          results[2] = near(i, j);
        };
#define CHECK_UPDATE(name, next)                                                         \
  check([](auto& x, auto v, MemoryScope scope) { return name(x, v, {.scope = scope}); }, \
        []([[maybe_unused]] T old, T v) { return static_cast<T>(next); })
        using Wrapping = typename std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>,
                                                     std::type_identity<T>>::type;
        CHECK_UPDATE(atomic_add, Wrapping(old) + Wrapping(v));
        CHECK_UPDATE(atomic_sub, Wrapping(old) - Wrapping(v));
        CHECK_UPDATE(atomic_min, std::min(old, v));
        CHECK_UPDATE(atomic_max, std::max(old, v));
        CHECK_UPDATE(atomic_nanmin, old != old ? v : std::min(old, v));
        CHECK_UPDATE(atomic_nanmax, old != old ? v : std::max(old, v));
        CHECK_UPDATE(atomic_exch, v);
        if constexpr (std::is_integral_v<T>) {
          CHECK_UPDATE(atomic_and, old & v);
          CHECK_UPDATE(atomic_or, old | v);
          CHECK_UPDATE(atomic_xor, old ^ v);
        }
        if constexpr (std::is_unsigned_v<T>) {
          CHECK_UPDATE(atomic_inc, old >= v ? 0 : old + 1);
          CHECK_UPDATE(atomic_dec, old == 0 || old > v ? v : old - 1);
        }
#undef CHECK_UPDATE
        check([](auto& x, auto v,
                 MemoryScope) { return atomic_cas(x, v, 42, {.scope = MemoryScope::system}); },
              [](T old, T v) { return is_same_value(old, v) ? T(42) : old; });
        check(
            [](auto& x, auto v, MemoryScope scope) {
              const auto old = atomic_load(x, {std::memory_order_acquire, scope});
              atomic_store(x, v, {std::memory_order_seq_cst, scope});
              return old;
            },
            [](T, T v) { return v; });
      },
      {.checks = false});
  if (std::is_same_v<T, BFloat16>) apply.compile(Arch{75});  // It has no instruction to add these.

  auto out = zeros<T>(references.size(), values.size(), values.size(), 4);
  apply({1, {values.size(), values.size()}}, to_device(values), out);
  const std::vector<T> results = to_host(out);
  auto result = results.begin();
  for (std::size_t operation = 0; operation < references.size(); ++operation) {
    for (const T old : values) {
      for (const T v : values) {
        const T next = references[operation](old, v);
        INFO("operation ", operation, " on ", double(old), " and ", double(v));
        for (const T expected : {next, old, next, old}) CHECK(is_same_value(*result++, expected));
      }
    }
  }
}

}  // namespace

TEST_CASE_TEMPLATE("integer atomics", T, int, unsigned, std::int64_t, std::uint64_t) {
  using Limits = std::numeric_limits<T>;
  check_updates<T>({0, 1, 6, static_cast<T>(-3), Limits::min(), Limits::max(), Limits::max() / 3});
}

TEST_CASE_TEMPLATE("float atomics, with zeros, infinity and NaN", T, float, double, Half,
                   BFloat16) {
  check_updates<T>({T(0.0f), T(-0.0f), T(-5.0f), T(1.5f), T(INFINITY), T(NAN)});
}

TEST_CASE("no update is lost when all threads contend") {
  auto counts = zeros<std::uint64_t>(3);
  auto floats = zeros<float>(2);
  auto halves = zeros<Half>(2);
  auto tickets = zeros<int>(4096);
  kernel([](Span<std::uint64_t> count, Span<float> real, Span<Half> half, Span<int> ticket) {
    const auto i = global_id();
    ticket[atomic_add(count[0], 1)] += 1;
    atomic_inc(count[1], 999);
    atomic_xor(count[2], i * i);
    atomic_sub(real[0], 0.5);
    atomic_max(real[1], i);
    atomic_add(half[i % 2], 1);
  })({32, 128}, counts, floats, halves, tickets);
  std::uint64_t squares = 0;
  for (std::uint64_t i = 0; i < 4096; ++i) squares ^= i * i;
  CHECK(to_host(counts) == std::vector<std::uint64_t>{4096, 96, squares});
  CHECK(to_host(floats) == std::vector{-2048.0f, 4095.0f});
  CHECK((to_host(halves) == std::vector(2, Half(2048))));
  CHECK(to_host(tickets) == Ints(4096, 1));
}

TEST_CASE("order and scope reach the instructions") {
  const std::string ptx =
      kernel([](Span<int> x, Span<bool> flag) {
        atomic_add(x[0], 1, {.scope = MemoryScope::block});
        atomic_or(x[1], 1, {std::memory_order_acq_rel, MemoryScope::system});
        atomic_store(flag[0], atomic_load(flag[1], {std::memory_order_acquire}));
      })
          .compile(Arch{90})
          .ptx();
  check_contains(
      ptx, {".cta.add", ".sys.or", "fence.acq_rel.sys", "ld.acquire.gpu.u8", "st.relaxed.gpu.u8"});
}

TEST_CASE("an atomic operation needs shared or global memory, and an order that suits it") {
  const auto refused = [](auto body, Parts parts) {
    check_throws<TraceError>([&] { Kernel<void(Span<int>)>{body}; }, parts);
  };
  refused([](auto x) { atomic_add(Var(x[0]), 1); }, {here(), "auto& v = x[i]"});
  refused([](auto) { atomic_add(local<int>(2)[0], 1); }, {here(), "local array"});
  const auto bump = device_function([](Span<int> cells) { atomic_or(cells[0], 1); });
  refused([&](auto x) { bump(select(x[0] > 0, x, local<int>(2, 2)[1].slice(1, 2))); },
          {here(-2), "local array"});
  refused([](auto x) { atomic_load(x[0], {std::memory_order_release}); },
          {here(-1), "cannot release"});
  refused([](auto x) { atomic_store(x[0], 1, {std::memory_order_acq_rel}); },
          {here(-1), "cannot acquire"});
}

TEST_CASE("a wrong type for an atomic operation lists the right ones") {
  check_contains(first_error("kernel([](Span<short> x) { atomic_add(x[0], 1); });"),
                 {"atomic_add takes 32- and 64-bit integers, float, double, Half and BFloat16"});
  check_contains(first_error("kernel([](Span<int> x) { atomic_inc(x[0], 1); });"),
                 {"atomic_inc takes unsigned 32- and 64-bit integers"});
}

TEST_CASE_TEMPLATE("hinted loads and stores move the value and name the hint", T, std::int8_t,
                   float, double) {
  const auto move = kernel([](Span<const T> from, Span<T, 2> to) {
    const auto near = shared<T>(1);
    stcg(near[0], ldcv(from[4]));
    stwb(to(0, 0), ldca(from[0]));
    stcg(to(0, 1), ldcg(from[1]));
    stcs(to(1, 0), ldcs(from[2]));
    stwt(to(1, 1), ldlu(from[3]));
    to(2, 0) = ldcg(near[0]);
    to(2, 1) = ldcg(to(0, 0));
  });
  auto out = zeros<T>(3, 2);
  move({1, 1}, to_device(std::vector<T>{-1, 2, 3, 4, 5}), out);
  CHECK(to_host(out) == std::vector<T>{-1, 2, 3, 4, 5, -1});
  check_contains(move.compile(Arch{90}).ptx(),
                 {"ld.global.ca", "ld.global.cg", "ld.global.cs", "ld.global.lu", "ld.global.cv",
                  "st.global.wb", "st.global.cg", "st.global.cs", "st.global.wt"});
}

TEST_CASE("an atomic goes by the value of a number of another sign or width") {
  const auto on_unsigned = [](Span<unsigned> x) {
    const Var<int> minus = cast<int>(x[0]) - 6;
    atomic_max(x[0], minus);
    atomic_min(x[1], minus);
    atomic_inc(x[2], (Index{1} << 32) + 2);
    atomic_cas(x[3], minus, 1);
    atomic_max(x[4], cast<std::int8_t>(minus));
  };
  CHECK(run<unsigned>({5, 5, 5, ~0U, 5}, on_unsigned) == std::vector<unsigned>{5, 0, 6, 1, 5});
  const auto on_signed = [](Span<int> x) {
    const Var<std::size_t> large = (std::size_t{1} << 32) + cast<std::size_t>(x[0]);
    atomic_min(x[0], large - 1);
    atomic_max(x[1], ~0U);
    atomic_cas(x[2], large, 1);
    atomic_cas(x[3], cast<Index>(x[3]), 1);
    atomic_min(x[4], std::numeric_limits<float>::quiet_NaN());
    atomic_max(x[5], -cast<Index>(large) + 20);
  };
  CHECK(run({5, 5, 5, -5, 5, 5}, on_signed) == Ints{5, INT32_MAX, 5, 1, 5, 5});
  const auto on_wide = [](Span<std::uint64_t> x) {
    atomic_inc(x[0], -1);
    atomic_max(x[1], -cast<int>(x[1]));
    atomic_sub(x[2], 2U);
    atomic_add(x[3], -2);
  };
  CHECK(run<std::uint64_t>({~0U, 5, 5, 5}, on_wide) ==
        std::vector<std::uint64_t>{1ULL << 32, 5, 3, 3});
}
