// A kernel takes a pointer and a length, as one that replaces a C function might.
//
// Prefer a Span, which has bounds checks. view_of(pointer, {length}) gives one any memory.
#include <cstdint>
#include <cstdio>
#include <vector>

#include <kiln/kiln.hpp>

#include "../support.hpp"

using namespace kiln;

int main() try {
  const auto increment = kernel([](Var<std::uint8_t*> bytes, Var<std::uint32_t> length) {
    if_(global_id() < length, [&] { ++bytes[global_id()]; });
  });

  auto bytes = to_device<std::uint8_t>({0, 1, 2, 3, 4, 5, 6, 7, 8, 9});
  increment({1, 32}, bytes.data(), bytes.size());

  const std::vector<std::uint8_t> result = to_host(bytes);
  std::printf("%d %d ... %d\n", result[0], result[1], result[9]);
  example::check(result == std::vector<std::uint8_t>{1, 2, 3, 4, 5, 6, 7, 8, 9, 10}, "the bytes");
} catch (const std::exception& error) {
  return example::report(error);
}
