// What the analyses know of a kernel.
#include <kiln/ast/analysis/affine.hpp>
#include <kiln/ast/analysis/memory_access.hpp>
#include <kiln/ast/analysis/summaries.hpp>
#include <kiln/ast/analysis/uniformity.hpp>

#include "ast/traced.hpp"

using namespace kiln;
using namespace kiln::detail;
using namespace testing;

TEST_CASE("a value is as uniform as its operands and the conditions that it is assigned under") {
  const Program program = trace_of<Span<const int>, Span<int>>([](auto table, auto out) {
    const auto size = named("size", table.size() + table[0]);
    const auto row = named("row", block_idx().x * size);
    const auto any = named("any", warp_any(thread_idx().x > row));
    const auto lane = named("lane", thread_idx().x + row);
    const auto written = named("written", out[0] + 1);
    auto chosen = named("chosen", Var<int>(0));
    if_(row > 3, [&] { chosen = 1; });
    auto trips = named("trips", Var<int>(0));
    while_([&] { return trips < lane; }, [&] { trips += 1; });
    const auto total = named("total", block_reduce(lane, std::plus{}));
    out[1] = cast<int>(any + written + chosen + trips + total);
  });
  const Uniformities levels(program, Uniformities::Memory::disjoint);
  const auto level = [&](const char* name) { return levels[node_named(program, name)]; };
  CHECK(level("size") == Uniformity::grid);
  CHECK(level("row") == Uniformity::block);
  CHECK(level("chosen") == Uniformity::block);
  CHECK(level("total") == Uniformity::block);
  CHECK(level("any") == Uniformity::warp);
  CHECK(level("lane") == Uniformity::thread);
  CHECK(level("written") == Uniformity::thread);
  CHECK(level("trips") == Uniformity::thread);

  // If `out` may overlap the table, another thread may have written that.
  CHECK(Uniformities(program, Uniformities::Memory::aliased)[node_named(program, "size")] ==
        Uniformity::thread);
}

TEST_CASE("an index is constant, linear, irregular or indirect in the thread") {
  const Program program =
      trace_of<Span<const Index>, Span<Index>, Var<Index>>([](auto x, auto out, auto n) {
        const auto i = global_id();
        const auto fixed = named("fixed", n * 2 + x[0]);
        const auto back = named("back", fixed - 3 * i);
        const auto row = named("row", i * n + 1);
        const auto square = named("square", i * i);
        const auto gathered = named("gathered", x[i] + 1);
        out[0] = back + row + square + gathered;
      });
  const AffineSteps steps(program, true, [](const Node& node) { return node.is(Op::global_id); });
  const auto step = [&](const char* name) { return steps[node_named(program, name)]; };
  CHECK(step("fixed").is_invariant());
  CHECK(step("back") == Step{Step::Kind::constant, -3});
  CHECK(step("row").kind == Step::Kind::linear);
  CHECK(step("square").kind == Step::Kind::irregular);
  CHECK(step("gathered").kind == Step::Kind::indirect);
}

TEST_CASE("a function's summary covers all that it calls") {
  const auto twice = device_function([](Var<int> x) { return 2 * x; }, {.name = "twice"});
  const auto store = device_function([](Span<int> x) { x[0] = 1; }, {.name = "store"});
  const auto outer = device_function([=](Span<int> x) { store(x); }, {.name = "outer"});
  const Program program = trace_of<Span<int>>([&](auto x) {
    outer(x);
    x[1] = twice(x[0]);
  });
  const std::vector<FunctionSummary> summaries = summarise_functions(program);
  const auto changes_state = [&](std::string_view name) {
    const auto found = std::ranges::find(program.functions, name, &Function::name);
    return summaries.at(static_cast<std::size_t>(found - program.functions.begin())).changes_state;
  };
  CHECK_FALSE(changes_state("twice"));
  CHECK(changes_state("store"));
  CHECK(changes_state("outer"));
}

TEST_CASE("a loop that checks a flag as it works polls that flag alone") {
  const MemoryAccess access(
      trace_of<Span<int>, Span<const int>, Span<int>>([](auto stop, auto x, auto out) {
        Var<int> total = 0;
        for (auto i : grid_stride(x.size())) {
          if_(atomic_load(stop[0]) != 0, [] { break_(); });
          total += x[i];
        }
        atomic_add(out[0], total);
      }));
  CHECK((access.parameters == std::vector{Use::poll, Use::read, Use::write}));
}

TEST_CASE("a loop polls even if it reads its flag's index or its limit from memory") {
  const auto uses = [](const auto& body) {
    return MemoryAccess(trace_of<Span<int>, Span<const int>, Span<int>>(body)).parameters;
  };
  const std::vector polled{Use::poll, Use::poll, Use::write};
  CHECK((polled == uses([](auto flags, auto slot, auto out) {
           while_([&] { return atomic_load(flags[slot[0]], {std::memory_order_acquire}) == 0; },
                  [&] { out[0] += 1; });
         })));
  CHECK((polled == uses([](auto flag, auto limit, auto out) {
           while_([&] { return atomic_load(flag[0]) < limit[0]; }, [] {});
           out[0] = limit[1];
         })));
}

TEST_CASE("atomic loads that move through an array are no poll") {
  const auto polls = [](const auto& body) {
    return MemoryAccess(trace_of<Span<int>, Span<int>>(body)).polls;
  };
  CHECK_FALSE(polls([](auto next, auto at) {
    while_([&] { return at[0] >= 0; }, [&] { at[0] = atomic_load(next[at[0]]); });
  }));
  const auto advance = device_function([](Var<int>& i) { i += 1; });
  CHECK_FALSE(polls([&](auto x, auto out) {
    Var<int> i = 0;
    while_([&] { return atomic_load(x[i]) != 0; }, [&] { advance(i); });
    out[0] = i;
  }));
  CHECK(polls([](auto flag, auto) { while_([&] { return atomic_load(flag[0]) != 0; }, [] {}); }));
}
