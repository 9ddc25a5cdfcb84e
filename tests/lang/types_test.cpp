// Records, arrays, vectors, enums, pointers and times as kernel values.
#include <array>
#include <cstdint>
#include <cstring>
#include <support/programs.hpp>
#include <support/testing.hpp>
#include <tuple>

#include <kiln/chrono.hpp>

using namespace kiln;
using namespace testing;

namespace {

struct V3 {
  float x, y, z;

  bool operator==(const V3&) const = default;
};

struct Body {
  V3 pos;
  double mass;
  short grid[2][3];
  std::array<V3, 2> trail;
};

struct Padded {
  char a;
  alignas(16) double b;
  bool c;
};

/// Names that mean something else to a compiler, to the CPU device or to kiln.
struct Value {
  int threadIdx, max, main, store, lower, _x, x, V3, CUDA_VERSION, kiln_errors;
};

enum class Colour : std::uint8_t { red, green, blue = 200 };
enum Level { low = -1, high = 5 };

struct Label {
  Colour colour;
  char text[4];
  const float* weights;
};

namespace other {
struct float3 {
  Half half;
  Vec<float, 2> pair;
};
}  // namespace other

using Floats = std::vector<float>;
using Float4 = Vec<float, 4>;

}  // namespace

KILN_STRUCT(V3, x, y, z);

template <>
struct kiln::Methods<V3> : Fields<V3> {
  using Fields::Fields;

  explicit Methods(const Var<float>& all) : Fields(all, all, all) {}

  Var<float> squared_length() const { return x * x + y * y + z * z; }
  Var<V3> reversed() const { return {z, y, x}; }
  void lift(const Var<float>& by) { z += by; }
};

KILN_STRUCT(Body, pos, mass, grid, trail);
KILN_STRUCT(Padded, a, b, c);
KILN_STRUCT(Value, threadIdx, max, main, store, lower, _x, x, V3, CUDA_VERSION, kiln_errors);
KILN_STRUCT(Label, colour, text, weights);
KILN_STRUCT(other::float3, half, pair);

namespace {

Var<V3> operator+(const Var<V3>& a, const Var<V3>& b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }

/// Runs one thread, and gives the values that `body` passes to its first parameter.
template <class T = int, class Body>
std::vector<T> results(std::size_t count, Body body) {
  return run(std::vector<T>(count), [&](Span<T> out) {
    std::size_t next = 0;
    body([&](const auto&... values) { ((out[next++] = values), ...); });
    CHECK(next == count);
  });
}

}  // namespace

