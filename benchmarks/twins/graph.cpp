// Twins from graph algorithms.
#include "twin.hpp"

using namespace kiln;
using namespace twins;

namespace {

TWIN(relax, "relaxing edges, with atomic_min", R"(
__global__ void twin(unsigned* next, const unsigned* __restrict__ distance, const int* __restrict__ starts,
                     const int* __restrict__ targets, const unsigned char* __restrict__ weights, int n) {
  int from = blockIdx.x * blockDim.x + threadIdx.x;
  if (from >= n || distance[from] > 500) return;
  for (int k = starts[from], end = starts[from + 1]; k < end; ++k) atomicMin(&next[targets[k]], distance[from] + weights[k]);
})") {
  const int n = race.size(1 << 21, 500);
  const Csr graph(n, 6, 2000);
  const auto distance = random<u32>(0, 1000, n);
  const auto weights = random<u8>(1, 200, graph.columns.size());
  auto next = full(1000U, n);
  race.kernel(
      cover(n, {.block = 256}), {n},
      [](auto next, auto distance, auto starts, auto targets, auto weights) {
        auto from = global_id();
        return_if(from >= distance.size() || distance[from] > 500);
        for (auto k : range(starts[from], starts[from + 1]))
          atomic_min(next[targets[k]], distance[from] + weights[k]);
      },
      next, distance, graph.starts, graph.columns, weights);
}

TWIN(page_rank, "PageRank, pulling", R"(
__global__ void twin(float* __restrict__ next, const float* __restrict__ rank, const int* __restrict__ starts,
                     const int* __restrict__ sources, float damping, int n) {
  int node = blockIdx.x * blockDim.x + threadIdx.x;
  if (node >= n) return;
  float sum = 0;
  for (int k = starts[node]; k < starts[node + 1]; ++k) {
    int from = sources[k];
    sum += rank[from] / max(starts[from + 1] - starts[from], 1);
  }
  next[node] = (1 - damping) / n + damping * sum;
})") {
  const int n = race.size(1 << 21, 500);
  const Csr graph(n, 6, 2000);
  const auto rank = random<float>(0, 1, n);
  auto next = zeros<float>(n);
  race.parallel_for(
      {n}, {},
      [](auto node, auto next, auto rank, auto starts, auto sources, auto damping) {
        Var<float> sum = 0;
        for (auto from : sources.slice(starts[node], starts[node + 1]))
          sum += rank[from] / max(starts[from + 1] - starts[from], 1);
        next[node] = (1 - damping) / rank.size() + damping * sum;
      },
      next, rank, graph.starts, graph.columns, 0.85f);
}

TWIN(chase, "chasing raw pointers, with ldca", R"(
__global__ void twin(unsigned long long* out, const unsigned long long* __restrict__ cells, int steps) {
  auto p = (const unsigned long long*)cells[0];
  for (int k = 0; k < steps; ++k) p = (const unsigned long long*)__ldca(p);
  out[0] = p - cells;
})") {
  constexpr std::size_t count = 512;
  auto ring = empty<u64>(count);
  std::vector<u64> links;
  for (std::size_t k = 0; k < count; ++k)
    links.push_back(reinterpret_cast<u64>(ring.data() + (5 * k + 1) % count));
  copy(ring, to_device(links));
  auto out = zeros<u64>(1);
  race.kernel(
      {1, 1}, {},
      [](auto out, auto cells, auto steps) {
        auto p = bit_cast<const u64*>(cells[0]);
        for ([[maybe_unused]] auto k : range(steps)) p = bit_cast<const u64*>(ldca(*p));
        out[0] = p - cells.data();
      },
      out, std::as_const(ring), 10001);
}

TWIN(triangles, "counting triangles, by merging", R"(
__global__ void twin(int* __restrict__ counts, const int* __restrict__ starts, const int* __restrict__ targets, int n) {
  int u = blockIdx.x * blockDim.x + threadIdx.x;
  if (u >= n) return;
  int count = 0;
  for (int k = starts[u]; k < starts[u + 1]; ++k) {
    int v = targets[k], a = starts[u], b = starts[v];
    while (a < starts[u + 1] && b < starts[v + 1]) {
      int x = targets[a], y = targets[b];
      count += x == y;
      a += x <= y;
      b += y <= x;
    }
  }
  counts[u] = count;
})") {
  const int n = race.size(1 << 19, 500);
  const Csr graph(n, 6, 40);
  auto counts = zeros<int>(n);
  race.parallel_for(
      {n}, {},
      [](auto u, auto counts, auto starts, auto targets) {
        Var<int> count = 0;
        for (auto k : range(starts[u], starts[u + 1])) {
          auto v = targets[k], a = starts[u], b = starts[v];
          while_([&] { return a < starts[u + 1] && b < starts[v + 1]; },
                 [&] {
                   auto x = targets[a], y = targets[b];
                   count += x == y;
                   a += x <= y;
                   b += y <= x;
                 });
        }
        counts[u] = count;
      },
      counts, graph.starts, graph.columns);
}

