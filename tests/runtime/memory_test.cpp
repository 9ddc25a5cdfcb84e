#include <cstdlib>
#include <fstream>
#include <set>

#include "runtime/slow_work.hpp"
#include "support/programs.hpp"
#include "support/testing.hpp"

using namespace kiln;
using namespace testing;

namespace {

template <class Range>
Ints ints(const Range& range) {
  return {range.begin(), range.end()};
}

/// Hands out the pieces of one array, and keeps count.
struct Arena final : Allocator {
  void* allocate(std::size_t bytes, CUstream_st* /*stream*/) override {
    if (used + bytes > pieces.size_bytes()) return nullptr;
    live += bytes;
    return pieces.data() + std::exchange(used, used + (bytes + 255) / 256 * 256);
  }
  void deallocate(void* /*memory*/, std::size_t bytes, CUstream_st* /*stream*/) noexcept override {
    live -= bytes;
  }
  std::optional<MemoryInfo> memory() override { return MemoryInfo{4096 - used, 4096}; }

  Array<char> pieces = empty<char>(4096);
  std::size_t used = 0;
  std::size_t live = 0;
};

/// Gives pageable memory, a page at a time.
struct Pages final : HostAllocator {
  void* allocate(std::size_t bytes, Memory kind) override {
    if (bytes > 4096) return nullptr;
    live.push_back(static_cast<int>(kind));
    return newest = std::aligned_alloc(4096, 4096);
  }
  void deallocate(void* memory, std::size_t /*bytes*/, Memory kind) noexcept override {
    std::erase(live, static_cast<int>(kind));
    last_seen = *static_cast<int*>(memory);
    std::free(memory);
  }

  Ints live;
  void* newest = nullptr;
  int last_seen = 0;
};

}  // namespace

TEST_CASE("the host and kernels both use pinned, mapped and managed arrays") {
  for (const Memory memory : {Memory::pinned, Memory::mapped, Memory::write_combined,
                              Memory::managed, Memory::managed_host}) {
    CAPTURE(static_cast<int>(memory));
    auto x = zeros<int>(memory, 2, 2);
    host_span(x)[1] = 5;
    add(cover(4), x.reshape(4), 1);
    synchronize();
    CHECK(ints(host_span(x)) == Ints{1, 6, 1, 1});
    CHECK(to_host(x.transpose()) == Ints{1, 1, 6, 1});
    CHECK(empty<int>(memory, 0).size() == 0);
    CHECK(zeros<int>(memory).item() == 0);
    check_throws<ShapeError>([&] { host_span(x.transpose()); }, {here(), "strides {1, 2}"});
  }
  const auto on_device = zeros<int>(4);
  check_throws<DeviceError>([&] { host_span(on_device); }, {here(), "Copy it with to_host"});
}

TEST_CASE("a pinned copy has finished on return, unless it names a stream") {
  auto device = zeros<int>(1 << 20);
  auto host = empty_like(device, Memory::pinned);
  const Stream stream;
  add(cover(1, {.stream = stream}), device, 7);
  copy(host, device);
  CHECK(host_span(host).back() == 7);

  host_span(host).back() = 1;
  copy(device, host, stream);
  add(cover(1024, {.stream = stream}), device, 1);
  copy(host.slice(none, none, -1), device, stream);
  stream.synchronize();
  CHECK(host_span(host).front() == 2);
  CHECK(host_span(host).back() == 8);
}

TEST_CASE("a graph reads pinned memory each time that it runs") {
  auto host = zeros<int>(Memory::pinned, 2);
  const Stream stream;
  const Graph graph = Graph::capture(stream, [&] {
    auto device = empty_like(host);
    copy(device, host);
    add(cover(2), device, 1);
    copy(host, device);
  });
  host_span(host)[0] = 10;
  graph.launch();
  graph.launch();
  stream.synchronize();
  CHECK(ints(host_span(host)) == Ints{12, 2});
}

TEST_CASE("existing memory can be pinned for a scope") {
  Ints host(1000, 1);
  for (int round = 0; round < 2; ++round) {
    const auto pinned = pin(host);
    add(cover(1000), pinned, 2);
    if (Device::current().is_gpu())
      check_throws<DeviceError>([&] { auto again = pin(host); }, {here(), "not pinned already"});
  }
  CHECK(host == Ints(1000, 5));
}

