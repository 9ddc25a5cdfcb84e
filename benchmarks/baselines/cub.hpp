// CUB's algorithms, on the default stream. Their scratch memory is allocated once and kept.
#pragma once

#include <cuda_fp16.h>

#include <cstdint>

namespace with_cub {

/// For `float`, `__half`, `double`, `int` and bytes. Each of the `rows` has `length` elements, with
/// no gaps.
template <class T>
struct Rows {
  const T* values;
  int rows, length;

  void sum(T* totals) const;
  void max(T* greatest) const;
  /// `pairs` has 16 bytes for each row.
  void argmax(void* pairs) const;
  void sort(T* to) const;
  void inclusive_sum(T* to) const;

  // These take the elements as one row.
  void sort(T* to, std::int64_t* places_to, const std::int64_t* places) const;
  void copy_above(T* to, std::int64_t* count, T limit) const;
  void histogram(unsigned* counts, int bins, int top) const;
  void sum_by_key(int* keys_to, T* to, std::int64_t* count, const int* keys) const;
};

void inclusive_sum(unsigned* to, const unsigned* from, int count);
/// `bins` has 256 elements.
void histogram(unsigned* bins, const std::uint8_t* samples, int count);
void sort(unsigned* to, const unsigned* keys, int count);
void sort(unsigned* to, unsigned* values_to, const unsigned* keys, const unsigned* values,
          int count);

}  // namespace with_cub
