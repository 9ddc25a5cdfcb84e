// The public headers compile alone and together, with and without the toolkit, and under nvcc.
#include <algorithm>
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
                             KILN_TEST_CUDA_INCLUDE, KILN_TEST_CUDA_INCLUDE "/cccl"}) {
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
          std::pair("nccl", "nccl.h")}) {
      if (!has_header(header)) names.emplace_back(name);
    }
    return names;
  }();
  left_out = left_out + missing;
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

}  // namespace

TEST_CASE("each public header compiles alone") {
  const TemporaryFolder folder;
  for (const std::string& line : includes()) {
    INFO(line);
    output_of(compile_command() + library_folders() + strict +
              Words{"-DKILN_COMPILED", "-fsyntax-only", folder.write("alone.cpp", line)});
  }
}

TEST_CASE("the headers compile without the toolkit, in the opposite order") {
  const TemporaryFolder folder;
  Words lines = includes({"mdspan", "thrust", "nccl"});
  std::ranges::reverse(lines);
  output_of(compile_command() + library_folders() + strict +
            Words{"-DKILN_NO_CUDA", "-fsyntax-only", folder.write("all.cpp", joined(lines))});
}

TEST_CASE("two files that include every header link") {
  const TemporaryFolder folder;
  const std::string first = folder.path() + "/first.o";
  const std::string second = folder.path() + "/second.o";
  output_of(compile_command() + library_folders() + strict +
            Words{"-c", folder.write("all.cpp", joined(includes())), "-o", first});
  fs::copy(first, second);
  const std::string program = folder.path() + "/program";
  output_of(compile_command() +
            Words{folder.write("main.cpp", "int main() {}\n"), first, second, "-o", program});
  output_of({program});
}

TEST_CASE("a .cu file includes kiln, beside a kernel of its own" *
          doctest::skip(!fs::exists(KILN_TEST_NVCC))) {
  const TemporaryFolder folder;
  const std::string source = folder.write(
      "program.cu",
      "#include <saxpy.cpp>\n"
      "struct Field { int a; };\nKILN_STRUCT(Field, a);\n"
      "struct Node { Field field; };\nKILN_STRUCT(Node, field);\n"
      "__global__ void clip(float2* x) { x[threadIdx.x].y = min(sqrtf(x->x), 0.5f); }\n");
  const std::string program = folder.path() + "/program";
  CHECK(output_of({KILN_TEST_NVCC, "-std=c++20", "-I" + source_root + "/include",
                   "-I" + source_root + "/examples", "-I" KILN_TEST_BOOST_INCLUDE, source, "-o",
                   program}) == "");
  check_contains(output_of({program}), {"2 4 6"});
}
