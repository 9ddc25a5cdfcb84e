// How long the host compiler takes over short programs, beside nvcc on saxpy.
#include <kiln/core/os/subprocess.hpp>

#include "harness.hpp"

using namespace harness;

namespace {

constexpr std::string_view cuda_saxpy = R"(
#include <cstdio>
#include <vector>

__global__ void saxpy(float a, const float* x, float* y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = a * x[i] + y[i];
}

int main() {
  std::vector<float> values{1, 2, 3};
  float *x, *y;
  cudaMalloc(&x, 12);
  cudaMalloc(&y, 12);
  cudaMemcpy(x, values.data(), 12, cudaMemcpyHostToDevice);
  cudaMemset(y, 0, 12);
  saxpy<<<1, 32>>>(2, x, y, 3);
  cudaMemcpy(values.data(), y, 12, cudaMemcpyDeviceToHost);
  std::printf("%g %g %g\n", values[0], values[1], values[2]);
}
)";

constexpr std::string_view algorithms = R"(
#include <cstdio>
#include <kiln/algorithm.hpp>
using namespace kiln;

int main() {
  auto x = zeros<float>(1 << 20);
  parallel_for(x.size(), [](auto i, auto x) { x[i] = sin(cast<float>(i)); }, x);
  sort(x);
  auto c = empty<float>(1024, 1024);
  matmul(c, x.reshape(1024, 1024), x.reshape(1024, 1024));
  std::printf("%g\n", sum(c).item());
}
)";

Work command(const std::vector<std::string>& words) {
  return [words] {
    const auto result = kiln::detail::run_program(words);
    require(result.failure.empty(), result.output);
  };
}

const Group group(
    "host-compile",
    [] {
      const kiln::detail::ScratchFolder scratch;
      const std::string root = KILN_BENCH_SOURCE_DIR;
      const std::string program = scratch.path("saxpy");
      const kiln::bench::Variant nvcc{
          "nvcc", command({KILN_BENCH_NVCC, "-std=c++20", "-O2", "-arch=sm_90",
                           scratch.write("saxpy.cu", cuda_saxpy), "-o", program})};
      const auto build = [&](const std::string& source, bool is_compiled) {
        std::vector<std::string> words{
            KILN_BENCH_CXX,          "-std=c++20", "-O2", "-I",   root + "/include", "-I",
            KILN_BENCH_CUDA_INCLUDE, source,       "-o",  program};
        if (is_compiled) words.insert(words.end(), {"-DKILN_COMPILED", KILN_BENCH_LIBRARY});
        return command(words);
      };
      const std::string saxpy = root + "/examples/saxpy.cpp";
      const kiln::bench::Options thrice{.batch = 1, .max_seconds = 0, .min_samples = 3};
      compare_on_host("building saxpy with kiln::compiled", build(saxpy, true), nvcc, thrice);
      compare_on_host("building a sort and a matmul with kiln::compiled",
                      build(scratch.write("algorithms.cpp", algorithms), true), nvcc, thrice);
      compare_on_host("building saxpy with kiln::kiln", build(saxpy, false), nvcc,
                      {.batch = 1, .max_seconds = 0, .min_samples = 1});
    },
    Group::nothing);

}  // namespace
