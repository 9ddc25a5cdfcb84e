// Device functions in CUDA C++, which call_cuda.cpp links.
#include <add.cuh>
#include <multiply.cuh>

// Written for numba-cuda: it returns a status, and gives its result through a pointer.
extern "C" __device__ int product(float* result, float a, float b) {
  *result = multiply(a, b);
  return 0;
}

extern "C" __device__ float total(const float* values, int count) {
  float sum = 0;
  for (int k = 0; k < count; ++k) sum = add(sum, values[k]);
  return sum;
}

extern "C" __device__ float saxpy(float a, float x, float y) { return add(multiply(a, x), y); }
