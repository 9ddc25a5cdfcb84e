// The microbenchmarks of examples/dissect.hpp in plain CUDA. Those with a result give their cycles.
#pragma once

#include <string_view>

namespace microbenchmarks {

double chase(long long* place, long long warm_up, int trips);
double chase_shared(int stride, int trips);
double read_near(bool is_shared, void* chunks, int trips);
void read_far(const void* chunks, unsigned count, long long reads);
void add_atomically(unsigned* totals, unsigned counters, long long additions);
double instruction(std::string_view opcode, int chains, int warps, int trips);

}  // namespace microbenchmarks
