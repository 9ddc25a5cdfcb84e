// How the runtime's costs grow with views, streams and kernels.
#include <unistd.h>

#include <cstdio>
#include <fstream>

#include <kiln/launch/compile/lowered_kernel.hpp>
#include <kiln/runtime/cache/kernel_cache.hpp>

#include "driver_calls.hpp"
#include "harness.hpp"

using namespace kiln;
using namespace harness;

namespace {

void launch_many_views() {
  const auto increment = kernel([](std::vector<Span<int>> all) {
    for (const Span<int>& x : all) x[thread_idx().x] += 1;
  });
  std::vector<Array<int>> arrays(500);
  for (Array<int>& x : arrays) x = zeros<int>(32);
  const std::vector<View<int>> many(arrays.begin(), arrays.end());
  const std::vector<View<int>> few(many.begin(), many.begin() + 50);
  increment({1, 32}, many);
  require(to_host(arrays.back()) == std::vector<int>(32, 1), "a view was not written");
  compare_on_host("launch with 500 views", [&] { increment({1, 32}, many); },
                  {"with 50", [&] { increment({1, 32}, few); }}, {.batch = 50});
}

/// The streams cannot come and go between samples, so the two cases are timed one after the other.
void allocate_beside_idle_streams() {
  const auto store = kernel([](Span<int> x) { x[thread_idx().x] = 1; });
  auto x = zeros<int>(32);
  const Stream other;
  const auto measure = [&](const std::string& title, const StreamRef& stream) {
    const Work work = [&] { store({.grid = 1, .block = 32, .stream = stream}, empty<int>(1024)); };
    const bench::Options options{.mode = bench::Mode::host, .batch = 200};
    std::vector<Stream> idle;
    const auto grow_to = [&](std::size_t count) {
      while (idle.size() < count) store({.grid = 1, .block = 32, .stream = idle.emplace_back()}, x);
    };
    grow_to(1);
    Peer one{"beside one", std::vector<double>(51)};
    for (double& seconds : one.seconds) {
      seconds =
          bench::measure(
              work,
              {.mode = options.mode, .batch = options.batch, .max_seconds = 0, .min_samples = 1})
              .median;
    }
    grow_to(1000);
    compare_with_peer(title + " beside 1,000 idle streams", work, one, options);
  };
  measure("allocate, launch and free", {});
  measure("the same across two streams", other);
}

void run_pipeline() {
  constexpr Index chunks = 48, chunk = Index{1} << 20, size = chunks * chunk;
  constexpr std::size_t bytes = chunk * sizeof(float);
  const auto iterate = kernel([](Span<float> x) {
    Var<float> value = x[global_id()];
    for ([[maybe_unused]] auto k : range(1024)) value = value * 0.999f + 0.001f;
    x[global_id()] = value;
  });
  auto in = empty<float>(Memory::pinned, size), out = zeros<float>(Memory::pinned, size);
  auto x = empty<float>(size);
  copy(in, random_floats(size));
  const std::array<Stream, 3> streams;
  const auto for_each_chunk = [&](auto queue) {
    for (Index k = 0; k < chunks; ++k) queue(k * chunk, streams[static_cast<std::size_t>(k % 3)]);
    for (const Stream& stream : streams) stream.synchronize();
  };
  const Work ours = [&] {
    for_each_chunk([&](Index first, const Stream& stream) {
      const View<float> part = x.slice(first, first + chunk);
      copy(part, in.slice(first, first + chunk), stream);
      iterate({.grid = chunk / 256, .block = 256, .stream = stream}, part);
      copy(out.slice(first, first + chunk), part, stream);
    });
  };

  CUmodule module = nullptr;
  CUfunction function = nullptr;
  const CompiledKernel compiled = iterate.compile(x);
  CUDA(cuModuleLoadData, &module, compiled.cubin().data());
  CUDA(cuModuleGetFunction, &function, module, lowered_of(compiled).printed.entry.c_str());
  const Work theirs = [&] {
    for_each_chunk([&](Index first, const Stream& stream) {
      float* part = x.data() + first;
      void* argument = &part;
      check(cudaMemcpyAsync(part, in.data() + first, bytes, cudaMemcpyDefault, stream.native()));
      CUDA(cuLaunchKernel, function, chunk / 256, 1, 1, 256, 1, 1, 0, stream.native(), &argument,
           nullptr);
      check(cudaMemcpyAsync(out.data() + first, part, bytes, cudaMemcpyDefault, stream.native()));
    });
  };
  ours();
  const std::vector<float> result = to_host(out);
  fill(out, 0);
  synchronize();
  theirs();
  require(result == to_host(out), "the pipeline is wrong");
  compare_on_host("pipeline of 48 chunks on three streams", ours, {"CUDA", theirs},
                  {.batch = 1, .min_samples = 51});
  CUDA(cuModuleUnload, module);
}

const Group streams("streams", [] {
  launch_many_views();
  allocate_beside_idle_streams();
  run_pipeline();
});

std::size_t resident_bytes() {
  std::size_t total = 0, resident = 0;
  std::ifstream("/proc/self/statm") >> total >> resident;
  return resident * static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
}

auto storing(int value) {
  return kernel([=](Span<int> x) { x[0] = value; }, {.name = "store"});
}

/// NVRTC would take an hour over 100,000 kernels. This puts in the cache what it would make for
/// `storing(value)`, by changing the constant in one cubin.
class QuickCompiler {
 public:
  explicit QuickCompiler(Array<int>& x)
      : model_(storing(placeholder).compile(x)),
        compiler_(detail::current_device().backend.compiler(lowered_of(model_).modes)),
        binary_(process_wide<detail::KernelCache>().fetch(compiler_, model_.source())->binary()) {
    compiler_.run = [](const detail::Compiler& self, const std::string& /*source*/) {
      return *static_cast<const detail::Binary*>(self.context.get());
    };
  }

