// The machine code of each twin in benchmarks/twins, beside that of its CUDA form. It needs no GPU.
#include <cstring>
#include <map>

#include <kiln/backend/cuda/cubin.hpp>

#include "support/testing.hpp"
#include "twins/compile.hpp"

using namespace kiln;
using namespace testing;

namespace {

struct Figures {
  explicit Figures(const detail::Binary& binary)
      : registers(binary.resources.registers),
        local_bytes(binary.resources.local_bytes + binary.resources.function_bytes),
        loads(count(binary.ptx, "ld.") - count(binary.ptx, "ld.param")) {
    constexpr std::size_t instruction_bytes = 16;
    constexpr std::uint16_t opcode_bits = 0xfff, nop = 0x918;
    detail::for_each_section(binary.image, [&](std::string_view, const Elf64_Shdr& section) {
      for (std::size_t at = 0; (section.sh_flags & SHF_EXECINSTR) != 0 && at < section.sh_size;
           at += instruction_bytes) {
        std::uint16_t first = 0;
        std::memcpy(&first, &binary.image[section.sh_offset + at], sizeof first);
        instructions += (first & opcode_bits) != nop ? 1 : 0;
      }
    });
  }

  static int count(std::string_view text, std::string_view part) {
    int found = 0;
    for (std::size_t at = 0; (at = text.find(part, at)) != text.npos; ++at) ++found;
    return found;
  }

  int registers, local_bytes, loads, instructions = 0;
};

/// How much larger kiln's code is meant to be than the CUDA form's.
struct Growth {
  double loads = 1, instructions = 1;  ///< As factors.
  int registers = 0, local_bytes = 0;  ///< As sums.
};

/// In these a thread runs several iterations or trips, but for the recursion, which checks its
/// stack.
const std::map<std::string, Growth> growths{
    {"gather through 16-bit indices", {3.5, 2.8}},
    {"pointer jumping", {5, 3.3}},
    {"the depth of a tree, by recursion", {8, 3.3, 0, 48}},
    {"a 32-bit mixer", {2, 2.8}},
    {"a 64-bit hash, modulo an argument", {3, 1.9}},
    {"three channels to gray", {9, 4.4}},
    {"Sobel edges in bytes", {4.8, 5.6}},
    {"a grid-stride loop of one trip", {5, 2.7}},
    {"a histogram in shared memory", {3, 1.8}},
    {"dilation of 16-bit pixels, clamped", {4.4, 4.0}},
    {"interleaving planes, by / and %", {5, 2.9}},
    {"gamma in BFloat16", {2, 7.5}},
    {"moving an array of structs", {3, 2.6}},
    {"moving a struct of arrays, double", {3, 2.7}},
    {"normalising weights, a row to a block", {2.8, 1.1}},
    {"a structure factor, in complex numbers", {4.4, 3.4, 0, 32}},
    {"5-point Jacobi", {4.5, 3.7}},
    {"7-point heat, double", {3, 2.8}},
    {"a filter with constant taps", {2.5, 3.4}},
    {"the game of life on a torus, in bool", {2.7, 2.1}},
    {"a transpose with no tiles", {5, 2.8}},
    {"a matrix product with no tiles", {3.9, 1.8}},
    {"Black-Scholes", {2, 2.2}},
    {"normal numbers, double", {2.8, 2.5}},
    {"soft shadows of spheres", {1.2, 1.9, 16}},
    {"Metropolis steps, on a lattice of bytes", {9, 7.2, 8}}};

}  // namespace

TEST_CASE("each kernel needs no more of the GPU than its twin in CUDA" * needs_gpu_plans()) {
  constexpr Arch arch{90};
  const WithoutCrossCheck once;
  REQUIRE(twins::all().size() >= 40);
  std::size_t grown = 0;
  for (const twins::Twin* twin : twins::all()) {
    INFO(twin->name);
    const auto found = growths.find(twin->name);
    const Growth growth = found != growths.end() ? found->second : Growth{};
    grown += found != growths.end() ? 1U : 0U;
    twins::Race race(Device::current().is_gpu(), [&](const twins::Pair& pair) {
      const Figures ours(twins::compile(twins::first_launch(pair), arch)),
          theirs(twins::compile(*twin, arch));
      // With 32 registers, a GPU already holds all the threads that it can.
      CHECK(ours.registers <= std::max(theirs.registers, 32) + growth.registers);
      CHECK(ours.local_bytes <= theirs.local_bytes + growth.local_bytes);
      CHECK(ours.loads <= theirs.loads * growth.loads + 0.5);
      // Unrolling and scheduling move by this much with any change of spelling.
      CHECK(ours.instructions <= 1.15 * theirs.instructions * growth.instructions + 4);
      if (growth.instructions > 2)
        CHECK(ours.instructions >= 0.6 * theirs.instructions * growth.instructions);
    });
    twin->run(race);
  }
  CHECK(grown == growths.size());
}
