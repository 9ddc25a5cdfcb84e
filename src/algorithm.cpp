#include <kiln/engine/algorithm.hpp>
