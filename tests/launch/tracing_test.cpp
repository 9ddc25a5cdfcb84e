// What the host may do while a lambda is traced, and when a lambda is traced again.
#include <kiln/random.hpp>

#include "support/lines.hpp"

using namespace kiln;
using namespace testing;

namespace {

/// Tracing `body` must fail at `place`.
void check_refused(detail::Callback<void(Span<int>)> body, const std::string& place,
                   const char* why,
                   detail::SourceLocation where = detail::SourceLocation::current()) {
  check_throws<TraceError>([&] { kernel([&](Span<int> x) { body(x); }); }, {place + ":", why},
                           where);
}

int global_number = 0, traces = 0;
View<int> global_view;
int* global_pointer = nullptr;

}  // namespace

TEST_CASE("a trace cannot change an array that was made outside it") {
  auto outside = zeros<int>(4);
  const auto other = zeros<int>(4);
  const Ints host(4);
  const char* why = "made outside the lambda";
  check_refused([&](auto) { fill(outside, 1); }, place_of("fill"), why);
  check_refused([&](auto) { copy(outside, other); }, place_of("copy"), why);
  check_refused([&](auto) { copy(outside, host); }, place_of("copy"), why);
  const auto bump = kernel([](Span<int> x) { x[0] += 1; });
  check_refused([&](auto) { bump({1, 1}, outside); }, place_of("bump"), why);
  check_refused([&](auto) { parallel_for(4, [](auto i, auto x) { x[i] = 1; }, outside); },
                place_of("parallel_for"), why);

  const auto by_pointer = kernel([](Var<int*> p) { *p = 1; });
  check_refused([&](auto) { by_pointer({1, 1}, outside.data()); }, place_of("by_pointer"), why);
  const auto by_capture = kernel([&] { atomic_add(span_of(outside)[0], 1); });
  check_refused([&](auto) { by_capture({1, 1}); }, place_of("by_capture"), why);
  const auto by_table = kernel([](Span<int*> table) { *table[0] = 1; });
  check_refused([&](auto) { by_table({1, 1}, to_device({outside.data()})); }, place_of("by_table"),
                "raw pointer");
  const auto prints = kernel([] { print("once"); });
  check_refused([&](auto) { prints({1, 1}); }, place_of("prints"), "prints");
  CHECK(to_host(outside) == Ints(4));
}

TEST_CASE("a trace cannot use streams, events or graphs") {
  const Stream stream;
  Event event;
  const Graph graph = Graph::capture(stream, [] {});
  check_refused([&](auto) { graph.launch(); }, place_of("launch"), "launches a graph");
  check_refused([&](auto) { stream.then([] {}); }, place_of("then"), "callback");
  check_refused([&](auto) { event.record(); }, place_of("record"), "records an event");
  check_refused([&](auto) { stream.wait(event); }, place_of("wait("), "makes a stream wait");
  check_refused([&](auto) { synchronize(); }, place_of("synchronize"), "waits for the device");
}

TEST_CASE("a trace may read arrays and work on its own, which the kernel keeps") {
  const auto outside = to_device<int>({1, 2, 3});
  const auto twice = kernel([](Span<int> to, Span<const int> from) { to[0] = 2 * from[2]; });
  const auto read = kernel([&](Span<int> x) {
    auto table = zeros<int>(3);
    fill(table.slice(0, 2), 7);
    twice({1, 1}, table, outside);
    parallel_for(1, [&](auto) { span_of(table)[2] = atomic_load(span_of(outside)[1]); });
    synchronize();
    x[0] = outside[0].item() + to_host(outside.slice(none, none, -1))[0];
    for (auto k : range(3)) x[1 + k] = span_of(table)[k];
    if_(x[0] > 0, [&] {
      kernel([] {}).compile();
      x[0] += 10;
    });
  });
  const auto decoy = full(-1, 3);
  auto x = zeros<int>(4);
  read({1, 1}, x);
  CHECK(to_host(x) == Ints{14, 6, 7, 2});
}

TEST_CASE("the host does no work inside a device branch or loop") {
  const auto outside = zeros<int>();
  const char* why = "inside a device branch or loop";
  check_refused([&](auto x) { if_(x[0] > 0, [&] { x[0] = outside.item(); }); }, place_of("item"),
                why);
  check_refused([&](auto x) { x[0] = select(x[1] > 0, [] { return zeros<int>(1).size(); }, 0); },
                place_of("zeros"), why);
  const auto counts = [](auto x) {
    auto own = zeros<int>(1);
    for (auto k : range(x.size())) fill(own, 1), x[k] = 0;
  };
  check_refused(counts, place_of("fill(own"), why);
  const auto calls = [](auto) {
    auto own = zeros<int>(1);
    device_function([&] { fill(own, 2); })();
  };
  check_refused(calls, place_of("fill(own"), "made outside the lambda");
}

TEST_CASE("a host generator is refused where its draw would be repeated") {
  const char* why = "host generator";
  const auto in_loop = [](auto x) {
    auto generator = philox(1, 0);
    for (auto k : range(x.size())) x[k] = cast<int>(random_normal(generator));
  };
  check_refused(in_loop, place_of("random_normal"), why);
  auto captured = xoroshiro128p(1);
  check_refused([&](auto x) { if_(x[0] > 0, [&] { x[0] = cast<int>(random_bits(captured)); }); },
                place_of("random_bits"), why);
  const auto each = [&](auto i, auto y) { y[i] = random_uniform(captured); };
  check_throws<TraceError>([&] { parallel_for(2, each, zeros<float>(2)); }, {here(-1), why});

  auto first = philox(1, 0);
  auto second = xoroshiro128p(1, 1);
  random_bits(second);
  const int a = int(random_bits(first)), b = int(random_bits(second));
  CHECK(run<int>({0, 0, 0}, [](Span<int> x) {
          auto outer = philox(1, 0);
          x[0] = int(random_bits(outer));
          for (auto k : range(1, 3)) {
            auto inner = xoroshiro128p(1, 1);
            random_bits(inner);
            x[k] = int(random_bits(inner));
          }
        }) == Ints{a, b, b});
}

TEST_CASE("only a [] lambda that reaches nothing but its arguments is traced once") {
  auto arrays = to_device<int>({10, 20});
  auto x = zeros<int>(5);
  for (const int k : {0, 1}) {
    global_number = k;
    global_view = arrays.slice(k, k + 1);
    global_pointer = arrays.data() + k;
    parallel_for(1, [](auto, auto y) { ++traces, y[0] = global_number; }, x);
    parallel_for(1, [&](auto, auto y) { y[1] = global_number; }, x);
    parallel_for(1, [](auto, auto y) { y[2] = span_of(global_view)[0]; }, x);
    parallel_for(1, [](auto, auto y) { y[3] = global_view[0].item(); }, x);
    parallel_for(1, [](auto, auto y) { y[4] = *Var<int*>(global_pointer); }, x);
  }
  CHECK(to_host(x) == Ints{0, 1, 20, 20, 20});
  CHECK(traces == 1);
}
