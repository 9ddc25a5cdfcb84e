// Kernels call device functions from every kind of input, and kiln's own can be linked elsewhere.
#include <atomic>
#include <cstdio>
#include <filesystem>
#include <thread>

#include <kiln/backend/cuda/cubin.hpp>
#include <kiln/link.hpp>

#include "support/lines.hpp"
#include "support/programs.hpp"
#include "support/testing.hpp"

using namespace kiln;
using namespace testing;

struct Pair {
  float weight;
  int count;
};
KILN_STRUCT(Pair, weight, count);

namespace {

constexpr Arch sm_90{90};
const std::string triple_source = "extern \"C\" __device__ int triple(int x) { return 3 * x; }\n";

Linkable cuda(std::string_view source, LinkOptions options = {}) {
  return Linkable::from_memory(CodeKind::cu, source, std::move(options));
}

auto tripler(const Linkable& code, const KernelOptions& options = {}) {
  const auto triple = external_function<int(int)>("triple", {code});
  return kernel([=](Span<int> x) { x[0] = triple(x[0]); }, options);
}

int triple_of_five(const Linkable& code, const KernelOptions& options = {}) {
  auto x = to_device(Ints{5});
  tripler(code, options)({1, 1}, x);
  return to_host(x)[0];
}

/// Without a GPU, code that is not source can only be linked.
void check_links(const Linkable& code) {
  if (Device::current().is_gpu()) {
    CHECK(triple_of_five(code) == 15);
  } else {
    CHECK(tripler(code).compile(sm_90).resources().registers > 0);
  }
}

std::string nvcc() { return detail::find_toolkit_program("nvcc"); }

}  // namespace

TEST_CASE("a .cu file runs in every mode, and is inlined when optimised") {
  const TemporaryFolder folder;
  const Linkable file = folder.write("triple.cu", triple_source);
  CHECK(triple_of_five(file) == 15);
  CHECK(triple_of_five(file, {.debug = true}) == 15);
  CHECK(triple_of_five(file, {.lineinfo = true, .fast_math = true, .max_registers = 32}) == 15);
  const std::string ptx = tripler(file).compile(sm_90).ptx();
  check_contains(ptx, {"mul.lo.s32"});
  CHECK(!contains(ptx, "call"));
}

TEST_CASE("values, structs, spans and references cross the boundary") {
  const Linkable code = cuda(R"(
    #include <cmath>
    #include <cstdint>
    #include <stdio.h>
    struct P { float weight; int count; };
    extern "C" __device__ P heavier(P p, const double& by) { return {float(p.weight + std::sqrt(by)), p.count + 1}; }
    extern "C" __device__ void add_up(const int* __restrict__ values, std::int64_t n, int* total) {
      while (n-- > 0) *total += values[n];
    }
    extern "C" __device__ void fill(void* to, uint8_t value) { static_cast<int*>(to)[1] = value; }
  )");
  const auto heavier = external_function<Pair(Pair, const double&)>("heavier", {code});
  const auto add_up = external_function<void(const int*, Index, int&)>("add_up", {code});
  const auto fill = external_function<void(int*, std::uint8_t)>("fill", {code});
  CHECK(run({1, 2, 3, 100, 0, 0, 0, 0}, [&](auto a) {
          Var<int> total = 10;
          add_up(a, 3, total);
          add_up(a, 2, a[3]);
          a[4] = total;
          auto pair = heavier(Pair{1, 7}, 16.0);
          a[5] = cast<int>(pair.weight) * 10 + pair.count;
          fill(a.slice(6, none), 9);
        }) == Ints{1, 2, 3, 103, 16, 58, 0, 9});
  check_throws<ShapeError>([&] { run({1, 2, 3}, [&](auto a) { fill(a.slice(0, 3, 2), 9); }); },
                           {place_of("fill(a.slice(0, 3"), "cannot be passed as a pointer"});
}

