// A newcomer's mistake gives one short error, under g++ and under clang, that says what to do.
#include <algorithm>
#include <sstream>

#include "support/programs.hpp"
#include "support/testing.hpp"

using namespace testing;

namespace {

struct Mistake {
  const char* code;
  const char* advice;
};

using Mistakes = std::initializer_list<Mistake>;

/// It parses the headers once, for all the programs that it is given.
class Compiler {
 public:
  Compiler(const char* name, const std::string& includes) : command_(compile_command()) {
    command_.front() = name;
    command_.emplace_back("-DKILN_COMPILED");
    const std::string first = folder_.write("first.hpp", includes);
    Words precompile = command_;
    precompile.insert(precompile.end(), {"-xc++-header", first, "-o", first + ".gch"});
    REQUIRE(run_command(precompile).succeeded);
    command_.insert(command_.end(), {"-include", first, "-fsyntax-only"});
  }

  Outcome compile(const std::string& source) const {
    Words command = command_;
    command.push_back(folder_.write("mistake.cpp", "using namespace kiln;\n" + source));
    return run_command(command, {"LC_ALL=C"});
  }

 private:
  TemporaryFolder folder_;
  Words command_;
};

void check_output(const std::string& output, const char* advice) {
  std::vector<std::string> errors;
  std::istringstream lines(output);
  for (std::string line; std::getline(lines, line);) {
    if (contains(line, ": error: ")) errors.push_back(line);
  }
  CAPTURE(output);
  // Besides the compiler's own lines, there are one for `first.hpp` and one for its exit status.
  CHECK(std::ranges::count(output, '\n') <= 30 + 2);
  CHECK(errors.size() == 1);
  if (!errors.empty()) check_contains(errors.front(), {advice});
}

/// Each mistake takes the place of the `@` in `frame`, which must compile with `sound` there.
void check_all(const Compiler& compiler, const std::string& frame, const char* sound,
               Mistakes mistakes) {
  const auto with = [&](const char* code) {
    return std::string(frame).replace(frame.find('@'), 1, code);
  };
  const Outcome control = compiler.compile(with(sound));
  CAPTURE(control.output);
  REQUIRE(control.succeeded);
  for (const Mistake& mistake : mistakes) {
    CAPTURE(with(mistake.code));
    check_output(compiler.compile(with(mistake.code)).output, mistake.advice);
  }
}

const std::string host =
    "struct Plain { float a; };\n"
    "void f(Array<float>& v, const Array<float>& fixed, Array<float, 2>& m, Array<Plain>& plains,\n"
    "       std::vector<float>& data, float total) {\n";

// clang-format off
void check_kernels(const Compiler& compiler) {
  check_all(compiler, host + "kernel([&](Span<const float> x, Span<float> y, Var<int> n) {\n@\n}); }", "y[n] = x[n];", {
      {"if (x[0] > 0) y[0] = 1;", "use_if_or_while_or_select"},
      {"for (int k = 0; k < n; ++k) y[k] = 0;", "use_if_or_while_or_select"},
      {"while_(n > 0, [&] { --n; });", "must be a lambda"},
      {"if_(n > 0, [&] { return n; });", "use select(c, a, b)"},
      {"if_(n > 0, y[0] = 1);", "[&] { ... }"},
      {"for (auto t : range(x[0])) y[0] = t;", "Count steps and scale the counter"},
      {"float sum = 0; sum += x[0];", "Declare it as Var<T>"},
      {"y[0] = static_cast<float>(n);", "cast<T>(x)"},
      {"x[0] = 1;", "not Span<const T>"},
      {"x[0] += y[0];", "not Span<const T>"},
      {"atomic_add(&y[0], 1.0f);", "atomic_add(x[i], v)"},
      {"y.slice(0, 2) = y;", "m[i].copy_from(span)"},
      {"y[0] = x;", "Index it"},
      {"y[0] = x * 2;", "Index it"},
      {"y[0] = x[0] % 2;", "use fmod"},
      {"y[0] = ~(n > 0);", "Use !"},
      {"y[x[0]] = 1;", "cast<int>"},
      {"y(0, 1) = 1;", "one index for each axis"},
      {"y[0][1] = 1;", "Span<T, 2>"},
      {"shared<float>(n);", "dynamic_shared<T>()"},
      {"shared<std::string>(10);", "cannot hold this element type"},
      {"return y[0];", "Write its result to a Span"},
      {"inline_ptx({\"\"}, immediate(n));", "takes a host integer"},
      {"inline_ptx({\"\"}, inout(x[0]));", "Copy the value to a Var"},
      {"device_function([](float a) { return a; })(x[0]);", "Var<T> for a number"},
      {"device_function([](Span<float> s) -> auto& { return s[0]; })(y);", "cannot return a reference"}});
}

void check_loops(const Compiler& compiler) {
  check_all(compiler, host + "parallel_for(4, [&](auto i) {\n@\n}); }", "v[i] = fixed[i] + total;", {
      {"v[i] = v[i] > 0 ? 1 : 2;", "use_if_or_while_or_select"},
      {"total += v[i];", "atomic_add(total[0], v)"},
      {"fixed[i] = 1;", "capture one that is not const"},
      {"m[i] = 1;", "m[i].fill(value)"},
      {"v[i] = plains[i].a;", "KILN_STRUCT"},
      {"return v[i];", "Write its result to an array"}});
}

void check_host(const Compiler& compiler) {
  check_all(compiler, host + "auto k = kernel([](Var<int>, Span<float>) {});\n"
                             "auto generic = kernel([](auto y) { y[0] = 1; });\n@\n}", "k({1, 1}, 1, v);", {
      {"parallel_for(4, [&](int i) { v[i] = 1; });", "parallel_for(n, [](auto i, auto x)"},
      {"parallel_for(m.extents(), [&](auto i) { v[i] = 1; });", "one index for each extent"},
      {"parallel_for(4, [](auto i, auto y) { y[i] = 1; }, data);", "to_device"},
      {"parallel_for(4, [=](auto i) { print(\"{}\", v[i]); });", "Capture it with [&]"},
      {"kernel([](float* p) {});", "Span<float> for an array or a pointer"},
      {"kernel([](Span<Plain> s) { s[0].a = s[1].a; });", "KILN_STRUCT"},
      {"k(4, 256, 1, v);", "k({blocks, threads}, ...)"},
      {"k({1, 1}, 1);", "Give one for each parameter"},
      {"k({1, 1}, 1.5, v);", "Round it first"},
      {"k({1, 1}, 1, zeros<double>(4));", "element type"},
      {"k({1, 1}, 1, m);", "Write Span<T, 2>"},
      {"k({1, 1}, 1, data);", "to_device"},
      {"k({1, 1}, 1, fixed);", "Span<const T>"},
      {"generic({1, 1}, data);", "to_device"},
      {"generic({1, 1}, fixed);", "not Span<const T>"},
      {"Array<float> x(100);", "zeros<T>(n)"},
      {"auto x = v;", "eval(x)"},
      {"auto x = v + v;", "<kiln/algorithm.hpp>"},
      {"m[0] = m[1];", "copy(m[i], from)"}});
}

void check_structs(const Compiler& compiler) {
  check_all(compiler, "struct Inner { float a; };\n@", "KILN_STRUCT(Inner, a);", {
      {"KILN_STRUCT(Inner);", "KILN_STRUCT(V2, x, y)"},
      {"struct S { float a, b; };\nKILN_STRUCT(S, a);", "list every field"},
      {"struct S { float a, b; };\nKILN_STRUCT(S, b, a);", "in the order"},
      {"struct S { Inner a; };\nKILN_STRUCT(S, a);", "register it with KILN_STRUCT first"},
      {"struct S { Array<float> a; };\nKILN_STRUCT(S, a);", "give the struct a View"},
      {"KILN_STRUCT(Inner, a);\nauto k = kernel([](Span<Inner> s) { s[0] = s[1] + s[2]; });", "Define one that takes Var<T>"}});
}

void check_expressions(const Compiler& compiler) {
  check_all(compiler, host + "@\n}", "assign(v, v * 2);", {
      {"v = v * 2;", "assign(x, expression)"},
      {"Array<float> x = v * 2;", "eval(expression)"},
      {"total = sum(v);", ".item()"},
      {"if (sum(v) > 0) total = 0;", ".item()"},
      {"assign(v, m * 2);", "Reshape one of them"},
      {"assign(v, map([](float a) { return a; }, v));", "one Var<T> or auto for each operand"},
      {"assign(v, map([](auto) {}, v));", "must return one value"},
      {"v[v > 0];", "copy_if or select"},
      {"v[arange(2)] = v[arange(2)];", "is only read"},
      {"v[arange(2)] += 1;", "scatter_add(a, indices, values)"},
      {"sort(m);", "sort<-1>(keys)"},
      {"(void)argsort<0>(m);", "argsort(m.transpose())"},
      {"(void)top_k<0>(m, 1);", "along the last axis"},
      {"arange(1, 5);", "start + arange(stop - start)"},
      {"sum<1, -1>(m);", "named twice"},
      {"sum<1>(v);", "no such axis"}});
}

void check_benchmarks(const Compiler& compiler) {
  check_all(compiler, host + "auto k = kernel([](Span<float>) {});\n"
                             "auto tuned = bench::autotuned(bench::axis(\"n\", {1}), [&](int n, View<float> y, auto...) {\n"
                             "  return bench::bind(k, {1, n}, y); });\n@\n}", "tuned(v);", {
      {"tuned();", "one value for each axis and then the call's arguments"},
      {"tuned(v, v.data());", "Pass a View"},
      {"kernel([](Var<int> n) { bench::timed([&] { return n; }); });", "pass the value to bench::keep"}});
}

void check_tiles(const Compiler& compiler) {
  check_all(compiler, host + "auto k = tile_kernel([&](Span<float> y, Span<float, 2> z, Var<int> n) {\n"
                             "auto row = load_tile(y, {0}, {8}); auto square = load_tile(z, {0, 0}, {8, 8});\n@\n}); }", "store_tile(y, {n}, row + sum<0>(square));", {
      {"load_tile(y, {0}, {n});", "extents are host integers"},
      {"load_tile(z, {0}, {8});", "one number for each axis"},
      {"store_tile(z, {0, 0}, row);", "use unsqueeze"},
      {"auto part = load_tile(y, n, 8);", "braces even for one axis"},
      {"load_tile(data, {0}, {8});", "load_tile(span, {corner}, {shape})"},
      {"store_tile(y, row);", "store_tile(span, {corner}, tile)"},
      {"store_tile(y, {n}, 0.0f);", "full_tile"},
      {"atomic_add_tile(y, {0}, sum(row));", "use atomic_add"},
      {"gather_tile(y, n);", "a tile of indices"},
      {"scatter_tile(y, n, row);", "a tile of indices"},
      {"full_tile(0.0f, {8, 8});", "with no braces"},
      {"unsqueeze(row, 0);", "unsqueeze<0>(tile)"},
      {"row = square;", "of its own rank"},
      {"auto product = mma(square, square);", "mma(c, a, b) takes three tiles"},
      {"mma(square, z, z);", "read spans with load_tile"},
      {"y[0] = row[0];", "a tile takes no index"},
      {"if (row > 0) y[0] = 1;", "if_(any(t), ...)"},
      {"if_(row > 0, [] {});", "if_(any(t), ...)"},
      {"y[iota_tile(8)];", "gather_tile(x, indices)"},
      {"y[0] = row;", "or use store_tile"},
      {"row += square;", "Reduce it first"},
      {"y[0] = sum<1>(row);", "no such axis"},
      {"y[0] = sum<3>(row);", "no such axis"},
      {"inclusive_scan(square);", "say which axis"},
      {"gather_tile(y, row);", "cast<int>"},
      {"map([](float a) { return a; }, row);", "one Var<T> or auto for each operand"},
      {"mma(square, row, square);", "tiles of rank 2"},
      {"auto sums = full_tile(0, 8, 8); mma(sums, square, square);", "at least as wide"}});
  check_all(compiler, host + "auto k = tile_kernel([](Span<float>) {});\n@\n}", "k(4, v);", {
      {"k(cover(4), v);", "chooses its own threads"}});
}
// clang-format on

void check_under(const char* name) {
  const Compiler compiler(name, "#include <kiln/kiln.hpp>\n");
  check_kernels(compiler);
  check_loops(compiler);
  check_host(compiler);
  check_structs(compiler);
  const Compiler with_more(name,
                           "#include <kiln/algorithm.hpp>\n#include <kiln/bench.hpp>\n#include "
                           "<kiln/tile_kernel.hpp>\n");
  check_expressions(with_more);
  check_benchmarks(with_more);
  check_tiles(with_more);
}

doctest::skip needs(const char* program) {
  return doctest::skip(!run_command({program, "--version"}).succeeded);
}

}  // namespace

