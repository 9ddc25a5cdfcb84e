// Other projects use kiln in each way that it can be had, all under paths with spaces.
#include <filesystem>

#include <kiln/core/os/files.hpp>

#include "package/commands.hpp"
#include "support/testing.hpp"

using namespace testing;
namespace fs = std::filesystem;

namespace {

const std::string saxpy = source_root + "/examples/saxpy.cpp";
const std::string toolkit = "-DCUDAToolkit_ROOT=" KILN_TEST_CUDA_ROOT;

std::string configure(const std::string& source, const std::string& build, const Words& options) {
  return output_of(Words{KILN_TEST_CMAKE, "-S", source, "-B", build, "-G", KILN_TEST_GENERATOR,
                         "-DCMAKE_CXX_COMPILER=" KILN_TEST_CXX,
                         "-DBoost_ROOT=" KILN_TEST_BOOST_INCLUDE} +
                   options);
}

void check_has_no_tests(const std::string& build) {
  CHECK(!contains(kiln::detail::read_file(build + "/CMakeCache.txt").value(), "DOCTEST"));
  for (const auto& entry : fs::recursive_directory_iterator(build)) {
    if (entry.path().filename() == "CTestTestfile.cmake")
      CHECK(!contains(kiln::detail::read_file(entry.path()).value(), "add_test"));
  }
}

/// Builds `source` as a project of its own, runs it, and gives what it printed.
std::string consume(const std::string& source, const Words& options) {
  const TemporaryFolder project("kiln user");
  const std::string build = project.path() + "/build";
  fs::copy(source_root + "/tests/package/consumer/CMakeLists.txt", project.path());
  fs::copy(source, project.path() + "/main.cpp");
  configure(project.path(), build, options);
  CHECK(!contains(output_of({KILN_TEST_CMAKE, "--build", build}), "kiln_"));
  check_has_no_tests(build);
  return output_of({build + "/program"}, {"KILN_DEVICE="});
}

/// CPack's archive, unpacked far from where it was made.
const std::string& unpacked() {
  static const TemporaryFolder folder("kiln archive");
  static const std::string prefix = [] {
    const TemporaryFolder packed;
    output_of({KILN_TEST_CPACK, "--config", KILN_TEST_BUILD_DIR "/CPackConfig.cmake", "-B",
               packed.path()});
    output_of({"tar", "-xf", packed.files().back(), "-C", folder.path()});
    return folder.files().at(0);
  }();
  return prefix;
}

}  // namespace

TEST_CASE("saxpy builds from the archive with find_package") {
  check_contains(consume(saxpy, {"-DCMAKE_PREFIX_PATH=" + unpacked(), "-DLINK=kiln::compiled",
                                 "-DCMAKE_CXX_FLAGS=" KILN_TEST_CXX_FLAGS, toolkit}),
                 {"2 4 6"});
}

TEST_CASE("kiln_add_bundle makes one file, which runs with no compiler after it is stripped") {
  const TemporaryFolder folder("kiln deploy");
  const std::string build = folder.path() + "/build", program = folder.path() + "/median";
  const kiln::Device device = kiln::Device::current();
  configure(source_root + "/examples/deploy", build,
            {"-DCMAKE_PREFIX_PATH=" + unpacked(), "-DCMAKE_CXX_FLAGS=" KILN_TEST_CXX_FLAGS, toolkit,
             "-DARCHS=" + (device.is_gpu() ? std::to_string(device.arch().sm) : "cpu")});
  output_of({KILN_TEST_CMAKE, "--build", build});
  output_of({"strip", build + "/median", "-o", program});
  fs::remove_all(build);
  check_contains(output_of({program, "100001"}, {"KILN_COMPILE=never"}),
                 {"median 50000", "with 0 kernels compiled"});
  check_contains(output_of({unpacked() + "/bin/kiln", "bundle", "--list", program}), {"sort"});
}

