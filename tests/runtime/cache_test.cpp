#include <filesystem>
#include <random>
#include <thread>

#include <kiln/backend/cuda/nvrtc.hpp>
#include <kiln/runtime/cache/kernel_cache.hpp>

#include "support/programs.hpp"
#include "support/testing.hpp"

using namespace kiln;
using namespace testing;
namespace fs = std::filesystem;

namespace {

/// An empty cache folder, in use while this lives.
struct FreshCache {
  TemporaryFolder folder{"kiln \"cache\" é"};
  ScopedVariable variable{"KILN_CACHE_DIR", folder.path()};
  WithoutCrossCheck quiet;
};

int store_constant(int value) {
  return run({0}, [=](auto a) { a[0] = value; })[0];
}

/// Runs the kernel for `value` in a new process, which reports its counts.
std::string counts_in_child(int value, Words variables = {}) {
  variables.push_back("CONSTANT=" + std::to_string(value));
  const Outcome child = run_in_child("child: store a constant", variables);
  INFO(child.output);
  CHECK(child.succeeded);
  return child.output;
}

void in_parallel(int count, const std::function<void(int)>& work) {
  std::vector<std::thread> threads;
  threads.reserve(static_cast<std::size_t>(count));
  for (int k = 0; k < count; ++k) threads.emplace_back(work, k);
  for (std::thread& thread : threads) thread.join();
}

const detail::Binary sample{std::string(1000, 'x'), "ptx", {1, 2, 3, 4}};

}  // namespace

TEST_CASE("child: store a constant" * doctest::skip()) {
  const WithoutCrossCheck quiet;
  const int value = std::stoi(std::getenv("CONSTANT"));
  CHECK(store_constant(value) == value);
  MESSAGE("compiles=", cache_stats().compiles, " disk_hits=", cache_stats().disk_hits);
}

TEST_CASE("the same source compiles once in a process") {
  const FreshCache cache;
  const CacheStats before = cache_stats();
  in_parallel(6, [](int /*thread*/) { CHECK(store_constant(101) == 101); });
  CHECK(cache_stats().compiles == before.compiles + 1);
  CHECK(cache_stats().memory_hits == before.memory_hits + 5);
}

