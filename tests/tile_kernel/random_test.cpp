// Random tile kernels give the same result as plain loops on the host. KILN_TEST_SEEDS="first
// count" chooses others than the usual few. Where the CPU device simulates a GPU, they must have no
// race.
#include <cstdio>
#include <cstdlib>
#include <sstream>

#include "support/testing.hpp"
#include "tile_kernel/random/generator.hpp"
#include "tile_kernel/random/reference.hpp"
#include "tile_kernel/random/tracer.hpp"

using namespace random_tiles;

namespace {

template <class T>
using Storage = kiln::Array<T>;
template <class T>
using Written = kiln::View<T, 4>;
template <class T>
using Read = kiln::View<const T, 4>;

Memory random_memory(const Program& program, std::uint64_t seed) {
  random_programs::Dice dice(~seed);
  const auto buffer = [&](const Layout& layout) {
    Buffer values(static_cast<std::size_t>(layout.buffer_size));
    for (double& value : values) value = dice.one_in(4) ? 0 : dice.between(-small, small);
    return values;
  };
  Memory memory;
  for (std::size_t type = 0; type < array_types; ++type) {
    memory.inputs[type] = buffer(program.inputs[type]);
    memory.outputs[type] = buffer(program.outputs[type]);
  }
  return memory;
}

template <class T>
Written<T> upload(Storage<T>& storage, const Buffer& values, const Layout& layout) {
  storage = kiln::to_device(std::vector<T>(values.begin(), values.end()));
  const auto [blocks, planes, rows, columns] = layout.extents;
  const auto& strides = layout.strides;
  return kiln::view_of(storage.data() + layout.offset, {blocks, planes, rows, columns},
                       {strides[0], strides[1], strides[2], strides[3]});
}

void run_on_device(const Program& program, Memory& memory, std::uint64_t seed) {
  constexpr auto types = std::make_index_sequence<array_types>{};
  ForEachType<Storage> inputs, outputs;
  const auto written = [&]<std::size_t... K>(std::index_sequence<K...>) {
    return ForEachType<Written>{
        upload(std::get<K>(outputs), memory.outputs[K], program.outputs[K])...};
  }(types);
  const auto read = [&]<std::size_t... K>(std::index_sequence<K...>) {
    return ForEachType<Read>{
        program.shared_type == K
            ? std::get<K>(written)
            : upload(std::get<K>(inputs), memory.inputs[K], program.inputs[K])...};
  }(types);

  const auto body = [&](ForEachType<Input> in, ForEachType<Output> out) {
    Tracer(in, out).run(program.body, 0);
  };
  const bool looks_for_races = !kiln::Device::current().is_gpu() && seed % 2 == 0;
  kiln::tile_kernel(body, {.checks = program.checks,
                           .sanitize = looks_for_races,
                           .warps = program.warps,
                           .stages = program.stages})(program.blocks, read, written);
  for (int type = 0; type < array_types; ++type) {
    with_item(outputs, type, [&](const auto& array) {
      std::ranges::transform(kiln::to_host(array),
                             memory.outputs[static_cast<std::size_t>(type)].begin(),
                             [](auto x) { return static_cast<double>(x); });
    });
  }
}

/// What went wrong, if anything.
std::string judge(const Program& program, std::uint64_t seed) try {
  Memory wanted = random_memory(program, seed), got = wanted;
  Reference(program, wanted).run();
  run_on_device(program, got, seed);
  for (std::size_t type = 0; type < array_types; ++type) {
    const auto [ours, theirs] = std::ranges::mismatch(got.outputs[type], wanted.outputs[type]);
    if (ours == got.outputs[type].end()) continue;
    return kiln::detail::concat({"element ", ours - got.outputs[type].begin(), " of output ", type,
                                 " is ", std::to_string(*ours), ", not ", std::to_string(*theirs)});
  }
  return {};
} catch (const std::exception& error) {
  return error.what();
}

}  // namespace

TEST_CASE("random tile kernels agree with plain loops") {
  const testing::CaughtWarnings of_idle_loops;
  const testing::Seeds seeds(24);
  for (std::uint64_t seed = seeds.first; seed < seeds.end(); ++seed) {
    // A crash or a hang would not say.
    std::printf("seed %s\n", std::to_string(seed).c_str());
    std::fflush(stdout);
    CAPTURE(seed);
    CHECK(judge(Generator(seed).run(), seed) == "");
  }
}
