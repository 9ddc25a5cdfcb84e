// `std::chrono` durations and time points in kernels.
#pragma once

#include <kiln/kiln.hpp>
#include <kiln/lang/values/chrono.hpp>
