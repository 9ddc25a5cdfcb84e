// Microbenchmarks and autotuning. See docs/benchmarking.md.
#pragma once

#include <kiln/bench/autotuned.hpp>
#include <kiln/bench/main.hpp>
#include <kiln/bench/measure.hpp>
#include <kiln/bench/sweep.hpp>
#include <kiln/bench/timed.hpp>
#include <kiln/bench/tune.hpp>
#include <kiln/kiln.hpp>

#ifndef KILN_COMPILED
#include <kiln/engine/bench.hpp>
#include <kiln/engine/bench_reports.hpp>
#endif
