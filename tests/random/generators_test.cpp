// Each generator gives its published numbers, on the host and in a kernel.
#include <algorithm>
#include <cmath>
#include <cstdint>

#include <kiln/random.hpp>

#include "support/testing.hpp"

using namespace kiln;
using namespace testing;
using doctest::Approx;
using std::uint32_t, std::uint64_t, std::vector;

namespace {

struct Summary {
  double least = HUGE_VAL, greatest = -HUGE_VAL, mean = 0, deviation = 0;
};

template <class T>
Summary summarize(const vector<T>& values) {
  Summary summary;
  const auto count = static_cast<double>(values.size());
  for (const double value : values) {
    summary = {min(summary.least, value), max(summary.greatest, value),
               summary.mean + value / count, summary.deviation + value * value / count};
  }
  summary.deviation = sqrt(summary.deviation - summary.mean * summary.mean);
  return summary;
}

/// 32 draws from each of 64 states of seed 1.
template <class T, class Draw>
vector<T> draw_from_states(Draw draw) {
  auto states = xoroshiro128p_states(64, 1);
  auto out = zeros<T>(64, 32);
  kernel([&](Span<Xoroshiro128p> generators, Span<T, 2> rows) {
    const auto i = global_id();
    for (auto k : range(32)) rows(i, k) = draw(generators[i]);
  })({2, 32}, states, out);
  return to_host(out);
}

}  // namespace

TEST_CASE("xoroshiro128+ is seeded and jumps as numba-cuda's is") {
  CHECK(to_host(xoroshiro128p_states(2, 1)) ==
        vector<Xoroshiro128p>{{0x910a2dec89025cc1, 0x910a2dec89025cc1},
                              {0x73c19a5348fc9098, 0x6c96c932f21d71ee}});
  CHECK(xoroshiro128p(42).s1 == 0xbdd732262feb6e95);
  const auto many = to_host(xoroshiro128p_states(4100, 7, 5));
  vector<Xoroshiro128p> one_by_one{xoroshiro128p(7, 5)};
  while (one_by_one.size() < many.size()) one_by_one.push_back(detail::jumped(one_by_one.back()));
  CHECK(many == one_by_one);
  CHECK(many.back() == xoroshiro128p(7, 4104));
  CHECK(to_host(xoroshiro128p_states(2, 7, 1ULL << 63)).back() ==
        xoroshiro128p(7, (1ULL << 63) + 1));
  CHECK(xoroshiro128p_states(0, 1).size() == 0);
  check_throws<ShapeError>([] { xoroshiro128p_states(-1, 1); }, {here(), "-1"});
}

TEST_CASE("xoroshiro128+ draws what numba-cuda's does") {
  const auto bits = draw_from_states<uint64_t>([](auto& g) { return random_bits(g); });
  CHECK(vector(bits.begin(), bits.begin() + 3) ==
        vector<uint64_t>{0x22145bd91204b982, 0x60c88516f644812e, 0x3b056fab69fc74dd});

  const auto doubles = draw_from_states<double>([](auto& g) { return random_uniform<double>(g); });
  CHECK(doubles[0] == 0.1331231503445619);
  CHECK(doubles[32] == 0.8763487055503916);
  const Summary uniform = summarize(doubles);
  CHECK((uniform.least < 1e-3 && uniform.greatest > 1 - 1e-3));
  CHECK(uniform.mean == Approx(0.512129).epsilon(1e-6));
  CHECK(uniform.deviation == Approx(0.283205).epsilon(1e-6));
  CHECK(draw_from_states<float>([](auto& g) { return random_uniform(g); }) ==
        vector<float>(doubles.begin(), doubles.end()));

  const auto check_normal = [](const auto& values) {
    CHECK(values[0] == Approx(-1.44706376).epsilon(2e-7));
    CHECK(summarize(values).mean == Approx(-0.003381).epsilon(1e-6));
    CHECK(summarize(values).deviation == Approx(0.998021).epsilon(1e-6));
  };
  check_normal(draw_from_states<float>([](auto& g) { return random_normal(g); }));
  check_normal(draw_from_states<double>([](auto& g) { return random_normal<double>(g); }));

  auto on_host = xoroshiro128p(42);
  CHECK(random_uniform<double>(on_host) == 0.48312975754364673);
}

