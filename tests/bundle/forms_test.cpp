// A bundle that is made at one small size serves every other size and layout, with no compiler.
#include "bundle/bundling.hpp"

using namespace testing;

namespace {

const Words all_parts{"kernel",   "loop",       "rows",   "reshape",    "null",  "scatter",
                      "random",   "tiles",      "linked", "sort",       "top_k", "matmul",
                      "epilogue", "reductions", "scans",  "selections", "axes"};
const Words layouts{"dense", "shifted", "strided", "transposed", "reversed"};

void check_sizes(const Project& project, const Words& sizes, const Words& parts,
                 const Words& variables) {
  for (const std::string& size : sizes) {
    for (const std::string& layout : layouts) {
      const Outcome run = project.run(Words{size, layout} + parts, bare_machine + variables);
      INFO(size, " ", layout, ": ", run.output);
      CHECK(run.succeeded);
      CHECK(run.output.ends_with("compiles=0\n"));
      CHECK(!contains(run.output, "warning"));
    }
  }
}

}  // namespace

TEST_CASE("a cpu bundle runs at any size and layout, with no compiler and nowhere to write") {
  const Project project;
  project.require_made("cpu", Words{"12", "dense"} + all_parts);
  check_sizes(project, {"12", "1", "97", "1000", "40001"}, all_parts, {"KILN_DEVICE=cpu"});
}

TEST_CASE("the general plans for a GPU are right, as the CPU device simulates them" * needs_cpu()) {
  const Project project;
  const Words simulated{"KILN_DEVICE=cpu", "KILN_SIMULATE=1"};
  project.require_made("cpu", Words{"12", "dense"} + all_parts,
                       simulated + Words{"KILN_CXX=" KILN_TEST_QUICK_CXX});
  check_sizes(project, {"1", "1000", "9001"}, all_parts, simulated);
}

TEST_CASE("a bundle that is made with no GPU has all that a GPU's driver is asked to load") {
  const Project project;
  const std::string driver = project.folder.path() + "/libcuda.so.1";
  output_of(compile_command() + Words{source_root + "/tests/faults/stand_in_driver.cpp", "-shared",
                                      "-fPIC", "-o", driver});
  project.require_made("86", Words{"12", "strided"} + all_parts);
  check_sizes(project, {"1", "301"}, all_parts,
              {"KILN_DEVICE=cuda", "UNCHECKED=1", "LD_LIBRARY_PATH=" + project.folder.path()});
}

TEST_CASE("a bundle that is made with no GPU runs on one at any size and layout, without NVRTC" *
          needs_gpu()) {
  const Project project;
  project.require_made(std::to_string(kiln::Device::current().arch().sm),
                       Words{"12", "dense"} + all_parts);
  check_sizes(project, {"12", "1", "97", "4096", "300001"}, all_parts, {"KILN_DEVICE=cuda"});
}

TEST_CASE("what ran needs no compiling, and a compiler that is present makes the other forms") {
  const Project project;
  const Words parts{"kernel", "loop", "tiles", "linked", "axes"};
  const Words uncached{"KILN_CACHE_BYTES=0", "KILN_LOG=compile"};
  const kiln::Device device = kiln::Device::current();
  project.require_made(device.is_gpu() ? std::to_string(device.arch().sm) : "cpu",
                       Words{"12", "dense"} + parts);
  check_contains(project.run(Words{"12", "dense"} + parts, uncached).output,
                 {"from a bundle", "compiles=0"});
  check_contains(project.run({"13", "dense", "kernel"}, uncached).output,
                 {"compiled kernel \"add\"", "compiles=1\n"});
  check_contains(
      project.run({"13", "dense", "kernel"}, uncached + Words{"KILN_COMPILE=never"}).output,
      {"compiles=0"});
}

TEST_CASE("a loop that is launched in parts runs each iteration once") {
  const Project project;
  const Words large{"4194250", "dense", "parts"};
  project.require_made("cpu", large);
  for (const Words& arguments : {large, Words{"4194300", "dense", "parts"}})
    CHECK(project.run(arguments, bare_machine + Words{"KILN_DEVICE=cpu"}).output == "compiles=0\n");
}

TEST_CASE("a sort is bundled whatever its size, and its rehearsal takes no memory") {
  const Project project;
  project.require_made("cpu", {"1", "dense", "sort"});
  check_sizes(project, {"5000"}, {"sort"}, {"KILN_DEVICE=cpu"});
  // Were each of its rows of 5 sorted by tiles, they would take over 600 MB.
  output_of({"sh", "-c", R"(ulimit -d 500000; exec "$@")", "sh", KILN_TEST_TOOL, "bundle",
             "--arch=86", "-o", project.path, KILN_TEST_WORKLOAD, "330000", "dense", "sort"},
            {"KILN_DEVICE=cpu"});
}
