// Matrices in several layouts, and the check of their product against one in double.
#pragma once

#include <kiln/algorithm.hpp>

#include "tile/matrices.hpp"

namespace testing {

using kiln::detail::gemm::Decision;

struct Shape {
  kiln::Index rows, columns, depth;
};

/// How a matrix lies in a larger one.
enum Layout { rows_aligned, columns_aligned, rows_odd, scattered };

struct Layouts {
  Layout a, b, c;
};

/// No product of these tests gives it.
template <class T>
T poison() {
  return std::is_integral_v<T> ? std::numeric_limits<T>::min() : T(NAN);
}

/// A view of a random array, or with a seed of 0 of one that is full of poison.
template <class T>
struct Matrix {
  Matrix(kiln::Index rows, kiln::Index columns, Layout layout, unsigned seed) {
    using namespace kiln;
    if (layout == columns_aligned) std::swap(rows, columns);
    const Index step = layout == scattered ? 2 : 1, first = layout == rows_odd ? 1 : 0;
    const Index width = ceil_div(columns * step + 1, 16) * 16 + first;
    whole =
        seed == 0 ? full(poison<T>(), rows + 1, width) : random_matrix<T>(rows + 1, width, seed);
    view = slice<1>(whole.slice(0, rows), first, first + columns * step, step);
    if (layout == scattered) view = view.slice(none, none, -1);
    if (layout == columns_aligned) view = view.transpose();
  }

  kiln::Array<T, 2> whole;
  kiln::View<T, 2> view;
};

template <class T>
constexpr double tolerance = std::is_integral_v<T>           ? 1e-300
                             : std::is_same_v<T, double>     ? 1e-14
                             : std::is_same_v<T, float>      ? 1e-5
                             : std::is_same_v<T, kiln::Half> ? 1e-3
                                                             : 8e-3;

/// `matmul`, by a given decision or else by the planner's.
template <class F = kiln::detail::gemm::NoEpilogue>
void multiply_as(const std::optional<Decision>& decision, auto&& c, const auto& a, const auto& b,
                 const F& epilogue = {}) {
  auto target = kiln::detail::gemm::Target::current();
  target.decision = decision;
  kiln::detail::gemm::multiply(target, kiln::detail::SourceLocation::current(), c, a, b, epilogue);
}

/// Also checks that nothing is written beside c.
template <class T, class Out>
void check_product(Shape shape, Layouts layouts, const std::optional<Decision>& decision = {}) {
  INFO(shape.rows, " x ", shape.columns, " x ", shape.depth, ", layouts ", layouts.a, layouts.b,
       layouts.c);
  const Matrix<T> a(shape.rows, shape.depth, layouts.a, 1),
      b(shape.depth, shape.columns, layouts.b, 2);
  Matrix<Out> c(shape.rows, shape.columns, layouts.c, 0);
  multiply_as(decision, c.view, a.view, b.view);
  // Tensor cores keep about 14 bits of each short sum of fp8.
  const double allowed = sizeof(T) == 1 && !std::is_integral_v<T> ? 1e-3 : 0;
  CHECK(error_of(doubles_of(c.view), exact_product(a.view, b.view)) < allowed + tolerance<Out>);
  kiln::Index written = 0;
  for (const double value : doubles_of(c.whole))
    written += std::isnan(value) || value == static_cast<double>(poison<Out>()) ? 0 : 1;
  CHECK(written == c.view.size());
}

}  // namespace testing