TEST_SUITE("records") {
  TEST_CASE("nest, hold arrays, and are read and written by field") {
    const Body start{{1, 2, 3}, 4, {{1, 2, 3}, {4, 5, 6}}, {{{7, 8, 9}, {}}}};
    const auto out = run<Body>({start, {}, {}}, [&](Span<Body> b) {
      const auto i = global_id();
      b[i].pos.x += 1;
      b[i].grid[1][i] = b[i].grid(0, 2) * 10;
      b[i].trail[1] = b[i].pos;
      b[1] = start;
      b[2] = {{b[0].pos.y, 0, 1}, 2.5, {{1}, {2, 3}}, {}};
    });
    CHECK((out[0].pos == V3{2, 2, 3}));
    CHECK(out[0].grid[1][0] == 30);
    CHECK((out[0].trail == std::array<V3, 2>{{{7, 8, 9}, {2, 2, 3}}}));
    CHECK(out[1].grid[1][2] == 6);
    CHECK((out[1].trail == start.trail));
    CHECK((out[2].pos == V3{2, 0, 1}));
    CHECK(out[2].mass == 2.5);
    CHECK(Ints{out[2].grid[0][0], out[2].grid[0][1], out[2].grid[1][1]} == Ints{1, 0, 3});
  }

  TEST_CASE("copy and alias as C++ structs do") {
    const auto out = run<V3>({{1, 2, 3}, {4, 5, 6}, {}, {}, {}, {}, {}}, [](Span<V3> p) {
      Var<int> i = 0;
      auto copy = p[i];
      auto& same = p[i];
      auto old_x = p[i].x;
      auto& y = p[i].y;
      i += 1;
      same.x = 10;
      y = 20;
      copy.z = old_x;
      p[2] = copy;
      p[1] = {p[1].y, p[1].x, p[1].z};
      p[3] = select(i > 0, copy, V3{7, 7, 7});
      p[4] = select(i < 0, [&] { return p[i + 100]; }, V3{7, 7, 7});
      Var<V3> total;
      for (auto k : range(2)) total = total + p[k];
      p[5] = total;
      std::swap(p[5], p[6]);
    });
    CHECK((out == std::vector<V3>{
                      {10, 20, 3}, {5, 4, 6}, {1, 2, 1}, {1, 2, 1}, {7, 7, 7}, {}, {15, 24, 9}}));
  }

  TEST_CASE("come apart in structured bindings") {
    const auto out = run<V3>({{1, 2, 3}, {}}, [](Span<V3> p) {
      const auto [old_x, old_y, old_z] = p[0];
      auto& [x, y, z] = p[0];
      auto [low, high] = Var<Vec<float, 2>>{y, z};
      x = low + high;
      p[1] = {old_z, old_y, old_x};
    });
    CHECK((out == std::vector<V3>{{5, 2, 3}, {3, 2, 1}}));
  }

  TEST_CASE("take methods, constructors and operators, and pass through device functions") {
    const auto doubled = device_function([](Var<V3> v) { return v + v; });
    const auto out = run<V3>({{1, 2, 3}, {}, {}}, [&](Span<V3> p) {
      p[1] = p[0].reversed() + Var<V3>(p[0].squared_length());
      p[2] = doubled(p[0]);
      p[0].lift(1);
    });
    CHECK((out == std::vector<V3>{{1, 2, 4}, {17, 16, 15}, {2, 4, 6}}));
  }

  TEST_CASE("keep the host's padding, by value and in arrays") {
    const Padded value{1, 2.5, true};
    const auto read = kernel([](Var<char> first, Var<Padded> p, Span<const Padded> many,
                                Span<double> out) {
      const Var<std::array<double, 7>> seen{first, p.a, p.b, p.c, many[1].a, many[1].b, many[1].c};
      for (auto k : range(seen.size())) out[k] = seen[k];
    });
    auto out = zeros<double>(7);
    read({1, 1}, 'x', value, to_device({Padded{}, value}), out);
    CHECK(to_host(out) == std::vector<double>{'x', 1, 2.5, 1, 1, 2.5, 1});
    check_contains(read.compile(Arch{90}).source(), {"sizeof(Padded) == 32", "(Padded, b) == 16"});
  }

  TEST_CASE("may use any name for themselves and their fields") {
    CHECK(results(3, [](auto put) {
            auto v = named("host", Value{1, 2, 3, 4, 5, 6, 7, 8, 9, 10});
            put(v.threadIdx + v.max + v.main + v.store + v.lower + v.V3 + v.CUDA_VERSION +
                    v.kiln_errors,
                v._x * 10 + v.x);
            const auto mixed = named("other_float3", other::float3{Half(3), {4, 5}});
            put(mixed.half + mixed.pair.y);
          }) == Ints{42, 67, 8});
  }

  TEST_CASE("fill arrays, and have the indices of their array members checked") {
    CHECK((to_host(full(V3{1, 2, 3}, 2))[1] == V3{1, 2, 3}));
    const auto overrun = [](Span<Body> b) { b[0].grid[1][global_id() + 3] = 1; };
    check_throws<BoundsError>([&] { run<Body>({{}}, overrun, {1, 1}, {.checks = true}); },
                              {here(-2), "index 3", "extent 3"});
  }

  TEST_CASE("are refused if kernels would see another layout") {
    const auto error_for = [](const char* globals) { return first_error("", globals); };
    check_contains(error_for("struct [[gnu::packed]] S { char a; int b; }; KILN_STRUCT(S, a, b);"),
                   {"packed"});
    check_contains(error_for("struct S { char a, b; int c; }; KILN_STRUCT(S, a, c);"),
                   {"list every field"});
    check_contains(error_for("struct S { int a, b; }; KILN_STRUCT(S, b, a);"), {"in the order"});
  }
}

