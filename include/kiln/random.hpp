// Random numbers. A generator is a value, and gives the same numbers on the host and in a kernel.
#pragma once

#include <kiln/kiln.hpp>
#include <kiln/random/philox.hpp>
#include <kiln/random/xoroshiro.hpp>
