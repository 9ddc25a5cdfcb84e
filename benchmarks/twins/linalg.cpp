// Twins from small linear algebra.
#include <kiln/linalg.hpp>

#include "twin.hpp"

using namespace kiln;
using namespace twins;

namespace {

// It stores u * transpose(v), as a simulation would, since rounding can flip signs in u and v.
TWIN(svd, "svd of 3 x 3 matrices", R"(
struct Row { float at[3]; };
struct Matrix { Row row[3]; };
constexpr float epsilon = 0x1p-23f, negligible = 0x1p-92f;

__device__ float dot(const Row& a, const Row& b) {
  return a.at[0] * b.at[0] + a.at[1] * b.at[1] + a.at[2] * b.at[2];
}

__device__ void rotate(Matrix& m, int p, int q, float c, float s) {
  for (int k = 0; k < 3; ++k) {
    float old = m.row[p].at[k];
    m.row[p].at[k] = c * old + s * m.row[q].at[k];
    m.row[q].at[k] = c * m.row[q].at[k] - s * old;
  }
}

__device__ void orthogonalize(Matrix& a, Matrix& v, int p, int q, bool& has_turned) {
  float pp = dot(a.row[p], a.row[p]), qq = dot(a.row[q], a.row[q]), pq = dot(a.row[p], a.row[q]);
  if (pq * pq > 4 * epsilon * epsilon * pp * qq + negligible) {
    float gap = (pp - qq) * 0.5f;
    float t = pq / (gap + copysignf(sqrtf(gap * gap + pq * pq), gap)), c = rsqrtf(1 + t * t);
    rotate(a, p, q, c, c * t), rotate(v, p, q, c, c * t);
    has_turned = true;
  }
}

__device__ void order(Matrix& a, Matrix& v, int p, int q) {
  bool swaps = dot(a.row[q], a.row[q]) > dot(a.row[p], a.row[p]);
  for (int k = 0; k < 3; ++k) {
    float old_a = a.row[p].at[k], old_v = v.row[p].at[k];
    a.row[p].at[k] = swaps ? a.row[q].at[k] : old_a, a.row[q].at[k] = swaps ? -old_a : a.row[q].at[k];
    v.row[p].at[k] = swaps ? v.row[q].at[k] : old_v, v.row[q].at[k] = swaps ? -old_v : v.row[q].at[k];
  }
}

__device__ void givens(Matrix& d, Matrix& u, int p, int q) {
  float x = d.row[p].at[p], y = d.row[q].at[p], square = x * x + y * y;
  float inverse = rsqrtf(fmaxf(square, negligible));
  float c = square > negligible ? x * inverse : 1, s = square > negligible ? y * inverse : 0;
  rotate(d, p, q, c, s), rotate(u, p, q, c, s);
}

__global__ void twin(Matrix* __restrict__ turns, Row* __restrict__ values, const Matrix* __restrict__ in, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  Matrix m = in[i], a, d, u = {1, 0, 0, 0, 1, 0, 0, 0, 1}, v = u;
  float largest = 0x1p-126f;
  for (int k = 0; k < 9; ++k) largest = fmaxf(largest, fabsf(m.row[k / 3].at[k % 3]));
  unsigned power = __float_as_uint(fminf(largest, 0x1p126f)) & 0x7f800000;
  for (int k = 0; k < 9; ++k) a.row[k % 3].at[k / 3] = m.row[k / 3].at[k % 3] * __uint_as_float(0x7f000000 - power);
  for (int sweep = 0; sweep < 16; ++sweep) {
    bool has_turned = false;
    orthogonalize(a, v, 0, 1, has_turned), orthogonalize(a, v, 0, 2, has_turned), orthogonalize(a, v, 1, 2, has_turned);
    if (!has_turned) break;
  }
  order(a, v, 0, 1), order(a, v, 0, 2), order(a, v, 1, 2);
  for (int k = 0; k < 9; ++k) d.row[k % 3].at[k / 3] = a.row[k / 3].at[k % 3];
  givens(d, u, 0, 1), givens(d, u, 0, 2), givens(d, u, 1, 2);
  Row s;
  for (int k = 0; k < 3; ++k) {
    for (int j = 0; j < 3; ++j) u.row[k].at[j] = d.row[k].at[k] < 0 ? -u.row[k].at[j] : u.row[k].at[j];
    s.at[k] = fabsf(d.row[k].at[k]) * __uint_as_float(power);
    if (k > 0 && (s.at[k] > s.at[k - 1] || isnan(s.at[k - 1]))) s.at[k] = s.at[k - 1];
  }
  for (int k = 0; k < 9; ++k) {
    int r = k / 3, c = k % 3;
    m.row[r].at[c] = u.row[0].at[r] * v.row[0].at[c] + u.row[1].at[r] * v.row[1].at[c] + u.row[2].at[r] * v.row[2].at[c];
  }
  turns[i] = m, values[i] = s;
})") {
  using Matrix = Mat<float, 3, 3>;
  const int n = race.size(1'000'000, 256);
  auto strains = empty<Matrix>(n);
  copy(as<float>(strains), random<float>(-0.3, 0.3, 9 * n));
  parallel_for(n, [](auto i, auto m) { m[i] += Matrix::identity(); }, strains);
  auto turns = zeros<Matrix>(n);
  auto values = zeros<Vec<float, 3>>(n);
  race.parallel_for(
      {n}, {},
      [](auto i, auto turns, auto values, auto in) {
        const auto [u, s, v] = svd(in[i]);
        turns[i] = u * transpose(v);
        values[i] = s;
      },
      turns, values, std::as_const(strains));
}

}  // namespace
