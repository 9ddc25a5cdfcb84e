// A random tile kernel as plain data. All its values are whole numbers that a float holds exactly,
// so the order of a sum does not matter, and results can be compared exactly.
#pragma once

#include <array>
#include <functional>
#include <numeric>
#include <vector>

namespace random_tiles {

using Shape = std::vector<int>;

inline int size_of(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), 1, std::multiplies<>{});
}

/// Arrays have the first five. Only tiles of rank 2 have any but `f32`.
enum Type { f32, f64, bf16, f16, i8, i32 };
inline constexpr int array_types = 5;

/// No value in memory is larger, but for those of `f64`, to which atomics add.
inline constexpr int small = 8;
inline constexpr int scalar_count = 2;

/// An array of {blocks, planes, rows, columns} in a buffer. Each block keeps to its own part.
struct Layout {
  std::array<int, 4> extents, strides;
  int offset, buffer_size;
};

/// An index that depends on the block, and on the counter of the innermost loop.
struct Affine {
  int constant = 0, per_block = 0, per_trip = 0;
};

/// A span of rank 1 to 3, and a corner in it.
struct Place {
  Type type = f32;
  bool is_output = false;
  int plane = 0, row = 0;  ///< For the axes that a lower rank leaves out.
  bool is_transposed = false;
  std::vector<Affine> corner{};
};

enum class Kind {
  // Each of these adds a tile.
  load,    ///< `number` is the padding. With a `mode` of 1 it keeps the array's type.
  gather,  ///< At the indices `a` * 9.
  full,    ///< Of `number`, with the type `mode`.
  iota,
  copy,
  wrap,    ///< To within `small`.
  binary,  ///< `mode` is a `Binary`.
  with_scalar,
  transpose,
  reshape,
  reduce,  ///< `mode` is a `Fold`, along the axis `number`.
  scan,
  tally,  ///< A map that counts its calls at `place`, and adds 1 to each element.
  // These add none.
  assign,  ///< `a` = `b`.
  mma,     ///< `c` += `a` `b`, with factors of the type `mode`.
  store,
  atomic_add,
  scatter,  ///< Element k of `a` goes to `number` - k.
  total,    ///< The scalar `b` becomes the wrapped `Fold` of all of `a`.
  read,     ///< The scalar `b` becomes the wrapped first element of the row at `place`.
  write,
  ticket,  ///< It becomes the wrapped result of an atomic that adds 1 there.
  loop,    ///< With `number` + `mode` * block trips.
  branch,  ///< On whether the scalar `b`, or if that is negative block + trip, is odd.
  jump     ///< On the same. `mode` is a `Jump`.
};

enum Binary { add, multiply, greater, choose };
/// `last` and `first` keep the last or the first that is not 0, so their order matters.
enum Fold { sum, last, largest, first, where_least };
enum Jump { leave_loop, next_trip, leave_kernel };

struct Statement {
  Kind kind;
  int a = 0, b = 0, c = 0;  ///< Tiles are numbered from the oldest that is still in scope.
  int mode = 0, number = 0;
  Shape shape{};
  Place place{};
  std::vector<Statement> body{}, otherwise{};
};

struct Program {
  int blocks, warps, stages;
  bool checks;
  std::array<Layout, array_types> inputs, outputs;
  int shared_type;  ///< The array of this type, if there is one, is both the input and the output.
  std::vector<Statement> body;
};

}  // namespace random_tiles
