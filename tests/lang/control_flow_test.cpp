#include <limits>

#include "support/testing.hpp"

using namespace kiln;
using namespace testing;

namespace {

constexpr Index far_away = Index{1} << 40;

/// Counts the trips of a range whose bounds the kernel reads from memory.
template <class T>
T trips(T start, T stop, int step) {
  return run<T>({start, stop, T(step < 0 ? -step : step)}, [&](auto a) {
    Var<T> count = 0;
    for ([[maybe_unused]] auto i : range(a[0], a[1], cast<int>(a[2]) * (step < 0 ? -1 : 1)))
      ++count;
    a[0] = count;
  })[0];
}

}  // namespace

TEST_CASE("each thread takes one arm of a chain") {
  CHECK(run({-5, 0, 5, 50},
            [](auto a) {
              auto& x = a[thread_idx().x];
              if_(x < 0, [&] { x = 1; })
                  .else_if_(x == 0, [&] { x = 2; })
                  .else_if_(x < 10, [&] { x = 3; })
                  .else_([&] { x = 4; });
            },
            {1, 4}) == Ints{1, 2, 3, 4});
}

TEST_CASE("a later condition runs only if the earlier ones failed") {
  CHECK(run({0, 0}, [](auto a) {
          const auto count_and_test = [&](int wanted) { return ++a[1] == wanted; };
          if_(count_and_test(9), [&] {
            a[0] = 1;
          }).else_if_(count_and_test(2), [&] {
              a[0] = 2;
            }).else_if_(count_and_test(3), [&] { a[0] = 3; });
        }) == Ints{2, 2});
}

TEST_CASE("an else_ must follow its if_ at once") {
  const auto body = [](auto a) {
    auto branch = if_(a[0] > 0, [&] { a[0] = 1; });
    a[0] = 5;
    branch.else_([&] { a[0] = 2; });
  };
  check_throws<TraceError>([&] { run({0}, body); }, {here(-2), "other statements stand between"});
}

TEST_CASE("&& and || guard loads and statements") {
  CHECK(run({1, 0, 1, 0, 0},
            [](auto a) {
              auto i = thread_idx().x;
              if_(i < 3 && a[i] > 0, [&] { atomic_add(a[3], 1); });
              if_(i >= 3 || a[i] == 7 || atomic_add(a[4], 1) < 0, [&] { return_(); });
            },
            {1, 32}, {.checks = true}) == Ints{1, 0, 1, 2, 3});
}

TEST_CASE("a host operand of && guards too") {
  CHECK(run({0, 9}, [](auto a) {
          const bool is_enabled = false;
          a[1] = (is_enabled && ++a[0] > 0) || (a[0] > 0 && true);
        }) == Ints{0, 0});
}

TEST_CASE("select reads only the arm that it chooses") {
  const auto body = [](auto a) {
    Var<Index> i = a[0] + far_away;
    const auto helper = [&] {
      Var<int> total = 0;
      for (auto k : range(3)) total += k;
      return total;
    };
    auto matrix = a.reshape(2, 2);
    a[1] = select(i < a.size(), a[a[i]] * 2, helper());
    a[2] = select(i >= a.size(), helper(), matrix[i][0] + 1);
    a[3] = select(i < a.size(), [&] { return ++a[0]; }, [&] { return a[0] - 1.5; }) * 2;
  };
  CHECK(run({0, 0, 0, 0}, body, {1, 1}, {.checks = true}) == Ints{0, 3, 3, -3});
}

TEST_CASE("a loop's condition guards its own loads") {
  CHECK(run({1, 1, 1},
            [](auto a) {
              Var<int> i = 0;
              while_([&] { return i < a.size() && a[i] > 0; }, [&] { ++i; });
              a[0] = i;
            },
            {1, 1}, {.checks = true}) == Ints{3, 1, 1});
}

TEST_CASE("break_ and continue_ act on the nearest device loop") {
  CHECK(run({0, 0}, [](auto a) {
          for (auto i : range(10)) {
            if_(i % 2 == 0, [] { continue_(); });
            Var<int> j = 0;
            while_([&] { return ++j < 100; },
                   [&] {
                     if_(j == 2, [] { continue_(); });
                     if_(j > i, [] { break_(); });
                     ++a[1];
                   });
            a[0] += i;
          }
        }) == Ints{25, 21});
  check_throws<TraceError>([] { run({0}, [](auto) { break_(); }); },
                           {here(-1), "not inside a device loop"});
}

TEST_CASE("a range counts in either direction and never wraps") {
  CHECK(trips(0, 10, 3) == 4);
  CHECK(trips(10, 0, -3) == 4);
  CHECK(trips(0, 10, -1) == 0);
  CHECK(trips(0, 10, 0) == 0);
  CHECK(trips(INT32_MAX - 5, INT32_MAX, 4) == 2);
  CHECK(trips(INT32_MIN, INT32_MAX, INT32_MAX) == 3);
  CHECK(trips(5u, 0u, -2) == 3u);
  CHECK(trips<Index>(INT64_MIN + 3, INT64_MIN, -2) == 2);
  CHECK(run({INT32_MAX, 0}, [](auto a) {
          for (auto i : range(a[0] - 9, a[0], 4).unroll(2)) a[1] += a[0] - i;
        }) == Ints{INT32_MAX, 15});
  check_throws<TraceError>([] { run({0}, [](auto a) { range(0, a[0], 0); }); },
                           {here(-1), "step of this range is 0"});
}

