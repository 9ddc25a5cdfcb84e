// Prices European options by the Black-Scholes formula.
//
// The formula is written once. The kernel calls it with floats, and the host with doubles.
#include <cstdio>
#include <tuple>
#include <utility>
#include <vector>

#include <kiln/random.hpp>

#include "support.hpp"

using namespace kiln;

struct Contract {
  float spot, strike, years;
};
KILN_STRUCT(Contract, spot, strike, years);

namespace {

constexpr float rate = 0.05f;
constexpr float volatility = 0.2f;

/// The prices of a call and of a put. `Real` is a number of the host or a `Var` of one.
template <class Real>
std::pair<Real, Real> prices(Real spot, Real strike, Real years) {
  const Real spread = volatility * sqrt(years);
  const Real discounted = strike * exp(-rate * years);
  const Real d = log(spot / discounted) / spread + spread / 2;
  const Real call = spot * normcdf(d) - discounted * normcdf(d - spread);
  return {call, call - spot + discounted};
}

Array<Contract> random_contracts(Index count) {
  auto contracts = empty<Contract>(count);
  parallel_for(count, [&](auto i) {
    auto generator = philox(1, i);
    contracts[i].spot = 5 + 25 * random_uniform(generator);
    contracts[i].strike = 1 + 99 * random_uniform(generator);
    contracts[i].years = 0.25f + 10 * random_uniform(generator);
  });
  return contracts;
}

}  // namespace

int main(int argc, char** argv) try {
  Index count = example::gpu_or_cpu(100'000'000, 100'000);
  example::parse_options(argc, argv, {{"--options", count, Index{1} << 40, "how many to price"}});

  const auto textbook = prices(100.0, 100.0, 1.0);
  example::check_near("the textbook's call", textbook.first, 10.4506, 1e-4);
  example::check_near("the textbook's put", textbook.second, 5.5735, 1e-4);

  const auto contracts = random_contracts(count);
  auto calls = empty<float>(count), puts = empty<float>(count);
  const auto price_all = [&] {
    parallel_for(count, [&](auto i) {
      const auto [spot, strike, years] = contracts[i];
      std::tie(calls[i], puts[i]) = prices(spot, strike, years);
    });
  };
  price_all();  // The first call compiles.
  const double time = example::milliseconds(price_all);
  std::printf("priced:     %ld options in %.2f ms\n", count, time);

  const Index spacing = ceil_div(count, 1000);
  const auto sample = [&](const auto& array) { return to_host(array.slice(0, none, spacing)); };
  const std::vector<Contract> some = sample(contracts);
  const std::vector<float> some_calls = sample(calls), some_puts = sample(puts);
  for (std::size_t k = 0; k < some.size(); ++k) {
    const auto [call, put] = prices<double>(some[k].spot, some[k].strike, some[k].years);
    example::check_near("a call", some_calls[k], call, 1e-4);
    example::check_near("a put", some_puts[k], put, 1e-4);
  }
  std::printf("checked:    %zu of them against the host\n", some.size());
} catch (const std::exception& error) {
  return example::report(error);
}
