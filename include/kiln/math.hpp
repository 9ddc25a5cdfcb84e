// The math that few programs need: arithmetic that names its rounding, and norms of whole arrays.
#pragma once

#include <kiln/kiln.hpp>
#include <kiln/lang/math/norm.hpp>
#include <kiln/lang/math/rounded.hpp>
