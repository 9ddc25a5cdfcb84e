// Plain C++ loops, which the host compiler builds at -O3 -march=native. OpenMP shares each among
// all cores that the process may use. Matrices are square, and lie row by row.
#pragma once

#include <cstdint>

namespace loops {

using Index = std::int64_t;

void saxpy(float a, const float* x, float* y, Index n);
/// The mean of the four neighbours, for all but the edges.
void stencil(float* out, const float* in, Index side);
/// `z = 2 x y + sqrt(|x|) - y`
void expression(float* z, const float* x, const float* y, Index n);
/// Each thread adds in order.
float sum(const float* x, Index n);
/// It lets the compiler reorder the additions, and so vectorise them.
float vector_sum(const float* x, Index n);
void block_sums(float* sums, const float* x, Index n, Index block);
void column_sums(float* sums, const float* x, Index side);
void mandelbrot(int* steps, Index side, int most_steps);
/// `std::sort` of one part for each thread, and then merges.
void sort(float* x, Index n);
void scan(float* to, const float* from, Index n);
/// In blocks that fit the cache.
void matmul(float* c, const float* a, const float* b, Index side);

}  // namespace loops
