// Matrices for the tests of decompositions, and their errors, in arithmetic that is not kiln's.
#pragma once

#include <cmath>
#include <random>

#include "linalg/both_sides.hpp"

namespace testing {

/// Entries from -1 to 1.
template <class T, int Rows, int Columns>
kiln::Mat<T, Rows, Columns> random_matrix(std::mt19937& random) {
  kiln::Mat<T, Rows, Columns> m{};
  for (int i = 0; i < Rows; ++i) {
    for (int j = 0; j < Columns; ++j) m(i, j) = std::uniform_real_distribution<T>(-1, 1)(random);
  }
  return m;
}

/// The largest magnitude of `entry(i, j)`, or NaN if one is.
template <class F>
long double largest(int rows, int columns, F entry) {
  long double most = 0;
  for (int i = 0; i < rows; ++i) {
    for (int j = 0; j < columns; ++j) {
      const long double size = std::abs(entry(i, j));
      if (std::isnan(size) || size > most) most = size;
    }
  }
  return most;
}

template <class F>
long double total(int count, F term) {
  long double sum = 0;
  for (int k = 0; k < count; ++k) sum += term(k);
  return sum;
}

}  // namespace testing
