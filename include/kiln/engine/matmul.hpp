// The bodies of the `KILN_API` functions of algorithm/matmul/.
#pragma once

#include <kiln/algorithm/matmul/multiply-inl.hpp>
