// Tensor cores, asynchronous copies and clusters.
#pragma once

#include <kiln/kiln.hpp>
#include <kiln/tile/tma.hpp>
#include <kiln/tile/warpgroup.hpp>

#ifndef KILN_COMPILED
#include <kiln/engine/tile.hpp>
#endif
