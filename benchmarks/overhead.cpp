// What kiln adds on the host to a launch, a compile and a load.
#include <cuda.h>
#include <nvrtc.h>

#include <filesystem>

#include <kiln/algorithm.hpp>
#include <kiln/backend/cuda/driver.hpp>
#include <kiln/core/os/subprocess.hpp>

#include "harness.hpp"

using namespace kiln;
using namespace harness;

namespace {

const detail::Driver& driver() { return detail::process_wide<detail::Driver>(); }

/// Each `offset` gives a kernel that no cache has seen.
auto make_saxpy(int offset) {
  return kernel(
      [=](Var<float> a, Span<const float> x, Span<float> y) {
        auto i = global_id();
        if_(i < y.size(), [&] { y[i] = a * x[i] + y[i] + offset; });
      },
      {.name = "saxpy"});
}

/// The same by hand, with the flags that make NVRTC fastest.
std::string compile_by_hand(int offset) {
  const std::string source =
      "extern \"C\" __global__ void saxpy(float a, const float* __restrict__ x, float* "
      "__restrict__ y, int n) {\n"
      "  int i = blockIdx.x * blockDim.x + threadIdx.x;\n"
      "  if (i < n) y[i] = a * x[i] + y[i] + " +
      std::to_string(offset) + ";\n}\n";
  const std::string arch = "-arch=" + detail::describe(Device::current().arch());
  const std::array flags{arch.c_str(), "--minimal", "--no-cache"};
  nvrtcProgram program = nullptr;
  std::size_t size = 0;
  require(nvrtcCreateProgram(&program, source.c_str(), "saxpy.cu", 0, nullptr, nullptr) ==
                  NVRTC_SUCCESS &&
              nvrtcCompileProgram(program, flags.size(), flags.data()) == NVRTC_SUCCESS &&
              nvrtcGetCUBINSize(program, &size) == NVRTC_SUCCESS,
          "NVRTC failed");
  std::string cubin(size, '\0');
  require(nvrtcGetCUBIN(program, cubin.data()) == NVRTC_SUCCESS, "NVRTC gave no cubin");
  nvrtcDestroyProgram(&program);
  return cubin;
}

CUfunction load_by_hand(const std::string& cubin) {
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  KILN_CUDA(driver(), cuModuleLoadData, &module, cubin.data());
  KILN_CUDA(driver(), cuModuleGetFunction, &function, module, "saxpy");
  return function;
}

struct Problem {
  static constexpr int size = 1024;
  const Array<float> x = to_device(random_floats(size));
  Array<float> y = zeros<float>(size);
  const detail::Driver& cuda = driver();

  void launch(const Kernel<void(Var<float>, Span<const float>, Span<float>)>& saxpy) {
    saxpy(cover(size), 2.0f, x, y);
  }

  void launch(CUfunction saxpy) {
    float a = 2;
    const float* from = x.data();
    float* to = y.data();
    int n = size;
    std::array<void*, 4> arguments{&a, &from, &to, &n};
    KILN_CUDA(cuda, cuLaunchKernel, saxpy, size / 256, 1, 1, 256, 1, 1, 0, nullptr,
              arguments.data(), nullptr);
  }
};

void time_launches(Problem& problem) {
  const auto ours = make_saxpy(1);
  CUfunction theirs = load_by_hand(compile_by_hand(1));
  problem.launch(ours);
  const std::vector<float> result = to_host(problem.y);
  problem.y = zeros<float>(Problem::size);
  problem.launch(theirs);
  require_close(result, to_host(problem.y), 1e-6f, "saxpy");

  const bench::Options batches{.mode = bench::Mode::host, .batch = 500, .min_samples = 201};
  const auto time = [&](const char* title, const Work& work) {
    compare_on_host(title, work, {"cuLaunchKernel", [&] { problem.launch(theirs); }}, batches);
  };
  const auto saxpy = [](auto i, auto a, auto x, auto y) { y[i] = a * x[i] + y[i]; };
  time("a launch", [&] { problem.launch(ours); });
  for (const char* name : {"CuPy", "Triton", "numba-cuda"}) {
    for (const Peer& peer : run_peer(name, {"launch:1024"}))
      compare_with_peer("a launch", [&] { problem.launch(ours); }, peer, batches);
  }
  time("a parallel_for", [&] { parallel_for(Problem::size, saxpy, 2.0f, problem.x, problem.y); });
  float a = 0;
  time("a parallel_for that captures all", [&] {
    a += 0x1p-20f;
    parallel_for(Problem::size, [&](auto i) { problem.y[i] += a * problem.x[i]; });
  });
  // The second is so deep that it is split.
  for (const Index depth : {64, 4096}) {
    const auto factor = full(BFloat16(1.0f), 16, depth);
    auto product = empty<float>(16, 16);
    time(depth == 64 ? "a matmul" : "a matmul with split-K",
         [&] { matmul(product, factor, factor.transpose()); });
    require_close(to_host(product), std::vector(256, static_cast<float>(depth)), 0, "matmul");
  }
  time("an assign", [&] { assign(problem.y, 2.0f * problem.x + problem.y); });
}

void time_captures_on_device() {
  for (const Index size : {Index{1} << 20, (Index{1} << 26) + 1}) {
    const Array<float> x = to_device(random_floats(size));
    Array<float> y = zeros<float>(size);
    float a = 1;
    const auto captures = [&] { parallel_for(size, [&](auto i) { y[i] += a * x[i]; }); };
    const auto passes = [&] {
      parallel_for(size, [](auto i, auto k, auto in, auto out) { out[i] += k * in[i]; }, a, x, y);
    };
    captures();
    passes();
    require_close(to_host(y), to_host(eval(2.0f * x)), 0, "saxpy with captures");
    compare_on_device("a saxpy of " + std::to_string(size) + " that captures all",
                      [&] { a += 0x1p-20f, captures(); }, {"arguments", passes});
  }
}

constexpr int rounds = 21;
constexpr int first_stored = 1000;
const bench::Options single_calls{.batch = 1, .max_seconds = 0, .min_samples = rounds};

void time_first_calls(Problem& problem) {
  int offset = 2;
  compare_on_host(
      "first call of a new kernel", [&] { problem.launch(make_saxpy(++offset)); },
      {"NVRTC by hand", [&] { problem.launch(load_by_hand(compile_by_hand(++offset))); }},
      single_calls);
}

void time_disk_hits(Problem& problem, const detail::ScratchFolder& folder) {
  const auto filled =
      detail::run_program({std::filesystem::read_symlink("/proc/self/exe"), "fill-cache"});
  require(filled.failure.empty(), filled.output);
  const std::string path = folder.write("saxpy.cubin", compile_by_hand(1));
  const auto hits = cache_stats().disk_hits;
  int offset = first_stored;
  compare_on_host(
      "first call from the disk cache", [&] { problem.launch(make_saxpy(offset++)); },
      {"cubin by hand", [&] { problem.launch(load_by_hand(*detail::read_file(path))); }},
      single_calls);
  require(cache_stats().disk_hits == hits + rounds + 1,
          "a kernel did not come from the disk cache");
}

const Group group("overhead", [] {
  const FreshCache cache;
  Problem problem;
  time_launches(problem);
  time_captures_on_device();
  time_first_calls(problem);
  time_disk_hits(problem, cache.folder);
});

const Group filler(
    "fill-cache",
    [] {
      for (int k = 0; k <= rounds; ++k)
        make_saxpy(first_stored + k).compile(Device::current().arch());
    },
    Group::request);

}  // namespace
