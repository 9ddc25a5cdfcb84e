// The engine, for a program that defines KILN_COMPILED in all its files and links no library of
// kiln's. Exactly one of those files includes this.
#pragma once

#ifndef KILN_COMPILED
#error "kiln: <kiln/implementation.hpp> needs -DKILN_COMPILED, in every file of the program"
#endif

#include <kiln/engine/algorithm.hpp>
#include <kiln/engine/array.hpp>
#include <kiln/engine/ast.hpp>
#include <kiln/engine/bundle.hpp>
#include <kiln/engine/core.hpp>
#include <kiln/engine/lang.hpp>
#include <kiln/engine/launch.hpp>
#include <kiln/engine/link.hpp>
#include <kiln/engine/matmul.hpp>
#include <kiln/engine/runtime.hpp>
#include <kiln/engine/tile.hpp>
#include <kiln/engine/tile_compiler.hpp>

// Only programs that use <kiln/bench.hpp> need nlohmann-json.
#if __has_include(<nlohmann/json.hpp>)
#include <kiln/engine/bench.hpp>
#include <kiln/engine/bench_reports.hpp>
#endif
