// Shared, local, constant and heap arrays, and what one thread can do with a span.
#include <malloc.h>

#include <cmath>
#include <cstdint>
#include <numeric>
#include <support/programs.hpp>
#include <support/testing.hpp>

using namespace kiln;
using namespace testing;

namespace {

struct Sample {
  int i;
  float j[3][2];

  bool operator==(const Sample&) const = default;
};

struct Point2 {
  int x, y;
};

struct alignas(16) Quad {
  char tag;
  double value;
};

/// Runs one thread, with as much dynamic shared memory as its output takes.
template <class Body>
Ints with_dynamic_shared(std::size_t count, Body body) {
  return run(Ints(count),
             [&](Span<int> out) {
               const auto d = dynamic_shared<int>();
               d.fill(99);
               body(d);
               out.copy_from(d);
             },
             {1, 1, 4 * count});
}

void write(const Span<int>& to, const Ints& values) {
  for (std::size_t k = 0; k < values.size(); ++k) to[k] = values[k];
}

/// Each thread puts an element in shared memory, and the first writes them all out.
template <class T>
std::vector<T> through_shared_memory(const std::vector<T>& values) {
  constexpr int threads = 16;
  auto out = zeros<T>(values.size());
  kernel([](Span<const T> from, Span<T> to) {
    const auto staged = shared<T>(threads);
    staged[thread_idx().x] = from[global_id()];
    syncthreads();
    return_if(thread_idx().x != 0);
    for (auto k : range(block_dim().x)) to[global_id() + k] = staged[k];
  })({values.size() / threads, threads}, to_device(values), out);
  return to_host(out);
}

template <class T, int N>
Var<int> misalignment(const Span<T, N>& span, int alignment) {
  return (as<char>(span).data() - Var<char*>(nullptr)) % alignment;
}

}  // namespace

KILN_STRUCT(Sample, i, j);
KILN_STRUCT(Point2, x, y);
KILN_STRUCT(Quad, tag, value);

