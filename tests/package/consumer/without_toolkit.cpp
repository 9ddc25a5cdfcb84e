// What a program can and cannot do when it is built without the CUDA Toolkit.
#include <cstdio>

#include <kiln/kiln.hpp>

using namespace kiln;

int main() {
  auto add = kernel([](Span<int, 0> total) { atomic_add(total(), thread_idx().x); });
  auto total = zeros<int>();
  add({1, 4}, total);
  std::printf("sum: %d\n", total.item());
  try {
    Device::gpu();
  } catch (const DeviceError& error) {
    std::puts(error.what());
  }
  try {
    add.compile(Arch{90}).ptx();
  } catch (const CompileError& error) {
    std::puts(error.what());
  }
}
