// Solves Poisson's equation on a square by conjugate gradients, with a sparse matrix.
//
// The method's scalars are arrays of rank 0, which stay on the device. So no iteration waits for
// the host, and many of them can be recorded as one graph.
#include <cmath>
#include <cstdio>
#include <string>
#include <vector>

#include <kiln/algorithm.hpp>
#include <kiln/random.hpp>

#include "support.hpp"

using namespace kiln;

namespace {

/// Compressed rows: the entries of row `i` are those from `starts[i]` to before `starts[i + 1]`.
struct SparseMatrix {
  Array<int> starts, columns;
  Array<double> values;
};

/// Four times each point of a square grid, less its neighbours.
SparseMatrix laplacian(int side) {
  std::vector<int> starts{0}, columns;
  std::vector<double> values;
  const auto add = [&](int column, double value) {
    columns.push_back(column);
    values.push_back(value);
  };
  for (int row = 0; row < side * side; ++row) {
    if (row >= side) add(row - side, -1);
    if (row % side > 0) add(row - 1, -1);
    add(row, 4);
    if (row % side < side - 1) add(row + 1, -1);
    if (row + side < side * side) add(row + side, -1);
    starts.push_back(static_cast<int>(columns.size()));
  }
  return {to_device(starts), to_device(columns), to_device(values)};
}

Array<double> operator*(const SparseMatrix& a, const Array<double>& vector) {
  auto product = empty_like(vector);
  parallel_for(product.size(), [&](auto row) {
    Var<double> total = 0;
    for (auto k : range(a.starts[row], a.starts[row + 1]))
      total += a.values[k] * vector[a.columns[k]];
    product[row] = total;
  });
  return product;
}

/// Iterates until the residual is `tolerance` times the length of `b`.
Array<double> solve(const SparseMatrix& a, const Array<double>& b, double tolerance) {
  constexpr int iterations_in_graph = 25;
  auto x = zeros<double>(b.size());
  auto residual = eval(b), direction = eval(b);
  auto squares = dot(residual, residual);
  const double first_squares = squares.item();

  const Stream stream;
  const Graph iterations = Graph::capture(stream, [&] {
    for (int k = 0; k < iterations_in_graph; ++k) {
      // A small system can be solved exactly in the middle of a graph. Then nothing more changes.
      const auto ratio = [&](const auto& top, const auto& bottom) {
        return select(bottom > 0, top / bottom, 0);
      };
      const auto image = a * direction;
      const auto curvature = dot(direction, image);
      x += ratio(squares, curvature) * direction;
      residual -= ratio(squares, curvature) * image;
      const auto next_squares = dot(residual, residual);
      assign(direction, residual + ratio(next_squares, squares) * direction);
      copy(squares, next_squares);
    }
  });

  Index count = 0;
  double left = 1;
  const double time = example::milliseconds([&] {
    // In exact arithmetic it would take one iteration for each unknown at most.
    for (; left > tolerance && count < 2 * b.size(); count += iterations_in_graph) {
      iterations.launch();
      left = std::sqrt(squares.item() / first_squares);
      example::show_progress("the residual is 1e" + std::to_string(std::lround(std::log10(left))));
    }
  });
  example::show_progress("");
  std::printf("solved:     %ld unknowns in %ld iterations and %.1f ms\n", b.size(), count, time);
  std::printf("residual:   %.1e\n", left);
  return x;
}

}  // namespace

int main(int argc, char** argv) try {
  Index side = example::gpu_or_cpu(1024, 48);
  example::parse_options(argc, argv, {{"--side", side, 8192, "the points along a side"}});
  const SparseMatrix a = laplacian(static_cast<int>(side));

  // The right side is made from a solution, so that the answer is known.
  auto truth = empty<double>(side * side);
  parallel_for(truth.size(), [&](auto i) {
    auto generator = philox(1, i);
    truth[i] = random_uniform<double>(generator);
  });

  const Array<double> x = solve(a, a * truth, 1e-12);
  const double error = std::sqrt(dot(x - truth, x - truth).item() / dot(truth, truth).item());
  std::printf("error:      %.1e\n", error);
  example::check_near("the error", error, 0, 1e-6);
} catch (const std::exception& error) {
  return example::report(error);
}