TEST_SUITE("static shared arrays") {
  TEST_CASE("a kernel and its callee each have their own") {
    const auto callee = device_function([](Var<int> value) {
      const auto own = shared<int>(1);
      own[0] = value;
      return own[0] + 1;
    });
    CHECK(run({0, 0}, [&](Span<int> out) {
            const auto own = shared<int>(1);
            own[0] = 1;
            out[1] = callee(5);
            out[0] = own[0];
          }) == Ints{1, 6});
  }

  TEST_CASE("know their size at any rank") {
    CHECK(run(Ints(4), [](Span<int> out) {
            out[0] = shared<int>(2).size();
            out[1] = shared<int>(2, 3).size();
            out[2] = shared<int>(2, 3, 4).size();
            out[3] = shared<int>(0).size();
          }) == Ints{2, 6, 24, 0});
  }

  TEST_CASE("of rank 0 are one element, as local ones are") {
    const auto body = [](Span<int> x) {
      const auto total = shared<int>();
      const auto own = local<int>();
      own() = x[thread_idx().x];
      if_(thread_idx().x == 0, [&] { total() = 0; });
      syncthreads();
      atomic_add(total(), own());
      syncthreads();
      x[thread_idx().x] = 10 * total() + own();
    };
    CHECK(run({1, 2, 3}, body, {1, 3}) == Ints{61, 62, 63});
  }

  TEST_CASE("hold halves") {
    const auto out = run<Half>({Half(0), Half(0)}, [](Span<Half> sizes) {
      const auto halves = shared<Half>(2);
      halves.fill(cast<Half>(halves.size()));
      sizes.copy_from(halves);
    });
    CHECK(float(out[0]) == 2);
    CHECK(float(out[1]) == 2);
  }

  TEST_CASE("of doubles are aligned") {
    const auto body = [](Span<double> sums) {
      const auto rows = shared<double>(4, 2);
      const auto more = shared<double>(7);
      rows.fill(2);
      more.fill(3);
      sums[global_id()] = rows[thread_idx().x].sum() + more[0];
    };
    const auto out = run(std::vector<double>(48), body, {48, 1});
    CHECK(out == std::vector<double>(48, 7));
  }

  TEST_CASE("hold records with array members") {
    std::vector<Sample> samples(128);
    for (int k = 0; Sample & sample : samples) {
      sample.i = k;
      for (int at = 0; at < 6; ++at) sample.j[at / 2][at % 2] = static_cast<float>(k * at);
      ++k;
    }
    CHECK((through_shared_memory(samples) == samples));
  }

  TEST_CASE("hold bools") {
    std::vector<bool> flags(1024);
    for (std::size_t k = 0; k < flags.size(); ++k) flags[k] = (k * 2654435761U >> 13 & 1) != 0;
    CHECK((through_shared_memory(flags) == flags));
  }

  TEST_CASE("hold structs that the kernel builds") {
    const auto body = [](Span<Point2> points) {
      const auto staged = shared<Point2>(64);
      const auto i = thread_idx().x;
      staged[i] = Var<Point2>{i, 2 * i};
      syncthreads();
      points[i] = staged[63 - i];
    };
    const auto out = run(std::vector<Point2>(64), body, {1, 64});
    for (int expected = 63; const Point2& point : out) {
      CHECK(point.x == expected);
      CHECK(point.y == 2 * expected--);
    }
  }

  TEST_CASE("get their natural alignment, or the one that is asked for") {
    const auto body = [](int filler) {
      return [filler](Span<int> out) {
        const auto use = [&](auto array, int alignment) {
          array[0] = {};
          syncthreads();
          out[0] += misalignment(array, alignment);
        };
        use(shared<char>(3), 1);
        use(shared<double>(2), 8);
        use(shared<Quad>(1), 16);
        use(shared<char, 64>(filler), 64);
        use(shared<int, 1024>(3), 1024);
        use(local<char>(3), 1);
        use(local<float, 256>(3), 256);
        use(dynamic_shared<char, 512>(), 512);
        use(as<Vec<float, 4>>(shared<float>(4)), 16);
        out[1] = dynamic_shared<char>().size();
      };
    };
    CHECK(run({0, 0}, body(5), {1, 1, 7}) == Ints{0, 7});
    CHECK(run({0, 0}, body(50001), {1, 1, 7}) == Ints{0, 7});
  }

  TEST_CASE("may pass 48 KiB, and leave dynamic memory its own bytes") {
    const auto body = [](Span<int> sums) {
      const auto large = shared<int>(100, 200);
      const auto small = shared<short>(3);
      const auto dynamic = dynamic_shared<int>();
      large.fill(1);
      small.fill(2);
      dynamic.fill(3);
      sums[0] = large.sum();
      sums[1] = small.sum();
      sums[2] = dynamic.sum();
      sums[3] = dynamic.size();
    };
    const auto out = run(Ints(4), body, {1, 1, 40});
    CHECK(out == Ints{20000, 6, 30, 10});
  }

  TEST_CASE("need an element type that kernels hold, a host shape and a real alignment") {
    check_contains(first_error("kernel([] { shared<std::string>(10); });"),
                   {"cannot hold this element type"});
    check_contains(first_error("kernel([](Var<int> n) { shared<int>(n); });"),
                   {"host integer", "dynamic_shared"});
    check_contains(first_error("kernel([] { local<int, 24>(2); });"), {"power of two"});
  }
}

