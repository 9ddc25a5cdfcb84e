// The tile kernels of the examples, with no options, beside their twins in Triton at their best.
#include <chrono>

#include "../examples/layers_check.hpp"
#include "harness.hpp"

using namespace kiln;
using namespace harness;
using namespace example;

namespace {

struct Case {
  std::string name;  ///< As baselines/peers.py knows it.
  std::function<Layer()> make;
};

template <class... Sizes>
Case case_of(std::string name, const auto& make, Sizes... sizes) {
  char separator = ':';
  for (const Index size : {Index{sizes}...})
    name += std::exchange(separator, 'x') + std::to_string(size);
  return {name, [=] { return make(sizes...); }};
}

/// Each kernel at round sizes and at odd ones. Its first case is also that of its first call.
std::vector<Case> row_cases() {
  const auto softmax = [](int bits, int rows, int width) {
    return bits == 32 ? softmax_layer<float>(rows, width) : softmax_layer<BFloat16>(rows, width);
  };
  const auto rms = [](int rows, int width) { return norm_layer(false, rows, width); };
  const auto centred = [](int rows, int width) { return norm_layer(true, rows, width); };
  const auto loss = [](int rows, int classes) { return cross_entropy_layer(rows, classes); };
  const auto rotary = [](int tokens, int heads, int size) {
    return rotary_layer(tokens, heads, size);
  };
  const auto transpose = [](int bits, int rows, int columns) {
    return bits == 32 ? transpose_layer<float>(rows, columns)
                      : transpose_layer<BFloat16>(rows, columns);
  };
  const auto int8 = [](int rows, int width) { return quantized_layer<std::int8_t>(rows, width); };
  const auto fp8 = [](int rows, int width) { return quantized_layer<Float8E4M3>(rows, width); };
  return {case_of("softmax", softmax, 32, 8192, 4096),
          case_of("softmax", softmax, 32, 20011, 781),
          case_of("softmax", softmax, 32, 2048, 20000),
          case_of("softmax", softmax, 16, 8192, 5001),
          case_of("softmax", softmax, 16, 24000, 1536),
          case_of("rms_norm", rms, 8192, 4096),
          case_of("rms_norm", rms, 8192, 4097),
          case_of("rms_norm", rms, 6000, 7168),
          case_of("layer_norm", centred, 8192, 4096),
          case_of("layer_norm", centred, 16384, 1001),
          case_of("layer_norm", centred, 12000, 2560),
          case_of("cross_entropy", loss, 4096, 50257),
          case_of("cross_entropy", loss, 4096, 32000),
          case_of("rotary", rotary, 8192, 32, 128),
          case_of("rotary", rotary, 16384, 12, 82),
          case_of("rotary", rotary, 10000, 40, 96),
          case_of("transpose", transpose, 32, 4096, 8192),
          case_of("transpose", transpose, 16, 8191, 4099),
          case_of("transpose", transpose, 16, 6000, 10000),
          case_of("int8_product", int8, 14336, 4096),
          case_of("int8_product", int8, 14336, 4099),
          case_of("int8_product", int8, 8192, 11008),
          case_of("fp8_product", fp8, 14336, 4096),
          case_of("fp8_product", fp8, 14336, 4099),
          case_of("fp8_product", fp8, 8192, 11008)};
}

std::vector<Case> attention_cases() {
  std::vector<Case> cases;
  for (const bool is_causal : {false, true}) {
    const auto make = [=](int batches, int heads, int length, int size) {
      return attention_layer(Index{batches} * heads, length, size, is_causal);
    };
    const std::string name = is_causal ? "causal_attention" : "attention";
    for (const int size : {128, 64}) {
      for (const auto& [batches, heads, length] : {std::array{4, 16, 4096},
                                                   {8, 12, 1000},
                                                   {4, 16, 2048},
                                                   {2, 24, 3001},
                                                   {1, 32, 7000},
                                                   {1, 16, 16384}})
        cases.push_back(case_of(name, make, batches, heads, length, size));
    }
  }
  return cases;
}

Case product_case() {
  return case_of(
      "product", [](int m, int n, int depth) { return product_layer(m, n, depth, {256, 128}); },
      4096, 4096, 4096);
}

std::vector<std::string> names_of(const std::vector<Case>& cases, const std::string& prefix) {
  std::vector<std::string> names;
  for (const Case& each : cases) names.push_back(prefix + each.name);
  return names;
}

void race(const std::vector<Case>& cases, const std::string& peer, const std::string& prefix = {}) {
  const std::vector<std::string> names = names_of(cases, prefix);
  const std::vector<Peer> rivals = run_peer(peer, names);
  for (std::size_t k = 0; k < rivals.size(); ++k) {
    const Layer layer = cases[k].make();
    compare_with_peer(names[k], layer.run, rivals[k],
                      {.bytes = layer.bytes, .operations = layer.operations});
    require(layer.error() <= 1, names[k] + " differs from its definition");
  }
}

/// From empty caches, in processes that have compiled another kernel before.
void race_first_calls(std::vector<Case> cases) {
  const auto kernel_of = [](const Case& each) { return each.name.substr(0, each.name.find(':')); };
  cases.erase(
      std::unique(cases.begin(), cases.end(),
                  [&](const Case& a, const Case& b) { return kernel_of(a) == kernel_of(b); }),
      cases.end());
  std::vector<std::string> names = names_of(cases, "first_");
  names.emplace(names.begin(), "launch:1024");
  const std::vector<Peer> rivals = run_peer("Triton", names);
  const FreshCache cache;
  for (std::size_t k = 1; k < rivals.size(); ++k) {
    const Layer layer = cases[k - 1].make();
    synchronize();
    const auto start = std::chrono::steady_clock::now();
    layer.run();
    synchronize();
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    compare_by_hand(
        names[k], [&] { return time.count(); }, {"Triton", [&] { return rivals[k].seconds[0]; }},
        1);
  }
}

const Group tile_kernel_group("tile_kernels", [] {
  std::vector<Case> cases = row_cases();
  // The twins that multiply load through tensor maps.
  const bool multiplies = Device::current().arch().sm >= 90;
  if (multiplies) {
    cases.push_back(product_case());
    // Triton's twin tries many tiles, so it gets only the first length.
    std::ranges::copy_if(attention_cases(), std::back_inserter(cases), [](const Case& each) {
      return each.name.find("x4096x") != std::string::npos;
    });
  }
  race_first_calls(cases);
  race(cases, "Triton");
});

const Group attention_group("attention", [] { race(attention_cases(), "PyTorch", "cudnn_"); });

}  // namespace
