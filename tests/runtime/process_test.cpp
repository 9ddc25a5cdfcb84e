// kiln among others: devices, other libraries' streams and contexts, fork, exit, shared libraries.
#include <unistd.h>

#include <filesystem>
#include <future>
#include <thread>

#include <kiln/backend/cuda/driver.hpp>

#include "runtime/slow_work.hpp"
#include "support/programs.hpp"
#include "support/testing.hpp"

using namespace kiln;
using namespace testing;
using kiln::detail::Driver;
using kiln::detail::process_wide;

/// Calls the driver as another library would.
#define CUDA(function, ...) REQUIRE(KILN_DRIVER_ENTRY(function)(__VA_ARGS__) == CUDA_SUCCESS)

TEST_CASE("devices can be listed, described and selected") {
  const std::vector<Device> all = Device::all();
  REQUIRE(std::ssize(all) == Device::gpu_count() + 1);
  CHECK(all.back() == Device::cpu());
  CHECK(all.back().ordinal() == -1);
  check_contains(Device::summary(), {all[0].is_gpu() ? all[0].name() : "no GPU: "});
  check_throws<DeviceError>([] { Device::gpu(99); }, {here(), "there is no cuda:99"});
  check_throws<DeviceError>([] { Device::cpu().uuid(); }, {here(), "needs a GPU"});

  const Device first = Device::current();
  for (const Device& device : all) {
    const DeviceScope scope(device);
    CHECK(Device::current() == device);
    CHECK(device.memory().free_bytes <= device.memory().total_bytes);
    auto x = full(1, 3);
    add(cover(3), x, 1);
    CHECK(to_host(x) == Ints(3, 2));
    if (!device.is_gpu()) continue;
    CHECK(device.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) == device.processors());
    CHECK(device.uuid().size() == 40);
  }
  std::thread([] { Device::cpu().select(); }).join();
  CHECK(Device::current() == first);
}

TEST_CASE("copy goes between any two devices") {
  const auto on = [](const Device& device, auto make) {
    const DeviceScope scope(device);
    return make();
  };
  for (const Device& source : Device::all()) {
    for (const Device& target : Device::all()) {
      const auto from = on(source, [] { return to_device(Ints{1, 2, 3, 4}, 2, 2); });
      auto to = on(target, [] { return zeros<int>(2, 2); });
      copy(to, from);
      CHECK(to_host(to) == Ints{1, 2, 3, 4});
      copy(to.slice(none, none, -1), from.transpose());
      CHECK(to_host(to) == Ints{2, 4, 1, 3});
    }
  }
}

TEST_CASE("work for another device keeps its place in the current stream" * needs_gpu()) {
  auto counts = zeros<int>(Memory::pinned, 1 << 16);
  auto on_cpu = [] {
    const DeviceScope scope(Device::cpu());
    return zeros<int>(1 << 16);
  }();
  const Stream stream;
  add({.grid = 1, .block = 1, .stream = stream}, counts, 1);
  copy(on_cpu, counts, stream);
  CHECK(on_cpu[(1 << 16) - 1].item() == 1);
}

TEST_CASE("a view from the wrong device is refused before the launch" * needs_gpu()) {
  Ints host(4);
  auto on_gpu = zeros<int>(4);
  const auto launch = [](View<int> x) { add(cover(4), x, 1); };
  const std::string line = here(-1);
  check_throws<LaunchError>([&] { launch(view_of(host.data(), {4})); },
                            {line, "argument 1 of kernel \"add\"", "pageable host memory"});
  launch(view_of(on_gpu.data(), {4}));

  const Device gpu = Device::current();
  const DeviceScope scope(Device::cpu());
  check_throws<LaunchError>([&] { launch(on_gpu.slice(1, 3)); }, {"memory of cuda:", "on cpu"});
  auto on_cpu = zeros<int>(4);
  const DeviceScope inner(gpu);
  check_throws<LaunchError>([&] { launch(on_cpu); }, {"memory of cpu", "on cuda:"});
  CHECK(to_host(on_gpu) == Ints(4, 1));
}

TEST_CASE("a context that the caller made current stays current" * needs_gpu()) {
  std::thread([] {
    CUcontext own = nullptr;
    CUcontext current = nullptr;
    const auto create = process_wide<Driver>().entry<CUresult (*)(CUcontext*, unsigned, CUdevice)>(
        "cuCtxCreate_v2");
    REQUIRE(create(&own, 0, 0) == CUDA_SUCCESS);
    {
      const Stream stream;
      auto x = zeros<int>(Memory::pinned, 4);
      Graph::capture(stream, [&] { add(cover(4), x, 1); }).launch();
      CHECK(to_host(x.slice(none, none, 2)) == Ints(2, 1));
    }
    CUDA(cuCtxGetCurrent, &current);
    CHECK(current == own);
    CUDA(cuCtxDestroy, own);
  }).join();
}

