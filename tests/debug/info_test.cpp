// Profilers and debuggers see the user's own lines, names and types.
#include <cmath>
#include <complex>
#include <cstdint>
#include <numbers>

#include <kiln/complex.hpp>
#include <kiln/core/os/subprocess.hpp>

#include "debug/dwarf.hpp"
#include "support/lines.hpp"

using namespace kiln;
using namespace testing;

struct Particle {
  int id;
  float mass;
};
KILN_STRUCT(Particle, id, mass);

namespace {

constexpr Arch sm_90{90};
const KernelOptions lined{.lineinfo = true};
const KernelOptions debugged{.debug = true};

doctest::skip needs_program(const char* name) { return {detail::find_program(name).empty()}; }

void store_one(Span<int> x) { x[0] = 1; }

int count(const std::string& text, const std::string& part) {
  int found = 0;
  for (std::size_t at = 0; (at = text.find(part, at)) != std::string::npos; ++at) ++found;
  return found;
}

/// The lines of this file that the PTX names, in its order, counted from `first`.
Ints lines_in(const std::string& ptx, int first) {
  const std::size_t entry = ptx.rfind(".file", ptx.find("info_test.cpp\""));
  const int own_file = std::stoi(ptx.substr(entry + 5));
  Ints lines;
  for (std::size_t at = 0; (at = ptx.find("\t.loc\t", at)) != std::string::npos; ++at) {
    int file = 0;
    int line = 0;
    std::istringstream(ptx.substr(at + 6, 24)) >> file >> line;
    if (file == own_file && line != 0 && std::count(lines.begin(), lines.end(), line - first) == 0)
      lines.push_back(line - first);
  }
  return lines;
}

bool has_lines(const std::string& ptx) {
  return contains(ptx, "info_test.cpp\"") && contains(ptx, "\t.loc\t");
}
bool has_debug_info(const std::string& ptx) { return contains(ptx, ".debug_info"); }
bool has_nothing(const std::string& ptx) {
  return !contains(ptx, ".file") && !contains(ptx, "\t.loc\t") && !has_debug_info(ptx);
}

}  // namespace

TEST_CASE("line info and debug info follow the options") {
  CHECK(has_nothing(kernel(store_one, {.lineinfo = false}).compile(sm_90).ptx()));
  const std::string lines = kernel(store_one, lined).compile(sm_90).ptx();
  CHECK(has_lines(lines));
  CHECK(!has_debug_info(lines));
  CHECK(has_debug_info(kernel(store_one, debugged).compile(sm_90).ptx()));
  CHECK(has_debug_info(kernel([] {}, debugged).compile(sm_90).ptx()));
}

TEST_CASE("the environment gives their defaults") {
  {
    const ScopedVariable lines("KILN_LINEINFO", "1");
    CHECK(has_lines(kernel(store_one).compile(sm_90).ptx()));
  }
  const ScopedVariable debug("KILN_DEBUG", "1");
  CHECK(has_debug_info(kernel(store_one).compile(sm_90).ptx()));
  CHECK(has_nothing(kernel(store_one, {.debug = false}).compile(sm_90).ptx()));
}

TEST_CASE("line info adds no checks, and no debug code") {
  const auto divide = [](Span<float> x) { x[0] /= x[1]; };
  CHECK(!contains(kernel(divide, lined).compile(sm_90).source(), "kiln_errors"));
  CHECK(run<float>({1, 0}, divide, {1, 1}, lined)[0] == INFINITY);

  const auto modulus = [](Span<std::complex<double>> r, Span<std::complex<double>> x) {
    r[0] = abs(x[0]);
  };
  check_contains(kernel(modulus, lined).compile(sm_90).ptx(), {".target sm_90\n"});
}

TEST_CASE("a device function keeps its lines when it is inlined") {
  const auto add_one = device_function([](const Span<int>& x) {
    x[0] += x[1];
    x[1] += 1;
  });
  const auto body = [&](Span<int> x) {
    x[0] = 1;
    add_one(x);
  };
  CHECK(has_nothing(kernel(body).compile(sm_90).ptx()));
  const CompiledKernel compiled = kernel(body, lined).compile(sm_90);
  CHECK(count(compiled.source(), "__device__") == 1);
  CHECK(count(compiled.source(), "__global__") == 1);
  CHECK(!contains(compiled.ptx(), ".func"));
  check_contains(compiled.ptx(),
                 {" " + std::to_string(line_of("x[0] += x[1]")) + " 3, function_name",
                  "inlined_at 1 " + std::to_string(line_of("add_one(x)"))});
}

