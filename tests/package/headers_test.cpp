// The public headers compile alone and together, with and without the toolkit, and under nvcc.
#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "package/commands.hpp"
#include "support/testing.hpp"

using namespace testing;
namespace fs = std::filesystem;

namespace {

const Words strict{"-Wall", "-Wextra", "-Wconversion", "-Werror"};

Words library_folders() {
  Words flags;
  for (const char* folder : {KILN_TEST_MPI_INCLUDE, KILN_TEST_NCCL_INCLUDE, KILN_TEST_JSON_INCLUDE,
                             KILN_TEST_EIGEN_INCLUDE, KILN_TEST_GLM_INCLUDE, KILN_TEST_CUDA_INCLUDE,
                             KILN_TEST_CUDA_INCLUDE "/cccl"}) {
    if (fs::is_directory(folder) && !fs::equivalent(folder, "/usr/include"))
      flags = flags + Words{"-isystem", folder};
  }
  return flags + Words{"-DOMPI_SKIP_MPICXX", "-DMPICH_SKIP_MPICXX"};
}

bool has_header(const std::string& name) {
  const TemporaryFolder folder;
  const std::string source = folder.write("probe.cpp", "#include <" + name + ">\n");
  return run_command(compile_command() + library_folders() + Words{"-M", source}).succeeded;
}

/// An `#include` for each public header, but those whose library is missing or is in `left_out`.
Words includes(Words left_out = {}) {
  static const Words missing = [] {
    Words names;
    for (const auto& [name, header] :
         {std::pair("dlpack", "dlpack/dlpack.h"), std::pair("mdspan", "cuda/std/mdspan"),
          std::pair("thrust", "thrust/version.h"), std::pair("mpi", "mpi.h"),
          std::pair("nccl", "nccl.h"), std::pair("eigen", "Eigen/Core"),
          std::pair("glm", "glm/glm.hpp")}) {
      if (!has_header(header)) names.emplace_back(name);
    }
    return names;
  }();
  left_out = left_out + missing + Words{"implementation"};  // Only one file may include that.
  Words lines;
  for (const std::string folder : {"kiln/", "kiln/interop/"}) {
    for (const auto& entry : fs::directory_iterator(fs::path(source_root) / "include" / folder)) {
      if (entry.is_directory() || std::ranges::count(left_out, entry.path().stem().string()) > 0)
        continue;
      lines.push_back("#include <" + folder + entry.path().filename().string() + ">\n");
    }
  }
  std::ranges::sort(lines);
  REQUIRE(std::ranges::count(lines, "#include <kiln/kiln.hpp>\n") == 1);
  return lines;
}

std::string joined(const Words& lines) {
  std::string text;
  for (const std::string& line : lines) text += line;
  return text;
}

/// Links each object twice into one program, as if two source files had been compiled to it.
void link_twice(const TemporaryFolder& folder, const Words& objects, const Words& libraries = {}) {
  output_of(compile_command() + objects + objects + libraries +
            Words{folder.write("main.cpp", "int main() {}\n"), "-o", folder.path() + "/program"});
}

}  // namespace

TEST_CASE("each public header compiles alone, and two files that include it link") {
  const TemporaryFolder folder;
  Words objects;
  for (const std::string& line : includes()) {
    INFO(line);
    objects.push_back(folder.path() + "/" + std::to_string(objects.size()) + ".o");
    output_of(compile_command() + library_folders() + strict +
              Words{"-DKILN_COMPILED", "-c", folder.write("one.cpp", line), "-o", objects.back()});
  }
  link_twice(folder, objects, {KILN_TEST_LIBRARY});
}

TEST_CASE("two header-only files that include every header link, even without the toolkit") {
  const TemporaryFolder folder;
  // The names of <kiln/any.hpp> have namesakes in `detail`, which the other headers must still
  // find.
  const std::string source = folder.write(
      "all.cpp", "#include <kiln/any.hpp>\n" + joined(includes({"mdspan", "thrust", "nccl"})));
  output_of(compile_command() + library_folders() + strict +
            Words{"-DKILN_NO_CUDA", "-c", source, "-o", source + ".o"});
  link_twice(folder, {source + ".o"});
}

TEST_CASE("<kiln/algorithm.hpp> leaves the names of <kiln/tile.hpp> to the user") {
  // Header-only, it includes all that it does with KILN_COMPILED, and the kernels too.
  std::string source = "#include <kiln/algorithm.hpp>\nusing namespace kiln;\n";
  for (const char* name :
       {"SharedTile",     "SharedTiles",  "shared_tile",     "copy_async",      "commit_copies",
        "wait_copies",    "FragmentA",    "FragmentB",       "FragmentC",       "mma",
        "Barrier",        "Barriers",     "Pipeline",        "PipelineOptions", "cluster_size",
        "cluster_sync",   "TensorMap",    "fits_tensor_map", "tma_load",        "tma_store",
        "warpgroup_size", "warpgroup_mma"})
    kiln::detail::append(source, {"int ", name, " = sizeof ", name, ";\n"});
  const TemporaryFolder folder;
  output_of(compile_command() + Words{"-fsyntax-only", folder.write("own_names.cpp", source)});
}

TEST_CASE("a .cu file includes kiln, beside a kernel of its own" *
          doctest::skip(!fs::exists(KILN_TEST_NVCC) || contains(KILN_TEST_CXX_FLAGS, "sanitize"))) {
  const TemporaryFolder folder;
  const std::string source = folder.write(
      "program.cu",
      "#include <saxpy.cpp>\n"
      "struct Field { int a; };\nKILN_STRUCT(Field, a);\n"
      "struct Node { Field field; };\nKILN_STRUCT(Node, field);\n"
      "bool is_hopper(kiln::Arch arch) { return arch == kiln::Arch{90}; }\n"
      "__global__ void clip(float2* x) { x[threadIdx.x].y = min(sqrtf(x->x), 0.5f); }\n");
  const std::string program = folder.path() + "/program";
  // Header-only, nvcc takes two minutes.
  const Words library = std::getenv("KILN_TEST_FULL") != nullptr
                            ? Words{}
                            : Words{"-DKILN_COMPILED", KILN_TEST_LIBRARY};
  CHECK(output_of(Words{KILN_TEST_NVCC, "-std=c++20", "-I" + source_root + "/include",
                        "-I" + source_root + "/examples", "-I" KILN_TEST_BOOST_INCLUDE, source,
                        "-o", program} +
                  library) == "");
  check_contains(output_of({program}), {"2 4 6"});
}
