#include <cub/device/device_histogram.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <cub/device/device_segmented_sort.cuh>
#include <cub/device/device_select.cuh>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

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

template <class T>
struct IsAbove {
  T limit;
  __device__ bool operator()(T value) const { return value > limit; }
};

struct RowStart {
  int length;
  __host__ __device__ int operator()(int row) const { return row * length; }
};

struct RowOf {
  int length;
  __host__ __device__ int operator()(int place) const { return place / length; }
};

auto row_starts(int length) {
  return thrust::make_transform_iterator(thrust::counting_iterator<int>(0), RowStart{length});
}

}  // namespace

template <class T>
void Rows<T>::sum(T* totals) const {
  run([&](void* memory, std::size_t& bytes) {
    const auto starts = row_starts(length);
    return rows == 1 ? cub::DeviceReduce::Sum(memory, bytes, values, totals, length)
                     : cub::DeviceSegmentedReduce::Sum(memory, bytes, values, totals, rows, starts,
                                                       starts + 1);
  });
}

template <class T>
void Rows<T>::max(T* greatest) const {
  run([&](void* memory, std::size_t& bytes) {
    const auto starts = row_starts(length);
    return rows == 1 ? cub::DeviceReduce::Max(memory, bytes, values, greatest, length)
                     : cub::DeviceSegmentedReduce::Max(memory, bytes, values, greatest, rows,
                                                       starts, starts + 1);
  });
}

template <class T>
void Rows<T>::argmax(void* pairs) const {
  run([&](void* memory, std::size_t& bytes) {
    const auto starts = row_starts(length);
    auto* const words = static_cast<std::int64_t*>(pairs);
    return rows == 1 ? cub::DeviceReduce::ArgMax(memory, bytes, values,
                                                 reinterpret_cast<T*>(words + 1), words, length)
                     : cub::DeviceSegmentedReduce::ArgMax(
                           memory, bytes, values, static_cast<cub::KeyValuePair<int, T>*>(pairs),
                           rows, starts, starts + 1);
  });
}

template <class T>
void Rows<T>::sort(T* to) const {
  run([&](void* memory, std::size_t& bytes) {
    const auto starts = row_starts(length);
    return rows == 1 ? cub::DeviceRadixSort::SortKeys(memory, bytes, values, to, length)
                     : cub::DeviceSegmentedSort::StableSortKeys(
                           memory, bytes, values, to, rows * length, rows, starts, starts + 1);
  });
}

template <class T>
void Rows<T>::inclusive_sum(T* to) const {
  if (rows == 1) return scan(to, values, length);
  run([&](void* memory, std::size_t& bytes) {
    const auto keys =
        thrust::make_transform_iterator(thrust::counting_iterator<int>(0), RowOf{length});
    return cub::DeviceScan::InclusiveSumByKey(memory, bytes, keys, values, to, rows * length);
  });
}

template <class T>
void Rows<T>::sort(T* to, std::int64_t* places_to, const std::int64_t* places) const {
  run([&](void* memory, std::size_t& bytes) {
    return cub::DeviceRadixSort::SortPairs(memory, bytes, values, to, places, places_to,
                                           rows * length);
  });
}

template <class T>
void Rows<T>::copy_above(T* to, std::int64_t* count, T limit) const {
  run([&](void* memory, std::size_t& bytes) {
    return cub::DeviceSelect::If(memory, bytes, values, to, count, rows * length,
                                 IsAbove<T>{limit});
  });
}

template <class T>
void Rows<T>::histogram(unsigned* counts, int bins, int top) const {
  using Level = std::conditional_t<std::is_integral_v<T>, int, T>;
  run([&](void* memory, std::size_t& bytes) {
    return cub::DeviceHistogram::HistogramEven(memory, bytes, values, counts, bins + 1, Level(0),
                                               Level(top), rows * length);
  });
}

template <class T>
void Rows<T>::sum_by_key(int* keys_to, T* to, std::int64_t* count, const int* keys) const {
  run([&](void* memory, std::size_t& bytes) {
    return cub::DeviceReduce::ReduceByKey(memory, bytes, keys, keys_to, values, to, count,
                                          cuda::std::plus<>{}, rows * length);
  });
}

template struct Rows<float>;
template struct Rows<double>;
template struct Rows<int>;
template struct Rows<__half>;
template struct Rows<std::uint8_t>;

void inclusive_sum(unsigned* to, const unsigned* from, int count) { scan(to, from, count); }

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
