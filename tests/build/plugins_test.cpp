// Two plugins give the same names to different types, and kiln keeps them apart.
#include <sstream>

#include <kiln/core/os/subprocess.hpp>

#include "support/programs.hpp"
#include "support/testing.hpp"

using namespace testing;

namespace {

// In the two builds, `Params` has one size and one list of field names.
const std::string plugin_source = R"(
  #include <cstdio>
  #include <kiln/algorithm.hpp>
  using namespace kiln;

  struct Params { NUMBER gain, bias; };
  KILN_STRUCT(Params, gain, bias);
  struct Outer { Params inner[2]; };
  KILN_STRUCT(Outer, inner);
  enum class Mode : MODE { last = MODE(-1) };
  enum class Flags { a = 1, b = 2 };
  inline Flags operator|(Flags x, Flags y) { return Flags(int(x) FLAG_OPERATOR int(y)); }

  // Not static, so that its lambdas have the same names in both plugins.
  inline void compute() {
    auto params = full(Params{NUMBER(2.5), 1}, 2);
    auto out = zeros<double>(4);
    const auto twice = device_function([](Var<Params> p) { return p.gain * 2; });
    const auto generic = kernel([&](auto p, auto outer, auto mode, auto o) {
      o[0] = twice(p[1]) + p[0].bias;
      o[1] = outer.inner[1].gain;
      o[2] = cast<double>(cast<MODE>(mode));
    });
    generic({1, 1}, params, Outer{{{}, {NUMBER(7.5), 0}}}, Mode::last, out);
    parallel_for(1, [](auto, auto o) { o[3] = Params{NUMBER(4.5), 0}.gain; }, out);
    for (const double value : to_host(out)) std::printf("%g ", value);
    try {
      kernel([](Var<Flags> x) { x = x | Flags::b; });
      std::puts("plain");
    } catch (const TraceError&) {
      std::puts("refused");
    }
  }
  extern "C" void run() { compute(); }
)";

const std::string host_source = R"(
  #include <dlfcn.h>
  #include <cstdio>
  int main(int count, char** paths) {
    for (int k = 1; k < count; ++k) {
      void* plugin = dlopen(paths[k], RTLD_NOW | RTLD_LOCAL);
      if (plugin == nullptr) return std::puts(dlerror());
      ((void (*)())dlsym(plugin, "run"))();
      dlclose(plugin);
    }
  })";

std::string build(const TemporaryFolder& folder, const std::string& name, const std::string& source,
                  const Words& flags) {
  const std::string path = folder.path() + "/" + name;
  Words command = compile_command();
  command.insert(command.end(),
                 {"-Wall", "-Werror", folder.write(name + ".cpp", source), "-o", path});
  command.insert(command.end(), flags.begin(), flags.end());
  const Outcome outcome = run_command(command);
  REQUIRE_MESSAGE(outcome.succeeded, outcome.output);
  return path;
}

}  // namespace

TEST_CASE("plugins that give one name to different types each compute with their own") {
  const TemporaryFolder folder;
  const auto plugin = [&](const char* name, Words flags) {
    flags.insert(flags.end(), {"-shared", "-fPIC", "-DKILN_COMPILED", KILN_TEST_LIBRARY});
    return build(folder, name, plugin_source, flags);
  };
  const std::string first = plugin("first.so", {"-DNUMBER=int", "-DMODE=int", "-DFLAG_OPERATOR=|"});
  const std::string second =
      plugin("second.so", {"-DNUMBER=float", "-DMODE=uint8_t", "-DFLAG_OPERATOR=*"});
  const std::string host = build(folder, "host", host_source, {"-ldl"});
  const std::string of_first = "5 7 -1 4 plain\n", of_second = "6 7.5 255 4.5 refused\n";
  check_contains(run_command({host, first, second, first}).output,
                 {of_first + of_second + of_first});
  check_contains(run_command({host, second, first}).output, {of_second + of_first});

  // The loader makes a symbol with the binding UNIQUE one thing in the process.
  if (kiln::detail::find_program("readelf").empty()) return;
  const Outcome symbols = run_command({"readelf", "--dyn-syms", "--wide", "--demangle", first});
  REQUIRE(contains(symbols.output, "Params"));
  std::string shared;
  std::istringstream lines(symbols.output);
  for (std::string line; std::getline(lines, line);) {
    for (const char* name : {"Params", "Outer", "Mode>", "Mode,", "Flags", "compute"}) {
      if (contains(line, " UNIQUE ") && contains(line, name)) shared += line + "\n";
    }
  }
  CHECK(shared == "");
}