TEST_CASE("each statement has its own line, in order") {
  const int first = __LINE__;
  // clang-format off
  const auto steps = kernel([](Span<int> x, Var<int> n) {
    auto c = named("c", 0);
    if_(n > 0, [&] {
      c = 5;
    }).else_([&] {
      c = 1;
    });
    auto sum = c + n;
    auto product = sum * c;
    auto quotient = product / n;
    for (auto i : range(n)) {
      if_(i == 0, [] {
        continue_();
      });
      c += quotient;
    }
    x[0] = c;
  }, {.debug = true, .checks = false});
  // clang-format on
  CHECK(lines_in(steps.compile(sm_90).ptx(), first + 2) ==
        Ints{0, 1, 2, 3, 5, 7, 8, 9, 10, 11, 12, 14, 16});
  auto x = zeros<int>(1);
  steps({1, 1}, x, 1);
  CHECK(to_host(x) == Ints{5});
}

TEST_CASE("a kernel has the line of its call to kernel, however that is laid out") {
  const auto line_of_entry = [](const auto& made) {
    const std::string source = made.template compile<View<int>>(sm_90).source();
    return std::stoi(source.substr(source.rfind("#line ", source.find("__global__")) + 6));
  };
  const int first = __LINE__;
  // clang-format off
  const auto spread = kernel(
      // A comment stands between the call and its lambda.
      [](Span<int> x) {
        x[0] = 1;
      },
      lined);
  const auto generic =
      kernel([](auto x) {
        x[0] = 1;
      }, lined);
  const auto by_name = kernel(store_one, lined);
  // clang-format on
  CHECK(Ints{line_of_entry(spread), line_of_entry(generic), line_of_entry(by_name)} ==
        Ints{first + 2, first + 9, first + 12});
}

TEST_CASE("debug conflicts with lineinfo and with optimize, and says so once") {
  const CaughtWarnings warnings;
  for (int repeat = 0; repeat < 2; ++repeat) {
    const auto both = kernel([] {}, {.debug = true, .lineinfo = true});
    both({1, 1});
    CHECK(has_debug_info(both.compile(sm_90).ptx()));
  }
  REQUIRE(warnings.all.size() == 1);
  check_contains(warnings.all[0],
                 {place_of("both = kernel"), "debug and lineinfo are mutually exclusive"});
  CHECK(run({0}, store_one, {1, 1}, {.debug = true, .optimize = true}) == Ints{1});
  check_contains(warnings.all.at(1), {"both debug and optimize"});
}

TEST_CASE("helpers and chains of calls work with and without debug") {
  const auto id = device_function([] { return cast<int>(global_id()); });
  for (const Inlining inlining : {Inlining::always, Inlining::never}) {
    const auto f3 = device_function([](Var<int> x) { return x * x; }, {.inlining = inlining});
    const auto f2 = device_function([&](Var<int> x) { return f3(x) + 1; });
    const auto f1 =
        device_function([&](Var<int> x, Var<int> y) { return x - f2(y); }, {.inlining = inlining});
    const auto body = [&](auto a) {
      a[2] = f1(a[0], a[1]) + 10 * f2(a[0]) + id();
      a[0] = cast<int>(a[1] == 2 || a[1] == 3) + 1;
    };
    for (const bool debug : {false, true})
      CHECK(run({1, 2, 0}, body, {1, 1}, {.debug = debug}) == Ints{2, 2, 16});
  }
}

TEST_CASE("only a function that asks for it is inlined under debug") {
  const ScopedVariable debug("KILN_DEBUG", "1");
  const auto sine = device_function([](Var<float> x) { return sin(x); },
                                    {.name = "sine", .inlining = Inlining::always});
  const auto cosine = device_function([](Var<float> x) { return cos(x); }, {.name = "wave"});
  const auto body = [&](Span<float> a) { a[0] = sine(a[0]) + cosine(a[0]); };
  CHECK(run<float>({std::numbers::pi_v<float>}, body)[0] == doctest::Approx(-1).epsilon(1e-6));
  check_contains(
      kernel(body).compile(sm_90).source(),
      {"__device__ __forceinline__ float sine_function", "__device__ float wave_function"});
}

