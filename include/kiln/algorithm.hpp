// Whole-array expressions, and the algorithms that take them.
#pragma once

// clang-format off
#include <kiln/kiln.hpp>  // First, for the order of its own headers.
// clang-format on

#include <kiln/algorithm/assign.hpp>
#include <kiln/algorithm/batched.hpp>
#include <kiln/algorithm/expression/functions.hpp>
#include <kiln/algorithm/histogram.hpp>
#include <kiln/algorithm/indexing.hpp>
#include <kiln/algorithm/matmul.hpp>
#include <kiln/algorithm/reduce.hpp>
#include <kiln/algorithm/reduce_by_key.hpp>
#include <kiln/algorithm/scan.hpp>
#include <kiln/algorithm/sort.hpp>

#ifndef KILN_COMPILED
#include <kiln/engine/algorithm.hpp>
#include <kiln/engine/matmul.hpp>
#include <kiln/engine/tile.hpp>
#include <kiln/engine/tile_compiler.hpp>
#endif