TEST_SUITE("dynamic shared memory") {
  TEST_CASE("is written through slices") {
    CHECK(with_dynamic_shared(2, [](auto d) {
            write(d.slice(0, 1), {1});
            write(d.slice(1, 2), {2});
          }) == Ints{1, 2});
    CHECK(with_dynamic_shared(7, [](auto d) {
            write(d.slice(1, 3), {1, 2});
            write(d.slice(4, 6), {3, 4});
          }) == Ints{99, 1, 2, 99, 3, 4, 99});
  }

  TEST_CASE("is read through equal, unequal and overlapping slices") {
    const auto read = [](std::size_t count, int first_stop, int second_stop) {
      return run(Ints(count),
                 [=](Span<int> out) {
                   const auto d = dynamic_shared<int>();
                   for (auto k : range(d.size())) d[k] = k + 1;
                   out.slice(0, first_stop).copy_from(d.slice(0, first_stop));
                   out.slice(first_stop, none).copy_from(d.slice(1, second_stop));
                 },
                 {1, 1, 4 * count});
    };
    CHECK(read(2, 1, 2) == Ints{1, 2});
    CHECK(read(3, 1, 3) == Ints{1, 2, 3});
    CHECK(read(5, 2, 4) == Ints{1, 2, 2, 3, 4});
  }

  TEST_CASE("takes any step, and knows where its end is") {
    CHECK(with_dynamic_shared(4, [](auto d) {
            write(d.slice(1, none, -1), {1, 2});
            write(d.slice(3, 1, -1), {3, 4});
          }) == Ints{2, 1, 4, 3});
    CHECK(with_dynamic_shared(6, [](auto d) { write(d.slice(none, none, 2), {1, 2, 3}); }) ==
          Ints{1, 99, 2, 99, 3, 99});
    CHECK(with_dynamic_shared(6, [](auto d) { write(d.slice(-1, none, -2), {1, 2, 3}); }) ==
          Ints{99, 3, 99, 2, 99, 1});
  }

  TEST_CASE("takes slice bounds from an argument") {
    std::vector<std::int64_t> values(1024);
    std::iota(values.begin(), values.end(), 0);
    auto out = zeros<std::int64_t>(1024);
    kernel([](Span<const std::int64_t> from, Span<std::int64_t> to, Var<int> c) {
      const auto d = dynamic_shared<std::int64_t>();
      const auto low = d.slice(0, c);
      const auto high = d.slice(c, 2 * c);
      const auto t = thread_idx().x;
      if_(t < c, [&] { low[t] = from[global_id()]; }).else_([&] {
        high[t - c] = from[global_id()];
      });
      syncthreads();
      return_if(t != 0);
      for (auto k : range(c)) {
        to[global_id() + k] = low[k];
        to[global_id() + c + k] = high[k];
      }
    })({64, 16, 128}, to_device(values), out, 8);
    CHECK(to_host(out) == values);
  }

  TEST_CASE("is the same bytes for every type, apart from static arrays") {
    const auto body = [](Span<int> seen) {
      const auto first = dynamic_shared<int>().slice(0, 1);
      const auto second = dynamic_shared<int>().slice(1, 2);
      const auto fixed = shared<int>(1);
      first[0] = 7;
      second[0] = 8;
      fixed[0] = 9;
      seen[0] = first[0];
      seen[1] = second[0];
      seen[2] = fixed[0];
      dynamic_shared<float>()[0] = 3.14f;
      seen[3] = first[0];
      seen[4] = dynamic_shared<double>().size();
    };
    const auto out = run(Ints(5), body, {1, 1, 12});
    CHECK(out == Ints{7, 8, 9, 1078523331, 1});
  }

  TEST_CASE("may pass 48 KiB, up to the device's limit") {
    const auto count = kernel([](Span<int> out) {
      const auto fixed = shared<int>(4);
      const auto dynamic = dynamic_shared<char>();
      fixed.fill(1);
      dynamic.fill(1);
      syncthreads();
      out[0] = fixed.sum() + dynamic.sum();
    });
    auto out = zeros<int>(1);
    for (const int bytes : {0, 49152, 65536}) {
      count({1, 1, bytes}, out);
      CHECK(to_host(out)[0] == 4 + bytes);
    }
    check_throws<LaunchError>([&] { count({1, 1, 1 << 20}, out); },
                              {here(-1), "1048576", "allows 0 to"});
  }

  TEST_CASE("has its bounds checked") {
    const auto overrun = [](Span<int> out) { out[0] = dynamic_shared<int>()[2]; };
    check_throws<BoundsError>([&] { run({0}, overrun, {1, 1, 8}, {.checks = true}); },
                              {"index 2", "extent 2"});
  }
}

