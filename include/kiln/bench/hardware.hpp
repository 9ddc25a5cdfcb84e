// `hardware`: the figures of the current device.
#pragma once

#include <kiln/bench/measurement.hpp>

namespace kiln::bench {

KILN_API Hardware hardware();

}  // namespace kiln::bench

#ifndef KILN_COMPILED
#include <kiln/bench/hardware-inl.hpp>
#endif
