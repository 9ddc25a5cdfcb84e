// Softmax and RMSNorm as one `assign` with lazy reductions, beside Triton's kernels at their best.
#include <kiln/algorithm.hpp>

#include "harness.hpp"

using namespace kiln;
using namespace harness;

namespace {

struct Case {
  bool is_softmax;
  int bits, rows, width;

  /// As baselines/peers.py knows it.
  std::string name() const {
    return (is_softmax ? "softmax:" + std::to_string(bits) + "x" : "rms_norm:") +
           std::to_string(rows) + "x" + std::to_string(width);
  }
};

template <class T>
void race(const Case& each, const Peer& peer) {
  const auto in = eval(
      cast<T>(4 * to_device(random_floats(Index{each.rows} * each.width), each.rows, each.width)));
  const auto weights = eval(cast<T>(to_device(random_floats(each.width))));
  auto out = zeros<T>(each.rows, each.width);
  const auto x = cast<float>(in);
  const auto run = [&] {
    if (each.is_softmax) {
      const auto powers = exp(x - lazy::max<1>(x));
      assign(out, powers / lazy::sum<1>(powers));
    } else {
      assign(out, x * rsqrt(lazy::mean<1>(x * x) + 1e-5f) * weights);
    }
  };
  compare_with_peer("lazy " + each.name(), run, peer,
                    {.bytes = 2.0 * sizeof(T) * static_cast<double>(in.size())});

  const auto row = cast<double>(in[each.rows - 1]);
  const auto expected = each.is_softmax ? eval(exp(row) / sum(exp(row)))
                                        : eval(row / sqrt(mean(row * row) + 1e-5) * weights);
  require(all(abs(out[each.rows - 1] - expected) <= 0.01 * abs(expected)).item(),
          each.name() + " differs from its definition");
}

const Group group("lazy", [] {
  const std::vector<Case> cases{
      {true, 32, 8192, 4096},  {true, 32, 20011, 781},  {true, 32, 2048, 20000},
      {true, 32, 200000, 50},  {true, 16, 8192, 4096},  {true, 16, 8192, 5001},
      {true, 16, 24000, 1536}, {true, 16, 1024, 32000}, {false, 16, 8192, 4096},
      {false, 16, 8192, 4097}, {false, 16, 6000, 7168}, {false, 16, 50000, 768}};
  std::vector<std::string> names;
  for (const Case& each : cases) names.push_back(each.name());
  const std::vector<Peer> peers = run_peer("Triton", names);
  for (std::size_t k = 0; k < peers.size(); ++k)
    (cases[k].bits == 32 ? race<float> : race<BFloat16>)(cases[k], peers[k]);
});

}  // namespace