TEST_CASE("a foreign stream may be destroyed with kiln's work on it" * needs_gpu()) {
  auto x = zeros<int>(1 << 20);
  CUstream native = nullptr;
  CUDA(cuStreamCreate, &native, CU_STREAM_NON_BLOCKING);
  {
    const StreamScope scope{StreamRef(native)};
    auto temporary = zeros<int>(1 << 20);
    add({1, 32}, temporary, 1);
    copy(x, temporary);
    add({1, 32}, temporary, 1);
    CUDA(cuStreamDestroy, native);
  }
  const auto next = full(5, 1 << 20);
  CHECK(to_host(next) == Ints(1 << 20, 5));
  CHECK(to_host(x) == Ints(1 << 20, 1));
}

TEST_CASE("a new foreign stream is not taken for a dead one that had its handle" * needs_gpu()) {
  constexpr int size = 1 << 19;
  std::vector<Array<int>> results;
  for (int round = 0; round < 4; ++round) {
    CUstream native = nullptr;
    CUDA(cuStreamCreate, &native, CU_STREAM_NON_BLOCKING);
    {
      const StreamScope scope{StreamRef(native)};
      results.push_back(zeros<int>(size));
      auto temporary = empty<int>(size);
      add({1, 32}, temporary, 1);  // Slowly, while the next round wants its memory.
    }
    CUDA(cuStreamDestroy, native);
  }
  for (const auto& result : results) CHECK(to_host(result) == Ints(size, 0));
}

TEST_CASE("work on a foreign stream does not spoil the capture of another" * needs_gpu()) {
  auto x = zeros<int>(4);
  CUstream captured = nullptr, running = nullptr;
  CUgraph graph = nullptr;
  for (CUstream* stream : {&captured, &running})
    CUDA(cuStreamCreate, stream, CU_STREAM_NON_BLOCKING);
  CUDA(cuStreamBeginCapture, captured, CU_STREAM_CAPTURE_MODE_GLOBAL);
  for (int round = 0; round < 2; ++round) add(cover(4, {.stream = StreamRef(running)}), x, 1);
  CUDA(cuStreamEndCapture, captured, &graph);
  CHECK(to_host(x) == Ints(4, 2));
  CUDA(cuGraphDestroy, graph);
  for (CUstream stream : {captured, running}) CUDA(cuStreamDestroy, stream);
}

TEST_CASE("a borrowed stream keeps memory safe, during the loan and after it" * needs_gpu()) {
  for (const bool ends_first : {false, true}) {
    CUstream native = nullptr;
    CUDA(cuStreamCreate, &native, CU_STREAM_NON_BLOCKING);
    std::optional<Stream> borrowed = Stream::borrow(native);
    auto x = zeros<int>(1 << 20);
    add({.grid = 1, .block = 32, .stream = Stream::borrow(native)}, x, 1);
    add({.grid = 1, .block = 32, .stream = *borrowed}, x, 1);
    if (ends_first) {
      borrowed.reset();
      CUDA(cuStreamDestroy, native);
    }
    x = {};
    const auto next = full(5, 1 << 20);
    CHECK(to_host(next) == Ints(1 << 20, 5));
    borrowed.reset();
    if (!ends_first) CUDA(cuStreamDestroy, native);
  }
}