TEST_CASE("parameters have their names and their true types" * needs_program("readelf")) {
  const auto typed =
      kernel([](Var<float>, Var<double>, Var<std::int8_t>, Var<std::int16_t>, Var<std::int32_t>,
                Var<std::int64_t>, Var<std::uint8_t>, Var<std::uint16_t>, Var<std::uint32_t>,
                Var<std::uint64_t>, Var<bool>, Var<std::complex<float>>, Var<std::complex<double>>,
                Var<Particle>, Span<float>, Span<const int, 2>) {},
             {.name = "typed",
              .arg_names = {"a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l", "m", "n",
                            "o", "p"},
              .debug = true});
  const Dwarf dwarf(typed.compile(sm_90));
  check_contains(dwarf.find("compile_unit")["language"], {"C++"});
  const auto& function = dwarf.find("subprogram", "typed_kernel");
  CHECK(function["decl_line"] == std::to_string(line_of("kernel([](Var<float>")));
  CHECK(dwarf.type_of(function) == "void");

  const std::string matrix =
      "{data at 0: signed 32*, shape at 8: signed 64[2], strides at 24: signed 64[2]} of 40";
  Words parameters;
  for (const auto& parameter : dwarf.inside(function, "formal_parameter")) {
    parameters.push_back(parameter["name"] + ": " + dwarf.type_of(parameter));
    CHECK(!parameter["location"].empty());
  }
  CHECK(
      parameters ==
      Words{
          "a: float 32", "b: float 64", "c: signed 8", "d: signed 16", "e: signed 32",
          "f: signed 64", "g: unsigned 8", "h: unsigned 16", "i: unsigned 32", "j: unsigned 64",
          "k: boolean 8", "l: {real at 0: float 32, imag at 4: float 32} of 8",
          "m: {real at 0: float 64, imag at 8: float 64} of 16",
          "n: {id at 0: signed 32, mass at 4: float 32} of 8",
          "o: {data at 0: float 32*, shape at 8: signed 64[1], strides at 16: signed 64[1]} of 24",
          "p: " + matrix});
}

TEST_CASE("named values, arrays and spans are described" * needs_program("readelf")) {
  const auto body = [](Var<int> x, Var<int> y, Span<float, 2> m) {
    auto z = named("z", x == y);
    z = !z;
    for (int repeat = 0; repeat < 2; ++repeat) {
      for (auto trip : range(x)) m(0, named("i", trip)) = 0;
    }
    named("row", m[x]);
    const auto arrays = [](const std::string& name, auto zero) {
      using T = decltype(zero);
      named("shared_" + name, shared<T>(32))[0] = zero;
      named("local_" + name, local<T>(32))[0] = zero;
    };
    arrays("int", 0);
    arrays("bool", false);
    arrays("half", Half{});
    arrays("complex", std::complex<float>{});
    arrays("record", Particle{});
  };
  const Dwarf dwarf(kernel(body, debugged).compile(sm_90));
  const auto type_of = [&](const std::string& name) {
    return dwarf.type_of(dwarf.find("variable", name));
  };
  CHECK(type_of("z") == "boolean 8");
  CHECK(type_of("row") ==
        "{data at 0: float 32*, shape at 8: signed 64[1], strides at 16: signed 64[1]} of 24");
  for (const std::string space : {"shared_", "local_"}) {
    CHECK(type_of(space + "int") == "signed 32[32]");
    CHECK(type_of(space + "bool") == "boolean 8[32]");
    CHECK(type_of(space + "half").ends_with("} of 2[32]"));
    CHECK(type_of(space + "complex") == "{real at 0: float 32, imag at 4: float 32} of 8[32]");
    CHECK(type_of(space + "record") == "{id at 0: signed 32, mass at 4: float 32} of 8[32]");
  }
  std::map<std::string, int> records;
  for (const auto& variable : dwarf.inside(dwarf.find("subprogram", "kernel"), "variable"))
    ++records[variable["name"]];
  CHECK(records["i"] == 2);
  CHECK(records["z"] == 1);
}

TEST_CASE("a named span is still a value") {
  const auto body = [](auto a) {
    auto from = named("from", a.slice(0, 2));
    auto to = named("to", a.slice(3, 1, -1));
    auto tile = named("tile", shared<int>(1, 2));
    for ([[maybe_unused]] auto trip : range(3)) {
      tile(0, 1) = from[0];
      to[0] = tile(0, 1) + 1;
      std::swap(from, to);
    }
  };
  for (const bool debug : {false, true})
    CHECK(run({1, 0, 0, 0}, body, {1, 1}, {.debug = debug}) == Ints{3, 0, 0, 4});
}

TEST_CASE("odd paths compile, and reach messages and line tables unchanged") {
  const std::string folder = "/tmp/my \"new\" dir\\é %s\t";
  const std::string path = folder + "/übung.cpp";
  const detail::SourceLocation where{path.c_str(), 7};
  const TemporaryFolder cache("my \"new\" dir\\é");
  const ScopedVariable cache_folder("KILN_CACHE_DIR", cache.path());
  for (const KernelOptions& options : {KernelOptions{.lineinfo = true, .checks = true}, debugged}) {
    const auto poke = kernel([&](Span<int> a, Var<int> i) { a[{i, where}] = Var<int>(4, where); },
                             options, where);
    auto x = zeros<int>(1);
    poke({1, 1}, x, 0);
    CHECK(to_host(x) == Ints{4});
    check_throws<BoundsError>([&] { poke({1, 1}, x, 1), synchronize(); }, {path + ":7: index 1"});
    const std::string cubin = as_text(poke.compile(sm_90).cubin());
    CHECK(contains(cubin, folder));
    CHECK(contains(cubin, "übung.cpp"));
  }
  CHECK(!cache.files().empty());
}