TEST_CASE("linked code sees its thread, and can use barriers, shared memory and atomics") {
  const auto mirror = external_function<int(int, int&)>("mirror", {cuda(R"(
    extern "C" __device__ int mirror(int value, int* calls) {
      __shared__ int cells[4];
      cells[threadIdx.x] = value;
      __syncthreads();
      atomicAdd(calls, 1);
      return cells[blockDim.x - 1 - threadIdx.x];
    })")});
  CHECK(run({1, 2, 3, 4, 0}, [&](auto a) { a[global_id()] = mirror(a[global_id()], a[4]); },
            {1, 4}) == Ints{4, 3, 2, 1, 4});
}

TEST_CASE("linked code can wait for the whole grid") {
  const Linkable code = cuda(R"(
    #include <cooperative_groups.h>
    extern "C" __device__ int wait_for_all() {
      auto grid = cooperative_groups::this_grid();
      grid.sync();
      return int(grid.size() - 1 - grid.thread_rank());
    })");
  const auto mirror = [&](const ExternalOptions& options, bool sanitizes = false) {
    const auto wait = external_function<int()>("wait_for_all", {code}, options);
    return kernel(
        [&](Span<int> x) {
          x[global_id()] = cast<int>(global_id());
          const Var<int> opposite = wait();
          x[6 + global_id()] = x[opposite];
        },
        {.sanitize = sanitizes});
  };
  auto x = zeros<int>(12);
  const auto cooperative = mirror({.cooperative = true});
  cooperative({3, 2}, x);
  CHECK(to_host(x.slice(6, none)) == Ints{5, 4, 3, 2, 1, 0});
  check_throws<LaunchError>([&] { cooperative({1 << 20, 2}, x); }, {here(), "1048576"});
  if (Device::current().is_gpu()) return;

  const WithoutCrossCheck only_on_the_cpu;
  mirror({.cooperative = true}, true)({3, 2}, x);
  CHECK_NOTHROW(synchronize());
  mirror({})({3, 2}, x);
  check_throws<RaceError>([] { synchronize(); }, {"not cooperative", ".cooperative = true"});
}

TEST_CASE("code is linked once, through any depth of calls and with either convention") {
  const TemporaryFolder folder;
  const std::string path = folder.write("triple.cu", triple_source);
  const auto triple = external_function<int(int)>("triple", {path});
  const auto checked_ninefold = external_function<int(int)>("ninefold", {path, cuda(R"(
    extern "C" __device__ int triple(int);
    extern "C" __device__ int ninefold(int* result, int x) { *result = triple(triple(x)); return x < 0 ? 42 : 0; }
  )")},
                                                            {.returns_status = true});
  const auto inner = device_function([&](Var<int> x) { return triple(x) + checked_ninefold(x); });
  const auto outer = device_function([&](Var<int> x) { return inner(x) + 1; });
  const auto body = [&](auto a) { a[0] = outer(a[0]) + triple(1); };
  CHECK(run({2}, body) == Ints{28});
  check_throws<Error>([&] { run({-1}, body); },
                      {place_of("+ checked_ninefold(x)"), "ninefold returned status 42"});
}

TEST_CASE("files are read as editors save them") {
  const TemporaryFolder folder("my \"new\" dir é");
  folder.write("the factor.h", "\xEF\xBB\xBF#define FACTOR \\\r\n 3\r\n");
  const std::filesystem::path path = folder.write(
      "My Code.CU",
      "\xEF\xBB\xBF// caf\xE9\r\n#include \"the factor.h\"\r\n"
      "extern \"C\" __device__ int triple(int x) {\r\n  return FACTOR * x;\r\n} // no line break");
  CHECK(triple_of_five(path) == 15);
  CHECK(triple_of_five(path, {.lineinfo = true}) == 15);

  // The headers lie deeper, find each other, and hold code, which line info then names.
  std::filesystem::create_directory(folder.path() + "/lib");
  folder.write("lib/outer.h", "#include \"inner.h\"\n");
  folder.write("lib/inner.h",
               "\xEF\xBB\xBF#include \"../the factor.h\"\n"
               "__device__ inline int scale(int x) { return FACTOR * x; }");
  const Linkable nested = folder.write(
      "nested.cu",
      "#include <lib/outer.h>\nextern \"C\" __device__ int triple(int x) { return scale(x); }");
  for (const KernelOptions& options : {KernelOptions{.lineinfo = true}, {.debug = true}}) {
    CHECK(triple_of_five(nested, options) == 15);
    CHECK(
        contains(as_text(tripler(nested, options).compile(sm_90).cubin()), folder.path() + "/lib"));
  }
  CHECK(detail::read_file(folder.path() + "/lib/inner.h").value().starts_with("\xEF\xBB\xBF"));

  std::string ptx = "\xEF\xBB\xBF";
  for (const char letter :
       export_function<int(int)>("triple", [](auto x) { return 3 * x; }, Arch{80}).ptx) {
    ptx += letter == '\n' ? "\r\n" : std::string(1, letter);
  }
  check_links(folder.write("triple.ptx", ptx));
  check_throws<CompileError>(
      [&] { Linkable(folder.write("wide.cu", std::string("\xFF\xFEi\0n\0t\0", 8))); },
      {"wide.cu", "Save it as UTF-8"});
}

TEST_CASE("all that nvcc makes can be linked, from a file and from memory" *
          doctest::skip(nvcc().empty())) {
  const TemporaryFolder folder;
  const std::string source = folder.write("triple.cu", triple_source);
  const std::string sm = std::to_string(Device::current().arch().sm);
  const auto make = [&](const std::string& name, Words command) {
    std::string path = folder.path() + "/" + name;
    command.insert(command.begin(), {nvcc(), "-rdc=true", "-o", path});
    const Outcome outcome = run_command(command);
    REQUIRE_MESSAGE(outcome.succeeded, outcome.output);
    return path;
  };
  const std::string arch = "-arch=sm_" + sm;
  const std::string object = make("triple.o", {arch, "-c", source});
  const std::string ptx = make("triple.ptx", {arch, "-ptx", source});
  const std::vector<std::pair<CodeKind, std::string>> inputs{
      {CodeKind::ptx, ptx},
      {CodeKind::cubin, make("triple.cubin", {arch, "-cubin", ptx})},
      {CodeKind::fatbin, make("triple.fatbin", {arch, "-fatbin", ptx})},
      {CodeKind::object, object},
      {CodeKind::archive, make("triple.a", {"-lib", object})},
      {CodeKind::lto_ir, make("triple.ltoir", {arch, "-dlto", "-ltoir", source})}};
  for (const auto& input : inputs) {
    CAPTURE(input.second);
    check_links(input.second);
    check_links(Linkable::from_memory(input.first, detail::read_file(input.second).value_or("")));
    const std::string shown = tripler(input.second).compile(Device::current().arch()).ptx();
    CHECK(contains(shown, "is not LTO-IR") == (input.first != CodeKind::lto_ir));
    CHECK(
        !tripler(input.second, {.debug = true}).compile(Device::current().arch()).cubin().empty());
  }
}

TEST_CASE("an exported function copies what it takes by value, though its caller may alias that") {
  using Pair = std::array<int, 2>;
  const ExportedFunction swap = export_function<void(const Pair&, Pair&)>(
      "swap",
      [](Var<Pair> from, Var<Pair>& to) {
        to[0] = from[1];
        to[1] = from[0];
      },
      Arch{90});
  check_contains(swap.source, {"(kiln_Array<int, 2> arg"});
}

TEST_CASE("an exported function can be linked in each of its forms") {
  const ExportedFunction exported =
      export_function<int(int)>("triple", [](auto x) { return 3 * x; }, Device::current().arch());
  check_contains(exported.ptx, {".visible .func  (.param .b32 func_retval0) triple("});
  CHECK(!contains(exported.ptx, ".entry"));
  CHECK(triple_of_five(cuda(exported.source)) == 15);
  check_links(Linkable::from_memory(CodeKind::ptx, exported.ptx));
  check_links(Linkable::from_memory(CodeKind::lto_ir, exported.lto_ir));

  using AddUp = void(const int*, int, int&);
  const auto add_up =
      external_function<AddUp>("add_up", {cuda(export_function<AddUp>(
                                                   "add_up",
                                                   [](auto values, auto n, auto& total) {
                                                     for (auto k : range(n)) total += values[k];
                                                   },
                                                   sm_90)
                                                   .source)});
  CHECK(run({1, 2, 10}, [&](auto a) { add_up(a, 2, a[2]); }) == Ints{1, 2, 13});
  check_throws<TraceError>([] { export_function<void()>("f", [] { throw_<Error>("no"); }, sm_90); },
                           {place_of("export_function<void()>"), "can raise an error"});
}

TEST_CASE("a bad input is an error that names it") {
  const TemporaryFolder folder;
  check_throws<CompileError>([] { Linkable("/no/such/file.cu"); },
                             {place_of("Linkable("), "/no/such/file.cu", "No such file"});
  check_throws<CompileError>(
      [] { Linkable("code.cuh"); },
      {place_of("Linkable("), "code.cuh", ".cu, .ptx, .cubin, .fatbin, .o, .a, .ltoir"});
  check_throws<CompileError>([&] { Linkable(folder.write("void.cubin", "")); },
                             {"void.cubin", "it is empty"});
  check_throws<TraceError>([] { external_function<void()>("a b", {}); },
                           {place_of("external_function<void()>"), "\"a b\" cannot be the name"});
  for (const char* name :
       {"junk.ptx", "junk.cubin", "junk.fatbin", "junk.o", "junk.a", "junk.ltoir"}) {
    check_throws<CompileError>(
        [&] { tripler(folder.write(name, "this is no code")).compile(sm_90); },
        {"nvJitLink", name});
  }
}

TEST_CASE("a compiler's and a linker's complaints reach the user, on both devices") {
  const TemporaryFolder folder;
  const auto check_refused = [](const Linkable& code, Parts parts) {
    check_throws<CompileError>([&] { triple_of_five(code); }, parts);
    check_throws<CompileError>([&] { tripler(code).compile(sm_90); }, parts);
  };
  check_refused(folder.write("typo.cu", "\n__device__ int f() { return nonsense; }"),
                {"typo.cu", "nonsense"});
  check_refused(cuda("__device__ int triple(int x) { return 3 * x; }"),
                {"triple", "as extern \"C\""});
  check_refused(cuda("extern \"C\" __device__ int triple(float x) { return 3 * x; }"),
                {"declares int triple(int), but this file gives it other types"});

  const auto twice = external_function<int(int)>(
      "triple", {cuda(triple_source), cuda(triple_source + "__device__ int more;")});
  check_throws<CompileError>([&] { run({1}, [&](auto a) { a[0] = twice(1); }); },
                             {"triple", "defined once"});
  const auto other = external_function<float(int)>("triple", {});
  check_throws<TraceError>([&] { kernel([&] { twice(1), other(1); }); },
                           {place_of("other = external"), "with other types than"});

  const CaughtWarnings warnings;
  const ScopedVariable uncached("KILN_CACHE_BYTES", "0");
  tripler(cuda(triple_source + "__device__ void f() { int idle; }")).compile(sm_90);
  check_contains(warnings.all.at(0), {"\"idle\" was declared but never referenced"});
}

TEST_CASE("the CPU device says that compiled code needs a GPU" * needs_cpu()) {
  check_throws<CompileError>(
      [] { triple_of_five(Linkable::from_memory(CodeKind::ptx, "// ptx")); },
      {place_of("return kernel([=](Span<int> x) { x[0] = triple"), "needs a GPU"});
}

TEST_CASE("a wrong argument does not compile") {
  check_contains(
      first_error("kernel([](Span<const int> x) { external_function<void(int*)>(\"f\", {})(x); });",
                  "#include <kiln/link.hpp>"),
      {"a pointer parameter takes a Span of its type"});
}

TEST_CASE("sets a module up from several threads" * doctest::skip()) {
  static std::atomic<int> loads{0};
  const auto scaled_by = [](int factor) {
    return cuda(
        "__device__ int factor;\nextern \"C\" __device__ int triple(int x) { return factor * x; }",
        {.on_load =
             [=](const LoadedModule& module) {
               ++loads;
               copy(module.global<int>("factor"), to_device(Ints{factor}));
               check_throws<Error>([&] { module.global<int>("absent"); },
                                   {"no variable \"absent\""});
             },
         .on_unload =
             [](const LoadedModule& module) {
               std::printf("unloaded %d\n", to_host(module.global<int>("factor"))[0]);
             }});
  };
  const Linkable code = scaled_by(3);
  Ints results(4);
  std::vector<std::thread> threads;
  threads.reserve(results.size());
  for (int& result : results)
    threads.emplace_back([&code, into = &result] { *into = triple_of_five(code); });
  for (std::thread& thread : threads) thread.join();
  CHECK(results == Ints(4, 15));
  CHECK(loads == 1);
  Device::current().reset();
  CHECK(triple_of_five(code) == 15);
  CHECK(loads == 2);

  // The set-up is no part of a graph that happens to load the kernel.
  const auto quadruple = tripler(scaled_by(4));
  auto x = to_device(Ints{5});
  const Graph unused = Graph::capture(Stream(), [&] { quadruple({1, 1}, x); });
  quadruple({.grid = 1, .block = 1, .stream = Stream()}, x);
  CHECK(to_host(x) == Ints{20});
  CHECK(triple_of_five(code) == 15);
}

TEST_CASE("callbacks run once for each module") {
  const Outcome outcome = run_in_child("sets a module up from several threads");
  INFO(outcome.output);
  CHECK(outcome.succeeded);
  CHECK(outcome.output.find("unloaded 3") < outcome.output.find("unloaded 4"));  // At the reset.
  CHECK(outcome.output.ends_with("!\nunloaded 4\nunloaded 3\n"));
}