TWIN(jump, "pointer jumping", R"(
__global__ void twin(int* __restrict__ next, const int* __restrict__ parent, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) next[i] = parent[parent[i]];
})") {
  const int n = race.size(1 << 24, 500);
  const auto parent = random<int>(0, race.size(4096, n), n);
  auto next = zeros<int>(n);
  race.parallel_for(
      {n}, {}, [](auto i, auto next, auto parent) { next[i] = parent[parent[i]]; }, next, parent);
}

TWIN(frontier, "packing a frontier, with ballot", R"(
__global__ void twin(int* __restrict__ packed, int* __restrict__ counts, const short* __restrict__ levels, short level) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, lane = threadIdx.x % 32;
  bool is_active = levels[i] == level;
  unsigned lanes = __ballot_sync(~0u, is_active);
  if (is_active) packed[i - lane + __popc(lanes & ((1u << lane) - 1))] = i;
  if (lane == 0) counts[i / 32] = __popc(lanes);
})") {
  const int n = race.size(1 << 24, 512);
  const auto levels = random<short>(0, 4, n);
  auto packed = zeros<int>(n), counts = zeros<int>(n / 32);
  race.kernel(
      {n / 256, 256}, {},
      [](auto packed, auto counts, auto levels, auto level) {
        auto i = global_id();
        auto is_active = levels[i] == level;
        auto lanes = ballot(is_active);
        if_(is_active, [&] { packed[i - lane_id() + popc(lanes & lanemask_lt())] = i; });
        if_(lane_id() == 0, [&] { counts[i / 32] = popc(lanes); });
      },
      packed, counts, levels, short{2});
}

TWIN(offsets, "offsets from degrees, with block_scan", R"(
__global__ void twin(int* __restrict__ ends, const int* __restrict__ degrees) {
  __shared__ int totals[32];
  int i = blockIdx.x * blockDim.x + threadIdx.x, lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  int sum = degrees[i];
  for (int step = 1; step < 32; step *= 2) {
    int below = __shfl_up_sync(~0u, sum, step);
    if (lane >= step) sum += below;
  }
  if (lane == 31) totals[warp] = sum;
  __syncthreads();
  if (warp == 0) {
    int total = lane < blockDim.x / 32 ? totals[lane] : 0;
    for (int step = 1; step < 32; step *= 2) {
      int below = __shfl_up_sync(~0u, total, step);
      if (lane >= step) total += below;
    }
    totals[lane] = total;
  }
  __syncthreads();
  ends[i] = warp > 0 ? sum + totals[warp - 1] : sum;
})") {
  const int n = race.size(1 << 24, 512);
  const auto degrees = random<int>(0, 100, n);
  auto ends = zeros<int>(n);
  race.kernel(
      {n / 256, 256}, {},
      [](auto ends, auto degrees) { ends[global_id()] = block_scan(degrees[global_id()]); }, ends,
      degrees);
}

TWIN(labels, "the commonest label, with match_any", R"(
__global__ void twin(int* __restrict__ best, const long long* __restrict__ labels) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int votes = __popc(__match_any_sync(~0u, labels[i]));
  for (int step = 16; step > 0; step /= 2) votes = max(votes, __shfl_xor_sync(~0u, votes, step));
  if (threadIdx.x % 32 == 0) best[i / 32] = votes;
})") {
  const int n = race.size(1 << 23, 512);
  const auto labels = random<Index>(0, 8, n);
  auto best = zeros<int>(n / 32);
  race.kernel(
      {n / 256, 256}, {},
      [](auto best, auto labels) {
        auto i = global_id();
        auto votes =
            warp_reduce(popc(match_any(labels[i])), [](auto a, auto b) { return max(a, b); });
        if_(lane_id() == 0, [&] { best[i / 32] = votes; });
      },
      best, labels);
}

TWIN(depth, "the depth of a tree, by recursion", R"(
__device__ int depth(const int* parents, int node) { return node < 2 ? 0 : depth(parents, parents[node] % node) + 1; }
__global__ void twin(int* __restrict__ depths, const int* __restrict__ parents, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) depths[i] = depth(parents, i);
})") {
  const int n = race.size(1 << 21, 500);
  const auto parents = random<int>(0, 1 << 30, n);
  auto depths = zeros<int>(n);
  race.kernel(
      cover(n, {.block = 256}), {n},
      [](auto depths, auto parents) {
        const auto depth =
            device_function([](auto& self, Span<const int> parents, Var<int> node) -> Var<int> {
              if_(node < 2, [] { return_(0); });
              return self(parents, parents[node] % node) + 1;
            });
        auto i = global_id();
        if_(i < depths.size(), [&] { depths[i] = depth(parents, i); });
      },
      depths, parents);
}

}  // namespace