TEST_CASE("each mistake gives one short error under g++" * needs("g++")) { check_under("g++"); }

TEST_CASE("each mistake gives one short error under clang" * needs("clang++")) {
  check_under("clang++");
}

TEST_CASE("warpgroup_mma sends fp8 to matmul") {
  check_contains(first_error("kernel([] { FragmentC<float> c(16, 64);"
                             "auto a = shared_tile<Float8E4M3>(64, 32);"
                             "warpgroup_mma(c, a, a.transpose()); });",
                             "#include <kiln/fp8.hpp>\n#include <kiln/tile.hpp>\n"),
                 {"For fp8, call matmul"});
}

TEST_CASE("mma says in which order it takes fragments") {
  check_contains(first_error("kernel([] { FragmentA<Half> a(16, 16); FragmentB<Half> b(16, 8);"
                             "FragmentC<float> c(16, 8); mma(a, b, c); });",
                             "#include <kiln/tile.hpp>\n"),
                 {"in that order"});
}

TEST_CASE("a C++ ?: does not cut a float to an integer Var") {
  check_contains(
      first_error("kernel([](Var<int> n) { bool flag = true; Var<float> x = flag ? n : 1.5f; });"),
      {"different types"});
}

TEST_CASE("what a kernel cannot follow of a program's own types is refused") {
  const std::string types =
      "#include <kiln/algorithm.hpp>\n"
      "enum Rank { high, low }; bool operator<(Rank a, Rank b) { return +a > +b; }"
      "struct Fixed { int raw; operator float() const { return raw / 256.0f; } };"
      "KILN_STRUCT(Fixed, raw);";
  check_contains(first_error("sort(zeros<Rank>(4));", types), {"its own operator<"});
  check_contains(first_error("kernel([](Var<Fixed> x) { cast<float>(x); });", types),
                 {"conversion is host code"});
}
