// Twins from hashing and integer arithmetic.
#include "twin.hpp"

using namespace kiln;
using namespace twins;

namespace {

TWIN(scramble, "a 32-bit mixer", R"(
__global__ void twin(unsigned* __restrict__ out, const unsigned* __restrict__ keys, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  unsigned h = keys[i];
  h = (h ^ h >> 16) * 0x85ebca6bu;
  h = (h ^ h >> 13) * 0xc2b2ae35u;
  out[i] = h ^ h >> 16;
})") {
  const int n = race.size(1 << 25, 500);
  const auto keys = random<u32>(0, 4e9, n);
  auto out = zeros<u32>(n);
  race.parallel_for(
      {n}, {},
      [](auto i, auto out, auto keys) {
        auto h = keys[i];
        h = (h ^ h >> 16) * 0x85ebca6bU;
        h = (h ^ h >> 13) * 0xc2b2ae35U;
        out[i] = h ^ h >> 16;
      },
      out, keys);
}

TWIN(buckets, "a 64-bit hash, modulo an argument", R"(
__global__ void twin(unsigned* __restrict__ out, const unsigned long long* __restrict__ keys, unsigned long long buckets, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  unsigned long long h = keys[i] * 0x9e3779b97f4a7c15;
  out[i] = (h ^ h >> 29) % buckets;
})") {
  const int n = race.size(1 << 24, 500);
  const auto keys = random<u64>(0, 1e18, n);
  auto out = zeros<u32>(n);
  race.parallel_for(
      {n}, {},
      [](auto i, auto out, auto keys, auto buckets) {
        auto h = keys[i] * 0x9e3779b97f4a7c15;
        out[i] = (h ^ h >> 29) % buckets;
      },
      out, keys, u64{1000003});
}

TWIN(probe, "linear probing", R"(
__global__ void twin(int* __restrict__ found, const unsigned* __restrict__ keys, const unsigned* __restrict__ table, int n, int slots) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  unsigned key = keys[i];
  int slot = key * 2654435761u % slots;
  while (table[slot] != key && table[slot] % 4 != 0) slot = (slot + 1) % slots;
  found[i] = table[slot] == key ? slot : -1;
})") {
  const int n = race.size(1 << 23, 500), slots = 10007;
  const auto keys = random<u32>(0, 64, n), table = random<u32>(0, 64, slots);
  auto found = zeros<int>(n);
  race.kernel(
      cover(n, {.block = 256}), {n, slots},
      [](auto found, auto keys, auto table) {
        auto i = global_id();
        return_if(i >= keys.size());
        auto key = keys[i];
        auto slot = key * 2654435761U % table.size();
        while_([&] { return table[slot] != key && table[slot] % 4 != 0; },
               [&] { slot = (slot + 1) % table.size(); });
        found[i] = select(table[slot] == key, slot, -1);
      },
      found, keys, table);
}

TWIN(insert, "a set, with a 64-bit atomic_cas", R"(
__global__ void twin(unsigned long long* table, const unsigned long long* __restrict__ keys, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) atomicCAS(&table[keys[i] * 40503 & 0xfffff], 0, keys[i] + 1);
})") {
  const int n = race.size(1 << 23, 500);
  const auto keys = random<u64>(0, 1 << 20, n);
  auto table = zeros<u64>(1 << 20);
  race.parallel_for(
      {n}, {},
      [](auto i, auto table, auto keys) {
        atomic_cas(table[keys[i] * 40503 & 0xfffff], 0, keys[i] + 1);
      },
      table, keys);
}

TWIN(substitute, "a table of bytes as an argument", R"(
struct Table { unsigned char bytes[256]; };
__global__ void twin(unsigned* __restrict__ out, const unsigned* __restrict__ in, const __grid_constant__ Table table, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  unsigned word = in[i], hash = 0;
  for (int k = 0; k < 4; ++k) hash = hash << 8 | table.bytes[word >> 2 * k & 3];
  out[i] = hash;
})") {
  const int n = race.size(1 << 23, 500);
  const auto in = random<u32>(0, 4e9, n);
  std::array<u8, 256> table{};
  for (std::size_t k = 0; k < table.size(); ++k) table[k] = static_cast<u8>(167 * k + 13);
  auto out = zeros<u32>(n);
  race.kernel(
      cover(n, {.block = 256}), {n},
      [](auto out, auto in, auto table) {
        auto i = global_id();
        return_if(i >= in.size());
        Var<u32> hash = 0;
        for (auto k : range(4)) hash = hash << 8 | table[in[i] >> 2 * k & 3];
        out[i] = hash;
      },
      out, in, table);
}

