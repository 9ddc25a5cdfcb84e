// All that the choice of a product's plan depends on.
#pragma once

#include <kiln/algorithm/matmul/plan.hpp>
#include <kiln/ast/type.hpp>

namespace kiln::detail::gemm {

inline const Type& sum_type(const Type& factor) {
  return factor.is_integer() ? types::i32 : factor == types::f64 ? factor : types::f32;
}

/// How a factor would come to the arithmetic units if it were read in place.
enum class Feed : std::uint8_t {
  vectors,     ///< By asynchronous copies of 16 bytes, or by TMA.
  elements,    ///< One at a time, since it is not aligned.
  transposed,  ///< In vectors, but they are bytes along the axis that `wgmma` cannot take.
  computed     ///< It is an expression.
};

struct Problem {
  struct Factor {
    Feed feed;
    bool is_transposed;
    Index matrices;         ///< How many distinct matrices the factor has.
    double bytes;           ///< The factor's size in memory.
    double straddling = 0;  ///< The share of its rows that start within a line of the cache.
    friend bool operator==(const Factor&, const Factor&) = default;
  };

  int sm, processors;
  Index shared_bytes;
  bool is_core;
  const Type *type, *result;
  Sizes sizes;
  Factor a, b;
  Index stacked = 1;        ///< The matrices that have become one, one above the other.
  bool is_general = false;  ///< Whether only the `basic` tilings may serve.

  bool has_expression() const { return a.feed == Feed::computed || b.feed == Feed::computed; }
  bool has_vectors() const { return a.feed == Feed::vectors && b.feed == Feed::vectors; }
  friend bool operator==(const Problem&, const Problem&) = default;
};

}  // namespace kiln::detail::gemm
