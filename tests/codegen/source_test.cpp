// The printed source: exact, short and safe.
#include <bit>
#include <clocale>
#include <limits>

#include "support/testing.hpp"

using namespace kiln;
using namespace testing;

namespace {

template <class Body>
std::string source_of(Body body, const KernelOptions& options = {}) {
  return kernel(body, options).compile(Arch{90}).source();
}

template <class Bits, class T>
void check_constants_survive(const std::vector<T>& constants) {
  const auto stored = run(std::vector<T>(constants.size()), [&](auto a) {
    for (std::size_t k = 0; k < constants.size(); ++k) a[k] = constants[k];
  });
  for (std::size_t k = 0; k < constants.size(); ++k)
    CHECK(std::bit_cast<Bits>(stored[k]) == std::bit_cast<Bits>(constants[k]));
}

template <class T>
std::vector<T> awkward_floats() {
  using Limits = std::numeric_limits<T>;
  return {T(0.1),
          T(1) + Limits::epsilon(),
          T(1e22),
          T(-0.0),
          T(16777217),
          Limits::min(),
          Limits::denorm_min(),
          Limits::lowest(),
          Limits::infinity(),
          -Limits::infinity(),
          Limits::quiet_NaN()};
}

bool has_comma_locale() {
  locale_t german = ::newlocale(LC_ALL_MASK, "de_DE.UTF-8", nullptr);
  if (german == nullptr) return false;
  ::freelocale(german);
  return true;
}

}  // namespace

TEST_CASE("saxpy prints as a person would write it") {
  const auto saxpy = [](Var<float> a, Span<const float> x, Span<float> y) {
    auto i = global_id();
    if_(i < y.size(), [&] { y[i] = a * x[i] + y[i]; });
  };
  CHECK(source_of(saxpy, {.name = "saxpy", .arg_names = {"a", "x", "y"}}) ==
        "extern \"C\" __global__ void saxpy_kernel(float a, const float* __restrict__ x, float* "
        "__restrict__ y, int y_size) {\n"
        "  int v0 = int(blockIdx.x * blockDim.x + threadIdx.x);\n"
        "  if (v0 < y_size) {\n"
        "    y[v0] = a * x[v0] + y[v0];\n"
        "  }\n"
        "}\n");
}

TEST_CASE("statements print one to a line, with only the parentheses that they need") {
  const auto body = [](Span<int, 2> m, Var<int> n) {
    auto total = named("total", 0);
    for (auto k : range(n).unroll(4)) total += (m[k][1] + 1) * 2 - (n - k);
    while_([&] { return total > 9 && n != 0; }, [&] { total /= 2; });
    m(0, 0) = atomic_add(m(1, 1), total) + 1;
  };
  check_contains(source_of(body, {.arg_names = {"m", "n"}}),
                 {"  int total = 0;\n"
                  "  #pragma unroll 4\n"
                  "  for (int i0 = 0; i0 < n; ++i0) {\n"
                  "    total += (m[i0 * m_stride0 + 1] + 1) * 2 - (n - i0);\n"
                  "  }\n"
                  "  while (total > 9 && n != 0) {\n"
                  "    total /= 2;\n"
                  "  }\n"
                  "  m[0] = atomicAdd(&m[m_stride0 + 1], total) + 1;\n"});
}

TEST_CASE("a kernel gets only the prelude that it uses") {
  const std::string source = source_of([](Span<int> a) { a[0] = a[1] / a[2]; });
  CHECK(contains(source, "T kiln_divide("));
  CHECK_FALSE(contains(source, "kiln_remainder"));
  CHECK_FALSE(contains(source, "kiln_errors"));
  CHECK_FALSE(contains(source, "#include"));
}

TEST_CASE("written views are restricted only where no thread can see another's writes") {
  const auto body = [](bool has_barrier) {
    return [=](Span<const int> in, Span<int> out) {
      out[0] = in[0];
      if (has_barrier) syncthreads();
    };
  };
  check_contains(source_of(body(false)), {"const int* __restrict__ arg0, int* __restrict__ arg1"});
  check_contains(source_of(body(true)), {"const int* __restrict__ arg0, int* arg1"});
}

TEST_CASE("a hint tests for global memory only where a pointer may lead elsewhere") {
  const auto tests_space = [](auto body) {
    return contains(kernel(body).compile(Arch{90}).ptx(), "isspacep");
  };
  CHECK_FALSE(tests_space([](Span<int*> cells) { stcs(*cells[1], ldca(*cells[0])); }));
  const auto through_memory = [](Span<int*> cells, Span<int> out) {
    auto own = shared<int>(1);
    own[0] = 7;
    cells[thread_idx().x] = own.data();
    out[0] = ldca(*cells[0]);
  };
  CHECK(tests_space(through_memory));
  auto out = zeros<int>(1);
  kernel(through_memory)({1, 1}, zeros<int*>(1), out);
  CHECK(out[0].item() == 7);
}

