// CUB's algorithms, on the default stream. Their scratch memory is allocated once and kept.
#pragma once

#include <cstdint>

namespace with_cub {

void sum(float* total, const float* values, int count);
void inclusive_sum(unsigned* to, const unsigned* from, int count);
void inclusive_sum(float* to, const float* from, int count);
/// `bins` has 256 elements.
void histogram(unsigned* bins, const std::uint8_t* samples, int count);
void sort(unsigned* to, const unsigned* keys, int count);
void sort(unsigned* to, unsigned* values_to, const unsigned* keys, const unsigned* values,
          int count);

}  // namespace with_cub