TEST_CASE("a negative bound beside an unsigned one is refused") {
  const auto body = [](auto a) { range(cast<unsigned>(a[0]), -1, -1); };
  check_throws<TraceError>([&] { run({3}, body); }, {here(-1), "is -1", "unsigned"});
}

TEST_CASE("select guards rows, fields and pointers") {
  const auto body = [](Span<int> a) {
    const auto m = a.reshape(2, 2);
    const auto pairs = as<Vec<int, 2>>(a);
    const auto is_inside = a[1] < 2;
    a[0] = select(is_inside, m[a[1]][0] + m[0][a[1]], 1) + select(!is_inside, 2, pairs[a[1]].y) +
           select(is_inside, m.transpose()[a[1]][1], 4) + select(is_inside, *(a.data() + a[1]), 8) +
           select(is_inside, Var<Vec<int, 2>>(pairs[a[1]]), Vec<int, 2>{16, 0}).x;
  };
  CHECK(run({0, 1 << 30, 0, 0}, body, {1, 1}, {.checks = true})[0] == 31);
}

TEST_CASE("a range reads its bounds once and yields a copy") {
  CHECK(run({3, 0}, [](auto a) {
          for (auto i : range(a[0])) {
            i += 10;
            ++a[0];
            a[1] += i;
          }
        }) == Ints{6, 33});
}

TEST_CASE("grid_stride visits each index once") {
  CHECK(run(Ints(1000),
            [](auto a) {
              for (auto i : grid_stride(a.size())) a[i] += 1;
            },
            {3, 64}) == Ints(1000, 1));
}

TEST_CASE("return_if ends only its threads") {
  CHECK(run({0, 0, 0},
            [](auto a) {
              return_if(thread_idx().x == 1);
              a[thread_idx().x] = 1;
            },
            {1, 3}) == Ints{1, 0, 1});
}

TEST_CASE("break_if and continue_if act on the nearest device loop") {
  CHECK(run({0}, [](auto a) {
          for (auto k : range(1, 100)) {
            continue_if(k % 2 == 0);
            break_if(k > 7);
            a[0] = 10 * a[0] + k;
          }
        }) == Ints{1357});
  const auto outside = [](auto a) { break_if(a[0] > 0); };
  check_throws<TraceError>([&] { run({0}, outside); }, {here(-1), "not inside a device loop"});
}

TEST_CASE("switch_ reads its value once and runs one case") {
  CHECK(run({1, 2, 3, 4},
            [](auto a) {
              auto& x = a[thread_idx().x];
              switch_(x).case_(1, [&] { x = 2; }).case_({2, 3}, [&] { x *= 10; }).default_([&] {
                x = -1;
              });
            },
            {1, 4}) == Ints{2, 20, 30, -1});
  const auto repeats = [](auto a) { switch_(a[0]).case_({4, 4}, [&] { a[0] = 0; }); };
  check_throws<TraceError>([&] { run({0}, repeats); }, {here(-1), "already has a case for 4"});
}

TEST_CASE("range-based for visits elements, rows, positions and pairs") {
  CHECK(run({1, 2, 3, 4, 5, 6}, [](auto a) {
          for (auto copy : a) copy = 0;
          for (auto row : a.reshape(2, 3)) {
            for (auto& x : row) x *= 10;
          }
          for (auto [i, pair] : enumerate(zip(a.slice(0, 2), a.slice(none, none, -1)))) {
            std::get<0>(pair) += std::get<1>(pair) + i;
          }
        }) == Ints{70, 71, 30, 40, 50, 60});
}

TEST_CASE("thread positions follow the launch") {
  constexpr int width = 6, height = 4, depth = 6;
  Ints expected(width * height * depth);
  for (std::size_t k = 0; k < expected.size(); ++k) expected[k] = static_cast<int>(k);
  CHECK(run(Ints(expected.size(), -1),
            [](auto a) {
              auto z = block_idx().z * block_dim().z + thread_idx().z;
              auto flat = (z * global_size(1) + global_id(1)) * (grid_dim().x * block_dim().x) +
                          global_id();
              a[flat] = flat;
            },
            {{2, 1, 3}, {3, 4, 2}}) == expected);
  check_throws<TraceError>([] { run({0}, [](auto) { global_id(3); }); }, {here(), "no axis 3"});
}

TEST_CASE("a global id can pass 32 bits" * needs_gpu()) {
  CHECK(run<Index>(
            {0}, [](auto a) { if_(global_id() == global_size() - 1, [&] { a[0] = global_id(); }); },
            {(1 << 24) + 1, 256}) == std::vector<Index>{4294967551});
}

TEST_CASE("a barrier orders shared memory in every block") {
  Ints values(512), expected(512);
  for (std::size_t k = 0; k < values.size(); ++k)
    values[k] = expected[k / 64 * 64 + 63 - k % 64] = static_cast<int>(k);
  CHECK(run(values,
            [](auto a) {
              auto staged = shared<int>(64);
              staged[thread_idx().x] = a[global_id()];
              syncthreads();
              a[global_id()] = staged[63 - thread_idx().x];
            },
            {8, 64}) == expected);
}

TEST_CASE("a barrier orders global memory too") {
  CHECK(run({1, 2},
            [](auto a) {
              auto before = a[1 - thread_idx().x];
              syncthreads();
              a[thread_idx().x] = before * 10;
              syncthreads();
              auto after = a[1 - thread_idx().x];
              syncthreads();
              a[thread_idx().x] = before + after;
            },
            {1, 2}) == Ints{12, 21});
}
