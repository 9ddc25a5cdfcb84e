// A bundle's bytes are read as they were written, or refused.
#include <filesystem>

#include <kiln/bundle.hpp>
#include <kiln/runtime/bundle/reader.hpp>

#include "bundle/bundling.hpp"

using namespace testing;
using namespace kiln;
using detail::Bundle;
using detail::BundleEntry;
using detail::BundleHeader;

namespace {

BundleEntry entry_for(const std::string& target, const std::string& key, const std::string& image) {
  return {target, "a kernel", {key}, {image, {}, {.registers = 7}}};
}

const std::string sample = detail::encode_bundle(
    {"sm_90", "x86-64 avx2 avx512f", "x86-64 avx2"},
    {entry_for("sm_90", "key", "cubin"), entry_for("x86-64 avx2 avx512f", "key", "wide"),
     entry_for("x86-64 avx2", "key", "narrow")});

void load(const std::string& bytes) { load_bundle(std::as_bytes(std::span(bytes))); }

std::string with_version(std::uint32_t version) {
  return std::string(sample).replace(offsetof(BundleHeader, version), sizeof version,
                                     detail::bytes_of(version));
}

}  // namespace

TEST_CASE("a device gets the best entry that it can run") {
  const Bundle bundle(sample, {});
  const auto image = [&](const char* own, const char* key = "key") {
    const auto found = bundle.find(own, {key});
    return found ? found->binary.image : "none";
  };
  CHECK(image("sm_90") == "cubin");
  CHECK(bundle.find("sm_90", {"key"})->binary.resources.registers == 7);
  CHECK(image("sm_90", "another key") == "none");
  CHECK(image("sm_80") == "none");
  CHECK(image("x86-64 fma avx2 avx512f") == "wide");
  CHECK(image("x86-64 fma avx2") == "narrow");
  CHECK(image("x86-64 avx") == "none");
  CHECK(image("aarch64") == "none");
}

TEST_CASE("no cut, changed or lengthened bundle is loaded") {
  const std::string place = "the bundle from " __FILE__ ":";
  for (std::size_t at = 0; at < sample.size(); ++at) {
    INFO("byte ", at);
    check_throws<CompileError>([&] { load(sample.substr(0, at)); }, {place, "is cut short"});
    std::string changed = sample;
    changed[at] ^= 16;
    check_throws<CompileError>([&] { load(changed); }, {place});
  }
  check_throws<CompileError>([&] { load(sample + "\n"); }, {"is damaged", "past its end"});
  check_throws<CompileError>([&] { load(detail::replace_all(sample, "cubin", "Cubin")); },
                             {"is damaged", "fails its checksum"});
  check_throws<CompileError>([&] { load(with_version(2)); }, {"newer kiln", "version 2"});
  check_throws<CompileError>([&] { load(with_version(0)); }, {"older kiln"});
}

TEST_CASE("a file that is no bundle is refused by name") {
  const TemporaryFolder folder;
  const std::string text = folder.write("notes.txt", "some text, of more than a few bytes");
  check_throws<CompileError>([&] { load_bundle(text); }, {text, "another file"});
  check_throws<CompileError>([&] { load_bundle(folder.path()); }, {"not a plain file"});
  check_throws<CompileError>([&] { load_bundle(KILN_TEST_TOOL); }, {"no section .kiln_bundle"});
}

TEST_CASE("a program's bundle is found even if the names of its sections end the file") {
  struct {
    Elf64_Ehdr file{};
    Elf64_Shdr sections[2]{};
  } headers;
  const std::string names = std::string(Bundle::section) + '\0' + ".names" + '\0';
  std::memcpy(headers.file.e_ident, ELFMAG, SELFMAG);
  headers.file.e_shoff = sizeof headers.file;
  headers.file.e_shentsize = sizeof(Elf64_Shdr);
  headers.file.e_shnum = 2;
  headers.file.e_shstrndx = 1;
  headers.sections[0].sh_offset = sizeof headers;
  headers.sections[0].sh_size = sample.size();
  headers.sections[1].sh_name = Bundle::section.size() + 1;
  headers.sections[1].sh_offset = sizeof headers + sample.size();
  headers.sections[1].sh_size = names.size();
  const TemporaryFolder folder;
  const Bundle bundle(
      folder.write("program", std::string(detail::bytes_of(headers)) + sample + names));
  CHECK(bundle.find("sm_90", {"key"}));
}

TEST_CASE("a large bundle's entries are checked as they are read, even if the file changes") {
  const TemporaryFolder folder;
  const std::string whole =
      detail::encode_bundle({"sm_90"}, {entry_for("sm_90", "small", "cubin"),
                                        entry_for("sm_90", "large", std::string(5 << 20, 'x'))});
  const std::string path = folder.write("large.kiln", whole);
  const Bundle bundle(path);
  CHECK(bundle.find("sm_90", {"large"}));

  folder.write("large.kiln", detail::replace_all(whole, "cubin", "Cubin"));
  check_throws<CompileError>([&] { bundle.find("sm_90", {"small"}); }, {path, "is damaged"});
  std::filesystem::resize_file(path, 1000);
  check_throws<CompileError>([&] { bundle.find("sm_90", {"large"}); }, {path, "cut short"});
}

TEST_CASE("a kernel that was missing is found in a bundle that is loaded later") {
  const Project project;
  const std::string program = build_program(project.folder, R"(
    #include <cstdio>
    #include <kiln/bundle.hpp>
    #include <kiln/core/os/files.hpp>
    #include <kiln/kiln.hpp>
    using namespace kiln;
    int main(int argc, char** argv) {
      const auto twice = kernel([](Span<int> x) { x[0] *= 2; });
      auto x = to_device<int>({21});
      for (const char* path : std::span(argv + 1, argv + argc)) try {
        load_bundle(std::as_bytes(std::span<const char>(detail::read_file(path).value_or(""))));
        twice({1, 1}, x);
        std::printf("%d\n", x[0].item());
      } catch (const CompileError&) {
        std::puts("missing");
      }
    })");
  output_of({KILN_TEST_TOOL, "bundle", "--arch=cpu", "-o", project.path, program, project.path});
  CHECK(output_of({program, project.folder.write("other.kiln", sample), project.path},
                  {"KILN_DEVICE=cpu", "KILN_COMPILE=never"}) == "missing\n42\n");
}
