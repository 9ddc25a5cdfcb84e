#include <cub/device/device_histogram.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>

#include <stdexcept>

#include "cub.hpp"

namespace with_cub {
namespace {

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

void* scratch = nullptr;
std::size_t scratch_bytes = 0;

/// Calls `algorithm` once to ask how much memory it needs, and once to run it.
template <class Algorithm>
void run(Algorithm algorithm) {
  std::size_t bytes = 0;
  check(algorithm(nullptr, bytes));
  if (bytes > scratch_bytes) {
    check(cudaFree(scratch));
    check(cudaMalloc(&scratch, scratch_bytes = bytes));
  }
  check(algorithm(scratch, bytes));
}

template <class T>
void scan(T* to, const T* from, int count) {
  run([&](void* memory, std::size_t& bytes) {
    return cub::DeviceScan::InclusiveSum(memory, bytes, from, to, count);
  });
}

}  // namespace

void sum(float* total, const float* values, int count) {
  run([&](void* memory, std::size_t& bytes) {
    return cub::DeviceReduce::Sum(memory, bytes, values, total, count);
  });
}

void inclusive_sum(unsigned* to, const unsigned* from, int count) { scan(to, from, count); }
void inclusive_sum(float* to, const float* from, int count) { scan(to, from, count); }

void histogram(unsigned* bins, const std::uint8_t* samples, int count) {
  run([&](void* memory, std::size_t& bytes) {
    return cub::DeviceHistogram::HistogramEven(memory, bytes, samples, bins, 257, 0, 256, count);
  });
}

void sort(unsigned* to, const unsigned* keys, int count) {
  run([&](void* memory, std::size_t& bytes) {
    return cub::DeviceRadixSort::SortKeys(memory, bytes, keys, to, count);
  });
}

void sort(unsigned* to, unsigned* values_to, const unsigned* keys, const unsigned* values,
          int count) {
  run([&](void* memory, std::size_t& bytes) {
    return cub::DeviceRadixSort::SortPairs(memory, bytes, keys, to, values, values_to, count);
  });
}

}  // namespace with_cub
