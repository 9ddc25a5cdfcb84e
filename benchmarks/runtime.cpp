// What kiln adds to allocations, copies, graphs and launches on streams.
#include <kiln/launch/compile/lowered_kernel.hpp>

#include "driver_calls.hpp"
#include "harness.hpp"

using namespace kiln;
using namespace harness;

namespace {

CUdeviceptr address(const void* memory) { return reinterpret_cast<CUdeviceptr>(memory); }

const auto increment = kernel([](Span<int> x) { x[thread_idx().x] += 1; },
                              {.name = "increment", .debug = false, .checks = false});

/// The same code, loaded by hand.
class BareIncrement {
 public:
  explicit BareIncrement(Array<int>& x) : data_(x.data()) {
    CUmodule module = nullptr;
    const CompiledKernel compiled = increment.compile(x);
    CUDA(cuModuleLoadData, &module, compiled.cubin().data());
    CUDA(cuModuleGetFunction, &function_, module, lowered_of(compiled).printed.entry.c_str());
  }

  void operator()(CUstream stream) {
    void* argument = &data_;
    CUDA(cuLaunchKernel, function_, 1, 1, 1, 32, 1, 1, 0, stream, &argument, nullptr);
  }

 private:
  int* data_;
  CUfunction function_ = nullptr;
};

void allocate() {
  CUmemoryPool pool = nullptr;
  cuuint64_t keep_all = UINT64_MAX;
  CUDA(cuDeviceGetDefaultMemPool, &pool, Device::current().ordinal());
  CUDA(cuMemPoolSetAttribute, pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keep_all);
  const auto measure = [](const std::string& title, auto size_at) {
    std::size_t ours = 0, theirs = 0;
    const auto bare = [&, stream = StreamRef::current().native()] {
      CUdeviceptr memory = 0;
      CUDA(cuMemAllocAsync, &memory, size_at(theirs++), stream);
      CUDA(cuMemFreeAsync, memory, stream);
    };
    compare_on_host("allocate and free " + title, [&] { empty<char>(size_at(ours++)); },
                    {"cuMemAllocAsync", bare}, {.batch = 500});
  };
  const auto measure_all = [&](const std::string& place) {
    measure("1 MiB" + place, [](std::size_t /*turn*/) { return std::size_t{1} << 20; });
    measure("1 to 50 MiB in turn" + place, [](std::size_t turn) { return (1 + turn % 50) << 20; });
    measure("new sizes of 1 to 50 MiB" + place,
            [](std::size_t turn) { return ((1 + turn % 50) << 20) - turn % 100'003; });
    measure("new sizes under 100 kB" + place,
            [](std::size_t turn) { return 1 + turn * 977 % 100'003; });
  };
  measure_all("");
  const Stream stream;
  const StreamScope scope(stream);
  measure_all(", on a Stream");
}

void copy_pinned() {
  const Stream stream;
  for (const Index bytes : {Index{4} << 10, Index{64} << 20}) {
    auto host = zeros<char>(Memory::pinned, bytes);
    auto device = zeros<char>(bytes);
    const auto measure = [&](const char* way, Array<char>& to, const Array<char>& from) {
      const auto ours = [&] {
        copy(to, from, stream);
        stream.synchronize();
      };
      const auto bare = [&] {
        CUDA(cuMemcpyAsync, address(to.data()), address(from.data()), to.size_bytes(),
             stream.native());
        CUDA(cuStreamSynchronize, stream.native());
      };
      const int calls = bytes < 1 << 20 ? 200 : 2;
      compare_on_host(std::string("pinned ") + way + ", " + std::to_string(bytes >> 10) + " KiB",
                      ours, {"cuMemcpyAsync", bare}, {.bytes = bytes, .batch = calls});
    };
    measure("upload", device, host);
    measure("download", host, device);
  }
}

void replay_graph() {
  auto x = zeros<int>(32);
  BareIncrement bare(x);
  const Stream stream;
  for (const int kernels : {1, 100}) {
    const Graph graph = Graph::capture(stream, [&] {
      for (int k = 0; k < kernels; ++k) increment({1, 32}, x);
    });
    CUgraph recorded = nullptr;
    CUgraphExec runnable = nullptr;
    CUDA(cuStreamBeginCapture, stream.native(), CU_STREAM_CAPTURE_MODE_GLOBAL);
    for (int k = 0; k < kernels; ++k) bare(stream.native());
    CUDA(cuStreamEndCapture, stream.native(), &recorded);
    CUDA(cuGraphInstantiate, &runnable, recorded, 0);
    const auto ours = [&] {
      graph.launch();
      stream.synchronize();
    };
    const auto theirs = [&] {
      CUDA(cuGraphLaunch, runnable, stream.native());
      CUDA(cuStreamSynchronize, stream.native());
    };
    compare_on_host("replay a graph of " + std::to_string(kernels) + " and wait", ours,
                    {"cuGraphLaunch", theirs}, {.batch = 50});
    CUDA(cuGraphExecDestroy, runnable);
    CUDA(cuGraphDestroy, recorded);
  }
}

void launch_on_streams() {
  auto x = zeros<int>(32);
  BareIncrement bare(x);
  const auto measure = [&](const char* title, const StreamRef& stream, CUstream theirs) {
    compare_on_host(title, [&] { increment({.grid = 1, .block = 32, .stream = stream}, x); },
                    {"cuLaunchKernel", [&] { bare(theirs); }}, {.batch = 500, .min_samples = 201});
  };
  CUstream foreign = nullptr;
  CUDA(cuStreamCreate, &foreign, CU_STREAM_NON_BLOCKING);
  measure("launch on the default stream", {}, nullptr);
  const Stream stream;
  measure("launch on a Stream", stream, foreign);
  measure("launch on a Stream whose handle was taken", stream, stream.native());
  measure("launch on a foreign stream", StreamRef(foreign), foreign);
  measure("launch on a borrowed stream", Stream::borrow(foreign), foreign);
  CUDA(cuStreamDestroy, foreign);
}

void copy_strided() {
  constexpr Index side = 8192;
  const std::vector<float> values = random_floats(side * side);
  const auto from = to_device(values, side, side);
  auto to = empty_like(from);
  const Work memcpy = [&] {
    CUDA(cuMemcpyAsync, address(to.data()), address(from.data()), to.size_bytes(), nullptr);
  };
  const bench::Options moved{.bytes = 2 * to.size_bytes()};
  compare_on_device(
      "reversing copy, 8192^2 f32", [&] { copy(to, from.slice(none, none, -1)); },
      {"memcpy", memcpy}, moved);
  compare_on_device(
      "transposing copy, 8192^2 f32", [&] { copy(to, from.transpose()); }, {"memcpy", memcpy},
      moved);
  copy(to, from.transpose());
  require(to_host(to.transpose()) == values, "the transposing copy is wrong");
}

const Group runtime("runtime", [] {
  allocate();
  launch_on_streams();
  copy_pinned();
  replay_graph();
  copy_strided();
});

}  // namespace