TEST_SUITE("vectors") {
  TEST_CASE("have CUDA's sizes and alignments") {
    static_assert(sizeof(Vec<float, 3>) == 12 && alignof(Vec<float, 3>) == 4);
    static_assert(alignof(Vec<short, 2>) == 4 && alignof(Float4) == 16 &&
                  alignof(Vec<double, 4>) == 16);
    CHECK((Float4{Vec<int, 2>{1, 2}, 3, 4.0} * 2 - Float4(1) == Float4{1, 3, 5, 7}));
  }

  TEST_CASE("are built from scalars and shorter vectors, and compute lane by lane") {
    const auto out = run<Float4>({{1, 2, 3, 4}, {}, {}, {}, {}, {}}, [](Span<Float4> v) {
      const Var<Vec<int, 2>> pair{v[0].w, 7};
      v[1] = {v[0].y, pair, v[0][global_id()]};
      v[2] = (v[0] + v[1]) * 2 - 1 / Var<Float4>(2);
      v[3] = -v[0];
      v[3] *= Float4{1, 0, -1, 2};
      v[3].y = v[0] == v[0];
      v[3][0] += v[0] != v[1];
      v[4] = Var<Float4>(Var<Vec<int, 4>>{pair, pair} % 4 << 1);
      v[0] = {v[0].w, v[0].z, v[0].y, v[0].x};
    });
    CHECK(
        (out ==
         std::vector<Float4>{
             {4, 3, 2, 1}, {2, 4, 7, 1}, {5.5, 11.5, 19.5, 9.5}, {0, 1, 3, -8}, {0, 6, 0, 6}, {}}));
  }

  TEST_CASE_TEMPLATE("load and store sixteen bytes at once", V, Float4, Vec<Half, 8>,
                     Vec<std::uint8_t, 16>) {
    const auto add = kernel([](Span<const V> x, Span<V> y) { y[global_id()] += x[global_id()]; });
    const std::string ptx = add.compile(Arch{90}).ptx();
    const auto count = [&](std::string_view part) {
      int found = 0;
      for (auto at = ptx.find(part); at != std::string::npos; at = ptx.find(part, at + 1)) ++found;
      return found;
    };
    CHECK(count("ld.global") == 2);
    CHECK(count("st.global") == 1);

    auto y = full(V(200), 2);
    add({1, 2}, full(V(100), 2), y);
    CHECK((to_host(y)[1] == V(200) + V(100)));
  }
}

TEST_CASE("std::array and std::tuple are values") {
  CHECK(results(7, [](auto put) {
          Var<std::array<int, 3>> a{1, 2};
          auto b = a;
          b[global_id() + 2] = 9;
          auto [first, second, third] = b;
          put(a[2], third, a == b, a == std::array{1, 2, 0});
          Var<int> p = first, q = second;
          for ([[maybe_unused]] auto trip : range(5)) std::tie(p, q) = std::make_tuple(q, p + q);
          put(p, q, a.size());
        }) == Ints{0, 9, 0, 1, 13, 21, 3});
}

TEST_CASE("character arrays take constant strings") {
  using Name = std::array<char, 4>;
  const auto names = run<Name>({{'x', 'x', 'x', 'x'}, {}, {}}, [](Span<Name> out) {
    out[0] = "ab";
    out[1] = std::string("full");
    out[2] = select(out[0] == "ab" && out[1] != "ful", Var<Name>("yes"), Var<Name>("no"));
  });
  CHECK(std::memcmp(names.data(), "ab\0\0fullyes", 12) == 0);

  using Wide = std::array<char32_t, 2>;
  CHECK((run<Wide>({{}}, [](Span<Wide> out) { out[0] = U"\u00e9"; })[0] == Wide{0xe9, 0}));
  check_throws<TraceError>([] { kernel([](Span<Name> out) { out[0] = "longer"; }); },
                           {here(-1), "6 characters", "array of 4"});
}

TEST_CASE("enums compare, convert and pass") {
  const auto weights = to_device({1.5f, 2.5f});
  auto labels = to_device({Label{Colour::blue, "abc", weights.data()}});
  auto out = zeros<float>(5);
  kernel([](Span<Label> label, Var<Colour> colour, auto level, Span<float> to) {
    to[0] = label[0].colour == colour;
    to[1] = cast<int>(colour);
    to[2] = level * 2 + high;
    to[3] = colour > Colour::green;
    to[4] = label[0].weights[1];
    label[0].colour = select(level == low, cast<Colour>(level + 2), Colour::red);
    label[0].text = "z";
  })({1, 1}, labels, Colour::blue, low, out);
  CHECK(to_host(out) == Floats{1, 200, 3, 1, 2.5});
  CHECK(to_host(labels)[0].colour == Colour::green);
  CHECK(std::string(to_host(labels)[0].text) == "z");
}

TEST_CASE("bools are one byte that is 0 or 1") {
  auto flags = to_device({true, false, false, false});
  auto count = zeros<int>(1);
  kernel([](Span<bool> m, Span<const bool> many, Span<int> total, Var<int> big, Var<float> half) {
    for (auto k : range(2)) m[k] = !m[k];
    m[2] = big;
    m[3] = cast<bool>(half);
    total[0] = many.sum();
  })({1, 1}, flags, full(true, 300), count, 256, 0.5f);
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(flags.data());
  CHECK(to_host(view_of(bytes, {4})) == std::vector<std::uint8_t>{0, 1, 1, 1});
  CHECK(to_host(count)[0] == 300);
  check_contains(first_error("kernel([](Span<bool> m) { m[0] = ~m[0]; });"), {"Use !"});
}

