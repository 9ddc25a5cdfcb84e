// Attention as it is defined, on the host and in double.
#pragma once

#include <cmath>
#include <vector>

#include <kiln/kiln.hpp>

namespace example {

/// The largest error in some rows of the first and the last head.
inline double attention_error(kiln::View<const kiln::BFloat16, 3> out,
                              kiln::View<const kiln::BFloat16, 3> q,
                              kiln::View<const kiln::BFloat16, 3> k,
                              kiln::View<const kiln::BFloat16, 3> v, bool is_causal) {
  using kiln::Index;
  const auto size = static_cast<std::size_t>(q.extent(2));
  double worst = 0;
  for (const Index head : {Index{0}, q.extent(0) - 1}) {
    const auto keys = kiln::to_host(k[head]), values = kiln::to_host(v[head]);
    for (Index row = q.extent(1) - 1; row >= 0; row -= q.extent(1) / 20 | 1) {
      const auto query = kiln::to_host(q(head, row)), result = kiln::to_host(out(head, row));
      const auto seen = static_cast<std::size_t>(is_causal ? row + 1 : k.extent(1));
      std::vector<double> sums(size);
      double total = 0;
      for (std::size_t first = 0; first < seen * size; first += size) {
        double score = 0;
        for (std::size_t d = 0; d < size; ++d) score += double(query[d]) * double(keys[first + d]);
        const double weight = std::exp(score / std::sqrt(size));
        total += weight;
        for (std::size_t d = 0; d < size; ++d) sums[d] += weight * double(values[first + d]);
      }
      for (std::size_t d = 0; d < size; ++d)
        worst = kiln::maximum(worst, std::abs(double(result[d]) - sums[d] / total));
    }
  }
  return worst;
}

}  // namespace example
