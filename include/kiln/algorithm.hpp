// Whole-array expressions, and the algorithms that take them.
#pragma once

#include <kiln/algorithm/assign.hpp>
#include <kiln/algorithm/batched.hpp>
#include <kiln/algorithm/functions.hpp>
#include <kiln/algorithm/fused.hpp>
#include <kiln/algorithm/operators.hpp>
#include <kiln/kiln.hpp>
