// The bandwidth of a copy, by its size and by the bytes that each thread moves, with L2 cold and
// hot.
#include <numeric>
#include <stdexcept>
#include <vector>

#include <kiln/bench.hpp>

using namespace kiln;

template <class Chunk>
bench::Report copy_as(Index bytes, bench::Mode mode) {
  static const auto move = kernel([](Span<int> to, Span<const int> from) {
    auto i = global_id();
    auto chunks = as<Chunk>(to);
    if_(i < chunks.size(), [&] { chunks[i] = as<const Chunk>(from)[i]; });
  });
  std::vector<int> values(static_cast<std::size_t>(bytes) / sizeof(int));
  std::iota(values.begin(), values.end(), 1);
  const auto from = to_device(values);
  auto to = zeros<int>(from.size());
  bench::Report report =
      bench::measure(bench::bind(move, cover(bytes / Index{sizeof(Chunk)}), to, from),
                     {.bytes = 2 * bytes, .mode = mode, .max_seconds = 0.02});
  if (to_host(to) != values) throw std::runtime_error("the copy is wrong");
  return report;
}

bench::Report bandwidth() {
  const int largest = Device::current().is_gpu() ? 28 : 16;
  const auto space = bench::axis("L2", {bench::Mode::cold, bench::Mode::hot}) *
                     bench::types<int, Vec<int, 4>>("chunk") *
                     bench::axis("bytes", bench::powers_of_two(14, largest, 2));
  return bench::sweep("copy", space, [](bench::Mode mode, auto chunk, Index bytes) {
    return copy_as<typename decltype(chunk)::type>(bytes, mode);
  });
}

int main(int argc, char** argv) { return bench::main(argc, argv, {{"bandwidth", bandwidth}}); }