TEST_CASE("the archive has the tool and the gdb script, and no path of this build") {
  check_contains(output_of({unpacked() + "/bin/kiln", "--help"}), {"kiln info"});
  CHECK(fs::exists(unpacked() + "/share/kiln/kiln-gdb.py"));
  for (const auto& entry : fs::recursive_directory_iterator(unpacked())) {
    if (entry.path().extension() != ".cmake" && entry.path().extension() != ".pc") continue;
    const std::string text = kiln::detail::read_file(entry.path()).value();
    INFO(text);
    CHECK(!contains(text, source_root + "/include"));
    CHECK(!contains(text, KILN_TEST_BUILD_DIR "/"));
  }
}

TEST_CASE("saxpy builds from the archive with pkg-config" *
          doctest::skip(!has_program("pkg-config"))) {
  const TemporaryFolder folder;
  const std::string flags =
      output_of({"pkg-config", "--cflags", "--libs", "kiln-compiled"},
                {"PKG_CONFIG_PATH=" + unpacked() + "/" KILN_TEST_LIBDIR "/pkgconfig"});
  const std::string program = folder.path() + "/program";
  output_of({KILN_TEST_CXX, saxpy, "-o", program,
             "@" + folder.write("flags", flags + KILN_TEST_CXX_FLAGS)});
  check_contains(output_of({program}), {"2 4 6"});
}

TEST_CASE("FetchContent gives the headers and the toolkit from a git URL" *
          doctest::skip(!has_program("git"))) {
  // A new repository with the files as they are now, whether or not they came from git.
  const TemporaryFolder repository("kiln repository");
  const Words git{"git", "-C", source_root, "--git-dir=" + repository.path(), "--work-tree=."};
  const Words plain{"GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1"};
  output_of({"git", "init", "--bare", "--initial-branch=main", repository.path()}, plain);
  output_of(git + Words{"add", "CMakeLists.txt", "cmake", "include", "src", "tests"}, plain);
  output_of(git + Words{"-c", "user.name=kiln", "-c", "user.email=", "commit", "-m", "All"}, plain);
  const std::string source = repository.write("main.cpp", R"(
    #include <cstdio>
    #include <kiln/kiln.hpp>
    int main() { std::printf("%d %d", kiln::ceil_div(7, 2), CUDA_SUCCESS); })");
  CHECK(consume(source, {"-DFROM=file://" + repository.path(), "-DLINK=kiln::kiln", toolkit}) ==
        "4 0");
}

TEST_CASE("with add_subdirectory and no toolkit, kernels run on the CPU and a GPU is refused") {
  const std::string output =
      consume(source_root + "/tests/package/consumer/without_toolkit.cpp",
              {"-DFROM=" + source_root, "-DLINK=kiln::kiln", "-DKILN_NO_CUDA=ON"});
  check_contains(output, {"built without the CUDA Toolkit, so kernels run on the CPU", "sum: 6",
                          "there is no cuda:0: this program was built without the CUDA Toolkit",
                          "cannot compile for a GPU", "-DCUDAToolkit_ROOT"});
}

TEST_CASE("with BUILD_TESTING off there are no tests, and the headers install with no build") {
  const TemporaryFolder folder("kiln headers");
  const std::string build = folder.path() + "/build";
  const std::string prefix = folder.path() + "/prefix";
  configure(source_root, build, {"-DBUILD_TESTING=OFF", "-DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON"});
  check_has_no_tests(build);
  output_of({KILN_TEST_CMAKE, "--install", build, "--prefix", prefix});
  CHECK(fs::exists(prefix + "/include/kiln/kiln.hpp"));

  const Outcome asked =
      run_command({KILN_TEST_CMAKE, "-S", source_root + "/tests/package/consumer", "-B",
                   folder.path() + "/user", "-G", KILN_TEST_GENERATOR,
                   "-DCMAKE_CXX_COMPILER=" KILN_TEST_CXX, "-DCMAKE_PREFIX_PATH=" + prefix});
  CHECK(!asked.succeeded);
  check_contains(asked.output, {"This kiln has no component \"compiled\""});
}
