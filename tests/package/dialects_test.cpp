// The standard traits count `__int128` as an integer only under -std=gnu++20. kiln must not differ.
#include "support/programs.hpp"
#include "support/testing.hpp"

using namespace testing;

namespace {

/// Checks that `source` compiles in both dialects, or else gives `error` in both.
void check_dialects(const std::string& source, const std::string& error = "") {
  const TemporaryFolder folder;
  for (const char* dialect : {"-std=c++20", "-std=gnu++20"}) {
    Words command = compile_command();
    command.insert(command.end(), {dialect, "-DKILN_COMPILED", "-fsyntax-only", "-Wfatal-errors",
                                   "-idirafter", "/" KILN_TEST_MPI_INCLUDE, "-idirafter",
                                   "/" KILN_TEST_NCCL_INCLUDE, folder.write("wide.cpp", source)});
    const Outcome outcome = run_command(command);
    CHECK_MESSAGE(outcome.succeeded == error.empty(), dialect, outcome.output);
    check_contains(outcome.output, {error});
  }
}

}  // namespace

TEST_CASE("NCCL does not reduce 128-bit integers" *
          doctest::skip(!contains(KILN_TEST_NCCL_INCLUDE, "/"))) {
  check_dialects(
      "#include <kiln/interop/nccl.hpp>\n"
      "auto type = kiln::detail::nccl_type<__int128>();",
      "integers of 8, 32 or 64 bits");
}

TEST_CASE("MPI does not reduce 128-bit integers" *
          doctest::skip(!contains(KILN_TEST_MPI_INCLUDE, "/"))) {
  check_dialects(
      "#include <kiln/interop/mpi.hpp>\n"
      "void f(kiln::mpi::Communicator& c, kiln::View<__int128> x) { c.all_reduce(x, x); }",
      "integers of up to 64 bits");
}

#if __has_include(<dlpack/dlpack.h>)
TEST_CASE("DLPack has no 128-bit integers") {
  check_dialects(
      "#include <kiln/interop/dlpack.hpp>\n"
      "auto* tensor = kiln::to_dlpack(kiln::zeros<__int128>(1));",
      "DLPack has no name for this element type");
}
#endif

TEST_CASE("an IPC handle tells signed from unsigned 128-bit integers") {
  check_dialects(
      "#include <kiln/kiln.hpp>\n"
      "using kiln::detail::ipc_signature;\n"
      "static_assert(ipc_signature<__int128, 1> != ipc_signature<__uint128_t, 1>);");
}

TEST_CASE("a host index of 128 bits is refused") {
  check_dialects(
      "#include <kiln/kiln.hpp>\n"
      "void f(kiln::Span<int> x, __int128 i) { x[i] = 1; }",
      "cast<Index>");
}
