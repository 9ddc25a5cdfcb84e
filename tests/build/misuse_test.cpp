// Misuse fails to compile, and the first error is short and says what to do.
#include "support/programs.hpp"
#include "support/testing.hpp"

using namespace testing;

namespace {

void check_refused(const std::string& statements, std::string_view advice) {
  CAPTURE(statements);
  const std::string error = first_error(statements);
  check_contains(error, {advice});
  CHECK(error.size() < 400);
}

std::string in_kernel(const std::string& body) {
  return "kernel([](Span<const float> x, Span<float> y, Var<int> n) { " + body + " });";
}

std::string launched_with(const std::string& arguments) {
  return "auto v = zeros<float>(4); kernel([](Var<int>, Span<float>) {})({1, 1}, " + arguments +
         ");";
}

}  // namespace

TEST_CASE("the frames of these tests compile") {
  CHECK(first_error(in_kernel("y[n] = x[n];") + launched_with("1, v")).empty());
}

TEST_CASE("host control flow cannot test a kernel value") {
  check_refused(in_kernel("if (x[0] > 0) y[0] = 1;"), "to 'bool'");
  check_refused(in_kernel("while_(n > 0, [&] { --n; });"), "must be a lambda");
  check_refused(in_kernel("if_(n > 0, [&] { return n; });"), "must return nothing");
  check_refused(in_kernel("bool flag = true; y[0] = flag ? n : 1.5f;"), "different types");
}

TEST_CASE("a const span cannot be written") {
  check_refused(in_kernel("x[0] = 1;"), "not Span<const T>");
  check_refused(in_kernel("x[0] += y[0];"), "not Span<const T>");
}

TEST_CASE("assigning to a slice is refused, since it would write nothing") {
  check_refused(in_kernel("y.slice(0, 2) = y;"), "m[i].copy_from(span)");
  check_refused("auto m = zeros<int>(2, 2); m[0] = m[1];", "copy(m[i], from)");
}

TEST_CASE("operators refuse what C++ would, and what it gets wrong") {
  check_refused(in_kernel("y[0] = x[0] % 2;"), "use fmod");
  check_refused(in_kernel("y[0] = ~(n > 0);"), "Use !");
  check_refused(in_kernel("y[x[0]] = 1;"), "index must be an integer");
  check_refused(in_kernel("y(0, 1) = 1;"), "one index for each axis");
}

TEST_CASE("element and parameter types are checked") {
  check_refused(in_kernel("shared<std::string>(10);"), "cannot hold this element type");
  check_refused("kernel([](float) {});", "Write Var<float>");
}

TEST_CASE("arguments are checked against parameters") {
  check_refused(launched_with("1"), "wrong number of arguments");
  check_refused(launched_with("1.5, v"), "integer parameter");
  check_refused(launched_with("1, zeros<double>(4)"), "element type");
  check_refused(launched_with("1, zeros<float>(2, 2)"), "rank");
  check_refused(launched_with("1, std::vector<float>(4)"), "to_device");
}

TEST_CASE("what a kernel cannot follow of a program's own types is refused") {
  const std::string types =
      "#include <kiln/algorithm.hpp>\n"
      "enum Rank { high, low }; bool operator<(Rank a, Rank b) { return +a > +b; }"
      "struct Fixed { int raw; operator float() const { return raw / 256.0f; } };"
      "KILN_STRUCT(Fixed, raw);";
  check_contains(first_error("sort(zeros<Rank>(4));", types), {"its own operator<"});
  check_contains(first_error(in_kernel("y[0] = cast<float>(Var<Fixed>{n});"), types),
                 {"conversion is host code"});
}

TEST_CASE("a device function cannot return a reference") {
  check_refused(in_kernel("device_function([](Span<float> s) -> auto& { return s[0]; })(y) = 1;"),
                "cannot return a reference");
}
