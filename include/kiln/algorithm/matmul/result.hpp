// What matmul's kernels share: which tile a block takes, and how a sum becomes an element of c.
#pragma once

#include <type_traits>

#include <kiln/algorithm/matmul/plan.hpp>
#include <kiln/tile/shared_tile.hpp>

namespace kiln::detail::gemm {

template <class T>
using SumOf = std::conditional_t<HalfFloat<T>, float, T>;

/// The user's epilogue. It takes a sum, its batch, its row and its column.
template <class Sum>
using Epilogue =
    Callback<Var<Sum>(const Var<Sum>&, const Var<Index>&, const Var<Index>&, const Var<Index>&)>;

/// The first element of a tile of c.
struct Corner {
  Var<Index> batch, row, column;
};

/// The matrix of a factor for one batch. A factor that has only one shares it among all.
template <class Factor>
Var<Index> batch_in(const Factor& factor, const Corner& corner) {
  return kiln::min(corner.batch, factor.extent(0) - 1);
}

/// The elements from `first` on, which is aligned for that, as one.
template <class Word, class T>
Var<Word>& word_at(const Var<T>& first) {
  const NodeId address = temporary_of(address_of(first));
  return *Var<Word*>(FromNode{Builder::current().convert(address, type_of<Word*>())});
}

template <class Sum, class Out>
class Result {
 public:
  Result(const Span<Out, 3>& c, Epilogue<Sum> epilogue, bool skips_padding, const Tiling& tiling)
      : c_(c),
        epilogue_(epilogue),
        skips_padding_(skips_padding),
        height_(tiling.rows * tiling.cluster),
        width_(tiling.columns),
        down_(kiln::cast<unsigned>((c.extent(1) + (height_ - 1)) / height_)),
        across_(kiln::cast<unsigned>((c.extent(2) + (width_ - 1)) / width_)) {}

  /// A cluster's tiles count as one.
  Var<unsigned> tiles() const { return kiln::cast<unsigned>(c_.extent(0)) * down_ * across_; }

  /// Tiles go down a band of rows before they go across, so that those in flight make a square,
  /// whose factors stay in the L2 cache.
  Corner corner_of(const Var<unsigned>& tile) const {
    constexpr int band_rows = 2048;
    const auto band = static_cast<unsigned>(band_rows / height_);
    const Var<unsigned> within = tile % (down_ * across_), line = within / across_;
    const Var<unsigned> top = line - line % band, rows = kiln::min(down_ - top, band);
    const Var<unsigned> rest = within - top * across_;
    return {tile / (down_ * across_), kiln::cast<Index>(top + rest % rows) * height_,
            kiln::cast<Index>(rest / rows) * width_};
  }

  Var<bool> holds(const Var<Index>& row, const Var<Index>& column) const {
    return row < c_.extent(1) && column < c_.extent(2);
  }

  /// Past the edge the value is dropped. An epilogue that nothing would show gets the last row or
  /// column there, which takes no branch.
  Var<Sum> finish(const Var<Sum>& sum, const Var<Index>& batch, const Var<Index>& row,
                  const Var<Index>& column) const {
    if (skips_padding_)
      return kiln::select(
          holds(row, column), [&] { return epilogue_(sum, batch, row, column); }, sum);
    return epilogue_(sum, batch, kiln::min(row, c_.extent(1) - 1),
                     kiln::min(column, c_.extent(2) - 1));
  }

  Var<Out>& operator()(const Var<Index>& batch, const Var<Index>& row,
                       const Var<Index>& column) const {
    return c_(batch, row, column);
  }

 private:
  Span<Out, 3> c_;
  Epilogue<Sum> epilogue_;
  bool skips_padding_;
  int height_, width_;
  Var<unsigned> down_, across_;
};

/// The stages of a factor on the tensor cores, stored as they are in memory.
template <class T>
class Stages {
 public:
  Stages(const Tiling& tiling, int lines, Storage storage)
      : tiles_(tiling.stages, storage.is_across ? tiling.depth : lines,
               storage.is_across ? lines : tiling.depth),
        is_across_(storage.is_across) {}

  /// Calls `load(tile, row, column)` with the tile and its corner as they are stored.
  void fill(const Var<int>& stage, const Var<Index>& line, const Var<Index>& depth,
            const auto& load) const {
    load(tiles_[stage], is_across_ ? depth : line, is_across_ ? line : depth);
  }

  /// With a line in each row.
  SharedTile<T> operator[](const Var<int>& stage) const {
    return is_across_ ? tiles_[stage].transpose() : tiles_[stage];
  }

 private:
  SharedTiles<T> tiles_;
  bool is_across_;
};

}  // namespace kiln::detail::gemm
