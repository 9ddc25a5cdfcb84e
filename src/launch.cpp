// Both run the passes and the printer, which are then compiled once.
#include <kiln/engine/launch.hpp>
#include <kiln/engine/link.hpp>