TEST_CASE("wrappers copy host data around a launch") {
  const auto scale = kernel([](auto from, auto to, auto count) {
    const auto i = global_id();
    to(i / 2, i % 2) = 2 * from[i];
    atomic_add(count(), 1);
  });
  const Ints from{1, 2, 3, 4};
  std::array<int, 4> to{-1, -1, -1, -1};
  int count = 10;
  const Stream stream;
  scale({.grid = 1, .block = 3, .stream = stream}, copy_in(from), copy_out(to, 2, 2),
        copy_in_out(count));
  CHECK(ints(to) == Ints{2, 4, 6, 0});
  CHECK(count == 13);
  check_throws<ShapeError>([&] { copy_in(from, 3, 2).size(); }, {here(), "{3, 2}", "range of 4"});

  const auto refuse = kernel([](Span<int> a, Span<int> b) {
    a[0] = b[0] = 99;
    throw_<std::domain_error>("it refuses");
  });
  Ints other{7};
  check_throws<std::domain_error>([&] { refuse({1, 1}, copy_in_out(to), copy_in_out(other)); },
                                  {"it refuses"});
  CHECK(Ints{to[0], other[0]} == Ints{2, 7});
}

TEST_CASE("running out of memory gives the figures, and the program goes on") {
  const std::size_t total = Device::current().memory().total_bytes;
  const std::string of_total = "of " + std::to_string(total);
  for (const std::size_t bytes : {total + 1, std::size_t{1} << 60}) {
    const std::string asked = std::to_string(bytes) + " bytes";
    check_throws<OutOfMemory>([&] { empty<char>(bytes); }, {here(), asked, " free, ", of_total});
  }
  for (const Memory memory : {Memory::pinned, Memory::shareable})
    check_throws<OutOfMemory>([&] { empty<char>(memory, Index{1} << 60); }, {here(), " free, "});
  check_throws<OutOfMemory>([] { empty<int>(1LL << 40, 1LL << 40); }, {here(), "overflows"});
  CHECK(to_host(full(1, 2)) == Ints{1, 1});
}

TEST_CASE("memory that is still queued to be freed makes room" * needs_gpu()) {
  const Device device = Device::current();
  const auto most = static_cast<Index>(device.memory().free_bytes / 5 * 3);
  const Stream stream;
  for (const Index bytes : {most, most - 4096, most}) {
    auto big = empty<int>(bytes / 4);
    add(cover(1024, {.stream = stream}), big.slice(0, 1 << 22), 1);
    check_throws<OutOfMemory>([&] { empty<char>(most); }, {"cannot allocate"});
  }
  const std::size_t before = device.memory().free_bytes;
  device.trim_memory();
  CHECK(device.memory().free_bytes > before + static_cast<std::size_t>(most / 2));
}

TEST_CASE("an allocator replaces the pool, and gets back all that it gave") {
  const auto arena = std::make_shared<Arena>();
  Device::current().set_allocator(arena);
  auto x = full(3, 10);
  check_throws<OutOfMemory>([] { empty<char>(5000); },
                            {"5000 bytes", "the Allocator", "3840 free, of 4096"});
  CHECK(Device::current().memory().free_bytes == 3840);
  Graph graph = Graph::capture(Stream(), [] { zeros<char>(7); });
  Device::current().set_allocator(nullptr);
  const auto pooled = zeros<int>(10);

  CHECK(static_cast<void*>(x.data()) == arena->pieces.data());
  CHECK(to_host(x) == Ints(10, 3));
  CHECK(arena->live == 47);
  graph = {};
  CHECK(arena->live == 40);
  {
    const DeferFrees outer;
    {
      const DeferFrees inner;
      x = {};
    }
    synchronize();
    CHECK(arena->live == 40);
  }
  CHECK(arena->live == 0);
  CHECK(arena.use_count() == 1);
}

TEST_CASE("a host allocator gives the arrays on the host, and no others") {
  const auto pages = std::make_shared<Pages>();
  Device::current().set_host_allocator(pages);
  auto mapped = zeros<int>(Memory::mapped, 4);
  const auto managed = zeros<int>(Memory::managed, 4);
  check_throws<OutOfMemory>([] { empty<char>(Memory::pinned, 5000); }, {here(), "HostAllocator"});
  Device::current().set_host_allocator(nullptr);
  const auto drivers = zeros<int>(Memory::pinned, 4);
  CHECK(pages->live == Ints{static_cast<int>(Memory::mapped)});
  CHECK(pages->newest == mapped.data());

  add(cover(4, {.stream = Stream()}), mapped, 7);
  mapped = {};
  CHECK(pages->last_seen == 7);
  CHECK(pages->live.empty());
  CHECK(pages.use_count() == 1);
}

