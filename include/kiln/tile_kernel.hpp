// Tile kernels: the lambda says what one block does to whole tiles, and kiln chooses the threads.
#pragma once

#include <kiln/kiln.hpp>
#include <kiln/tile_kernel/elementwise.hpp>
#include <kiln/tile_kernel/kernel.hpp>
#include <kiln/tile_kernel/memory.hpp>
#include <kiln/tile_kernel/misuse.hpp>
#include <kiln/tile_kernel/mma.hpp>
#include <kiln/tile_kernel/reductions.hpp>

#ifndef KILN_COMPILED
#include <kiln/engine/tile.hpp>
#include <kiln/engine/tile_compiler.hpp>
#endif
