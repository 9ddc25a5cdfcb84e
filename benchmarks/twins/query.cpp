// Twins from databases. kiln learns the types of the columns and the literals from its arguments.
#include <kiln/any.hpp>

#include "twin.hpp"

using namespace kiln;
using namespace twins;

namespace {

TWIN(revenue, "a query through AnyVar: filter and projection", R"(
__global__ void twin(double* __restrict__ out, const long long* __restrict__ price, const float* __restrict__ discount,
                     const short* __restrict__ quantity, double least, int most, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  out[i] = discount[i] > least && quantity[i] < most ? price[i] * (1 - discount[i]) * quantity[i] : 0;
})") {
  const int n = race.size(1 << 24, 500);
  const auto price = random<std::int64_t>(0, 1e7, n);
  const auto discount = random<float>(0, 0.1, n);
  const auto quantity = random<short>(0, 50, n);
  auto out = zeros<double>(n);
  race.kernel(
      cover(n, {.block = 256}), {n},
      [](AnySpan out, AnySpan price, AnySpan discount, AnySpan quantity, AnyVar least,
         AnyVar most) {
        const auto i = global_id();
        return_if(i >= out.size());
        out[i] = select(discount[i] > least && quantity[i] < most,
                        price[i] * (1 - discount[i]) * quantity[i], 0);
      },
      out, price, discount, quantity, 0.02, 40);
}

TWIN(grouped, "a query through AnyVar: grouped sums", R"(
__global__ void twin(unsigned long long* sums, const int* __restrict__ customer, const long long* __restrict__ price,
                     const short* __restrict__ quantity, int most, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n && quantity[i] < most) atomicAdd(&sums[customer[i]], price[i] * quantity[i]);
})") {
  const int n = race.size(1 << 24, 500), customers = race.size(1 << 16, 20);
  const auto customer = random<int>(0, customers, n);
  const auto price = random<std::int64_t>(0, 1e7, n);
  const auto quantity = random<short>(0, 50, n);
  auto sums = zeros<std::int64_t>(customers);
  race.kernel(
      cover(n, {.block = 256}), {n},
      [](AnySpan sums, AnySpan customer, AnySpan price, AnySpan quantity, AnyVar most) {
        const auto i = global_id();
        if_(i < price.size() && quantity[i] < most,
            [&] { atomic_add(sums[customer[i]], price[i] * quantity[i]); });
      },
      sums, customer, price, quantity, 24);
}

}  // namespace