TEST_CASE("each thread has its own local array") {
  const auto body = [](Span<int> sums) {
    const auto points = local<Point2>(2, 3);
    points.fill({thread_idx().x, 10});
    syncthreads();
    sums[global_id()] = points(1, global_id()).x + points(0, 0).y;
  };
  const auto out = run(Ints(3), body, {1, 3});
  CHECK(out == Ints{10, 11, 12});
  check_throws<TraceError>([] { kernel([] { local<float>(1 << 20); }); },
                           {here(-1), "4194304 bytes"});
}

TEST_SUITE("constant arrays") {
  TEST_CASE("copy ranges of any rank and element type") {
    std::vector<double> line{0.5, std::nan(""), -HUGE_VAL};
    const int grid[2][3] = {{1, 2, 3}, {4, 5, 6}};
    const std::vector<std::vector<std::array<short, 1>>> cube{{{1}, {2}, {3}}, {{4}, {5}, {6}}};
    const auto read = kernel([&](Span<double> out, Var<int> one) {
      out[0] = constant(line)[one - 1];
      out[1] = isnan(constant(line)[one]);
      out[2] = constant(grid).transpose()(2, one);
      out[3] = constant(cube)(one, one, 0);
      out[4] = constant(std::vector<Quad>{{'a', 1}, {'b', 2.5}})[one].value;
      out[5] = constant(std::vector<bool>{false, true, false})[one];
      out[6] = constant(Ints{}).size();
      out[7] = constant({1, 2, 3, 4}).reshape(2, 2)(one, 0);
    });
    line[0] = 100;
    auto out = zeros<double>(8);
    read({1, 1}, out, 1);
    CHECK(to_host(out) == std::vector<double>{0.5, 1, 6, 5, 2.5, 1, 0, 3});
    check_contains(read.compile(Arch{90}).ptx(), {"ld.const"});
  }

  TEST_CASE("may be larger than constant memory") {
    Ints table(10000);
    std::iota(table.begin(), table.end(), 0);
    CHECK(run({9999}, [&](Span<int> x) {
            x[0] = constant(table)[x[0]] + constant(table)[x[0] - 9];
          }) == Ints{19989});
  }

  TEST_CASE("refuse ragged rows") {
    const std::vector<Ints> ragged{{1, 2}, {3}};
    check_throws<TraceError>([&] { kernel([&] { constant(ragged); }); }, {here(), "axis 1 has 2"});
  }
}

TEST_SUITE("heap arrays") {
  TEST_CASE("are sized by each thread, and freed on every way out") {
    const auto body = [](Span<int> sums) {
      const auto i = global_id();
      // Were these kept, they would fill a GPU's heap many times over.
      for (auto trip : range(200)) {
        const auto scratch = heap_array<int>(i, 1 << 15);
        slice<1>(scratch, 0, 2).fill(1);
        if_(trip % 2 == 0, [] { continue_(); });
        sums[i] += slice<1>(scratch, 0, 2).sum();
      }
    };
    const auto out = run(Ints(4), body, {1, 4});
    CHECK(out == Ints{0, 200, 400, 600});
  }

  TEST_CASE("are freed when their thread raises") {
    constexpr int bytes = 1 << 20;
    const auto inner = device_function(
        [](Span<char> outer, Var<int> i) {
          const auto own = heap_array<char>(bytes);
          own[i] = outer[0];
          return own[i];
        },
        {.inlining = Inlining::never});
    const auto fails = kernel(
        [&](Var<int> i, Span<int> out) {
          const auto outer = heap_array<char>(bytes);
          outer[0] = 1;
          out[0] = inner(outer, i);
        },
        {.checks = true});
    auto out = zeros<int>(1);
    fails({1, 1}, 0, out);
    CHECK(to_host(out) == Ints{1});
    // A leak would fill a GPU's heap, and show in the host's for the CPU device.
    const auto host_bytes = [] { return ::mallinfo2().uordblks + ::mallinfo2().hblkhd; };
    const std::size_t before = host_bytes();
    for (int repeat = 0; repeat < 16; ++repeat)
      check_throws<BoundsError>([&] { fails({1, 1}, -1, out), synchronize(); }, {"index -1"});
    CHECK(host_bytes() < before + 8 * std::size_t{bytes});
  }

  TEST_CASE("report a size that cannot be had") {
    const auto allocate = kernel([](Var<Index> n) { heap_array<double>(n); });
    const auto run_with = [&](Index n) {
      allocate({1, 1}, n);
      synchronize();
    };
    check_throws<OutOfMemory>([&] { run_with(Index{1} << 61); },
                              {here(-6), "2305843009213693952 elements of 8 bytes"});
    check_throws<ShapeError>([&] { run_with(-1); }, {"extent of -1"});
  }
}

