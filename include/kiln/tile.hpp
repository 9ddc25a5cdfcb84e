// Tensor cores, asynchronous copies and clusters.
#pragma once

#include <kiln/kiln.hpp>
#include <kiln/tile/async_copy.hpp>
#include <kiln/tile/fragment.hpp>
#include <kiln/tile/pipeline.hpp>
#include <kiln/tile/tma.hpp>
#include <kiln/tile/warpgroup_mma.hpp>

#ifndef KILN_COMPILED
#include <kiln/engine/tile.hpp>
#endif
