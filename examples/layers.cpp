// Runs the tile kernels of layers.hpp at round and odd sizes, and checks them against the host.
#include <cstdio>

#include "layers_check.hpp"
#include "support.hpp"

namespace {

void check(const char* name, const example::Layer& layer) {
  layer.run();
  const double error = layer.error();
  std::printf("%-28s largest error: %.2f of what rounding explains\n", name, error);
  example::check_near(name, error, 0, 1);
}

}  // namespace

int main() try {
  using namespace example;
  const Index rows = gpu_or_cpu(300, 5);
  check("RMSNorm", norm_layer(false, rows, 4096));
  check("layer norm", norm_layer(true, rows, 1001));
  check("cross-entropy", cross_entropy_layer(rows, 50257));
  check("rotary embedding", rotary_layer(rows, 12, 80));
  check("transpose", transpose_layer<float>(200, 131));
  check("int8 weights times a vector", quantized_layer<std::int8_t>(rows, 4096));
  check("fp8 weights times a vector", quantized_layer<Float8E4M3>(rows, 1001));
  check("matrix product", product_layer(200, 136, 328, {128, 128}));
} catch (const std::exception& error) {
  return example::report(error);
}
