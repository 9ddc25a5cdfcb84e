// Threads that work together, with CUB and cooperative groups.
#pragma once

namespace together {

inline constexpr int block = 256;

/// One result for each block of `n` values.
void block_sums(float* out, const float* in, int n);
void block_scans(float* out, const float* in, int n);
/// Moves each of `blocks * block` values `steps` places, one at a time, between two halves of `x`.
void rotate(float* x, int blocks, int steps);

}  // namespace together