TEST_CASE("an argument is read where the launch put it, unless the kernel changes it") {
  using Table = std::array<std::uint8_t, 64>;
  const auto look_up =
      device_function([](const Var<Table>& table, Var<int> k) -> Var<int> { return table[k]; },
                      {.inlining = Inlining::never});
  const auto reads =
      kernel([&](Var<Table> table, Span<int> x) { x[0] = look_up(table, x[0]) + table[x[1]]; });
  CHECK(reads.compile(Arch{90}).resources().local_bytes == 0);
  const auto writes = kernel([](Var<Table> table, Span<int> x) {
    table[x[1]] = 1;
    x[0] = table[x[2]];
  });
  auto x = to_device({2, 1, 1});
  reads({1, 1}, Table{5, 6, 7}, x);
  CHECK(x[0].item() == 13);
  writes({1, 1}, Table{5, 6, 7}, x);
  CHECK(x[0].item() == 1);
}

TEST_CASE("as<U> of a whole view is checked by the launch, and by the kernel only if that fails") {
  const auto wide = kernel([](Span<float> x) { as<Vec<float, 4>>(x)[0] *= 2.0f; });
  CHECK_FALSE(contains(wide.compile(Arch{90}).source(), "kiln_require"));
  auto x = zeros<float>(8);
  check_throws<ShapeError>(
      [&] {
        wide({1, 1}, x.slice(1, 5));
        synchronize();
      },
      {"as<U> got a span that starts 4 bytes past a multiple of 16"});
}

TEST_CASE("constants keep every bit") {
  check_constants_survive<std::uint32_t>(awkward_floats<float>());
  check_constants_survive<std::uint64_t>(awkward_floats<double>());
  check_constants_survive<std::uint64_t>(std::vector{1e-300, 1.0 + 0x1p-40});
  check_constants_survive<Index>(std::vector<Index>{INT64_MIN, INT64_MAX, INT32_MIN, -1});
  check_constants_survive<std::uint64_t>(
      std::vector<std::uint64_t>{UINT64_MAX, 1ULL << 63, UINT32_MAX});
  check_constants_survive<int>(Ints{INT32_MIN, INT32_MAX});
}

TEST_CASE("literals ignore the locale" * doctest::skip(!has_comma_locale())) {
  const std::string before = std::setlocale(LC_ALL, nullptr);
  std::setlocale(LC_ALL, "de_DE.UTF-8");
  check_contains(source_of([](Span<float> a) { a[1234567] = 1234.5f; }), {"[1234567] = 1234.5f;"});
  std::setlocale(LC_ALL, before.c_str());
}

TEST_CASE("any name works for a kernel or an argument") {
  for (const char* name :
       {"double", "threadIdx", "max", "main", "2x", "", "sinf", "NULL", "é\"\n*/(", "kiln_entry"}) {
    CAPTURE(name);
    const auto body = [](auto a) { a[thread_idx().x] = max(a[0], 2) + sin(0.0f * a[0]); };
    CHECK(run({1}, body, {1, 1}, {.name = name, .arg_names = {name}}) == Ints{2});
  }
}

TEST_CASE("names that differ stay different") {
  auto out = zeros<int>(1);
  kernel([](Var<int> a, Var<int> b, Span<int> to) { to[0] = named("a b", a * 10) + b; },
         {.arg_names = {"a b", "a_b", "v0"}})({1, 1}, 1, 2, out);
  CHECK(to_host(out) == Ints{12});
}

TEST_CASE("compiling for an architecture needs no GPU") {
  const auto body = [](auto scale, auto values) {
    auto staged = shared<float>(100);
    staged[thread_idx().x] = values[0];
    syncthreads();
    values[1] = staged[3] * scale;
  };
  const auto compiled = kernel(body, {.name = "scale"}).compile<float, Array<float>>(Arch{80});
  check_contains(compiled.ptx(), {".target sm_80", ".entry scale_kernel", "bar.sync"});
  check_contains(compiled.ast(), {"kernel scale", "multiply:f32"});
  CHECK(static_cast<char>(compiled.cubin().at(1)) == 'E');
  CHECK(compiled.resources().registers > 0);
  CHECK(compiled.resources().shared_bytes == 400);
  CHECK(compiled.resources().spill_bytes == 0);
}

TEST_CASE("an architecture that NVRTC lacks is an error that lists those it has") {
  check_throws<CompileError>([] { kernel([] {}).compile(Arch{35}); }, {"sm_35", "80, 86"});
}
