// Misuse of vectors and matrices fails to compile, and the first error says what to do.
#include "support/programs.hpp"
#include "support/testing.hpp"

using namespace testing;

namespace {

const std::string linalg = "#include <kiln/linalg.hpp>\n";

std::string in_kernel(const std::string& body) {
  return "kernel([](Span<Vec<float, 3>, 2> g, Var<Vec<float, 3>> v, Var<Vec<int, 2>> c) { " + body +
         " });";
}

/// For what needs the matrices `wide` and `square`, whose entries are floats, and `whole`.
const std::string matrices =
    "Var<Mat<float, 2, 3>> wide; Var<Mat<float, 3, 3>> square; Var<Mat<int, 3, 3>> whole;";

void check_refused(const std::string& body, std::string_view advice,
                   const std::string& globals = linalg) {
  CAPTURE(body);
  const std::string error = first_error(in_kernel(body), globals);
  check_contains(error, {advice});
  CHECK(error.size() < 250);
}

}  // namespace

TEST_CASE("vectors must fit each other") {
  check_refused("min(v, c);", "differ in length");
  check_refused("dot(v, 2);", "two vectors of one length");
  check_refused("cross(v, c);", "two vectors of 3 lanes");
  check_refused("c *= 0.5f;", "v = cast<T>(v * x)");
  check_refused("atomic_add(g(c), c);", "as long as the element");
  check_refused("g(cast<int>(v));", "one lane for each axis");
  check_refused("g(c * 0.5f);", "cast<int>");
}

TEST_CASE("matrices must have the shape and the type that algebra needs") {
  check_refused(matrices + "square * wide;", "as many columns as b has rows");
  check_refused(matrices + "square + 1;", "identity()");
  check_refused(matrices + "v / square;", "solve(m, v)");
  check_refused(matrices + "inverse(wide);", "need a square");
  check_refused(matrices + "solve(square, c);", "a lane for each row");
  check_refused(matrices + "svd(whole);", "cast<Mat<float, 3, 3>>(m)");
  check_refused("svd(Mat<float, 4, 4>{});", "up to 3 x 3");
  check_refused("Mat<Var<float>, 2, 2> m;", "write Var<Mat<");
}

TEST_CASE("without the header, its names are free, and errors name it") {
  CHECK(first_error("Mat{}; return void(dot + svd);", "struct Mat {}; int dot, svd;").empty());
  check_refused("cast<int>(v);", "#include <kiln/linalg.hpp>", "");
  check_refused("atomic_add(g(c), v);", "#include <kiln/linalg.hpp>", "");
}

TEST_CASE("a user's function that must convert every host operand makes the call an error") {
  const std::string own = linalg +
                          "using F2 = Vec<float, 2>; float dot(const Var<F2>&, const Var<F2>&);"
                          "namespace { struct Own { Own(Mat<int, 2, 2>); }; int trace(Own); }";
  check_refused("dot(F2{}, F2{});", "Write ::dot for yours, or kiln::dot", own);
  check_refused("trace(Mat<int, 2, 2>{});", "your own trace", own);
  CHECK(first_error("kiln::dot(F2{}, F2{}); dot(Vec<int, 3>{}, Vec<int, 3>{});", own).empty());
}

TEST_CASE("a user's function that needs a conversion is not passed over in silence") {
  const TemporaryFolder folder;
  const std::string own =
      "using namespace kiln; using F3 = Vec<float, 3>;"
      "void lerp(Var<F3>, Var<F3>, Var<float>); void max(Var<F3>, Var<F3>);";
  for (const char* call : {"lerp(v, v, 0.5f);", "max(F3{}, v);"}) {
    const std::string source = linalg + own + "void use() {" + in_kernel(call) + "}";
    // An error from clang, and a warning from g++.
    const Words flags{"-DKILN_COMPILED", "-fsyntax-only", folder.write("own.cpp", source)};
    Words command = compile_command();
    command.insert(command.end(), flags.begin(), flags.end());
    check_contains(run_command(command, {"LC_ALL=C"}).output, {"ambiguous"});
  }
}