TWIN(bloom, "a Bloom filter, with atomic_or", R"(
__global__ void twin(unsigned* words, const unsigned* __restrict__ keys, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  unsigned h = keys[i];
  for (int k = 0; k < 3; ++k) {
    h = __brev(h) * 2654435761u + __clz(h);
    atomicOr(&words[h >> 12], 1u << (h & 31));
  }
})") {
  const int n = race.size(1 << 22, 500);
  const auto keys = random<u32>(0, 4e9, n);
  auto words = zeros<u32>(1 << 20);
  race.parallel_for(
      {n}, {},
      [](auto i, auto words, auto keys) {
        auto h = keys[i];
        for (int k = 0; k < 3; ++k) {
          h = brev(h) * 2654435761U + clz(h);
          atomic_or(words[h >> 12], 1U << (h & 31));
        }
      },
      words, keys);
}

TWIN(quotients, "a chain of unsigned divisions", R"(
__global__ void twin(unsigned* v, unsigned a, int steps) {
  unsigned x = v[threadIdx.x];
  for (int k = 0; k < steps; ++k) x = a / x;
  v[threadIdx.x] = x;
})") {
  auto v = random<u32>(1, 1e6, 32);
  race.kernel(
      {1, 32}, {},
      [](auto v, auto a, auto steps) {
        auto x = v[thread_idx().x];
        for ([[maybe_unused]] auto k : range(steps)) x = a / x;
        v[thread_idx().x] = x;
      },
      v, 4000000007U, 2001);
}

TWIN(divisors, "greatest common divisors", R"(
__global__ void twin(int* __restrict__ out, const int* __restrict__ x, const int* __restrict__ y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  int a = x[i], b = y[i];
  while (b != 0) {
    int rest = a % b;
    a = b;
    b = rest;
  }
  out[i] = abs(a);
})") {
  const int n = race.size(1 << 22, 500);
  const auto x = random<int>(-2e9, 2e9, n), y = random<int>(-2e9, 2e9, n);
  auto out = zeros<int>(n);
  race.parallel_for(
      {n}, {},
      [](auto i, auto out, auto x, auto y) {
        auto a = x[i], b = y[i];
        while_([&] { return b != 0; },
               [&] {
                 auto rest = a % b;
                 a = b;
                 b = rest;
               });
        out[i] = abs(a);
      },
      out, x, y);
}

TWIN(powers, "powers modulo a 64-bit number", R"(
__global__ void twin(long long* __restrict__ out, const int* __restrict__ bases, const int* __restrict__ moduli, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  long long base = bases[i], modulus = moduli[i], result = 1;
  for (int exponent = moduli[i] - 1; exponent > 0; exponent >>= 1) {
    if (exponent & 1) result = result * base % modulus;
    base = base * base % modulus;
  }
  out[i] = result;
})") {
  const int n = race.size(1 << 20, 500);
  const auto bases = random<int>(2, 1e9, n), moduli = random<int>(1e9, 2e9, n);
  auto out = zeros<Index>(n);
  race.kernel(
      cover(n, {.block = 256}), {n},
      [](auto out, auto bases, auto moduli) {
        auto i = global_id();
        return_if(i >= out.size());
        Var<Index> base = bases[i], modulus = moduli[i], result = 1;
        auto exponent = moduli[i] - 1;
        while_([&] { return exponent > 0; },
               [&] {
                 if_(exponent & 1, [&] { result = result * base % modulus; });
                 base = base * base % modulus;
                 exponent >>= 1;
               });
        out[i] = result;
      },
      out, bases, moduli);
}

TWIN(strings, "hashing rows of bytes", R"(
__global__ void twin(unsigned long long* __restrict__ hashes, const char* __restrict__ text, int n, int width) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  unsigned long long hash = 0xcbf29ce484222325;
  for (int k = 0; k < width; ++k) {
    char c = text[i * width + k];
    if (c == 0) break;
    hash = (hash ^ c) * 0x100000001b3;
  }
  hashes[i] = hash;
})") {
  const int n = race.size(1 << 21, 500), width = 25;
  const auto text = random<char>(0, 64, n, width);
  auto hashes = zeros<u64>(n);
  race.parallel_for(
      {n}, {width},
      [](auto i, auto hashes, auto text) {
        Var<u64> hash = 0xcbf29ce484222325;
        for (auto c : text[i]) {
          if_(c == 0, [] { break_(); });
          hash = (hash ^ c) * 0x100000001b3;
        }
        hashes[i] = hash;
      },
      hashes, text);
}

}  // namespace