TEST_CASE("a normal number is finite even if xoroshiro128+ draws 0") {
  Xoroshiro128p draws_zero{1, ~uint64_t{0}};
  auto states = to_device(vector{draws_zero});
  auto drawn = zeros<float>(1);
  kernel([](Span<Xoroshiro128p> s, Span<float> x) { x[0] = random_normal(s[0]); })({1, 1}, states,
                                                                                   drawn);
  CHECK(std::isfinite(drawn[0].item()));
  CHECK(std::isfinite(random_normal<double>(draws_zero)));
}

TEST_CASE("a launch leaves the states where the next one goes on") {
  auto states = xoroshiro128p_states(1, 9);
  const auto draw = kernel([](Span<Xoroshiro128p> s) { random_bits(s[0]); });
  auto on_host = xoroshiro128p(9);
  for (int launch = 0; launch < 3; ++launch) {
    draw({1, 1}, states);
    random_bits(on_host);
  }
  CHECK(to_host(states)[0] == on_host);
}

// The known answers of Random123: zeros, ones, and the digits of pi.
TEST_CASE("Philox gives its published vectors") {
  using Words = Vec<uint32_t, 4>;
  const vector<Words> inputs{{0U, 0U, 0U, 0U},
                             {0U, 0U, 0U, 0U},
                             {~0U, ~0U, ~0U, ~0U},
                             {~0U, ~0U, 0U, 0U},
                             {0x243f6a88U, 0x85a308d3U, 0x13198a2eU, 0x03707344U},
                             {0xa4093822U, 0x299f31d0U, 0U, 0U}};
  const vector<Words> answers{{0x6627e8d5U, 0xe169c58dU, 0xbc57ac4cU, 0x9b00dbd8U},
                              {0x408f276dU, 0x41c83b0eU, 0xa20bc7c6U, 0x6d5451fdU},
                              {0xd16cfe09U, 0x94fdccebU, 0x5001e420U, 0x24126ea1U}};
  const auto got = run(inputs,
                       [](auto a) {
                         const auto at = 2 * global_id();
                         a[at] = philox4x32(a[at], Var<Vec<uint32_t, 2>>{a[at + 1].x, a[at + 1].y});
                       },
                       {1, 3});
  for (std::size_t k = 0; k < 3; ++k) {
    CHECK(got[2 * k] == answers[k]);
    CHECK(philox4x32(inputs[2 * k], Vec<uint32_t, 2>{inputs[2 * k + 1].x, inputs[2 * k + 1].y}) ==
          answers[k]);
  }
}

TEST_CASE("a Philox generator gives cuRAND's bits, from any offset") {
  constexpr uint64_t seed = 0x123456789abcdef, subsequence = 0x500000007, offset = 0x3fffffffe;
  const vector<uint32_t> wanted{0x83bb9a00, 0x9bea44fd, 0xdb6665f7, 0x70c03f8b,
                                0xd68ba26d, 0x7d946f4e, 0xd46c8bbf};
  CHECK(run(vector<uint32_t>(7), [&](auto out) {
          auto generator = philox(seed, global_id() + subsequence, offset);
          for (auto k : range(7)) out[k] = random_bits(generator);
        }) == wanted);
  auto on_host = philox(seed, subsequence, offset);
  for (const uint32_t bits : wanted) CHECK(random_bits(on_host) == bits);
  on_host.offset = offset + 1;  // Back into another block of four.
  CHECK(random_bits(on_host) == wanted[1]);
}

TEST_CASE_TEMPLATE("Philox's distributions have their moments", T, float, double) {
  constexpr int count = 1 << 16;
  auto out = zeros<T>(2, count);
  kernel([](Span<T, 2> rows) {
    auto generator = philox(2024, global_id());
    rows(0, global_id()) = random_uniform<T>(generator);
    rows(1, global_id()) = random_normal<T>(generator);
  })({count / 256, 256}, out);

  // Each bound is about four standard errors.
  const Summary uniform = summarize(to_host(out[0])), normal = summarize(to_host(out[1]));
  CHECK((uniform.least >= 0 && uniform.greatest < 1));
  CHECK(abs(uniform.mean - 0.5) < 0.005);
  CHECK(abs(uniform.deviation - sqrt(1.0 / 12)) < 0.002);
  CHECK(abs(normal.mean) < 0.016);
  CHECK(abs(normal.deviation - 1) < 0.011);
  auto on_host = philox(2024, 0);
  CHECK(random_uniform<T>(on_host) == to_host(out)[0]);
}