TEST_CASE("different kernels compile at the same time") {
  const FreshCache cache;
  static std::atomic<int> inside = 0;
  const auto wait_for_another = [](const detail::Compiler&, const std::string&) {
    ++inside;
    for (int tries = 0; tries < 20'000 && inside < 2; ++tries)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    CHECK(inside == 2);
    return sample;
  };
  detail::KernelCache kernels;
  in_parallel(2, [&](int thread) {
    kernels.fetch({"test", {}, wait_for_another}, std::to_string(thread));
  });
}

TEST_CASE("options and architectures are part of the key, and lines are not") {
  const FreshCache cache;
  const auto body = [](Span<float> a) { a[0] = a[1] / 102; };
  const auto same_elsewhere = [](Span<float> a) { a[0] = a[1] / 102; };
  const auto compiles_during = [](auto work) {
    const auto before = cache_stats().compiles;
    work();
    return cache_stats().compiles - before;
  };
  CHECK(compiles_during([&] { kernel(body).compile(Arch{90}); }) == 1);
  CHECK(compiles_during([&] { kernel(same_elsewhere).compile(Arch{90}); }) == 0);
  CHECK(compiles_during([&] { kernel(body).compile(Arch{80}); }) == 1);
  CHECK(compiles_during([&] { kernel(body, {.fast_math = true}).compile(Arch{90}); }) == 1);
  CHECK(compiles_during([&] { kernel(body, {.checks = true}).compile(Arch{90}); }) == 1);
}

TEST_CASE("another version of the compiler misses in memory and on disk") {
  using namespace detail;
  const FreshCache cache;
  const Nvrtc& nvrtc = process_wide<Nvrtc>();
  Compiler compiler = nvrtc.compiler(Arch{90}, {});
  check_contains(compiler.identity, {nvrtc.version()});
  const auto compiles = [&] {
    const auto before = cache_stats().compiles;
    process_wide<KernelCache>().fetch(compiler, "__global__ void versioned() {}");
    return cache_stats().compiles - before;
  };
  CHECK(compiles() == 1);
  CHECK(compiles() == 0);
  compiler.identity += ".1";
  CHECK(compiles() == 1);
}

TEST_CASE("a new process finds the kernel on disk, unless a captured value differs") {
  const FreshCache cache;
  check_contains(counts_in_child(1), {"compiles=1 disk_hits=0"});
  check_contains(counts_in_child(1), {"compiles=0 disk_hits=1"});
  check_contains(counts_in_child(2), {"compiles=1 disk_hits=0"});
}

TEST_CASE("a swapped entry is rebuilt and repaired") {
  const FreshCache cache;
  counts_in_child(1);
  const std::string first = cache.folder.files().at(0);
  counts_in_child(2);
  for (const std::string& path : cache.folder.files()) {
    if (path != first) fs::copy_file(path, first, fs::copy_options::overwrite_existing);
  }
  check_contains(counts_in_child(1), {"compiles=1"});
  check_contains(counts_in_child(1), {"disk_hits=1"});
}

TEST_CASE("no cut, changed or lengthened entry is read") {
  const std::string whole = detail::encode_entry("key", sample);
  const auto entry = detail::decode_entry(whole);
  REQUIRE(entry);
  CHECK(entry->key == "key");
  CHECK(entry->binary.image == sample.image);
  CHECK(entry->binary.ptx == sample.ptx);
  CHECK_FALSE(detail::decode_entry(whole + "x"));
  int accepted = 0;
  for (std::size_t at = 0; at < whole.size(); ++at) {
    std::string flipped = whole;
    flipped[at] ^= 4;
    accepted += detail::decode_entry(whole.substr(0, at)) || detail::decode_entry(flipped) ? 1 : 0;
  }
  CHECK(accepted == 0);
}

TEST_CASE("an entry whose sizes are wrong is not read, even with the right checksum") {
  std::mt19937_64 random(1);
  const std::string whole = detail::encode_entry("key", sample);
  constexpr std::size_t word = sizeof(std::uint64_t);
  std::vector<std::size_t> places;  // Of the size of each field.
  const auto fields = detail::unseal<5>(whole).value();
  for (const std::string_view field : fields)
    places.push_back(static_cast<std::size_t>(field.data() - whole.data()) - word);
  int accepted = 0;
  for (int round = 0; round < 1000; ++round) {
    std::string forged = whole.substr(0, whole.size() - word);
    const auto add_to_size = [&](std::size_t field, std::uint64_t change) {
      std::uint64_t size = 0;
      std::memcpy(&size, &forged[places[field % places.size()]], word);
      forged.replace(places[field % places.size()], word, detail::bytes_of(size + change));
    };
    // In odd rounds the sum of the sizes wraps round to what it was.
    const std::uint64_t change =
        round % 2 == 0 ? random() >> random() % 64 | 1 : random() | 1ULL << 62;
    const std::size_t changed = random() % places.size();
    add_to_size(changed, change);
    if (round % 2 == 1) add_to_size(changed + 1, 0 - change);
    forged += detail::bytes_of(detail::checksum(forged));
    accepted += detail::decode_entry(forged) ? 1 : 0;
  }
  CHECK(accepted == 0);
}

TEST_CASE("processes that race leave one whole entry") {
  const FreshCache cache;
  in_parallel(8, [](int /*process*/) { counts_in_child(3); });
  CHECK(cache.folder.files().size() == 1);
  check_contains(counts_in_child(3), {"disk_hits=1"});
}

TEST_CASE("the least recently used entries go first, and other files stay") {
  const FreshCache cache;
  const ScopedVariable limit("KILN_CACHE_BYTES", "3500");
  const std::string notes = cache.folder.write("notes.txt", std::string(9000, 'n'));
  const std::string abandoned = cache.folder.write("1.kiln.partial-abcdef", "cut");
  fs::last_write_time(abandoned, fs::last_write_time(abandoned) - std::chrono::hours(2));
  detail::DiskCache disk;
  for (const char* key : {"a", "b", "c"}) disk.store(key, sample);
  CHECK(disk.load("a"));
  disk.store("d", sample);
  CHECK_FALSE(disk.load("b"));
  for (const char* key : {"a", "c", "d"}) CHECK(disk.load(key));
  CHECK(fs::exists(notes));
  CHECK_FALSE(fs::exists(abandoned));
}

TEST_CASE("a folder that cannot be used costs one warning") {
  const FreshCache cache;
  const CaughtWarnings warnings;
  const ScopedVariable blocked("KILN_CACHE_DIR", cache.folder.write("plain file", ""));
  CHECK(store_constant(103) == 103);
  CHECK(store_constant(104) == 104);
  REQUIRE(warnings.all.size() == 1);
  check_contains(warnings.all[0], {"plain file", "Set KILN_CACHE_DIR"});
}

TEST_CASE("a relative XDG_CACHE_HOME is ignored") {
  const ScopedVariable unchosen("KILN_CACHE_DIR", std::nullopt), home("HOME", "/home/ada");
  const auto folder_for = [](const char* base) {
    const ScopedVariable chosen("XDG_CACHE_HOME", base);
    return detail::settings::cache_folder();
  };
  CHECK(folder_for("cache") == "/home/ada/.cache/kiln");
  CHECK(folder_for("/cache") == "/cache/kiln");
}

TEST_CASE("with no home, kernels still run") {
  check_contains(counts_in_child(4, {"KILN_CACHE_DIR=", "XDG_CACHE_HOME=", "HOME="}),
                 {"HOME is not set"});
}

TEST_CASE("a size that is not a number is an error") {
  const FreshCache cache;
  const ScopedVariable limit("KILN_CACHE_BYTES", "1 GB");
  check_throws<Error>([] { store_constant(105); },
                      {"KILN_CACHE_BYTES is \"1 GB\"", "whole number of bytes"});
}