TEST_CASE("an imported view follows another library's work on its stream" * needs_gpu()) {
  auto x = zeros<int>(4);
  add(cover(4), x, 0);
  synchronize();
  CUstream native = nullptr;
  CUDA(cuStreamCreate, &native, CU_STREAM_NON_BLOCKING);
  CUDA(cuLaunchHostFunc, native, [](void*) { ::usleep(20'000); }, nullptr);
  CUDA(cuMemsetD32Async, reinterpret_cast<CUdeviceptr>(x.data()), 7, 4, native);
  add(cover(4), bound_to(view_of(x.data(), {4}), StreamRef(native)), 1);
  CHECK(to_host(x) == Ints(4, 8));
  CUDA(cuStreamDestroy, native);

  const DeviceScope scope(Device::cpu());
  check_throws<DeviceError>([&] { bound_to(x, {}); }, {here(), "cuda:", "the stream is on cpu"});
}

TEST_CASE("queues callbacks behind a fault" * doctest::skip()) {
  const auto stray =
      kernel([](Span<int> x, Var<Index> far) { x[far] = 1; }, {.debug = false, .checks = false});
  auto x = zeros<int>(1);
  stray({1, 1}, x, 0);
  const Stream stream;
  std::promise<void> are_queued, outcome;
  stream.then([gate = are_queued.get_future()] { gate.wait(); });
  stray({.grid = 1, .block = 1, .stream = stream}, x, -1'000'000'000);
  stream.then([&](const std::exception_ptr& status) {
    status ? outcome.set_exception(status) : outcome.set_value();
  });
  const auto result = outcome.get_future().share();
  are_queued.set_value();
  check_throws<DeviceError>([&] { stream.synchronize(); }, {"A kernel faulted"});
  check_throws<DeviceError>([&] { result.get(); }, {"A kernel faulted"});
}

TEST_CASE("a callback that takes a status learns of a hardware fault" * needs_gpu()) {
  const Outcome outcome = run_in_child("queues callbacks behind a fault");
  CHECK_MESSAGE(outcome.succeeded, outcome.output);
}

TEST_CASE("resets a device" * doctest::skip()) {
  const Device device = Device::all().front();
  const auto has_context = [&] {
    unsigned flags = 0;
    int is_active = 0;
    if (device.is_gpu()) CUDA(cuDevicePrimaryCtxGetState, device.ordinal(), &flags, &is_active);
    return is_active != 0;
  };
  CHECK(!device.name().empty());
  device.reset();
  CHECK(!has_context());

  const auto raise = kernel([] { throw_<std::domain_error>("raised"); });
  const DeviceScope scope(device);
  Event event;
  for (int round = 0; round < 3; ++round) {
    {
      auto x = full(1, 3);
      const Stream stream;
      const auto pinned = zeros<int>(Memory::pinned, 1);
      const Graph graph = Graph::capture(stream, [&] {
        add(cover(3), x, 1);
        stream.then([] {});
      });
      graph.launch();
      event.record(stream);
      check_throws<DeviceError>([&] { device.reset(); }, {here(), "2 arrays, 1 Stream, 1 graph"});
      CHECK(to_host(x) == Ints(3, 2));
      raise({.grid = 1, .block = 1, .stream = StreamRef::per_thread()});
    }
    check_throws<std::domain_error>([&] { device.reset(); }, {"raised"});
    CHECK(has_context() == device.is_gpu());
    device.reset();
    CHECK(!has_context());
    if (device.is_gpu()) check_throws<DeviceError>([&] { event.is_done(); }, {"was reset"});
  }
  CHECK(Device::current() == device);
  if (!device.is_gpu()) return;

  // Another library's share keeps the context, and its memory.
  CUcontext context = nullptr;
  CUdeviceptr theirs = 0;
  CUDA(cuDevicePrimaryCtxRetain, &context, device.ordinal());
  CUDA(cuMemAlloc, &theirs, 4 * sizeof(int));
  const auto view = view_of(reinterpret_cast<int*>(theirs), {4});
  fill(view, 5);
  device.reset();
  CHECK(has_context());
  add(cover(4), view, 1);
  CHECK(to_host(view) == Ints(4, 6));
  CUDA(cuMemFree, theirs);
}

TEST_CASE("a device can be reset once nothing uses it, and then starts afresh") {
  const Outcome outcome = run_in_child("resets a device");
  CHECK_MESSAGE(outcome.succeeded, outcome.output);
}

TEST_CASE("another library can capture kiln's work" * needs_gpu()) {
  int salt = 0;
  for (const unsigned flags : {CU_STREAM_DEFAULT, CU_STREAM_NON_BLOCKING}) {
    const auto uncompiled = kernel([limit = 25 + ++salt](Span<int> v) {
      v[0] += 1;
      if_(v[0] > limit, [] { throw_<std::range_error>("over the limit"); });
    });
    auto x = zeros<int>(4);
    auto unrelated = zeros<int>(Memory::pinned, 4);
    CUstream native = nullptr;
    CUgraph graph = nullptr;
    CUgraphExec runnable = nullptr;
    CUDA(cuStreamCreate, &native, flags);
    CUDA(cuStreamBeginCapture, native, CU_STREAM_CAPTURE_MODE_GLOBAL);
    unrelated = {};
    add(cover(4, {.stream = StreamRef(native)}), x, 10);
    {
      const StreamScope scope{StreamRef(native)};
      auto temporary = to_device({1, 2});
      add(cover(2), temporary, 1);
      copy(x.slice(1, 3), temporary);
      uncompiled({1, 1}, x);
      check_throws<DeviceError>([] { synchronize(); }, {"being captured"});
    }
    CUDA(cuStreamEndCapture, native, &graph);
    CUDA(cuGraphInstantiate, &runnable, graph, 0);
    CUDA(cuGraphDestroy, graph);

    const auto bystanders = std::array{full(-1, 2), full(-1, 2), full(-1, 2)};
    synchronize();
    for (int round = 0; round < 2; ++round) CUDA(cuGraphLaunch, runnable, native);
    CHECK(to_host(x) == Ints{22, 2, 3, 20});
    for (const auto& array : bystanders) CHECK(to_host(array) == Ints(2, -1));
    CUDA(cuGraphLaunch, runnable, native);
    check_throws<std::range_error>([&] { StreamRef(native).synchronize(); }, {"over the limit"});
    CUDA(cuGraphExecDestroy, runnable);
    CUDA(cuStreamDestroy, native);
  }
}

TEST_CASE("a program can fork, and can exit with work in flight") {
  const TemporaryFolder folder;
  const std::string program = build_program(folder, R"(
    #include <sys/wait.h>
    #include <unistd.h>
    #include <thread>
    #include <kiln/kiln.hpp>
    using namespace kiln;

    Array<int> x;
    Graph graph;
    const auto add = kernel([](Span<int> v) { for (auto i : grid_stride(v.size())) v[i] += 1; });
    struct Late { ~Late() { if (is_parent) synchronize(); } bool is_parent = false; } late;

    int in_child(int (*body)()) {
      int status = -1;
      if (fork() == 0) std::exit(body());
      return wait(&status), status;
    }

    int main() {
      set_warning_handler([](std::string_view) {});
      if (in_child([] { return to_host(to_device({7}))[0] - 7; }) != 0) return 1;
      std::thread([] { x = zeros<int>(1 << 20), add({1, 1}, x); }).join();
      static const Stream stream;
      static const auto pinned = zeros<int>(Memory::pinned, 4);
      graph = Graph::capture(stream, [] { add({1, 1}, x); });
      const auto launch = [] {
        try { add({1, 1}, x); } catch (const DeviceError& e) { return +!std::strstr(e.what(), "fork"); }
        return 1;
      };
      if (in_child(launch) != 0) return 2;
      if (x[5].item() != 1) return 3;
      graph.launch();
      late.is_parent = true;
    })");
  for (int round = 0; round < 3; ++round) {
    const Outcome outcome = run_command({program});
    CHECK(outcome.succeeded);
    CHECK(outcome.output == "");
  }
}

TEST_CASE("two header-only libraries that hide their symbols work together") {
  const TemporaryFolder folder;
  const auto build = [&](const std::string& name, const std::string& source, const Words& flags) {
    Words command = compile_command();
    command.insert(command.end(),
                   {folder.write(name + ".cpp", source), "-o", folder.path() + "/" + name});
    command.insert(command.end(), flags.begin(), flags.end());
    const Outcome outcome = run_command(command);
    REQUIRE_MESSAGE(outcome.succeeded, outcome.output);
    return folder.path() + "/" + name;
  };
  const std::string first =
      build("first.so", R"(
    #include <kiln/kiln.hpp>
    using namespace kiln;
    #define API extern "C" __attribute__((visibility("default")))
    API void* make() { static auto x = zeros<int>(1); return &x; }
    API int fetches() { const auto n = cache_stats(); return n.compiles + n.disk_hits + n.memory_hits; }
    API int bump(void* array) {
      static const auto add = kernel([](Span<int> v) {
        v[0] += 1;
        if_(v[0] == 3, [] { throw_<AssertionError>("three"); });
      });
      auto& x = *static_cast<Array<int>*>(array);
      add({1, 1}, x);
      try { return to_host(x)[0]; } catch (const AssertionError&) { return -1; }
    })",
            {"-shared", "-fPIC", "-fvisibility=hidden", "-fvisibility-inlines-hidden"});
  const std::string second = folder.path() + "/second.so";
  std::filesystem::copy_file(first, second);
  const std::string host = build("host", R"(
    #include <dlfcn.h>
    #include <cstdio>
    #include <initializer_list>
    int main(int, char** paths) {
      void* libraries[] = {dlopen(paths[1], RTLD_NOW | RTLD_LOCAL), dlopen(paths[2], RTLD_NOW | RTLD_LOCAL)};
      void* array = ((void* (*)())dlsym(libraries[0], "make"))();
      for (int k : {1, 0, 1, 0}) std::printf("[%d]", ((int (*)(void*))dlsym(libraries[k], "bump"))(array));
      std::printf("{%d}", ((int (*)())dlsym(libraries[0], "fetches"))());
      dlclose(libraries[1]);
      std::printf("[%d]", ((int (*)(void*))dlsym(libraries[0], "bump"))(array));
      dlclose(libraries[0]);
    })",
                                 {"-ldl"});
  const Outcome outcome = run_command({host, first, second});
  CHECK(outcome.succeeded);
  check_contains(outcome.output, {"[1][2][-1][4]{2}[5]"});
}