  void compile(int value) {
    const auto bytes = [](const int& number) {
      return std::string(reinterpret_cast<const char*>(&number), sizeof number);
    };
    const auto patched = std::make_shared<detail::Binary>(binary_);
    patched->image = detail::replace_all(binary_.image, bytes(placeholder), bytes(value));
    compiler_.context = patched;
    process_wide<detail::KernelCache>().fetch(
        compiler_,
        detail::replace_all(model_.source(), std::to_string(placeholder), std::to_string(value)));
  }

 private:
  static constexpr int placeholder = 1'234'567'891;

  CompiledKernel model_;
  detail::Compiler compiler_;
  detail::Binary binary_;
};

/// Traces, loads, launches and drops 100,000 distinct kernels. NVRTC compiles every 500th.
const Group server(
    "server",
    [] {
      ::setenv("KILN_CACHE_BYTES", "0", 1);  // The disk must not keep the patched cubins.
      const detail::ExpectedCompiles many;
      auto x = zeros<int>(1);
      QuickCompiler quick(x);
      const auto host_at_first = static_cast<double>(resident_bytes());
      const auto free_at_first = static_cast<double>(Device::current().memory().free_bytes);
      for (int k = 1; k <= 100'000; ++k) {
        // The cubin holds it as two 16-bit floats, neither of which may be a NaN.
        const int value = (k / 10'000 << 16) + k % 10'000;
        if (k % 500 != 0) quick.compile(value);
        storing(value)({1, 1}, x);
        require(x[0].item() == value, "a kernel gave a wrong result");
        if (k != 1000 && k % 10'000 != 0) continue;
        std::printf("after %6d kernels: %5.1f MiB more on the host, %5.1f on the device\n", k,
                    (static_cast<double>(resident_bytes()) - host_at_first) / (1 << 20),
                    (free_at_first - static_cast<double>(Device::current().memory().free_bytes)) /
                        (1 << 20));
        std::fflush(stdout);
      }
    },
    Group::request);

}  // namespace