namespace {

constexpr int line_of_the_store = __LINE__ + 7;
void inspected(Var<Particle> p, Var<std::complex<float>> z, Span<int, 2> m) {
  auto tile = named("tile", shared<int>(3));
  for (auto k : range(3)) tile[k] = k + 7;
  auto row = named("row", m[1]);
  auto total = named("total", p.id + row[2]);
  auto square = named("square", z * z);
  row[0] = total + tile[1] + cast<int>(real(square));
}

/// Runs the test case "launches the inspected kernel" under a tool.
std::string run_under(Words tool, const Words& variables = {}) {
  tool.insert(tool.end(), {"/proc/" + std::to_string(::getpid()) + "/exe", "--no-skip",
                           "--test-case=launches the inspected kernel"});
  return run_command(tool, variables).output;
}

std::string debug_with(const std::string& debugger, const Words& variables, const Words& commands) {
  Words tool{debugger,
             "-nx",
             "-batch",
             "-ex",
             "set breakpoint pending on",
             "-ex",
             "break info_test.cpp:" + std::to_string(line_of_the_store),
             "-ex",
             "run"};
  for (const std::string& command : commands) tool.insert(tool.end(), {"-ex", command});
  tool.emplace_back("--args");
  return run_under(tool, variables);
}

void check_session(const std::string& debugger, const std::string& device) {
  check_contains(debug_with(debugger, {"KILN_DEBUG=1", "KILN_DEVICE=" + device},
                            {"print p", "print z", "print m.shape", "print total", "print square",
                             "print tile", "print row.data[2]", "print row.shape"}),
                 {"inspected_kernel", "info_test.cpp:" + std::to_string(line_of_the_store),
                  "row[0] = total + tile[1]", "$1 = {id = 40, mass = 2.5}",
                  "$2 = {real = 1, imag = 2}", "$3 = {2, 3}", "$4 = 46",
                  "$5 = {real = -3, imag = 4}", ": {7, 8, 9}", "$7 = 6", "$8 = {3}"});
}

bool lacks_gpu_tool(const char* name) { return needs_gpu().data || needs_program(name).data; }

}  // namespace

TEST_CASE("launches the inspected kernel" * doctest::skip()) {
  auto m = to_device(Ints{1, 2, 3, 4, 5, 6}, 2, 3);
  const bool faults = std::getenv("TEST_FAULTS") != nullptr;
  const auto launch = kernel(inspected, {.name = "inspected", .arg_names = {"p", "z", "m"}});
  const int row_stride = faults ? 1 << 24 : 3;
  launch({1, 1}, Particle{40, 2.5f}, std::complex<float>{1, 2},
         view_of(m.data(), {2, 3}, {row_stride, 1}));
  CHECK(to_host(m)[3] == 51);
}

TEST_CASE("gdb stops at the user's line on the CPU device" * needs_program("gdb")) {
  check_session("gdb", "cpu");
}

TEST_CASE("gdb can still read a kernel's library after it is loaded" * needs_program("gdb")) {
  const std::string output = debug_with("gdb", {"KILN_DEBUG=1", "KILN_DEVICE=cpu"}, {"backtrace"});
  check_contains(output, {"in kiln_entry"});
  CHECK(!contains(output, "No such file"));
}

TEST_CASE("gdb's printer shows the elements of views" * needs_program("gdb")) {
  check_contains(
      debug_with("gdb", {"KILN_DEBUG=1", "KILN_DEVICE=cpu"},
                 {"source " KILN_TEST_SOURCE_DIR "/src/tool/kiln-gdb.py", "print m", "print row"}),
      {"$1 = int[2][3] = {{1, 2, 3}, {4, 5, 6}}", "$2 = int[3] = {4, 5, 6}"});
}

TEST_CASE("cuda-gdb stops at the user's line" * doctest::skip(lacks_gpu_tool("cuda-gdb"))) {
  check_session("cuda-gdb", "cuda");
}

TEST_CASE("compute-sanitizer names the user's line" *
          doctest::skip(lacks_gpu_tool("compute-sanitizer"))) {
  check_contains(run_under({"compute-sanitizer"}), {"SUCCESS!", "ERROR SUMMARY: 0 errors"});
  check_contains(run_under({"compute-sanitizer"}, {"KILN_LINEINFO=1", "TEST_FAULTS=1"}),
                 {"Invalid __global__ read", place_of("p.id + row[2]")});
}
