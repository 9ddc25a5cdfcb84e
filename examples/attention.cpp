// Runs the kernel in attention.hpp, and checks some of its rows against the host.
#include <cmath>
#include <cstdio>
#include <random>
#include <vector>

#include "attention.hpp"
#include "attention_check.hpp"
#include "support.hpp"

using namespace kiln;

namespace {

Array<BFloat16, 3> random_array(Index heads, Index length, Index size, unsigned seed) {
  std::mt19937 engine(seed);
  std::normal_distribution<float> normal;
  std::vector<BFloat16> values(static_cast<std::size_t>(heads * length * size));
  for (BFloat16& value : values) value = BFloat16(normal(engine));
  return to_device(values, heads, length, size);
}

}  // namespace

int main(int argc, char** argv) try {
  Index heads = example::gpu_or_cpu(8, 2), length = example::gpu_or_cpu(1000, 270);
  example::parse_options(argc, argv,
                         {{"--heads", heads, 1024, "those of all batches"},
                          {"--length", length, 1 << 16, "the number of queries and of keys"}});
  for (const bool is_causal : {false, true}) {
    const int size = is_causal ? 64 : 128;
    const auto q = random_array(heads, length, size, 1), k = random_array(heads, length, size, 2);
    const auto v = random_array(heads, length, size, 3);
    auto out = full(BFloat16(NAN), heads, length, size);
    example::Attention(size, is_causal)(out, q, k, v);

    const double error = example::attention_error(out, q, k, v, is_causal);
    std::printf("%ld heads of %ld x %d%s: largest error %.1e\n", heads, length, size,
                is_causal ? ", causal" : "", error);
    example::check_near("the error", error, 0, 0.02);
  }
} catch (const std::exception& error) {
  return example::report(error);
}
