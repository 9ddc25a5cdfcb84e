// About how long a product takes on a GPU, in microseconds.
//
// The constants were fitted on an H100. Only the order of the times matters, and other GPUs have
// similar ratios.
#pragma once

#include <cmath>

#include <kiln/algorithm/matmul/problem.hpp>
#include <kiln/algorithm/matmul/tilings.hpp>

namespace kiln::detail::gemm {

constexpr double real(Index count) { return static_cast<double>(count); }

inline double size_in_bytes(const Type& type) { return static_cast<double>(type.size); }

/// The time of a launch that copies a factor to aligned rows.
inline double time_to_copy(const Problem::Factor& factor, double elements, const Type& type) {
  constexpr double launch = 3.1, bytes_per_us = 3.5e6;
  return launch + (factor.bytes + elements * size_in_bytes(type)) / bytes_per_us;
}

class CostModel {
 public:
  CostModel(const Problem& problem, const tilings::Candidate& candidate)
      : problem_(problem), tiling_(candidate.tiling), alone_(candidate.alone) {
    const Sizes& sizes = problem.sizes;
    // What lies past the edge is multiplied, but not converted or stored.
    const double rows = real(sizes.rows) / real(blocks_for(sizes.rows, tiling_.rows));
    const double columns = real(sizes.columns) / real(blocks_for(sizes.columns, tiling_.columns));
    const double multiplying = tiling_.rows * tiling_.columns / (peak() * candidate.speed) +
                               rows * per_element(problem.a) + columns * per_element(problem.b);
    const double fetching = tiling_.rows * per_line(problem.a) +
                            tiling_.columns * per_line(problem.b) / tiling_.cluster;
    step_ = tiling_.depth * soft_max(multiplying, fetching);
    constexpr double stored_per_us = 24e3;
    epilogue_ = rows * columns * size_in_bytes(*problem.result) / stored_per_us;

    // The L2 cache keeps less and less of arrays that outgrow it.
    constexpr double cached = 20e6, from_l2 = 7.7e6, from_dram = 3.4e6;
    const double bytes =
        problem.a.bytes + problem.b.bytes +
        real(sizes.batches * sizes.rows * sizes.columns) * size_in_bytes(*problem.result);
    memory_ = std::max(bytes / from_l2, std::min(bytes, 2 * (bytes - cached)) / from_dram);
  }

  double operator()(const Split& split) const {
    const Index clusters = std::max(problem_.processors / tiling_.cluster, 1);
    const Index parts = (tiles_ - split.whole_tiles) * split.parts;
    // The jobs of the busiest multiprocessor, and the waves in which it runs them.
    const Index whole = blocks_for(split.whole_tiles, clusters);
    const Index partial = blocks_for(parts, clusters);
    const Index whole_waves = blocks_for(whole, tiling_.blocks);
    const Index waves = blocks_for(whole + partial, tiling_.blocks);
    const double tile = real(steps_) * step_, part = real(blocks_for(steps_, split.parts)) * step_;

    // The multiprocessor is bound by its arithmetic units, or with too few blocks by their latency.
    constexpr double each_wave = 0.8, for_cluster = 1.5;
    const double busy = real(whole) * (tile + epilogue_) + real(partial) * part;
    const double waiting =
        real(whole_waves) * (tile / alone_ + epilogue_) + real(waves - whole_waves) * part / alone_;
    const double time = soft_max(std::max(busy, waiting) + real(waves) * each_wave, memory_) +
                        (tiling_.cluster > 1 ? for_cluster : 0);
    return parts == 0 ? time : time + time_to_combine(split, parts * tiling_.cluster);
  }

 private:
  /// Two limits that are near each other cost more than either.
  static double soft_max(double x, double y) { return std::sqrt(std::hypot(x * x, y * y)); }

  /// The products that a multiprocessor adds up in a microsecond.
  double peak() const {
    const double size = size_in_bytes(*problem_.type);
    if (tiling_.method == Method::vector) return 80e3 / std::max(size, 2.0);
    return size > 2 ? 250e3 : 8e6 / size;
  }

  /// What each element of a factor's tile adds to a step.
  double per_element(const Problem::Factor& factor) const {
    if (tiling_.method == Method::vector) return 0;
    if (factor.feed == Feed::computed || factor.feed == Feed::transposed) return 1 / 25e3;
    // Floats along the depth are transposed an element at a time, or else read with bank conflicts.
    const bool needs_transposing = *problem_.type == types::f32 && !factor.is_transposed;
    return factor.feed == Feed::elements || needs_transposing
               ? 1 / (problem_.type->size > 2 ? 29e3 : 39e3)
               : 0;
  }

  /// What fetching takes for each depth of a line. TMA takes much longer over a row that lies in
  /// two lines of the cache.
  double per_line(const Problem::Factor& factor) const {
    constexpr double bytes_per_us = 570e3, for_straddling = 7.7;
    if (tiling_.method == Method::vector) return 0;
    return size_in_bytes(*problem_.type) * (1 + for_straddling * factor.straddling) / bytes_per_us;
  }

  double time_to_combine(const Split& split, Index parts) const {
    constexpr double each_level = 1.1, all_write_per_us = 1.6e6, one_reads_per_us = 88e3;
    const double bytes = tiling_.rows * tiling_.columns * size_in_bytes(sum_type(*problem_.type));
    const Index groups = blocks_for(split.parts, split.fan_in);
    const Index read = groups > 1 ? split.fan_in + groups : split.parts;
    return real(parts) * bytes / all_write_per_us + (groups > 1 ? 2 : 1) * each_level +
           real(read - 1) * bytes / one_reads_per_us + epilogue_;
  }

  const Problem& problem_;
  Tiling tiling_;
  Index tiles_ = problem_.sizes.tiles(tiling_);
  Index steps_ = blocks_for(problem_.sizes.depth, tiling_.depth);
  double alone_;
  double step_ = 0;  ///< One block's time for a step, with all blocks resident.
  double epilogue_ = 0, memory_ = 0;
};

}  // namespace kiln::detail::gemm
