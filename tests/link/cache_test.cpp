// A linked kernel is compiled again whenever anything that its compiler can read has changed.
#include <filesystem>

#include <kiln/backend/cuda/toolkit_files.hpp>
#include <kiln/link.hpp>

#include "support/programs.hpp"
#include "support/testing.hpp"

using namespace kiln;
using namespace testing;

namespace {

const std::string gain_source = "\nextern \"C\" __device__ int gain() { return GAIN; }\n";

std::string definition(int gain) { return "#define GAIN " + std::to_string(gain) + "\n"; }

auto gain_kernel(const Linkable& code) {
  const auto gain = external_function<int()>("gain", {code});
  return kernel([=](Span<int> x) { x[0] = gain(); });
}

int run_gain(const Linkable& code) {
  auto x = zeros<int>(1);
  gain_kernel(code)({1, 1}, x);
  return to_host(x)[0];
}

/// On the current device, and in a GPU's code whichever that device is.
void check_gain(const Linkable& code, int expected) {
  CHECK(run_gain(code) == expected);
  check_contains(gain_kernel(code).compile(Arch{90}).ptx(),
                 {", " + std::to_string(expected) + ";"});
}

}  // namespace

TEST_CASE("the cache goes by content, with headers and defines") {
  const TemporaryFolder cache, headers;
  const ScopedVariable cache_folder("KILN_CACHE_DIR", cache.path());
  const WithoutCrossCheck counted;
  const auto check = [&](int gain, int extra) {
    const TemporaryFolder folder;
    headers.write("far.h", "#define GAIN (" + std::to_string(gain) + " + EXTRA)");
    folder.write("near.h", "#pragma once\n#include \"near.h\"\n  #  include <far.h>\n");
    check_gain({folder.write("gain.cu", "#include \"near.h\"" + gain_source),
                {.include_paths = {headers.path()}, .defines = {"EXTRA=" + std::to_string(extra)}}},
               gain + extra);
  };
  check(300, 0);
  const auto each = cache.files().size();
  const auto before = cache_stats().compiles;
  check(300, 0);
  CHECK(cache_stats().compiles == before);
  check(400, 0);
  check(400, 1);
  CHECK(cache.files().size() == 3 * each);
}

TEST_CASE("an edited header is seen, however it is included") {
  const TemporaryFolder folder;
  int gain = 1000;
  for (const std::string& directive : Words{
           "/* tuning */ #include \"gain.h\"", "#inc\\\nlude \"gain.h\"",
           "#define NAME \"gain.h\"\n#include NAME", "#include \"" + folder.path() + "/gain.h\""}) {
    CAPTURE(directive);
    const Linkable code = folder.write("gain.cu", directive + gain_source);
    for (int edit = 0; edit < 2; ++edit) {
      folder.write("gain.h", definition(++gain));
      check_gain(code, gain);
    }
  }
}

TEST_CASE("a header that appears or goes is seen") {
  const TemporaryFolder folder, fallback;
  fallback.write("gain.h", definition(2001));
  const Linkable code(folder.write("gain.cu", R"(
    #if __has_include("fast.h")
    #define GAIN 2003
    #else
    #include "gain.h"
    #endif)" + gain_source),
                      {.include_paths = {fallback.path()}});
  check_gain(code, 2001);
  folder.write("gain.h", definition(2002));
  check_gain(code, 2002);
  const std::string marker = folder.write("fast.h", "");
  check_gain(code, 2003);
  std::filesystem::remove(marker);
  check_gain(code, 2002);
}

TEST_CASE("an edited header on CPATH is seen" * needs_cpu()) {
  const TemporaryFolder folder;
  const ScopedVariable search("CPATH", folder.path());
  const WithoutCrossCheck nvrtc_ignores_it;
  for (const int gain : {3001, 3002}) {
    folder.write("gain.h", definition(gain));
    CHECK(run_gain(Linkable::from_memory(CodeKind::cu, "#include <gain.h>" + gain_source)) == gain);
  }
}

TEST_CASE("an edited header in the toolkit's folder is seen") {
  namespace fs = std::filesystem;
  const TemporaryFolder toolkit;
  const fs::path root = toolkit.path(), real = detail::toolkit_include_folder();
  fs::create_directory(root / "include");
  for (const auto& entry : fs::directory_iterator(real))
    fs::create_symlink(entry, root / "include" / entry.path().filename());
  for (const char* libraries : {"lib", "lib64"})
    fs::create_symlink(real.parent_path() / libraries, root / libraries);
  const ScopedVariable home("CUDA_HOME", toolkit.path());
  for (const int gain : {4001, 4002}) {
    toolkit.write("include/gain.h", definition(gain));
    check_gain(Linkable::from_memory(CodeKind::cu, "#include <gain.h>" + gain_source), gain);
  }
}

TEST_CASE("a header that only a flag names is seen") {
  const TemporaryFolder folder;
  for (const int gain : {5001, 5002}) {
    const Linkable code = Linkable::from_memory(
        CodeKind::cu, gain_source,
        {.nvrtc_flags = {"--pre-include=" + folder.write("gain.h", definition(gain))}});
    check_contains(gain_kernel(code).compile(Arch{90}).ptx(), {", " + std::to_string(gain) + ";"});
  }
}
