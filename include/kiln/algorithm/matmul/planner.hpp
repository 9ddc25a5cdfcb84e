// Chooses a product's tiling, its split, and whether a factor is copied first.
#pragma once

#include <kiln/algorithm/matmul/cost_model.hpp>
#include <kiln/runtime/bundle/rehearsal.hpp>
#include <kiln/tile/compiler/transport_rules.hpp>

namespace kiln::detail::gemm {

inline std::span<const tilings::Candidate> candidates_for(const Problem& problem) {
  using namespace tilings;
  const Type& type = *problem.type;
  if (problem.is_core) return cores;
  // TMA brings contiguous rows faster than threads do, even for a single row of the result.
  const bool has_tma = problem.sm == 90 && type.size == 2 && problem.has_vectors();
  if (problem.sizes.rows == 1 && !problem.is_general && !(has_tma && problem.b.is_transposed))
    return problem.b.is_transposed ? scaled_rows : dot_products;
  if (type.size > 2) return type.size == 4 ? std::span<const Candidate>(floats) : doubles;
  if (problem.has_expression()) return computed;
  if (!problem.has_vectors()) return by_registers;
  if (problem.sm != 90)
    return is_fp8(type) ? std::span<const Candidate>(by_registers) : by_cp_async;
  if (type.size == 2) return halves;
  return is_fp8(type) ? std::span<const Candidate>(fp8) : bytes;
}

class Planner {
 public:
  explicit Planner(const Problem& problem) : problem_(problem) {
    if (problem.is_core) {
      consider_cores();
      return;
    }
    consider(problem, 0);
    for (const auto& [a, b] : {std::pair{true, false}, {false, true}, {true, true}}) {
      if ((!a || may_copy(problem.a, problem.sizes.columns)) &&
          (!b || may_copy(problem.b, problem.sizes.rows)))
        consider_copies(a, b);
    }
  }

  const Decision& decision() const { return best_; }

  static bool suits(const Problem& problem, const Tiling& tiling) {
    if (tiling.method == Method::vector) return true;
    const Index stage =
        Index{tiling.rows + tiling.columns} * tiling.depth * static_cast<Index>(problem.type->size);
    constexpr Index overhead_bytes = 16 * 1024;  // For padding, barriers and the epilogue.
    // Older GPUs have one stage, and the others need two to gain by `cp.async`.
    return (problem.sm < 80 ? 1 : 2) * stage + overhead_bytes <= problem.shared_bytes &&
           !computes_twice(problem, tiling);
  }

 private:
  /// Up to this many lines of one factor, a single tile takes each element of the other.
  static constexpr Index thin = 64;

  /// Each element of the factor meets `reuses` of the other. Only products that are bound by their
  /// arithmetic can repay a copy, and only if the factor would pass through registers.
  bool may_copy(const Problem::Factor& factor, Index reuses) const {
    return factor.feed != Feed::vectors && problem_.sizes.depth > 0 && problem_.sizes.rows > 1 &&
           (reuses > thin) &&
           (factor.feed == Feed::computed || !tiles::can_copy_singly(*problem_.type));
  }

  void consider_copies(bool a, bool b) {
    Problem copied = problem_;
    double time = 0;
    const auto copy = [&](Problem::Factor& factor, Index lines) {
      const double elements = real(factor.matrices * lines * problem_.sizes.depth);
      time += time_to_copy(factor, elements, *problem_.type);
      factor.feed = Feed::vectors;
      factor.straddling = 0;
      factor.bytes = elements * size_in_bytes(*problem_.type);
    };
    if (a) copy(copied.a, problem_.sizes.rows);
    if (b) copy(copied.b, problem_.sizes.columns);
    if (consider(copied, time)) best_.copies_a = a, best_.copies_b = b;
  }

  /// `copying` is the time that copies have taken. Returns whether it found the best plan so far.
  bool consider(const Problem& problem, double copying) {
    // A later tile must gain this much, which spares small products their compiles.
    constexpr double least_gain = 0.3;
    const double best_before = best_time_;
    const unsigned shape =
        problem.is_general
            ? tilings::basic
            : tilings::shape_of(problem.sizes.batches, problem.sizes.rows / problem.stacked,
                                problem.sizes.columns, copying > 0 || problem.has_expression());
    for (tilings::Candidate candidate : candidates_for(problem)) {
      if ((candidate.shapes & shape) != shape || !suits(problem, candidate.tiling)) continue;
      fit_to_type(candidate.tiling);
      const CostModel model(problem, candidate);
      const double handicap = copying + (best_time_ < HUGE_VAL ? least_gain : 0);
      for_each_split(candidate.tiling, [&](const Split& split) {
        const double time = handicap + model(split);
        if (time < best_time_) best_time_ = time, best_ = {candidate.tiling, split};
      });
    }
    return best_time_ < best_before;
  }