TEST_SUITE("a span") {
  TEST_CASE("is reduced by one thread") {
    auto out = zeros<double>(18);
    kernel([](Span<const int, 2> m, Span<const float> gappy, Span<double> to) {
      int next = 0;
      const auto put = [&](const auto&... values) { ((to[next++] = values), ...); };
      put(m.sum(), m[0].slice(0, 2).prod(), m.min(), m.max(), m.count_nonzero(), m.any(), m.all());
      put(m[1].mean(), m[1].slice(0, 2).var(), m[1].slice(0, 2).stddev());
      put(gappy.nansum(), gappy.nanprod(), gappy.nanmean(), gappy.min(), gappy.max());
      put(isnan(gappy.minimum()), isnan(gappy.maximum()), gappy.slice(0, 0).sum());
    })({1, 1}, to_device(Ints{INT32_MAX, 2, 0, -3, 5, 1}, 2, 3), to_device({NAN, 2.0f, 5.0f, NAN}),
       out);
    CHECK(to_host(out) == std::vector<double>{INT32_MAX + 5.0, 2.0 * INT32_MAX, -3, INT32_MAX, 5, 1,
                                              0, 1, 16, 4, 7, 10, 3.5, 2, 5, 1, 1, 0});
    check_throws<ShapeError>([] { run({1}, [](Span<int> x) { x[0] = x.slice(1, none).max(); }); },
                             {here(-1), "empty span"});
  }

  TEST_CASE("is assigned a value, or another span that broadcasts") {
    CHECK(run({1, 2, 3, 0, 0, 0, 0, 0, 0, 0, 0, 0}, [](Span<int> x) {
            const auto m = x.reshape(4, 3);
            m.slice(1, 3).copy_from(m[0].slice(none, none, -1));
            m[3].copy_from(m[0].slice(1, 2));
            m[0].fill(m(0, 0) + 10);
          }) == Ints{11, 11, 11, 3, 2, 1, 3, 2, 1, 2, 2, 2});
    const auto mismatch = [](Span<int> x) { x.copy_from(x.slice(1, none)); };
    check_throws<ShapeError>([&] { run({1, 2, 3}, mismatch); },
                             {here(-2), "extent 2 to one of extent 3"});
  }

  TEST_CASE("is viewed as another type") {
    CHECK(run({0x3f800000, 0x04030201, 0, 0, 0, 0, 0, 0, 0}, [](Span<int> x) {
            x[2] = as<float>(x.slice(none, none, 2))[0];
            x[3] = as<std::uint8_t>(x)[6];
            x[4] = as<Vec<int, 4>>(x).size();
            x[5] = as<Vec<int, 3>>(x).size();
            const auto halves = as<short>(x.reshape(3, 3));
            x[6] = halves.extent(1);
            x[7] = halves.stride(0);
            as<Vec<int, 2>>(x.slice(0, 8).reshape(2, 4))(0, 0) = {5, 6};
          }) == Ints{5, 6, 1, 3, 2, 3, 6, 6, 0});
  }

  TEST_CASE("cannot be viewed as a type that its layout does not suit") {
    const auto clear = kernel([](Span<int> x) { as<Vec<int, 4>>(x).fill({}); });
    auto x = zeros<int>(16);
    const auto run_on = [&](View<int> view) {
      clear({1, 1}, view);
      synchronize();
    };
    check_throws<ShapeError>([&] { run_on(x.slice(1, none)); }, {"4 bytes past a multiple of 16"});
    check_throws<ShapeError>([&] { run_on(x.slice(0, none, 2)); }, {"last stride is 2, not 1"});
  }
}
