#include <kiln/engine/bench.hpp>