TEST_CASE("the pool keeps the sizes that recur, up to a share of the device" * needs_gpu()) {
  const Device device = Device::current();
  device.trim_memory();
  const auto addresses = [] {
    std::vector<const void*> all;
    for (int megabytes = 1; megabytes <= 10; ++megabytes)
      all.push_back(empty<char>(megabytes << 20).data());
    return all;
  };
  addresses();
  const std::vector<const void*> kept = addresses();
  CHECK(std::set(kept.begin(), kept.end()).size() == kept.size());
  CHECK(addresses() == kept);

  const auto [before, total] = device.memory();
  for (std::size_t k = 0; k < 200; ++k) empty<char>(total / 256 + k / 2);
  CHECK(device.memory().free_bytes + total / 16 > before);
}

TEST_CASE("a kernel can be made for each shape of launch") {
  int made = 0;
  const auto reverse = per_shape([&](const Launch& launch) {
    ++made;
    return kernel([size = launch.block.x](Span<int> x) {
      const auto staged = shared<int>(size);
      staged[thread_idx().x] = x[thread_idx().x];
      syncthreads();
      x[thread_idx().x] = staged[size - 1 - thread_idx().x];
    });
  });
  auto x = to_device({1, 2, 3});
  for (const int block : {3, 2, 3}) reverse({1, block}, x);
  CHECK(to_host(x) == Ints{1, 3, 2});
  CHECK(made == 2);
  check_throws<LaunchError>([&] { reverse(cover(3), x); }, {here(), ".block = 256"});
}

TEST_CASE("the importer of shared memory" * doctest::skip()) {
  IpcHandle<int> handle;
  std::ifstream(std::getenv("HANDLE_FILE")).read(reinterpret_cast<char*>(&handle), sizeof handle);
  const auto shared = open_ipc(handle);
  CHECK(to_host(shared) == Ints{6, 4, 2});
  add(cover(3), shared, 10);
}

TEST_CASE("an importer on a device that cannot map it" * doctest::skip()) {
  IpcHandle<int> handle;
  std::ifstream(std::getenv("HANDLE_FILE")).read(reinterpret_cast<char*>(&handle), sizeof handle);
  Device::cpu().select();
  const auto shared = open_ipc(handle);
  check_throws<LaunchError>([&] { add(cover(3), shared, 1); }, {"memory of cuda:", "Copy it"});
  auto local = empty_like(shared);
  copy(local, shared);
  add(cover(3), local, 100);
  copy(shared, local);
}

TEST_CASE("another process can use a slice of a shareable array" * needs_gpu()) {
  auto x = empty<int>(Memory::shareable, 8);
  copy(x, Ints{0, 1, 2, 3, 4, 5, 6, 7});
  const IpcHandle<int> handle = export_ipc(x.slice(6, 0, -2));
  const TemporaryFolder folder;
  const std::string file =
      folder.write("handle", {reinterpret_cast<const char*>(&handle), sizeof handle});
  const Outcome child = run_in_child("the importer of shared memory", {"HANDLE_FILE=" + file});
  CHECK_MESSAGE(child.succeeded, child.output);
  CHECK(to_host(x) == Ints{0, 1, 12, 3, 14, 5, 16, 7});
  const Outcome staged =
      run_in_child("an importer on a device that cannot map it", {"HANDLE_FILE=" + file});
  CHECK_MESSAGE(staged.succeeded, staged.output);
  CHECK(to_host(x) == Ints{0, 1, 112, 3, 114, 5, 116, 7});

  const auto pooled = zeros<int>(4);
  check_throws<DeviceError>([&] { export_ipc(pooled); }, {here(), "Memory::shareable"});
  check_throws<DeviceError>([&] { auto own = open_ipc(handle); }, {"use the array itself"});
  const auto mistaken = std::bit_cast<IpcHandle<float>>(handle);
  check_throws<Error>([&] { auto other = open_ipc(mistaken); }, {"element type"});
}

TEST_CASE("sharing between processes says that it needs a GPU") {
  const DeviceScope scope(Device::cpu());
  const auto x = zeros<int>(Memory::shareable, 4);
  check_throws<DeviceError>([&] { export_ipc(x); }, {here(), "export_ipc needs a GPU"});
}

TEST_CASE("a kernel gets memory for its local arrays from what the pool keeps" * needs_gpu()) {
  constexpr int length = 4096;
  const auto deep = kernel([](Span<int> x) {
    auto table = local<int>(length);
    for (auto i : range(length)) table[i] = x[0] + i;
    x[0] = table[(x[0] + 7) % length];
  });
  auto x = zeros<int>(1);
  deep.compile(x);
  Device::current().trim_memory();
  empty<char>(Device::current().memory().free_bytes - (std::size_t{256} << 20));
  deep({1, 1}, x);
  CHECK(to_host(x) == Ints{7});
  Device::current().trim_memory();
}