  /// Whether the long factor of a thin product would be computed more than once.
  static bool computes_twice(const Problem& problem, const Tiling& tiling) {
    const auto does = [](const Problem::Factor& factor, Index lines, int in_tile) {
      return factor.feed == Feed::computed && lines <= thin && lines > in_tile;
    };
    return does(problem.b, problem.sizes.rows, tiling.rows) ||
           does(problem.a, problem.sizes.columns, tiling.columns);
  }

  void fit_to_type(Tiling& tiling) const {
    // A producer has too few registers for the addresses of more single elements.
    if (tiling.method == Method::mma && *problem_.type == types::f64 && !problem_.has_vectors())
      tiling.depth = 16;
    if (tiling.method != Method::vector) return;
    const int words = std::max(static_cast<int>(problem_.type->size) / 2, 1);
    const bool shortens_depth = !problem_.b.is_transposed && tiling.depth / words >= 128;
    (shortens_depth ? tiling.depth : tiling.columns) /= words;
  }

  /// Visits no split, and then those that fill the GPU: of all tiles, or of the last wave's.
  void for_each_split(const Tiling& tiling, Callback<void(const Split&)> visit) const {
    constexpr Index most_waves = 8, most_in_last_wave = 8, most_at_once = 24;
    const Index tiles = problem_.sizes.tiles(tiling),
                processors = std::max(problem_.processors / tiling.cluster, 1);
    const Index resident = processors * tiling.blocks;
    const Index steps = blocks_for(problem_.sizes.depth, tiling.depth);
    const auto split = [&](Index whole, Index wanted) {
      if (wanted < 2 || steps < 2 || whole == tiles) return;
      const auto parts = static_cast<int>(blocks_for(steps, blocks_for(steps, wanted)));
      if (parts <= most_at_once) visit({whole, parts, parts});
      if (parts > 8) visit({whole, parts, static_cast<int>(std::ceil(std::sqrt(parts)))});
    };
    visit({tiles});
    if (tiles < resident) {
      for (const Index blocks :
           {2 * tiles, 3 * tiles, processors / 2, processors, resident, 2 * resident})
        split(0, blocks / tiles);
    }
    const Index rest = tiles % resident;
    if (tiles < resident || tiles >= most_waves * resident || rest == 0) return;
    for (const Index blocks : {2 * rest, 3 * rest, processors, resident})
      split(tiles - rest, std::min(blocks / rest, most_in_last_wave));
  }

  /// Chooses the tiling whose busiest core finishes first.
  void consider_cores() {
    for (const tilings::Candidate& candidate : tilings::cores) {
      const Tiling& tiling = candidate.tiling;
      if (computes_twice(problem_, tiling) || (problem_.is_general && !candidate.is_basic()))
        continue;
      const Index tiles = problem_.sizes.tiles(tiling);
      const double time = real(blocks_for(tiles, problem_.processors)) * tiling.rows *
                          tiling.columns / candidate.speed;
      if (time < best_time_) best_time_ = time, best_ = {tiling, {tiles}};
    }
    // A core converts each tile as it packs it, so only an expression gains by a copy.
    best_.copies_a =
        problem_.a.feed == Feed::computed && problem_.sizes.columns > best_.tiling.columns;
    best_.copies_b = problem_.b.feed == Feed::computed && problem_.sizes.rows > best_.tiling.rows;
  }

  const Problem& problem_;
  Decision best_{};
  double best_time_ = HUGE_VAL;
};

/// For the rehearsal of the general plan: each tiling that it might choose, in turn.
inline Tiling rehearse_tilings(const Problem& problem, Choices& choices) {
  std::vector<Tiling> all;
  for (const tilings::Candidate& candidate : candidates_for(problem)) {
    if (candidate.is_basic() && (problem.is_core || Planner::suits(problem, candidate.tiling)))
      all.push_back(candidate.tiling);
  }
  return all.at(static_cast<std::size_t>(choices.take(static_cast<int>(all.size()))));
}

/// Planning takes as long as a launch, so each thread remembers its last few decisions.
inline Decision plan_product(const Problem& problem) {
  struct Known {
    Problem problem;
    Decision decision;
  };
  constexpr int bits = 4;
  thread_local std::array<std::optional<Known>, 1 << bits> recent;
  const auto& [batches, rows, columns, depth] = problem.sizes;
  std::optional<Known>& known = recent[hash_parts(batches, rows, columns, depth) >> (64 - bits)];
  if (!known || known->problem != problem) known = {problem, Planner(problem).decision()};
  return known->decision;
}

}  // namespace kiln::detail::gemm
