// How long the host compiler takes over the saxpy example, beside nvcc on the same program.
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
      std::vector<std::string> words{KILN_BENCH_CXX,
                                     "-std=c++20",
                                     "-O2",
                                     "-I",
                                     root + "/include",
                                     "-I",
                                     KILN_BENCH_CUDA_INCLUDE,
                                     root + "/examples/saxpy.cpp",
                                     "-o",
                                     program};
      compare_on_host("building saxpy with kiln::kiln", command(words), nvcc,
                      {.batch = 1, .max_seconds = 0, .min_samples = 1});
      words.insert(words.end(), {"-DKILN_COMPILED", KILN_BENCH_LIBRARY});
      compare_on_host("building saxpy with kiln::compiled", command(words), nvcc,
                      {.batch = 1, .max_seconds = 0, .min_samples = 3});
    },
    Group::nothing);

}  // namespace
