// One stream and two allocators: the CUDA runtime, cuBLAS and kiln take turns on the same memory.
#include <cublas_v2.h>
#include <cuda_runtime_api.h>

#include <cstdio>
#include <stdexcept>
#include <vector>

#include <kiln/kiln.hpp>

#include "support.hpp"

using namespace kiln;

/// Both libraries give 0 for success.
void check(int status) {
  if (status != 0) throw std::runtime_error("CUDA failed with status " + std::to_string(status));
}

int main() try {
  if (!Device::current().is_gpu()) {
    std::puts("Skipped: cuBLAS needs a GPU.");
    return 77;
  }
  constexpr int n = 256;

  // The application's own stream, memory and handle.
  cudaStream_t stream = nullptr;
  void* memory = nullptr;
  cublasHandle_t cublas = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  check(cudaMalloc(&memory, sizeof(float) * n * n));
  check(cublasCreate(&cublas));
  check(cublasSetStream(cublas, stream));

  std::vector<float> result(n);
  {
    const StreamScope scope{StreamRef(stream)};
    const auto matrix = view_of(static_cast<float*>(memory), {n, n});
    parallel_for({n, n}, [&](auto row, auto column) { matrix(row, column) = column <= row; });
    const auto x = full(2.0f, n);
    auto y = empty<float>(n);

    // cuBLAS is column-major, so it sees the transpose of a row-major matrix.
    const float one = 1, zero = 0;
    check(cublasSgemv(cublas, CUBLAS_OP_T, n, n, &one, matrix.data(), n, x.data(), 1, &zero,
                      y.data(), 1));
    check(cudaMemcpyAsync(result.data(), y.data(), y.size_bytes(), cudaMemcpyDeviceToHost, stream));
    check(cudaStreamSynchronize(stream));
  }

  check(cublasDestroy(cublas));
  check(cudaFree(memory));
  check(cudaStreamDestroy(stream));
  std::printf("running sums of 2: %g %g ... %g\n", result[0], result[1], result[n - 1]);
  example::check(result[0] == 2 && result[n - 1] == 2 * n, "the sums");
} catch (const std::exception& error) {
  return example::report(error);
}