TEST_CASE("casts between numbers give what the host's do") {
  const auto each_cast = [](auto put, const auto& value) {
    put(cast<bool>(value), cast<std::int8_t>(value), cast<std::uint8_t>(value), cast<short>(value),
        cast<std::uint16_t>(value), cast<int>(value), cast<unsigned>(value), cast<Index>(value),
        cast<float>(value), cast<Half>(value));
  };
  std::vector<double> expected;
  const auto note = [&](auto... values) { (expected.push_back(static_cast<double>(values)), ...); };
  each_cast(note, -12.3f);
  each_cast(note, -300);
  CHECK(expected[5] == -12);
  CHECK(results<double>(20, [&](auto put) {
          each_cast(put, cast<float>(global_id()) - 12.3f);
          each_cast(put, thread_idx().x - 300);
        }) == expected);
}

TEST_SUITE("pointers") {
  TEST_CASE("index, step and compare") {
    CHECK(run({1, 2, 3, 4, 0, 0, 0, 0}, [](Span<int> x) {
            auto p = x.data();
            const Var<const int*> end = p + 4;
            while_([&] { return p != end; }, [&] { x[4] += *p++; });
            p -= 3;
            p[-1] = 10;
            x[5] = end - p;
            x[6] = *(2 + p) + (p < end);
            Var<int*> nothing = nullptr;
            x[7] = nothing == nullptr && p != nullptr;
          }) == Ints{10, 2, 3, 4, 10, 3, 5, 1});
  }

  TEST_CASE("are arguments, and wrap as spans in any order") {
    auto values = to_device({0, 1, 2, 3, 4, 5});
    auto points = zeros<V3>(1);
    kernel([](Var<const int*> data, auto point, Var<int> rows) {
      point->x = span_of(data, {rows, 3})(1, 0);
      point->y = span_of(data, {rows, 3}, {1, rows})(1, 2);
      (*point).z = span_of(data + 1, {5}).sum();
    })({1, 1}, values.data(), points.data(), 2);
    CHECK((to_host(points)[0] == V3{3, 5, 15}));
  }

  TEST_CASE("may read a view that the kernel writes") {
    auto x = zeros<int>(2);
    const auto overlap = kernel([](Span<int> view, Var<const int*> raw) {
      const auto before = *raw;
      view[0] = 5;
      view[1] = *raw - before;
    });
    overlap({1, 1}, x, x.data());
    CHECK(to_host(x) == Ints{5, 5});
    CHECK_FALSE(contains(overlap.compile(Arch{90}).source(), "__restrict__"));
  }
}

TEST_CASE("a change of unit overflows only where its result does") {
  using namespace std::chrono;
  using Samples = duration<Index, std::ratio<1, 44100>>;
  CHECK(run<Index>({44'100'000'000'001, INT64_MIN, 0, 0},
                   [](Span<Index> a) {
                     const Var<Samples> length(a[0]);
                     a[0] = duration_cast<nanoseconds>(length).count();
                     a[1] = ceil<seconds>(Var<nanoseconds>(a[1])).count();
                     a[2] = floor<nanoseconds>(-length).count();
                     a[3] = ceil<nanoseconds>(length).count();
                   }) == std::vector<Index>{1'000'000'000'000'022'675, -9'223'372'036,
                                            -1'000'000'000'000'022'676, 1'000'000'000'000'022'676});
}

TEST_CASE("durations and time points compute as <chrono> does") {
  using namespace std::chrono;
  const auto compute = [](auto put, auto when, auto wait) {
    put((when + wait).time_since_epoch().count(), (when - sys_days{days{-3}}).count());
    put((wait + 2min).count(), (3 * wait / 2).count(), wait / 7ms, (wait % 1s).count(),
        (-wait).count());
    put(wait < 2s, wait == 1500ms, when > sys_days{}, (wait * 0.5).count());
    put(duration_cast<seconds>(-wait).count(), floor<seconds>(-wait).count(),
        ceil<seconds>(wait).count());
    put(floor<days>(when).time_since_epoch().count(),
        time_point_cast<hours>(when).time_since_epoch().count());
    put(select(wait > 1s, 3s, wait).count(), cast<microseconds>(wait).count());
    wait += 1s;
    when -= duration_cast<seconds>(wait);
    put(wait.count(), when.time_since_epoch().count());
  };
  const sys_seconds when{-90000s};
  std::vector<Index> expected;
  compute([&](auto... values) { (expected.push_back(static_cast<Index>(values)), ...); }, when,
          1500ms);

  auto out = zeros<Index>(expected.size());
  auto waits = to_device({1500ms});
  kernel([&](Var<sys_seconds> start, Span<milliseconds> wait, Span<Index> to,
             Var<milliseconds> extra) {
    int next = 0;
    compute([&](const auto&... values) { ((to[next++] = values), ...); }, start, wait[0]);
    wait[0] = Var<seconds>(extra.count());
  })({1, 1}, when, waits, out, 2s);
  CHECK(to_host(out) == expected);
  CHECK(to_host(waits)[0] == 2000s);
}
