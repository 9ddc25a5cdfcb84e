// PTX with several results, operands that it changes, and immediates. Volatile accesses.
#include "support/testing.hpp"

using namespace kiln;
using namespace testing;

TEST_CASE("PTX numbers its results first, and then its operands in their order") {
  auto out = to_device<int>({0, 0, 0, 0, 40});
  kernel([](Span<int> y) {
    Var<int> total = 5;
    const auto [low, half] = inline_ptx<std::tuple<int, float>>(
        {.code = "{ shl.b32 %0, %2, %3; add.s32 %4, %4, 1; mul.f32 %1, %5, 0f3F000000; }",
         .cpu = "$2 += 1; return {$0 << $1, $3 / 2};"},
        y[4], immediate(2), inout(total), 9.0f);
    y[0] = low;
    y[1] = cast<int>(2 * half);
    y[2] = total;
    y[3] = inline_ptx<int>({.code = "{ .reg .u32 lane; mov.u32 lane, %%laneid; add.s32 %0, %2, "
                                    "lane; add.s32 %2, %2, %1; }",
                            .cpu = "const int old = $1; $1 += $0; return old;",
                            .pure = true},
                           immediate(-3), inout(y[4]));
  })({1, 1}, out);
  CHECK(to_host(out) == Ints{160, 9, 6, 40, 37});
}

TEST_CASE("an input keeps its value beside the same variable as inout, and an immediate its type") {
  auto out = to_device<unsigned>({3, 0});
  kernel([](Span<unsigned> y) {
    Var v = y[0];
    y[1] = inline_ptx<unsigned>(
        {.code = "add.u32 %0, %1, %2; shr.u32 %0, %0, 1;", .cpu = "($0 + $1) >> 1"}, v,
        immediate(0xffffffffu));
    inline_ptx({.code = "add.u32 %0, %0, 1; mul.lo.u32 %0, %0, %1;", .cpu = "$0 = ($0 + 1) * $1;"},
               inout(v), v);
    y[0] = v;
  })({1, 1}, out);
  CHECK(to_host(out) == std::vector<unsigned>{12, 1});
}

TEST_CASE("inline CUDA gives a tuple too") {
  auto out = zeros<int>(2);
  kernel([](Span<int> y) {
    const char* const code = "{$0 / $1, $0 % $1}";
    std::tie(y[0], y[1]) =
        inline_cuda<std::tuple<int, int>>({.code = code, .cpu = code, .pure = true}, 17, 5);
  })({1, 1}, out);
  CHECK(to_host(out) == Ints{3, 2});
}

TEST_CASE("PTX that writes to an input, or names an operand that it lacks, is refused") {
  const auto writes = [](Var<int> a, Var<int> b) { inline_ptx({"mov.s32 %1, %0;"}, inout(a), b); };
  check_throws<TraceError>([&] { kernel(writes); }, {here(-1), "%1", "inout(x)"});
  const auto lacks = [](Var<int> a) { inline_ptx({"mov.s32 %0, %1;"}, inout(a)); };
  check_throws<TraceError>([&] { kernel(lacks); }, {here(-1), "uses %1", "it has 1"});
}

TEST_CASE("volatile accesses move any element, and pass a flag between warps") {
  auto x = to_device<Vec<int, 4>>({{1, 2, 3, 4}, {}});
  auto odd = to_device<Vec<char, 3>>({{5, 6, 7}, {}});
  auto out = zeros<int>(1);
  kernel([&] {
    auto flag = shared<int>(1);
    if_(thread_idx().x == 0, [&] { flag[0] = 0; });
    syncthreads();
    if_(thread_idx().x == 0, [&] {
      while_([&] { return volatile_load(flag[0]) == 0; }, [] { nanosleep(10); });
      out[0] = volatile_load(flag[0]);
    });
    if_(thread_idx().x == 32, [&] {
      volatile_store(x[1], volatile_load(x[0]));
      volatile_store(odd[1], volatile_load(odd[0]));
      volatile_store(flag[0], 9);
    });
  })({1, 64});
  CHECK(out[0].item() == 9);
  CHECK(x[1].item()[3] == 4);
  CHECK(odd[1].item()[2] == 7);

  const auto in_registers = [] { volatile_store(local<int>(1)[0], 1); };
  check_throws<TraceError>([&] { kernel(in_registers); }, {here(-1), "global or shared memory"});
}
