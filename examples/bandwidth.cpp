// The bandwidth of a copy by its size, with L2 cold and hot: the driver's, and kernels in which
// each thread moves 4 and 16 bytes.
#include <kiln/bench.hpp>

using namespace kiln;

template <class Chunk>
bench::Work copy_in_chunks(View<int> target, View<const int> source) {
  static const auto move = kernel([](Span<int> to, Span<const int> from) {
    auto i = global_id();
    auto chunks = as<Chunk>(to);
    if_(i < chunks.size(), [&] { chunks[i] = as<const Chunk>(from)[i]; });
  });
  constexpr Index ints_in_chunk = sizeof(Chunk) / 4;
  return bench::bind(move, cover(target.size() / ints_in_chunk), target, source);
}

bench::Report bandwidth() {
  const int largest = Device::current().is_gpu() ? 28 : 16;
  const auto space = bench::axis("L2", {bench::Mode::cold, bench::Mode::hot}) *
                     bench::axis("bytes", bench::powers_of_two(14, largest, 2));
  return bench::sweep("copy", space, [](bench::Mode mode, Index bytes) {
    auto from = empty<int>(bytes / 4), to = zeros<int>(bytes / 4);
    parallel_for(from.size(), [&](auto i) { from[i] = cast<int>(i); });
    // This throws unless each kernel leaves what the driver does.
    return bench::compare({{"driver", [&] { copy(to, from); }},
                           {"int", copy_in_chunks<int>(to, from)},
                           {"Vec<int, 4>", copy_in_chunks<Vec<int, 4>>(to, from)}},
                          {.bytes = 2 * bytes, .mode = mode, .max_seconds = 0.01});
  });
}

int main(int argc, char** argv) { return bench::main(argc, argv, {{"bandwidth", bandwidth}}); }
