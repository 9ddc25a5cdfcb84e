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

/// Where kiln's code may be larger than the CUDA form's. The others have one copy of their body.
struct Allowance {
  double copies = 1;
  int registers =
      0;  ///< Besides the twin's, or 32, which lets a GPU hold all the threads that it can.
  int local_bytes = 0;
};

const std::map<std::string, Allowance> allowances{
    // A copy for each of a thread's iterations, and one for the edges.
    {"moving an array of structs", {3}},
    {"7-point heat, double", {3}},
    {"the game of life on a torus, in bool", {3}},
    {"Black-Scholes", {3}},
    {"normal numbers, double", {3}},
    {"gather through 16-bit indices", {5}},
    {"pointer jumping", {5}},
    {"a 32-bit mixer", {5}},
    {"a 64-bit hash, modulo an argument", {5}},
    {"interleaving planes, by / and %", {5}},
    {"moving a struct of arrays, double", {5}},
    {"5-point Jacobi", {5}},
    {"a filter with constant taps", {5}},
    {"a transpose with no tiles", {5}},
    {"a matrix product with no tiles", {5}},
    {"soft shadows of spheres", {5, 16}},
    {"a structure factor, in complex numbers",
     {5, 0, 32}},  // sincos keeps an array for huge angles.
    {"three channels to gray", {9}},
    {"Sobel edges in bytes", {9}},
    {"dilation of 16-bit pixels, clamped", {9}},
    {"gamma in BFloat16", {9}},
    {"Metropolis steps, on a lattice of bytes", {9, 8}},
    // Four trips at a time, and one for the rest. nvcc unrolls no loop with an unsigned step.
    {"a grid-stride loop of one trip", {5}},
    {"a histogram in shared memory", {3}},
    {"normalising weights, a row to a block", {3}},
    // The check of the stack, and the report of its error.
    {"the depth of a tree, by recursion", {8, 0, 48}}};

}  // namespace

TEST_CASE("each kernel needs no more of the GPU than its twin in CUDA") {
  constexpr Arch arch{90};
  const WithoutCrossCheck once;
  REQUIRE(twins::all().size() >= 40);
  for (const twins::Twin* twin : twins::all()) {
    INFO(twin->name);
    const auto found = allowances.find(twin->name);
    const Allowance allowed = found != allowances.end() ? found->second : Allowance{};
    twins::Race race(Device::current().is_gpu(), [&](const twins::Pair& pair) {
      const Figures ours(twins::compile(twins::first_launch(pair), arch)),
          theirs(twins::compile(*twin, arch));
      CHECK(ours.registers <= std::max(theirs.registers, 32) + allowed.registers);
      CHECK(ours.local_bytes <= theirs.local_bytes + allowed.local_bytes);
      CHECK(ours.loads <= theirs.loads * allowed.copies);
      // Unrolling and scheduling move by this much with any change of spelling.
      CHECK(ours.instructions <= 1.15 * theirs.instructions * allowed.copies + 4);
    });
    twin->run(race);
  }
}
