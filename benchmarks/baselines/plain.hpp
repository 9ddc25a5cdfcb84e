// Kernels as a CUDA programmer would write them, compiled by nvcc. Matrices are n x n.
#pragma once

namespace plain {

inline constexpr int tile = 32;
inline constexpr int tile_rows = 8;  ///< The height of a block in the stencil and the transpose.

void saxpy(float a, const float* x, float* y, int n);
void stencil(float* out, const float* in, int n);
void transpose(float* out, const float* in, int n);
void matmul(float* c, const float* a, const float* b, int n);

}  // namespace plain
