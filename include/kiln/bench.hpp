// Microbenchmarks and autotuning. See docs/benchmarking.md.
#pragma once

#include <kiln/bench/compare.hpp>
#include <kiln/bench/main.hpp>
#include <kiln/bench/measure.hpp>
#include <kiln/bench/sweep.hpp>
#include <kiln/bench/tune.hpp>
#include <kiln/kiln.hpp>
